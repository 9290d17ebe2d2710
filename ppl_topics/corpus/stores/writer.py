"""Writes a store: first the documents' ids, metadata and texts, and then their counts."""

import errno
import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
from scipy import sparse

from ppl_topics.checksums import append_checksums
from ppl_topics.corpus import checks
from ppl_topics.corpus.stores import columns
from ppl_topics.corpus.stores.store import (
    COUNT_TYPES,
    FORMAT,
    FORMAT_VERSION,
    IDS,
    LENGTHS,
    REMOVED,
    TEXTS,
)
from ppl_topics.corpus.text import TextSettings

_CACHE_BYTES = 4 << 20
_SPARE_BYTES = 64 << 20
_ROW_BYTES = 100  # about what an id or a cell takes


@contextmanager
def writing(path: Path) -> Iterator["StoreWriter"]:
    _require_room(path, 0)
    with h5py.File(path, "w", locking=False) as file:
        # HDF5 keeps strings in this cache, and would let it grow with the file.
        cache = file.id.get_mdc_config()
        cache.set_initial_size = True
        cache.min_size = cache.initial_size = cache.max_size = _CACHE_BYTES
        file.id.set_mdc_config(cache)
        yield StoreWriter(file)
    append_checksums(path)


def _require_room(path: Path | str, size: int) -> None:
    """HDF5 can crash when a write fails, so a full disk has to be found out beforehand."""
    if shutil.disk_usage(Path(path).parent).free < size + _SPARE_BYTES:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


class StoreWriter:
    def __init__(self, file: h5py.File) -> None:
        self._file = columns.mark(file, "anndata", "0.1.0")
        self._table = _new_table(file, "obs")
        self._metadata_keys: list[str] = []
        self._hashes: dict[str, Any] = {}
        self.documents = 0

    def add_labels(self, size: int, ids: pd.Index | None, metadata: pd.DataFrame | None) -> None:
        """Without `ids`, documents are numbered. Every piece must have the same columns."""
        if ids is None:
            ids = pd.RangeIndex(self.documents, self.documents + size)
        ids = checks.checked_ids(ids, size)
        described = 0 if metadata is None else metadata.memory_usage(deep=True).sum()
        _require_room(self._file.filename, _ROW_BYTES * size + 2 * described)
        self._add_strings(IDS, map(str, ids.tolist()))
        columns.describe(self._table[IDS], ids)
        if metadata is not None:
            self._metadata_keys = _keys(metadata.columns)
            for key, (_, column) in zip(self._metadata_keys, metadata.items(), strict=True):
                columns.append_column(self._table, key, column)
                self._hash(f"obs/{key}", _joined(map(str, column.tolist())))
        self.documents += size

    def add_texts(self, texts: Sequence[str]) -> None:
        _require_room(self._file.filename, sum(2 * len(text) + _ROW_BYTES for text in texts))
        columns.append(self._table, TEXTS, columns.strings(texts))

    def add_removed(self, table: pd.DataFrame | None) -> None:
        if table is not None and len(table):
            _require_room(self._file.filename, 3 * _ROW_BYTES * len(table))
            columns.mark(self._file.create_group("uns"), "dict", "0.1.0")
            group = _new_table(self._file, REMOVED)
            group.attrs["column-order"] = np.array(table.columns, h5py.string_dtype())
            columns.append(group, IDS, columns.strings(table.index))
            for name, cells in table.items():
                columns.append(group, name, cells.to_numpy())

    def finish(
        self,
        pieces: Iterable[sparse.csr_array],
        entries: int,
        vocabulary: Sequence[str],
        settings: TextSettings | None,
    ) -> None:
        """`pieces` are the counts of all the documents, with `entries` that are not zero."""
        rows = self.documents + len(vocabulary)
        _require_room(self._file.filename, 8 * entries + _ROW_BYTES * rows)
        totals = self._write_counts(pieces, entries, len(vocabulary))
        words = _new_table(self._file, "var")
        columns.append(words, IDS, columns.strings(vocabulary))
        columns.append(words, "tokens", totals)
        self._hash("words", _joined(vocabulary))
        own = [key for key in (LENGTHS, TEXTS) if key in self._table]
        for table, keys in ((words, ["tokens"]), (self._table, self._metadata_keys + own)):
            table.attrs["column-order"] = np.array(keys, h5py.string_dtype())
        parts = {name: part.hexdigest() for name, part in sorted(self._hashes.items())}
        header = {
            "digest": hashlib.sha256(json.dumps(parts).encode()).hexdigest(),
            "metadata": self._metadata_keys,
            "text_settings": settings and settings.to_dict(),
        }
        self._file.attrs.update(
            format=FORMAT, format_version=FORMAT_VERSION, header=json.dumps(header)
        )

    def _write_counts(
        self, pieces: Iterable[sparse.csr_array], entries: int, words: int
    ) -> np.ndarray:
        """Each array is one block of the file, so that a reader can find any part of it."""
        matrix = columns.mark(self._file.create_group("X"), "csr_matrix", "0.1.0")
        matrix.attrs["shape"] = np.array([self.documents, words], np.int64)
        for name, dtype in COUNT_TYPES.items():
            matrix.create_dataset(name, self.documents + 1 if name == "indptr" else entries, dtype)
        matrix["indptr"][0] = 0
        totals, row, entry = np.zeros(words, np.int64), 0, 0
        for counts in pieces:
            ends = counts.indptr[1:].astype(np.int64) + entry
            for name, start, values in [
                ("indptr", row + 1, ends),
                ("indices", entry, counts.indices),
                ("data", entry, counts.data),
            ]:
                values = values.astype(COUNT_TYPES[name], copy=False)
                matrix[name][start : start + len(values)] = values
                self._hash(name, values.tobytes())
            columns.append(self._table, LENGTHS, counts.sum(axis=1, dtype=np.int32))
            totals += counts.sum(axis=0, dtype=np.int32)
            row, entry = row + counts.shape[0], entry + counts.nnz
        if (row, entry) != (self.documents, entries):
            raise RuntimeError("The counts do not match the documents that were declared.")
        return totals

    def _add_strings(self, key: str, texts: Iterable[str]) -> None:
        cells = columns.strings(texts)
        columns.append(self._table, key, cells)
        self._hash(f"obs/{key}", _joined(cells))

    def _hash(self, name: str, content: bytes) -> None:
        self._hashes.setdefault(name, hashlib.sha256()).update(content)


def _joined(texts: Iterable[str]) -> bytes:
    return "".join(f"{text}\0" for text in texts).encode(errors="replace")


def _new_table(file: h5py.File, name: str) -> h5py.Group:
    table = columns.mark(file.create_group(name), "dataframe")
    table.attrs["_index"] = IDS
    return table


def _keys(names: Iterable[object]) -> list[str]:
    """A column's own name, unless HDF5 cannot take it or it is in use."""
    keys: list[str] = []
    for number, name in enumerate(names, start=1):
        key = checks.storable(str(name))
        is_usable = key not in ("", ".", *keys) and "/" not in key and not key.startswith("_")
        keys.append(key if is_usable else f"_column_{number}")
    return keys
