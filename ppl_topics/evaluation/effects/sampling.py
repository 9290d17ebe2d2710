"""How far an estimate may be from its population's value, given which units were sampled.

A unit is a document, or a cluster of them. The variance is the sandwich estimate with Bell and
McCaffrey's (2002) two repairs for few units: residuals are enlarged by what the fit took from them
("CR2"), and each combination of the coefficients has its own degrees of freedom for Student's t.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse, stats

from ppl_topics.errors import InputError, one_of, whole_number
from ppl_topics.evaluation.intervals import check_probability, tails
from ppl_topics.runtime.simulation import positions_by_value

DOCUMENTS, POPULATION = SCOPES = ("documents", "population")
MANY = 1e6  # degrees of freedom

_ALL_ITS_OWN = 1 - 1e-9  # the leverage of a unit that is fitted exactly
_SLIGHT = 1 / 200  # units of less leverage cannot bring the degrees of freedom under 200


@dataclass(frozen=True, eq=False)
class Question:
    """What the intervals are about, and how much work to spend. `Fit.groups` explains each."""

    scope: str
    clusters: np.ndarray | None
    probability: float
    draws: int
    seed: int

    def __post_init__(self) -> None:
        one_of("scope", self.scope, SCOPES)
        whole_number("draws", self.draws, minimum=2)
        whole_number("seed", self.seed, minimum=0)
        check_probability(self.probability)
        if self.clusters is not None and self.scope == DOCUMENTS:
            raise InputError('cluster says how a population was sampled: add scope="population".')

    @property
    def unit(self) -> str:
        return "document" if self.clusters is None else "cluster"

    def units(self, rows: np.ndarray) -> np.ndarray:
        """Each row's unit, numbered from 0."""
        own = rows if self.clusters is None else self.clusters[rows]
        return np.unique(own, return_inverse=True)[1]

    def notes(self, rows: np.ndarray) -> Iterator[str]:
        if self.scope == POPULATION:
            units = f"{self.units(rows).max() + 1:,} {self.unit}s"
            yield f"The intervals take the {units} to be independent draws from a population."


@dataclass(frozen=True, eq=False)
class Leverages:
    """The rows of an orthonormal design, turned so that those of one unit are orthogonal."""

    rows: np.ndarray
    units: np.ndarray

    @classmethod
    def of(
        cls, basis: np.ndarray, units: np.ndarray, residuals: np.ndarray
    ) -> tuple[Self, np.ndarray]:
        """Also the residuals, turned in the same way."""
        if units.max() + 1 == len(units):
            return cls(basis, units), residuals
        parts = []
        for unit, own in positions_by_value(units):
            turn, sizes, axes = np.linalg.svd(basis[own], full_matrices=False)
            parts.append(
                (sizes[:, None] * axes, np.full(len(sizes), unit), turn.T @ residuals[own])
            )
        rows, units, residuals = map(np.concatenate, zip(*parts, strict=True))
        return cls(rows, units), residuals

    @property
    def _leverage(self) -> np.ndarray:
        return np.square(self.rows).sum(1)

    def covariances(self, residuals: np.ndarray) -> np.ndarray:
        """(topic, term, term), of the coefficients."""
        enlarged, total = self.rows * enlargement(self._leverage)[:, None], members(self.units).T
        scores = (total @ (enlarged * own[:, None]) for own in residuals.T)
        return np.array([own.T @ own for own in scores])

    def influential(self) -> Self:
        """All that `degrees` needs."""
        kept = self._leverage > _SLIGHT
        return type(self)(self.rows[kept], np.unique(self.units[kept], return_inverse=True)[1])

    def degrees(self, combinations: np.ndarray) -> np.ndarray:
        """Of each row's variance. NaN if it rests on a unit that has no other to be judged by."""
        if not len(self.rows):
            return np.full(len(combinations), MANY)
        growth, total = enlargement(self._leverage), members(self.units).T
        found = np.empty(len(combinations))
        for number, own in enumerate(combinations):
            shares = self.rows @ own / (np.linalg.norm(own) or 1)
            shared = total @ (self.rows * (shares * growth)[:, None])
            between = np.square(shared.T @ shared).sum() - (np.square(shared).sum(1) ** 2).sum()
            squares = np.square(total @ shares**2).sum() + between
            alone = np.square(shares[growth == 0]).sum() > 1e-8
            found[number] = np.nan if alone else 1 / np.clip(squares, 1 / MANY, 1)
        return found


def enlargement(leverage: np.ndarray) -> np.ndarray:
    """What makes up for a residual's being fitted in part. Nothing can if it is fitted wholly."""
    return (leverage < _ALL_ITS_OWN) / np.sqrt(1 - np.minimum(leverage, _ALL_ITS_OWN))


def degrees_of_mean(shares: np.ndarray) -> float:
    """`Leverages.degrees` for a plain mean, from each unit's share of the documents."""
    shared = np.square(shares * enlargement(shares))
    return float(1 / np.clip(shares @ shares + shared.sum() ** 2 - shared @ shared, 1 / MANY, 1))


def members(codes: np.ndarray, count: int | None = None) -> sparse.csr_array:
    """(rows, codes): 1 where the row has that code."""
    shape = len(codes), codes.max() + 1 if count is None else count
    return sparse.csr_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)), shape=shape)


def student_summary(
    mean: np.ndarray, parts: list[tuple[np.ndarray, np.ndarray]], probability: float
) -> dict[str, np.ndarray]:
    """From independent parts of the variance, each with its degrees of freedom (Satterthwaite)."""
    variance = sum(part for part, _ in parts) + 1e-300
    doubt = sum(np.square(part / variance) / degrees for part, degrees in parts)
    student = stats.t(1 / np.maximum(doubt, 1 / MANY))
    reach = student.ppf(tails(probability)[1]) * np.sqrt(variance)
    positive = student.cdf(mean / np.sqrt(variance))
    return {"mean": mean, "lower": mean - reach, "upper": mean + reach, "p_positive": positive}
