"""Turn columns of strings into ids, numbers and dates, where nothing is lost by it."""

import heapq
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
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
_DAY_FIRST, _MONTH_FIRST, _CLEAR = (
    [day + time for day in days for time in _TIMES]
    for days in (
        ("%d/%m/%Y", "%d-%m-%Y"),
        ("%m/%d/%Y", "%m-%d-%Y"),
        ("%d.%m.%Y", "%Y/%m/%d", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y"),
    )
)
_ISO = "ISO8601"
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_ZONE = re.compile(r":\d\d(\.\d+)? ?(Z|[-+]\d\d)")
_YEAR = re.compile(r"\b\d{4}\b")

TEXT = pd.Series([""]).dtype  # It depends on the version of pandas.


def as_ids(column: pd.Series, *, as_numbers: bool | None = None) -> pd.Index:
    """Whole numbers if all are written as such, so "007" keeps its zeros; otherwise strings."""
    labels = [id_text(cell) for cell in column]
    name = storable(str(column.name)) or None
    if are_whole(labels) if as_numbers is None else as_numbers:
        return pd.Index([int(label.partition(".")[0]) for label in labels], name=name)
    return pd.Index(labels, name=name)


def are_whole(labels: Iterable[str]) -> bool:
    return all(map(_WHOLE.fullmatch, labels))


def id_text(cell: object) -> str:
    return "" if cells.is_missing(cell) else storable(str(cell).rstrip("\0")).strip()


def typed(table: pd.DataFrame, layout: Layout, reading: Reading) -> pd.DataFrame:
    """`table` with each column of strings that are all numbers, or all dates, converted."""
    found = conventions([table], layout, reading)
    return as_table([each.typed(table.iloc[:, i]) for i, each in enumerate(found)], table)


def as_table(columns: list[pd.Series], like: pd.DataFrame) -> pd.DataFrame:
    labels = [storable(str(name)) for name in like.columns]
    return pd.DataFrame(dict(enumerate(columns)), index=like.index).set_axis(labels, axis=1)


def conventions(
    pieces: Iterable[pd.DataFrame], layout: Layout, reading: Reading
) -> list["Convention"]:
    """How to read each column of a table, from all its pieces."""
    found: list[Convention] = []
    for piece in pieces:
        found = found or [Convention(name, layout, reading) for name in piece.columns]
        for position, convention in enumerate(found):
            convention.see(piece.iloc[:, position])
    for convention in found:
        convention.settle()
    return found


def number(text: str, layout: Layout, reading: Reading) -> float:
    """The value of a lone cell, or NaN if it is not a number under one clear convention."""
    notation = _Notation(layout, reading)
    notation.see([text])
    return notation.meanings([text])[text] if notation.marks and not notation.doubt() else np.nan


class Convention:
    """How to read one column. Each cell that it sees rules some ways out."""

    def __init__(self, name: object, layout: Layout, reading: Reading) -> None:
        self._name, self._reading = name, reading
        self._notation, self._calendar = _Notation(layout, reading), _Calendar(layout)
        self._other_types: set[type] = set()  # of the cells that are not strings, as in JSON
        self._has_values = self._has_codes = False
        self._numbers = self._words = 0
        self._odd: list[str] = []  # the first of the words
        self._chosen: _Notation | _Calendar | None = None

    def see(self, column: pd.Series) -> None:
        self._other_types |= set(map(type, column.dropna())) - {str}
        if not self._has_codes and (present := _present(column)):
            self._has_values, self._has_codes = True, any(map(_CODE.fullmatch, present))
            self._notation.see(present)
            self._calendar.see(present)
            words = [cell for cell in present if not cells.is_number(_plain(cell))]
            self._odd = heapq.nsmallest(1, self._odd + words)
            uses = Counter(cell for cell in column.tolist() if isinstance(cell, str))
            self._words += (odd := sum(map(uses.__getitem__, words)))
            self._numbers += sum(map(uses.__getitem__, present)) - odd

    def settle(self) -> None:
        if self._has_codes or self._other_types - {int, float}:
            return
        if not self._has_values:
            self._chosen = self._notation if self._other_types else None
        elif self._notation.marks or (self._calendar.patterns and not self._other_types):
            reader = self._notation if self._notation.marks else self._calendar
            if doubt := reader.doubt():
                self._reading.doubts.append(f"Column {self._name!r} stays text, because {doubt}.")
            else:
                self._chosen = reader
        elif self._odd and self._numbers >= 4 * self._words:
            self._reading.doubts.append(
                f"Column {self._name!r} stays text, because {self._odd[0][:40]!r} is not a number: "
                "if the column is one of numbers, mend such cells or leave them blank."
            )

    def _values(self, column: pd.Series) -> list[Any]:
        if self._chosen is not None:
            meanings = self._chosen.meanings(_present(column))
            return [x if type(x) in (int, float) else meanings.get(x, np.nan) for x in column]
        if self._other_types:
            return [storable(cell) if isinstance(cell, str) else cell for cell in column]
        return [storable(cell) if isinstance(cell, str) and cell else np.nan for cell in column]

    def typed(self, column: pd.Series, dtype: type | None = None) -> pd.Series:
        try:
            return pd.Series(self._values(column), column.index, dtype)
        except OverflowError:
            return column


def _present(column: pd.Series) -> list[str]:
    distinct = {cell for cell in column.tolist() if isinstance(cell, str)}
    return [cell for cell in distinct if cell.lower() not in cells.MISSING]


class _Notation:
    """The decimal marks under which every cell so far is a number."""

    def __init__(self, layout: Layout, reading: Reading) -> None:
        self.marks = list(layout.decimal or ".,")
        # Semicolons suggest a locale in which a point may separate thousands.
        self._doubtful = ",." if reading.choices.get("separator") == "';'" else ","
        self._unclear: list[str] = []

    def see(self, texts: list[str]) -> None:
        self.marks = [m for m in self.marks if all(map(_NUMBERS[m].fullmatch, map(_plain, texts)))]
        if len(self.marks) == 2:
            unclear = (x for x in map(_plain, texts) if any(mark in x for mark in self._doubtful))
            self._unclear = heapq.nsmallest(1, [*self._unclear, *unclear])

    def doubt(self) -> str | None:
        if len(self.marks) < 2 or not self._unclear:
            return None
        fix = f"give the {option('decimal')} mark"
        return f"{self._unclear[0]} could have decimals or thousands: {fix}"

    def meanings(self, texts: list[str]) -> dict[str, Any]:
        return {text: _number(_plain(text), self.marks[0]) for text in texts}


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).replace("−", "-")


def _number(text: str, decimal: str) -> float:
    text = re.sub(r"[ ',]" if decimal == "." else r"[ '.]", "", text).replace(",", ".")
    return int(text) if len(text) < 19 and text.lstrip("+-").isdigit() else float(text)


class _Calendar:
    """The patterns under which every cell so far is a date, the preferred one first."""

    def __init__(self, layout: Layout) -> None:
        orders = (
            _MONTH_FIRST + _DAY_FIRST if layout.dayfirst is False else _DAY_FIRST + _MONTH_FIRST
        )
        self.patterns = [_ISO, *orders, *_CLEAR]
        self._order_is_known = layout.dayfirst is not None
        self._has_zone = self._order_matters = False
        self._first: list[str] = []

    def see(self, texts: list[str]) -> None:
        if not self.patterns or not all(len(text) < 40 and _YEAR.search(text) for text in texts):
            self.patterns = []
            return
        is_iso = all(map(_ISO_DATE.match, texts))
        self._has_zone |= is_iso and any(map(_ZONE.search, texts))
        tried = {p: self._parsed(texts, p) for p in self.patterns if (p == _ISO) == is_iso}
        dates = {pattern: found for pattern, found in tried.items() if found is not None}
        self.patterns, found = list(dates), list(dates.values())
        self._order_matters |= len(found) > 1 and not found[0].equals(found[1])
        self._first = [min(self._first + texts)]

    def doubt(self) -> str | None:
        if len(self.patterns) < 2 or self._order_is_known or not self._order_matters:
            return None
        return (
            f"its dates, such as {self._first[0]}, could start with the day or the month: pass "
            f"{option('dayfirst', True)} or its opposite"
        )

    def meanings(self, texts: list[str]) -> dict[str, Any]:
        return dict(zip(texts, self._parsed(texts, self.patterns[0]), strict=True))

    def _parsed(self, texts: list[str], pattern: str) -> Any:
        try:
            return pd.to_datetime(np.array(texts, object), format=pattern, utc=self._has_zone)
        except (ValueError, OverflowError):
            return None
