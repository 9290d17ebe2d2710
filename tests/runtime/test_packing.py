"""Packed draws of the topics: as an array, and through a whole fit with the limits lowered."""

import shutil
from pathlib import Path

import arviz
import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ppl_topics as pt
from ppl_topics.runtime import packing
from ppl_topics.runtime.packing import PackedDraws

FIXTURES = Path(__file__).parents[1] / "fixtures"
KEPT = 8
RUN = {"num_chains": 2, "num_warmup": 60, "num_samples": 12, "progress_bar": False}


def packed_and_whole(seed, kept):
    rng = np.random.default_rng(seed)
    shapes = 300 * rng.dirichlet(np.full(12, 0.7), 3) + 0.1
    whole = np.stack([rng.dirichlet(own, (2, 9)) for own in shapes], 2).astype(np.float32)
    packed = PackedDraws.blank(whole.shape, kept)
    for place in np.ndindex(whole.shape[:2]):
        packed[place] = whole[place]
    packed.rescale()
    return packed, whole


@given(st.integers(0, 99), st.integers(1, 12))
def test_packing_keeps_the_likeliest_words_the_total_and_nearly_the_means(seed, kept):
    packed, whole = packed_and_whole(seed, kept)
    found, top = np.asarray(packed), np.argsort(-whole)[..., :kept]
    np.testing.assert_array_equal(*(np.take_along_axis(x, top, 3) for x in (found, whole)))
    np.testing.assert_allclose(found.sum(-1), 1, atol=1e-5)
    np.testing.assert_allclose(packed.mean(1), found.mean(1), atol=1e-6)
    np.testing.assert_allclose(packed.mean(1), whole.mean(1), atol=0.004)


@pytest.mark.parametrize(
    "key",
    [-1, slice(1, None, 3), (..., [4, 0, 0, 11]), (slice(None), [[2], [0]], [[1, 2], [3, 9]])],
)
def test_a_chain_is_indexed_as_an_array_is(key):
    packed, _ = packed_and_whole(0, 4)
    np.testing.assert_array_equal(packed[1][key], np.asarray(packed)[1][key])


def test_a_draw_can_be_chosen_in_compiled_code():
    packed, _ = packed_and_whole(0, 4)
    found = jax.jit(lambda chain, draw: chain[draw])(packed[0], 5)
    np.testing.assert_allclose(found, np.asarray(packed)[0, 5], rtol=1e-6)


def test_only_many_draws_over_a_large_vocabulary_are_packed():
    assert packing.stored_bytes("topic_word", (4, 100, 32, 50_000)) < 260e6
    for shape in [(4, 100, 128, 15_000), (4, 9, 32, 50_000), (1, 1, 2_000, 50_000)]:
        assert not packing.is_packed("topic_word", shape)


@pytest.fixture(scope="module")
def whole(truth):
    return pt.fit(truth.model, truth.corpus, **RUN)


@pytest.fixture
def low_limits(monkeypatch):
    for name, value in [("KEPT_WORDS", KEPT), ("MOST_WHOLE_WORDS", 10), ("MOST_WHOLE_BYTES", 0)]:
        monkeypatch.setattr(packing, name, value)


@pytest.fixture
def fit(truth, low_limits):
    return pt.fit(truth.model, truth.corpus, **RUN)


def test_a_packed_fit_answers_as_a_whole_one_does(fit, whole, truth):
    ours, theirs = (x.idata["posterior"]["topic_word"] for x in (fit, whole))
    assert ours.sizes == theirs.sizes
    np.testing.assert_array_equal(
        *(x.isel(chain=1, draw=[2, 0]).max("word") for x in (ours, theirs))
    )
    np.testing.assert_allclose(fit.word_probabilities(), whole.word_probabilities(), atol=3e-4)
    columns = ["word", "lower", "upper"]
    assert fit.top_words(3)[columns].equals(whole.top_words(3)[columns])
    assert "8 likeliest words" in fit.top_words(3).attrs["note"]
    parts = truth.corpus.take(np.flatnonzero(truth.corpus.lengths > 9)[:100]).split_tokens(0.5)
    assert fit.score(*parts).perplexity == pytest.approx(whole.score(*parts).perplexity, rel=0.01)
    ours, theirs = (x.diagnose().summary["mean"] for x in (fit, whole))
    np.testing.assert_allclose(ours, theirs, rtol=0.01)


def test_a_packed_fit_is_saved_packed_and_opens_whole(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    assert "topic_word" not in arviz.from_netcdf(tmp_path / "fit.nc")["posterior"]
    assert pt.load(tmp_path / "fit.nc").idata["posterior"].equals(fit.idata["posterior"])
    assert "topic_word" in fit.idata["posterior"]


def test_a_packed_fit_can_be_thinned_and_extended_and_is_left_as_it_was(fit):
    before = fit.idata["posterior"]["topic_word"].to_numpy()
    one = pt.Fit(fit.idata.isel(chain=[0], draw=slice(6), missing_dims="ignore"))
    np.testing.assert_allclose(one.word_probabilities(), before[0, :6].mean(0), atol=1e-6)
    longer = fit.extend(num_samples=4, progress_bar=False).idata["posterior"]["topic_word"]
    assert longer.sizes["draw"] == 16
    np.testing.assert_array_equal(longer.to_numpy()[:, :12].max(-1), before.max(-1))
    np.testing.assert_array_equal(fit.idata["posterior"]["topic_word"], before)


@pytest.mark.parametrize("stop", [4, 9])  # before and after there are enough draws to pack
def test_a_checkpoint_resumes_to_the_same_packed_draws(fit, truth, tmp_path, stop):
    pt.fit(truth.model, truth.corpus, **RUN | {"num_samples": stop}, checkpoint=tmp_path / "c.npz")
    resumed = pt.fit(truth.model, truth.corpus, **RUN, checkpoint=tmp_path / "c.npz")
    assert resumed.idata["posterior"].equals(fit.idata["posterior"])


def test_files_of_version_2_open(truth, tmp_path):
    """Both are of the run above, with the limits lowered."""
    saved = pt.load(FIXTURES / "fit-v2.nc").idata["posterior"]["topic_word"].to_numpy()
    assert saved.shape == (2, 12, 4, 24)
    np.testing.assert_allclose(saved.sum(-1), 1, atol=1e-5)
    path = shutil.copy(FIXTURES / "checkpoint-v2.npz", tmp_path)
    resumed = pt.fit(truth.model, truth.corpus, **RUN, checkpoint=path)
    np.testing.assert_array_equal(resumed.idata["posterior"]["topic_word"], saved)
