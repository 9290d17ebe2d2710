"""One document a line, MALLET's lines, and a folder with one document a file."""

import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd

from ppl_topics.corpus.checks import storable
from ppl_topics.corpus.documents import Documents, Reading
from ppl_topics.corpus.formats.source import Source, opened, without_packing
from ppl_topics.corpus.options import Layout
from ppl_topics.corpus.tables import names, values
from ppl_topics.corpus.tables.pieces import Table
from ppl_topics.corpus.workspace import Workspace
from ppl_topics.errors import InputError

_TEXT_SUFFIX = re.compile(r"|\.(txt|text|md|rst|[0-9]+)", re.IGNORECASE)


def read_lines(source: Source) -> Iterator[Documents]:
    numbers = (number for number, _ in _filled_lines(source))
    if blank := sum(later - earlier - 1 for earlier, later in itertools.pairwise(numbers)):
        source.reading.doubts.append(
            f"{blank:,} blank line(s) were skipped, so the documents' ids are their line numbers."
        )
    for lines in map(dict, _batches(source)):
        ids = pd.Index(list(lines), name="line") if blank else None
        yield Documents(texts=list(lines.values()), ids=ids)


def read_mallet(source: Source) -> Iterator[Documents]:
    lines = [line for line in source.sample if line.strip()]
    is_tabbed = sum(line.count("\t") >= 2 for line in lines) > len(lines) / 2
    pieces = (_mallet_table(batch, is_tabbed) for batch in _batches(source))
    table = Table(source.workspace.kept(pieces).__iter__)
    labels = table.changed(lambda piece: piece[["label"]]).typed(source.layout, source.reading)
    for piece, ids, metadata in zip(table, table.ids(0), labels, strict=True):
        yield Documents(texts=list(piece["text"]), ids=ids, metadata=metadata)


def _mallet_table(lines: Iterable[tuple[int, str]], is_tabbed: bool) -> pd.DataFrame:
    """Any white space ends the id and the label, unless the file keeps to tabs for that."""
    rows = []
    for number, line in lines:
        fields = line.split("\t" if is_tabbed and line.count("\t") >= 2 else None, 2)
        if len(fields) < 2:
            raise InputError(f"Line {number:,} is not an id, a label and a text, as MALLET needs.")
        rows.append([field.strip() for field in [*fields, ""][:3]])
    return pd.DataFrame(rows, columns=["id", "label", "text"], dtype=object)


def _batches(source: Source) -> Iterator[list[tuple[int, str]]]:
    return source.workspace.batched(_filled_lines(source), lambda numbered: len(numbered[1]))


def _filled_lines(source: Source) -> Iterator[tuple[int, str]]:
    with source.text() as stream:
        for number, line in enumerate(stream, start=1):
            if number > (source.layout.skip_rows or 0) and line.strip():
                yield number, line.strip()


def read_folder(
    folder: Path,
    paths: list[Path],
    skipped: list[Path],
    layout: Layout,
    reading: Reading,
    space: Workspace,
) -> Iterator[Documents]:
    """Ids are paths within the folder, and the subfolder is the label."""
    if skipped:
        left_out = names.listed([path.relative_to(folder).as_posix() for path in skipped])
        if not paths:
            raise InputError(f"{folder} has no text files, only {left_out}: give one of them.")
        reading.doubts.append(f"Only text files were read from {folder}, not {left_out}.")
    has_labels = any(path.parent != folder for path in paths)
    for part in space.batched(paths, lambda path: path.stat().st_size):
        texts = [_file_text(path, layout, reading) for path in part]
        reading.choices.pop("encoding", None)  # Each file has its own.
        ids = [storable(path.relative_to(folder).as_posix()) for path in part]
        labels = pd.Series([name.rpartition("/")[0] or None for name in ids], dtype=values.TEXT)
        metadata = labels.to_frame("label") if has_labels else None
        yield Documents(texts=texts, ids=pd.Index(ids, name="file"), metadata=metadata)


def _file_text(path: Path, layout: Layout, reading: Reading) -> str:
    with opened(path, layout, reading) as source, source.text() as stream:
        return stream.read()


def text_files(folder: Path) -> tuple[list[Path], list[Path]]:
    """The files that are named as text is, and the others."""

    def refuse(error: OSError) -> None:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from error

    paths: list[Path] = []
    skipped: list[Path] = []
    for parent, subfolders, files in folder.walk(on_error=refuse):
        subfolders[:] = [name for name in subfolders if not name.startswith((".", "__MACOSX"))]
        for path in (parent / name for name in files if not name.startswith((".", "_SUCCESS"))):
            is_text = _TEXT_SUFFIX.fullmatch(Path(without_packing(path.name)).suffix)
            (paths if is_text and path.is_file() else skipped).append(path)
    return sorted(paths), sorted(skipped)
