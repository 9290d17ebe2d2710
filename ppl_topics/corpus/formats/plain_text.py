"""One document a line, MALLET's lines, and a folder with one document a file."""

import re
from collections.abc import Iterator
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
    lines = dict(_filled_lines(source))
    found = Documents(texts=list(lines.values()))
    if lines and (blank := max(lines) - min(lines) + 1 - len(lines)):
        found.ids = pd.Index(list(lines), name="line")
        source.reading.doubts.append(
            f"{blank:,} blank line(s) were skipped, so the documents' ids are their line numbers."
        )
    return found


def read_mallet(source: Source) -> Documents:
    rows = []
    for number, line in _filled_lines(source):
        fields = line.split("\t", 2) if "\t" in line else line.split(maxsplit=2)
        if len(fields) < 2:
            raise InputError(f"Line {number:,} is not an id, a label and a text, as MALLET needs.")
        rows.append([field.strip() for field in [*fields, ""][:3]])
    table = pd.DataFrame(rows, columns=["id", "label", "text"], dtype=object)
    labels = values.typed(table[["label"]], source.layout, source.reading)
    return Documents(texts=list(table["text"]), ids=values.as_ids(table["id"]), metadata=labels)


def _filled_lines(source: Source) -> Iterator[tuple[int, str]]:
    with source.text() as stream:
        for number, line in enumerate(stream, start=1):
            if number > (source.layout.skip_rows or 0) and line.strip():
                yield number, line.strip()


def read_folder(folder: Path, layout: Layout, reading: Reading) -> Documents:
    """Ids are paths within the folder, and the subfolder is the label."""
    paths, skipped = _text_files(folder)
    if skipped:
        left_out = names.listed([path.relative_to(folder).as_posix() for path in skipped])
        if not paths:
            raise InputError(f"{folder} has no text files, only {left_out}: give one of them.")
        reading.doubts.append(f"Only text files were read from {folder}, not {left_out}.")
    texts = []
    for path in paths:
        with opened(path, layout, reading) as source, source.text() as stream:
            texts.append(stream.read())
    reading.choices.pop("encoding", None)  # Each file has its own.
    ids = pd.Index([storable(path.relative_to(folder).as_posix()) for path in paths], name="file")
    labels = [name.rpartition("/")[0] or None for name in ids]
    metadata = pd.DataFrame({"label": labels}) if any(labels) else None
    return Documents(texts=texts, ids=ids, metadata=metadata)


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
