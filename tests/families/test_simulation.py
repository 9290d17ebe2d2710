"""The simulators, against the programs' own forward draws and against enumeration."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import ppl_topics as pt
from ppl_topics.families.factor.simulation import FactorSimulator
from ppl_topics.families.rsm import simulation, states
from ppl_topics.families.rsm.simulation import SoftmaxSimulator
from ppl_topics.runtime.simulation import draw_words
from tests import softmax_oracle

SHAPE, OPEN = np.array([3.0, 0.5, 0.2]), np.array([0.3, 0.6, 0.5])


def with_lengths(lengths, words, metadata=None):
    counts = np.zeros((len(lengths), words), int)
    counts[:, 0] = lengths
    return pt.Corpus(counts, metadata=metadata)


@pytest.mark.parametrize("scale", [0.7, "learned"])
def test_a_gated_model_gives_the_lengths_and_the_words_given_a_length(scale):
    rng, size = np.random.default_rng(0), 300_000
    p = rng.beta(6, 4, (size, 1)) if scale == "learned" else scale
    forward = rng.poisson((rng.random((size, 3)) < OPEN) * rng.gamma(SHAPE, p / (1 - p), (size, 3)))
    params = {"topic_word": np.eye(3), "topic_shape": SHAPE, "probability": OPEN.astype("f")}
    params |= {"scale_a": np.float32(6), "scale_b": np.float32(4)}
    corpus = with_lengths(np.repeat([1, 12, 0], 2000), 3)
    simulator = FactorSimulator(pt.models.nb_ftm(3, scale=scale))
    replicas = [next(simulator.replicas(rng, params, corpus, 1)) for _ in range(6)]
    counts = np.stack([replica.counts.toarray() for replica in replicas])
    assert (counts.sum(2) == corpus.lengths).all()
    for length in (1, 12):
        wanted, found = forward[forward.sum(1) == length], counts[:, corpus.lengths == length]
        np.testing.assert_allclose((found > 0).mean((0, 1)), (wanted > 0).mean(0), atol=0.03)
    lengths = np.concatenate([replica.lengths for replica in replicas])
    assert stats.ks_2samp(lengths, forward.sum(1)).statistic < 0.025


@pytest.mark.parametrize("annealed", [False, True])
@pytest.mark.parametrize("reads", [{}, {"label": "x"}, {"covariates": "x"}], ids=str)
def test_a_replicated_softmax_gives_each_document_its_probability(reads, annealed, monkeypatch):
    if annealed:  # only one state is known, so the runs must supply the rest
        monkeypatch.setattr(simulation, "MAX_ENUMERATED", 0)
        monkeypatch.setattr(states, "find_modes", lambda _, layer, x: states.scored(layer, x[:1]))
    metadata = pd.DataFrame({"x": ["a", "b"] * 4000})
    corpus = with_lengths(np.repeat([1, 4], 4000), 3, metadata)
    model = pt.models.rsm(3, **reads).for_corpus(corpus)
    context = len(model.context_names)
    params = softmax_oracle.random_params(3, 3, 1, 1.2, context, label="label" in reads)
    rng = np.random.default_rng(0)
    found = [next(SoftmaxSimulator(model).replicas(rng, params, corpus, 1)) for _ in range(6)]
    counts = np.concatenate([replica.counts.toarray()[4001::2] for replica in found])

    documents, orderings = softmax_oracle.documents_of_length(4, 3)
    if model.label:
        log_prob = special.logsumexp(softmax_oracle.log_label_and_words(params, documents), axis=1)
    else:
        shift = model.context(metadata)[1] @ params["context_weights"] if context else 0.0
        log_prob = softmax_oracle.log_sequence_probability(params, documents, shift)
    shares = (counts[:, None] == documents).all(2).mean(0)
    assert np.abs(shares - np.exp(log_prob + orderings)).sum() < 0.06


def test_topics_from_the_prior_have_its_smoothing():
    simulator = FactorSimulator(pt.models.lda(200, alpha=1.0, smoothing=0.3))
    topics = simulator.prior_draw(np.random.default_rng(0), 5)["topic_word"]
    assert stats.kstest(topics[:, 2], stats.beta(0.3, 1.2).cdf).pvalue > 0.01


@given(st.lists(st.booleans(), min_size=1, max_size=9).filter(any), st.integers(0, 50))
def test_a_word_without_weight_is_never_drawn(weights, tokens):
    words = draw_words(np.random.default_rng(0), np.cumsum([weights], 1), np.array([tokens]))
    assert len(words) == tokens
    assert np.array(weights)[words].all()
