"""Turn columns of strings into ids, numbers, dates and so on, where nothing is lost by it."""

import heapq
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from ppl_topics.corpus.checks import storable
from ppl_topics.corpus.documents import Reading
from ppl_topics.corpus.dtypes import inferred
from ppl_topics.corpus.options import Layout, option
from ppl_topics.corpus.tables import cells
from ppl_topics.corpus.tables.dates import Calendar

_WHOLE = re.compile(r"(0|-?[1-9][0-9]{0,17})(\.0+)?")
_CODE = re.compile(r"0[0-9]+|[0-9]{16,}|\+[0-9]{7,}")  # A number would lose zeros or digits.
_NUMBERS = {
    decimal: re.compile(
        rf"[-+]?(([0-9]+|[1-9][0-9]{{0,2}}([{group} '][0-9]{{3}})+)([{decimal}][0-9]+)?"
        rf"|[{decimal}][0-9]+)([eE][-+]?[0-9]+)?"
    )
    for decimal, group in ((".", ","), (",", "."))
}
_MOST_LEVELS = 100  # More distinct values than this are hardly categories.
_TRUTHS = {"true": True, "false": False}
# As pandas, Python and spreadsheets write them, and ISO 8601 without months or years.
_DURATION = re.compile(
    r"-?\d{1,5} days?(,? \+?\d\d?:\d\d:\d\d(\.\d+)?)?|\d{1,5}:[0-5]\d:[0-5]\d(\.\d+)?"
    r"|P(?=.*\d)(\d{1,4}D)?(T(\d\d?H)?(\d\d?M)?(\d{1,3}(\.\d{1,6})?S)?)?"
)
_SHORT_CODE = re.compile(r"[A-Z]{2,5}")  # Among these, NA may be Namibia or North America.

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
        self._notation, self._calendar = _Notation(layout, reading), Calendar(layout.dayfirst)
        self._other_types: set[type] = set()  # of the cells that are not strings, as in JSON
        self._has_codes = False
        self._uses: Counter[str] = Counter()  # of each kind of string
        self._odd: list[str] = []  # the first that is not a number
        self._marks: set[str] = set()  # of missing values
        self._levels: set[str] = set()
        self._meanings: Callable[[list[str]], dict[str, Any]] | None = None

    def see(self, column: pd.Series) -> None:
        types = Counter(map(type, column.dropna()))
        self._other_types |= types.keys() - {str}
        self._uses["stored numbers"] += types[int] + types[float]
        uses = Counter(cell for cell in column.tolist() if isinstance(cell, str))
        self._marks |= uses.keys() & cells.MISSING_MARKS
        if not (present := _present(uses)):
            return
        self._has_codes = self._has_codes or any(map(_CODE.fullmatch, present))
        if len(self._levels) <= _MOST_LEVELS:
            self._levels.update(present)
        self._notation.see(present)
        words = [cell for cell in present if not cells.is_number(_plain(cell))]
        self._odd = heapq.nsmallest(1, self._odd + words)
        kinds = {
            "all": present,
            "words": words,
            "dates": self._calendar.see(present),
            "truths": (cell for cell in words if cell.lower() in _TRUTHS),
            "durations": filter(_DURATION.fullmatch, words),
            "short codes": filter(_SHORT_CODE.fullmatch, words),
        }
        self._uses.update({kind: sum(uses[cell] for cell in kinds[kind]) for kind in kinds})

    def settle(self) -> None:
        uses, doubt = self._uses, None
        may_be_numbers = not self._has_codes and self._other_types <= {int, float}
        if not uses["all"] and not self._other_types:
            pass  # "None" or "n/a" alone may be an answer.
        elif may_be_numbers and self._notation.marks:
            doubt = self._notation.doubt()
            self._meanings = self._notation.meanings
        elif uses["truths"] == uses["all"] and self._other_types <= {bool}:
            self._meanings = _truths
        elif uses["durations"] == uses["all"] and not self._other_types:
            self._meanings = _durations
        elif uses["dates"] and uses["dates"] >= 0.8 * uses["all"] and not self._other_types:
            doubt = self._calendar.doubt()
            self._meanings = self._calendar.meanings
            if not doubt and (example := self._calendar.unclear_century):
                self._report(f"has years of two digits, and {example} was put in the 1900s")
        elif may_be_numbers and 0 < uses["words"] <= 0.2 * (uses["all"] + uses["stored numbers"]):
            doubt = (
                f"{self._odd[0][:40]!r} is not a number: if the column is one of numbers, mend "
                "such cells or leave them blank"
            )
        if doubt:
            self._meanings = None
            self._report(f"stays text, because {doubt}")
        if self._meanings is None:
            self._settle_marks()
            self._report_near_twins()

    def _settle_marks(self) -> None:
        """A table that does not quote its strings cannot tell the value NA from a missing one."""
        choices, uses = self._reading.choices, self._uses
        if "missing" in choices or not choices.keys() & {"separator", "sheet"}:
            self._marks.clear()
        if "NA" in self._marks and uses["short codes"] == uses["all"] > 0:
            self._marks.remove("NA")
            self._report("keeps NA as a code like its others: if it means missing, leave it blank")
        if self._marks:
            marks = " and ".join(sorted(self._marks))
            self._report(f"has {marks}, read as missing: if that is a value, spell it out")

    def _report_near_twins(self) -> None:
        if len(self._levels) > min(_MOST_LEVELS, self._uses["all"] / 2):
            return
        first: dict[str, str] = {}
        for level in sorted({unicodedata.normalize("NFC", level) for level in self._levels}):
            if (twin := first.setdefault(_plain(level).casefold().rstrip("."), level)) != level:
                pair = f"{twin[:40]!r} and {level[:40]!r}"
                return self._report(f"has both {pair}: if they are one value, spell them alike")

    def _report(self, finding: str) -> None:
        self._reading.doubts.append(f"Column {self._name!r} {finding}.")

    def typed(self, column: pd.Series) -> pd.Series:
        """Of the type that suits this piece of the column."""
        return inferred(self.objects(column))

    def objects(self, column: pd.Series) -> pd.Series:
        if self._meanings is None:
            blanks = {"", *self._marks}
            found = [
                (np.nan if x in blanks else unicodedata.normalize("NFC", storable(x)))
                if isinstance(x, str)
                else x
                for x in column
            ]
        else:
            meanings = self._meanings(_present(column.tolist()))
            found = [
                x if type(x) in (int, float, bool) else meanings.get(x, np.nan) for x in column
            ]
        return pd.Series(found, column.index, object)


def _present(column: Iterable[Any]) -> list[str]:
    distinct = dict.fromkeys(cell for cell in column if isinstance(cell, str))
    return [cell for cell in distinct if cell.lower() not in cells.MISSING]


def _truths(texts: list[str]) -> dict[str, Any]:
    return {text: _TRUTHS[text.lower()] for text in texts}


def _durations(texts: list[str]) -> dict[str, Any]:
    return {text: pd.Timedelta(text) for text in texts}


class _Notation:
    """The decimal marks under which every cell so far is a number."""

    def __init__(self, layout: Layout, reading: Reading) -> None:
        self.marks = list(layout.decimal or ".,")
        # Semicolons suggest a locale in which a point may separate thousands. So does a number
        # that a workbook holds as text.
        may_group = reading.choices.get("separator") == "';'" or "sheet" in reading.choices
        self._doubtful = ",." if may_group else ","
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
