"""The one interface between a kind of model and the layers above: how it is fitted and applied.

`chains` always holds each chain's draws of the globals.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import jax
import numpy as np
import pandas as pd

from ppl_topics.corpus import Corpus
from ppl_topics.errors import InputError
from ppl_topics.inference.effort import Effort
from ppl_topics.inference.method import Method
from ppl_topics.models.hyperparameters import Params

DOCUMENT_BLOCK = 128
SWEEPS_PER_DRAW = 4


@dataclass(frozen=True)
class Family(ABC):
    model: Any

    sums_to_one: ClassVar[bool] = True  # whether a document's vector shares its words among topics

    @property
    def depth(self) -> int:
        """How many layers of features `transform` can give."""
        return 1

    @abstractmethod
    def method(self, name: str | None) -> type[Method]:
        """The method of that name, or the default; or an error that lists the choices."""

    @abstractmethod
    def working_bytes(
        self, method: Any, shape: tuple[int, int], draw: int, chains: int
    ) -> dict[str, int]:
        """Memory beyond the kept draws, keyed by the advice that would shrink it."""

    @abstractmethod
    def profiles(self, means: Params) -> np.ndarray:
        """(chain, topic, word) distributions by which to match topics, from each chain's means."""

    @abstractmethod
    def topic_words(self, means: Params) -> tuple[np.ndarray, np.ndarray]:
        """Each word's probability in each topic, and the strength that ranks it there."""

    @abstractmethod
    def describe(self, prevalence: np.ndarray) -> dict[str, np.ndarray]:
        """The first columns of the table of topics."""

    @abstractmethod
    def transform(
        self, chains: Sequence[Params], weights: np.ndarray, corpus: Corpus, seed: int, sweeps: int
    ) -> np.ndarray:
        """Documents x topics. `weights` is each chain's share in each topic."""

    @abstractmethod
    def document_draws(
        self,
        chains: Sequence[Params],
        corpus: Corpus,
        seed: int,
        sweeps_per_draw: int = SWEEPS_PER_DRAW,
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """Blocks of (chain, draw, document, topic): each document's vector under every draw."""

    @abstractmethod
    def word_rates(
        self, chains: Sequence[Params], corpus: Corpus, seed: int, sweeps: int
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """Blocks of documents x words, in proportion to the next word's probability."""

    @abstractmethod
    def log_likelihood(
        self,
        key: jax.Array,
        chains: Sequence[Params],
        corpus: Corpus,
        train: Corpus,
        effort: Effort,
    ) -> pd.DataFrame:
        """A row per document: `log_prob`, `std_error` and `flagged`."""

    @abstractmethod
    def log_normaliser(
        self, key: jax.Array, chains: Sequence[Params], lengths: Any, train: Corpus, effort: Effort
    ) -> pd.DataFrame:
        """The estimates of log Z on which `log_likelihood` rests."""

    def layer(self, chains: Sequence[Params], corpus: Corpus, level: int) -> np.ndarray:
        """Documents x units, for a level above the topics."""
        raise NotImplementedError

    def labels(self, chains: Sequence[Params], corpus: Corpus) -> pd.DataFrame:
        raise InputError('This model has no label to predict: fit pt.models.rsm(label="column").')


def reading_key(seed: int) -> jax.Array:
    """A key that no training chain has."""
    return jax.random.fold_in(jax.random.key(seed, impl="threefry2x32"), 2**31)


def row_blocks(documents: int) -> Iterator[slice]:
    for start in range(0, documents, DOCUMENT_BLOCK):
        yield slice(start, min(start + DOCUMENT_BLOCK, documents))


def thinned_positions(stored: int, most: int) -> np.ndarray:
    """At most `most` evenly spaced draws, ending with the last."""
    stride = -(-stored // most)
    return np.arange((stored - 1) % stride, stored, stride)


def thinned(chains: Sequence[Params], most: int) -> list[Params]:
    """Each chain at its `thinned_positions`, without copying."""
    stored = len(next(iter(chains[0].values())))
    kept = slice(int(thinned_positions(stored, most)[0]), None, -(-stored // most))
    return [{name: values[kept] for name, values in chain.items()} for chain in chains]
