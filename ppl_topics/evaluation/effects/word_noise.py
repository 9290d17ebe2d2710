"""The noise that a document's few words leave in its estimated proportions.

An estimate s is the mean of its words' scores. Two different tokens' scores are independent given
the proportions θ, so their mean product is unbiased for θθᵀ, and ssᵀ less that for the noise's
covariance. But real words come in bursts, so pairs of the same word are not counted: they are
replaced by as many as the document's other words would predict.
"""

import numpy as np
from scipy import sparse

from ppl_topics.evaluation.effects.sampling import scaled

_MOST_LEVERAGE = 0.5  # beyond which a word is most of its topic, and the others cannot predict it


class WordNoise:
    """Document n's covariance is Σ_v squares[n, v] a_v a_vᵀ − sum(squares[n]) s_n s_nᵀ."""

    def __init__(self, counts: sparse.csr_array, scores: np.ndarray, topics: np.ndarray) -> None:
        lengths, x = counts.sum(1).astype(float), counts.data.astype(float)
        row, word = np.arange(len(lengths)).repeat(np.diff(counts.indptr)), counts.indices
        rates = sum(
            own[row] * topic[word] for own, topic in zip((counts @ scores).T, topics, strict=True)
        )
        leverage = np.einsum("kv,vk->v", topics, scores)[word]
        predicted = (rates - x * leverage) / (1 - np.minimum(leverage, _MOST_LEVERAGE))
        unpaired = x * (x - np.where(leverage < _MOST_LEVERAGE, predicted, x - 1))
        pairs = lengths**2 - np.bincount(row, unpaired, len(lengths))
        self.has_pairs = pairs > np.maximum(lengths - 1, 0.5) / 2
        pairs = np.where(self.has_pairs, pairs, 0)
        # As a share of one token's noise.
        self.sizes = np.maximum(1 - pairs / np.maximum(lengths, 1) ** 2, 1 / np.maximum(lengths, 1))
        squares = unpaired * (self.has_pairs / np.maximum(pairs, 1e-9))[row]
        self._squares = sparse.csr_array((squares, word, counts.indptr), counts.shape)
        self.frequencies = scaled(counts, 1 / np.maximum(lengths, 1))

    def total(self, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(topic, topic): the weighted sum of the covariances of the documents with `has_pairs`."""
        rows = np.flatnonzero(weights)
        squares, centres = self._squares[rows], self.frequencies[rows] @ scores
        by_word, by_document = weights[rows] @ squares, weights[rows] * squares.sum(1)
        words = np.flatnonzero(by_word)
        own = scores[words]
        return (own.T * by_word[words]) @ own - (centres.T * by_document) @ centres

    def variances(self, scores: np.ndarray) -> np.ndarray:
        """(document, topic). A lone word shows no spread, so its whole square counts."""
        centres = np.square(self.frequencies @ scores)
        spread = self._squares @ scores**2 - self._squares.sum(1)[:, None] * centres
        return np.where(self.has_pairs[:, None], spread.clip(0), centres)

    def draw(self, scores: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """(document, topic): normal noise with about each document's covariance."""
        signs = self.frequencies.sqrt()
        signs.data *= rng.standard_normal(len(signs.data))
        centres = self.has_pairs[:, None] * (self.frequencies @ scores)
        scale = np.sqrt(self.sizes / np.where(self.has_pairs, 1 - self.sizes, 1))
        return scale[:, None] * (signs @ scores - signs.sum(1)[:, None] * centres)
