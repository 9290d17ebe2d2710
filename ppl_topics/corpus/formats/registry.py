"""The formats by name, and reading a path as one of them."""

import functools
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from ppl_topics.corpus import workspace
from ppl_topics.corpus.documents import Documents, Reading
from ppl_topics.corpus.formats import (
    arrays,
    citations,
    folders,
    pairs,
    plain_text,
    r_data,
    spreadsheets,
    statistical,
    triples,
)
from ppl_topics.corpus.formats.delimited import has_header, read_delimited
from ppl_topics.corpus.formats.detection import detect_format
from ppl_topics.corpus.formats.json_records import read_json
from ppl_topics.corpus.formats.source import Source, magic, opened, without_packing
from ppl_topics.corpus.options import Layout, option
from ppl_topics.corpus.tables.kinds import KINDS, table_documents
from ppl_topics.corpus.tables.pieces import Table
from ppl_topics.corpus.workspace import Workspace
from ppl_topics.errors import InputError, one_of
from ppl_topics.files import PathLike

_ALWAYS = {"format", "vocabulary", "metadata", "encoding", "decimal", "dayfirst"}
_TABLE = {"text", "ids", "not_words", "transpose", "first_index"}
_FILES_JUDGED = 10
_GRID = _TABLE | {"header", "skip_rows"}


class Format(NamedTuple):
    """A reader, the options that it heeds, and the suffixes of its files.

    `read` gives documents or a table. With `in_pieces` it keeps to `source.workspace`, and may give
    several sets of documents, all with the same kind of ids and of metadata.
    """

    read: Callable[[Source], Documents | Iterator[Documents] | pd.DataFrame | Table]
    options: set[str]
    suffixes: str = ""
    in_pieces: bool = False


FORMATS = {
    "csv": Format(read_delimited, _GRID | {"separator", "quote"}, "csv tsv tab psv", True),
    "xlsx": Format(spreadsheets.read_workbook, _GRID | {"sheet"}, "xlsx xls ods"),
    "parquet": Format(spreadsheets.read_parquet, _TABLE, "parquet", True),
    "json": Format(read_json, _TABLE | {"variable"}, "json jsonl ndjson", True),
    "stata": Format(statistical.read_stata, _TABLE, "dta"),
    "spss": Format(statistical.read_spss, _TABLE, "sav zsav por"),
    "sas": Format(statistical.read_sas, _TABLE, "sas7bdat xpt"),
    "r": Format(r_data.read_r, _TABLE | {"variable"}, "rds rda rdata"),
    "ris": Format(citations.READERS["ris"], _TABLE, "ris", True),
    "pubmed": Format(citations.READERS["pubmed"], _TABLE, "nbib medline", True),
    "wos": Format(citations.READERS["wos"], _TABLE, "ciw", True),
    "endnote": Format(citations.READERS["endnote"], _TABLE, "enw", True),
    "lines": Format(plain_text.read_lines, {"skip_rows"}, "", True),
    "mallet": Format(plain_text.read_mallet, {"skip_rows"}, "mallet", True),
    "matrix-market": Format(triples.read_matrix_market, {"transpose"}, "mtx mm", True),
    "uci": Format(triples.read_uci, set(), "uci", True),
    "lda-c": Format(pairs.read_ldac, {"first_index"}, "ldac lda-c blei", True),
    "svmlight": Format(pairs.read_svmlight, {"first_index"}, "svm svmlight libsvm", True),
    "npz": Format(arrays.read_npz, {"transpose", "variable"}, "npz", True),
    "mat": Format(arrays.read_mat, {"transpose", "variable"}, "mat"),
    "h5ad": Format(arrays.read_store, set(), "", True),
}


def format_by_name(file_name: str) -> str | None:
    suffix = Path(file_name).suffix.lower()[1:]
    named = (name for name, format in FORMATS.items() if suffix in format.suffixes.split())
    return next(named, "uci" if file_name.startswith("docword") else None)


def read_path(
    path: PathLike, layout: Layout, reading: Reading, space: Workspace
) -> Iterator[Documents]:
    """The documents of a file or a folder: in one piece, unless `space` asks for several."""
    if _is_folder(path):
        yield from _read_folder(Path(path).expanduser(), layout, reading, space)
        return
    with opened(path, layout, reading) as source:
        if source.content.stat().st_size > workspace.PIECE_BYTES:
            source.workspace = space
        reading.choices["format"] = ""  # Holds first place.
        name = _stated_format(layout) or detect_format(source, format_by_name(source.name))
        _note_format(name, FORMATS[name].options, layout, reading)
        found = _read(source, name)
        if isinstance(found, Table):
            found = table_documents(found, layout, reading, source.workspace)
        elif layout.format in KINDS:
            raise InputError(f"It is in {name} format, and not a {layout.format} table.")
        yield from found


def _read_folder(
    folder: Path, layout: Layout, reading: Reading, space: Workspace
) -> Iterator[Documents]:
    folders.refuse_archive(folder)
    paths = folders.files_in(folder)
    documents = folders.document_files(paths)
    proper = [path for path in documents if not folders.is_about_the_folder(path)]
    parts = [path for path in paths if path.suffix.lower() in (".parquet", ".parq", ".pq")]
    # Hive gives its files no suffix.
    if proper and os.access(proper[0], os.R_OK) and magic(proper[0])[:5] == b"PAR1\x15":
        parts, proper = proper, []
    tables = [] if layout.format == "folder" else _tables_among(paths, proper, layout)
    if parts and (len(parts) > len({*proper, *tables} - {*parts}) or layout.format == "parquet"):
        _note_format("parquet", FORMATS["parquet"].options, layout, reading)
        table = spreadsheets.read_parquet_folder(folder, parts, space)
        return table_documents(table, layout, reading, space)
    if len(tables) > len(set(proper) - set(tables)) or (tables and layout.text_columns):
        folders.report_left_out(folder, paths, tables, reading)
        read = functools.partial(_read_part, layout=layout, reading=reading, space=space)
        return folders.read_tables(folder, tables, read, layout, reading, space)
    _note_format("folder", set(), layout, reading)
    folders.report_left_out(folder, paths, documents, reading)
    return folders.read_documents(folder, documents, layout, reading, space)


def _tables_among(paths: list[Path], documents: list[Path], layout: Layout) -> list[Path]:
    """By their names, but databases also export tables and references as .txt."""
    own = [x for x in (layout.metadata, layout.vocabulary) if isinstance(x, str | os.PathLike)]
    excluded = {Path(path).expanduser().resolve() for path in own}
    formats = {path: format_by_name(without_packing(path.name)) for path in paths}
    tables = [x for x, name in formats.items() if name and FORMATS[name].options >= _TABLE]
    texts = [path for path in documents if folders.suffix(path) in ("", ".txt", ".text")]
    spread = texts[:: max(1, len(texts) // _FILES_JUDGED)]
    if all(_is_export(path, layout) for path in spread):
        tables += texts
    return sorted(path for path in tables if path.resolve() not in excluded)


def _is_export(path: Path, layout: Layout) -> bool:
    try:
        with opened(path, layout, Reading()) as source:
            name = _stated_format(layout) or detect_format(source, None)
            if name != "csv" or layout.format:
                return FORMATS[name].options >= _TABLE
            # Its header is what sets a table apart from a document with tabs in it.
            return has_header(source)
    except InputError:
        return False


def _read_part(path: Path, layout: Layout, reading: Reading, space: Workspace) -> Table:
    with opened(path, layout, reading) as source:
        if source.content.stat().st_size > workspace.PIECE_BYTES:
            source.workspace = space
        name = _stated_format(layout) or detect_format(source, format_by_name(source.name))
        _note_format(name, FORMATS[name].options, layout, reading)
        if not isinstance(table := _read(source, name), Table):
            raise InputError("The other files here are tables, and this is not: move it away.")
        return table


def _read(source: Source, name: str) -> Iterator[Documents] | Table:
    if not FORMATS[name].in_pieces:
        source.workspace.warn_whole(f"the {name} format")
        source.workspace = Workspace()
    found = FORMATS[name].read(source)
    if isinstance(found, pd.DataFrame):
        return Table.of(found)
    return iter([found]) if isinstance(found, Documents) else found


def read_table(path: PathLike, layout: Layout, reading: Reading) -> Table:
    """A table of metadata."""
    own = Layout(encoding=layout.encoding, header=True)
    with opened(path, own, reading) as source:
        name = detect_format(source, format_by_name(source.name))
        if name in ("lines", "mallet"):  # One label a line, as beside a matrix.
            return Table.of(pd.DataFrame({"label": next(plain_text.read_lines(source)).texts}))
        if not isinstance(table := _read(source, name), Table):
            raise InputError(f"Metadata must be a table, and this is in {name} format.")
        return table


def _is_folder(path: PathLike) -> bool:
    if not str(path):
        raise InputError("The path is empty: give a file or a folder.")
    if "\0" in str(path) or "://" in str(path):
        raise InputError(f"{str(path)[:80]!r} is not a file on this computer: download it first.")
    try:
        return Path(path).expanduser().is_dir()
    except (OSError, RuntimeError) as error:
        raise InputError(
            f"Cannot read {str(path)[:80]!r} as a path: to read text itself, put it in a list."
        ) from error


def _stated_format(layout: Layout) -> str | None:
    if layout.format in (None, "folder", *KINDS):
        return None
    return format_by_name(f"a.{layout.format}") or one_of(
        "format", layout.format, [*FORMATS, *KINDS, "folder"]
    )


def _note_format(name: str, heeded: set[str], layout: Layout, reading: Reading) -> None:
    reading.choices["format"] = name
    for unused in sorted(layout.given() - heeded - _ALWAYS):
        reading.doubts.append(
            f"{option(unused)} has no effect on the {name} format: "
            f"if that is the wrong format, give the right {option('format')}."
        )
