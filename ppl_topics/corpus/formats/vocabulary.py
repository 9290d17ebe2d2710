"""Find and read the words of a count matrix, and with them settle which way round it is."""

import dataclasses
import os
from pathlib import Path
from typing import Any

from ppl_topics.corpus import checks
from ppl_topics.corpus.documents import Documents, Reading
from ppl_topics.corpus.formats.delimited import read_delimited
from ppl_topics.corpus.formats.json_records import json_values
from ppl_topics.corpus.formats.source import PACKED_SUFFIXES, Source, opened, without_packing
from ppl_topics.corpus.options import Layout, option
from ppl_topics.corpus.tables import cells, names
from ppl_topics.errors import InputError
from ppl_topics.files import PathLike

type Words = tuple[str, ...]


def given_vocabulary(layout: Layout, reading: Reading) -> Words | None:
    if isinstance(layout.vocabulary, str | os.PathLike):
        return read_vocabulary(layout.vocabulary, layout, reading)
    return None if layout.vocabulary is None else checks.word_list(layout.vocabulary)


def find_vocabulary(source: Source) -> Words | None:
    """The vocabulary that the user gave, or else the one beside the counts."""
    if source.layout.vocabulary is not None:
        return given_vocabulary(source.layout, source.reading)
    for name in _customary_names(without_packing(source.path.name)):
        for packing in ("", *PACKED_SUFFIXES):
            path = source.path.parent / (name + packing)
            if path != source.path and os.path.isfile(path):  # noqa: PTH113 (never raises)
                return read_vocabulary(path, source.layout, source.reading)
    source.reading.choices["vocabulary"] = "none, so words are named by number"
    return None


def vocabulary_name(counts_name: str) -> str:
    """Where UCI keeps the words of docword.NAME.txt, and gensim those of any other file."""
    if counts_name.startswith("docword"):
        return counts_name.replace("docword", "vocab", 1)
    return f"{counts_name}.vocab"


def _customary_names(name: str) -> list[str]:
    stem = Path(name).stem
    own = [f"{name}.vocab", f"{stem}.vocab", f"{stem}.vocab.txt", f"{stem}_vocab.txt"]
    gensim_dictionary = f"{stem.removesuffix('_bow')}_wordids.txt"
    return [vocabulary_name(name), *own, gensim_dictionary, "vocab.txt", "vocabulary.txt"]


def read_vocabulary(path: PathLike, layout: Layout, reading: Reading) -> Words:
    reading.choices["vocabulary"] = str(path)
    own = Reading(doubts=reading.doubts)
    with opened(path, Layout(encoding=layout.encoding), own) as source:
        if source.suffix == ".json":
            return _json_words(json_values(source))
        if source.suffix in (".csv", ".tsv"):
            return _table_words(source)
        with source.text() as stream:
            lines = [line.strip() for line in stream.read().strip().split("\n")]
        if "" in lines[1:]:
            reading.doubts.append(f"Blank lines in {path} were skipped, and are not words.")
        return _line_words([line for line in lines if line])


def _json_words(found: list[Any]) -> Words:
    content = found[0] if len(found) == 1 else found
    if isinstance(content, dict) and not all(isinstance(v, int) for v in content.values()):
        if not all(map(_is_index, content)):
            raise InputError("A JSON vocabulary is a list of words, or maps words to columns.")
        content = {int(column): word for column, word in content.items()}
    return checks.word_list(content)


def _table_words(source: Source) -> Words:
    first = names.key(source.sample[0].replace('"', "")) if source.sample else ""
    if source.sample and not any(mark in source.sample[0] for mark in ",;\t"):
        has_header = first in names.WORD | {"vocab", "vocabulary", "x", "0"}
        source = dataclasses.replace(source, layout=Layout(header=has_header))
    table = read_delimited(source).whole()
    worded = [i for i in range(table.shape[1]) if not cells.is_numeric(list(table.iloc[:, i]))]
    position = (names.named(table, names.WORD - {"wordid", "termid"}) or worded or [0])[0]
    words = list(table.iloc[:, position])
    for other in range(table.shape[1]):
        if other != position and (ordered := _in_id_order(words, list(table.iloc[:, other]))):
            return ordered
    return checks.word_list(words)


def _line_words(lines: list[str]) -> Words:
    """A word a line, alone or with numbers, as in gensim's "id, word, documents"."""
    rows = [line.split("\t") for line in lines]
    if len(rows) > 1 and _is_index(lines[0]) and len(rows[1]) == 3:
        rows = rows[1:]  # gensim starts with the number of documents.
    if rows and all(len(row) == 1 for row in rows):
        spaced = [line.split(" ") for line in lines]
        if len(rows) < 2 or any(len(row) != 2 for row in spaced):
            return checks.word_list(lines)
        first, second = map(list, zip(*spaced, strict=True))
        return _in_id_order(second, first) or _in_id_order(first, second) or checks.word_list(lines)
    if not rows or any(len(row) < 2 for row in rows):
        raise InputError("A vocabulary needs one word on each line.")
    first, second = [row[0] for row in rows], [row[1] for row in rows]
    if ordered := _in_id_order(second, first) or _in_id_order(first, second):
        return ordered
    if all(map(_is_index, first)):
        raise InputError("Its word numbers have gaps or repeats: number them 0, 1, 2, ...")
    return checks.word_list(first)


def _is_index(text: str) -> bool:
    return text.isascii() and text.isdigit() and len(text) < 10


def _in_id_order(words: list[str], ids: list[str]) -> Words | None:
    if not ids or not all(map(_is_index, ids)):
        return None
    numbers = list(map(int, ids))
    start = min(numbers)
    if start > 1 or sorted(numbers) != list(range(start, start + len(numbers))):
        return None
    return checks.word_list(word for _, word in sorted(zip(numbers, words, strict=True)))


def words_by_number(numbers: list[int], words: Words, layout: Layout) -> Words:
    possible = [0, 1] if layout.first_index is None else [layout.first_index]
    fitting = [
        first for first in possible if first <= min(numbers) <= max(numbers) < first + len(words)
    ]
    if len(fitting) != 1:
        raise InputError(
            f"The table's word numbers run from {min(numbers):,} to {max(numbers):,} and the "
            f"vocabulary has {len(words):,} words: check it, and give the first word's number "
            f"with {option('first_index')}."
        )
    return tuple(words[number - fitting[0]] for number in numbers)


def oriented(matrix: Any, words: Words | None, layout: Layout, reading: Reading) -> Documents:
    """Documents from a matrix that may be documents x words or words x documents."""
    matrix = checks.as_matrix(matrix)
    rows, columns = matrix.shape
    transpose = layout.transpose
    if transpose is None and words is not None and rows != columns:
        if len(words) not in matrix.shape:
            raise InputError(
                f"The vocabulary ({reading.choices.get('vocabulary', 'as given')}) has "
                f"{len(words):,} words but the counts are {rows:,} x {columns:,}: give the one "
                f"that belongs to them with {option('vocabulary')}."
            )
        transpose = len(words) == rows
    if transpose is None:
        reading.doubts.append(
            f"The {rows:,} rows were taken as documents and the {columns:,} columns as words: "
            f"for the reverse, pass {option('transpose', True)}."
        )
    reading.choices["documents"] = "columns" if transpose else "rows"
    return Documents(counts=matrix.T if transpose else matrix, vocabulary=words)
