"""A host's documents, from the corpus or store to its devices."""

from dataclasses import dataclass, field

import jax
import jax.numpy as jnp
import numpy as np
from scipy import sparse

from ppl_topics import ops
from ppl_topics.corpus import AnyCorpus, Corpus, limits
from ppl_topics.distributed.hosts import exchange
from ppl_topics.distributed.placement import BY_DOCUMENT, Placement, spread
from ppl_topics.ops.sharding import AXIS
from ppl_topics.runtime.batches import training_batch
from ppl_topics.runtime.feeds import Covariates
from ppl_topics.runtime.minibatches import Minibatch, batch_rows, only, steps_per_pass


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Shard:
    """The corpus on all devices or, under `shard_map`, one device's part."""

    batch: ops.Batch
    num_documents: int = field(metadata={"static": True})

    @property
    def _first(self) -> jax.Array:
        return jax.lax.axis_index(AXIS) * len(self.batch.lengths)

    @property
    def present(self) -> jax.Array:
        return self._first + jnp.arange(len(self.batch.lengths)) < self.num_documents

    def minibatch(self, order_key: jax.Array, batch_size: int, step: jax.Array) -> Minibatch:
        """This device's rows of the very minibatch that a single device would take."""
        stride = steps_per_pass(self.num_documents, batch_size)
        own = self._first // stride + jnp.arange(len(self.batch.lengths) // stride)
        everyone = batch_rows(order_key, self.num_documents, batch_size, step)
        rows = everyone.at[own].get(mode="fill", fill_value=self.num_documents)
        present = rows < self.num_documents
        chosen = self.batch.take(jnp.where(present, rows - self._first, 0))
        return only(Minibatch(chosen, present), present)


def read_batches(
    corpus: AnyCorpus[Corpus], placement: Placement, covariates: Covariates = lambda _: None
) -> list[ops.Batch]:
    """One for each of this host's devices. No other document is read."""
    firsts = range(placement.own.start, placement.own.start + placement.host_rows, placement.rows)
    batches = [device_batch(corpus, first, placement.rows) for first in firsts]
    own = np.arange(placement.own.start, placement.own.stop)
    # A host with no documents still needs the number of terms.
    if (known := covariates(corpus.metadata.take(own if len(own) else np.arange(1)))) is None:
        return batches
    padded = np.pad(known[: len(own)], ((0, placement.host_rows - len(own)), (0, 0)))
    parts = np.split(padded, len(batches))
    return [batch._replace(covariates=x) for batch, x in zip(batches, parts, strict=True)]


def device_batch(corpus: AnyCorpus[Corpus], first: int, rows: int) -> ops.Batch:
    """The documents keep the random streams that they have in the whole corpus."""
    counts = sparse.csr_array((0, corpus.shape[1]), dtype=np.int32)
    if first < len(corpus):
        span = slice(first, first + rows)
        counts = corpus.counts_of(span)
    tokens = int(counts.data.sum(dtype=np.int64))
    limits.check("The number of tokens on a device", tokens, limits.TOKENS, "use more devices")
    counts.resize(rows, corpus.shape[1])
    batch = training_batch(counts)
    return batch._replace(streams=batch.streams + np.array([first, 0], np.uint32))


def make_shard(batches: list[ops.Batch], documents: int) -> Shard:
    """From a batch for each of this host's devices."""
    room = max(exchange(max(len(batch.words) for batch in batches)))
    padded = [b._replace(words=np.pad(b.words, (0, room - len(b.words)))) for b in batches]
    joined = jax.tree.map(lambda *parts: np.concatenate(parts), *padded)
    return Shard(spread(joined, BY_DOCUMENT), documents)
