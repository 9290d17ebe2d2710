"""The model's file holds nothing about single documents, and the pair stays a pair."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import ppl_topics as pt
from ppl_topics.api.streaming import score_summary
from ppl_topics.models.options.sharing import pooled_rows

FIXTURES = Path(__file__).parents[1] / "fixtures"
NEW = pd.DataFrame({"text": ["cat dog cat", "bond stock"], "kind": "pets", "year": [1990, 2000]})


@pytest.fixture
def fit():
    """It has texts, metadata, and a covariate that differs in every document."""
    return pt.load(FIXTURES / "fit-v1-options.nc")


@pytest.fixture
def path(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    return tmp_path / "fit.nc"


@pytest.fixture
def alone(path):
    (folder := path.parent / "coauthor").mkdir()
    return pt.load(shutil.copy(path, folder))


def covariate_rows(tree):
    return {tuple(row) for row in json.loads(tree.attrs["model"])["coding"]["prevalence"]["rows"]}


def test_only_what_is_listed_goes_into_the_models_file(fit, tmp_path):
    posterior = fit.idata["posterior"]
    posterior["own"] = xr.Variable(("chain", "draw", "own_dim_0"), np.ones((2, 4, 40)))
    posterior["named"] = xr.DataArray(np.ones(40), {"document": [f"secret{n}" for n in range(40)]})
    fit.idata["notes"] = xr.Dataset({"who": ("row", np.array(["secret"], object))})
    fit.idata.attrs["source"] = "secret.csv"
    fit.save(path := tmp_path / "fit.nc")
    assert b"secret" not in path.read_bytes()
    assert b"secret" in path.with_name("fit.documents.nc").read_bytes()
    with xr.open_datatree(path, engine="h5netcdf") as model:
        public = {"posterior", "sample_stats", "step_stats", "alignment", "support", "topic_names"}
        assert set(model.children) == public | {"word_totals"}
        assert not any(40 in node.sizes.values() for node in model.subtree)
        assert (len(covariate_rows(model)), len(covariate_rows(fit.idata))) == (8, 40)
    fit.idata.attrs["format_version"] = 3
    xr.testing.assert_identical(pt.load(path).idata, fit.idata)


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 9)), min_size=5, max_size=64))
def test_no_row_of_covariates_stands_for_fewer_than_five_documents(rows):
    rows = np.array(rows, float)
    pooled = pooled_rows(rows, len(rows))
    assert np.unique(pooled, axis=0, return_counts=True)[1].min() >= 5
    common = (rows[:, None] == rows).all(2).sum(1) >= 5
    np.testing.assert_array_equal(pooled[common], rows[common])


def test_the_model_works_alone(fit, alone):
    pd.testing.assert_frame_equal(*(x.topics().drop(columns="coherence") for x in (fit, alone)))
    assert "fit.documents.nc" in alone.topics().attrs["note"]
    pd.testing.assert_frame_equal(alone.transform(NEW), fit.transform(NEW), check_exact=True)
    parts = [(pt.read_corpus(NEW, text="text", min_df=1),) * 2]
    assert score_summary(alone, parts) == score_summary(fit, parts)


@pytest.mark.parametrize(
    "call",
    [
        pt.Fit.typical_documents,
        pt.Fit.proportions,
        pt.Fit.check,
        pt.Fit.extend,
        pt.refit,
        lambda fit: fit.effects("kind"),
        lambda fit: fit.groups("kind"),
    ],
)
def test_a_call_that_needs_the_documents_names_their_file(call, alone):
    with pytest.raises(pt.InputError, match=r"coauthor.fit\.documents\.nc, which is missing"):
        call(alone)


def test_a_model_that_comes_back_with_names_still_matches_its_documents(fit, alone, path):
    fit.save(path, overwrite=True)
    alone.name_topics({1: "Second"})
    alone.save(path, overwrite=True)
    assert b"coauthor" not in path.read_bytes()
    assert pt.load(path).topic_names[1] == "Second"
    assert pt.load(path).idata["document_text"].equals(fit.idata["document_text"])


def test_the_documents_of_another_fit_are_refused(fit, path):
    with pytest.raises(pt.InputError, match="only a fit's documents"):
        pt.load(beside := path.with_name("fit.documents.nc"))
    other_draws = pt.Fit(fit.idata.isel(draw=slice(2), missing_dims="ignore"))
    for other in (other_draws, fit.without("text")):
        other.save(path.with_name("other.nc"), overwrite=True)
        shutil.copy(path.with_name("other.documents.nc"), beside)
        with pytest.raises(pt.InputError, match="belongs to another fit"):
            pt.load(path)


def test_a_documents_file_is_replaced_only_on_request(fit, path):
    path.unlink()
    with pytest.raises(pt.InputError, match=r"fit\.documents\.nc already exists"):
        fit.save(path)


@pytest.mark.filterwarnings("ignore:A save to .* was cut short")
@pytest.mark.parametrize("renames", [1, 2, 3])
def test_a_kill_or_ctrl_c_between_the_renames_leaves_one_whole_pair(
    renames, fit, path, monkeypatch, tmp_path_factory
):
    other, replace, done = pt.load(FIXTURES / "fit-v1.nc"), os.replace, []
    killed = tmp_path_factory.mktemp("killed")

    def interrupted(source, target):
        done.append(replace(source, target))
        if len(done) == renames:
            shutil.copytree(path.parent, killed, dirs_exist_ok=True)
            raise KeyboardInterrupt

    monkeypatch.setattr(os, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        other.save(path, overwrite=True)
    for folder in (path.parent, killed):
        assert pt.load(folder / "fit.nc").idata.equals((other if renames == 3 else fit).idata)
    other.save(killed / "fit.nc", overwrite=True)
    assert sorted(file.name for file in killed.iterdir()) == ["fit.documents.nc", "fit.nc"]
