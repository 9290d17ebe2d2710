"""`store_corpus`: from anything that `read_corpus` reads to a store, a piece at a time.

Pruning needs every document's counts, so they wait on disk until the words have been chosen.
"""

import inspect
import itertools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ppl_topics.corpus import limits
from ppl_topics.corpus.corpus import Corpus, logged_counts, logged_settings
from ppl_topics.corpus.counting import Counting
from ppl_topics.corpus.documents import Documents, Reading
from ppl_topics.corpus.objects import as_counted
from ppl_topics.corpus.options import Layout
from ppl_topics.corpus.pruning import Usage
from ppl_topics.corpus.reading import add_metadata, read_corpus, read_pieces, warn_of_doubts
from ppl_topics.corpus.stores.store import CorpusStore
from ppl_topics.corpus.stores.writer import StoreWriter, writing
from ppl_topics.corpus.text import TextSettings
from ppl_topics.corpus.workspace import Workspace
from ppl_topics.errors import InputError, explains_memory
from ppl_topics.files import PathLike, atomic_write


@explains_memory("give CSV or JSON Lines, which are read in pieces, or lower ngrams")
def store_corpus(
    source: Any,
    path: PathLike,
    *,
    overwrite: bool = False,
    log_counts: bool = False,
    **options: Any,
) -> CorpusStore:
    """Write what `read_corpus(source, **options)` would give to a store, without holding it all.

    docs/fitting.md says which formats are read in pieces. A large file in another format is
    read whole, with a warning. A Corpus without options is written as it is.

    Args:
        source: Anything that `read_corpus` reads, or another store.
        path: The store to write, by custom with the suffix .h5ad. If that fails, whatever was
            there is left as it was.
        overwrite: Whether to replace a file that is already at `path`.
        log_counts: Whether to store round(log(1 + count)), as `Corpus.log_counts` gives.
        **options: Those of `read_corpus`.

    Returns:
        The store, open. `CorpusStore(path)` opens it again later.

    Example:
        >>> store = pt.store_corpus("posts.csv", "posts.h5ad", text="body", stem="english")
    """
    bound = inspect.signature(read_corpus).bind(source, **options)
    bound.apply_defaults()
    if isinstance(source, CorpusStore):
        source = source.path
    elif isinstance(source, Corpus) and not options:
        source = as_counted(source)
    reading = Reading()
    try:
        with atomic_write(path, overwrite=overwrite) as scratch, writing(scratch) as writer:
            settings = _convert(
                source, bound.arguments, log_counts, reading, writer, scratch.parent
            )
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    store = CorpusStore(path)
    store.reading, store.text_settings = reading, settings
    warn_of_doubts(reading)
    return store


def _convert(
    source: Any,
    arguments: dict[str, Any],
    log_counts: bool,
    reading: Reading,
    writer: StoreWriter,
    folder: Path,
) -> TextSettings | None:
    layout = Layout.of(arguments)
    with Workspace(folder) as space, closing(read_pieces(source, layout, reading, space)) as pieces:
        first = next(pieces)
        counting, labels = Counting(first, arguments, reading), _Labels(writer, layout, reading)
        everything: Iterable[Documents] = itertools.chain([first], pieces)
        if counting.seeks_phrases:
            counting.find_phrases(everything := space.kept(everything))
        if log_counts:
            logged_settings(counting.text_settings)  # It refuses counts that are logged already.
        tally = _Tally(space)
        for found in everything:
            tally.add(*_counted(found, counting, tally.documents))
            labels.add(found)
            if found.kept_texts is not None:
                writer.add_texts(found.kept_texts)
        labels.finish()
        keys, usage = tally.usage()
        columns, vocabulary = counting.choose(keys, usage)
        settings = logged_settings(counting.text_settings) if log_counts else counting.text_settings
        limits.check_shape(usage.total, len(vocabulary))
        counts = map(logged_counts, tally.over(columns)) if log_counts else tally.over(columns)
        writer.add_removed(reading.removed_words)
        writer.finish(counts, int(usage.documents[columns].sum()), vocabulary, settings)
    return settings


def _counted(
    found: Documents, counting: Counting, before: int
) -> tuple[sparse.csr_array, Sequence[str]]:
    try:
        return counting.count(found)
    except InputError as error:
        if not before:
            raise
        raise InputError(f"After the first {before:,} documents: {error}") from error


class _Labels:
    """Ids and metadata go straight to the store, unless a second table has to be joined to them."""

    def __init__(self, writer: StoreWriter, layout: Layout, reading: Reading) -> None:
        self._writer, self._layout, self._reading = writer, layout, reading
        self._held: list[tuple[int, pd.Index | None, pd.DataFrame | None]] = []

    def add(self, found: Documents) -> None:
        if self._layout.metadata is None:
            self._writer.add_labels(len(found), found.ids, found.metadata)
        else:
            self._held.append((len(found), found.ids, found.metadata))

    def finish(self) -> None:
        if not self._held:
            return
        sizes, ids, tables = zip(*self._held, strict=True)
        found = Documents(
            counts=sparse.coo_array((sum(sizes), 1)),
            ids=None if ids[0] is None else ids[0].append(list(ids[1:])),
            metadata=None if tables[0] is None else pd.concat(tables, ignore_index=True),
        )
        add_metadata(found, self._layout, self._reading)
        self._writer.add_labels(len(found), found.ids, found.metadata)


class _Tally:
    """Counts set aside, each piece over its own words, and how much every word was used."""

    def __init__(self, space: Workspace) -> None:
        self._spool = space.kept(list[tuple[sparse.csr_array, np.ndarray]]())
        self._numbers: dict[str, int] = {}
        self._used = np.zeros((2, 0), np.int64)  # tokens and documents, by number
        self.documents = 0

    def add(self, counts: sparse.csr_array, words: Sequence[str]) -> None:
        known = self._numbers
        numbers = np.array([known.setdefault(word, len(known)) for word in words], np.int32)
        if len(known) > self._used.shape[1]:
            self._used = np.pad(self._used, [(0, 0), (0, len(known))])
        usage = Usage.of(counts)
        self._used[:, numbers] += [usage.tokens, usage.documents]
        self.documents += usage.total
        self._spool.append((counts, numbers))

    def usage(self) -> tuple[list[str], Usage]:
        tokens, documents = self._used[:, : len(self._numbers)]
        return list(self._numbers), Usage(tokens, documents, self.documents)

    def over(self, chosen: np.ndarray) -> Iterator[sparse.csr_array]:
        columns = np.full(len(self._numbers), -1, np.int32)
        columns[chosen] = np.arange(len(chosen))
        for counts, numbers in self._spool:
            own = columns[numbers]
            kept = counts if (own >= 0).all() else counts[:, own >= 0]
            parts = kept.data, own[own >= 0][kept.indices], kept.indptr
            moved = sparse.csr_array(parts, shape=(kept.shape[0], len(chosen)))
            moved.sort_indices()
            yield moved
