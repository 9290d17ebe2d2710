"""Intervals for the population that the documents were sampled from, or for those in hand."""

import numbers
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from ppl_topics.errors import InputError, one_of
from ppl_topics.results.halves import Halves, read_halves
from ppl_topics.results.record import Record, explored_runs

POPULATION, DOCUMENTS = SCOPES = ("population", "documents")


class Scale(NamedTuple):
    """A transformation under which errors are nearly normal, and its inverse."""

    forward: Callable[[np.ndarray], np.ndarray]
    back: Callable[[np.ndarray], np.ndarray]


SHARE = Scale(
    lambda share: np.arcsin(np.sqrt(np.clip(share, 0, 1))),
    lambda angle: np.sin(np.clip(angle, 0, np.pi / 2)) ** 2,
)
CORRELATION = Scale(lambda r: np.arctanh(np.clip(r, -0.999999, 0.999999)), np.tanh)


def check_probability(probability: float) -> float:
    if not isinstance(probability, numbers.Real) or not 0 < probability < 1:
        raise InputError(f"probability must be between 0 and 1, as in 0.9, not {probability!r}.")
    return float(probability)


def tails(probability: float) -> tuple[float, float]:
    outside = (1 - check_probability(probability)) / 2
    return outside, 1 - outside


def pooled_interval(draws: np.ndarray, used: np.ndarray, probability: float) -> np.ndarray:
    """(2, ...) from draws (chain, draw, ...). `used` (chain, ...) marks the chains that count.

    One draw from each chain is no sample of a posterior, and gives NaN.
    """
    levels, (_, length, *shape) = tails(probability), draws.shape
    if length < 2:
        return np.full((2, *shape), np.nan)
    # Unused chains sort to the end. This is many times faster than nanquantile.
    ordered = np.where(used[:, None], draws, np.inf).reshape(-1, *shape)
    ordered.sort(axis=0)
    last = np.broadcast_to(used.sum(0) * length - 1, shape)
    position = np.multiply.outer(levels, last)
    below, above = (
        np.take_along_axis(ordered, nearest(position).astype(int), axis=0)
        for nearest in (np.floor, np.ceil)
    )
    return below + (position % 1) * (above - below)


def halves_for(record: Record, scope: str) -> Halves | None:
    """The half-samples behind intervals of that scope; None if the draws must give them."""
    return read_halves(record) if one_of("scope", scope, SCOPES) == POPULATION else None


def population_interval(
    estimate: np.ndarray,
    draws: np.ndarray,
    halves: Halves,
    by_half: np.ndarray,
    probability: float,
    scale: Scale,
) -> np.ndarray:
    """(2, ...) from a summary's values in the draws (chain, draw, ...) and in the half-samples.

    Every chain counts, even one that lacks the topic: leaving it out would give the least certain
    topics the narrowest intervals.
    """
    sampling = halves.standard_error(scale.forward(by_half))
    error = np.hypot(sampling, monte_carlo_error(scale.forward(draws)))
    quantiles = stdtrit(halves.df, tails(probability))
    return scale.back(scale.forward(estimate) + np.multiply.outer(quantiles, error))


def monte_carlo_error(draws: np.ndarray) -> np.ndarray:
    """Of the mean of (chain, draw, ...), from how the chains differ. It needs no mixing."""
    chains = draws if len(draws) > 1 else np.array_split(draws[0], min(draws.shape[1], 2))
    means = np.array([chain.mean(0, dtype=float) for chain in chains])
    return means.std(0) / np.sqrt(max(len(means) - 1, 1))


def interval_note(record: Record, scope: str = DOCUMENTS) -> str:
    """What a reader must know about this fit's intervals; empty if nothing."""
    sizes = record.idata["posterior"].sizes
    if halves := halves_for(record, scope):
        sampled = f"values of {halves.cluster}" if halves.cluster else "documents"
        return f"Intervals allow for a new sample of {sampled}."
    if record.variational:
        return "A variational fit keeps only its means, so it has no intervals."
    if record.point_estimate:
        return "A point estimate has no intervals."
    if sizes["draw"] < 2:
        return "One draw in a chain gives no intervals."
    lacking = (
        "This fit has no half-samples, so its intervals are the posterior's for the documents in "
        "hand, and are too narrow for a new sample."
    )
    alone = "Intervals from one chain miss other modes, so they are too narrow."
    given = (
        "Intervals are conditional on these topics: they leave out other ways to divide the words."
    )
    limit = alone if sizes["chain"] == 1 else given if explored_runs(record) else ""
    return f"{record.approximation} {lacking if scope == POPULATION else limit}".strip()


def noted(table: pd.DataFrame, *notes: str) -> pd.DataFrame:
    table.attrs["note"] = " ".join(filter(None, notes))
    return table
