"""Checkpoints, Ctrl-C and held-out curves, for every method."""

import errno
import json
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import ppl_topics as pt
from ppl_topics.runtime import runner
from tests.planted import planted

pytestmark = pytest.mark.filterwarnings("ignore:The (kinetic|thermostats|friction)")

RUN = {"num_chains": 2, "num_warmup": 40, "num_samples": 12, "thinning": 2, "progress_bar": False}

BATCHES = {"batch_size": 100, "local_warmup": 6, "local_samples": 2}
METHODS = {"gibbs": RUN, "sgnht": RUN | BATCHES, "bcdf": RUN | BATCHES | {"local_warmup": 30}}


def assert_same_draws(fit, other):
    for group in ("posterior", "sample_stats", "step_stats", "documents"):
        if group in other.idata.children:
            xr.testing.assert_equal(fit.idata[group].to_dataset(), other.idata[group].to_dataset())


def press_ctrl_c(monkeypatch, when):
    """Between two chains' blocks, the worst moment: the first is already ahead of the second."""
    advance = runner._advance_chain

    def interrupted(run, chain, batch, stop):
        if chain == 1 and when(run):
            monkeypatch.undo()
            signal.raise_signal(signal.SIGINT)
        return advance(run, chain, batch, stop)

    monkeypatch.setattr(runner, "_advance_chain", interrupted)


@pytest.mark.parametrize("method", METHODS)
def test_an_interrupted_run_keeps_its_draws_and_resumes_exactly(
    truth, method, tmp_path, monkeypatch
):
    def fit(**options):
        return pt.fit(truth.model, truth.corpus, method, **METHODS[method] | options)

    unbroken, path = fit(), tmp_path / "run.npz"
    press_ctrl_c(monkeypatch, lambda run: run.position.steps > 0)
    with pytest.raises(KeyboardInterrupt):
        fit(checkpoint=path)
    assert path.exists()

    press_ctrl_c(monkeypatch, lambda run: run.num_draws == 2)
    with pytest.warns(pt.TopicsWarning, match="Interrupted.*2 draws"):
        partial = fit(checkpoint=path)
    np.testing.assert_array_equal(
        partial.idata["posterior/smoothing"], unbroken.idata["posterior/smoothing"][:, :2]
    )

    first_steps, advance = [], runner._advance_chain
    monkeypatch.setattr(
        runner,
        "_advance_chain",
        lambda run, *a: first_steps.append(run.position.steps) or advance(run, *a),
    )
    assert_same_draws(fit(checkpoint=path), unbroken)
    assert first_steps[0] == partial.idata.attrs["steps_taken"]
    assert_same_draws(fit(checkpoint=path, num_samples=20), fit(num_samples=20))


@pytest.mark.parametrize("method", METHODS)
def test_held_out_documents_are_scored_along_the_way_without_informing_the_fit(truth, method):
    parts = planted(100, seed=2).corpus.split_tokens(0.2, seed=0)
    fit = pt.fit(
        truth.model, truth.corpus, method, **METHODS[method], held_out=parts, score_every=3
    )
    assert_same_draws(fit, pt.fit(truth.model, truth.corpus, method, **METHODS[method]))
    curve = fit.idata["held_out"].to_dataset().to_dataframe()
    assert curve.index[:2].tolist() == [3, 6]
    assert curve.index[-1] == fit.idata.attrs["steps_taken"]
    assert curve["documents_seen"].iloc[0] == {"gibbs": 1200, "sgnht": 300, "bcdf": 300}[method]
    assert (np.diff(curve["seconds"]) > 0).all()
    assert curve["perplexity"].iloc[-1] < 19


def test_a_checkpoint_of_another_run_or_another_file_is_refused_and_kept(truth, tmp_path):
    path = tmp_path / "run.npz"
    pt.fit(truth.model, truth.corpus, **RUN, checkpoint=path)
    before, backwards = path.read_bytes(), truth.corpus.take(slice(None, None, -1))
    for corpus, change, cause in [
        (truth.corpus, {"seed": 1}, "seed was 0, not 1"),
        (truth.corpus, {"num_samples": 4}, "num_samples to 12"),
        (backwards, {}, "corpus was"),
    ]:
        with pytest.raises(pt.InputError, match=cause):
            pt.fit(truth.model, corpus, **RUN | change, checkpoint=path)
        assert path.read_bytes() == before
    for content in (b"", b"my notes", before[:-100]):
        path.write_bytes(content)
        with pytest.raises(pt.InputError, match="not a ppl-topics checkpoint, or is damaged"):
            pt.fit(truth.model, truth.corpus, **RUN, checkpoint=path)
        assert path.read_bytes() == content


def test_a_full_disk_costs_neither_the_earlier_checkpoint_nor_the_run(truth, tmp_path, monkeypatch):
    path = tmp_path / "run.npz"
    pt.fit(truth.model, truth.corpus, **RUN, checkpoint=path)
    before = path.read_bytes()

    def fill_the_disk(file, **arrays):
        file.write(b"the first bytes")
        file.flush()
        assert path.read_bytes() == before, "a kill now must find the earlier file whole"
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(np, "savez", fill_the_disk)
    longer = RUN | {"num_samples": 20, "checkpoint_seconds": 0}
    with pytest.warns(pt.TopicsWarning, match="not updated.*No space"):
        fit = pt.fit(truth.model, truth.corpus, **longer, checkpoint=path)
    assert fit.idata["posterior"].sizes["draw"] == 10
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == before


@pytest.mark.parametrize("method", METHODS)
def test_a_version_1_checkpoint_still_resumes(truth, method, tmp_path):
    source = Path(__file__).parents[1] / "fixtures" / f"checkpoint-v1-{method}.npz"
    path = shutil.copy(source, tmp_path)
    with np.load(source) as saved:
        identity = json.loads(saved["header"].item())["identity"]
        arguments = RUN | {
            name: x for name, x in identity.items() if name not in ("corpus", "model")
        }
        fit = pt.fit(truth.model, truth.corpus, **arguments, checkpoint=path)
        np.testing.assert_array_equal(
            fit.idata["posterior/smoothing"][:, :2], saved["draws.smoothing"]
        )
    assert fit.idata["posterior"].sizes["draw"] == 6
