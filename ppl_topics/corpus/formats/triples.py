"""Matrix Market and UCI bag-of-words: a declared size, then lines of row, column and count.

SciPy's Matrix Market reader is not used because it ignores whatever follows a number, and so reads
"2.5" in an integer file, or "2,5" in any, as 2.
"""

import dataclasses
import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from ppl_topics.corpus import limits
from ppl_topics.corpus.documents import Documents
from ppl_topics.corpus.formats.source import Source
from ppl_topics.corpus.formats.vocabulary import Words, find_vocabulary, oriented
from ppl_topics.corpus.options import option
from ppl_topics.corpus.workspace import Workspace
from ppl_topics.errors import InputError

_BANNER = re.compile(
    r"%+matrixmarket\s+matrix\s+(coordinate|array)\s+"
    r"(integer|unsigned-integer|real|double|pattern)\s+(general|symmetric)"
)
_BLOCK_CHARACTERS = 2**22
PIECE_ENTRIES = 1_000_000

type Entries = tuple[np.ndarray, np.ndarray, np.ndarray]  # rows and columns from 0, and counts


class Header(NamedTuple):
    lines: int
    shape: tuple[int, int]
    entries: int | None  # None if every cell is written out
    width: int = 3  # the numbers on a line
    symmetry: str = "general"


def read_matrix_market(source: Source) -> Iterator[Documents]:
    with source.text() as stream:
        header = _matrix_market_header(stream)
        if _is_padded(source, header.lines) and not source.layout.transpose:
            header = _widened(header, find_vocabulary(source), source)
        if header.entries is not None and header.symmetry == "general":
            yield from either_way(_entries(stream, header), header.shape, header.entries, source)
            return
        source.workspace.warn_whole("a dense or symmetric matrix")
        if header.entries is None:
            matrix = _dense(stream, header.lines, header.shape, header.symmetry)
        else:
            matrix = _joined(_entries(stream, header), header.shape)
    if header.symmetry == "symmetric":
        matrix = matrix + matrix.T - sparse.diags_array(matrix.diagonal())
    yield oriented(matrix, find_vocabulary(source), source.layout, source.reading)


def _matrix_market_header(stream: IO[str]) -> Header:
    lines = _filled_lines(stream)
    banner = _BANNER.fullmatch(next(lines, (0, ""))[1].lower())
    if banner is None:
        raise InputError("Its first line does not declare a Matrix Market matrix of counts.")
    storage, field, symmetry = banner.groups()
    number, line = next(((n, text) for n, text in lines if text[0] != "%"), (0, ""))
    sizes = _sizes(line, 3 if storage == "coordinate" else 2)
    shape, entries = (sizes[0], sizes[1]), sizes[2] if storage == "coordinate" else None
    limits.check_shape(max(shape), min(shape))
    if symmetry == "symmetric" and shape[0] != shape[1]:
        raise InputError("It declares a symmetric matrix that is not square.")
    return Header(number, shape, entries, 2 if field == "pattern" else 3, symmetry)


def read_uci(source: Source) -> Iterator[Documents]:
    with source.text() as stream:
        lines = list(itertools.islice(_filled_lines(stream), 3))
        documents, width, size = _sizes(" ".join(line for _, line in lines), 3)
        limits.check_shape(documents, width)
        header, words = Header(lines[-1][0], (documents, width), size), find_vocabulary(source)
        header, start = _widened(header, words, source), 1
        for counts in _by_row(_entries(stream, header), header.shape, size, source.workspace):
            ids = pd.RangeIndex(start, start := start + counts.shape[0], name="id")
            yield Documents(counts=counts, vocabulary=words, ids=ids)


def _is_padded(source: Source, line: int) -> bool:
    """Whether the sizes on that line are padded to the width that gensim gives them."""
    sizes = "".join(source.sample[line - 1 : line]).rstrip("\n")
    return sizes.endswith(" ") and len(sizes) in (20, 50)


def _widened(header: Header, words: Words | None, source: Source) -> Header:
    """gensim declares the number of the last word that is used, which may not be the last."""
    documents, width = header.shape
    if words is None or len(words) <= width:
        return header
    if not _is_padded(source, header.lines):
        source.reading.doubts.append(
            f"The file declares {width:,} words, so the vocabulary's last {len(words) - width:,} "
            f"were taken to be unused: if it is the wrong one, give the {option('vocabulary')}."
        )
    return header._replace(shape=(documents, len(words)))


def _filled_lines(stream: IO[str]) -> Iterator[tuple[int, str]]:
    numbered = enumerate(iter(stream.readline, ""), start=1)
    return ((number, line.strip()) for number, line in numbered if line.strip())


def _sizes(line: str, wanted: int) -> list[int]:
    fields = line.split()
    if len(fields) != wanted or not all(re.fullmatch("[0-9]{1,30}", field) for field in fields):
        raise InputError(f"Its header must give {wanted} sizes, not {line[:60]!r}.")
    return list(map(int, fields))


def either_way(
    entries: Iterable[Entries], shape: tuple[int, int], size: int, source: Source
) -> Iterator[Documents]:
    """The documents, whether they are the rows or the columns."""
    words = find_vocabulary(source)
    blank = oriented(sparse.coo_array(shape), words, source.layout, source.reading)
    if source.reading.choices["documents"] == "columns":
        entries = ((columns, rows, counts) for rows, columns, counts in entries)
    for counts in _by_row(entries, blank.counts.shape, size, source.workspace):
        yield dataclasses.replace(blank, counts=counts)


def _by_row(
    entries: Iterable[Entries], shape: tuple[int, int], size: int, space: Workspace
) -> Iterator[sparse.coo_array]:
    """Deals about `size` entries, in any order, into bands of rows, and then gathers each band."""
    if not space.in_pieces:
        limits.check("The declared number of entries", size, limits.TOKENS, "use fewer documents")
        yield _joined(entries, shape)
        return
    height = max(shape[0] * PIECE_ENTRIES // max(size, 10 * shape[0], 1), 1)
    parts, spool = defaultdict(list), space.kept(list[Entries]())
    for rows, columns, counts in entries:
        order = np.argsort(rows // height, kind="stable")
        bands, firsts = np.unique(rows[order] // height, return_index=True)
        for band, chosen in zip(bands.tolist(), np.split(order, firsts)[1:], strict=True):
            parts[band].append(len(spool))
            spool.append((rows[chosen] - band * height, columns[chosen], counts[chosen]))
    for band, start in enumerate(range(0, shape[0], height)):
        yield _joined((spool[n] for n in parts[band]), (min(height, shape[0] - start), shape[1]))


def _joined(parts: Iterable[Entries], shape: tuple[int, int]) -> sparse.coo_array:
    none = np.empty(0, np.int32)
    rows, columns, counts = map(np.concatenate, zip((none, none, none), *parts, strict=True))
    return sparse.coo_array((counts, (rows, columns)), shape=shape)


def _entries(stream: IO[str], header: Header) -> Iterator[Entries]:
    shape, found = header.shape, 0
    for block in _blocks(stream, header.lines, header.width):
        place = block[:, :2]
        is_outside = ~((place >= 1) & (place <= shape) & (place == np.rint(place))).all(axis=1)
        if is_outside.any():
            row, column = place[is_outside.argmax()]
            raise InputError(
                f"The entry at row {row:.12g}, column {column:.12g} is outside the declared "
                f"{shape[0]:,} x {shape[1]:,} matrix, whose numbering starts at 1."
            )
        rows, columns = place.astype(np.int32).T - 1
        yield rows, columns, block[:, 2].copy() if header.width == 3 else np.ones(len(block))
        found += len(block)
    _check_entries(found, header.entries or 0)


def _dense(
    stream: IO[str], lines_read: int, shape: tuple[int, int], symmetry: str
) -> sparse.coo_array:
    rows, columns = shape
    limits.check_cells(rows * columns)
    values = np.concatenate([np.empty((0, 1)), *_blocks(stream, lines_read, 1)]).ravel()
    if symmetry == "general":
        _check_entries(len(values), rows * columns)
        return sparse.coo_array(values.reshape(shape, order="F"))
    _check_entries(len(values), rows * (rows + 1) // 2)
    return sparse.coo_array((values, np.triu_indices(rows)), shape=shape)


def _check_entries(found: int, declared: int) -> None:
    if found != declared:
        raise InputError(
            f"It declares {declared:,} entries but has {found:,}: it is cut short or was edited."
        )


def _blocks(stream: IO[str], lines_read: int, width: int) -> Iterator[np.ndarray]:
    while lines := stream.readlines(_BLOCK_CHARACTERS):
        block = parse_numbers(lines, width)
        if block is None:
            offset = first_fault(lines, width)
            raise InputError(
                f"Line {lines_read + offset + 1:,} should have {width} number(s), "
                f"not {lines[offset].strip()[:60]!r}."
            )
        yield block
        lines_read += len(lines)


def parse_numbers(lines: list[str], width: int, delimiter: str | None = None) -> np.ndarray | None:
    """An array of `width` columns, or None if any line is not that many numbers."""
    if not any(map(str.strip, lines)):
        return np.empty((0, width))
    try:
        block = np.loadtxt(lines, ndmin=2, comments=None, delimiter=delimiter)
    except ValueError:
        return None
    return block if block.shape[1] == width else None


def first_fault(lines: list[str], width: int, delimiter: str | None = None) -> int:
    """The position of the first line that `parse_numbers` refuses, by bisection."""
    low, high = 0, len(lines)
    while high - low > 1:
        middle = (low + high) // 2
        is_sound = parse_numbers(lines[low:middle], width, delimiter) is not None
        low, high = (middle, high) if is_sound else (low, middle)
    return low
