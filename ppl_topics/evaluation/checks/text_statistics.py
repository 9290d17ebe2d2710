"""Summaries of a corpus on which topic models are known to fail. Each is a number or a curve.

A vocabulary is nearly always pruned by how often its words occur, and no model describes that. So
word frequencies are compared among the √N / 2 commonest words of N tokens. Pruning does not reach
those, and the bias from fitting their frequencies, which is about their number over N, stays within
the noise, which is about 1 / √N.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special


class Statistic(NamedTuple):
    check: str
    meaning: str


SCALARS = {
    "mean_length": Statistic("lengths", "Tokens in the average document"),
    "length_spread": Statistic("lengths", "Standard deviation of log(1 + length)"),
    "long_documents": Statistic("lengths", "The 99th percentile of length"),
    "distinct_words": Statistic("distinct words", "Different words in the average document"),
    "burstiness": Statistic("burstiness", "Chance that a word in a document occurs there again"),
    "words_used": Statistic("word frequencies", "Words of the vocabulary that occur at all"),
    "word_entropy": Statistic("word frequencies", "Entropy of the commonest words, in nats"),
    "frequency_error": Statistic(
        "word frequencies", "Share of the commonest words' tokens to change to get what is expected"
    ),
    "co_occurrence": Statistic("co-occurrence", "Mean NPMI among the 20 commonest words"),
    "topic_co_occurrence": Statistic("co-occurrence", "Mean NPMI among a topic's 10 top words"),
}
CURVES = {
    "length_quantiles": "quantile",
    "distinct_share": "length",
    "repeats": "times",
    "rank_frequency": "rank",
    "topic_npmi": "topic",
}
BY_DOCUMENT = ("document_distinct_words", "document_length")  # for ArviZ's predictive plots
TOP_WORDS = 10

_QUANTILES = np.array([0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99])
_TIMES = np.arange(2, 9)
_COMMON_WORDS, _LENGTH_BINS, _RANKS = 20, 8, 30


class Summariser:
    """Summarises corpora whose documents have the same `lengths`, so on the same axes."""

    def __init__(self, lengths: np.ndarray, num_words: int, top_words: np.ndarray | None) -> None:
        """`top_words` is (topics, words), or None where there are no topics to speak of."""
        self._lengths, self._top_words = lengths, top_words
        self._common = math.ceil(math.sqrt(lengths.sum()) / 2)
        edges = np.quantile(lengths[lengths > 0], np.arange(1, _LENGTH_BINS) / _LENGTH_BINS)
        bins = np.searchsorted(edges, lengths[lengths > 0])
        self._bins = np.unique(bins, return_inverse=True)[1]
        self._ranks = np.unique(np.geomspace(1, num_words, _RANKS).round().astype(int))

    def coordinates(self) -> dict[str, np.ndarray]:
        length = self._by_length(self._lengths) / np.bincount(self._bins)
        return {"quantile": _QUANTILES, "length": length, "times": _TIMES, "rank": self._ranks}

    def of_words(self, counts: sparse.csr_array) -> dict[str, Any]:
        distinct, frequencies = np.diff(counts.indptr), word_frequencies(counts)
        ranked = np.argsort(-frequencies, kind="stable")
        times = np.bincount(np.minimum(counts.data, _TIMES[-1]), minlength=_TIMES[-1] + 1)
        repeats = times[::-1].cumsum()[::-1][_TIMES] / counts.nnz
        found = {
            "document_distinct_words": distinct,
            "distinct_words": distinct.mean(),
            "distinct_share": self._by_length(distinct) / self._by_length(self._lengths),
            "burstiness": repeats[0],
            "repeats": repeats,
            "words_used": np.count_nonzero(frequencies),
            "word_entropy": special.entr(_shares(frequencies[ranked[: self._common]])).sum(),
            "rank_frequency": frequencies[ranked[self._ranks - 1]],
            "co_occurrence": mean_npmi(counts, ranked[None, :_COMMON_WORDS])[0],
        }
        if self._top_words is not None:
            found["topic_npmi"] = mean_npmi(counts, self._top_words)
            found["topic_co_occurrence"] = found["topic_npmi"].mean()
        return found

    def frequency_errors(
        self, observed: np.ndarray, replicated: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """Total variation from the mean of the other corpora, the real one among them."""
        corpora = np.vstack([observed, replicated])
        shares = _shares(corpora[:, np.argsort(-corpora.sum(0), kind="stable")[: self._common]])
        errors = np.abs(shares - (shares.sum(0) - shares) / len(replicated)).sum(1) / 2
        return errors[0], errors[1:]

    def _by_length(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self._bins, values[self._lengths > 0])


def of_lengths(lengths: np.ndarray) -> dict[str, Any]:
    quantiles = np.quantile(lengths, _QUANTILES)
    return {
        "document_length": lengths,
        "mean_length": lengths.mean(),
        "length_spread": np.log1p(lengths).std(),
        "long_documents": quantiles[-1],
        "length_quantiles": quantiles,
    }


def word_frequencies(counts: sparse.csr_array) -> np.ndarray:
    return np.bincount(counts.indices, counts.data, counts.shape[1]) / counts.data.sum()


def has_whole_tail(counts: sparse.csr_array) -> bool:
    """Whether the vocabulary is plainly not these documents' own: more of its words never occur
    than occur once. One that was made from them, or from a set that they are most of, has fewer.
    """
    totals = counts.sum(axis=0)
    return bool((totals == 0).sum() > (totals == 1).sum())


def _shares(frequencies: np.ndarray) -> np.ndarray:
    total = frequencies.sum(-1, keepdims=True)
    return frequencies / np.where(total > 0, total, 1)


def mean_npmi(counts: sparse.csr_array, word_sets: np.ndarray) -> np.ndarray:
    """For each row of words, over its pairs. Half a document is added to each pair's count and to
    its expected count, so that rare words score near 0 and not -1.
    """
    documents, (sets, size) = counts.shape[0], word_sets.shape
    present = (counts[:, word_sets.ravel()] > 0).T.astype(np.float32).toarray(order="C")
    present = present.reshape(sets, size, documents)
    together = (present @ present.transpose(0, 2, 1)).astype(float)
    alone, (first, second) = np.einsum("sii->si", together), np.triu_indices(size, 1)
    joint = together[:, first, second] + 0.5
    by_chance = alone[:, first] * alone[:, second] / documents + 0.5
    npmi = np.log(joint / by_chance) / np.log((documents + 1) / joint)
    return npmi.sum(1) / max(len(first), 1)
