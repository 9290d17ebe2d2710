"""From the rows of a CSV file or a worksheet to a table with named columns."""

import itertools
import statistics
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from ppl_topics.corpus import limits
from ppl_topics.corpus.documents import Reading
from ppl_topics.corpus.options import Layout, option
from ppl_topics.corpus.tables import cells, headers, names
from ppl_topics.corpus.tables.pieces import Table, numbered, unnamed_columns
from ppl_topics.corpus.workspace import CELL_BYTES, Workspace
from ppl_topics.errors import InputError

_LOOKAHEAD = 200
_MOST_TITLE_ROWS = 30
_COLUMNS_JUDGED = 50


class Row(NamedTuple):
    line: int
    cells: list[str]


def to_table(rows: Iterable[Row], layout: Layout, reading: Reading, space: Workspace) -> Table:
    """A table of stripped strings. Without a header its columns are column_1, column_2, ..."""
    rest = (Row(row.line, list(map(_stripped, row.cells))) for row in rows if row.cells)
    top = list(itertools.islice(itertools.dropwhile(_is_blank, rest), _LOOKAHEAD))
    filled = [row for row in top if not _is_blank(row)]
    if not filled:
        raise InputError("It is empty.")
    contents = [row.cells for row in filled]
    starts = range(0 if layout.header is False else min(_MOST_TITLE_ROWS, len(contents)))
    surveys = ((start, headers.survey_header(contents[start : start + 3])) for start in starts)
    start, survey = next((found for found in surveys if found[1]), (0, None))
    position = start if survey else _header_position(contents, layout, reading)
    if position is None:
        reading.choices["header"] = "none"
        titles = [] if layout.skip_rows is not None else _titles_above_data(filled)
        _report_titles(titles, reading)
        top = [row for row in top if not titles or row.line > titles[-1].line]
        width = max(statistics.multimode(len(row.cells) for row in filled))
        header = unnamed_columns(width)
    else:
        line = filled[position].line
        reading.choices["header"] = f"line {line}"
        _report_titles(filled[:position], reading)
        header, depth = contents[position], 1
        if survey:
            tool, header, depth = survey
            reading.choices["header"] = f"{depth} rows, as {tool} writes them"
        elif layout.skip_rows is None:
            depth += _label_rows(filled[position + 1 :], reading)
        top = [row for row in top if row.line > filled[position + depth - 1].line]
        header = _with_row_names(header, [row.cells for row in top])
    body_rows: Iterator[Row] = itertools.chain(top, rest)
    if position is not None and len(header) > 1:
        body_rows = _without_repeats(body_rows, contents[position : position + depth], reading)
    body = _rectangular(body_rows, len(header), reading)
    if not space.in_pieces:
        body = _within_limit(body)
    batches = space.batched(body, lambda row: sum(map(len, row)) + CELL_BYTES * len(row))
    blocks = space.kept(np.array(batch, object).reshape(-1, len(header)) for batch in batches)
    # A column without a name is dropped if it is blank throughout.
    used = np.array([bool(name) and position is not None for name in header])
    for block in () if used.all() else blocks:
        used[~used] = (block[:, ~used] != "").any(axis=0)
    labels = pd.Index(header, dtype=object)[used]
    return Table(lambda: numbered(pd.DataFrame(x[:, used], None, labels, object) for x in blocks))


def _stripped(cell: str) -> str:
    return cell.strip() if type(cell) is str else cell  # A workbook marks its numbers by type.


def _label_rows(rows: list[Row], reading: Reading) -> int:
    """How many of the rows under the column names describe the columns."""
    contents = [row.cells for row in rows]
    for count in (1, 2):
        if rows[count:] and all(
            headers.is_label_row(x, contents[count:]) for x in contents[:count]
        ):
            first = next(filter(None, contents[0]))
            reading.doubts.append(
                f"{count} row(s) under the header were skipped as labels or units, starting "
                f"{first[:40]!r}: {option('skip_rows')} reads all the rows under the header."
            )
            return count
    return 0


def _without_repeats(
    rows: Iterator[Row], header: list[list[str]], reading: Reading
) -> Iterator[Row]:
    """Exports that are joined end to end repeat their header."""
    marked = [[f"\ufeff{row[0]}", *row[1:]] for row in header]
    for row in rows:
        if row.cells in header or row.cells in marked:
            reading.doubts.append("Rows that repeat the header were left out.")
        else:
            yield row


def _within_limit(rows: Iterator[list[str]]) -> Iterator[list[str]]:
    for number, row in enumerate(rows, start=1):
        limits.check_cells(number * len(row))
        yield row


def _is_blank(row: Row) -> bool:
    return not any(row.cells)


def _titles_above_data(rows: list[Row]) -> list[Row]:
    """With no header to end them, part-filled rows are titles only if set apart from the rest."""
    contents = [row.cells for row in rows]
    start = _first_full_row(contents[:_MOST_TITLE_ROWS], contents)
    if not start:
        return []
    last, first = rows[start - 1], rows[start]
    follows_blank = first.line > last.line + 1 + "".join(last.cells).count("\n")
    return rows[:start] if follows_blank or len(last.cells) < len(first.cells) else []


def _report_titles(titles: list[Row], reading: Reading) -> None:
    if titles:
        first = next(cell for cell in titles[0].cells if cell)
        reading.doubts.append(
            f"{len(titles)} row(s) above the table were skipped, starting {first[:40]!r}: "
            f"{option('skip_rows')} sets where the table starts."
        )


def _header_position(rows: list[list[str]], layout: Layout, reading: Reading) -> int | None:
    if layout.header is False:
        return None
    searched = 1 if layout.skip_rows is not None else _MOST_TITLE_ROWS
    start = _first_full_row(rows[:searched], rows)
    for position in range(min(searched, len(rows))):
        is_lone_cell = sum(map(bool, rows[position])) == 1 and position < start
        if not is_lone_cell and _is_named_header(rows, position, layout):
            return position
    if len(rows[0]) > 1 and _with_row_names(rows[0], rows[1:]) != rows[0]:
        return 0
    if layout.header:
        return start
    sure, unsure = _header_votes(rows[start], rows[start + 1 :])
    has_header = 2 * sure + unsure > 0
    if not sure and (has_header or not unsure):
        reading.doubts.append(
            f"The row starting {rows[start][0][:40]!r} was taken as "
            f"{'column names' if has_header else 'data'}: if it is not, pass "
            f"{option('header', not has_header)}."
        )
    return start if has_header else None


def _first_full_row(candidates: list[list[str]], rows: list[list[str]]) -> int:
    """Titles and export notes fill fewer cells than the table under them."""
    usual = statistics.median_high(sum(map(bool, row)) for row in rows[len(rows) // 2 :])
    enough = usual if usual <= 3 else 3
    for position, row in enumerate(candidates):
        is_under_index = len(row) >= usual and not row[0] and all(row[1:])
        if sum(map(bool, row)) >= enough or is_under_index:
            return position
    return 0


def _is_named_header(rows: list[list[str]], position: int, layout: Layout) -> bool:
    row, below = rows[position], rows[position + 1 :]
    if not names.is_plainly_header(row, layout) or any(map(cells.is_number, row[:3])):
        return False
    # "review" may be a label, and "text" a word of a long table.
    column = next(i for i, cell in enumerate(row) if names.has_text_name([cell], layout))
    under = _column(below, column)
    if position and (not under or len(_column(rows[:position], column)) > 5 or len(row) == 1):
        is_certain = bool(layout.text_columns) or names.key(row[0]) == "text"
        return len(row) == 1 and position <= 3 and is_certain
    return row[column] not in under or names.key(row[column]) == "text"


def _header_votes(row: list[str], below: list[list[str]]) -> tuple[int, int]:
    """Evidence that `row` is unlike the rows below it: the reliable kind, and the weaker."""
    numbering = row[1:] if not row[0] else row
    if len(numbering) > 2 - (not row[0]) and numbering == list(map(str, range(len(numbering)))):
        return 1, 0  # As pandas saves an array.
    sure = unsure = 0
    step = max(1, len(row) // _COLUMNS_JUDGED)
    for column in range(0, len(row), step):
        cell, under = row[column], _column(below, column)
        if cells.is_numeric(under):
            sure += 0 if cell.lower() in cells.MISSING else -1 if cells.is_number(cell) else 1
        elif cell in under:
            sure -= 1
        elif names.key(cell) in names.DOCUMENT | names.WORD | {"label", "category", "title"}:
            sure += 1
        elif cell and (words := cells.mean_words(under)) >= 2:
            unsure += 1 if cells.word_count(cell) <= min(3, words / 2) else -1
        elif cells.word_count(cell) > 3:
            unsure -= 1
    return sure, unsure


def _column(rows: list[list[str]], column: int) -> list[str]:
    return [row[column] for row in rows if column < len(row) and row[column]]


def _with_row_names(header: list[str], below: list[list[str]]) -> list[str]:
    """R's write.table leaves the row names out of the header."""
    rows = [row for row in below if any(row)]
    is_one_short = any(row[-1] for row in rows) and all(len(x) == len(header) + 1 for x in rows)
    if not is_one_short or len({row[0] for row in rows}) < len(rows):
        return header
    is_numbered = all(row[0] == str(number) for number, row in enumerate(rows, start=1))
    is_counts = all(cells.is_number(row[-1] or 0) for row in rows)
    has_own_id = names.key(header[0]) in names.DOCUMENT
    return ["", *header] if (is_counts or is_numbered) and not has_own_id else header


def _continues(previous: list[str], row: list[str], width: int) -> bool:
    if not previous or len(row) >= width or len(previous) + len(row) - 1 != width:
        return False
    return cells.word_count(row[0]) > cells.word_count(previous[0]) + 1


def _rectangular(rows: Iterator[Row], width: int, reading: Reading) -> Iterator[list[str]]:
    short_rows = first_short = 0
    previous: list[str] = []
    broken = None
    for line, row in rows:
        # A lone pair of quotes is a missing text; any other empty row is spacing.
        if not any(row) and (width > 1 or len(row) > 1):
            continue
        if broken:  # At the very end it may be a note under the table.
            raise InputError(
                f"Line {broken:,} looks like the rest of a text from the line before: put quotes "
                "around texts that span lines."
            )
        broken, previous = line if _continues(previous, row, width) else None, row
        if any(row[width:]):
            raise InputError(
                f"Line {line:,} has {len(row):,} cells where the table has {width:,}: put quotes "
                f"around texts that contain the separator, or set {option('separator')}, "
                f"{option('quote')} or {option('format', 'lines')}."
            )
        if len(row) < width:
            short_rows, first_short = short_rows + 1, first_short or line
        yield row[:width] + [""] * (width - len(row))
    if short_rows:
        reading.doubts.append(
            f"{short_rows:,} row(s) have too few cells, first at line {first_short:,}, "
            "and were filled with blanks: a text that spans lines needs quotes around it."
        )
