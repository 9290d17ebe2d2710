"""Reads a file a piece at a time, in the formats that allow it.

All the pieces of a file have the same kind of documents, of ids and of metadata. To settle those, a
reader may first copy what it has parsed to a spool in `folder`.
"""

import itertools
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ppl_topics.corpus.documents import Documents, Reading
from ppl_topics.corpus.formats import json_records, matrix_pieces, pairs, plain_text, registry
from ppl_topics.corpus.formats.delimited import with_rows
from ppl_topics.corpus.formats.source import NotInPieces, Source, library_errors, opened
from ppl_topics.corpus.formats.spreadsheets import parquet_library
from ppl_topics.corpus.objects import as_counted
from ppl_topics.corpus.options import Layout
from ppl_topics.corpus.stores.spool import Spool
from ppl_topics.corpus.stores.store import CorpusStore
from ppl_topics.corpus.tables import kinds
from ppl_topics.corpus.tables.grid import Row, to_grid
from ppl_topics.corpus.tables.pieces import Pieces, id_reader, text_pieces, typed_pieces
from ppl_topics.errors import TopicsWarning
from ppl_topics.files import PathLike

PIECE_BYTES = 4_000_000
_CELL_BYTES = 50  # what Python spends on a string, besides its characters


def read_pieces(
    path: PathLike, layout: Layout, reading: Reading, folder: Path
) -> Iterator[Documents]:
    if files := registry.as_folder(path, layout, reading):
        yield from plain_text.folder_pieces(files, layout, reading, _by_file_size)
        return
    with opened(path, layout, reading) as source, Spool[Any](folder) as spool:
        name, size = registry.format_of(source), source.content.stat().st_size
        if size > PIECE_BYTES:
            try:
                yield from _reader(name, layout)(source, spool)
                return
            except NotInPieces as reason:
                # Now and not with the other doubts, since what follows may run out of memory.
                warnings.warn(
                    f"{source.path} ({size / 1e6:,.0f} MB) is read whole, because {reason} cannot "
                    "be read in pieces: if memory runs out, save text as CSV or JSON Lines, and "
                    "counts as a sparse Matrix Market file.",
                    TopicsWarning,
                    stacklevel=2,
                )
        yield registry.read_source(source, name)


def _reader(name: str, layout: Layout) -> Callable[[Source, Spool[Any]], Iterator[Documents]]:
    if layout.format in kinds.KINDS:
        raise NotInPieces("a table of counts")
    if name not in _READERS:
        raise NotInPieces(f"the {name} format")
    return _READERS[name]


def _batched[Item](items: Iterable[Item], size: Callable[[Item], int]) -> Iterator[list[Item]]:
    batch: list[Item] = []
    filled = 0
    for item in items:
        batch.append(item)
        if (filled := filled + size(item) + _CELL_BYTES) >= PIECE_BYTES:
            yield batch
            batch, filled = [], 0
    if batch:
        yield batch


def _by_file_size(paths: list[Path]) -> Iterator[list[Path]]:
    return _batched(paths, lambda path: path.stat().st_size)


def _line_batches(source: Source) -> Iterator[list[tuple[int, str]]]:
    return _batched(plain_text.filled_lines(source), lambda numbered: len(numbered[1]))


def _lines(source: Source, _: Spool[Any]) -> Iterator[Documents]:
    numbers = (number for number, _ in plain_text.filled_lines(source))
    numbered = plain_text.has_blank_lines(numbers, source.reading)
    for batch in _line_batches(source):
        yield plain_text.line_documents(dict(batch), numbered=numbered)


def _mallet(source: Source, spool: Spool[pd.DataFrame]) -> Iterator[Documents]:
    spool.fill(map(plain_text.mallet_table, _line_batches(source)))
    ids_of = id_reader(spool.__iter__, 0)
    labels = typed_pieces(lambda: (t[["label"]] for t in spool), source.layout, source.reading)
    for table, metadata in zip(spool, labels, strict=True):
        yield Documents(texts=list(table["text"]), ids=ids_of(table), metadata=metadata)


def _delimited(source: Source, spool: Spool[np.ndarray]) -> Iterator[Documents]:
    def set_aside(rows: Iterable[Row]) -> tuple[pd.Index, np.ndarray]:
        header, is_padding, body = to_grid(rows, source.layout, source.reading)
        batches = _batched(body, lambda row: sum(map(len, row)) + _CELL_BYTES * len(row))
        spool.fill(np.array(batch, object) for batch in batches)
        used = ~np.array(is_padding)
        for cells in () if used.all() else spool:
            used |= (cells != "").any(axis=0)
        return pd.Index(header, dtype=object)[used], used

    labels, used = with_rows(source, set_aside)

    def tables() -> Iterator[pd.DataFrame]:
        return _numbered(pd.DataFrame(x[:, used], columns=labels, dtype=object) for x in spool)

    return _table(tables, source)


def _json(source: Source, spool: Spool[list[dict[str, Any]]]) -> Iterator[Documents]:
    if not json_records.is_json_lines(source):
        raise NotInPieces("one JSON array or object")
    fields = json_records.Fields()
    for batch in _batched(json_records.json_lines(source), lambda sized: sized[0]):
        records = [json_records.as_record(value) for _, value in batch]
        fields.see(records)
        spool.append(records)
    return _table(lambda: _numbered(map(fields.table, spool)), source)


def _parquet(source: Source, spool: Spool[pd.DataFrame]) -> Iterator[Documents]:
    parquet = parquet_library()
    with (
        library_errors("a Parquet file"),
        parquet.ParquetFile(source.content, buffer_size=PIECE_BYTES, pre_buffer=False) as file,
    ):
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        size = sum(group.total_byte_size for group in groups)
        size += _CELL_BYTES * file.metadata.num_rows * file.metadata.num_columns
        batches = file.iter_batches(PIECE_BYTES * file.metadata.num_rows // (size + 1) + 1)
        tables: Iterator[pd.DataFrame] = (batch.to_pandas() for batch in batches)
        # pandas saves a range as its ends alone, which mean nothing to a part of the table.
        saved = (file.schema_arrow.pandas_metadata or {}).get("index_columns") or [{}]
        spool.fill(_numbered(tables, **saved[0]) if isinstance(saved[0], dict) else tables)
    return _table(spool.__iter__, source, is_typed=True)


def _numbered(
    tables: Iterable[pd.DataFrame], start: int = 0, step: int = 1, name: Any = None, **_: Any
) -> Iterator[pd.DataFrame]:
    for table in tables:
        stop = start + step * len(table)
        yield table.set_axis(pd.RangeIndex(start, stop, step, name=name))
        start = stop


def _table(tables: Pieces, source: Source, *, is_typed: bool = False) -> Iterator[Documents]:
    layout, reading = source.layout, source.reading
    for first in itertools.islice(tables(), 1):
        if first.empty:
            break
        if kinds.kind_of(first, layout, reading) != "text":
            raise NotInPieces("a table of counts")
        yield from text_pieces(tables, layout, reading, is_typed=is_typed)


def _ldac(source: Source, spool: Spool[pairs.Lines]) -> Iterator[Documents]:
    spool.fill(pairs.blocks(source))
    return pairs.ldac_pieces(source, spool)


def _svmlight(source: Source, spool: Spool[pairs.Lines]) -> Iterator[Documents]:
    spool.fill(pairs.blocks(source))
    return pairs.svmlight_pieces(source, spool)


def _store(source: Source, _: Spool[Any]) -> Iterator[Documents]:
    return map(as_counted, CorpusStore(source.content).pieces())


_READERS: dict[str, Callable[[Source, Spool[Any]], Iterator[Documents]]] = {
    "csv": _delimited,
    "parquet": _parquet,
    "json": _json,
    "lines": _lines,
    "mallet": _mallet,
    "matrix-market": matrix_pieces.matrix_market,
    "uci": matrix_pieces.uci,
    "lda-c": _ldac,
    "svmlight": _svmlight,
    "npz": matrix_pieces.npz,
    "h5ad": _store,
}
