"""The one estimator: weighted least squares of each topic's proportion on a design."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg, stats

from ppl_topics.errors import InputError
from ppl_topics.evaluation.effects import sampling
from ppl_topics.evaluation.effects.reading import Error, Reader, Reading, Sums
from ppl_topics.evaluation.effects.sampling import (
    MANY,
    POPULATION,
    IntervalOptions,
    Leverages,
    Matrix,
    Sandwich,
    dense,
    scaled,
)


class Variance(NamedTuple):
    """A part of the coefficients' variance whose degrees of freedom are known."""

    covariances: np.ndarray  # (outcome, term, term)
    degrees: float

    @classmethod
    def of(cls, error: Error) -> "Variance":
        """From deviations of (term, outcome)."""
        deviations = error.deviations.T
        return cls(deviations @ deviations.mT, error.degrees)

    def variance(self, combinations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return sampling.quadratic(self.covariances, combinations), np.asarray(self.degrees)


@dataclass(frozen=True, eq=False)
class Coefficients:
    """For the orthonormal basis of the design, in which rounding does no harm."""

    root: np.ndarray  # the design is the basis times this triangle
    means: np.ndarray  # (outcome, term)
    parts: Sequence[Variance | Sandwich]  # independent of each other
    correlations: np.ndarray  # (outcome, outcome), of the documents' residuals

    def summary(self, rows: np.ndarray, probability: float) -> dict[str, np.ndarray]:
        """Arrays of (row, outcome), for these combinations of the terms."""
        rows, places = np.unique(rows, axis=0, return_inverse=True)
        own = self._in_basis(rows)
        parts = [part.variance(own) for part in self.parts]
        summary = sampling.student_summary(own @ self.means.T, parts, probability)
        return {name: values[places.ravel()] for name, values in summary.items()}

    def draws(self, count: int, seed: int) -> np.ndarray:
        """(draw, term, outcome), from the Student's t distributions that give the intervals."""
        rng, own = np.random.default_rng(seed), self._in_basis(np.eye(len(self.root)))
        degrees = sampling.satterthwaite([part.variance(own) for part in self.parts])[1]
        normal = rng.standard_normal((count, *degrees.shape)) @ _square_root(self.correlations)
        covariances = own @ sum(part.covariances for part in self.parts) @ own.T
        errors = np.einsum("kts,dsk->dtk", _square_root(covariances), normal)
        tails = degrees / stats.chi2.ppf(rng.random((count, 1, 1)), degrees)
        return own @ self.means.T + errors * np.sqrt(np.nan_to_num(tails))

    def _in_basis(self, rows: np.ndarray) -> np.ndarray:
        return linalg.solve_triangular(self.root, rows.T, trans="T").T


class LeastSquares:
    """Says which `sums` it needs, and makes the `coefficients` from their reading.

    `taken` is the share of the documents like each of `rows` that are among them.
    """

    def __init__(
        self, options: IntervalOptions, rows: np.ndarray, design: Matrix, taken: np.ndarray
    ) -> None:
        if options.clusters is not None and not options.units(rows).any():
            raise InputError("All the documents are in one cluster: give a finer one, or none.")
        self._options, self._weights = options, options.weights_of(rows)
        self._taken = np.zeros(len(rows)) if options.scope == POPULATION else taken
        self._basis, self._root = orthonormal(scaled(design, np.sqrt(self._weights)))
        self.sums = Sums(rows, scaled(self._basis, np.sqrt(self._weights)))

    def coefficients(self, reader: Reader, reading: Reading) -> Coefficients:
        weighted = scaled(reading.documents, np.sqrt(self._weights))
        residuals = weighted - self._basis @ (self._basis.T @ weighted)
        parts = [*self._sampling(reader, residuals), *map(Variance.of, reading.errors)]
        means = (self._basis.T @ weighted).T
        unit = residuals / (np.linalg.norm(residuals, axis=0) + 1e-300)
        return Coefficients(self._root, means, parts, unit.T @ unit)

    def _sampling(self, reader: Reader, residuals: np.ndarray) -> Iterator[Variance | Sandwich]:
        """Which documents were drawn, and where they are all in hand, which words."""
        rows, weights = self.sums
        if sampled := bool((self._taken < 1).any()):
            residuals = scaled(residuals, np.sqrt(1 - self._taken))
            units = self._options.units(rows)
            yield Sandwich(*Leverages.of(self._basis, units, self._weights, residuals))
        if self._taken.any():
            noise = scaled(reader.noise(rows).variances(reader.scores), self._taken)
            covariances = np.array([dense(scaled(weights, own).T @ weights) for own in noise.T])
            yield Variance(covariances, MANY if reader.has_spread or sampled else np.nan)


def orthonormal(design: Matrix) -> tuple[Matrix, np.ndarray]:
    """The QR decomposition. A sparse design is of groups, whose columns are orthogonal already."""
    if isinstance(design, np.ndarray):
        basis, root = np.linalg.qr(design)
        return basis, root
    sizes = np.sqrt((design * design).sum(0))
    return scaled(design, 1 / sizes[design.indices]), np.diag(sizes)


def _square_root(covariances: np.ndarray) -> np.ndarray:
    values, axes = np.linalg.eigh(covariances)
    return axes * np.sqrt(values.clip(0))[..., None, :] @ axes.mT
