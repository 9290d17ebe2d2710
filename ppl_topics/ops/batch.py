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
    covariates: Array = None  # (documents, terms), if the model has any; no primitive reads them

    def take(self, rows: Array) -> "Batch":
        return Batch(self.words, *(None if part is None else part[rows] for part in self[1:]))


class Urn(NamedTuple):
    """A token's weight for each topic, given the topics of its document's other tokens.

    A topic that holds m > 0 of them weighs `shape + m`, and one that holds none weighs `entry`.
    """

    shape: Array  # (topics,) or (documents, topics)
    entry: Array  # likewise
    passes: Array  # how many times each token is redrawn


class Allocation(NamedTuple):
    topic_counts: jax.Array  # (documents, topics) int32: m
    word_counts: jax.Array  # (words, topics) int32: s
    log_prob: jax.Array  # (documents,): of the words, given the proportions and topics


class Gates(NamedTuple):
    """Which topics are open. With R the sum of their shapes and M tokens in them, the gates weigh

    exp(Σ_open logits + R log_reference) / Γ(R + M).

    So `logits` are nearly the unused gates' log odds while R + M is near the reference.
    """

    open: Array  # (documents, topics) bool
    logits: Array  # (documents, topics)
    log_reference: Array  # (documents,)


class Annealed(NamedTuple):
    topics: jax.Array  # (tokens,) int32: NO_TOPIC for the background's first mentions, or REPEAT
    gates: jax.Array  # (documents, topics) bool
    topic_counts: jax.Array  # (documents, topics) int32
    mentions: jax.Array  # (documents,) int32: first mentions, with those of the background
    log_gain: jax.Array  # (documents,): this pass's term of the log importance weight


def numbered_streams(rows: int) -> jax.Array:
    """A random stream for each row, named by the row's number.

    Args:
        rows: How many streams to make.

    Returns:
        A (rows, 2) array of uint32, for the `streams` of a random primitive.

    Example:
        >>> streams = pt.ops.numbered_streams(100)
    """
    return jnp.zeros((rows, 2), jnp.uint32).at[:, 0].set(jnp.arange(rows, dtype=jnp.uint32))
