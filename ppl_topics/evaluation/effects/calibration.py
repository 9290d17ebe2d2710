"""Regression on proportions that are measured with noise, by regression calibration.

Noise in a predictor flattens its slope. So each document's unbiased estimate is replaced by the
best linear prediction of its true proportions from that estimate, the controls and its length. What
is left of the true proportions is then uncorrelated with every regressor, and does no harm to a
linear model. It flattens a logistic curve by a known factor, which is allowed for.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.special import expit

GAUSSIAN, BERNOULLI = FAMILIES = ("gaussian", "bernoulli")

_LEAST_RELIABILITY = 0.02
_MOST_STEPS, _TOLERANCE = 50, 1e-8  # of Newton's method; the tolerance is on the log odds


class Calibrated(NamedTuple):
    proportions: np.ndarray  # (document, topic)
    axes: np.ndarray  # (axis, topic), along which the errors that are left are uncorrelated
    variances: np.ndarray  # (document, axis), of those errors
    reliability: float  # the least share of true variance in any combination of the topics


def calibrate(
    estimates: np.ndarray,
    noise: np.ndarray,
    sizes: np.ndarray,
    known: np.ndarray,
    weights: np.ndarray,
) -> Calibrated:
    """Document n's estimate has the covariance `sizes[n] * noise`. `known` predicts its mean."""
    weights = weights / weights.sum()
    expected = known @ _solve(known, weights, estimates)
    residuals, usual = estimates - expected, weights @ sizes
    spread = (residuals.T * weights) @ residuals / (1 - known.shape[1] * weights @ weights)
    shares, inverse = linalg.eigh(usual * noise, spread + 1e-12 * np.eye(len(spread)))
    axes, true = np.linalg.inv(inverse), np.clip(1 - shares, _LEAST_RELIABILITY, 1)
    kept = true / (true + np.outer(sizes / usual, 1 - true))
    proportions = expected + (kept * (residuals @ inverse)) @ axes
    return Calibrated(proportions, axes, true * (1 - kept), float(1 - shares.max()))


def coefficients(
    family: str,
    outcome: np.ndarray,
    calibrated: Calibrated,
    controls: np.ndarray,
    weights: np.ndarray,
    start: np.ndarray | None = None,
) -> tuple[np.ndarray, bool]:
    """Those of the topics and then the controls, and whether they were found."""
    design = np.c_[calibrated.proportions, controls]
    if family == GAUSSIAN:
        return _solve(design, weights, outcome), True
    found = np.zeros(design.shape[1]) if start is None else start
    for _ in range(_MOST_STEPS):
        left = calibrated.variances @ np.square(calibrated.axes @ found[: len(calibrated.axes)])
        flattened = design / np.sqrt(1 + np.pi / 8 * left)[:, None]
        chance = expit(flattened @ found).clip(1e-12, 1 - 1e-12)
        variance = chance * (1 - chance)
        step = _solve(flattened, weights * variance, (outcome - chance) / variance)
        found = found + step
        if np.abs(flattened @ step).max() < _TOLERANCE:
            return found, True
    return found, False


def _solve(design: np.ndarray, weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    weighted = design.T * weights
    return np.linalg.lstsq(weighted @ design, weighted @ values)[0]
