"""Write tables in which a user's text stays text, whatever program opens them."""

import csv
import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from ppl_topics.cli import terminal
from ppl_topics.errors import InputError, one_of
from ppl_topics.files import atomic_write

if TYPE_CHECKING:
    from pandas import DataFrame

_FORMULA = re.compile(r"[\t\r\n]|\s*[-=+@＝＋－＠]")
_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_EXCEL_ROWS, _EXCEL_COLUMNS = 2**20, 2**14


def check_suffix(path: Path) -> str:
    return one_of("kind of table", path.suffix.lower(), _WRITERS)


def write(table: "DataFrame", path: Path, *, overwrite: bool) -> None:
    with atomic_write(path, overwrite=overwrite) as scratch:
        _WRITERS[check_suffix(path)](table, scratch)
    terminal.tell(f"Wrote {len(table):,} rows to {path}.")


def print_csv(table: "DataFrame", stream: IO[str]) -> None:
    _delimited(_rows(table, lambda text: terminal.printable(_inert(text))), stream, ",")
    stream.flush()


def _inert(text: str) -> str:
    """A spreadsheet takes a cell with a leading apostrophe as text."""
    return f"'{text}" if _FORMULA.match(text) else text


def _rows(table: "DataFrame", convert: Callable[[str], Any]) -> Iterator[list[Any]]:
    yield list(table.columns)
    for row in table.itertuples(index=False):
        cells = (", ".join(cell) if isinstance(cell, list) else cell for cell in row)
        yield [convert(cell) if isinstance(cell, str) else cell for cell in cells]


def _delimited(rows: Iterator[list[Any]], stream: IO[str], separator: str) -> None:
    csv.writer(stream, delimiter=separator, lineterminator="\n").writerow(next(rows))
    # All text is quoted, or a spreadsheet set to another separator could split a formula off.
    body = csv.writer(
        stream, delimiter=separator, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC
    )
    body.writerows(rows)


def _write_csv(table: "DataFrame", path: Path, separator: str = ",") -> None:
    with path.open("w", encoding="utf-8", newline="") as stream:
        _delimited(_rows(table, _inert), stream, separator)


def _write_json(table: "DataFrame", path: Path) -> None:
    path.write_text(json.dumps(table.to_dict("records")) + "\n", encoding="utf-8")


def _write_xlsx(table: "DataFrame", path: Path) -> None:
    import openpyxl

    if len(table) >= _EXCEL_ROWS or table.shape[1] > _EXCEL_COLUMNS:
        raise InputError("The table is larger than an Excel sheet can be: write .csv instead.")
    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet("topics")

    def text_cell(text: str) -> Any:
        legal = _NOT_IN_XML.sub(lambda found: ascii(found[0])[1:-1], text)
        cell = openpyxl.cell.WriteOnlyCell(sheet, legal)
        cell.data_type = "s"  # Overrules the guess that "=..." is a formula.
        return cell

    for row in _rows(table, text_cell):
        sheet.append(row)
    workbook.save(path)


_WRITERS: dict[str, Callable[["DataFrame", Path], None]] = {
    ".csv": _write_csv,
    ".tsv": lambda table, path: _write_csv(table, path, "\t"),
    ".xlsx": _write_xlsx,
    ".json": _write_json,
}
