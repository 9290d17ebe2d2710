"""A corpus with known topics, made without the package's own models."""

from typing import NamedTuple

import numpy as np

import ppl_topics as pt

TOPICS, WORDS_EACH = 4, 6


class Planted(NamedTuple):
    corpus: pt.Corpus
    topic_word: np.ndarray
    gates: np.ndarray
    proportions: np.ndarray
    model: object


def planted(documents=400, seed=0, shape=6, correlated=True):
    """Topics 0 and 1 tend to appear together, and so do 2 and 3."""
    rng = np.random.default_rng(seed)
    topic_word = np.kron(np.eye(TOPICS), np.linspace(2, 1, WORDS_EACH)) + 0.005
    topic_word /= topic_word.sum(1, keepdims=True)
    causes = rng.random((documents, 2)) < 0.5
    chances = np.where(causes.repeat(2, axis=1), 0.92, 0.1) if correlated else 0.5
    gates = rng.random((documents, TOPICS)) < chances
    intensity = gates * rng.gamma(shape, 15 / shape, (documents, TOPICS))
    words = [f"{letter}{i}" for letter in "abcd" for i in range(WORDS_EACH)]
    ids = [f"doc-{i}" for i in range(documents)]
    corpus = pt.Corpus(rng.poisson(intensity @ topic_word), words, ids=ids)
    proportions = intensity / np.maximum(intensity.sum(1, keepdims=True), 1e-9)
    return Planted(corpus, topic_word, gates, proportions, pt.models.dpfa((TOPICS, 3)))


def found_order(fit, truth):
    """The fit's id for each planted topic."""
    return (truth.topic_word @ fit.word_probabilities().to_numpy().T).argmax(1)
