"""A pandas table as a netCDF group, and back with the same names and dtypes. No pickle is used.

A column of plain numbers is stored as it is. Any other is stored as codes into a JSON list of its
distinct values, in which a value that JSON lacks is written as {kind: its parts}.
"""

import datetime
import decimal
import json
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

_PLAIN = {"bool", "float32", "float64"} | {f"{u}int{n}" for u in ("", "u") for n in (8, 16, 32, 64)}


def to_dataset(table: pd.DataFrame) -> xr.Dataset:
    """Variables are numbered, because netCDF forbids many names and a table may repeat one."""
    variables: dict[str, Any] = {}
    for number, (name, column) in enumerate(table.items()):
        attrs = {"label": json.dumps(_tagged(name)), **_type(column.dtype)}
        if str(column.dtype) in _PLAIN:
            values = column.to_numpy(copy=True)
        else:
            values, distinct = _factorised(column)
            packed = np.frombuffer(zlib.compress(distinct.encode()), np.uint8)
            variables[f"values_{number}"] = (f"byte_{number}", packed)
        variables[f"column_{number}"] = ("document", values, attrs)
    return xr.Dataset(variables, attrs={"columns": table.shape[1]})


def from_dataset(data: xr.Dataset) -> pd.DataFrame:
    numbers = range(int(data.attrs["columns"]))
    names = [_untagged(json.loads(data[f"column_{i}"].attrs["label"])) for i in numbers]
    table = pd.DataFrame({i: _column(data, i) for i in numbers})
    return table.set_axis(pd.Index(names, tupleize_cols=False), axis=1)


def _factorised(column: pd.Series) -> tuple[np.ndarray, str]:
    if isinstance(column.dtype, pd.CategoricalDtype):
        levels = json.dumps([_tagged(x) for x in column.cat.categories])
        return column.cat.codes.to_numpy(np.int32), levels
    if column.dtype == object:  # pandas would take 1 for True, and cannot hash a list
        codes, distinct = pd.factorize(np.array([json.dumps(_tagged(x)) for x in column], object))
        return codes.astype(np.int32), f"[{','.join(distinct)}]"
    if isinstance(column.dtype, pd.StringDtype):  # pandas' hashing of strings stops at a NUL
        return _factorised(column.astype(object))
    try:
        codes, distinct = pd.factorize(column, use_na_sentinel=False)
    except (TypeError, NotImplementedError):  # nested Arrow types
        return _factorised(pd.Series(column.tolist(), dtype=object))
    return codes.astype(np.int32), json.dumps([_tagged(x) for x in distinct])


def _column(data: xr.Dataset, number: int) -> pd.Series:
    stored = data[f"column_{number}"]
    if f"values_{number}" not in data:
        return pd.Series(stored.values)
    distinct = json.loads(zlib.decompress(data[f"values_{number}"].values.tobytes()))
    values = _typed([_untagged(x) for x in distinct], stored.attrs["type"])
    if "ordered" in stored.attrs:
        dtype = pd.CategoricalDtype(pd.Index(values), bool(stored.attrs["ordered"]))
        return pd.Series(pd.Categorical.from_codes(stored.values, dtype=dtype))
    return values.take(stored.values).reset_index(drop=True)


def _type(dtype: Any) -> dict[str, Any]:
    if isinstance(dtype, pd.CategoricalDtype):
        return {"type": str(dtype.categories.dtype), "ordered": int(dtype.ordered)}
    return {"type": str(dtype)}


def _typed(objects: list[Any], dtype: str) -> pd.Series:
    values = pd.Series(objects, dtype=object)
    try:
        return values.astype(dtype)
    except (TypeError, ValueError, ImportError, NotImplementedError):
        return values  # the type needs a package that is not here; the values are the same


def _timestamp(iso: str, zone: str | None) -> pd.Timestamp:
    stamp = pd.Timestamp(iso)
    try:
        return stamp.tz_convert(zone) if zone else stamp
    except (KeyError, ValueError):  # an unknown zone: the offset still fixes the instant
        return stamp


# kind: (its types, value to parts, parts to value). A subclass comes before its parent.
_KINDS: dict[str, tuple[Any, Callable[[Any], list[Any]], Callable[..., Any]]] = {
    "NA": (type(pd.NA), lambda x: [], lambda: pd.NA),
    "NaT": (type(pd.NaT), lambda x: [], lambda: pd.NaT),
    "timestamp": (datetime.datetime, lambda x: [x.isoformat(), x.tzinfo], _timestamp),
    "date": (datetime.date, lambda x: [x.isoformat()], datetime.date.fromisoformat),
    "time": (datetime.time, lambda x: [x.isoformat()], datetime.time.fromisoformat),
    "duration": (datetime.timedelta, lambda x: [str(pd.Timedelta(x))], pd.Timedelta),
    "period": (
        pd.Period,
        lambda x: [x.ordinal, x.freqstr],
        lambda ordinal, freq: pd.Period(ordinal=ordinal, freq=freq),
    ),
    "interval": (pd.Interval, lambda x: [x.left, x.right, x.closed], pd.Interval),
    "decimal": (decimal.Decimal, lambda x: [str(x)], decimal.Decimal),
    "complex": (complex, lambda x: [x.real, x.imag], complex),
    "bytes": (bytes, lambda x: [x.hex()], bytes.fromhex),
    "list": (list | np.ndarray, list, lambda *items: list(items)),
    "tuple": (tuple, list, lambda *items: items),
    "set": (set | frozenset, lambda x: sorted(x, key=repr), lambda *items: frozenset(items)),
    "dict": (dict, lambda x: list(x.items()), lambda *items: dict(items)),
}


def _tagged(value: Any) -> Any:
    """An object of any other kind is kept as its text."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = pd.Series([value]).iloc[0]
    elif isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    for kind, (types, parts, _) in _KINDS.items():
        if isinstance(value, types):
            return {kind: [_tagged(part) for part in parts(value)]}
    return str(value)


def _untagged(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    ((kind, parts),) = value.items()
    return _KINDS[kind][2](*map(_untagged, parts))
