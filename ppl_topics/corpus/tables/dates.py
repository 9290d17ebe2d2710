"""Dates as people write them, respelt in ISO form for pandas to read.

pandas' own guess of a pattern misses AM and PM, two-digit years and Twitter's order, and its
"mixed" format swaps day and month from one cell to the next.
"""

import datetime
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ppl_topics.corpus.options import option

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), start=1)
    for length in (3, 4, None)
}
# Hours from UTC. Names such as CST and IST have several meanings: those of e-mail (RFC 822) hold.
_ZONES = {"z": 0, "ut": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "edt": -4, "est": -5}
_ZONES |= {"cdt": -5, "cst": -6, "mdt": -6, "mst": -7, "pdt": -7, "pst": -8}
_LONGEST = 80
_JUDGED = 200
_YEARS_AHEAD = 10  # A year of two digits is at most this far in the future.

_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(?P<zone>Z|[-+]\d\d:?\d\d)?)?")
_CLOCK = re.compile(
    r"(?:(?<=\d)t|(?<=\d{4}):|[\s,_]+(?:at |- )?|^)(?P<hour>\d\d?)(?=:|\s?[ap]\.?m)"
    r"(?::(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?)?(?:\s?(?P<half>[ap])\.?m\b\.?)?"
    rf"(?:\s?(?P<zone>{'|'.join(_ZONES)})\b)?"
    r"(?:\s?(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?(?: \([\w ]+\)$)?"
)
_MAY_BE_DATE = re.compile(r"\d[-/.] ?\d+[-/.]|[^\W\d]\W*\d")  # Most numbers and words fail it.
_PACKED = re.compile(r"^(\d{4})(\d\d)(\d\d)t(\d\d)(\d\d)(\d\d)")
_FILLER = re.compile(
    r"\b(mon|tues?|wed(nes)?|thu(rs?)?|fri|sat(ur)?|sun)(day)?\b|(?<=\d)(st|nd|rd|th)\b|\b(of|de)\b"
)
_DAY, _YEAR = r"(?P<day>\d\d?)", r"(?P<year>\d{4}|\d\d)"
_NAME = f"(?P<month>{'|'.join(_MONTHS)})"
_GAP = r"[-/., ]"
_DAYS = [
    re.compile(pattern)
    for pattern in (
        rf"(?P<year>\d{{4}})([-/.年]) ?(?P<month>\d\d?)(?:\2|月) ?{_DAY}日?",
        rf"(?P<first>\d\d?)(?P<mark>[-/])(?P<second>\d\d?)(?P=mark){_YEAR}",
        # 1.2.10 is a version or a section.
        r"(?P<first>\d\d?)(?P<mark>\.) ?(?P<second>\d\d?)\. ?(?P<year>\d{4})",
        r"(?P<first>\d\d)(?P<mark>\.)(?P<second>\d\d)\.(?P<year>\d\d)",
        rf"{_DAY}{_GAP}*{_NAME}{_GAP}*{_YEAR}",
        rf"{_NAME}{_GAP}+{_DAY}{_GAP}+{_YEAR}",
        rf"(?P<year>\d{{4}}){_GAP}+{_NAME}{_GAP}+{_DAY}",
        rf"{_NAME}{_GAP}+(?P<year>\d{{4}})",
        # A month in another language is not read, but the user is told.
        rf"{_DAY}\.? +(?P<month>[^\W\d]{{3,}})\.? +(?P<year>\d{{4}})",
    )
]


class Spelling(NamedTuple):
    """A cell in ISO form, read with the day first and with the month first. It may be no date."""

    day_first: str
    month_first: str
    has_zone: bool = False
    is_dotted: bool = False  # Those who write 01.02.2024 put the day first.
    is_century_unclear: bool = False


def respelt(text: str) -> Spelling | None:
    """None if the text has not the shape of a date."""
    if iso := _ISO.fullmatch(text):
        return Spelling(text, text, bool(iso["zone"]))
    if len(text) > _LONGEST or not _MAY_BE_DATE.search(text):
        return None
    text = _PACKED.sub(r"\1-\2-\3 \4:\5:\6", " ".join(text.lower().split()))
    time = zone = ""
    if clock := _CLOCK.search(text):
        time, zone = _time(clock), _zone(clock)
        text = f"{text[: clock.start()]} {text[clock.end() :]}"
    text = _FILLER.sub("", text).strip(" ,.")
    if not (found := next(filter(None, (shape.fullmatch(text) for shape in _DAYS)), None)):
        return None
    parts = found.groupdict()
    year, is_unclear = int(parts["year"]), False
    if len(parts["year"]) == 2:
        is_past = 2000 + year > datetime.date.today().year + _YEARS_AHEAD
        is_unclear = is_past and year < 69  # From there on, every program takes 19xx.
        year += 1900 if is_past else 2000
    if "first" in parts:
        orders = [(parts["second"], parts["first"]), (parts["first"], parts["second"])]
    else:
        orders = [(_MONTHS.get(parts["month"], parts["month"]), parts.get("day", 1))] * 2
    first, second = (f"{year:04}-{month:0>2}-{day:0>2}{time}{zone}" for month, day in orders)
    return Spelling(first, second, bool(zone), parts.get("mark") == ".", is_unclear)


def _time(clock: re.Match[str]) -> str:
    hour = int(clock["hour"])
    if clock["half"] and hour <= 12:
        hour = hour % 12 + 12 * (clock["half"] == "p")
    return f"T{hour:02}:{clock['minute'] or '00'}:{(clock['second'] or '00').replace(',', '.')}"


def _zone(clock: re.Match[str]) -> str:
    if clock["sign"]:
        return f"{clock['sign']}{clock['hours']:0>2}:{clock['minutes'] or '00'}"
    return f"{_ZONES[clock['zone']]:+03}:00" if clock["zone"] else ""


class Calendar:
    """The orders of day and month under which every cell so far is a date."""

    def __init__(self, dayfirst: bool | None) -> None:
        self._orders = [1, 0] if dayfirst is False else [0, 1]  # places in a Spelling
        self._order_is_known = dayfirst is not None
        self._has_zone = False
        self._examples: dict[str, str] = {}

    def see(self, texts: list[str]) -> list[str]:
        """Returns those that have the shape of a date."""
        worth_trying = texts if any(map(respelt, texts[:_JUDGED])) else []
        found = {text: spelling for text in worth_trying if (spelling := respelt(text))}
        self._note("odd", (text for text in texts if text not in found))
        if len(found) < len(texts):
            self._orders = []
        if not found:
            return []
        self._has_zone |= any(spelling.has_zone for spelling in found.values())
        two_ways = [text for text, each in found.items() if each.day_first != each.month_first]
        fails = [self._parsed(found.values(), 0).isna()]
        fails.append(self._parsed(found.values(), 1).isna() if two_ways else fails[0])
        self._orders = [order for order in self._orders if not fails[order].any()]
        shaped = np.array(list(found), object)
        self._note("odd", shaped[fails[0] & fails[1]])
        self._note("day first", shaped[fails[1]])
        self._note("month first", shaped[fails[0]])
        self._note("either", (text for text in two_ways if not found[text].is_dotted))
        self._note("century", (text for text, each in found.items() if each.is_century_unclear))
        return list(found)

    def _note(self, kind: str, texts: Iterable[str]) -> None:
        """Keeps the least, which is the same however the table is cut into pieces."""
        if examples := [*texts, *filter(None, [self._examples.get(kind)])]:
            self._examples[kind] = min(examples)

    def doubt(self) -> str | None:
        """Why the cells cannot be read as dates."""
        if "odd" in self._examples:
            return (
                f"{self._examples['odd'][:_LONGEST]!r} is not a date that can be read: if the "
                "column is one of dates, write such cells as 2024-05-31 or leave them blank"
            )
        if not self._orders:
            return (
                f"{self._examples['day first']} starts with the day and "
                f"{self._examples['month first']} with the month: write them all in one way"
            )
        if len(self._orders) == 1 or self._order_is_known or "either" not in self._examples:
            return None
        return (
            f"its dates, such as {self._examples['either']}, could start with the day or the "
            f"month: pass {option('dayfirst', True)} or its opposite"
        )

    @property
    def unclear_century(self) -> str | None:
        return self._examples.get("century")

    def meanings(self, texts: list[str]) -> dict[str, Any]:
        dates = self._parsed(filter(None, map(respelt, texts)), self._orders[0])
        return dict(zip(texts, dates, strict=True))

    def _parsed(self, spellings: Iterable[Spelling], order: int) -> pd.DatetimeIndex:
        iso = np.array([spelling[order] for spelling in spellings], object)
        return pd.to_datetime(iso, format="ISO8601", utc=self._has_zone, errors="coerce")
