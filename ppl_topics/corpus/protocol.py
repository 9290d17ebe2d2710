"""What a corpus in memory and a store on disk both provide, so that callers need not ask which."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy import sparse

from ppl_topics.corpus.documents import Reading
from ppl_topics.corpus.pruning import removed_table
from ppl_topics.corpus.text import TextSettings
from ppl_topics.errors import InputError, whole_number

type Rows = slice | Sequence[int] | np.ndarray

_LENGTHS_AT_ONCE = 1 << 18


class AnyCorpus[InMemory](ABC):
    """A `Corpus` or a `CorpusStore`. `rows` are a slice or row numbers."""

    in_memory: ClassVar[bool]

    vocabulary: tuple[str, ...]
    text_settings: TextSettings | None
    reading: Reading | None
    metadata: Any  # has `columns`, and gives a Series for each

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """The numbers of documents and of words."""

    @property
    @abstractmethod
    def word_totals(self) -> np.ndarray:
        """The tokens of each word."""

    @property
    def num_tokens(self) -> int:
        """The tokens of all documents together."""
        return int(self.word_totals.sum())

    def __len__(self) -> int:
        return self.shape[0]

    @abstractmethod
    def take(self, rows: Rows, /) -> InMemory: ...

    @abstractmethod
    def load(self) -> InMemory:
        """Bring every document into memory.

        Returns:
            A `Corpus`: this one, if it is in memory already.

        Example:
            >>> corpus = pt.CorpusStore("posts.h5ad").load()
        """

    @abstractmethod
    def spans(self) -> Iterator[slice]:
        """The rows of each piece that is small enough to hold."""

    @abstractmethod
    def counts_of(self, rows: Rows) -> sparse.csr_array: ...

    @abstractmethod
    def lengths_of(self, rows: Rows) -> np.ndarray: ...

    def length_counts(self) -> pd.Series:
        """How many documents have each length, shortest first."""
        counts = pd.Series([], dtype=np.int64)
        for start in range(0, len(self), _LENGTHS_AT_ONCE):
            lengths = pd.Series(self.lengths_of(slice(start, start + _LENGTHS_AT_ONCE)))
            counts = counts.add(lengths.value_counts(), fill_value=0)
        return counts.sort_index().astype(np.int64)

    @abstractmethod
    def fingerprint(self, context: Callable[[Any], np.ndarray]) -> str:
        """Names the counts, the words, and what `context` reads from the metadata."""

    def removed(self) -> pd.DataFrame:
        """The words that were left out of the vocabulary, and why.

        Returns:
            A row for each word, the commonest first, up to 100,000 of them. `rule` is the option
            that removed it, and `tokens` is how often it occurred. For the rule "stem" those
            tokens were kept, and `counted_as` is the word that has them.

        Example:
            >>> pt.read_corpus(["The taxes", "A tax"], stem="english").removed()
        """
        if self.reading is None:
            raise InputError(
                "This corpus has no record of how it was read: call removed() on what read_corpus "
                "gave, before any split or take."
            )
        table = self.reading.removed_words
        return removed_table(None, []) if table is None else table.copy()

    def pieces(self) -> Iterator[InMemory]:
        """Go through every document in order.

        Returns:
            An iterator of corpora. A store gives a few thousand documents at a time.

        Example:
            >>> longest = max(piece.lengths.max() for piece in corpus.pieces())
        """
        return map(self.take, self.spans())

    def sample(self, size: int, *, seed: int = 0) -> InMemory:
        """Documents chosen at random.

        Args:
            size: How many, if there are that many.
            seed: The same seed gives the same documents.

        Returns:
            A `Corpus` in memory, in this one's order.

        Example:
            >>> few = corpus.sample(100)
        """
        return self.take(self.sample_rows(size, seed=seed))

    def sample_rows(self, size: int, *, seed: int = 0) -> np.ndarray:
        """The row numbers that `sample` takes, in order."""
        size = min(whole_number("size", size), len(self))
        rng = np.random.default_rng(whole_number("seed", seed, minimum=0))
        return np.sort(rng.choice(len(self), size, replace=False))
