"""Simulates new documents from a model's globals, as sparse counts.

Words are simulated at the real documents' lengths, for every model, so that a misfit of the
lengths does not leak into every other statistic. A model that predicts lengths draws those apart.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
import numpyro.distributions as dist
from numpyro import handlers
from scipy import sparse

from ppl_topics import ops
from ppl_topics.corpus import Corpus
from ppl_topics.models.hyperparameters import Params


class Replica(NamedTuple):
    counts: sparse.csr_array  # documents of the given lengths
    lengths: np.ndarray | None  # lengths of the model's own choosing, if it predicts them


@dataclass(frozen=True)
class Simulator(ABC):
    model: Any
    rough: bool = False  # for draws from the prior, which are many and need little precision

    @property
    @abstractmethod
    def affordable_draws(self) -> int:
        """Each draw of the globals has a cost of its own: how many to spread the replicas over."""

    @property
    @abstractmethod
    def approximation(self) -> str:
        """How the replicas differ from exact ones; empty if they do not."""

    @abstractmethod
    def replicas(
        self, rng: np.random.Generator, params: Params, corpus: Corpus, count: int
    ) -> Iterator[Replica]:
        """`count` corpora with new locals, and with `corpus`'s lengths and covariates."""

    def prior_draw(self, rng: np.random.Generator, num_words: int) -> Params:
        return jax.device_get(_prior_draw(new_key(rng), self.model, num_words))


@partial(jax.jit, static_argnames="num_words")
def _prior_draw(key: jax.Array, model: Any, num_words: int) -> Params:
    key, topic_key = jax.random.split(key)

    def in_log_space(site: dict[str, Any]) -> jax.Array | None:
        """Many times faster than JAX's own gamma draws."""
        prior = getattr(site["fn"], "base_dist", site["fn"])
        if site["name"] != "topic_word" or not isinstance(prior, dist.Dirichlet):
            return None
        shapes = jax.numpy.broadcast_to(prior.concentration, site["fn"].shape())
        return jax.nn.softmax(ops.log_gamma(topic_key, shapes))

    program = handlers.substitute(model.sample_globals, substitute_fn=in_log_space)
    return handlers.block(handlers.seed(program, key))(num_words)


def new_key(rng: np.random.Generator) -> jax.Array:
    return jax.random.key(int(rng.integers(2**31)), impl="threefry2x32")


def log_gamma(rng: np.random.Generator, shapes: np.ndarray) -> np.ndarray:
    """Does not underflow for small shapes. Shape 0 gives -inf."""
    draws, positive = np.full(shapes.shape, -np.inf), shapes[shapes > 0]
    shrinkage = rng.standard_exponential(len(positive)) / positive
    draws[shapes > 0] = np.log(rng.standard_gamma(positive + 1)) - shrinkage
    return draws


def choose(rng: np.random.Generator, log_weights: np.ndarray, size: Any) -> np.ndarray:
    """Positions drawn in proportion to exp(log_weights)."""
    peak = log_weights.max()
    likely = np.flatnonzero(log_weights >= peak - 40)
    return likely[_invert(np.exp(log_weights[likely] - peak).cumsum(), rng.random(size))]


def draw_words(rng: np.random.Generator, running: np.ndarray, tokens: np.ndarray) -> np.ndarray:
    """`tokens[i]` words from row i, row after row. Rows hold the running sums of word weights."""
    pairs = zip(running, tokens, strict=True)
    return np.concatenate([_invert(row, rng.random(size)) for row, size in pairs])


def _invert(running: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
    return np.searchsorted(running[:-1], uniforms * running[-1], side="right")


def count_tokens(documents: np.ndarray, words: np.ndarray, shape: Any) -> sparse.csr_array:
    return sparse.coo_array((np.ones(len(words), np.int32), (documents, words)), shape).tocsr()


def mixed_counts(
    rng: np.random.Generator, proportions: np.ndarray, running: np.ndarray, lengths: np.ndarray
) -> sparse.csr_array:
    """Documents with these proportions of the topics, which are given as for `draw_words`."""
    by_topic = rng.multinomial(lengths, proportions).T
    documents = np.tile(np.arange(len(lengths)), len(by_topic)).repeat(by_topic.ravel())
    words = draw_words(rng, running, by_topic.sum(1))
    return count_tokens(documents, words, (len(lengths), running.shape[1]))


def positions_by_value(values: np.ndarray) -> Iterator[tuple[Any, np.ndarray]]:
    """Each distinct value, rising, with the positions that hold it."""
    order = np.argsort(values, kind="stable")
    distinct, starts = np.unique(values[order], return_index=True)
    return zip(distinct, np.split(order, starts[1:]), strict=True)
