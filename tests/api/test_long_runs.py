"""Checkpoints, Ctrl-C and held-out curves, for every method."""

import errno
import json
import os
import shutil
import signal
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import ppl_topics as pt
from ppl_topics.families.factor.methods.gibbs import GibbsMethod
from ppl_topics.families.registry import from_settings
from ppl_topics.fitting import chains
from ppl_topics.runtime.run import Plan
from tests.planted import planted

pytestmark = pytest.mark.filterwarnings("ignore:The (kinetic|thermostats|friction)")

RUN = {"num_chains": 2, "num_warmup": 40, "num_samples": 12, "thinning": 2, "progress_bar": False}

BATCHES = {"batch_size": 100, "local_warmup": 6, "local_samples": 2}
METHODS = {"gibbs": RUN, "sgnht": RUN | BATCHES, "bcdf": RUN | BATCHES | {"local_warmup": 30}}


def assert_same_draws(fit, other):
    for group in ("posterior", "sample_stats", "step_stats", "documents"):
        if group in other.idata.children:
            xr.testing.assert_equal(fit.idata[group].to_dataset(), other.idata[group].to_dataset())


def events(fit):
    return [entry["event"] for entry in json.loads(fit.idata.attrs["history"])]


def press_ctrl_c(monkeypatch, when, number=signal.SIGINT):
    """Between two chains' blocks, the worst moment: the first is already ahead of the second."""
    advance = chains._recorded

    def interrupted(run, chain, *result):
        if chain == 1 and when(run):
            monkeypatch.undo()
            signal.raise_signal(number)
        return advance(run, chain, *result)

    monkeypatch.setattr(chains, "_recorded", interrupted)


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

    press_ctrl_c(monkeypatch, lambda run: run.num_draws == 2, signal.SIGTERM)
    with pytest.warns(pt.TopicsWarning, match="Interrupted.*2 draws"):
        stopped = fit(checkpoint=path)
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    assert events(stopped) == ["resumed", "stopped"]
    assert stopped.settings["num_samples"] in (4, 5)
    np.testing.assert_array_equal(
        stopped.idata["posterior/smoothing"], unbroken.idata["posterior/smoothing"][:, :2]
    )

    first_steps, advance = [], chains._recorded
    monkeypatch.setattr(
        chains,
        "_recorded",
        lambda run, *a: first_steps.append(run.position.steps) or advance(run, *a),
    )
    assert_same_draws(fit(checkpoint=path), unbroken)
    assert first_steps[0] == stopped.idata.attrs["steps_taken"]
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
        (truth.corpus, {"num_samples": 4}, "num_samples by 8"),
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


def test_a_flipped_bit_in_a_checkpoint_is_refused_or_changes_nothing(truth, tmp_path):
    path = tmp_path / "run.npz"
    whole = pt.fit(truth.model, truth.corpus, **RUN, checkpoint=path)
    content, rng, refused = path.read_bytes(), np.random.default_rng(0), 0
    directory = content.index(b"PK\x01\x02")  # the list of members has no checksum of its own
    for place in [*rng.integers(directory, size=20), *rng.integers(directory, len(content), 20)]:
        damaged = bytearray(content)
        damaged[place] ^= 1 << rng.integers(8)
        path.write_bytes(damaged)
        try:
            assert_same_draws(pt.fit(truth.model, truth.corpus, **RUN, checkpoint=path), whole)
        except pt.InputError as error:
            refused += "damaged" in str(error)
    assert refused >= 20


@given(st.integers(1, 10**9))
def test_doubling_the_first_thinning_ends_with_most_of_a_hundred_draws(samples):
    plan = Plan.checked(None, GibbsMethod(), (1, 1), num_samples=samples)
    draws = samples // plan.thinning
    while draws > 100:
        draws //= 2
    assert plan.thinning <= 10
    assert draws >= (83 if samples > 500 else min(samples, 50))


def test_a_long_run_that_is_cut_short_keeps_its_draws(truth, monkeypatch):
    options = {"num_chains": 2, "num_warmup": 10, "progress_bar": False}
    press_ctrl_c(monkeypatch, lambda run: run.position.steps > 900)
    with pytest.warns(pt.TopicsWarning, match="Interrupted"):
        cut = pt.fit(truth.model, truth.corpus, num_samples=400 * 2**20, **options)
    assert cut.idata["posterior"].sizes["draw"] >= 50
    assert pt.refit(cut, progress_bar=False).idata["posterior"].equals(cut.idata["posterior"])
    with pytest.warns(pt.TopicsWarning, match="time ran out"):
        longer = cut.extend(10**9, max_seconds=0.01, progress_bar=False)
    assert longer.idata["posterior"].sizes["draw"] >= 50
    assert events(longer) == ["stopped", "extended", "stopped"]


def test_a_run_whose_time_ran_out_in_warmup_resumes_with_its_whole_warmup(truth, tmp_path):
    options = RUN | {"checkpoint": tmp_path / "run.npz"}
    with pytest.warns(pt.TopicsWarning, match="time ran out"):
        pt.fit(truth.model, truth.corpus, **options, max_seconds=1e-6)
    unbroken = pt.fit(truth.model, truth.corpus, **RUN)
    assert_same_draws(pt.fit(truth.model, truth.corpus, **options), unbroken)


@pytest.mark.parametrize("method", ["gibbs", "bcdf"])
def test_going_on_from_a_fit_takes_a_checkpoint_of_its_own(truth, method, tmp_path, monkeypatch):
    own, path = tmp_path / "first.npz", tmp_path / "run.npz"
    first = pt.fit(truth.model, truth.corpus, method, **METHODS[method], checkpoint=own)

    def go_on(**controls):
        more = first.extend if method == "gibbs" else partial(first.update, truth.corpus)
        return more(progress_bar=False, **controls)

    with pytest.raises(pt.InputError, match="earlier fit was None"):
        go_on(checkpoint=own)
    with pytest.raises(pt.InputError, match="did you mean 'checkpoint'"):
        go_on(checkpoints=own)
    press_ctrl_c(monkeypatch, lambda run: run.num_draws == run.plan.room - 2)
    with pytest.warns(pt.TopicsWarning, match="Interrupted"):
        go_on(checkpoint=path)
    assert_same_draws(go_on(checkpoint=path), go_on())


def test_a_forked_process_is_refused_at_once(planted_fit, truth, monkeypatch):
    planted_fit.transform(truth.corpus.take([0]), sweeps=4)
    monkeypatch.setattr(os, "getpid", lambda: -1)
    calls = partial(pt.fit, truth.model), planted_fit.transform, lambda _: planted_fit.extend()
    for call in calls:
        with pytest.raises(pt.InputError, match="spawn"):
            call(truth.corpus)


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


def test_a_released_checkpoint_resumes_by_the_call_that_made_it_despite_new_defaults(
    truth, tmp_path
):
    path = shutil.copy(Path(__file__).parents[1] / "fixtures" / "checkpoint-v1-gibbs.npz", tmp_path)
    with np.load(path) as saved:
        identity = json.loads(saved["header"].item())["identity"]
    model = from_settings(identity["model"] | {"scale": "learned"})
    options = {name: identity[name] for name in ("num_chains", "seed", "hold_gates")}
    fit = pt.fit(model, truth.corpus, **options, num_samples=12, checkpoint=path)
    assert fit.settings["num_warmup"] == identity["num_warmup"]
    assert list(fit.model.settings()["scale"]) == [3, 3]
