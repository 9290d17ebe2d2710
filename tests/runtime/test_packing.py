"""Packed draws of the topics: as an array, and through a whole fit with the limits lowered."""

import shutil
from pathlib import Path

import arviz
import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import ppl_topics as pt
from ppl_topics.families.registry import choose_method
from ppl_topics.fitting.chains import run_block
from ppl_topics.runtime import packing
from ppl_topics.runtime.packed_draw import TopicCounts
from ppl_topics.runtime.packing import PackedDraws

pytestmark = pytest.mark.filterwarnings("ignore::ppl_topics.TopicsWarning")

FIXTURES = Path(__file__).parents[1] / "fixtures"
RUN = {"num_chains": 2, "num_warmup": 60, "num_samples": 12, "progress_bar": False}


def packed(draws, words=1100):
    """Two topics with the same counts in every draw. Word 0 is a keyword of the first."""
    counts, offsets = np.zeros((words, 2), np.int32), np.zeros((words, 2), np.float32)
    counts[:4], offsets[0] = [[5, 2], [300, 0], [1, 40], [0, 1]], [10, -np.inf]
    found = packing.with_room(np.zeros((1, 0, 2, words)), draws, offsets)
    for number in range(draws):
        found.keep(0, number, TopicCounts(counts.T, 0.1), np.uint32([7, number]))
    return found, np.maximum(counts + offsets + 0.1, 0).T


def test_each_word_has_its_exact_distribution_however_rare():
    draws, shapes = packed(400)
    draws.reorder_topics(0, np.array([1, 0]))
    shapes, found = shapes[::-1], draws[0][..., :5]
    assert found[:, 0, 0].max() < 1e-29
    for topic, word in [(0, 1), (0, 2), (0, 3), (1, 0), (1, 1), (1, 2), (1, 4)]:
        beta = stats.beta(shapes[topic, word], shapes[topic].sum() - shapes[topic, word])
        assert stats.kstest(found[:, topic, word], beta.cdf).pvalue > 0.001
    np.testing.assert_allclose(draws.mean(1)[0], shapes / shapes.sum(1)[:, None], rtol=1e-5)


@given(st.lists(st.integers(0, 1099), min_size=1, max_size=5), st.slices(3))
def test_a_part_of_the_draws_is_that_part_of_the_whole(words, some):
    draws = PackedDraws.from_parts(*packed(3)[0].parts())
    whole = np.asarray(draws)
    np.testing.assert_allclose(whole.sum(-1), 1, atol=1e-5)
    np.testing.assert_allclose(draws[0][some][..., words], whole[0][some][..., words], rtol=1e-5)
    np.testing.assert_allclose(draws[0][:, 1, words], whole[0][:, 1, words], rtol=1e-5)


def test_totals_from_other_random_numbers_are_made_again():
    draws = packed(1)[0]
    expected, (_, parts) = draws[..., :3], draws.parts()
    parts |= {"generator": parts["generator"] + 1, "log_totals": parts["log_totals"] + 1}
    np.testing.assert_allclose(PackedDraws.from_parts({}, parts)[..., :3], expected, rtol=1e-5)


@pytest.fixture(scope="module")
def whole(truth):
    return pt.fit(truth.model, truth.corpus, **RUN)


@pytest.fixture
def low_limits(monkeypatch):
    monkeypatch.setattr(packing, "MOST_WHOLE_WORDS", 10)
    monkeypatch.setattr(packing, "MOST_WHOLE_ENTRIES", 0)


@pytest.fixture
def fit(truth, low_limits):
    return pt.fit(truth.model, truth.corpus, **RUN)


def test_a_packed_fit_answers_as_a_whole_one_does(whole, fit, truth):
    assert fit.idata["posterior/smoothing"].equals(whole.idata["posterior/smoothing"])
    ours, theirs = (x.idata["posterior/topic_word"] for x in (fit, whole))
    some = {"chain": 1, "draw": [2, 0], "word": [5, 1, 5]}
    np.testing.assert_allclose(ours.isel(some), ours.compute().isel(some), rtol=1e-5)
    np.testing.assert_allclose(fit.word_probabilities(), theirs.mean(["chain", "draw"]), atol=0.004)
    assert 0.8 < np.median(ours.std("draw") / theirs.std("draw")) < 1.25
    np.testing.assert_allclose(*(x.top_words(3)["upper"] for x in (fit, whole)), rtol=0.1)
    some = truth.corpus.take(np.flatnonzero(truth.corpus.lengths > 9)[:100])
    parts = some.split_tokens(0.5)
    assert fit.score(*parts).perplexity == pytest.approx(whole.score(*parts).perplexity, rel=0.01)
    together = fit.transform(truth.corpus)
    pd.testing.assert_frame_equal(
        together.loc[some.ids], fit.transform(some), check_index_type=False
    )
    assert np.abs(together - whole.transform(truth.corpus)).to_numpy().mean() < 0.02


@pytest.mark.parametrize("method", ["gibbs", "sgnht", "bcdf"])
def test_a_methods_own_topics_are_a_draw_from_the_counts_that_it_gives(method, truth, low_limits):
    model, options = pt.models.lda(4), {} if method == "gibbs" else {"local_warmup": 2}
    chosen = choose_method(model, method, options)
    state = chosen.init(jax.random.key(0), model, truth.corpus.shape, 5)
    batch, ranks = chosen.prepare(model, truth.corpus), []
    for _ in range(12):
        state = run_block(chosen, state, batch, 6)[1]
        counts, smoothing = chosen.topic_counts(state)
        shapes = np.asarray(counts + smoothing, float)
        ranks += [stats.beta(shapes, shapes.sum(1)[:, None] - shapes).cdf(state.z["topic_word"])]
    assert stats.kstest(np.ravel(ranks), "uniform").pvalue > 0.001


def test_a_packed_fit_is_saved_packed_and_opens_whole(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    assert "topic_word" not in arviz.from_netcdf(tmp_path / "fit.nc")["posterior"]
    assert pt.load(tmp_path / "fit.nc").idata["posterior"].equals(fit.idata["posterior"])
    assert "topic_word" in fit.idata["posterior"]


def test_a_packed_fit_can_be_thinned_and_extended_and_is_left_as_it_was(fit):
    before = fit.idata["posterior"]["topic_word"].to_numpy()
    one = pt.Fit(fit.idata.isel(chain=[0], draw=slice(6), missing_dims="ignore"))
    np.testing.assert_allclose(one.word_probabilities(), before[0, :6].mean(0), atol=0.01)
    longer = fit.extend(num_samples=4, progress_bar=False).idata["posterior"]["topic_word"]
    assert longer.sizes["draw"] == 16
    np.testing.assert_array_equal(longer[:, :12], before)
    np.testing.assert_array_equal(fit.idata["posterior"]["topic_word"], before)


@pytest.mark.parametrize("stop", [1, 9])
def test_a_checkpoint_resumes_to_the_same_packed_draws(fit, truth, tmp_path, stop):
    pt.fit(truth.model, truth.corpus, **RUN | {"num_samples": stop}, checkpoint=tmp_path / "c.npz")
    resumed = pt.fit(truth.model, truth.corpus, **RUN, checkpoint=tmp_path / "c.npz")
    assert resumed.idata["posterior"].equals(fit.idata["posterior"])


def test_files_of_version_2_open(truth, tmp_path):
    """Both are of the run above, with the limits lowered."""
    old = pt.load(FIXTURES / "fit-v2.nc")
    saved = old.idata["posterior"]["topic_word"].to_numpy()
    assert saved.shape == (2, 12, 4, 24)
    np.testing.assert_allclose(saved.sum(-1), 1, atol=1e-5)
    path = shutil.copy(FIXTURES / "checkpoint-v2.npz", tmp_path)
    resumed = pt.fit(old.model, truth.corpus, **RUN, checkpoint=path)
    np.testing.assert_array_equal(resumed.idata["posterior"]["topic_word"], saved)


def test_approximate_draws_go_on_with_exact_ones_and_keep_their_note(low_limits, tmp_path):
    old = pt.load(FIXTURES / "fit-v2.nc")
    before = old.idata["posterior/topic_word"].to_numpy()
    old.extend(num_samples=4, progress_bar=False).save(tmp_path / "fit.nc")
    fit = pt.load(tmp_path / "fit.nc")
    draws = fit.idata["posterior/topic_word"]
    np.testing.assert_array_equal(draws[:, :12], before)
    np.testing.assert_allclose(fit.word_probabilities(), draws.mean(["chain", "draw"]), atol=0.002)
    assert fit.idata["topic_counts"].sizes["draw"] == 4
    assert "8 likeliest words" in fit.top_words(3).attrs["note"]
