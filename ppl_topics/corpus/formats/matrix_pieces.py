"""Reads a sparse matrix some documents at a time, in whatever order its entries were saved."""

import dataclasses
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
from scipy import sparse

from ppl_topics.corpus import limits
from ppl_topics.corpus.documents import Documents
from ppl_topics.corpus.formats import triples
from ppl_topics.corpus.formats.source import NotInPieces, Source, library_errors
from ppl_topics.corpus.formats.triples import Entries
from ppl_topics.corpus.formats.vocabulary import find_vocabulary, oriented
from ppl_topics.corpus.stores.spool import Spool

PIECE_ENTRIES = 1_000_000
_NPZ = "a SciPy or NumPy matrix"


def matrix_market(source: Source, spool: Spool[Entries]) -> Iterator[Documents]:
    with source.text() as stream:
        header = triples.matrix_market_header(stream)
        if header.entries is None or header.symmetry != "general":
            raise NotInPieces("a dense or symmetric matrix")
        entries = triples.entries_of(stream, header)
        yield from _either_way(entries, header.shape, header.entries, source, spool)


def uci(source: Source, spool: Spool[Entries]) -> Iterator[Documents]:
    with source.text() as stream:
        header, words, start = triples.uci_header(stream), find_vocabulary(source), 1
        entries = triples.entries_of(stream, header)
        for counts in _by_row(entries, header.shape, header.entries or 0, spool):
            ids = pd.RangeIndex(start, start := start + counts.shape[0], name="id")
            yield Documents(counts=counts, vocabulary=words, ids=ids)


def npz(source: Source, spool: Spool[Entries]) -> Iterator[Documents]:
    if not zipfile.is_zipfile(source.content):
        raise NotInPieces("a dense matrix")
    with zipfile.ZipFile(source.content) as archive:
        if not {"format.npy", "shape.npy"} <= set(archive.namelist()):
            raise NotInPieces("a dense matrix")
        with library_errors(_NPZ), np.load(source.content, allow_pickle=False) as saved:
            layout, (rows, columns) = saved["format"].astype(str).item(), saved["shape"].tolist()
            limits.check_shape(max(rows, columns), min(rows, columns))
            size = archive.getinfo("data.npy").file_size  # No entry is smaller than a byte.
        if layout not in ("csr", "csc", "coo") or "coords.npy" in archive.namelist():
            raise NotInPieces(f"this {layout} matrix")
        entries = _npz_entries(archive, layout, (rows, columns))
        yield from _either_way(entries, (rows, columns), size // 2, source, spool)


def _npz_entries(
    archive: zipfile.ZipFile, layout: str, shape: tuple[int, int]
) -> Iterator[Entries]:
    with library_errors(_NPZ):
        if layout == "coo":
            places = _blocks(archive, "row"), _blocks(archive, "col")
        else:
            major = _expanded(np.concatenate(list(_blocks(archive, "indptr"))))
            minor = _blocks(archive, "indices")
            places = (major, minor) if layout == "csr" else (minor, major)
        for rows, columns, counts in zip(*places, _blocks(archive, "data"), strict=True):
            checked = sparse.coo_array((counts, (rows, columns)), shape=shape)
            yield checked.row, checked.col, counts


def _expanded(starts: np.ndarray) -> Iterator[np.ndarray]:
    """The row of each entry, from where each row starts."""
    if starts[0] != 0 or (starts[1:] < starts[:-1]).any():
        raise ValueError("its rows are out of order")
    for first in range(0, starts[-1], PIECE_ENTRIES):
        last = min(first + PIECE_ENTRIES, starts[-1])
        low, high = np.searchsorted(starts, [first, last - 1], side="right")
        sizes = np.diff(starts[low - 1 : high + 1].clip(first, last))
        yield np.arange(low - 1, high, dtype=np.int32).repeat(sizes)


def _blocks(archive: zipfile.ZipFile, name: str) -> Iterator[np.ndarray]:
    with archive.open(f"{name}.npy") as stream:
        is_short = np.lib.format.read_magic(stream) == (1, 0)
        headers = np.lib.format.read_array_header_1_0, np.lib.format.read_array_header_2_0
        _, _, dtype = headers[0 if is_short else 1](stream)
        while content := stream.read(PIECE_ENTRIES * dtype.itemsize):
            yield np.frombuffer(content, dtype)


def _either_way(
    entries: Iterable[Entries],
    shape: tuple[int, int],
    size: int,
    source: Source,
    spool: Spool[Entries],
) -> Iterator[Documents]:
    words = find_vocabulary(source)
    blank = oriented(sparse.coo_array(shape), words, source.layout, source.reading)
    if source.reading.choices["documents"] == "columns":
        entries = ((columns, rows, counts) for rows, columns, counts in entries)
    for counts in _by_row(entries, blank.counts.shape, size, spool):
        yield dataclasses.replace(blank, counts=counts)


def _by_row(
    entries: Iterable[Entries], shape: tuple[int, int], size: int, spool: Spool[Entries]
) -> Iterator[sparse.coo_array]:
    """Deals about `size` entries into bands of rows, and then gathers each band."""
    height = max(shape[0] * PIECE_ENTRIES // max(size, 10 * shape[0], 1), 1)
    parts = defaultdict(list)
    for rows, columns, counts in entries:
        order = np.argsort(rows // height, kind="stable")
        bands, firsts = np.unique(rows[order] // height, return_index=True)
        for band, chosen in zip(bands.tolist(), np.split(order, firsts)[1:], strict=True):
            parts[band].append(len(spool))
            spool.append((rows[chosen] - band * height, columns[chosen], counts[chosen]))
    for band, start in enumerate(range(0, shape[0], height)):
        rows, columns, counts = triples.joined(spool[number] for number in parts[band])
        band_shape = min(height, shape[0] - start), shape[1]
        yield sparse.coo_array((counts, (rows, columns)), shape=band_shape)
