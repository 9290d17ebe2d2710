"""One pandas type for each kind of value, whichever library or file it came from."""

import datetime
import itertools
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd
from pandas.api.types import infer_dtype

_LARGEST_EXACT = 2**53  # A float rounds whole numbers beyond this, such as the ids of posts.


def plain_frame(frame: pd.DataFrame) -> pd.DataFrame:
    frame = frame.copy(deep=False)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind not in "biufc":
            frame.isetitem(position, plain_column(frame.iloc[:, position]))
    return frame


def plain_column(column: pd.Series) -> pd.Series:
    """Dates and durations in NumPy's types, decimals as numbers, and blank strings as missing."""
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return column.cat.remove_categories(list(filter(_is_blank, dtype.categories)))
    if isinstance(dtype, pd.ArrowDtype) and dtype.kind not in "biuf":
        plain = from_arrow(column.array.__arrow_array__())
        return plain_column(plain.set_axis(column.index).rename(column.name))
    if dtype.kind != "O":
        return column
    if any(is_blank := list(map(_is_blank, column.tolist()))):
        column = column.mask(is_blank)
    kind = infer_dtype(column)
    if kind == "decimal":
        numbers = [
            None if pd.isna(x) else int(x) if x == x.to_integral() else float(x) for x in column
        ]
        return inferred(pd.Series(numbers, column.index, object, column.name))
    if kind == "date" and not any(isinstance(cell, datetime.datetime) for cell in column):
        return column.astype("datetime64[s]")
    if kind == "time":  # as time since midnight, which is how it is read from text
        return pd.to_timedelta(column.map(lambda x: f"{x:%H:%M:%S.%f}", na_action="ignore"))
    return column.infer_objects() if kind == "timedelta" else column


def _is_blank(cell: object) -> bool:
    return isinstance(cell, str) and (not cell or cell.isspace())


def from_arrow(data: Any) -> Any:
    """An Arrow table or column as pandas'."""
    found = data.to_pandas(date_as_object=False, integer_object_nulls=True)
    return _narrowed(found) if isinstance(found, pd.DataFrame) else _with_gaps(found)


def from_objects(data: Any) -> pd.DataFrame:
    """As `pd.DataFrame(data)`, but a gap does not round the long numbers of a list."""
    frame = pd.DataFrame(data)
    if isinstance(data, list | Mapping):
        for position, (_, column) in enumerate(frame.items()):
            if column.dtype.kind == "f" and column.abs().max() >= _LARGEST_EXACT:
                exact = pd.DataFrame(data, dtype=object).iloc[:, position]
                frame.isetitem(position, inferred(exact))
    return frame


def _narrowed(frame: pd.DataFrame) -> pd.DataFrame:
    for position, dtype in enumerate(frame.dtypes):
        if pd.api.types.is_object_dtype(dtype):
            frame.isetitem(position, _with_gaps(frame.iloc[:, position]))
    return frame


def _with_gaps(column: pd.Series) -> pd.Series:
    """Arrow gives these as objects if some are missing."""
    return inferred(column) if infer_dtype(column) in ("integer", "boolean") else column


def inferred(column: pd.Series) -> pd.Series:
    """A column of Python objects in the type that suits them."""
    cells = column.dropna().tolist()
    if _has_long_numbers(cells):
        return column.astype(_long_dtype(cells, len(cells) < len(column)))
    if cells and len(cells) < len(column) and infer_dtype(cells) == "boolean":
        return column.astype("boolean")
    return pd.Series(column.tolist(), column.index, name=column.name)


def whole_if_possible(column: pd.Series) -> pd.Series:
    """SPSS, SAS and R keep whole numbers as floats, which a CSV file would give as integers."""
    is_whole = column.dtype.kind == "f" and (column % 1 == 0).all()
    return column.astype("int64") if is_whole and column.abs().max() < _LARGEST_EXACT else column


def exact_dtype(parts: list[pd.Series], has_gaps: bool) -> Any:
    """The type that holds all these values, and if need be missing ones."""
    whole = pd.concat(parts, ignore_index=True)
    if all(part.dtype.kind in "iuf" for part in parts):
        cells = list(itertools.chain.from_iterable(part.dropna().tolist() for part in parts))
        if (has_gaps or whole.dtype.kind == "f") and _has_long_numbers(cells):
            return _long_dtype(cells, has_gaps)
    if has_gaps and whole.dtype.kind == "b":
        return pd.BooleanDtype()
    return whole.reindex(range(len(whole) + has_gaps)).dtype


def _has_long_numbers(cells: Iterable[Any]) -> bool:
    return any(type(cell) is int and abs(cell) > _LARGEST_EXACT for cell in cells)


def _long_dtype(cells: list[Any], has_gaps: bool) -> str:
    if all(type(cell) in (int, float) and cell % 1 == 0 for cell in cells):
        for name, low in (("Int64", -(2**63)), ("UInt64", 0)):
            if low <= min(cells) and max(cells) < low + 2**64:
                return name if has_gaps else name.lower()
    return "object"
