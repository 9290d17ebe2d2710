"""Intervals for the population, against sampling errors that are known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ppl_topics as pt
from ppl_topics.evaluation.intervals import SHARE, population_interval
from ppl_topics.results.halves import Halves
from tests.planted import found_order, planted


@pytest.mark.parametrize("fraction", [0.5, 0.1])
def test_half_samples_and_subsamples_give_the_standard_error_of_a_mean(fraction):
    rng = np.random.default_rng(0)
    samples, size = rng.normal(size=(1000, 400)), int(1000 * fraction)
    pairs = [rng.permutation(1000)[: 2 * size].reshape(2, size) for _ in range(8)]
    means = samples[np.array(pairs)].mean(2)
    variances = Halves({"prevalence": means}, fraction).standard_error(means) ** 2
    assert variances.mean() == pytest.approx(1 / 1000, rel=0.12)


@given(st.integers(0, 1000), st.integers(1, 4), st.floats(0.05, 2))
def test_an_interval_for_a_share_holds_its_estimate_and_stays_in_range(seed, chains, shape):
    rng = np.random.default_rng(seed)
    draws, by_half = rng.beta(shape, shape, (chains, 6, 5)), rng.beta(shape, shape, (4, 2, 5))
    estimate, halves = draws.mean((0, 1)), Halves({"prevalence": by_half})
    narrow, wide = (
        population_interval(estimate, draws, halves, by_half, p, SHARE) for p in (0.5, 0.9)
    )
    ordered = [0 * estimate, wide[0], narrow[0], estimate, narrow[1], wide[1], 0 * estimate + 1]
    assert np.diff(ordered, axis=0).min() >= -1e-12


def test_a_topics_size_has_the_error_that_new_samples_show(planted_fit, truth):
    """Planted topics share no words, so the posterior of their sizes has almost no spread."""
    totals = np.array([planted(seed=seed).corpus.word_totals for seed in range(1, 201)])
    shares = totals.reshape(-1, 4, 6).sum(2) / totals.sum(1, keepdims=True)
    order, width = found_order(planted_fit, truth), {}
    for scope in ("population", "documents"):
        table = planted_fit.topics(scope=scope).loc[order]
        width[scope] = ((table["upper"] - table["lower"]) / (2 * 1.645 * shares.std(0))).mean()
    assert width["population"] == pytest.approx(1.05, abs=0.35)
    assert width["documents"] < 0.5


@pytest.mark.parametrize(
    ("method", "estimate", "options"),
    [
        ("top_words", "probability", {"words": 3}),
        ("topic_correlations", "correlation", {"draws": 4}),
        ("upper_units", "effect", {"count": 2, "draws": 4}),
        ("proportions", "mean", {"documents": planted().corpus.take([0, 1, 5])}),
    ],
)
def test_the_scope_changes_each_interval_and_no_estimate(planted_fit, method, estimate, options):
    ask = getattr(planted_fit, method)
    population, documents = ask(**options), ask(**options, scope="documents")
    assert population[estimate].equals(documents[estimate])
    assert not population["upper"].equals(documents["upper"])
    clear = population[population[estimate] > 0.05]  # a rarely open gate has an interval of 0 to 0
    assert clear[estimate].between(clear["lower"], clear["upper"]).all()
    assert "new sample" in population.attrs["note"]
    with pytest.raises(pt.InputError, match="did you mean 'documents'"):
        ask(**options, scope="document")
