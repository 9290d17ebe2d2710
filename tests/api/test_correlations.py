"""Correlations from the documents' proportions, for models without gates to correlate."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

import ppl_topics as pt
from tests.by_hand import with_model
from tests.known import TOPIC_WORD, VOCABULARY, known_fit, lda_corpus, lda_fit
from tests.planted import found_order

PAIRS = np.triu_indices(4, 1)


def paired(documents, seed=0, length=10):
    """Topics 0 and 1 go together. Also the true proportions."""
    rng = np.random.default_rng(seed)
    own = softmax(rng.normal(np.outer(rng.normal(size=documents), [2, 2, 0, 0]), 0.7), axis=1)
    return pt.Corpus(rng.multinomial(length, own @ TOPIC_WORD), VOCABULARY), own


def excess_correlations(own):
    together, apart = (own.T @ own / len(own))[PAIRS], np.outer(*[own.mean(0)] * 2)[PAIRS]
    return (together - apart * together.sum() / apart.sum()) / np.outer(*[own.std(0)] * 2)[PAIRS]


@pytest.mark.parametrize("urn", [None, 15])
def test_independent_topics_have_none_though_their_shares_compete(urn):
    corpus, own = lda_corpus(10_000, lengths=10, urn=urn)
    assert np.corrcoef(own.T)[0, 1] < -0.4
    fit = lda_fit(corpus, draws=2)
    assert fit.topic_correlations()["correlation"].abs().max() < 0.05
    assert not fit.topic_graph().edges


def test_short_documents_give_the_correlations_of_their_true_proportions():
    corpus, own = paired(10_000)
    fit = lda_fit(corpus, draws=2)
    found = fit.topic_correlations()["correlation"]
    np.testing.assert_allclose(found, excess_correlations(own), atol=0.07)  # three standard errors
    assert sorted(fit.topic_graph().edges) == [(0, 1), (2, 3)]


@pytest.mark.parametrize("scope", ["population", "documents"])
def test_intervals_hold_the_correlations_of_their_scope(scope):
    population, covered = excess_correlations(paired(200_000, seed=99, length=1)[1]), []
    for seed in range(25):
        corpus, own = paired(400, seed, length=25)
        truth = population if scope == "population" else excess_correlations(own)
        table = lda_fit(corpus, draws=2).topic_correlations(scope=scope)
        covered.append((table["lower"] < truth) & (truth < table["upper"]))
    assert np.mean(covered) == pytest.approx(0.9, abs=0.08)


@given(st.integers(0, 1000), st.integers(2, 12), st.integers(0, 4))
def test_a_tiny_corpus_gives_ordered_intervals_or_a_reason(seed, documents, length):
    table = lda_fit(lda_corpus(documents, seed, lengths=length)[0], draws=2).topic_correlations()
    assert table.attrs["note"]
    ends = table[["lower", "correlation", "upper"]].to_numpy(float)
    assert (np.diff(ends, prepend=-1, append=1) >= 0).all()


def test_two_topics_cannot_be_correlated():
    sites = {"topic_word": TOPIC_WORD[:2], "topic_shape": np.ones(2)}
    fit = known_fit(pt.models.lda(2), sites, lda_corpus()[0], draws=2)
    assert "three topics" in fit.topic_graph().graph["note"]
    with pytest.raises(pt.InputError, match="draws"):
        fit.topic_correlations(draws=0)


def test_a_fit_with_half_samples_links_the_planted_pairs(planted_fit, truth):
    graph, order = (
        with_model(planted_fit, pt.models.pfa(4)).topic_graph(),
        found_order(planted_fit, truth),
    )
    assert set(map(frozenset, graph.edges)) == {frozenset(order[:2]), frozenset(order[2:])}
    assert "new sample" in graph.graph["note"]


def test_one_draw_gives_intervals_that_say_what_they_lack():
    table = lda_fit(lda_corpus()[0], draws=1).topic_correlations()
    assert table["lower"].notna().all()
    assert "leave out the fit's own uncertainty" in table.attrs["note"]
