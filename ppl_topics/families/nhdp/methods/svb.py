"""Stochastic variational Bayes (Paisley, Wang, Blei and Jordan 2015).

Each step fits the subtrees of a minibatch, and moves two running statistics towards the batch's:
each node's word counts, and the number of documents that chose it. The Dirichlet and Beta factors
of the globals follow from those, so that is a natural-gradient step.
"""

import numbers
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy import sparse

from ppl_topics import ops
from ppl_topics.corpus import AnyCorpus, Corpus, CorpusStore
from ppl_topics.errors import InputError, whole_number
from ppl_topics.families.nhdp import factors
from ppl_topics.families.nhdp.factors import Statistics
from ppl_topics.families.nhdp.methods import clustering
from ppl_topics.models.hyperparameters import TINY, Params
from ppl_topics.models.nested import NHDP
from ppl_topics.ops import subtrees
from ppl_topics.runtime.batches import training_batch
from ppl_topics.runtime.family import thinned_positions
from ppl_topics.runtime.feeds import Feed, Supply, WindowFeed
from ppl_topics.runtime.method import Lengths, Method
from ppl_topics.runtime.minibatches import corpus_size, minibatch, rows_per_batch, steps_per_pass
from ppl_topics.runtime.simulation import count_tokens

_CLUSTERED_DOCUMENTS, _CLUSTERED_TOKENS = 20_000, 2_000_000
_TOKENS_AT_ONCE = 64


class SvbData(NamedTuple):
    corpus: Any  # a Batch of all the documents, or a MinibatchSource
    clustered: ops.Batch  # those from which the first tree is made


class SvbState(NamedTuple):
    z: Params  # the means of the variational factors
    running: Statistics
    prevalence: jax.Array
    stats: dict[str, jax.Array]
    i: jax.Array
    order_key: jax.Array
    model: NHDP  # static


@dataclass(frozen=True)
class SvbMethod(Method):
    """Step t, counted from 1, has the size (delay + t)^-decay, in warm-up and after it."""

    batch_size: int = 100
    delay: float = 1000.0
    decay: float = 0.75
    local_updates: int = 25

    name = "svb"
    unit = "steps"
    lengths = Lengths(chains=1, warmup=1000, samples=1000)
    estimate = "variational"
    divergence_advice = "Use milder priors."

    def __post_init__(self) -> None:
        whole_number("batch_size", self.batch_size)
        whole_number("local_updates", self.local_updates)
        for name, least, most in ("delay", 0, 1e6), ("decay", 0.5, 1):
            value = getattr(self, name)
            usable = isinstance(value, numbers.Real) and not isinstance(value, bool)
            if not usable or not least <= value <= most:
                raise InputError(f"{name} must be from {least:g} to {most:g}, not {value!r}.")

    def prepare(self, model: Any, corpus: Corpus) -> SvbData:
        clustered = corpus.counts[_clustered_rows(corpus)]
        return SvbData(training_batch(corpus.counts), training_batch(clustered))

    def feed(self, model: Any, store: CorpusStore, seed: int) -> Feed:
        return _Feed(store, self.documents_per_step(len(store)))

    def init(self, key: jax.Array, model: Any, shape: tuple[int, int], num_warmup: int) -> SvbState:
        nothing = np.zeros((model.topics, shape[1]), "f"), np.zeros(model.topics, "f")
        return _state(key, model, Statistics(*nothing))

    def init_from_data(self, state: SvbState, data: SvbData, num_samples: int) -> SvbState:
        """A clustered document gives each node on its path an equal part of its words."""
        tree, counts = state.model.tree, _sparse_counts(data.clustered, state.z)
        rng = np.random.default_rng(np.asarray(jax.random.key_data(state.order_key)))
        members = clustering.memberships(rng, tree, counts)
        members *= corpus_size(data.corpus) / counts.shape[0]
        words = (members @ counts).toarray() / len(tree.branching)
        first = Statistics(words.astype("f"), members.sum(1).astype("f"))
        return _state(state.order_key, state.model, first)

    def step(self, state: SvbState, batch: Any) -> SvbState:
        model, running = state.model, state.running
        documents, present = minibatch(state.order_key, batch.corpus, self.batch_size, state.i)
        shared = factors.expected_logs(model, running)
        counts = dense_counts(documents, running.word_counts.shape[1])
        found = subtrees.fit_subtrees(shared, counts, self.local_updates)
        chosen = subtrees.by_node(model.tree, found.nodes, 1).sum(0)

        scale = steps_per_pass(corpus_size(batch.corpus), self.batch_size)
        size = (self.delay + 1 + state.i.astype(jnp.float32)) ** -self.decay
        own = Statistics(subtrees.word_counts(shared, found), chosen)
        running = jax.tree.map(lambda old, new: old + size * (scale * new - old), running, own)
        tokens = documents.lengths.sum(dtype=jnp.float32)
        bound = subtrees.bounds(shared, found).sum() / jnp.maximum(tokens, 1)
        stats = {
            "token_bound": jnp.where(tokens > 0, bound, state.stats["token_bound"]),
            "used_topics": chosen.sum() / jnp.maximum(present.sum(dtype=jnp.float32), 1),
        }
        return _state(state.order_key, model, running)._replace(stats=stats, i=state.i + 1)

    def documents_per_step(self, num_documents: int) -> int:
        return rows_per_batch(num_documents, self.batch_size)

    def approximation(self) -> str:
        return (
            "A variational fit: it keeps the means of a mean-field approximation near one optimum, "
            "and has no posterior uncertainty."
        )


@jax.jit
def _state(order_key: jax.Array, model: NHDP, running: Statistics) -> SvbState:
    tokens = running.word_counts.sum(1) + TINY
    stats = dict.fromkeys(("token_bound", "used_topics"), jnp.float32(0))
    means = factors.means(model, running)
    return SvbState(means, running, tokens / tokens.sum(), stats, jnp.int32(0), order_key, model)


def dense_counts(batch: ops.Batch, num_words: int) -> jax.Array:
    rows = jnp.arange(len(batch.lengths))[:, None]

    def add(piece: jax.Array, counts: jax.Array) -> jax.Array:
        places = piece * _TOKENS_AT_ONCE + jnp.arange(_TOKENS_AT_ONCE)
        words = jnp.take(batch.words, batch.starts[:, None] + places, mode="clip")
        return counts.at[rows, words].add((places < batch.lengths[:, None]).astype(jnp.float32))

    pieces = -(-batch.lengths.max() // _TOKENS_AT_ONCE)
    return jax.lax.fori_loop(0, pieces, add, jnp.zeros((len(rows), num_words), jnp.float32))


def _sparse_counts(batch: ops.Batch, params: Params) -> sparse.csr_array:
    words, lengths = jax.device_get((batch.words, batch.lengths))
    documents = np.arange(len(lengths), dtype=np.int32).repeat(lengths)
    shape = len(lengths), params["topic_word"].shape[1]
    return count_tokens(documents, words[: len(documents)], shape)


def _clustered_rows(corpus: AnyCorpus[Corpus]) -> np.ndarray:
    affordable = max(_CLUSTERED_TOKENS * len(corpus) // corpus.num_tokens, 1)
    return thinned_positions(len(corpus), min(_CLUSTERED_DOCUMENTS, affordable))


class _Feed(WindowFeed):
    def __init__(self, store: CorpusStore, rows: int) -> None:
        super().__init__(store, rows)
        self._clustered = training_batch(store.counts(_clustered_rows(store)))

    def order(self, chain: int, state: Any, step: int) -> Callable[[], Supply]:
        return partial(self._with_clustered, super().order(chain, state, step))

    def _with_clustered(self, read: Callable[[], Supply]) -> Supply:
        window, stop = read()
        return Supply(SvbData(window, self._clustered), stop)
