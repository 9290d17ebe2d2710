import errno
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import ppl_topics as pt

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def saved(planted_fit, tmp_path):
    planted_fit.save(tmp_path / "fit.nc")
    return tmp_path / "fit.nc"


def test_a_fit_comes_back_whole(planted_fit, truth, saved):
    loaded, some = pt.load(saved), truth.corpus.take(truth.corpus.lengths > 60)
    xr.testing.assert_identical(loaded.idata, planted_fit.idata)
    assert loaded.model == truth.model
    pd.testing.assert_frame_equal(
        loaded.transform(some), planted_fit.transform(some), check_exact=True
    )


def test_arviz_opens_the_file_by_itself(planted_fit, saved):
    idata = az.from_netcdf(saved)
    assert idata.attrs["format_version"] == 3
    assert idata.attrs["seed"] == planted_fit.settings["seed"]
    assert json.loads(idata.attrs["model"])["layers"] == [4, 3]
    assert "numpyro" in json.loads(idata.attrs["library_versions"])
    assert az.summary(idata, var_names="prevalence").shape[0] == 4


def test_words_and_ids_stay_as_they_were(truth, tmp_path):
    words = [
        "nan",
        "NA",
        "007",
        "1.0",
        "=1+1",
        "naïve",
        "日本語",
        "a b",
        "<b>",
        "$x$",
        "2020-01-01",
    ]
    words += truth.corpus.vocabulary[len(words) :]
    ids = [f"{number:05}" for number in range(len(truth.corpus))]
    corpus = pt.Corpus(truth.corpus.counts, words, ids=ids)
    lengths = {"num_chains": 1, "num_warmup": 1, "num_samples": 1}
    pt.fit(truth.model, corpus, **lengths, progress_bar=False).save(tmp_path / "fit.nc")
    loaded = pt.load(tmp_path / "fit.nc")
    assert list(loaded.vocabulary) == words
    assert loaded.idata["documents"]["document"].values.tolist() == ids


def test_a_version_1_fit_still_opens():
    fit = pt.load(FIXTURES / "fit-v1.nc")
    assert fit.model == pt.models.lda(2)
    pets = fit.topics(words=3)["top_words"].map(sorted).tolist().index(["cat", "dog", "hamster"])
    assert fit.transform(["The CAT chased a dog, a hamster and another cat"])[pets].item() > 0.7
    assert (
        len(fit.update(["bond market stock"], progress_bar=False).idata["training_data/document"])
        == 21
    )


def test_an_existing_file_is_replaced_only_on_request(planted_fit, tmp_path):
    path = tmp_path / "fit.nc"
    path.write_text("earlier")
    with pytest.raises(pt.InputError, match="overwrite=True"):
        planted_fit.save(path)
    assert path.read_text() == "earlier"
    planted_fit.save(path, overwrite=True)
    assert pt.load(path).vocabulary == planted_fit.vocabulary


def test_a_replaced_file_is_read_afresh_while_arviz_holds_the_earlier_one(saved):
    held, other = az.from_netcdf(saved), pt.load(FIXTURES / "fit-v1.nc")
    other.save(saved, overwrite=True)
    assert pt.load(saved).idata.equals(other.idata)
    held.close()


def test_a_file_that_cannot_take_the_targets_place_is_kept(planted_fit, saved, monkeypatch):
    """As on Windows, while another program has the target open."""
    replace, other = os.replace, pt.load(FIXTURES / "fit-v1.nc")

    def refuse(source, target):
        if Path(target) == saved:
            raise PermissionError(errno.EACCES, "Access is denied")
        replace(source, target)

    monkeypatch.setattr(os, "replace", refuse)
    for fit in (planted_fit, other):
        with pytest.raises(PermissionError, match="Access is denied") as raised:
            fit.save(saved, overwrite=True)
    kept = saved.with_stem(f"fit.new-{os.getpid()}")
    assert len(list(saved.parent.iterdir())) == 4
    assert f"kept as {kept}:" in raised.value.strerror
    assert pt.load(kept).idata.equals(other.idata)
    assert pt.load(saved).idata.equals(planted_fit.idata)


# A limit on file size stands in for a full disk. Its signal, unless ignored, kills in mid-write.
SAVE_UNDER_A_SIZE_LIMIT = """
import resource, signal, sys
import ppl_topics as pt
fit = pt.load(sys.argv[1])
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
try:
    fit.save(sys.argv[1], overwrite=True)
except OSError:
    print("refused", flush=True)
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
fit.save(sys.argv[1], overwrite=True)
"""


@pytest.mark.skipif(os.name != "posix", reason="needs resource limits")
def test_a_full_disk_or_a_kill_leaves_the_earlier_file_whole(saved):
    before = saved.read_bytes()
    command = [sys.executable, "-B", "-c", SAVE_UNDER_A_SIZE_LIMIT, saved]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.stdout, result.returncode) == ("refused\n", -signal.SIGXFSZ), result.stderr
    assert saved.read_bytes() == before
    assert len(list(saved.parent.glob(".*.partial"))) == 1, "only the kill may leave a scratch file"
    pt.load(saved).save(saved, overwrite=True)
    assert sorted(path.name for path in saved.parent.iterdir()) == ["fit.documents.nc", "fit.nc"]


@pytest.mark.parametrize("fraction", [0.001, 0.3, 0.999, 0.99999])
def test_a_file_cut_short_is_named_as_such(saved, fraction):
    content = saved.read_bytes()
    saved.write_bytes(content[: int(fraction * len(content))])
    with pytest.raises(pt.InputError, match="cut short"):
        pt.load(saved)


def test_foreign_and_newer_files_are_refused(planted_fit, tmp_path):
    path = tmp_path / "other.nc"

    def refused(tree, cause):
        tree.to_netcdf(path, engine="h5netcdf")
        with pytest.raises(pt.InputError, match=cause):
            pt.load(path)

    with pytest.raises(pt.InputError, match="Cannot read"):
        pt.load(path)
    refused(az.from_dict({"posterior": {"x": np.zeros((1, 2))}}), "not written by ppl-topics")
    refused(planted_fit.idata.drop_nodes("alignment"), "lacks alignment/close")
    for change, cause in [({"format_version": 99}, "upgrade"), ({"model": "{"}, "cannot be read")]:
        changed = planted_fit.idata.copy()
        changed.attrs = changed.attrs | change
        refused(changed, cause)
    path.write_text("id,text")
    with pytest.raises(pt.InputError, match="is not a fit"):
        pt.load(path)
