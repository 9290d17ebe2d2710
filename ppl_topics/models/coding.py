"""Turns metadata columns into numbers, the same way for training and for new documents."""

import functools
import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from ppl_topics.errors import InputError, one_of, warn

MAX_LEVELS = 1000
CATEGORY, NUMBER, BOOLEAN, DATE, DURATION = "category", "number", "boolean", "date", "duration"

_EPOCH, _YEAR = pd.Timestamp("1970-01-01"), pd.Timedelta(days=365.2425)
_TRUTHS = {"true": "1", "false": "0"}

type Level = str | int | float | bool


@dataclass(frozen=True)
class Categories:
    levels: tuple[Level, ...]

    @functools.cached_property
    def _lookup(self) -> dict[str, int]:
        exact = {_spelling(level): code for code, level in enumerate(self.levels)}
        return {_TRUTHS.get(text.lower(), text): code for text, code in exact.items()} | exact

    def code(self, value: Any) -> int | None:
        """True, TRUE and 1 are the same level, unless the levels tell them apart."""
        text = _spelling(value)
        return self._lookup.get(text, self._lookup.get(_TRUTHS.get(text.lower(), text)))

    def codes(self, column: pd.Series) -> np.ndarray:
        """Each value's position among the levels; -1 where it is missing."""
        codes, values = pd.factorize(column)
        found = [self.code(value) for value in values]
        if None in found:
            shown = ", ".join(map(repr, self.levels[:8])) + ", ..." * (len(self.levels) > 8)
            raise InputError(
                f"Column {column.name!r} has the value {_plain(values[found.index(None)])!r}, "
                f"which the model does not know ({shown}): drop or recode those documents."
            )
        return np.array([*found, -1], np.int32)[codes]

    def names(self, column: str) -> list[str]:
        return [f"{column}={level}" for level in self.levels]

    def encode(self, column: pd.Series) -> np.ndarray:
        return self.codes(column)[:, None] == np.arange(len(self.levels))

    def setting(self) -> Any:
        return list(self.levels)


@dataclass(frozen=True)
class Standardised:
    mean: float
    scale: float
    range: tuple[float, ...] = ()  # the least and greatest fitted value, if they are known
    kind: str = NUMBER

    def names(self, column: str) -> list[str]:
        return [column]

    def encode(self, column: pd.Series) -> np.ndarray:
        values = as_numbers(column, self.kind)
        if self.range:
            values = within(values, f"Column {column.name!r}", *self.range)
        return ((values - self.mean) / self.scale)[:, None]

    def setting(self) -> Any:
        fitted = {"range": list(self.range), "kind": self.kind} if self.range else {}
        return {"mean": self.mean, "scale": self.scale, **fitted}


type Coding = Categories | Standardised


def find_column(metadata: pd.DataFrame, name: str, *, complete: bool) -> pd.Series:
    if name not in metadata.columns:
        present = ", ".join(map(repr, metadata.columns[:12])) or "no columns"
        raise InputError(
            f"The model needs the metadata column {name!r}, and these documents have {present}: "
            "give a Corpus with that column in its metadata."
        )
    column = metadata[name]
    if complete and (missing := column.isna().sum()):
        raise InputError(
            f"Column {name!r} is missing for {missing:,} documents: fill it in or drop them."
        )
    return column


def learn_categories(column: pd.Series, most: int = MAX_LEVELS) -> Categories:
    levels = list({_spelling(x): _plain(x) for x in column.dropna().unique()}.values())
    if not 2 <= len(levels) <= most:
        raise InputError(
            f"Column {column.name!r} has {len(levels):,} distinct values: give a column with 2 to "
            f"{most:,} categories."
        )
    return Categories(tuple(sorted(levels, key=lambda level: (isinstance(level, str), level))))


def learn_coding(column: pd.Series) -> Coding:
    if (kind := kind_of(column)) in (CATEGORY, BOOLEAN):
        return learn_categories(column)
    values = as_numbers(column, kind)
    ends = float(values.min()), float(values.max())
    if ends[0] == ends[1]:
        raise InputError(f"Column {column.name!r} is constant, so it says nothing: leave it out.")
    return Standardised(float(values.mean()), float(values.std()), ends, kind)


def parse_codings(
    settings: Any, columns: Sequence[str], *, categorical: bool
) -> tuple[tuple[str, Coding], ...]:
    if not isinstance(settings, Mapping):
        raise InputError(f"coding must be a dictionary keyed by column, not {settings!r}.")
    codings = {one_of("column in coding", k, columns): _parse(k, x) for k, x in settings.items()}
    if categorical and not all(isinstance(found, Categories) for found in codings.values()):
        raise InputError("A label's coding must be the list of its categories.")
    return tuple(codings.items())


def _parse(name: str, setting: Any) -> Coding:
    match setting:
        case {"mean": mean, "scale": scale, **rest} if rest.keys() <= {"range", "kind"}:
            ends, kind = rest.get("range", ()), rest.get("kind", NUMBER)
            if (
                isinstance(ends, Sequence)
                and all(
                    isinstance(x, numbers.Real) and math.isfinite(x) for x in (mean, scale, *ends)
                )
                and scale > 0
                and (not ends or (len(ends) == 2 and ends[0] < ends[1]))
                and kind in (NUMBER, DATE, DURATION)
            ):
                return Standardised(float(mean), float(scale), tuple(map(float, ends)), kind)
    listed = isinstance(setting, Sequence) and not isinstance(setting, str)
    if listed and 2 <= len(set(map(_spelling, setting))) == len(setting) <= MAX_LEVELS:
        return Categories(tuple(map(_plain, setting)))
    raise InputError(
        f"The coding of {name!r} must be a list of 2 to {MAX_LEVELS:,} distinct categories, or "
        f'{{"mean": ..., "scale": ...}} with a positive scale; it is {setting!r}.'
    )


def kind_of(column: pd.Series) -> str:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return CATEGORY
    held = types.infer_dtype(column)
    if held == "boolean":
        return BOOLEAN
    if column.dtype.kind == "m" or held == "timedelta":
        return DURATION
    if types.is_numeric_dtype(column) or held in ("decimal", "mixed-integer-float"):
        return NUMBER
    return CATEGORY if as_dates(column) is None else DATE


def as_numbers(column: pd.Series, kind: str) -> np.ndarray:
    """Values for a column that was fitted as this kind. Dates are years, and durations days."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object).infer_objects()
    if kind == DATE:
        return as_years(column)
    values = _plain_numbers(column)
    if kind == DURATION and np.isnan(values).any():
        # As text, since pandas would take a bare number for nanoseconds.
        spans = pd.to_timedelta(column.astype(str).where(np.isnan(values)), errors="coerce")
        values = np.where(np.isnan(values), spans / pd.Timedelta(days=1), values)
    elif kind != DURATION and np.isnan(values).any():
        truths = _plain_numbers(column.astype(str).str.lower().map(_TRUTHS))
        values = np.where(np.isnan(values), truths, values)
    wanted = {BOOLEAN: "True or False", DURATION: "durations, or numbers of days"}
    valid = np.isin(values, (0, 1)) if kind == BOOLEAN else np.isfinite(values)
    return _checked(column, values, valid, wanted.get(kind, "finite numbers"))


def as_dates(values: pd.Series) -> pd.Series | None:
    """On their own clock, without a zone. Text counts only in the ISO form, as in 2024-05-31."""
    if isinstance(values.dtype, pd.ArrowDtype):
        values = values.astype(object).infer_objects()
    if isinstance(values.dtype, pd.PeriodDtype):
        return values.dt.to_timestamp()
    if types.is_datetime64_any_dtype(values):
        return values.dt.tz_localize(None)
    if isinstance(values.dtype, pd.CategoricalDtype) or types.is_numeric_dtype(values):
        return None
    text = values.dropna().astype(str)
    if text.empty or not text.str.match(r"\d{4}-\d\d(-\d\d([T ].*)?)?$").all():
        return None
    clock = text.str.replace(r"(?<=:\d\d)(\.\d+)? ?(Z|[+-]\d\d:?\d\d)$", "", regex=True)
    dates = pd.to_datetime(clock, format="ISO8601", errors="coerce")
    return None if dates.isna().any() else dates.reindex(values.index)


def as_years(values: pd.Series, *, any_number: bool = False) -> np.ndarray:
    """Dates as years, such as 2009.25. Numbers are taken to be years already."""
    if (dates := as_dates(values.astype(object) if values.dtype == "category" else values)) is None:
        years = _plain_numbers(values)
        valid = np.isfinite(years) if any_number else (years >= 100) & (years < 10_000)
        return _checked(values, years, valid, "dates, written as in 2024-05-31, or else years")
    return 1970 + (dates - _EPOCH).dt.total_seconds().to_numpy(float) / _YEAR.total_seconds()


def within(values: np.ndarray, name: str, lower: float, upper: float) -> np.ndarray:
    """The fit knows nothing beyond its range, where a slope or a curve would outweigh any words."""
    held = np.clip(values, lower, upper)
    if (np.abs(values - held) > 1e-3 * (upper - lower)).any():  # more than rounding
        warn(f"{name} goes beyond what was fitted, so it is held within {lower:g} to {upper:g}.")
    return held


def _plain_numbers(column: pd.Series) -> np.ndarray:
    """NaN for anything else. pandas would turn a date or a duration into a count of its ticks."""
    if not types.is_numeric_dtype(column):
        column = pd.to_numeric(column.astype(str), errors="coerce")
    return column.to_numpy(float, na_value=np.nan)


def _checked(column: pd.Series, values: np.ndarray, valid: np.ndarray, wanted: str) -> np.ndarray:
    if not valid.all():
        raise InputError(
            f"Column {column.name!r} must hold {wanted}, and has "
            f"{_plain(column[~valid].iloc[0])!r}: correct that value."
        )
    return values


def _plain(value: Any) -> Level:
    """A value that JSON keeps. A gap makes pandas read 1 as 1.0, so whole floats become ints."""
    value = value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value if isinstance(value, str | int | float) else str(value)


def _spelling(value: Any) -> str:
    """One file gives 7 and another "7": they are the same category."""
    return str(_plain(value))
