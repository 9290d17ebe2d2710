"""The Corpus: word counts with their vocabulary, document ids and metadata."""

import dataclasses
import hashlib
import json
import numbers
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ppl_topics.corpus import checks
from ppl_topics.corpus.display import corpus_html
from ppl_topics.corpus.documents import Reading
from ppl_topics.corpus.frames import as_pandas
from ppl_topics.corpus.protocol import AnyCorpus, Rows
from ppl_topics.corpus.text import TextSettings
from ppl_topics.corpus.text.settings import is_vectorizer
from ppl_topics.errors import InputError, whole_number


class Corpus(AnyCorpus["Corpus"]):
    """Documents as word counts. Methods return a new corpus; treat the attributes as read-only.

    Args:
        counts: Documents x words: a SciPy sparse matrix, an array, or a DataFrame whose columns
            are the words and whose index holds the ids. It is copied.
        vocabulary: The word of each column. Without it, words are named by column number.
        metadata: A table with a row per document.
        ids: A label per document. By default the index of `counts` or `metadata`, or 0, 1, ...
        texts: The text from which each row was counted. A fit counts these again in its own way,
            so that it loses no word to this corpus's pruning.
        text_settings: How the counts were made.

    Attributes:
        counts: An int32 `csr_array` with sorted indices and no stored zeros.
        lengths: Tokens in each document.
        unknown_tokens: Tokens that each document lost in being matched to a fit's vocabulary.
        reading: From `read_corpus`: what it chose and what it pruned. Print it.

    Example:
        >>> corpus = pt.Corpus([[2, 0], [1, 3]], vocabulary=["rain", "snow"])
    """

    in_memory = True

    def __init__(
        self,
        counts: Any,
        vocabulary: Any = None,
        metadata: Any = None,
        ids: Any = None,
        *,
        texts: Iterable[str] | None = None,
        text_settings: TextSettings | None = None,
    ) -> None:
        counts = as_pandas(counts)
        if text_settings is None and is_vectorizer(vocabulary):
            text_settings = TextSettings.of_vectorizer(vocabulary)
        if isinstance(counts, pd.DataFrame):
            vocabulary = counts.columns if vocabulary is None else vocabulary
            ids = counts.index if ids is None and checks.is_labelled(counts) else ids
        self.counts: sparse.csr_array = checks.checked_counts(counts)
        documents, words = self.counts.shape
        if ids is None and metadata is not None:
            metadata = checks.as_frame(metadata)
            ids = metadata.index if len(metadata) == documents else None
        self.vocabulary: tuple[str, ...] = checks.checked_vocabulary(vocabulary, words)
        self.ids: pd.Index = checks.checked_ids(ids, documents)
        self.metadata: pd.DataFrame = checks.checked_metadata(metadata, self.ids)
        self.lengths: np.ndarray = self.counts.sum(axis=1, dtype=np.int32).astype(np.int64)
        self.unknown_tokens: np.ndarray = np.zeros(documents, np.int64)
        self.texts: tuple[str, ...] | None = None if texts is None else tuple(as_pandas(texts))
        self.text_settings = text_settings
        self.reading: Reading | None = None
        if self.texts is not None and len(self.texts) != documents:
            raise InputError(f"There are {len(self.texts):,} texts for {documents:,} documents.")

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of documents and of words."""
        return self.counts.shape

    @property
    def num_tokens(self) -> int:
        """The tokens of all documents together."""
        return int(self.lengths.sum())

    @property
    def word_totals(self) -> np.ndarray:
        """The tokens of each word."""
        return self.counts.sum(axis=0)

    def load(self) -> "Corpus":
        return self

    def spans(self) -> Iterator[slice]:
        yield slice(0, len(self))

    def pieces(self) -> Iterator["Corpus"]:
        yield self

    def counts_of(self, rows: Rows) -> sparse.csr_array:
        return self.counts[rows]

    def lengths_of(self, rows: Rows) -> np.ndarray:
        return self.lengths[rows]

    def fingerprint(self, context: Callable[[Any], np.ndarray]) -> str:
        digest = hashlib.sha256(json.dumps(self.vocabulary).encode())
        for array in (self.counts.indptr, self.counts.indices, self.counts.data):
            digest.update(np.ascontiguousarray(array, "<i4").data)
        digest.update(context(self.metadata).tobytes())
        return digest.hexdigest()

    def _repr_html_(self) -> str:
        return corpus_html(self.counts, self.vocabulary, self.metadata, self.texts)

    def __repr__(self) -> str:
        return (
            f"<Corpus: {len(self):,} documents, {len(self.vocabulary):,} words, "
            f"{self.num_tokens:,} tokens>"
        )

    def take(self, positions: Any) -> "Corpus":
        """Some of the documents.

        Args:
            positions: Row numbers from 0, a slice, or True or False for each document.

        Returns:
            A `Corpus` with the same vocabulary.

        Example:
            >>> recent = corpus.take(corpus.metadata["year"] >= 2000)
        """
        try:
            wanted: Any = positions if isinstance(positions, slice) else np.atleast_1d(positions)
            rows = np.arange(len(self))[wanted if np.size(wanted) else slice(0)]
        except IndexError as error:
            raise InputError(f"take needs row numbers or a mask ({error}).") from error
        taken = Corpus(
            self.counts[rows],
            self.vocabulary,
            self.metadata.iloc[rows],
            self.ids[rows],
            texts=None if self.texts is None else [self.texts[row] for row in rows],
            text_settings=self.text_settings,
        )
        taken.unknown_tokens = self.unknown_tokens[rows]
        return taken

    def split(self, fraction: float, *, seed: int = 0) -> tuple["Corpus", "Corpus"]:
        """Hold out documents at random.

        Args:
            fraction: The share of the documents to hold out.
            seed: The same seed gives the same split.

        Returns:
            The training and the test corpus, each in this corpus's order.

        Example:
            >>> train, test = corpus.split(0.2)
        """
        _check_fraction(fraction)
        if len(self) < 2:
            raise InputError("One document cannot be split by document: use split_tokens.")
        size = min(max(round(fraction * len(self)), 1), len(self) - 1)
        held_out = _generator(seed).permutation(len(self)) < size
        return self.take(~held_out), self.take(held_out)

    def split_tokens(self, fraction: float, *, seed: int = 0) -> tuple["Corpus", "Corpus"]:
        """Hold out some of each document's tokens at random.

        The share is exact to within one token. The parts keep every row, and carry no texts.

        Args:
            fraction: The share of the tokens to hold out.
            seed: The same seed gives the same split.

        Returns:
            The observed and the scored corpus, as `Fit.score` takes them.

        Example:
            >>> observed, scored = test.split_tokens(0.2)
        """
        _check_fraction(fraction)
        rng = _generator(seed)
        # Rounding at random keeps the overall share right when documents are short.
        sizes = np.floor(fraction * self.lengths + rng.random(len(self))).astype(np.int64)
        scored = self.counts.copy()
        for size, start, stop in zip(sizes, scored.indptr[:-1], scored.indptr[1:], strict=True):
            if stop > start:
                row = scored.data[start:stop]
                row[:] = rng.multivariate_hypergeometric(row, size)
        return self._with_counts(self.counts - scored), self._with_counts(scored)

    def log_counts(self) -> "Corpus":
        """Replace each count w by round(log(1 + w)), as the Replicated Softmax paper does.

        A fit to the result does the same to new documents, unless they have had it done.

        Returns:
            A `Corpus` of the new counts.

        Example:
            >>> fit = pt.fit(pt.models.rsm(), corpus.log_counts())
        """
        settings = logged_settings(self.text_settings)
        logged = self._with_counts(logged_counts(self.counts))
        logged.texts, logged.reading = self.texts, self.reading
        logged.unknown_tokens = self.unknown_tokens.copy()
        logged.text_settings = settings
        return logged

    def _with_counts(self, counts: sparse.csr_array) -> "Corpus":
        return Corpus(
            counts, self.vocabulary, self.metadata, self.ids, text_settings=self.text_settings
        )


def logged_counts(counts: sparse.csr_array) -> sparse.csr_array:
    return counts.astype(float).log1p().rint().astype(np.int32)


def logged_settings(settings: TextSettings | None) -> TextSettings:
    settings = settings or TextSettings(from_text=False)
    if settings.log_counts:
        raise InputError("These counts are already log-transformed: call log_counts once.")
    return dataclasses.replace(settings, log_counts=True)


def as_any_corpus(documents: Any) -> AnyCorpus[Corpus]:
    """A corpus or a store as it is, and anything else as counts."""
    return documents if isinstance(documents, AnyCorpus) else Corpus(documents)


def _check_fraction(fraction: float) -> None:
    if not isinstance(fraction, numbers.Real) or not 0 < fraction < 1:
        raise InputError(f"The held-out fraction must be between 0 and 1, not {fraction!r}.")


def _generator(seed: int) -> np.random.Generator:
    return np.random.default_rng(whole_number("seed", seed, minimum=0))
