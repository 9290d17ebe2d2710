"""Bayesian conditional density filtering: one pass over a stream, keeping only running statistics.

Each minibatch is sampled against the statistics of those before it, and then adds its mean
statistics to them for good. When the stream has ended, a step only redraws the globals given them.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from ppl_topics import ops
from ppl_topics.errors import whole_number
from ppl_topics.families.factor.conditionals import counts_topics, draw_globals, initial_globals
from ppl_topics.families.factor.sweep import (
    Statistics,
    blank_summary,
    fresh_locals,
    summarise,
    sweep,
    token_shares,
    zero_statistics,
)
from ppl_topics.models import TopicModel
from ppl_topics.models.hyperparameters import Params
from ppl_topics.runtime.method import Lengths, Method
from ppl_topics.runtime.minibatches import (
    corpus_size,
    minibatch,
    only,
    rows_per_batch,
    steps_per_pass,
)
from ppl_topics.runtime.packed_draw import TopicCounts


class BcdfState(NamedTuple):
    z: Params
    running: Statistics
    prevalence: jax.Array
    stats: dict[str, jax.Array]
    i: jax.Array
    rng_key: jax.Array
    order_key: jax.Array
    model: TopicModel  # static


@dataclass(frozen=True)
class BcdfMethod(Method):
    batch_size: int = 2000
    local_warmup: int = 160
    local_samples: int = 40
    passes: int = 1
    first_warmup: int = 0

    name = "bcdf"
    unit = "steps"
    lengths = Lengths(warmup=20, samples=100)

    def __post_init__(self) -> None:
        for option in ("batch_size", "local_samples", "passes"):
            whole_number(option, getattr(self, option))
        for option in ("local_warmup", "first_warmup"):
            whole_number(option, getattr(self, option), minimum=0)

    def init(
        self, key: jax.Array, model: TopicModel, shape: tuple[int, int], num_warmup: int
    ) -> BcdfState:
        return _init(key, model, shape[1])

    def step(self, state: BcdfState, batch: ops.Batch) -> BcdfState:
        key, step_key = jax.random.split(state.rng_key)
        model, streaming = state.model, state.i < self.filtering_steps(corpus_size(batch))
        chosen = minibatch(state.order_key, batch, self.batch_size, state.i)
        documents, present = only(chosen, streaming)
        is_first = state.running.totals["documents"] == 0  # not so after `update`
        discard = jnp.where(streaming, self.local_warmup + is_first * self.first_warmup, 0)
        keep = jnp.where(streaming, self.local_samples, 1)

        def iterate(number: jax.Array, carry: Any) -> Any:
            params, local, sums = carry
            sweep_key, global_key = jax.random.split(jax.random.fold_in(step_key, number))
            local, own = sweep(sweep_key, model, params, documents, local, present=present)
            own = own._replace(gate_scores={})
            params = draw_globals(global_key, model, params, _add(state.running, own))
            sums = jax.lax.cond(number < discard, lambda: sums, lambda: _add(sums, (params, own)))
            return params, local, sums

        zeros = jax.tree.map(jnp.zeros_like, (state.z, state.running))
        start = state.z, fresh_locals(model, len(present)), zeros
        sums = jax.lax.fori_loop(0, discard + keep, iterate, start)[2]
        params, own = jax.tree.map(lambda total: total / keep, sums)
        running = _add(state.running, own)
        return state._replace(
            z=params,
            running=running,
            prevalence=token_shares(running.word_counts),
            stats=summarise(running.totals),
            i=state.i + 1,
            rng_key=key,
        )

    def counts_topics(self, model: TopicModel, num_words: int) -> bool:
        return counts_topics(model, num_words)

    def topic_counts(self, state: BcdfState) -> TopicCounts:
        smoothing = state.z.get("smoothing", state.model.smoothing)
        return TopicCounts(state.running.word_counts.T, smoothing)

    def filtering_steps(self, num_documents: int) -> int:
        return self.passes * steps_per_pass(num_documents, self.batch_size)

    def documents_per_step(self, num_documents: int) -> int:
        return rows_per_batch(num_documents, self.batch_size)

    def documents_seen(self, steps: int, num_documents: int) -> int:
        return min(steps * self.documents_per_step(num_documents), self.passes * num_documents)

    def approximation(self) -> str:
        note = (
            "BCDF is approximate: a document's statistics are never revised after its batch, so "
            "the draws are too narrow."
        )
        repeats = f" Each document was counted {self.passes} times, once in every pass."
        return note + (repeats if self.passes > 1 else "")


@partial(jax.jit, static_argnames="num_words")
def _init(key: jax.Array, model: TopicModel, num_words: int) -> BcdfState:
    key, order_key, start_key = jax.random.split(key, 3)
    params = initial_globals(start_key, model, num_words)
    running = zero_statistics(model, params, gate_scores={})
    prevalence = jnp.zeros(model.topics, jnp.float32)
    return BcdfState(
        params, running, prevalence, blank_summary(), jnp.int32(0), key, order_key, model
    )


def _add[Tree](first: Tree, second: Tree) -> Tree:
    return jax.tree.map(jnp.add, first, second)
