"""Documents in the form that the primitives read."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

type Array = Any  # NumPy on the host, JAX under jit


class Batch(NamedTuple):
    """Documents as separate runs in one array of tokens, which minibatches share."""

    words: Array  # (tokens,) int32; equal words in a document are adjacent
    starts: Array  # (documents,) int32
    lengths: Array  # (documents,) int32
    streams: Array  # (documents, 2) uint32: names each document's random stream

    def take(self, rows: jax.Array) -> "Batch":
        return Batch(self.words, self.starts[rows], self.lengths[rows], self.streams[rows])


class Urn(NamedTuple):
    """A token's weight for each topic, given the topics of its document's other tokens.

    A topic that holds m > 0 of them weighs `shape + m`, and one that holds none weighs `entry`.
    """

    shape: Array  # (topics,)
    entry: Array  # (documents, topics)
    passes: Array  # how many times each token is redrawn


class Allocation(NamedTuple):
    topic_counts: jax.Array  # (documents, topics) int32: m
    word_counts: jax.Array  # (words, topics) int32: s
    log_prob: jax.Array  # (documents,): of the words, given the proportions and topics


def numbered_streams(rows: int) -> jax.Array:
    """A random stream for each row, keyed by the row's number."""
    return jnp.zeros((rows, 2), jnp.uint32).at[:, 0].set(jnp.arange(rows, dtype=jnp.uint32))
