"""Ranks of true values among draws, and whether they are uniform.

The test and its band are those of Säilynoja, Bürkner and Vehtari (2022): the statistic is the
smallest pointwise tail probability of the ranks' distribution function, and its null is simulated.
"""

from functools import cache

import numpy as np
from scipy import stats

DRAWS = 19  # the true value is then within their range nine times in ten
LEVELS = np.arange(1, DRAWS + 1) / (DRAWS + 1)
SIMULATIONS = 100_000


def ranks(truth: np.ndarray, draws: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """How many of the draws, along the first axis, are below the truth. Ties break at random."""
    return (draws < truth).sum(0) + rng.integers((draws == truth).sum(0) + 1)


def histogram(found: np.ndarray) -> np.ndarray:
    return np.bincount(found, minlength=DRAWS + 1)


def coverage(counts: np.ndarray) -> float:
    """Of the 90% interval, which runs from the least draw to the greatest."""
    return float(counts[1:-1].sum() / counts.sum())


def ecdf_difference(counts: np.ndarray) -> np.ndarray:
    return counts.cumsum()[:-1] / counts.sum() - LEVELS


def p_value(counts: np.ndarray) -> float:
    as_extreme = np.searchsorted(_null(counts.sum()), _smallest_tail(counts), side="right")
    return float((as_extreme + 1) / (SIMULATIONS + 1))


def band(replications: int, level: float) -> tuple[np.ndarray, np.ndarray]:
    """The least and greatest `ecdf_difference` whose p-value can be above `level`."""
    allowed = _tails(replications) >= _null(replications)[int(level * (SIMULATIONS + 1)) - 1]
    least, most = allowed.argmax(0), replications - allowed[::-1].argmax(0)
    return least / replications - LEVELS, most / replications - LEVELS


def autocorrelation(draws: np.ndarray) -> float:
    """At lag 1, averaged over the chains in the columns.

    It is von Neumann's ratio, whose mean is 0 for independent draws however short the chains.
    """
    moving = draws[:, np.ptp(draws, axis=0) > 0]
    if not moving.size:
        return 1.0
    return float(np.mean(1 - np.mean(np.diff(moving, axis=0) ** 2, 0) / moving.var(0, ddof=1) / 2))


@cache
def _tails(replications: int) -> np.ndarray:
    """(ranks at or below a level, level): the smaller tail of that number's distribution."""
    below, law = np.arange(replications + 1)[:, None], stats.binom(replications, LEVELS)
    return np.minimum(law.cdf(below), law.sf(below - 1))


def _smallest_tail(counts: np.ndarray) -> np.ndarray:
    below = counts.cumsum(-1)[..., :-1]
    return _tails(counts.sum(-1).max())[below, np.arange(DRAWS)].min(-1)


@cache
def _null(replications: int) -> np.ndarray:
    even = np.full(DRAWS + 1, 1 / (DRAWS + 1))
    counts = np.random.default_rng(0).multinomial(replications, even, SIMULATIONS)
    return np.sort(_smallest_tail(counts))
