"""`store_corpus`: from anything that `read_corpus` reads to a store, a piece at a time.

Pruning needs every document's counts, so they wait on disk until the words have been chosen.
"""

import inspect
import itertools
import os
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ppl_topics.corpus import limits
from ppl_topics.corpus import reading as whole
from ppl_topics.corpus.corpus import Corpus, logged_counts, logged_settings
from ppl_topics.corpus.counting import Counting
from ppl_topics.corpus.documents import Documents, Reading
from ppl_topics.corpus.formats.pieces import read_pieces
from ppl_topics.corpus.formats.vocabulary import given_vocabulary
from ppl_topics.corpus.objects import as_counted, read_object, vectorizer_settings
from ppl_topics.corpus.options import Layout
from ppl_topics.corpus.pruning import Pruning, Usage
from ppl_topics.corpus.stores.spool import Spool
from ppl_topics.corpus.stores.store import CorpusStore
from ppl_topics.corpus.stores.writer import StoreWriter, writing
from ppl_topics.corpus.text import TextSettings
from ppl_topics.errors import InputError
from ppl_topics.files import PathLike, atomic_write


def store_corpus(
    source: Any,
    path: PathLike,
    *,
    overwrite: bool = False,
    log_counts: bool = False,
    **options: Any,
) -> CorpusStore:
    """Write what `read_corpus(source, **options)` would give to a store, without holding it all.

    docs/large-corpora.md says which formats are read in pieces. A large file in another format is
    read whole, with a warning. A Corpus without options is written as it is.

    Args:
        path: The store to write, by custom with the suffix .h5ad. If that fails, whatever was
            there is left as it was.
        log_counts: Whether to store round(log(1 + count)), as `Corpus.log_counts` gives.
    """
    bound = inspect.signature(whole.read_corpus).bind(source, **options)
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
    whole.warn_of_doubts(reading)
    return store


def _convert(
    source: Any,
    arguments: dict[str, Any],
    log_counts: bool,
    reading: Reading,
    writer: StoreWriter,
    folder: Path,
) -> TextSettings | None:
    layout = whole.grouped(arguments)[0]
    with closing(_pieces(source, layout, reading, folder)) as pieces, Spool[Any](folder) as spool:
        if (first := next(pieces, None)) is None or not len(first):
            raise InputError("The corpus is empty: it needs at least one document.")
        counting, labels = _counting(first, arguments, reading), _Labels(writer, layout, reading)
        settings = logged_settings(counting.text_settings) if log_counts else counting.text_settings
        tally = _Tally(spool, is_alphabetical=first.counts is None and first.vocabulary is None)
        for found in itertools.chain([first], pieces):
            tally.add(*_counted(found, counting, tally.documents))
            labels.add(found)
            if found.kept_texts is not None:
                writer.add_texts(found.kept_texts)
        labels.finish()
        words, usage = tally.usage()
        keep = counting.keep(words, usage)
        vocabulary = list(itertools.compress(words, keep))
        limits.check_shape(usage.total, len(vocabulary))
        counts = (
            map(logged_counts, tally.over(vocabulary)) if log_counts else tally.over(vocabulary)
        )
        writer.finish(counts, int(usage.documents[keep].sum()), vocabulary, settings)
    return settings


def _pieces(source: Any, layout: Layout, reading: Reading, folder: Path) -> Any:
    if isinstance(source, str | os.PathLike):
        pieces = read_pieces(source, layout, reading, folder)
    else:
        is_read = isinstance(source, Documents)
        pieces = iter([source if is_read else read_object(source, layout, reading)])
    words = None
    for found in pieces:
        if words is None and whole.needs_vocabulary(layout, reading):
            words = given_vocabulary(layout, reading)
        if words is not None:
            whole.apply_vocabulary(found, words, layout, reading)
        yield found


def _counting(first: Documents, arguments: dict[str, Any], reading: Reading) -> Counting:
    layout, settings, rules = whole.grouped(arguments)
    if first.texts is not None and hasattr(layout.vocabulary, "build_analyzer"):
        settings = vectorizer_settings(layout.vocabulary)
        return Counting(first, settings, settings.stop_words, Pruning(), reading)
    return Counting(first, settings, arguments["stop_words"], rules, reading)


def _counted(found: Documents, counting: Counting, before: int) -> tuple[Any, Sequence[str]]:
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
        self._held: list[tuple[int, Any, Any]] = []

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
        whole.add_metadata(found, self._layout, self._reading)
        self._writer.add_labels(len(found), found.ids, found.metadata)


class _Tally:
    """Counts set aside, each piece over its own words, and how much every word was used."""

    def __init__(self, spool: Spool[tuple[Any, np.ndarray]], *, is_alphabetical: bool) -> None:
        self._spool, self._is_alphabetical = spool, is_alphabetical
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
        words = sorted(self._numbers) if self._is_alphabetical else list(self._numbers)
        tokens, documents = self._used[:, [self._numbers[word] for word in words]]
        return words, Usage(tokens, documents, self.documents)

    def over(self, vocabulary: Sequence[str]) -> Iterator[sparse.csr_array]:
        columns = np.full(len(self._numbers), -1, np.int32)
        columns[[self._numbers[word] for word in vocabulary]] = np.arange(len(vocabulary))
        for counts, numbers in self._spool:
            own = columns[numbers]
            kept = counts if (own >= 0).all() else counts[:, own >= 0]
            parts = kept.data, own[own >= 0][kept.indices], kept.indptr
            moved = sparse.csr_array(parts, shape=(kept.shape[0], len(vocabulary)))
            moved.sort_indices()
            yield moved
