"""Ways to rank a topic's words, and to judge the best of them. `topics` is topics x words."""

import numpy as np
from scipy import sparse

_FREX_WEIGHT = 0.5
_RELEVANCE_WEIGHT = 0.6  # λ
_FLOOR = 1e-300


def best(scores: np.ndarray, count: int) -> np.ndarray:
    return np.argsort(-scores, axis=1, kind="stable")[:, :count]


def exclusivity(topics: np.ndarray) -> np.ndarray:
    """Each topic's share of a word's probability, summed over topics."""
    return topics / np.maximum(topics.sum(0), _FLOOR)


def frex(topics: np.ndarray) -> np.ndarray:
    """The harmonic mean of a word's quantiles in its topic, by probability and by exclusivity."""
    common, exclusive = _quantiles(topics), _quantiles(exclusivity(topics))
    return 1 / (_FREX_WEIGHT / exclusive + (1 - _FREX_WEIGHT) / common)


def _quantiles(rows: np.ndarray) -> np.ndarray:
    at_most = [np.searchsorted(np.sort(row), row, side="right") for row in rows]
    return np.array(at_most) / rows.shape[1]


def relevance(topics: np.ndarray, prevalence: np.ndarray) -> np.ndarray:
    """λ log p(word | topic) + (1 - λ) log lift, as in LDAvis."""
    overall = np.maximum(prevalence @ topics / prevalence.sum(), _FLOOR)
    return np.log(np.maximum(topics, _FLOOR)) - (1 - _RELEVANCE_WEIGHT) * np.log(overall)


def coherence(counts: sparse.csr_array, top: np.ndarray) -> np.ndarray:
    """For each row of words, the mean NPMI of its pairs' appearing in the same document.

    A pair that never meets has -1, one that is independent 0, and one that never parts 1.
    """
    if top.shape[1] < 2:
        return np.full(len(top), np.nan)
    present = sparse.csc_array(counts > 0, dtype=float)
    return np.array([_mean_npmi(present[:, words]) for words in top])


def _mean_npmi(present: sparse.csc_array) -> float:
    together = (present.T @ present).toarray() / present.shape[0]
    first, second = np.triu_indices(len(together), 1)
    joint, apart = together[first, second], together[first, first] * together[second, second]
    with np.errstate(divide="ignore", invalid="ignore"):
        npmi = np.log(joint / apart) / -np.log(joint)
    return float(np.select([joint == 0, joint == 1], [-1, 1], npmi).mean())
