"""One document a line, MALLET's lines, and a folder with one document a file."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import pandas as pd

from ppl_topics.corpus.checks import storable
from ppl_topics.corpus.documents import Documents, Reading
from ppl_topics.corpus.formats.source import Source, opened, without_packing
from ppl_topics.corpus.options import Layout
from ppl_topics.corpus.tables import names, values
from ppl_topics.errors import InputError

_TEXT_SUFFIX = re.compile(r"|\.(txt|text|md|rst|[0-9]+)", re.IGNORECASE)


def read_lines(source: Source) -> Documents:
    lines = dict(filled_lines(source))
    return line_documents(lines, numbered=has_blank_lines(lines, source.reading))


def has_blank_lines(filled: Iterable[int], reading: Reading) -> bool:
    """Whether these ascending line numbers have gaps, which are then reported."""
    if blank := sum(later - earlier - 1 for earlier, later in itertools.pairwise(filled)):
        reading.doubts.append(
            f"{blank:,} blank line(s) were skipped, so the documents' ids are their line numbers."
        )
    return bool(blank)


def line_documents(lines: dict[int, str], *, numbered: bool) -> Documents:
    ids = pd.Index(list(lines), name="line") if numbered else None
    return Documents(texts=list(lines.values()), ids=ids)


def read_mallet(source: Source) -> Documents:
    table = mallet_table(filled_lines(source))
    labels = values.typed(table[["label"]], source.layout, source.reading)
    return Documents(texts=list(table["text"]), ids=values.as_ids(table["id"]), metadata=labels)


def mallet_table(lines: Iterable[tuple[int, str]]) -> pd.DataFrame:
    rows = []
    for number, line in lines:
        fields = line.split("\t", 2) if "\t" in line else line.split(maxsplit=2)
        if len(fields) < 2:
            raise InputError(f"Line {number:,} is not an id, a label and a text, as MALLET needs.")
        rows.append([field.strip() for field in [*fields, ""][:3]])
    return pd.DataFrame(rows, columns=["id", "label", "text"], dtype=object)


def filled_lines(source: Source) -> Iterator[tuple[int, str]]:
    with source.text() as stream:
        for number, line in enumerate(stream, start=1):
            if number > (source.layout.skip_rows or 0) and line.strip():
                yield number, line.strip()


def read_folder(folder: Path, layout: Layout, reading: Reading) -> Documents:
    """Ids are paths within the folder, and the subfolder is the label."""
    return next(folder_pieces(folder, layout, reading, lambda paths: [paths]))


def folder_pieces(
    folder: Path,
    layout: Layout,
    reading: Reading,
    divide: Callable[[list[Path]], Iterable[list[Path]]],
) -> Iterator[Documents]:
    paths, skipped = _text_files(folder)
    if skipped:
        left_out = names.listed([path.relative_to(folder).as_posix() for path in skipped])
        if not paths:
            raise InputError(f"{folder} has no text files, only {left_out}: give one of them.")
        reading.doubts.append(f"Only text files were read from {folder}, not {left_out}.")
    has_labels = any(path.parent != folder for path in paths)
    for part in divide(paths):
        texts = [_file_text(path, layout, reading) for path in part]
        reading.choices.pop("encoding", None)  # Each file has its own.
        ids = [storable(path.relative_to(folder).as_posix()) for path in part]
        labels = pd.Series([name.rpartition("/")[0] or None for name in ids], dtype=values.TEXT)
        metadata = labels.to_frame("label") if has_labels else None
        yield Documents(texts=texts, ids=pd.Index(ids, name="file"), metadata=metadata)


def _file_text(path: Path, layout: Layout, reading: Reading) -> str:
    with opened(path, layout, reading) as source, source.text() as stream:
        return stream.read()


def _text_files(folder: Path) -> tuple[list[Path], list[Path]]:
    def refuse(error: OSError) -> None:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from error

    paths: list[Path] = []
    skipped: list[Path] = []
    for parent, subfolders, files in folder.walk(on_error=refuse):
        subfolders[:] = [name for name in subfolders if not name.startswith((".", "__MACOSX"))]
        for path in (parent / name for name in files if not name.startswith(".")):
            is_text = _TEXT_SUFFIX.fullmatch(Path(without_packing(path.name)).suffix)
            (paths if is_text and path.is_file() else skipped).append(path)
    return sorted(paths), sorted(skipped)
