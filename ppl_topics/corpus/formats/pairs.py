"""LDA-C and SVMlight: a line per document, with a first field and then word:count pairs.

scikit-learn's SVMlight reader is not used because it refuses unsorted words, which both have.
"""

import dataclasses
import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from ppl_topics.corpus import limits
from ppl_topics.corpus.documents import Documents
from ppl_topics.corpus.formats.source import Source
from ppl_topics.corpus.formats.triples import first_fault, parse_numbers
from ppl_topics.corpus.formats.vocabulary import Words, find_vocabulary
from ppl_topics.corpus.options import option
from ppl_topics.corpus.tables.pieces import Table
from ppl_topics.errors import InputError

_BLOCK_CHARACTERS = 2**21
_COMMENT = re.compile(r"^\s*#|#(?!\S*[^\d\s]:\d|:\d)")  # Not in c#:2 or #tag:1.


class Lines(NamedTuple):
    heads: list[str]
    sizes: list[int]
    words: np.ndarray
    counts: np.ndarray


def read_ldac(source: Source) -> Iterator[Documents]:
    parsed = _parsed(source)
    declared = (pair for lines in parsed for pair in zip(lines.heads, lines.sizes, strict=True))
    for document, (head, size) in enumerate(declared, start=1):
        if head != str(size):
            raise InputError(
                f"Document {document:,} declares {head[:20]!r} words but has {size:,}: the file "
                f"is cut short, or needs {option('format', 'svmlight')}."
            )
    first = source.layout.first_index or 0
    words = _words(_word_range(parsed), first, find_vocabulary(source))
    return (_documents(lines, first, words) for lines in parsed)


def read_svmlight(source: Source) -> Iterator[Documents]:
    if _has_words(source):
        numbers: dict[str, int] = defaultdict(itertools.count().__next__)
        parsed, first, words = _parsed(source, numbers), 0, tuple(sorted(numbers))
        columns = np.argsort([numbers[word] for word in words]).astype(np.int32)
        renumbered = (lines._replace(words=columns[lines.words]) for lines in parsed)
    else:
        parsed = _parsed(source)
        renumbered, (first, words) = (lines for lines in parsed), _numbering(source, parsed)
    labels = Table(lambda: (pd.DataFrame({"label": x.heads}, dtype=object) for x in parsed))
    typed = labels.typed(source.layout, source.reading)
    for lines, metadata in zip(renumbered, typed, strict=True):
        yield dataclasses.replace(_documents(lines, first, words), metadata=metadata)


def _has_words(source: Source) -> bool:
    """Whether words stand before the colons, as MALLET allows. Some words may be numbers."""
    rows = filter(None, map(split_line, source.sample))
    is_number = [
        pair.partition(":")[0].lstrip("-+").isdecimal() for _, pairs in rows for pair in pairs
    ]
    return 2 * sum(is_number) < len(is_number) + bool(is_number)


def _numbering(source: Source, parsed: Iterable[Lines]) -> tuple[int, Words]:
    """The first word's number, and the words."""
    vocabulary, (lowest, highest) = find_vocabulary(source), _word_range(parsed)
    first = source.layout.first_index
    if first is None:
        first = min(lowest, 1)
        if first and vocabulary and highest < len(vocabulary):
            source.reading.doubts.append(
                "Word numbers were taken to start at 1, as SVMlight's do: if scikit-learn wrote "
                f"them, pass {option('first_index', 0)}."
            )
    source.reading.choices["first word number"] = str(first)
    return first, _words((lowest, highest), first, vocabulary)


def split_line(line: str) -> tuple[str, list[str]] | None:
    """The first field and the pairs, or None for a line without a document."""
    fields = (_COMMENT.split(line)[0] if "#" in line else line).split()
    if not fields:
        return None
    head, pairs = ("", fields) if ":" in fields[0] else (fields[0], fields[1:])
    return head, pairs[1:] if pairs and pairs[0].startswith("qid:") else pairs


def _parsed(source: Source, numbers: dict[str, int] | None = None) -> Iterable[Lines]:
    """`numbers` gives each word its number, in a file that has words."""
    space, blocks = source.workspace, _blocks(source, numbers)
    return space.kept(blocks) if space.in_pieces else [_joined(blocks)]


def _blocks(source: Source, numbers: dict[str, int] | None) -> Iterator[Lines]:
    documents = 0
    with source.text() as stream:
        while text := stream.readlines(_BLOCK_CHARACTERS):
            rows = list(filter(None, map(split_line, text)))
            sizes = [len(pairs) for _, pairs in rows]
            written = [pair for _, pairs in rows for pair in pairs]
            block = _numbers(written, sizes, documents, numbers)
            if rows:
                heads = [head for head, _ in rows]
                yield Lines(heads, sizes, block[:, 0].astype(np.int32), block[:, 1].copy())
            documents += len(rows)


def _joined(parts: Iterable[Lines]) -> Lines:
    parts = [Lines([], [], np.empty(0, np.int32), np.empty(0)), *parts]
    return Lines(
        [head for part in parts for head in part.heads],
        [size for part in parts for size in part.sizes],
        np.concatenate([part.words for part in parts]),
        np.concatenate([part.counts for part in parts]),
    )


def _numbers(
    written: list[str], sizes: list[int], documents_before: int, numbers: dict[str, int] | None
) -> np.ndarray:
    pairs = written
    if numbers is not None:
        parts = (pair.rpartition(":") for pair in written)
        pairs = [f"{numbers[word] if word else ''}:{count}" for word, _, count in parts]
    block = parse_numbers(pairs, 2, ":")
    if block is None:
        fault = first_fault(pairs, 2, ":")
    else:
        words = block[:, 0]
        is_faulty = ~((words >= 0) & (words <= limits.WORDS) & (words == np.rint(words)))
        if not is_faulty.any():
            return block
        fault = int(is_faulty.argmax())
    document = documents_before + np.searchsorted(np.cumsum(sizes), fault, side="right")
    raise InputError(
        f"Document {document + 1:,} has {written[fault][:40]!r} where word:count belongs"
        + (
            f", with a word number from 0 to the limit of {limits.WORDS:,}."
            if numbers is None
            else "."
        )
    )


def _word_range(parsed: Iterable[Lines]) -> tuple[int, int]:
    ranges = [(lines.words.min(), lines.words.max()) for lines in parsed if lines.words.size]
    return (int(np.min(ranges)), int(np.max(ranges))) if ranges else (1, -1)


def _words(used: tuple[int, int], first: int, vocabulary: Words | None) -> Words:
    lowest, last = used
    if lowest < first:
        raise InputError(f"It has a word number 0, so pass {option('first_index', 0)}.")
    if vocabulary is None:
        # The file's own numbers, so that two files agree whether or not both have a word 0.
        return tuple(map(str, range(first, last + 1)))
    if last - first >= len(vocabulary):
        raise InputError(
            f"It has word number {last:,}, but the vocabulary has {len(vocabulary):,} words, "
            f"numbered from {first}: check {option('vocabulary')} and {option('first_index')}."
        )
    return vocabulary


def _documents(lines: Lines, first: int, vocabulary: Words) -> Documents:
    starts = np.cumsum([0, *lines.sizes], dtype=np.int32)
    shape = (len(lines.sizes), len(vocabulary))
    matrix = sparse.csr_array((lines.counts, lines.words - first, starts), shape=shape)
    return Documents(counts=matrix, vocabulary=vocabulary)
