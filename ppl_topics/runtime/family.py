"""What a kind of model must provide. `abilities` has what it may provide as well.

`chains` always holds each chain's draws of the globals.
"""

import functools
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import jax
import numpy as np

from ppl_topics.corpus import AnyCorpus, Corpus
from ppl_topics.errors import InputError, one_of
from ppl_topics.models.hyperparameters import Params
from ppl_topics.runtime.method import Method

DOCUMENT_BLOCK = 128
SWEEPS = 400  # spent on a new document
SWEEPS_PER_DRAW = 4

_UNUSED = 0.02  # of an even share of the tokens

type Chains = Sequence[Params]
type Blocks = Iterator[tuple[slice, np.ndarray]]  # some documents' rows, and their values


class Constructor(NamedTuple):
    """A function that makes a model. Its name is the model's in specs, flags and saved fits."""

    make: Callable[..., Any]
    title: str
    sizes: str = "topics"  # its argument for the size
    upper_shares: tuple[float, ...] = ()  # the default layers above, as shares of the topics


class Topics:
    """How to read topics off the globals. These are distributions at the site "topic_word"."""

    sums_to_one = True  # whether a document's vector shares its words among topics

    def profiles(self, means: Params) -> np.ndarray:
        """(chain, topic, word) distributions by which to match topics, from each chain's means."""
        return means["topic_word"]

    def words(self, means: Params) -> tuple[np.ndarray, np.ndarray]:
        """Each word's probability in each topic, and the strength that ranks it there."""
        return means["topic_word"], means["topic_word"]

    def own_words(self, probabilities: np.ndarray, strengths: np.ndarray) -> np.ndarray:
        """From `words`: the distribution of the words that are owed to each topic."""
        return probabilities

    def describe(self, prevalence: np.ndarray) -> dict[str, np.ndarray]:
        """The first columns of the table of topics."""
        return {"prevalence": normalised(prevalence)}

    def unused(self, prevalence: np.ndarray) -> np.ndarray:
        """Which of one set of topics play no part, so that chains need not agree on them."""
        return prevalence < _UNUSED / len(prevalence)

    def next_words(
        self, params: Params, vectors: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Documents x words: a draw of the words' probabilities, from a draw of the vectors."""
        return vectors @ params["topic_word"]


@dataclass(frozen=True)
class Family(ABC):
    model: Any

    program: ClassVar[type]  # the class of its models
    constructors: ClassVar[Sequence[Constructor]]
    methods: ClassVar[Mapping[str, type[Method]]]  # the first is the default
    topics: ClassVar[Topics] = Topics()

    def stock_model(self, corpus: AnyCorpus, check: Callable[[Any], object]) -> Any:
        """The model to fit. `check` refuses one that is too large, before any of it is made."""
        return self.model.for_corpus(corpus)

    def method(self, name: str | None) -> type[Method]:
        """The method of that name, or the default; or an error that lists the choices."""
        wanted = next(iter(self.methods)) if name is None else name
        return self.methods[one_of(f"{self.constructors[0].title} method", wanted, self.methods)]

    @abstractmethod
    def document_draws(
        self, chains: Chains, corpus: Corpus, seed: int, sweeps_per_draw: int = SWEEPS_PER_DRAW
    ) -> Blocks:
        """Blocks of (chain, draw, document, topic): each document's vector under every draw."""

    def transform(
        self, chains: Chains, weights: np.ndarray, corpus: Corpus, seed: int, sweeps: int
    ) -> np.ndarray:
        """Documents x topics. `weights` is each chain's share in each topic."""
        result = np.empty((len(corpus), weights.shape[1]))
        for rows, draws in self.document_draws(chains, corpus, seed):
            result[rows] = np.einsum("ck,cnk->nk", weights, draws.mean(1))
        return normalised(result)

    def word_rates(self, chains: Chains, corpus: Corpus, seed: int, sweeps: int) -> Blocks:
        """Blocks of documents x words, in proportion to the next word's probability."""
        topics = np.stack([chain["topic_word"] for chain in chains])
        for rows, draws in self.document_draws(chains, corpus, seed):
            yield rows, np.einsum("cdnk,cdkv->nv", draws, topics, optimize=True)


def normalised(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum(-1, keepdims=True)


def reading_key(seed: int) -> jax.Array:
    """A key that no training chain has."""
    refuse_forked_process()
    return jax.random.fold_in(jax.random.key(seed, impl="threefry2x32"), 2**31)


@functools.cache
def _first_process() -> int:
    return os.getpid()


def refuse_forked_process() -> None:
    """JAX's threads do not survive a fork, so its next computation would wait for ever."""
    if os.getpid() != _first_process():
        raise InputError(
            "This process was forked from one that has used a model, and JAX would hang in it: "
            'start your workers with multiprocessing.get_context("spawn"), or with joblib.'
        )


def row_blocks(documents: int) -> Iterator[slice]:
    for start in range(0, documents, DOCUMENT_BLOCK):
        yield slice(start, min(start + DOCUMENT_BLOCK, documents))


def thinned_positions(stored: int, most: int) -> np.ndarray:
    """At most `most` evenly spaced draws, ending with the last."""
    stride = -(-stored // most)
    return np.arange((stored - 1) % stride, stored, stride)


def thinned(chains: Chains, most: int) -> list[Params]:
    """Each chain at its `thinned_positions`, without copying."""
    stored = len(next(iter(chains[0].values())))
    kept = slice(int(thinned_positions(stored, most)[0]), None, -(-stored // most))
    return [{name: values[kept] for name, values in chain.items()} for chain in chains]
