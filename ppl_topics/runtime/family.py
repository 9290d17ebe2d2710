"""The one interface between a kind of model and the layers above: how it is fitted and applied.

`chains` always holds each chain's draws of the globals.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import jax
import numpy as np
import pandas as pd

from ppl_topics.corpus import Corpus, CorpusStore
from ppl_topics.errors import InputError
from ppl_topics.models.base import MixtureModel
from ppl_topics.models.hyperparameters import Params
from ppl_topics.models.recognition import read_model
from ppl_topics.runtime.effort import Effort
from ppl_topics.runtime.method import Method
from ppl_topics.runtime.simulation import Simulator

DOCUMENT_BLOCK = 128
SWEEPS_PER_DRAW = 4

_TRACED_DOCUMENTS = 100
_UNUSED = 0.02  # of an even share of the tokens


class Population(NamedTuple):
    """Weighted documents under one draw. Given its row, a document's topics are independent."""

    topics: np.ndarray  # (documents, topics): the probability that each is on
    upper: list[np.ndarray]  # (documents, units) for each layer above: states or probabilities
    weights: np.ndarray  # (documents,), summing to 1
    flagged: bool = False  # whether so few have weight that averages are rough


@dataclass(frozen=True)
class Family(ABC):
    model: Any

    sums_to_one: ClassVar[bool] = True  # whether a document's vector shares its words among topics

    @property
    def depth(self) -> int:
        """How many layers of features `transform` can give."""
        return 1

    @property
    @abstractmethod
    def upper_layers(self) -> tuple[int, ...]:
        """The sizes of the layers above the topics."""

    @property
    def reads_metadata(self) -> bool:
        """Whether a document cannot be read without its metadata."""
        return False

    @property
    def relation_draws(self) -> int:
        """How many of a chain's draws it is worth making `populations` for."""
        return 25

    def stock_model(self, corpus: Corpus | CorpusStore, check: Callable[[Any], Any]) -> Any:
        """The model to fit: by default, the one whose trace equals that of the program given.

        `check` refuses a model that is too large, before tracing allocates any of it.
        """
        if isinstance(self.model, MixtureModel):
            check(self.model)
        traced = corpus.sample(_TRACED_DOCUMENTS) if isinstance(corpus, CorpusStore) else corpus
        return read_model(self.model, traced)

    @abstractmethod
    def simulator(self, rough: bool = False) -> Simulator:
        """What makes the corpora of a predictive check."""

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

    def own_words(self, probabilities: np.ndarray, strengths: np.ndarray) -> np.ndarray:
        """From `topic_words`: the distribution of the words that are owed to each topic."""
        return probabilities

    @abstractmethod
    def describe(self, prevalence: np.ndarray) -> dict[str, np.ndarray]:
        """The first columns of the table of topics."""

    @abstractmethod
    def unused(self, prevalence: np.ndarray) -> np.ndarray:
        """Which of one set of topics play no part, so that chains need not agree on them."""

    @abstractmethod
    def next_words(
        self, params: Params, vectors: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Documents x words: a draw of the words' probabilities, from one of `document_draws`."""

    def why_unrelated(self) -> str:
        """Why the model learns nothing about which topics go together; empty if it does."""
        return ""

    @abstractmethod
    def populations(
        self, key: jax.Array, chain: Params, train: Callable[[], Corpus]
    ) -> Iterator[Population]:
        """One for each of the chain's draws."""

    @abstractmethod
    def trial_normalisers(
        self, key: jax.Array, chains: Sequence[Params], train: Callable[[], Corpus]
    ) -> pd.DataFrame | None:
        """A few estimates of log Z, with `std_error` and `flagged`; None if there is no Z."""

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

    def parents(self, params: Params) -> np.ndarray:
        """Each topic's parent, or -1 at the first level."""
        raise InputError("This model's topics form no tree: for one, fit pt.models.nhdp().")


class MixtureFamily(Family):
    """Each topic is a distribution over words, at the site "topic_word", and documents mix them."""

    def profiles(self, means: Params) -> np.ndarray:
        return means["topic_word"]

    def topic_words(self, means: Params) -> tuple[np.ndarray, np.ndarray]:
        return means["topic_word"], means["topic_word"]

    def describe(self, prevalence: np.ndarray) -> dict[str, np.ndarray]:
        return {"prevalence": normalised(prevalence)}

    def unused(self, prevalence: np.ndarray) -> np.ndarray:
        return prevalence < _UNUSED / len(prevalence)

    def next_words(
        self, params: Params, vectors: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        return vectors @ params["topic_word"]


def normalised(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum(-1, keepdims=True)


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
