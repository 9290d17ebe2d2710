"""One draw of the topics in little memory. Its probabilities are made when they are read."""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ppl_topics import ops
from ppl_topics.models.hyperparameters import TINY

_FEWEST_WORDS = 256  # a request is padded to this times a power of four, so that few sizes compile


class TopicCounts(NamedTuple):
    """Given these, topic k is Dirichlet(smoothing + counts[k]), apart from any keywords."""

    counts: Any  # (topic, word)
    smoothing: Any


class SparseCounts(NamedTuple):
    sizes: np.ndarray  # (topic,): how many words have a count
    words: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, dense: np.ndarray) -> "SparseCounts":
        topics, words = np.nonzero(dense)
        counts = dense[topics, words]
        if counts.dtype.kind == "i":
            counts = counts.astype(np.min_scalar_type(counts.max(initial=0)))
        sizes = np.bincount(topics, minlength=len(dense))
        return cls(sizes, words.astype(np.min_scalar_type(dense.shape[1] - 1)), counts)

    def topics(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.sizes)), self.sizes)


@dataclass(frozen=True, eq=False)
class CountedDraw:
    """An exact draw: gamma variables with shapes η + counts, divided by each topic's total.

    Each word has its own random stream and the totals are kept, so a few words cost little.
    """

    table: SparseCounts
    smoothing: float
    offsets: np.ndarray  # (word, topic): what keywords add to η, and -inf for a barred word
    key: np.ndarray  # (2,) of uint32
    log_totals: np.ndarray  # (topic,), as made by the `generator`; both are filled in place
    generator: np.ndarray  # (1,): see `_generator`

    def probabilities(self, words: np.ndarray | None = None) -> np.ndarray:
        """(topic, word), for all words or for these distinct ones."""
        if words is None or self.generator[0] != _generator(ops.backend_name()):
            whole, log_totals = _whole(self.key, self._shapes(None))
            self.log_totals[:], self.generator[0] = log_totals, _generator(ops.backend_name())
            return np.asarray(whole) if words is None else np.asarray(whole)[:, words]
        room = _FEWEST_WORDS
        while room < len(words):
            room *= 4
        if room > len(self.offsets):
            return self.probabilities()[:, words]
        shapes = np.zeros((room, self.offsets.shape[1]), np.float32)
        streams = np.zeros((room, 2), np.uint32)
        shapes[: len(words)], streams[: len(words), 0] = self._shapes(words), words
        return np.asarray(_part(self.key, shapes, streams, self.log_totals))[:, : len(words)]

    def _shapes(self, words: np.ndarray | None) -> np.ndarray:
        table, smoothing = self.table, np.float32(self.smoothing)
        if words is None:
            shapes = self.offsets + smoothing
            shapes[table.words, table.topics()] += table.counts
            return shapes
        places = np.full(len(self.offsets), -1, np.int32)
        places[words] = np.arange(len(words))
        found = np.flatnonzero(places.take(table.words) >= 0)
        topics = table.sizes.cumsum().searchsorted(found, side="right")
        shapes = self.offsets[words] + smoothing
        shapes[places[table.words[found]], topics] += table.counts[found]
        return shapes

    @staticmethod
    def total(draws: "list[CountedDraw]") -> np.ndarray:
        """(topic, word): the sum of the Dirichlet means, which is less noisy than the draws'."""
        allowed = np.isfinite(draws[0].offsets.T)
        extra = np.where(allowed, draws[0].offsets.T, 0)
        sizes, extra_mass = allowed.sum(1), extra.sum(1, dtype=float)
        total, (of_smoothing, of_extra) = np.zeros(allowed.shape), np.zeros((2, len(allowed), 1))
        for draw in draws:
            topics, words = draw.table.topics(), draw.table.words
            counts = draw.table.counts * allowed[topics, words]
            mass = draw.smoothing * sizes + extra_mass + np.bincount(topics, counts, len(sizes))
            total[topics, words] += counts / mass[topics]
            of_smoothing += draw.smoothing / mass[:, None]
            of_extra += 1 / mass[:, None]
        return total + of_smoothing * allowed + of_extra * extra


@jax.jit
def _whole(key: jax.Array, shapes: jax.Array) -> tuple[jax.Array, jax.Array]:
    log_weights = _log_weights(key, shapes, None)
    log_totals = jax.nn.logsumexp(log_weights, 0)
    return jnp.maximum(jnp.exp(log_weights - log_totals), TINY).T, log_totals


@jax.jit
def _part(key: jax.Array, shapes: jax.Array, streams: jax.Array, log_totals: jax.Array) -> Any:
    return jnp.maximum(jnp.exp(_log_weights(key, shapes, streams) - log_totals), TINY).T


def _log_weights(key: jax.Array, shapes: jax.Array, streams: jax.Array | None) -> jax.Array:
    key = jax.random.wrap_key_data(key, impl="threefry2x32")
    return ops.log_gamma(key, jnp.maximum(shapes, TINY), streams)


@functools.cache
def _generator(backend: str) -> int:
    """Names the random numbers. Another backend or release has others, and so other totals."""
    shapes = np.geomspace(0.01, 100, 1024, dtype=np.float32).reshape(32, 32)
    probabilities = _whole(np.zeros(2, np.uint32), shapes.T)[0]
    return 1 - round(np.log(probabilities).sum(dtype=float))


class TruncatedDraw(NamedTuple):
    """An approximate draw, from a file of format version 2.

    It has each topic's likeliest words. The others share what is left, in proportion to `rest`.
    """

    words: np.ndarray  # (topic, rank)
    values: np.ndarray  # their probabilities
    scale: np.ndarray  # (topic,): the multiple of `rest` that makes a topic add up to 1
    rest: np.ndarray  # (topic, word), shared by a chain's draws

    def probabilities(self, words: np.ndarray | None = None) -> np.ndarray:
        whole = self.rest * self.scale[:, None]
        np.put_along_axis(whole, self.words, self.values, 1)
        return whole if words is None else whole[:, words]

    @staticmethod
    def total(draws: "list[TruncatedDraw]") -> np.ndarray:
        rest, scales = draws[0].rest, np.sum([draw.scale for draw in draws], 0, float)
        total, topics = rest * scales[:, None], np.arange(len(rest))[:, None]
        for words, values, scale, _ in draws:
            total[topics, words] += values - scale[:, None] * rest[topics, words]
        return total.clip(min=0)
