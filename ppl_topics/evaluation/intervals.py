"""Equal-tailed intervals from draws that are pooled over chains."""

import numbers

import numpy as np
import pandas as pd

from ppl_topics.errors import InputError
from ppl_topics.results.record import Record, explored_runs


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


def interval_note(record: Record) -> str:
    """What a reader must know about this fit's intervals; empty if nothing."""
    sizes = record.idata["posterior"].sizes
    if record.variational:
        return "A variational fit keeps only its means, so it has no intervals."
    if record.point_estimate:
        return "A point estimate has no intervals."
    if sizes["draw"] < 2:
        return "One draw in a chain gives no intervals."
    alone = "Intervals from one chain miss other modes, so they are too narrow."
    given = (
        "Intervals are conditional on these topics: they leave out other ways to divide the words."
    )
    scope = alone if sizes["chain"] == 1 else given if explored_runs(record) else ""
    return f"{record.approximation} {scope}".strip()


def noted(table: pd.DataFrame, *notes: str) -> pd.DataFrame:
    table.attrs["note"] = " ".join(filter(None, notes))
    return table
