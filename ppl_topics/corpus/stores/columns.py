"""Columns of a table in AnnData's encodings, with what pandas needs to get their types back.

Numbers, truth values and categories are stored as such. All else is text: strings as themselves,
dates in ISO form, and other cells as JSON.
"""

import contextlib
import json
from collections.abc import Iterable
from typing import Any

import h5py
import numpy as np
import pandas as pd

from ppl_topics.corpus.checks import storable

type Element = h5py.Group | h5py.Dataset

_CHUNK_CELLS = 32, 4096


def mark(element: Element, encoding: str, version: str = "0.2.0") -> Element:
    element.attrs.update({"encoding-type": encoding, "encoding-version": version})
    return element


def append(group: h5py.Group, key: str, values: np.ndarray) -> None:
    """Extend an array of numbers or of strings, which is made on first use."""
    if key not in group:
        is_text = values.dtype == object
        dtype = h5py.string_dtype() if is_text else values.dtype
        chunk = int(np.clip(len(values), *_CHUNK_CELLS))
        created = group.create_dataset(key, (0,), dtype, maxshape=(None,), chunks=(chunk,))
        mark(created, "string-array" if is_text else "array")
    dataset = group[key]
    dataset.resize((len(dataset) + len(values),))
    dataset[len(dataset) - len(values) :] = values


def strings(texts: Iterable[str]) -> np.ndarray:
    return np.array([storable(text) for text in texts], object)


def append_column(group: h5py.Group, key: str, column: pd.Series) -> None:
    """Every piece of a column must have the same type."""
    kind, is_missing = column.dtype.kind, column.isna().to_numpy()
    if isinstance(column.dtype, pd.CategoricalDtype):
        _append_categorical(mark(group.require_group(key), "categorical"), column)
    elif isinstance(column.dtype, np.dtype) and kind in "biuf":
        append(group, key, column.to_numpy())
    elif kind == "f":
        append(group, key, column.to_numpy(float, na_value=np.nan))
    elif kind in "biu":
        encoding = "nullable-boolean" if kind == "b" else "nullable-integer"
        parts = mark(group.require_group(key), encoding, "0.1.0")
        append(parts, "values", column.to_numpy({"b": "?", "i": "i8", "u": "u8"}[kind], na_value=0))
        append(parts, "mask", is_missing)
    else:
        parts = mark(group.require_group(key), "nullable-string-array", "0.1.0")
        cells = ["" if gap else _plain(x) for x, gap in zip(column, is_missing, strict=True)]
        append(parts, "values", strings(x if type(x) is str else json.dumps(x) for x in cells))
        append(parts, "mask", is_missing)
        append(parts, "is_json", np.array([type(cell) is not str for cell in cells]))
    describe(group[key], column)


def _append_categorical(parts: h5py.Group, column: pd.Series) -> None:
    """A later piece may bring new categories, which go after the others."""
    describe(parts, column)
    categories = _description(parts)["categories"]
    numbers = {category: number for number, category in enumerate(categories)}
    codes = np.array([*(numbers[_plain(x)] for x in column.cat.categories), -1], np.int32)
    append(parts, "codes", codes[column.cat.codes])
    parts.attrs["ordered"] = bool(column.cat.ordered)
    if "categories" not in parts or len(parts["categories"]) != len(categories):
        parts.pop("categories", None)
        is_numbers = all(isinstance(category, int | float) for category in categories)
        append(
            parts,
            "categories",
            np.array(categories) if is_numbers else strings(map(str, categories)),
        )


def describe(element: Element, column: pd.Series | pd.Index) -> None:
    description = {"name": _plain(column.name), "dtype": str(column.dtype)}
    if isinstance(column.dtype, pd.CategoricalDtype):
        earlier = _description(element)["categories"] if "pandas" in element.attrs else []
        categories = list(dict.fromkeys([*earlier, *map(_plain, column.dtype.categories)]))
        description |= {"categories": categories, "ordered": bool(column.dtype.ordered)}
    element.attrs["pandas"] = json.dumps(description)


def _plain(cell: Any) -> Any:
    if isinstance(cell, np.ndarray | np.number | np.bool_):
        cell = cell.tolist()
    if isinstance(cell, list | tuple):
        return [_plain(item) for item in cell]
    if isinstance(cell, dict):
        return {str(name): _plain(item) for name, item in cell.items()}
    return cell if isinstance(cell, int | float | None) else storable(str(cell))


def _description(element: Element) -> dict[str, Any]:
    return json.loads(element.attrs["pandas"])


def name_of(element: Element) -> Any:
    name = _description(element)["name"]
    return tuple(name) if isinstance(name, list) else name


def read_array(dataset: h5py.Dataset, runs: list[slice]) -> np.ndarray:
    source = dataset.asstr() if dataset.dtype == object else dataset
    return np.concatenate([source[run] for run in runs])


def read_column(element: Element, runs: list[slice]) -> pd.Series:
    if isinstance(element, h5py.Dataset):
        cells = read_array(element, runs)
    elif "codes" in element:
        categories = pd.Series([*_description(element)["categories"], None], dtype=object)
        cells = categories.to_numpy()[read_array(element["codes"], runs)]
    else:
        cells = read_array(element["values"], runs).astype(object)
        is_json = read_array(element["is_json"], runs) if "is_json" in element else np.zeros(0)
        for row in np.flatnonzero(is_json):
            cells[row] = json.loads(cells[row])
        cells[read_array(element["mask"], runs)] = None
    return _typed(pd.Series(cells, dtype=cells.dtype, name=name_of(element)), _description(element))


def _typed(column: pd.Series, description: dict[str, Any]) -> pd.Series:
    dtype = description["dtype"]
    if dtype == "category":
        return column.astype(pd.CategoricalDtype(description["categories"], description["ordered"]))
    with contextlib.suppress(TypeError, ValueError):  # A type that pandas cannot parse stays text.
        if dtype.startswith("datetime64"):
            column = pd.to_datetime(column, format="ISO8601", utc="," in dtype)
        if dtype != "str" or pd.api.types.pandas_dtype(dtype).kind == "O":  # Not before pandas 3.
            column = column.astype(dtype)
    return column
