"""Draws of each group's mean proportions, from sums over blocks of documents.

A topic model does not know the groups, so it pulls every document towards the common mean, and the
groups' means with them. To first order a group keeps the share I - W Σ⁻¹ of its true distance from
that mean, where W is a document's posterior covariance and Σ the covariance of all the draws.
`unshrunk` inverts that, as is done for plausible values in surveys.
"""

import numpy as np
import pandas as pd
from scipy import linalg

LEAST_KEPT = 0.25  # so that no distance is stretched more than fourfold
_LENGTH_BINS = 10
_RIDGE = 1e-5  # proportions sum to 1, and an unused topic does not vary


class GroupSums:
    """Arrays of draws are (chain, draw, group, topic)."""

    def __init__(self, codes: np.ndarray, weights: np.ndarray, shape: tuple[int, int, int]) -> None:
        """`weights` is how many documents each stands for. `shape` is (chains, draws, topics)."""
        chains, draws, topics = shape
        self._codes, self._sizes = codes, np.bincount(codes)
        self._weights = (weights / weights.sum()).astype(np.float32)
        self._sums = np.zeros((chains, draws, len(self._sizes), topics))
        self._within, self._between = np.zeros((2, chains, topics, topics))
        self._uncertainty = np.zeros(len(codes))

    def add(self, rows: slice, draws: np.ndarray) -> None:
        """`draws` is (chain, draw, document, topic)."""
        groups, members = _members(self._codes[rows])
        self._sums[:, :, groups] += members @ draws
        means, root = draws.mean(1), np.sqrt(self._weights[rows])[:, None]
        residuals = draws - means[:, None]
        self._uncertainty[rows] = np.einsum("cdnk,cdnk->n", residuals, residuals)
        self._within += _gram((residuals * root).reshape(len(draws), -1, draws.shape[-1]))
        self._between += _gram((means * root).astype(float))

    def means(self) -> np.ndarray:
        return self._sums / self._sizes[:, None]

    def unshrunk(self, lengths: np.ndarray) -> np.ndarray:
        """`means`, moved apart and made less certain by what the model's shrinkage took."""
        shares, scales = np.bincount(self._codes, self._weights), self._relative_noise(lengths)
        draws, result = self._sums.shape[1], self.means()
        for own, within, between in zip(result, self._within, self._between, strict=True):
            centres = own.mean(0)
            common = shares @ centres / shares.sum()
            total = between + within / draws - np.outer(common, common)
            total += (_RIDGE * total.diagonal().max() + 1e-7) * np.eye(len(total))
            noise, axes = linalg.eigh(within / (draws - 1), total)
            kept, back = np.clip(1 - np.outer(scales, noise), LEAST_KEPT, 1), axes.T @ total
            moved = common + ((centres - common) @ axes / kept) @ back
            own[:] = moved.clip(0, 1) + ((own - centres) @ axes / np.sqrt(kept)) @ back
        return result

    def _relative_noise(self, lengths: np.ndarray) -> np.ndarray:
        """A group of short documents is shrunk more: by how much, against the average document."""
        edges = np.quantile(lengths, np.arange(1, _LENGTH_BINS) / _LENGTH_BINS)
        by_length = pd.Series(self._uncertainty).groupby(np.searchsorted(edges, lengths))
        typical = by_length.transform("mean").to_numpy() + 1e-30
        return np.bincount(self._codes, typical) / self._sizes / (self._weights @ typical)


class Bootstrap:
    """How far each group's mean may be from its population's: a Bayesian bootstrap of the units.

    A unit is a document, or a cluster of them. A cluster has one weight in all its groups.
    """

    def __init__(
        self,
        rng: np.random.Generator,
        codes: np.ndarray,
        clusters: np.ndarray | None,
        shape: tuple[int, int, int],
    ) -> None:
        """`shape` is (chains, draws, topics); its draws are a multiple of those that are added."""
        self._rng, self._codes, self._clusters, self._draws = rng, codes, clusters, shape[:2]
        self._totals = np.zeros((*self._draws, codes.max() + 1, 1))
        self._sums = np.zeros((*self._totals.shape[:3], shape[2]))
        units = np.arange(len(codes)) if clusters is None else clusters
        sizes = pd.DataFrame({"group": codes, "unit": units}).value_counts()
        self.units = sizes.groupby("group").size().to_numpy()
        self._effective = np.bincount(codes) ** 2 / (sizes**2).groupby("group").sum().to_numpy()
        if clusters is not None:
            self._shared = self._exponential(clusters.max() + 1)

    def add(self, rows: slice, draws: np.ndarray) -> None:
        groups, members = _members(self._codes[rows])
        if self._clusters is None:
            weights = self._exponential(members.shape[1])
        else:
            weights = self._shared[..., self._clusters[rows]]
        weighted = members * weights[:, :, None]
        self._totals[:, :, groups] += weighted.sum(-1, keepdims=True)
        self._sums[:, :, groups] += weighted @ draws.repeat(weights.shape[1] // draws.shape[1], 1)

    def deviations(self, means: np.ndarray) -> np.ndarray:
        """Widened to Student's t, since the plain bootstrap is too sure of a few units."""
        units = np.maximum(self._effective, 2)
        spread = self._rng.chisquare(units - 1, (*self._draws, len(units)))
        return (self._sums / self._totals - means) * np.sqrt((units + 1) / spread)[..., None]

    def _exponential(self, units: int) -> np.ndarray:
        return self._rng.standard_exponential((*self._draws, units), np.float32) + 1e-20


def _members(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    groups = np.unique(codes)
    return groups, (codes == groups[:, None]).astype(np.float32)


def _gram(rows: np.ndarray) -> np.ndarray:
    return rows.transpose(0, 2, 1) @ rows
