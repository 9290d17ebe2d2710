"""SciPy's and NumPy's .npz, MATLAB's .mat, and a store."""

import math
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import scipy.io
from scipy import sparse

from ppl_topics.corpus import checks, limits
from ppl_topics.corpus.documents import Documents
from ppl_topics.corpus.formats import triples
from ppl_topics.corpus.formats.source import Source, library_errors
from ppl_topics.corpus.formats.triples import Entries
from ppl_topics.corpus.formats.vocabulary import Words, find_vocabulary, oriented
from ppl_topics.corpus.objects import as_counted
from ppl_topics.corpus.options import option
from ppl_topics.corpus.stores.store import CorpusStore
from ppl_topics.corpus.tables import names
from ppl_topics.errors import InputError, one_of

_NPZ = "a SciPy or NumPy matrix"
_NOT_NUMBERS = ("cell", "char", "struct", "object", "function", "opaque")
_VOCABULARY_NAMES = {"vocab", "vocabulary", "words", "terms", "dictionary", "wo"}


def read_npz(source: Source) -> Iterator[Documents]:
    with library_errors(_NPZ), source.content.open("rb") as stream:
        saved = np.load(stream, allow_pickle=False)
        is_sparse = not isinstance(saved, np.ndarray) and "format" in saved and "shape" in saved
        if is_sparse:
            layout, shape = saved["format"].astype(str).item(), tuple(saved["shape"].tolist())
            limits.check_shape(max(shape), min(shape))
            in_order = layout in ("csr", "csc", "coo") and "coords" not in saved
            if in_order and source.workspace.in_pieces:
                size = saved.zip.getinfo("data.npy").file_size // 2  # An entry has a byte or more.
                yield from triples.either_way(
                    _entries(saved.zip, layout, shape), shape, size, source
                )
                return
        source.workspace.warn_whole(f"this {layout} matrix" if is_sparse else "a dense matrix")
        if is_sparse:
            matrix = sparse.load_npz(source.content)
            if matrix.format == "bsr":
                matrix.check_format(full_check=True)
        else:
            is_one = isinstance(saved, np.ndarray)
            matrix = saved if is_one else saved[_chosen(saved.files, saved.files, source)]
    yield oriented(matrix, find_vocabulary(source), source.layout, source.reading)


def _entries(archive: zipfile.ZipFile, layout: str, shape: tuple[int, int]) -> Iterator[Entries]:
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
    for first in range(0, starts[-1], triples.PIECE_ENTRIES):
        last = min(first + triples.PIECE_ENTRIES, starts[-1])
        low, high = np.searchsorted(starts, [first, last - 1], side="right")
        sizes = np.diff(starts[low - 1 : high + 1].clip(first, last))
        yield np.arange(low - 1, high, dtype=np.int32).repeat(sizes)


def _blocks(archive: zipfile.ZipFile, name: str) -> Iterator[np.ndarray]:
    with archive.open(f"{name}.npy") as stream:
        is_short = np.lib.format.read_magic(stream) == (1, 0)
        headers = np.lib.format.read_array_header_1_0, np.lib.format.read_array_header_2_0
        _, _, dtype = headers[0 if is_short else 1](stream)
        while content := stream.read(triples.PIECE_ENTRIES * dtype.itemsize):
            yield np.frombuffer(content, dtype)


def read_store(source: Source) -> Iterator[Documents]:
    store = CorpusStore(source.content)
    return map(as_counted, store.pieces() if source.workspace.in_pieces else [store.load()])


def read_mat(source: Source) -> Documents:
    with (
        library_errors("a MATLAB file"),
        source.content.open("rb") as stream,
        warnings.catch_warnings(action="ignore", category=DeprecationWarning),  # Matrix or array.
    ):
        if scipy.io.matlab.matfile_version(stream)[0] == 2:
            raise InputError("MATLAB's version 7.3 is not read: save it again with '-v7'.")
        listing = {name: (shape, kind) for name, shape, kind in scipy.io.whosmat(stream)}
        numeric = [name for name, (_, kind) in listing.items() if kind not in _NOT_NUMBERS]
        name = _chosen([n for n in numeric if min(listing[n][0]) > 1] or numeric, numeric, source)
        shape, kind = listing[name]
        limits.check_shape(max(shape), min(shape))
        if kind != "sparse":
            limits.check_cells(math.prod(shape))
        inside = None if source.layout.vocabulary is not None else _word_variable(listing, shape)
        saved = scipy.io.loadmat(stream, variable_names=[name, inside or name])
        matrix = saved[name]
        words = _cell_words(saved[inside]) if inside else None
    if inside:
        source.reading.choices["vocabulary"] = f"variable {inside}"
    return oriented(matrix, words or find_vocabulary(source), source.layout, source.reading)


def _chosen(likely: Sequence[str], possible: Sequence[str], source: Source) -> str:
    if not possible:
        raise InputError("It holds no matrix of numbers.")
    if source.layout.variable is None and len(likely) > 1:
        raise InputError(
            f"It holds several matrices: choose one of {names.listed(likely)} with "
            f"{option('variable')}."
        )
    name = one_of("variable", source.layout.variable or likely[0], possible)
    source.reading.choices["variable"] = name
    return name


def _word_variable(listing: dict[str, Any], shape: tuple[int, ...]) -> str | None:
    # By name only: strings as many as the documents may be their titles, and would transpose it.
    for name, (size, kind) in listing.items():
        is_named = names.key(name) in _VOCABULARY_NAMES or "vocab" in names.key(name)
        if is_named and kind in ("cell", "char") and math.prod(size) in shape:
            return name
    return None


def _cell_words(cell_array: np.ndarray) -> Words:
    return checks.word_list("".join(np.ravel(cell)).strip() for cell in cell_array.ravel())
