"""CSV, TSV and their kin: find the separator and the quote, and split the rows."""

import csv
import dataclasses
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from ppl_topics.corpus import limits
from ppl_topics.corpus.formats.source import Source
from ppl_topics.corpus.options import option
from ppl_topics.corpus.tables import cells, names
from ppl_topics.corpus.tables.grid import Row, to_table
from ppl_topics.corpus.tables.pieces import Table
from ppl_topics.errors import InputError

_SEPARATORS = ("\t", ",", ";", "|")
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*$', re.IGNORECASE)
_NUMBERS = re.compile(r"[0-9][-+0-9.eE ]*")
_QUOTED_NAMES = re.compile(r'"[^" ]+"( "[^" ]+")+')
_SAMPLE_ROWS = 300
_ONE_COLUMN = "\uffff"  # A separator that no text contains.


@dataclasses.dataclass(frozen=True)
class Dialect:
    separator: str
    quote: str
    escape: str | None = None
    quotes_strings: bool = False  # as R does, so that NA without quotes is a missing value

    def rows(self, lines: Iterable[str], first_line: int = 1) -> Iterator[Row]:
        # The limit is the module's own, 128 kB at first. It is only ever raised here.
        csv.field_size_limit(max(csv.field_size_limit(), limits.DOCUMENT_CHARACTERS))
        lines, raw = itertools.tee(self._tidied(lines))
        reader = self._reader(lines)
        line = first_line
        try:
            for row in reader:
                own_lines = list(itertools.islice(raw, first_line + reader.line_num - line))
                if self.quotes_strings and not cells.MISSING_MARKS.isdisjoint(row):
                    row = self._without_bare_marks(row, "".join(own_lines))
                yield Row(line, row)
                line += len(own_lines)
        except csv.Error as error:
            cause = str(error).replace(f"'{_ONE_COLUMN}'", "a line end")
            raise InputError(
                f"The row at line {line:,} cannot be split ({cause}): the file is cut short, has "
                f"a stray quote, or needs another {option('quote')}, such as none."
            ) from error

    def _reader(self, lines: Iterable[str]) -> Any:
        return csv.reader(
            lines,
            delimiter=self.separator,
            quotechar=self.quote or None,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            escapechar=self.escape,
            skipinitialspace=True,
            strict=True,
        )

    def _without_bare_marks(self, row: list[str], text: str) -> list[str]:
        """`csv` does not say which cells had quotes, so the row is split again without those."""
        for mark in cells.MISSING_MARKS.intersection(row):
            text = text.replace(f"{self.quote}{mark}{self.quote}", f"{self.quote}_{self.quote}")
        pairs = zip(row, next(self._reader([text])), strict=True)
        return ["" if bare in cells.MISSING_MARKS else cell for cell, bare in pairs]

    def _tidied(self, lines: Iterable[str]) -> Iterator[str]:
        """Drop spaces at line ends, which `csv` refuses after a quote and keeps as a row."""
        return (
            line.rstrip("\n").rstrip(" ") + "\n" if line.endswith((" \n", " ")) else line
            for line in lines
        )


@dataclasses.dataclass(frozen=True)
class Trial:
    """How well a dialect splits the start of a file."""

    dialect: Dialect
    rows: list[list[str]]
    width: int
    agreement: float


def read_delimited(source: Source) -> Table:
    dialect = best_trial(source).dialect
    try:
        return _read(source, dialect)
    except InputError:
        # Tab-separated text is seldom quoted, and its first stray quote may come late.
        if dialect.separator != "\t" or source.layout.quote is not None or not dialect.quote:
            raise
        source.reading.doubts.append(
            "Its quotation marks do not pair up within cells, so they were read as plain text: "
            f"if the file is cut short or they do enclose cells, see {option('quote')}."
        )
        return _read(source, Dialect("\t", ""))


def _read(source: Source, dialect: Dialect) -> Table:
    separator = "none" if dialect.separator == _ONE_COLUMN else repr(dialect.separator)
    source.reading.choices.update(separator=separator, quote=dialect.quote or "none")
    skipped = _preamble(source)
    if dialect.quote and _quotes_every_name(source.sample[skipped:], dialect):
        dialect = dataclasses.replace(dialect, quotes_strings=True)
        source.reading.choices["missing"] = "blank, or NA without quotes"
    with source.text() as stream:
        rows = dialect.rows(itertools.islice(stream, skipped, None), skipped + 1)
        if dialect.separator == "\t" and dialect.quote and source.layout.quote is None:
            rows = _refusing_swallowed_rows(rows)
        return to_table(rows, source.layout, source.reading, source.workspace)


def _quotes_every_name(lines: list[str], dialect: Dialect) -> bool:
    quote, separator = re.escape(dialect.quote), re.escape(dialect.separator)
    name = f"{quote}[^{quote}]*{quote}"
    first = next(filter(None, map(str.strip, lines)), "")
    return re.fullmatch(f"{name}({separator}{name})*", first) is not None


def _refusing_swallowed_rows(rows: Iterable[Row]) -> Iterator[Row]:
    """Two stray quotes, lines apart, would turn the rows between them into one cell."""
    for row in rows:
        if any("\n" in cell and "\t" in cell for cell in row.cells):
            lines = "\t".join(row.cells).split("\n")
            width = len(row.cells)
            # A line that starts with a tab is an indented paragraph, not a row.
            if all(line.count("\t") == width - 1 and not line.startswith("\t") for line in lines):
                raise InputError(f"The quotes at line {row.line:,} enclose whole rows.")
        yield row


def _preamble(source: Source) -> int:
    if source.layout.skip_rows is not None:
        return source.layout.skip_rows
    return 1 if source.sample and _EXCEL_HINT.match(source.sample[0]) else 0


def best_trial(source: Source) -> Trial:
    lines = source.sample[_preamble(source) :]
    hint = _EXCEL_HINT.match(source.sample[0]) if source.sample else None
    stated = source.layout.separator or (hint[1] if hint and hint[1] not in "\"'\\" else None)
    stated = stated or (" " if is_spaced_table(lines) else None)
    trials = [_best_quoting(source, lines, mark) for mark in ([stated] if stated else _SEPARATORS)]
    best = max(trials, key=lambda trial: (_names_columns(trial, source), _fit(trial)))
    if stated or _names_columns(best, source):
        return best
    single = _best_quoting(source, lines, _ONE_COLUMN)
    has_only_text = names.has_text_name(single.rows[0], source.layout) if single.rows else False
    # Prose has commas too, but a different number on each line.
    return single if has_only_text or _fit(best)[0] < 0.6 else best


def has_header(source: Source) -> bool:
    """Whether the first row is short names, over rows that are unlike it."""
    first, *rest = best_trial(source).rows or [[]]
    named = list(filter(None, first))
    are_names = all(len(x) < 60 and not cells.is_number(x) for x in named)
    is_distinct = len(set(named)) == len(named) > 1
    has_prose = any(cells.word_count(cell) > 3 for row in rest for cell in row)
    return are_names and is_distinct and (has_prose or names.has_text_name(first, source.layout))


def is_spaced_table(lines: list[str]) -> bool:
    """Whether this is what `numpy.savetxt` or R's `write.table` writes."""
    filled = [line.strip() for line in lines[:_SAMPLE_ROWS] if line.strip()]
    if filled and _QUOTED_NAMES.fullmatch(filled[0]):
        return True
    return bool(filled) and all(" " in line and _NUMBERS.fullmatch(line) for line in filled)


def _fit(trial: Trial) -> tuple[float, int, int]:
    separator = trial.dialect.separator
    if trial.width < 2:
        return 0.0, 0, 0
    # A decimal comma, or one comma in each text, can be as regular as the true separator. Tabs
    # are the least likely to be there by chance.
    return round(trial.agreement, 1), {",": 0, "\t": 2}.get(separator, 1), trial.width


def _names_columns(trial: Trial, source: Source) -> bool:
    rows = (row for row in trial.rows[:20] if len(row) > 1)
    return any(names.is_plainly_header(row, source.layout) for row in rows)


def _best_quoting(source: Source, lines: list[str], separator: str) -> Trial:
    stated = source.layout.quote
    text = "".join(lines[:_SAMPLE_ROWS])
    quotes = [stated] if stated is not None else _likely_quotes(text, separator)
    quotes = [quote for quote in quotes if quote != separator] or [""]
    dialects = [Dialect(separator, quote) for quote in quotes]
    if quotes[0] and "\\" + quotes[0] in text and "\\" not in (separator, quotes[0]):
        dialects.insert(1, Dialect(separator, quotes[0], "\\"))
    trials = [_trial(dialect, lines, source.is_all_sampled) for dialect in dialects]
    return max(trials, key=lambda trial: (trial.agreement, len(trial.rows) > 1))


def _likely_quotes(text: str, separator: str) -> list[str]:
    def openings(quote: str) -> int:
        return len(re.findall(f"(?:^|{re.escape(separator)}) ?{quote}", text, re.MULTILINE))

    quotes = ["'", '"'] if openings("'") > openings('"') else ['"']
    # Where quoting is the rule, a failure means damage, and reading on would hide it.
    is_rare = openings('"') <= max(1, text.count("\n") // 10)
    return [*quotes, ""] if separator == "\t" or (separator == _ONE_COLUMN and is_rare) else quotes


def _trial(dialect: Dialect, lines: list[str], is_whole_file: bool) -> Trial:
    rows: list[list[str]] = []
    failed = False
    try:
        for row in itertools.islice(dialect.rows(lines), _SAMPLE_ROWS):
            if any(row.cells):
                rows.append(row.cells)
    except InputError as error:
        failed = is_whole_file or "unexpected end" not in str(error)
    widths = Counter(map(len, rows))
    width = max(widths, key=lambda width: (widths[width], width), default=0)
    agreement = widths[width] / max(len(rows), 1)
    return Trial(dialect, rows, width, agreement * (0.75 if failed else 1))
