"""Groups and effects as data from which the page answers the reader's own choice of question."""

import base64
import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ppl_topics.evaluation.effects.result import Effects
from ppl_topics.models.formulas import INTERCEPT

_ENDS = ["mean", "lower", "upper"]
_MOST_DIFFERENCES = 300_000  # of one column, over its topics: 1.6 MB


def of_groups(found: Sequence[Effects]) -> list[dict[str, Any]]:
    return [_of_column(groups) for groups in found]


def has_trend(groups: Effects) -> bool:
    return groups.positions is not None and groups.positions.nunique() > 1


def first_pair(groups: Effects) -> list[int]:
    """The groups that the page starts by comparing: the last and the first, or the largest two.

    One that rests on a single cluster has no interval, and is passed over if it can be.
    """
    trend = groups.positions is not None and has_trend(groups)
    places = np.argsort(-groups.sizes.to_numpy(), kind="stable")
    if groups.positions is not None and trend:
        places = np.flatnonzero(groups.positions.notna())
    known = groups.table["lower"].notna().to_numpy().reshape(len(groups.sizes), -1).any(1)[places]
    places = places[known] if known.sum() > 1 else places
    return (places[[-1, 0]] if trend else np.sort(places[:2])).tolist()


def rivals(groups: Effects) -> list[int]:
    """The groups with which any other can be compared: all, or as many of the largest as fit."""
    affordable = _MOST_DIFFERENCES // len(groups.table)
    largest = np.argsort(-groups.sizes.to_numpy(), kind="stable")[:affordable]
    return sorted({*largest.tolist(), first_pair(groups)[-1]})


def first_topic(groups: Sequence[Effects], doubtful: Collection[int]) -> int:
    """The topic that the page starts with: the sound one that differs most by the first column."""
    varying = groups[0].varying(len(groups[0].topic_labels)) if groups else []
    return next((topic for topic in varying if topic not in doubtful), 0)


def _of_column(groups: Effects) -> dict[str, Any]:
    """There are many pairs of groups, so of their differences only the half-widths are listed."""
    shares, alone, chosen = groups.shares.to_numpy(), np.eye(len(groups.sizes)), rivals(groups)
    others = (1 - alone) * shares / np.maximum(1 - shares, 1e-300)[:, None]
    less = np.stack([*np.broadcast_to(alone[chosen, None], (len(chosen), *alone.shape)), others], 1)
    pairs = groups.combine((alone[:, None] - less).reshape(-1, len(alone)))
    return {
        "by": groups.by,
        "unit": _unit(groups),
        "labels": [str(label) for label in groups.sizes.index],
        "sizes": groups.sizes,
        "shares": shares,
        "positions": groups.positions if has_trend(groups) else None,
        "proportions": _packed(groups.table[_ENDS].to_numpy()),
        "unbounded": _packed(groups.combine(alone)[_ENDS].to_numpy()),
        "rivals": chosen,
        "reaches": _packed((pairs["upper"] - pairs["mean"]).to_numpy()),
        "trend": groups.trend()[_ENDS].to_numpy() if has_trend(groups) else None,
    }


def _unit(groups: Effects) -> str:
    """Of a trend. Dates are placed in years, and their labels start as 2024-05 or 2024Q2 do."""
    dated = re.match(r"\d{4}[-Q]\d", str(groups.sizes.index[0]))
    return _year_or_unit(groups.formula, bool(dated), f" of {groups.by}")


def _year_or_unit(column: str, dated: bool, of: str = "") -> str:
    return "year" if dated or column.lower() == "year" else f"unit{of}"


def _packed(values: np.ndarray) -> str:
    return base64.b64encode(values.astype("<f4").tobytes()).decode()


def of_effects(effects: Effects) -> dict[str, Any]:
    curves = [_curve(name, effects.curve(name, bounded=False)) for name in effects.variables]
    names = {term: name for curve in curves for term, name in _plain_terms(curve).items()}
    labels = effects.table.index.unique("term")
    ends = effects.table[_ENDS].to_numpy().reshape(len(labels), -1, len(_ENDS))
    terms = [
        {"term": term, "name": names.get(term, term), "ends": own}
        for term, own in zip(labels, ends, strict=True)
        if term != INTERCEPT
    ]
    return {"terms": terms, "curves": curves}


def of_slopes(regression: Effects) -> dict[str, Any]:
    table = regression.table
    slopes = table[table["reproducible"].notna()]  # the controls have units of their own
    topics = [int(term.removeprefix("topic_")) for term in slopes.index]
    return {"quantity": table.attrs["label"], "topics": topics, "ends": slopes[_ENDS].to_numpy()}


def _plain_terms(curve: dict[str, Any]) -> dict[str, str]:
    """For the terms that this column has if it stands in the formula as it is."""
    column, (first, *others) = curve["by"], curve["labels"]
    levels = {f"{column}[T.{level}]": f"{column}: {level} minus {first}" for level in others}
    return levels | {column: f"{column}: per {_year_or_unit(column, curve['dated'])}"}


def _curve(name: str, table: pd.DataFrame) -> dict[str, Any]:
    values = table.index.unique("value")
    ends = table[_ENDS].to_numpy().reshape(len(values), -1, len(_ENDS)).swapaxes(0, 1)
    positions = None
    if isinstance(values, pd.DatetimeIndex):
        positions = values.year + (values.dayofyear - 1) / (365 + values.is_leap_year)
    elif pd.api.types.is_any_real_numeric_dtype(values) and len(values) > 2:
        positions = values
    return {
        "by": name,
        "dated": isinstance(values, pd.DatetimeIndex),
        "labels": values.astype(str),
        "values": values,
        "positions": positions,
        "ends": ends.round(6),
    }
