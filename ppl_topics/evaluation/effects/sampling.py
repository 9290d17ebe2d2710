"""How far an estimate may be from its population's value, given which units were sampled.

A unit is a document, or a cluster of them. The variance is the sandwich estimate with Bell and
McCaffrey's (2002) two repairs for few units: residuals are enlarged by what the fit took from them
("CR2"), and each combination of the coefficients has its own degrees of freedom for Student's t.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse, stats

from ppl_topics.errors import InputError, one_of, whole_number
from ppl_topics.evaluation.intervals import check_probability, tails
from ppl_topics.runtime.simulation import positions_by_value

DOCUMENTS, POPULATION = SCOPES = ("documents", "population")
MANY = 1e6  # degrees of freedom

_FITTED_EXACTLY = 1 - 1e-9  # a leverage
_SLIGHT = 1 / 200  # units of less leverage cannot bring the degrees of freedom under 200
_MOST_UNJUDGED = 0.05  # of a variance: the part from units that have no other to be judged by

type Matrix = np.ndarray | sparse.csr_array  # sparse for groups, with one entry in each row


class Clusters(NamedTuple):
    codes: np.ndarray  # for each document
    column: str | None
    reason: str = ""  # why it was chosen, if the user did not name it


@dataclass(frozen=True, eq=False)
class IntervalOptions:
    """What the intervals are about, and how much work to spend. `Fit.effects` explains each."""

    scope: str
    probability: float
    draws: int
    seed: int
    clusters: Clusters | None = None
    weights: np.ndarray | None = None

    def __post_init__(self) -> None:
        one_of("scope", self.scope, SCOPES)
        whole_number("draws", self.draws, minimum=2)
        whole_number("seed", self.seed, minimum=0)
        check_probability(self.probability)
        if self.clusters is not None and self.scope == DOCUMENTS:
            raise InputError('cluster says how a population was sampled: use scope="population".')

    @property
    def cluster(self) -> str | None:
        return None if self.clusters is None else self.clusters.column

    @property
    def unit(self) -> str:
        return "document" if self.clusters is None else "cluster"

    def units(self, rows: np.ndarray) -> np.ndarray:
        """Each row's unit, numbered from 0."""
        own = rows if self.clusters is None else self.clusters.codes[rows]
        return np.unique(own, return_inverse=True)[1]

    def weights_of(self, rows: np.ndarray) -> np.ndarray:
        """With a mean of 1."""
        own = np.ones(len(rows)) if self.weights is None else self.weights[rows]
        return own / own.mean()

    def notes(self, rows: np.ndarray) -> Iterator[str]:
        if self.clusters is not None and self.clusters.reason:
            yield self.clusters.reason
        if self.scope == POPULATION:
            units = f"{self.units(rows).max() + 1:,} {self.unit}s"
            yield f"The intervals take the {units} to be independent draws from a population."
        if self.weights is not None:
            effective = len(rows) / np.square(self.weights_of(rows)).mean()
            yield f"The weights make the {len(rows):,} documents worth {effective:,.0f} equal ones."
            if unweighted := np.sum(self.weights == 0):
                yield f"{unweighted:,} documents have a weight of 0."


@dataclass(frozen=True, eq=False)
class Leverages:
    """The rows of an orthonormal weighted design, rotated to be orthogonal within each unit."""

    rows: Matrix
    units: np.ndarray
    weights: np.ndarray  # the mean survey weight behind each row

    @classmethod
    def of(
        cls, basis: Matrix, units: np.ndarray, weights: np.ndarray, residuals: np.ndarray
    ) -> tuple[Self, np.ndarray]:
        """Also the residuals under the same rotation, which leaves each unit's score as it is."""
        if units.max() + 1 == len(units):
            return cls(basis, units, weights), residuals
        if isinstance(basis, sparse.csr_array):  # a row for each unit's part of a group
            cells, cell = np.unique(np.c_[units, basis.indices], axis=0, return_inverse=True)
            sizes = np.sqrt(np.bincount(cell, basis.data**2))
            rotation = scaled(members(cell), basis.data / sizes[cell])
            rows = scaled(members(cells[:, 1], basis.shape[1]), sizes)
            return cls(rows, cells[:, 0], rotation.power(2).T @ weights), rotation.T @ residuals
        parts = []
        for unit, own in positions_by_value(units):
            left, sizes, axes = np.linalg.svd(basis[own], full_matrices=False)
            rotated = weights[own] @ left**2, left.T @ residuals[own]
            parts.append((sizes[:, None] * axes, np.full(len(sizes), unit), *rotated))
        *fields, residuals = map(np.concatenate, zip(*parts, strict=True))
        return cls(*fields), residuals

    @property
    def leverage(self) -> np.ndarray:
        return (self.rows * self.rows).sum(1)

    def covariances(self, residuals: np.ndarray) -> np.ndarray:
        """(outcome, term, term), of the coefficients."""
        growth, total = enlargement(self.leverage), members(self.units).T
        scores = (total @ scaled(self.rows, growth * own) for own in residuals.T)
        return np.array([dense(own.T @ own) for own in scores])


class Sandwich:
    """The coefficients' sampling variance, without the documents that it came from."""

    def __init__(self, leverages: Leverages, residuals: np.ndarray) -> None:
        rows, weights = leverages.rows, leverages.weights
        self.covariances = leverages.covariances(residuals)
        self._expected = dense(scaled(rows, weights).T @ rows)  # if documents were all alike
        kept = np.flatnonzero(leverages.leverage * np.maximum(weights, 1) > _SLIGHT)
        self._rows, self._weights = rows[kept], weights[kept]
        self._units, self._leverage = leverages.units[kept], leverages.leverage[kept]
        self._growth = enlargement(self._leverage)

    def variance(self, combinations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(row, outcome) and its degrees of freedom, which are NaN if it cannot be estimated."""
        degrees, unjudged = np.array([self._degrees(own) for own in combinations]).T[..., None]
        known = unjudged <= _MOST_UNJUDGED
        variance = quadratic(self.covariances, combinations) / (1 - known * unjudged)
        return variance, np.where(known, degrees, np.nan)

    def _degrees(self, combination: np.ndarray) -> tuple[float, float]:
        """Also the share of the variance that the sandwich misses, in units fitted exactly."""
        shares = self._rows @ combination
        if not len(used := np.flatnonzero(shares)):
            return MANY, 0.0
        units, growth = self._units[used], self._growth[used]
        expected = combination @ self._expected @ combination
        shares = shares[used] * np.sqrt(self._weights[used] / expected)
        lone, judged = np.square(shares) * (growth == 0), np.square(shares) * (growth > 0)
        within, rest = np.square(np.bincount(units, judged)).sum(), max(1 - lone.sum(), 1e-9) ** 2
        # The sum over pairs of units grows with the square of the terms. A bound on it will do
        # where even that leaves 200 degrees of freedom.
        enlarged = np.square(shares * growth)
        between = np.bincount(units, enlarged).max() * (enlarged @ self._leverage[used])
        if within + between > _SLIGHT * rest:
            rows = self._rows[used]
            if isinstance(rows, sparse.csr_array):
                rows = rows[:, np.flatnonzero(combination)].toarray()
            total = members(np.unique(units, return_inverse=True)[1]).T
            shared = total @ (rows * (shares * growth)[:, None])
            between = np.square(shared.T @ shared).sum() - (np.square(shared).sum(1) ** 2).sum()
        squares = (within + between) / rest
        return 1 / np.clip(squares, 1 / MANY, 1), lone.sum()


def enlargement(leverage: np.ndarray) -> np.ndarray:
    """The CR2 adjustment of a residual. One that is fitted exactly tells nothing, and gets 0."""
    return (leverage < _FITTED_EXACTLY) / np.sqrt(1 - np.minimum(leverage, _FITTED_EXACTLY))


def degrees_of_mean(shares: np.ndarray) -> float:
    """The degrees of freedom of a plain mean, from each unit's share of the documents."""
    shared = np.square(shares * enlargement(shares))
    return float(1 / np.clip(shares @ shares + shared.sum() ** 2 - shared @ shared, 1 / MANY, 1))


def members(codes: np.ndarray, count: int | None = None) -> sparse.csr_array:
    """(rows, codes): 1 where the row has that code."""
    shape = len(codes), codes.max() + 1 if count is None else count
    return sparse.csr_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)), shape=shape)


def scaled[M: Matrix](rows: M, factors: np.ndarray) -> M:
    return sparse.diags_array(factors, format="csr") @ rows


def dense(matrix: Matrix) -> np.ndarray:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def quadratic(covariances: np.ndarray, combinations: np.ndarray) -> np.ndarray:
    """(row, outcome): the variances of these combinations of the terms."""
    return np.stack([((combinations @ x) * combinations).sum(1).clip(0) for x in covariances], 1)


def student_summary(
    mean: np.ndarray, parts: list[tuple[np.ndarray, np.ndarray]], probability: float
) -> dict[str, np.ndarray]:
    """From independent parts of the variance, each with its degrees of freedom."""
    variance, degrees = satterthwaite(parts)
    reach = stats.t.ppf(tails(probability)[1], degrees) * np.sqrt(variance)
    positive = stats.t.cdf(mean / np.sqrt(variance), degrees)
    return {"mean": mean, "lower": mean - reach, "upper": mean + reach, "p_positive": positive}


def satterthwaite(parts: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """The sum of the variances, and its degrees of freedom."""
    variance = np.asarray(sum(part for part, _ in parts)) + 1e-300
    inverse = sum(np.square(part / variance) / degrees for part, degrees in parts)
    return variance, 1 / np.maximum(inverse, 1 / MANY)
