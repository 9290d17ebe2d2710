"""The formats by name, and reading a path as one of them."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from ppl_topics.corpus.documents import Documents, Reading
from ppl_topics.corpus.formats import arrays, pairs, plain_text, spreadsheets, triples
from ppl_topics.corpus.formats.delimited import read_delimited
from ppl_topics.corpus.formats.detection import detect_format
from ppl_topics.corpus.formats.json_records import read_json
from ppl_topics.corpus.formats.source import Source, opened
from ppl_topics.corpus.options import Layout, option
from ppl_topics.corpus.tables.kinds import KINDS, table_documents
from ppl_topics.errors import InputError, one_of
from ppl_topics.files import PathLike

_ALWAYS = {"format", "vocabulary", "metadata", "encoding", "decimal", "dayfirst"}
_TABLE = {"text", "ids", "not_words", "transpose", "first_index"}
_GRID = _TABLE | {"header", "skip_rows"}


class Format(NamedTuple):
    """A reader, which gives documents or a table, and the options that it heeds."""

    read: Callable[[Source], Documents | pd.DataFrame]
    options: set[str]


FORMATS = {
    "csv": Format(read_delimited, _GRID | {"separator", "quote"}),
    "xlsx": Format(spreadsheets.read_xlsx, _GRID | {"sheet"}),
    "parquet": Format(spreadsheets.read_parquet, _TABLE),
    "json": Format(read_json, _TABLE | {"variable"}),
    "lines": Format(plain_text.read_lines, {"skip_rows"}),
    "mallet": Format(plain_text.read_mallet, {"skip_rows"}),
    "matrix-market": Format(triples.read_matrix_market, {"transpose"}),
    "uci": Format(triples.read_uci, set()),
    "lda-c": Format(pairs.read_ldac, {"first_index"}),
    "svmlight": Format(pairs.read_svmlight, {"first_index"}),
    "npz": Format(arrays.read_npz, {"transpose", "variable"}),
    "mat": Format(arrays.read_mat, {"transpose", "variable"}),
    "h5ad": Format(arrays.read_store, set()),
}
_ALIASES = {"tsv": "csv", "jsonl": "json", "mtx": "matrix-market", "ldac": "lda-c"}


def read_path(path: PathLike, layout: Layout, reading: Reading) -> Documents:
    if folder := as_folder(path, layout, reading):
        return plain_text.read_folder(folder, layout, reading)
    with opened(path, layout, reading) as source:
        return read_source(source, format_of(source))


def as_folder(path: PathLike, layout: Layout, reading: Reading) -> Path | None:
    if not str(path):
        raise InputError("The path is empty: give a file or a folder.")
    if not _is_folder(path):
        return None
    reading.choices["format"] = "folder"
    _report_unused(layout, set(), reading)
    return Path(path).expanduser()


def format_of(source: Source) -> str:
    choices = source.reading.choices
    choices["format"] = ""  # Holds first place.
    name = choices["format"] = _stated_format(source.layout) or detect_format(source)
    _report_unused(source.layout, FORMATS[name].options, source.reading)
    return name


def read_source(source: Source, name: str) -> Documents:
    found = FORMATS[name].read(source)
    if isinstance(found, pd.DataFrame):
        return table_documents(found, source.layout, source.reading, is_typed=name == "parquet")
    if source.layout.format in KINDS:
        raise InputError(f"It is in {name} format, and not a {source.layout.format} table.")
    return found


def read_table(path: PathLike, layout: Layout, reading: Reading) -> tuple[pd.DataFrame, bool]:
    """A table of metadata, and whether its columns have types of their own."""
    own = Layout(encoding=layout.encoding, header=True)
    with opened(path, own, Reading(doubts=reading.doubts)) as source:
        name = detect_format(source)
        if name in ("lines", "mallet"):  # One label a line, as beside a matrix.
            return pd.DataFrame({"label": plain_text.read_lines(source).texts}), False
        table = FORMATS[name].read(source)
        if not isinstance(table, pd.DataFrame):
            raise InputError(f"Metadata must be a table, and this is in {name} format.")
        return table, name == "parquet"


def _is_folder(path: PathLike) -> bool:
    if "\0" in str(path) or "://" in str(path):
        raise InputError(f"{str(path)[:80]!r} is not a file on this computer: download it first.")
    try:
        return Path(path).expanduser().is_dir()
    except (OSError, RuntimeError) as error:
        raise InputError(
            f"Cannot read {str(path)[:80]!r} as a path: to read text itself, put it in a list."
        ) from error


def _stated_format(layout: Layout) -> str | None:
    if layout.format is None or layout.format in KINDS:
        return None
    return one_of("format", _ALIASES.get(layout.format, layout.format), [*FORMATS, *KINDS])


def _report_unused(layout: Layout, heeded: set[str], reading: Reading) -> None:
    for name in sorted(layout.given() - heeded - _ALWAYS):
        reading.doubts.append(
            f"{option(name)} has no effect on the {reading.choices['format']} format: "
            f"if that is the wrong format, give the right {option('format')}."
        )
