"""Excel workbooks and Parquet files."""

import datetime
import warnings
from collections.abc import Iterator
from typing import Any

import pandas as pd

from ppl_topics.corpus import limits
from ppl_topics.corpus.formats.source import Source, library_errors
from ppl_topics.corpus.options import option
from ppl_topics.corpus.tables import names
from ppl_topics.corpus.tables.grid import Row, to_table
from ppl_topics.errors import InputError, one_of

_EXCEL_ROWS = 2**20


def read_xlsx(source: Source) -> pd.DataFrame:
    import openpyxl  # A quarter of a second, which other formats should not pay.

    with (
        library_errors("an Excel workbook"),
        source.content.open("rb") as stream,
        warnings.catch_warnings(action="ignore"),  # About styles and charts that it drops.
    ):
        workbook = openpyxl.load_workbook(stream, read_only=True, data_only=True)
        rows = list(_rows(_sheet(workbook, source)))
    # A worksheet does not store trailing blanks, so a short row is no sign of damage.
    width = max((len(row.cells) for row in rows), default=0)
    limits.check_cells(width * len(rows))
    padded = (
        Row(line, cells + [""] * (width - len(cells)))
        for line, cells in rows
        if line > (source.layout.skip_rows or 0)
    )
    return to_table(padded, source.layout, source.reading)


def _sheet(workbook: Any, source: Source) -> Any:
    sheets = {sheet.title: sheet for sheet in workbook.worksheets}
    if source.layout.sheet is not None:
        title = one_of("sheet", source.layout.sheet, list(sheets))
    else:
        used = [
            title
            for title, sheet in sheets.items()
            if sheet.sheet_state == "visible" and next(_rows(sheet), None)
        ]
        if len(used) > 1:
            raise InputError(
                f"It has several sheets: choose one of {names.listed(used)} with {option('sheet')}."
            )
        title = (used or list(sheets))[0]
    source.reading.choices["sheet"] = title
    return sheets[title]


def _rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # Some programs declare a wrong size, which would cut rows off.
    visited = 0
    for line, row in enumerate(sheet.iter_rows(values_only=True), start=1):
        visited += len(row)
        limits.check_cells(visited)
        limits.check("A row's number", line, _EXCEL_ROWS, "the workbook is damaged")
        cells = [_cell_text(value) for value in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield Row(line, cells)


def _cell_text(value: Any) -> str:
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    # Excel writes a carriage return inside a cell in this way.
    return "" if value is None else str(value).replace("_x000D_", "").strip()


def parquet_library() -> Any:
    try:
        from pyarrow import parquet
    except ImportError as error:
        raise InputError("Reading Parquet needs one more package: pip install pyarrow.") from error
    return parquet


def read_parquet(source: Source) -> pd.DataFrame:
    parquet = parquet_library()
    with library_errors("a Parquet file"):
        declared = parquet.read_metadata(source.content)
        limits.check_cells(declared.num_rows * declared.num_columns)
        groups = map(declared.row_group, range(declared.num_row_groups))
        unpacked = sum(group.total_byte_size for group in groups)
        limits.check_unpacked(unpacked, source.content.stat().st_size)
        return pd.read_parquet(source.content)
