"""One document a line, and MALLET's lines."""

import itertools
from collections.abc import Iterable, Iterator

import pandas as pd

from ppl_topics.corpus.documents import Documents
from ppl_topics.corpus.formats.source import Source
from ppl_topics.corpus.tables.pieces import Table
from ppl_topics.errors import InputError


def read_lines(source: Source) -> Iterator[Documents]:
    numbers = (number for number, _ in _filled_lines(source))
    if blank := sum(later - earlier - 1 for earlier, later in itertools.pairwise(numbers)):
        source.reading.doubts.append(
            f"{blank:,} blank line(s) were skipped, so the documents' ids are their line numbers: "
            "if they separate documents of several lines, put each document on one line."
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
