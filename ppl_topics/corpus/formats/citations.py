"""The tagged files of reference managers and databases: RIS, PubMed, Web of Science and EndNote."""

import functools
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import pandas as pd

from ppl_topics.corpus.dtypes import inferred
from ppl_topics.corpus.formats.source import Source
from ppl_topics.corpus.tables.pieces import Table
from ppl_topics.corpus.tables.records import Record, records_table
from ppl_topics.errors import InputError

type Fields = dict[str, list[str]]

_COLUMNS = ("id", "title", "abstract", "authors", "year", "journal", "keywords", "type", "doi")
_YEAR = re.compile(r"\b\d{4}\b")


class Style(NamedTuple):
    line: re.Pattern[str]  # a tag and its value; any other line continues the one before
    first: str  # the tag that starts a record
    last: str | None
    columns: str  # for each of _COLUMNS, the tags that may hold it
    # The tags under which a continuing line is another item, and not more of the same.
    listing: tuple[str, ...] = ()


STYLES = {
    "ris": Style(
        re.compile(r"([A-Z][A-Z0-9]) {1,2}[-–—](?: |$)(.*)"),
        "TY",
        "ER",
        "ID TI|T1 AB|N2 AU|A1 PY|Y1|DA JF|T2|JO|JA KW TY DO",
        ("KW",),
    ),
    "pubmed": Style(
        re.compile(r"(?=.{4}[-–—])([A-Z]{2,4}) *[-–—] ?(.*)"),
        "PMID",
        None,
        "PMID TI|BTI AB|OAB FAU|AU DP JT MH|OT PT -",
    ),
    "wos": Style(
        re.compile(r"([A-Z][A-Z0-9])(?: |$)(.*)"),
        "PT",
        "ER",
        "UT TI AB AU PY SO DE DT DI",
        ("AU", "AF", "BA", "BE", "BF", "C1", "CR"),
    ),
    "endnote": Style(
        re.compile(r"(%\S)(?: |$)(.*)"), "%0", None, "- %T %X %A %D %J|%B %K %0 %R", ("%K",)
    ),
}


def citation_style(lines: list[str]) -> str | None:
    """Some databases put a few lines of their own above the first record."""
    for name, style in STYLES.items():
        tags = [found[1] if (found := style.line.match(line)) else None for line in lines]
        if style.first in tags[:30]:
            title, _, authors, year = style.columns.split()[1:5]
            usual = {*title.split("|"), *authors.split("|"), *year.split("|"), style.last or ""}
            if len(usual.intersection(tags)) > 1 or (name != "wos" and usual.intersection(tags)):
                return name
    return None


def read_citations(source: Source, style: Style) -> Table:
    """The text is the title and the abstract. The other fields are metadata."""
    joins = all(str(name).lower() == "text" for name in source.layout.text_columns)
    if joins:
        source.reading.choices["text"] = "the title and the abstract"
    fields, long_names = _parser(style), _long_names(style)
    sized = (
        (sum(map(len, lines)), _as_row(fields(lines), style, long_names, joins))
        for lines in _records(source, style)
    )
    table = records_table(sized, source.workspace)
    return Table(table.changed(_typed).pieces, is_typed=True)


def _typed(piece: pd.DataFrame) -> pd.DataFrame:
    """Volumes, pages and the like stay text, as they are often not numbers."""
    return pd.DataFrame({name: inferred(column) for name, column in piece.items()})


def _records(source: Source, style: Style) -> Iterator[list[str]]:
    """The lines of each, unwrapped. rispy silently drops one that lacks its first or last tag."""
    record: list[list[str]] = []
    start, previous = 0, None
    known = re.split(r"[ |]", style.columns)
    with source.text() as stream:
        for number, line in enumerate(stream, start=1):
            line = line.replace("\xa0", " ").rstrip().lstrip("\ufeff")  # Each joined file has one.
            tag = found[1] if (found := style.line.match(line)) else None
            if record and tag and tag in (style.first, style.last):
                yield list(map(" ".join, record))
                record = []
            if tag == style.first:
                record, start = [[line]], number
            elif record and (tag or previous in style.listing):
                record.append([line])
            elif record and line:
                record[-1].append(line.strip())
            elif tag in known:
                raise InputError(f"The record at line {number:,} lacks its {style.first}: add it.")
            previous = tag or previous
    if record and style.last:
        raise InputError(
            f"The record at line {start:,} has no {style.last} line to end it, so the file may be "
            "cut short: export it again, or add that line."
        )
    if record:
        yield list(map(" ".join, record))


def _parser(style: Style) -> Callable[[list[str]], Fields]:
    import rispy

    class Parser(rispy.RisParser):
        START_TAG, END_TAG, UNKNOWN_TAG = style.first, "end", "other"

        def parse_line(self, line: str) -> tuple[str | None, str]:
            if found := style.line.match(line):
                return found[1], found[2].strip()
            return (self.END_TAG, "") if line == "\n" else (None, line.strip())

    # With no names to map them to, every tag keeps all its values.
    parser = Parser(mapping={style.first: "first", "other": "other"})

    def fields(lines: list[str]) -> Fields:
        (found,) = parser.parse_lines(iter([*lines, "\n"]))
        tags = {style.first: [found["first"]], **found.get("other", {})}
        return {tag: list(filter(None, items)) for tag, items in tags.items() if any(items)}

    return fields


def _long_names(style: Style) -> dict[str, str]:
    from rispy import config

    names = {"TY": config.TAG_KEY_MAPPING, "PT": config.WOK_TAG_KEY_MAPPING}.get(style.first, {})
    return {tag: name for tag, name in names.items() if name not in _COLUMNS}


def _as_row(fields: Fields, style: Style, long_names: dict[str, str], joins: bool) -> Record:
    row: dict[str, Any] = {}
    for name, tags in zip(_COLUMNS, style.columns.split(), strict=True):
        if tag := next((tag for tag in tags.split("|") if fields.get(tag)), None):
            row[name] = ("\n" if name == "abstract" else "; ").join(fields.pop(tag))
    if "year" in row:
        row["year"] = int(year[0]) if (year := _YEAR.search(row["year"])) else None
    if joins:
        row["text"] = "\n\n".join(filter(None, [row.get("title"), row.pop("abstract", None)]))
    return row | {long_names.get(tag, tag): "; ".join(items) for tag, items in fields.items()}


READERS = {name: functools.partial(read_citations, style=style) for name, style in STYLES.items()}
