"""Frames and columns of any library as pandas, and a column in the order of a corpus."""

from collections.abc import Collection, Mapping
from collections.abc import Set as AbstractSet
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from ppl_topics.corpus.dtypes import from_arrow, inferred, plain_column
from ppl_topics.errors import InputError


def as_pandas(value: Any) -> Any:
    """A frame or a column of polars, Arrow or the like as pandas'. Anything else as it is."""
    if isinstance(value, np.ndarray):
        return pd.DataFrame(value) if value.dtype.names else value
    if isinstance(value, pd.DataFrame | pd.Series | list | tuple | str | None):
        return value
    if type(value).__module__ == "pyarrow.lib" and hasattr(value, "to_pandas"):
        return from_arrow(value)  # narwhals knows only two of its four kinds.
    found = nw.from_native(value, pass_through=True, allow_series=True)
    if isinstance(found, nw.LazyFrame):
        found = found.collect()
    if isinstance(found, nw.DataFrame):
        return pd.DataFrame({name: _series(found[name]) for name in found.columns})
    return _series(found) if isinstance(found, nw.Series) else value


def _series(column: nw.Series[Any]) -> pd.Series:
    """Not by `to_pandas`, for which polars needs pyarrow."""
    kind, name = column.dtype, column.name or None
    if isinstance(kind, nw.Enum):
        return pd.Series(column.to_list(), None, pd.CategoricalDtype(kind.categories, True), name)
    if kind == nw.Decimal:
        column = column.cast(nw.Float64)
    if kind.is_integer() and column.null_count():
        return inferred(pd.Series(column.to_list(), dtype=object, name=name))
    if kind.is_numeric() or kind == nw.Date:
        return pd.Series(column.to_numpy(), name=name)
    return pd.Series(
        column.to_list(), dtype="category" if kind == nw.Categorical else None, name=name
    )


def flat(value: Any) -> Any:
    """As `as_pandas`, and a frame or an array with one column as that column."""
    value = as_pandas(value)
    if isinstance(value, pd.DataFrame) and value.shape[1] == 1:
        return value.iloc[:, 0]
    is_column = isinstance(value, np.ndarray) and value.shape[1:] == (1,)
    return np.ravel(value) if is_column else value


def aligned(values: object, ids: pd.Index, argument: str) -> pd.Series:
    """One value for each of the documents with these `ids`, in their order, indexed from 0.

    A pandas Series whose index holds the ids goes by label, and any other column by position.
    `argument` is what messages call the column.
    """
    column = _as_column(flat(values))
    if column is not None and not column.index.equals(ids):
        column = _by_label(column, ids, argument)
    if column is None or len(column) != len(ids):
        raise InputError(
            f"{argument} must name one metadata column, or have a value for each of the "
            f"{len(ids):,} documents."
        )
    return plain_column(column.reset_index(drop=True))


def _as_column(values: Any) -> pd.Series | None:
    if isinstance(values, pd.Series):
        return values
    if isinstance(values, str | pd.DataFrame | Mapping | AbstractSet) or not isinstance(
        values, Collection
    ):
        return None
    if isinstance(values, pd.Index | pd.api.extensions.ExtensionArray):
        return pd.Series(values)
    if isinstance(values, np.ndarray) and values.ndim == 1:
        return pd.Series(values)
    array = np.asarray(values) if hasattr(values, "dtype") else None
    return pd.Series(array if array is not None and array.ndim == 1 else list(values))


def _by_label(column: pd.Series, ids: pd.Index, argument: str) -> pd.Series:
    """Row numbers pass for labels, so after a frame is sorted either reading may be meant."""
    labels = column.index
    is_numbered = [index.equals(pd.RangeIndex(len(index))) for index in (labels, ids)]
    if not (labels.is_unique and ids.isin(labels).all()):
        if len(column) == len(ids) and not any(is_numbered) and ids.isin(labels).any():
            _refuse(argument, "holds only some of the documents' ids")
        return column
    rows = labels.get_indexer(ids)
    by_label = column.iloc[rows]
    if labels.name is not None or ids.dtype.kind not in "iu" or (np.diff(rows) > 0).all():
        return by_label
    if len(column) == len(ids) and any(is_numbered):
        other = column
    elif ids.is_monotonic_increasing and ids[0] >= 0 and ids[-1] < len(column):
        other = column.iloc[ids]  # The documents may be a part of a corpus that had no ids.
    else:
        return by_label
    if not other.reset_index(drop=True).equals(by_label.reset_index(drop=True)):
        _refuse(argument, "is in another order than the documents' numbers")
    return by_label


def _refuse(argument: str, problem: str) -> None:
    raise InputError(
        f"The index of {argument} {problem}, so its values could be paired with the documents in "
        "order or by that index: give a list in the documents' order, or read the whole frame as "
        "the corpus and name the column."
    )
