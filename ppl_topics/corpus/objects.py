"""Recognise the Python objects that people hold documents in."""

import dataclasses
import numbers
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ppl_topics.corpus import checks, limits
from ppl_topics.corpus.corpus import Corpus
from ppl_topics.corpus.documents import Documents, Reading
from ppl_topics.corpus.dtypes import from_objects
from ppl_topics.corpus.formats.vocabulary import given_vocabulary, oriented
from ppl_topics.corpus.frames import as_pandas, flat
from ppl_topics.corpus.options import Layout
from ppl_topics.corpus.protocol import AnyCorpus
from ppl_topics.corpus.tables.kinds import table_documents
from ppl_topics.corpus.tables.pieces import Table
from ppl_topics.corpus.tables.texts import as_documents
from ppl_topics.corpus.text.settings import is_vectorizer
from ppl_topics.corpus.workspace import Workspace
from ppl_topics.errors import InputError


def read_object(source: Any, layout: Layout, reading: Reading) -> Documents:
    if isinstance(source, Documents):
        return source
    if isinstance(source, AnyCorpus):
        found = as_counted(source.load())
        if found.counted_texts is None:
            return found
        return dataclasses.replace(found, texts=found.counted_texts, counts=None, vocabulary=None)
    source = as_pandas(source)
    if isinstance(source, pd.DataFrame):
        return next(table_documents(Table.of(source, is_typed=True), layout, reading, Workspace()))
    if sparse.issparse(source) or _is_numeric_array(source):
        return _matrix_documents(source, layout, reading)
    if isinstance(source, Mapping):
        source = pd.Series(dict(source), dtype=object)
    if isinstance(source, bytes) or not isinstance(source, Iterable):
        raise InputError(
            f"Cannot read documents from a {type(source).__name__}: give a path, a DataFrame, a "
            "matrix of counts, or a list of texts or of token lists."
        )
    source = flat(source)
    found = _item_documents(list(source), getattr(source, "id2word", None), layout, reading)
    if isinstance(source, pd.Series) and checks.is_labelled(source):
        found.ids = source.index
    return found


def as_counted(corpus: Corpus) -> Documents:
    """The corpus as it is: its texts are not to be counted again."""
    return Documents(
        counts=corpus.counts,
        vocabulary=corpus.vocabulary,
        ids=corpus.ids,
        metadata=corpus.metadata.reset_index(drop=True),
        text_settings=corpus.text_settings,
        counted_texts=corpus.texts,
    )


def _is_numeric_array(source: Any) -> bool:
    return not isinstance(source, pd.Series) and (
        getattr(getattr(source, "dtype", None), "kind", "O") in "biufc"
    )


def _item_documents(items: list[Any], id2word: Any, layout: Layout, reading: Reading) -> Documents:
    if items and all(isinstance(item, Mapping) for item in items):
        records = from_objects(items)
        # Counters of words leave out the zeros.
        is_counts = all(pd.api.types.is_numeric_dtype(dtype) for dtype in records.dtypes)
        return read_object(records.fillna(0) if is_counts else records, layout, reading)
    lists = (item for item in items if isinstance(item, list | tuple | np.ndarray))
    first = next((item[0] for item in lists if len(item)), None)
    if isinstance(first, numbers.Number):
        return _matrix_documents(items, layout, reading)
    if isinstance(first, list | tuple):
        words = given_vocabulary(layout, reading)
        return _bag_documents(items, words or (checks.word_list(id2word) if id2word else None))
    if items and all(isinstance(item, numbers.Integral) for item in items):
        raise InputError("Counts must be a matrix of documents x words, not a flat list.")
    return as_documents(items)


def _matrix_documents(matrix: Any, layout: Layout, reading: Reading) -> Documents:
    # In memory, rows are documents by convention, so there is no guess to warn of.
    unwarned = Reading(choices=reading.choices)
    if is_vectorizer(layout.vocabulary) and layout.transpose is None:
        layout = dataclasses.replace(layout, transpose=False)
    return oriented(matrix, given_vocabulary(layout, reading), layout, unwarned)


def _bag_documents(bags: list[Any], words: tuple[str, ...] | None) -> Documents:
    """gensim's form: for each document, pairs of a word's number and its count."""
    try:
        pairs = np.array([pair for bag in bags for pair in bag], float)
        columns, counts = pairs.T
    except (TypeError, ValueError) as error:
        raise InputError("Each document must be a list of (word number, count) pairs.") from error
    size = limits.WORDS if words is None else len(words)
    if not ((columns >= 0) & (columns < size) & (columns == np.rint(columns))).all():
        raise InputError(f"Word numbers must run from 0 to {size - 1:,}: check the dictionary.")
    rows = np.repeat(np.arange(len(bags)), [len(bag) for bag in bags])
    shape = (len(bags), int(columns.max()) + 1 if words is None else size)
    matrix = sparse.coo_array((counts, (rows, columns.astype(int))), shape=shape)
    return Documents(counts=matrix, vocabulary=words or tuple(map(str, range(shape[1]))))
