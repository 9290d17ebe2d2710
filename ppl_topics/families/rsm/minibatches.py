"""The training corpus on the device, and minibatches from it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ppl_topics import ops
from ppl_topics.corpus import Corpus
from ppl_topics.models.replicated_softmax import RSM
from ppl_topics.ops.batch import Array
from ppl_topics.runtime.batches import training_batch

_TOKENS_AT_ONCE = 2048


class Totals(NamedTuple):
    """Over all the corpus's documents that have words."""

    documents: Array
    tokens: Array
    squared_lengths: Array

    @classmethod
    def of(cls, lengths: np.ndarray, times: np.ndarray | int = 1) -> "Totals":
        weights = times * (lengths > 0)
        return cls(*(np.float32(weights @ lengths.astype(float) ** power) for power in range(3)))


class TrainingSet(NamedTuple):
    """The documents that have words, or a pool of them, shortest first."""

    tokens: ops.Batch
    context: Array  # (documents, context)
    frequencies: Array  # (words,): the smoothed unigram distribution
    blank_words: Array  # as many zeros as the longest document has tokens
    totals: Totals
    schedule: Array = None  # (steps, batch): a pool's minibatches


class DenseBatch(NamedTuple):
    counts: jax.Array  # (documents, words); only a minibatch is ever dense
    lengths: jax.Array  # (documents,) float
    context: jax.Array


def prepare(model: RSM, corpus: Corpus) -> TrainingSet:
    order = np.argsort(corpus.lengths, kind="stable")[np.sum(corpus.lengths == 0) :]
    return TrainingSet(
        training_batch(corpus.counts[order]),
        jnp.asarray(model.context(corpus.metadata)[order]),
        jnp.asarray(frequencies(corpus.counts.sum(axis=0))),
        jnp.zeros(corpus.lengths.max(), jnp.int32),
        Totals.of(corpus.lengths),
    )


def frequencies(word_totals: np.ndarray) -> np.ndarray:
    smoothed = word_totals + 0.5
    return (smoothed / smoothed.sum()).astype(np.float32)


def draw_minibatch(
    key: jax.Array, documents: TrainingSet, size: int, step: Array = 0
) -> DenseBatch:
    """One document from each of `size` equal bands of length, so that batches weigh alike."""
    total = len(documents.context)
    if documents.schedule is not None:
        rows = documents.schedule[step % len(documents.schedule)]
    elif size >= total:
        rows = jnp.arange(total)
    else:
        positions = (jnp.arange(size) + jax.random.uniform(key, (size,))) * (total / size)
        rows = jnp.minimum(positions.astype(jnp.int32), total - 1)
    batch = documents.tokens.take(rows)
    counts = _count(batch, len(documents.frequencies))
    return DenseBatch(counts, batch.lengths.astype(jnp.float32), documents.context[rows])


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
