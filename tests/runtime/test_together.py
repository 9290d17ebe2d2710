"""Chains that run as one program, and a GPU's memory. The CPU stands in for the GPU."""

import numpy as np
import pytest

import ppl_topics as pt
from ppl_topics.fitting import half_samples
from ppl_topics.runtime import memory, together
from tests.planted import planted

SHORT = {"num_chains": 2, "num_warmup": 4, "num_samples": 2, "progress_bar": False}


@pytest.fixture
def short_halves(monkeypatch):
    """Over many sweeps, a difference in rounding could change a token's topic."""
    for name, sweeps in [("SWEEPS", 4), ("HELD_SWEEPS", 1), ("AVERAGED_SWEEPS", 2)]:
        monkeypatch.setattr(half_samples, name, sweeps)
    yield
    half_samples._run_half_block.clear_cache()


def fit_with(monkeypatch, device_bytes, **options):
    monkeypatch.setattr(memory, "device_bytes", lambda: device_bytes)
    return pt.fit(pt.models.dpfa((4, 2)), planted(60).corpus, **SHORT | options)


@pytest.mark.slow
@pytest.mark.usefixtures("short_halves")
@pytest.mark.filterwarnings("ignore::ppl_topics.TopicsWarning")
@pytest.mark.parametrize(
    ("options", "programs"),
    [({"half_samples": 2}, 2), ({"method": "sgnht"}, 1)],
)
def test_chains_and_halves_draw_together_what_they_draw_in_turn(monkeypatch, options, programs):
    together._mapped.clear_cache()
    in_turn = fit_with(monkeypatch, 10**9, **options)  # room for one chain's step only
    assert together._mapped._cache_size() == 0
    at_once = fit_with(monkeypatch, 10**11, **options)
    assert together._mapped._cache_size() >= programs

    for group in {"posterior", "step_stats", "half_samples"} & set(in_turn.idata.children):
        for name, expected in in_turn.idata[group].items():
            np.testing.assert_allclose(at_once.idata[group][name], expected, 1e-3, 1e-4)


def test_a_fit_that_is_too_large_for_the_gpu_is_refused(monkeypatch):
    with pytest.raises(pt.InputError, match=r"GB of the GPU's memory and 0\.1 GB is free"):
        fit_with(monkeypatch, 10**8)
