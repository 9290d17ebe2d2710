"""What a cell or a column appears to hold."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

# What R, pandas, databases and spreadsheets write for a missing value.
MISSING_MARKS = frozenset({"NA", "<NA>", "NaN", "NULL", "\\N", "#N/A"})
# In a column of numbers or dates, these are missing too, in any case.
MISSING = frozenset(
    {"", "-", ".", "n/a", "nat", "none", "#div/0!", "#value!", "#ref!"}
    | {mark.lower() for mark in MISSING_MARKS}
)
_NUMBER = re.compile(r"[-+]?(\d[\d.,\xa0\u202f]*|\.\d+)([eE][-+]?\d+)?")
_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]")
_WORD = re.compile(r"[^\W\d_]")
SAMPLE = 200


def is_missing(cell: object) -> bool:
    return pd.api.types.is_scalar(cell) and bool(pd.isna(cell)) if cell is not None else True


def is_number(cell: object) -> bool:
    if isinstance(cell, str):
        return _NUMBER.fullmatch(cell) is not None
    return isinstance(cell, int | float | np.number | np.bool_)


def word_count(cell: object) -> float:
    if isinstance(cell, list | tuple | np.ndarray):
        return sum(max(1, word_count(item)) for item in cell if isinstance(item, str))
    if not isinstance(cell, str):
        return 0
    start = cell[:5000]
    spaced = sum(_WORD.search(part) is not None for part in start.split())
    return max(spaced, len(_UNSPACED.findall(start)) / 2)


def sample(column: pd.Series) -> list[Any]:
    """Filled cells from all over a column."""
    spread = filled(column.iloc[:: max(1, len(column) // SAMPLE)].tolist())
    return spread or filled(column.tolist())[:SAMPLE]


def filled(values: Iterable[Any]) -> list[Any]:
    return [cell for cell in values if (cell if isinstance(cell, str) else not is_missing(cell))]


def is_numeric(values: list[Any]) -> bool:
    """Whether most of these are numbers, so that the rest are faults and not words."""
    present = [cell for cell in values if not (isinstance(cell, str) and cell.lower() in MISSING)]
    return bool(present) and sum(map(is_number, present)) > len(present) / 2


def mean_words(values: list[Any]) -> float:
    return sum(map(word_count, values)) / max(len(values), 1)
