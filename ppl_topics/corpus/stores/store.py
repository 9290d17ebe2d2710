"""`CorpusStore`: a corpus on disk, from which any documents can be read without the rest."""

import dataclasses
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
from scipy import sparse

from ppl_topics.checksums import CheckedFile, Checksums, DamageError
from ppl_topics.corpus import limits
from ppl_topics.corpus.corpus import Corpus
from ppl_topics.corpus.documents import Reading
from ppl_topics.corpus.protocol import AnyCorpus, Rows
from ppl_topics.corpus.pruning import removed_table
from ppl_topics.corpus.stores import columns
from ppl_topics.corpus.text import TextSettings
from ppl_topics.errors import InputError
from ppl_topics.files import PathLike

FORMAT = "ppl-topics corpus"
FORMAT_VERSION = 3  # 2 has no checksums; 1 also has no record of removed words.
SUFFIX = ".h5ad"
IDS, LENGTHS, TEXTS = "_index", "_tokens", "_text"  # in `obs`, beside the metadata
REMOVED = "uns/removed"
COUNT_TYPES = {"indptr": "<i8", "indices": "<i4", "data": "<i4"}

_PIECE_DOCUMENTS = 8192
_PIECE_TOKENS = 1_000_000
_HDF5_ERRORS = (OSError, KeyError, ValueError, TypeError, RuntimeError, SystemError)


class CorpusStore(AnyCorpus[Corpus]):
    """A corpus in a file written by `store_corpus`. It holds no document in memory.

    `fit`, `Fit.transform`, `Fit.score` and `Fit.update` take one in place of a Corpus. Where a
    method takes `rows`, they are a slice or row numbers.

    Args:
        path: The file.

    Attributes:
        shape: The numbers of documents and of words.
        num_tokens: In all the documents.
        word_totals: The tokens of each word.
        digest: Names the counts, words, ids and metadata.
        reading: From `store_corpus`: what it chose and what it pruned.

    Example:
        >>> first = pt.CorpusStore("posts.h5ad").take(slice(100))
    """

    in_memory = False

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).expanduser().absolute()
        self.reading: Reading | None = None
        self._stamp: tuple[int, ...] | None = None
        self._checksums: Checksums | None = None
        if self.path.exists() and not is_hdf5(self.path):
            raise InputError(f"{self.path} is not a store: make one from it with store_corpus.")
        with self._opened() as raw, h5py.File(raw) as file:
            header = _header(file, self.path)
            if file.attrs["format_version"] >= 3:
                raw.checksums.require()
            self._shape: tuple[int, int] = tuple(file["X"].attrs["shape"].tolist())
            self.vocabulary: tuple[str, ...] = tuple(file["var"][IDS].asstr()[:])
            self._word_totals: np.ndarray = file["var/tokens"][:]
            self.digest: str = header["digest"]
            saved = header["text_settings"]
            self.text_settings: TextSettings | None = saved and TextSettings.from_dict(saved)
            keys = {columns.name_of(file["obs"][key]): key for key in header["metadata"]}
            self.metadata = StoredMetadata(self, keys)
            self._metadata_keys: list[str] = header["metadata"]
            self._entries = len(file["X/data"])
            self._offsets = {name: _offset(file["X"][name]) for name in COUNT_TYPES}

    @property
    def shape(self) -> tuple[int, int]:
        return self._shape

    @property
    def word_totals(self) -> np.ndarray:
        return self._word_totals

    def fingerprint(self, context: Callable[[Any], np.ndarray]) -> str:
        return self.digest

    def __repr__(self) -> str:
        return (
            f"<CorpusStore {self.path.name}: {len(self):,} documents, {self.shape[1]:,} words, "
            f"{self.num_tokens:,} tokens>"
        )

    def take(self, rows: Rows) -> Corpus:
        """Read some documents into memory.

        Args:
            rows: A slice, or row numbers from 0.

        Returns:
            A `Corpus`, with their ids, metadata and texts.

        Example:
            >>> pt.CorpusStore("posts.h5ad").take([0, 5, 2])
        """
        counts, (runs, order) = self.counts(rows), self._runs(rows)
        with self._tables() as file:
            table = file["obs"]
            ids = pd.Index(columns.read_column(table[IDS], runs))[order]
            read = [columns.read_column(table[key], runs) for key in self._metadata_keys]
            texts = columns.read_array(table[TEXTS], runs)[order] if TEXTS in table else None
        metadata = pd.concat(read, axis=1).iloc[order].reset_index(drop=True) if read else None
        if metadata is not None:
            metadata.columns = pd.Index([column.name for column in read], tupleize_cols=False)
        return Corpus(
            counts, self.vocabulary, metadata, ids, texts=texts, text_settings=self.text_settings
        )

    def load(self) -> Corpus:
        limits.check("The number of tokens", self.num_tokens, limits.TOKENS, "read it in pieces")
        return self.take(slice(None))

    def removed(self) -> pd.DataFrame:
        with self._tables() as file:
            if REMOVED not in file:
                if file.attrs["format_version"] == 1:
                    raise InputError(
                        f"{self.path} is too old to list removed words: make it again."
                    )
                return removed_table(None, [])
            names = [IDS, *file[REMOVED].attrs["column-order"]]
            read = {name: columns.read_array(file[REMOVED][name], [slice(None)]) for name in names}
        return pd.DataFrame(read).set_index(IDS).rename_axis("word")

    def spans(self) -> Iterator[slice]:
        """The rows of each piece."""
        start = 0
        while start < len(self):
            ends = self.lengths(slice(start, start + _PIECE_DOCUMENTS)).cumsum()
            stop = start + max(int(np.searchsorted(ends, _PIECE_TOKENS, side="right")), 1)
            yield slice(start, stop)
            start = stop

    def lengths(self, rows: Rows) -> np.ndarray:
        """Read some documents' lengths, without their counts.

        Args:
            rows: A slice, or row numbers from 0.

        Returns:
            The number of tokens in each.

        Example:
            >>> pt.CorpusStore("posts.h5ad").lengths(slice(100))
        """
        runs, order = self._runs(rows)
        with self._tables() as file:
            return columns.read_array(file["obs"][LENGTHS], runs)[order].astype(np.int64)

    def counts(self, rows: Rows) -> sparse.csr_array:
        """Read some documents' counts alone. Neighbouring rows cost one read between them.

        Args:
            rows: A slice, or row numbers from 0.

        Returns:
            A sparse array of documents by words.

        Example:
            >>> pt.CorpusStore("posts.h5ad").counts([0, 5, 2])
        """
        runs, order = self._runs(rows)
        with self._opened() as file:
            edges = self._read(file, "indptr", [(run.start, run.stop + 1) for run in runs])
            lasts = np.cumsum([run.stop + 1 - run.start for run in runs]) - 1
            sizes = np.delete(np.diff(edges), lasts[:-1])
            if (sizes < 0).any() or edges.min() < 0 or edges.max() > self._entries:
                raise ValueError("its rows do not fit its counts")
            spans = np.stack([edges[np.append(0, lasts[:-1] + 1)], edges[lasts]], axis=1).tolist()
            data, words = (self._read(file, name, spans) for name in ("data", "indices"))
            if data.size and (data.min() < 1 or words.min() < 0 or words.max() >= self.shape[1]):
                raise ValueError("it holds impossible counts")
        limits.check("The number of counts", len(data), limits.TOKENS, "read fewer documents")
        starts = np.append(0, sizes.cumsum()).astype(np.int32)
        counts = sparse.csr_array((data, words, starts), shape=(len(sizes), self.shape[1]))
        return counts if isinstance(order, slice) else counts[order]

    counts_of, lengths_of = counts, lengths

    def _runs(self, rows: Rows) -> tuple[list[slice], slice | np.ndarray]:
        """Ascending runs that cover the rows, and where each row is in those runs."""
        if isinstance(rows, slice):
            span = range(len(self))[rows]
            if span and span.step == 1:
                return [slice(span.start, span.stop)], slice(None)
            rows = np.array(span, np.int64)
        rows = np.atleast_1d(rows)
        is_numbers = rows.ndim == 1 and rows.size and rows.dtype.kind in "iu"
        if not is_numbers or rows.min() < 0 or rows.max() >= len(self):
            raise InputError(f"Give a slice or row numbers: one or more of 0 to {len(self) - 1:,}.")
        distinct, order = np.unique(rows, return_inverse=True)
        gaps = np.flatnonzero(np.diff(distinct) > 1)
        starts, lasts = distinct[np.append(0, gaps + 1)], distinct[np.append(gaps, -1)]
        return list(map(slice, starts.tolist(), (lasts + 1).tolist())), order

    def _read(self, file: CheckedFile, name: str, spans: list[Any]) -> np.ndarray:
        """Reads the file directly: h5py takes far longer over thousands of short spans."""
        size, offset = np.dtype(COUNT_TYPES[name]).itemsize, self._offsets[name]
        values = np.empty(sum(stop - start for start, stop in spans), COUNT_TYPES[name])
        if hasattr(os, "posix_fadvise"):  # Lets the disk work on all the spans at once.
            for start, stop in spans:
                length = max((stop - start) * size, 1)  # 0 would mean the rest of the file
                os.posix_fadvise(
                    file.fileno(), offset + start * size, length, os.POSIX_FADV_WILLNEED
                )
        unfilled = values.view(np.uint8).data
        for start, stop in spans:
            file.seek(offset + start * size)
            _fill(file, unfilled[: (stop - start) * size])
            unfilled = unfilled[(stop - start) * size :]
        return values

    @contextmanager
    def _opened(self) -> Iterator[CheckedFile]:
        try:
            file = CheckedFile(self.path)
        except OSError as error:
            raise InputError(f"Cannot read {self.path}: {error.strerror}.") from error
        with file:
            status = os.fstat(file.fileno())
            stamp = status.st_size, status.st_mtime_ns
            if stamp != (self._stamp or stamp):
                raise InputError(f"{self.path} changed while it was in use: open it again.")
            self._stamp = stamp
            try:
                file.checksums = self._checksums = self._checksums or Checksums(file)
                yield file
            except InputError:
                raise
            except _HDF5_ERRORS as error:
                raise InputError(
                    f"{self.path} is cut short or damaged ({error}): make the store again."
                ) from error

    @contextmanager
    def _tables(self) -> Iterator[h5py.File]:
        with self._opened() as raw, h5py.File(raw) as file:
            yield file


@dataclasses.dataclass(frozen=True, eq=False)
class StoredMetadata:
    """The metadata of a store, or of some of its rows. A column is read when it is asked for."""

    store: CorpusStore
    keys: dict[Any, str]
    rows: np.ndarray | None = None

    @property
    def columns(self) -> pd.Index:
        return pd.Index(list(self.keys), tupleize_cols=False)

    def take(self, rows: np.ndarray) -> "StoredMetadata":
        return dataclasses.replace(self, rows=rows if self.rows is None else self.rows[rows])

    def __len__(self) -> int:
        return len(self.store if self.rows is None else self.rows)

    def __getitem__(self, name: Any) -> pd.Series:
        key = self.keys[name]
        runs, order = self.store._runs(slice(None) if self.rows is None else self.rows)
        with self.store._tables() as file:
            return columns.read_column(file["obs"][key], runs).iloc[order].reset_index(drop=True)


def is_hdf5(path: Path) -> bool:
    try:
        if not path.is_file():  # Looking into a pipe would use it up.
            return False
        with path.open("rb") as file:
            return file.read(4) == b"\x89HDF"
    except OSError:
        return False


def is_store(path: PathLike) -> bool:
    """Whether a file is meant as a store. Opening it finds out whether it is a sound one."""
    path = Path(os.path.expanduser(path))  # noqa: PTH111 (never raises)
    if not is_hdf5(path):
        return False
    try:
        with CheckedFile(path) as raw:
            raw.checksums = Checksums(raw)
            with h5py.File(raw) as file:
                return str(file.attrs.get("encoding-type")) == "anndata"
    except DamageError:
        return True
    except _HDF5_ERRORS:
        return path.suffix.lower() == SUFFIX


def _header(file: h5py.File, path: Path) -> dict[str, Any]:
    if str(file.attrs.get("format")) != FORMAT:
        raise InputError(
            f"{path} was not written by store_corpus, or another program saved it again. For "
            "AnnData, use pt.Corpus(data.X, data.var_names, data.obs)."
        )
    if (version := file.attrs["format_version"]) > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and this ppl-topics reads up to "
            f"{FORMAT_VERSION}: upgrade ppl-topics."
        )
    return json.loads(file.attrs["header"])


def _offset(dataset: h5py.Dataset) -> int:
    offset = dataset.id.get_offset() if dataset.size else 0
    if offset is None or dataset.dtype != COUNT_TYPES[dataset.name.rpartition("/")[2]]:
        raise ValueError("its counts were compressed or rearranged")
    return offset


def _fill(file: Any, target: memoryview) -> None:
    while target:
        if not (size := file.readinto(target)):
            raise ValueError("its counts end too soon")
        target = target[size:]
