"""Turns metadata columns into numbers, the same way for training and for new documents."""

import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ppl_topics.errors import InputError, one_of

MAX_LEVELS = 1000
type Level = str | int | float | bool


@dataclass(frozen=True)
class Categories:
    levels: tuple[Level, ...]

    def codes(self, column: pd.Series) -> np.ndarray:
        """Each value's position among the levels; -1 where it is missing."""
        lookup = {_spelling(level): code for code, level in enumerate(self.levels)}
        codes, values = pd.factorize(column)
        for value in values:
            if _spelling(value) not in lookup:
                shown = ", ".join(map(repr, self.levels[:8])) + ", ..." * (len(self.levels) > 8)
                raise InputError(
                    f"Column {column.name!r} has the value {_plain(value)!r}, which the model does "
                    f"not know ({shown}): drop or recode those documents."
                )
        return np.array([*(lookup[_spelling(value)] for value in values), -1], np.int32)[codes]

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

    def names(self, column: str) -> list[str]:
        return [column]

    def encode(self, column: pd.Series) -> np.ndarray:
        return ((finite_numbers(column) - self.mean) / self.scale)[:, None]

    def setting(self) -> Any:
        return {"mean": self.mean, "scale": self.scale}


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


def learn_categories(column: pd.Series) -> Categories:
    levels = list({_spelling(x): _plain(x) for x in column.dropna().unique()}.values())
    if not 2 <= len(levels) <= MAX_LEVELS:
        raise InputError(
            f"Column {column.name!r} has {len(levels):,} distinct values: give a column with 2 to "
            f"{MAX_LEVELS:,} categories."
        )
    return Categories(tuple(sorted(levels, key=lambda level: (isinstance(level, str), level))))


def learn_coding(column: pd.Series) -> Coding:
    if not pd.api.types.is_numeric_dtype(column) or pd.api.types.is_bool_dtype(column):
        return learn_categories(column)
    values = finite_numbers(column)
    if values.min() == values.max():
        raise InputError(f"Column {column.name!r} is constant, so it says nothing: leave it out.")
    return Standardised(float(values.mean()), float(values.std()))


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
    if isinstance(setting, Mapping) and set(setting) == {"mean", "scale"}:
        values = setting["mean"], setting["scale"]
        if all(isinstance(x, numbers.Real) and math.isfinite(x) for x in values) and values[1] > 0:
            return Standardised(*map(float, values))
    listed = isinstance(setting, Sequence) and not isinstance(setting, str)
    if listed and 2 <= len(set(map(_spelling, setting))) == len(setting) <= MAX_LEVELS:
        return Categories(tuple(map(_plain, setting)))
    raise InputError(
        f"The coding of {name!r} must be a list of 2 to {MAX_LEVELS:,} distinct categories, or "
        f'{{"mean": ..., "scale": ...}} with a positive scale; it is {setting!r}.'
    )


def finite_numbers(column: pd.Series) -> np.ndarray:
    values = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    if not (finite := np.isfinite(values)).all():
        raise InputError(
            f"Column {column.name!r} must hold finite numbers, and has "
            f"{_plain(column[~finite].iloc[0])!r}: correct or drop that document."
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
