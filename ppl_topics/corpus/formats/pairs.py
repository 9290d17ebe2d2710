"""LDA-C and SVMlight: a line per document, with a first field and then word:count pairs.

scikit-learn's SVMlight reader is not used because it refuses unsorted words, which both have.
"""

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
from ppl_topics.corpus.tables import values
from ppl_topics.errors import InputError

_BLOCK_CHARACTERS = 2**21


class _Lines(NamedTuple):
    heads: list[str]
    sizes: list[int]
    words: np.ndarray
    counts: np.ndarray


def read_ldac(source: Source) -> Documents:
    lines = _parse(source)
    for document, (head, size) in enumerate(zip(lines.heads, lines.sizes, strict=True), start=1):
        if head != str(size):
            raise InputError(
                f"Document {document:,} declares {head[:20]!r} words but has {size:,}: the file "
                f"is cut short, or needs {option('format', 'svmlight')}."
            )
    return _documents(lines, source.layout.first_index or 0, find_vocabulary(source))


def read_svmlight(source: Source) -> Documents:
    lines = _parse(source)
    vocabulary = find_vocabulary(source)
    first = source.layout.first_index
    if first is None:
        first = 0 if (lines.words == 0).any() else 1
        if first and vocabulary and lines.words.max(initial=0) < len(vocabulary):
            source.reading.doubts.append(
                "Word numbers were taken to start at 1, as SVMlight's do: if scikit-learn wrote "
                f"them, pass {option('first_index', 0)}."
            )
    source.reading.choices["first word number"] = str(first)
    found = _documents(lines, first, vocabulary)
    labels = pd.DataFrame({"label": lines.heads}, dtype=object)
    found.metadata = values.typed(labels, source.layout, source.reading)
    return found


def split_line(line: str) -> tuple[str, list[str]] | None:
    """The first field and the pairs, or None for a line without a document."""
    fields = line.partition("#")[0].split()
    if not fields:
        return None
    head, pairs = ("", fields) if ":" in fields[0] else (fields[0], fields[1:])
    return head, pairs[1:] if pairs and pairs[0].startswith("qid:") else pairs


def _parse(source: Source) -> _Lines:
    heads: list[str] = []
    sizes: list[int] = []
    words, counts = [np.empty(0, np.int32)], [np.empty(0)]
    with source.text() as stream:
        while lines := stream.readlines(_BLOCK_CHARACTERS):
            pairs: list[str] = []
            for head, own in filter(None, map(split_line, lines)):
                heads.append(head)
                sizes.append(len(own))
                pairs += own
            block = _numbers(pairs, sizes)
            words.append(block[:, 0].astype(np.int32))
            counts.append(block[:, 1].copy())
    return _Lines(heads, sizes, np.concatenate(words), np.concatenate(counts))


def _numbers(pairs: list[str], sizes: list[int]) -> np.ndarray:
    block = parse_numbers(pairs, 2, ":")
    if block is None:
        fault = first_fault(pairs, 2, ":")
    else:
        words = block[:, 0]
        is_faulty = ~((words >= 0) & (words <= limits.WORDS) & (words == np.rint(words)))
        if not is_faulty.any():
            return block
        fault = int(is_faulty.argmax())
    document = np.searchsorted(np.cumsum(sizes), sum(sizes) - len(pairs) + fault, side="right")
    raise InputError(
        f"Document {document + 1:,} has {pairs[fault][:40]!r} where word:count belongs, with a "
        f"word number from 0 to the limit of {limits.WORDS:,}."
    )


def _documents(lines: _Lines, first: int, vocabulary: Words | None) -> Documents:
    if lines.words.min(initial=first) < first:
        raise InputError(f"It has a word number 0, so pass {option('first_index', 0)}.")
    last = int(lines.words.max(initial=first - 1))
    if vocabulary is None:
        # The file's own numbers, so that two files agree whether or not both have a word 0.
        vocabulary = tuple(map(str, range(first, last + 1)))
    elif last - first >= len(vocabulary):
        raise InputError(
            f"It has word number {last:,}, but the vocabulary has {len(vocabulary):,} words, "
            f"numbered from {first}: check {option('vocabulary')} and {option('first_index')}."
        )
    starts = np.cumsum([0, *lines.sizes], dtype=np.int32)
    shape = (len(lines.sizes), len(vocabulary))
    matrix = sparse.csr_array((lines.counts, lines.words - first, starts), shape=shape)
    return Documents(counts=matrix, vocabulary=vocabulary)
