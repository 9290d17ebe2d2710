"""The training corpus on the device, and minibatches from it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ppl_topics import ops
from ppl_topics.corpus import Corpus
from ppl_topics.inference.batches import training_batch
from ppl_topics.models.replicated_softmax import RSM

_TOKENS_AT_ONCE = 2048


class Documents(NamedTuple):
    """The documents that have words, shortest first."""

    tokens: ops.Batch
    context: jax.Array  # (documents, context)
    frequencies: jax.Array  # (words,): the smoothed unigram distribution
    blank_words: jax.Array  # as many zeros as the longest document has tokens


class Minibatch(NamedTuple):
    counts: jax.Array  # (documents, words); only a minibatch is ever dense
    lengths: jax.Array  # (documents,) float
    context: jax.Array


def prepare(model: RSM, corpus: Corpus) -> Documents:
    order = np.argsort(corpus.lengths, kind="stable")[np.sum(corpus.lengths == 0) :]
    totals = corpus.counts.sum(axis=0) + 0.5
    return Documents(
        training_batch(corpus.counts[order]),
        jnp.asarray(model.context(corpus.metadata)[order]),
        jnp.asarray(totals / totals.sum(), jnp.float32),
        jnp.zeros(corpus.lengths.max(), jnp.int32),
    )


def draw_minibatch(key: jax.Array, documents: Documents, size: int) -> Minibatch:
    """One document from each of `size` equal bands of length, so that batches weigh alike."""
    total = len(documents.context)
    if size >= total:
        rows = jnp.arange(total)
    else:
        positions = (jnp.arange(size) + jax.random.uniform(key, (size,))) * (total / size)
        rows = jnp.minimum(positions.astype(jnp.int32), total - 1)
    batch = documents.tokens.take(rows)
    counts = _count(batch, len(documents.frequencies))
    return Minibatch(counts, batch.lengths.astype(jnp.float32), documents.context[rows])


def _count(batch: ops.Batch, num_words: int) -> jax.Array:
    ends = jnp.cumsum(batch.lengths)
    shifts = batch.starts - (ends - batch.lengths)

    def add_chunk(index: jax.Array, counts: jax.Array) -> jax.Array:
        token = index * _TOKENS_AT_ONCE + jnp.arange(_TOKENS_AT_ONCE, dtype=jnp.int32)
        row = jnp.searchsorted(ends, token, side="right", method="scan_unrolled")
        return counts.at[row, batch.words[token + shifts[row]]].add(1, mode="drop")

    empty = jnp.zeros((len(ends), num_words), jnp.float32)
    return jax.lax.fori_loop(0, -(-ends[-1] // _TOKENS_AT_ONCE), add_chunk, empty)


def draw_counts(
    key: jax.Array, logits: jax.Array, lengths: jax.Array, blank_words: jax.Array
) -> jax.Array:
    """Multinomial draws, as an allocation of one repeated token among the columns."""
    rows, columns = logits.shape
    batch = ops.Batch(blank_words, jnp.zeros(rows), lengths, ops.numbered_streams(rows))
    drawn = ops.allocate(key, batch, logits, jnp.ones((1, columns)), tally=False)
    return drawn.topic_counts.astype(jnp.float32)
