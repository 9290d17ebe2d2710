"""Workbooks (xlsx, xls and ods) and Parquet files."""

from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
from python_calamine import CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from ppl_topics.corpus import limits, workspace
from ppl_topics.corpus.dtypes import from_arrow
from ppl_topics.corpus.formats.source import Source, library_errors
from ppl_topics.corpus.options import option
from ppl_topics.corpus.tables import names
from ppl_topics.corpus.tables.grid import Row, to_table
from ppl_topics.corpus.tables.pieces import Table, numbered
from ppl_topics.corpus.workspace import Workspace
from ppl_topics.errors import InputError, one_of

_BATCH_ROWS = 4096


def read_workbook(source: Source) -> Table:
    with library_errors("a workbook"), source.content.open("rb") as stream:
        sheet = _sheet(CalamineWorkbook.from_filelike(stream), source)
        limits.check_cells((sheet.total_height + 1) * (sheet.total_width + 1))
        lines = enumerate(sheet.to_python(skip_empty_area=False), start=1)
    skipped = source.layout.skip_rows or 0
    rows = (Row(line, list(map(_cell_text, cells))) for line, cells in lines if line > skipped)
    filled = (row for row in rows if any(row.cells))
    table = to_table(filled, source.layout, source.reading, source.workspace).whole()
    grid = table.to_numpy(object, copy=True)
    is_number = np.frompyfunc(lambda cell: isinstance(cell, _Fraction), 1, 1)(grid).astype(bool)
    grid[is_number] = list(map(float, grid[is_number]))
    return Table.of(pd.DataFrame(grid, table.index, table.columns, object))


class _Fraction(str):
    """A cell that holds a number. Unlike in the text 1.200, its point can mean only one thing."""


def _sheet(workbook: CalamineWorkbook, source: Source) -> CalamineSheet:
    if source.layout.sheet is not None:
        titles = [one_of("sheet", source.layout.sheet, workbook.sheet_names)]
    else:
        titles = [x.name for x in workbook.sheets_metadata if x.visible == SheetVisibleEnum.Visible]
    sheets = list(map(workbook.get_sheet_by_name, titles))
    used = [sheet for sheet in sheets if sheet.height] or sheets[:1]
    named = [sheet for sheet in used if _names_a_text_column(sheet, source)]
    if len(used) > 1 and len(named) == 1:
        used = named
        source.reading.doubts.append(
            f"Only the sheet {named[0].name!r}, which has a column of text, was read: "
            f"{option('sheet')} chooses another."
        )
    elif len(used) > 1:
        choices = names.listed([sheet.name for sheet in used])
        raise InputError(f"It has several sheets: choose one of {choices} with {option('sheet')}.")
    source.reading.choices["sheet"] = used[0].name
    return used[0]


def _names_a_text_column(sheet: CalamineSheet, source: Source) -> bool:
    rows = (list(map(_cell_text, row)) for row in sheet.to_python(nrows=5))
    return any(names.is_plainly_header(row, source.layout) for row in rows)


def _cell_text(value: object) -> str:
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else _Fraction(value)
    return str(value).strip()


def read_parquet(source: Source) -> Table:
    parquet = _pyarrow().parquet
    with (
        library_errors("a Parquet file"),
        parquet.ParquetFile(source.content, buffer_size=2**22, pre_buffer=False) as file,
    ):
        _check_nesting(file.schema_arrow)
        rows, columns = file.metadata.num_rows, file.metadata.num_columns
        size = sum(file.metadata.row_group(n).total_byte_size for n in range(file.num_row_groups))
        if not source.workspace.in_pieces:
            limits.check_cells(rows * columns)
            limits.check_unpacked(size, source.content.stat().st_size)
            return Table.of(_frame(file.read(use_pandas_metadata=True)), is_typed=True)
        size += workspace.CELL_BYTES * rows * columns
        batches = file.iter_batches(workspace.PIECE_BYTES * rows // (size + 1) + 1)
        tables = map(_frame, batches)
        # pandas saves a range as its ends alone, which mean nothing to a part of the table.
        index = ((file.schema_arrow.pandas_metadata or {}).get("index_columns") or [{}])[0]
        pieces = numbered(tables, **index) if isinstance(index, dict) else tables
        return Table(source.workspace.kept(pieces).__iter__, is_typed=True)


def read_parquet_folder(folder: Path, parts: list[Path], space: Workspace) -> Table:
    """One table in many files, as Spark writes it. A subfolder such as year=2024 gives a column."""
    arrow = _pyarrow()
    with library_errors("a folder of Parquet files"):
        where = {"partitioning": "hive", "partition_base_dir": folder.as_posix()}
        paths = [part.as_posix() for part in parts]
        schemas = [
            arrow.dataset.dataset(paths, **where).schema,
            *map(arrow.parquet.read_schema, paths),
        ]
        schema = arrow.unify_schemas(schemas, promote_options="permissive")
        _check_nesting(schema)
        dataset = arrow.dataset.dataset(paths, schema, **where)
        if not space.in_pieces:
            groups = (group for part in dataset.get_fragments() for group in part.row_groups)
            packed_size = sum(part.stat().st_size for part in parts)
            limits.check_unpacked(sum(group.total_byte_size for group in groups), packed_size)
            limits.check_cells(dataset.count_rows() * len(schema))
        one_at_a_time = {"batch_size": _BATCH_ROWS, "batch_readahead": 0, "fragment_readahead": 0}
        batches = dataset.to_batches(**one_at_a_time) if space.in_pieces else [dataset.to_table()]
        pieces = Table(space.kept(_frame(x) for x in batches if len(x)).__iter__, is_typed=True)
    is_numbered = all(isinstance(piece.index, pd.RangeIndex) for piece in pieces)
    return Table(lambda: numbered(pieces), is_typed=True) if is_numbered else pieces


def _check_nesting(schema: Any) -> None:
    level, depth = schema.types, 0
    while level := [kind.field(i).type for kind in level for i in range(kind.num_fields)]:
        limits.check_nesting(depth := depth + 1)


def _frame(part: Any) -> pd.DataFrame:
    """Nested fields become columns with dotted names, as in JSON."""
    arrow = _pyarrow()
    table = arrow.table(part)
    while any(map(arrow.types.is_struct, table.schema.types)):
        table = table.flatten()
    for position, field in enumerate(table.schema):
        if arrow.types.is_binary(field.type):  # Hive and Impala do not mark their strings.
            with suppress(arrow.ArrowInvalid):
                table = table.set_column(position, field.name, table[position].cast(arrow.string()))
    return from_arrow(table)


def _pyarrow() -> ModuleType:
    try:
        import pyarrow.dataset
        import pyarrow.parquet
    except ImportError as error:
        raise InputError("Reading Parquet needs one more package: pip install pyarrow.") from error
    return pyarrow
