"""Turn columns of strings into ids, numbers and dates, where nothing is lost by it."""

import re
import unicodedata
from typing import Any

import numpy as np
import pandas as pd

from ppl_topics.corpus.checks import storable
from ppl_topics.corpus.documents import Reading
from ppl_topics.corpus.options import Layout, option
from ppl_topics.corpus.tables import cells

_WHOLE = re.compile(r"(0|-?[1-9][0-9]{0,17})(\.0+)?")
_CODE = re.compile(r"0[0-9]+|[0-9]{16,}|\+[0-9]{7,}")  # A number would lose zeros or digits.
_NUMBERS = {
    decimal: re.compile(
        rf"[-+]?(([0-9]+|[1-9][0-9]{{0,2}}([{group} '][0-9]{{3}})+)([{decimal}][0-9]+)?"
        rf"|[{decimal}][0-9]+)([eE][-+]?[0-9]+)?"
    )
    for decimal, group in ((".", ","), (",", "."))
}
_TIMES = ("", " %H:%M", " %H:%M:%S")
_DATES = ("%d.%m.%Y", "%Y/%m/%d", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_YEAR = re.compile(r"\b\d{4}\b")


def as_ids(column: pd.Series) -> pd.Index:
    """Whole numbers if all are written as such, so "007" keeps its zeros; otherwise strings."""
    labels = [id_text(cell) for cell in column]
    name = storable(str(column.name)) or None
    if all(_WHOLE.fullmatch(label) for label in labels):
        return pd.Index([int(label.partition(".")[0]) for label in labels], name=name)
    return pd.Index(labels, name=name)


def id_text(cell: Any) -> str:
    return "" if cells.is_missing(cell) else storable(str(cell)).strip()


def typed(table: pd.DataFrame, layout: Layout, reading: Reading) -> pd.DataFrame:
    """`table` with each column of strings that are all numbers, or all dates, converted."""
    columns = {i: _typed(table.iloc[:, i], layout, reading) for i in range(table.shape[1])}
    labels = [storable(str(name)) for name in table.columns]
    return pd.DataFrame(columns, index=table.index).set_axis(labels, axis=1)


def _typed(column: pd.Series, layout: Layout, reading: Reading) -> pd.Series:
    if pd.api.types.infer_dtype(column, skipna=True) != "string":
        plain = [storable(cell) if isinstance(cell, str) else cell for cell in column]
        try:
            return pd.Series(plain, column.index)
        except OverflowError:
            return column
    distinct = [cell for cell in set(column) if isinstance(cell, str)]
    present = [cell for cell in distinct if cell.lower() not in cells.MISSING]
    meanings = None
    if present and not any(map(_CODE.fullmatch, present)):
        meanings = numbers(present, column.name, layout, reading)
        meanings = meanings or _dates(present, column.name, layout, reading)
    meanings = meanings or {cell: storable(cell) for cell in distinct if cell}
    return pd.Series([meanings.get(cell, np.nan) for cell in column], column.index)


def numbers(texts: list[str], name: Any, layout: Layout, reading: Reading) -> dict[str, Any] | None:
    """The value of each text, if they are all numbers under one clear convention."""
    if not any(character.isdigit() for character in texts[0][:3]):
        return None
    plain = [unicodedata.normalize("NFKC", text).replace("−", "-") for text in texts]
    marks = [
        mark
        for mark in (layout.decimal or ".,")
        if all(_NUMBERS[mark].fullmatch(text) for text in plain)
    ]
    # Semicolons suggest a locale in which a point may separate thousands.
    doubtful = ",." if reading.choices.get("separator") == "';'" else ","
    unclear = [text for text in plain if any(mark in text for mark in doubtful)]
    if len(marks) == 2 and unclear:
        reading.doubts.append(
            f"Column {name!r} stays text, because {min(unclear)} could have decimals or "
            f"thousands: give the {option('decimal')} mark."
        )
        return None
    if not marks:
        return None
    return {text: _number(spelt, marks[0]) for text, spelt in zip(texts, plain, strict=True)}


def _number(text: str, decimal: str) -> float:
    text = re.sub(r"[ ',]" if decimal == "." else r"[ '.]", "", text).replace(",", ".")
    return int(text) if len(text) < 19 and text.lstrip("+-").isdigit() else float(text)


def _dates(texts: list[str], name: Any, layout: Layout, reading: Reading) -> dict[str, Any] | None:
    if not all(len(text) < 40 and _YEAR.search(text) for text in texts):
        return None
    if all(map(_ISO_DATE.match, texts)):
        has_zone = any(re.search(r":\d\d(\.\d+)? ?(Z|[-+]\d\d)", text) for text in texts)
        return _parsed(texts, ["ISO8601"], utc=has_zone)
    day_first = _parsed(texts, ["%d/%m/%Y", "%d-%m-%Y"])
    month_first = _parsed(texts, ["%m/%d/%Y", "%m-%d-%Y"])
    if day_first and month_first and day_first != month_first:
        if layout.dayfirst is not None:
            return day_first if layout.dayfirst else month_first
        reading.doubts.append(
            f"Column {name!r} stays text, because its dates, such as {min(texts)}, could start "
            f"with the day or the month: pass {option('dayfirst', True)} or its opposite."
        )
        return None
    return day_first or month_first or _parsed(texts, _DATES)


def _parsed(texts: list[str], patterns: Any, *, utc: bool = False) -> dict[str, Any] | None:
    for pattern in patterns:
        for time in ("",) if pattern == "ISO8601" else _TIMES:
            try:
                dates = pd.to_datetime(np.array(texts, object), format=pattern + time, utc=utc)
            except (ValueError, OverflowError):
                continue
            return dict(zip(texts, dates, strict=True))
    return None
