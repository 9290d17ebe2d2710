"""Write tables in which a user's text stays text, whatever program opens them."""

import csv
import itertools
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from ppl_topics.cli import terminal
from ppl_topics.errors import InputError, one_of
from ppl_topics.files import atomic_write

if TYPE_CHECKING:
    from pandas import DataFrame

type Table = DataFrame | Iterable[DataFrame]  # pieces have the same columns, and are read once
type Rows = Iterator[list[Any]]

_FORMULA = re.compile(r"[\t\r\n]|\s*[-=+@＝＋－＠]")
_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_FOR_A_PAPER = (".tex", ".md")
_EXCEL_ROWS, _EXCEL_COLUMNS = 2**20, 2**14


def check_suffix(path: Path) -> str:
    return one_of("kind of table", path.suffix.lower(), [*_WRITERS, *_FOR_A_PAPER])


def write(table: Table, path: Path, *, overwrite: bool, digits: int | None = None) -> None:
    if check_suffix(path) in _FOR_A_PAPER or digits is not None:
        import pandas as pd

        from ppl_topics.reporting import write_table

        whole = table if isinstance(table, pd.DataFrame) else pd.concat(table)
        write_table(whole, path, digits=digits, overwrite=overwrite)
        return terminal.tell(f"Wrote {len(whole):,} rows to {path}.")
    counter = itertools.count()
    rows = (row for row, _ in zip(_rows(table), counter, strict=False))
    with atomic_write(path, overwrite=overwrite) as scratch:
        _WRITERS[check_suffix(path)](rows, scratch)
    terminal.tell(f"Wrote {next(counter) - 1:,} rows to {path}.")


def print_csv(table: Table, stream: IO[str]) -> None:
    _delimited(_cells(_rows(table), lambda text: terminal.printable(_inert(text))), stream, ",")
    stream.flush()


def records(table: Table) -> list[dict[str, Any]]:
    """For JSON, which has null where a table has NaN."""
    rows = _rows(table)
    names = next(rows)
    return [dict(zip(names, row, strict=True)) for row in rows]


def _rows(table: Table) -> Rows:
    """The names of the columns, and then each row as plain Python values."""
    from pandas import DataFrame

    for number, piece in enumerate([table] if isinstance(table, DataFrame) else table):
        if number == 0:
            yield list(piece.columns)
        for row in piece.to_dict("split", index=False)["data"]:
            yield [None if isinstance(x, float) and not math.isfinite(x) else x for x in row]


def _inert(text: str) -> str:
    """A spreadsheet takes a cell with a leading apostrophe as text."""
    return f"'{text}" if _FORMULA.match(text) else text


def _cells(rows: Rows, convert: Callable[[str], Any]) -> Rows:
    yield next(rows)
    for row in rows:
        cells = (", ".join(cell) if isinstance(cell, list) else cell for cell in row)
        yield [convert(cell) if isinstance(cell, str) else cell for cell in cells]


def _delimited(rows: Rows, stream: IO[str], separator: str) -> None:
    csv.writer(stream, delimiter=separator, lineterminator="\n").writerow(next(rows))
    # All text is quoted, or a spreadsheet set to another separator could split a formula off.
    body = csv.writer(
        stream, delimiter=separator, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC
    )
    body.writerows(rows)


def _write_csv(rows: Rows, path: Path, separator: str = ",") -> None:
    with path.open("w", encoding="utf-8", newline="") as stream:
        _delimited(_cells(rows, _inert), stream, separator)


def _write_json(rows: Rows, path: Path) -> None:
    names = next(rows)
    with path.open("w", encoding="utf-8") as stream:
        stream.write("[")
        for number, row in enumerate(rows):
            stream.write(", " * (number > 0) + json.dumps(dict(zip(names, row, strict=True))))
        stream.write("]\n")


def _write_xlsx(rows: Rows, path: Path) -> None:
    import openpyxl

    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet("topics")

    def text_cell(text: str) -> Any:
        legal = _NOT_IN_XML.sub(lambda found: ascii(found[0])[1:-1], text)
        cell = openpyxl.cell.WriteOnlyCell(sheet, legal)
        cell.data_type = "s"  # Overrules the guess that "=..." is a formula.
        return cell

    for number, row in enumerate(_cells(rows, text_cell)):
        if number >= _EXCEL_ROWS or len(row) > _EXCEL_COLUMNS:
            sheet.close()
            raise InputError("The table is larger than an Excel sheet can be: write .csv instead.")
        sheet.append(row)
    workbook.save(path)


_WRITERS: dict[str, Callable[[Rows, Path], None]] = {
    ".csv": _write_csv,
    ".tsv": lambda rows, path: _write_csv(rows, path, "\t"),
    ".xlsx": _write_xlsx,
    ".json": _write_json,
}
