"""Minibatches whose cost does not depend on the size of the corpus.

The corpus is cut into as many runs of neighbouring documents as a batch has rows, and a batch takes
one document from each. A pass visits every document once, and a sorted corpus does no harm.
"""

from typing import NamedTuple, Protocol, runtime_checkable

import jax
import jax.numpy as jnp

from ppl_topics import ops


class Minibatch(NamedTuple):
    batch: ops.Batch
    present: jax.Array  # False for a row that is only padding


@runtime_checkable
class MinibatchSource(Protocol):
    """A pytree that stands in for a corpus of which only a part is at hand."""

    @property
    def num_documents(self) -> int:
        """In the whole corpus. It is static."""

    def minibatch(self, order_key: jax.Array, batch_size: int, step: jax.Array) -> Minibatch: ...


def corpus_size(corpus: ops.Batch | MinibatchSource) -> int:
    return corpus.num_documents if isinstance(corpus, MinibatchSource) else len(corpus.lengths)


def steps_per_pass(num_documents: int, batch_size: int) -> int:
    return -(-num_documents // batch_size)


def rows_per_batch(num_documents: int, batch_size: int) -> int:
    """At most `batch_size`: the documents are spread evenly over the steps of a pass."""
    return -(-num_documents // steps_per_pass(num_documents, batch_size))


def minibatch(
    order_key: jax.Array, corpus: ops.Batch | MinibatchSource, batch_size: int, step: jax.Array
) -> Minibatch:
    """Each document is in a step's batch with probability 1 / steps_per_pass."""
    if isinstance(corpus, MinibatchSource):
        return corpus.minibatch(order_key, batch_size, step)
    documents = len(corpus.lengths)
    rows = batch_rows(order_key, documents, batch_size, step)
    chosen = Minibatch(corpus.take(rows % documents), jnp.ones(len(rows), bool))
    return only(chosen, rows < documents)


def batch_rows(order_key: jax.Array, documents: int, batch_size: int, step: jax.Array) -> jax.Array:
    """A row past the last document is padding."""
    stride, size = steps_per_pass(documents, batch_size), rows_per_batch(documents, batch_size)
    pass_key = jax.random.fold_in(order_key, step // stride)
    offsets = jax.random.randint(pass_key, (size,), 0, stride, jnp.int32)
    return jnp.arange(size, dtype=jnp.int32) * stride + (offsets + step) % stride


def only(chosen: Minibatch, keep: jax.Array) -> Minibatch:
    present = chosen.present & keep
    return Minibatch(chosen.batch._replace(lengths=chosen.batch.lengths * present), present)
