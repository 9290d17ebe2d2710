"""Puts every chain's topics in one order. A chain numbers its own topics arbitrarily."""

import numpy as np

from ppl_topics.results.tree import Alignment
from ppl_topics.runtime.consensus import pairs

CLOSE = 0.75


def align(topic_word: np.ndarray, prevalence: np.ndarray, fixed: int = 0) -> Alignment:
    """From each chain's mean topics (chain, topic, word) and their prevalence (chain, topic).

    The reference is the chain most like the others. Topics are numbered from the most prevalent,
    after the first `fixed`, which have keywords and keep their places.
    """
    candidates = [match_to(topic_word, chain, fixed) for chain in range(len(topic_word))]
    best = max(candidates, key=lambda candidate: candidate.similarity.sum())
    matched = np.take_along_axis(prevalence, best.source_topic, axis=1)
    shares = (matched * best.close).sum(0) / best.close.sum(0)
    shares[:fixed] = np.inf
    return reordered(best, np.argsort(-shares, kind="stable"))


def reordered(alignment: Alignment, order: np.ndarray) -> Alignment:
    reference, source_topic, similarity, close = alignment
    return Alignment(reference, source_topic[:, order], similarity[:, order], close[:, order])


def match_to(topic_word: np.ndarray, reference: int, fixed: int = 0) -> Alignment:
    """The one-to-one matches with the highest total Bhattacharyya coefficient, Σ_v √(p_v q_v).

    A match is close if it reaches CLOSE and each of the two topics is the other's best.
    """
    roots = np.sqrt(topic_word, dtype=float)
    chains, topics = roots.shape[:2]
    own = np.arange(topics)
    source, similarity = np.tile(own, (chains, 1)), np.ones((chains, topics))
    close = np.ones((chains, topics), bool)
    for chain in set(range(chains)) - {reference}:
        table = roots[reference] @ roots[chain].T
        source[chain] = pairs(table, fixed)
        similarity[chain] = table[own, source[chain]]
        best = np.maximum(table.max(1), table.max(0)[source[chain]])
        close[chain] = similarity[chain] >= np.maximum(best, CLOSE)
    return Alignment(reference, source, similarity, close)
