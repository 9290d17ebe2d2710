"""Infers documents' intensities by running the sweep with the globals fixed at stored draws.

Documents go through in blocks of one fixed size, each with a random stream keyed by its content,
so a document's result does not depend on the others or on its position.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy import sparse

from ppl_topics import ops
from ppl_topics.errors import whole_number
from ppl_topics.families.factor.sweep import (
    Locals,
    draw_log_intensity,
    expected_intensity,
    fresh_locals,
    sweep,
)
from ppl_topics.models import TopicModel
from ppl_topics.models.hyperparameters import Params
from ppl_topics.runtime.batches import content_batch
from ppl_topics.runtime.family import DOCUMENT_BLOCK, SWEEPS, reading_key, row_blocks, thinned

WARMUP = 30
_FEWEST_TOKENS = 1 << 20  # blocks are padded to this, so that few sizes need compiling


class Inferred(NamedTuple):
    rows: slice
    intensity: np.ndarray  # (chains, documents, topics), summed over sweeps
    word_rates: np.ndarray  # (documents, words or 0), summed over sweeps and chains


@partial(jax.jit, static_argnames="with_words")
def _infer_block(
    key: jax.Array,
    model: TopicModel,
    draws: Params,
    batch: ops.Batch,
    sweeps_per_draw: int,
    with_words: bool,
) -> tuple[jax.Array, jax.Array]:
    documents, (num_draws, topics, words) = len(batch.lengths), draws["topic_word"].shape
    no_intensity = jnp.zeros((documents, topics), jnp.float32)

    def use_draw(draw: jax.Array, carry: tuple) -> tuple:
        key, local, intensity, rates = carry
        params = jax.tree.map(lambda values: values[draw], draws)

        def one_sweep(number: jax.Array, carry: tuple[jax.Array, Locals, jax.Array]) -> tuple:
            key, local, total = carry
            key, sweep_key = jax.random.split(key)
            total += (number >= 0) * expected_intensity(model, params, local)
            return key, sweep(sweep_key, model, params, batch, local, tally=False)[0], total

        first = jnp.where(draw == 0, -WARMUP, 0)
        start = key, local, no_intensity
        key, local, total = jax.lax.fori_loop(first, sweeps_per_draw, one_sweep, start)
        if with_words:
            rates += jnp.matmul(total, params["topic_word"], precision="highest")
        return key, local, intensity + total, rates

    no_rates = jnp.zeros((documents, words if with_words else 0), jnp.float32)
    start = key, fresh_locals(model, documents), no_intensity, no_rates
    return jax.lax.fori_loop(0, num_draws, use_draw, start)[2:]


def infer(
    model: TopicModel,
    chains: Sequence[Params],
    counts: sparse.csr_array,
    *,
    seed: int,
    sweeps: int = SWEEPS,
    with_words: bool,
) -> Iterator[Inferred]:
    """`chains` holds each chain's draws. The `sweeps` are shared equally among all the draws."""
    per_chain = -(-whole_number("sweeps", sweeps) // len(chains))
    chains = jax.device_put(thinned(chains, per_chain))
    sweeps_per_draw = -(-per_chain // len(chains[0]["topic_word"]))
    keys = jax.random.split(reading_key(seed), len(chains))

    for rows, block in padded_blocks(counts):
        results = [
            _infer_block(key, model, draws, block, sweeps_per_draw, with_words)
            for key, draws in zip(keys, chains, strict=True)
        ]
        size = rows.stop - rows.start
        intensity = np.stack([np.asarray(part, float)[:size] for part, _ in results])
        rates = np.sum([np.asarray(part)[:size] for _, part in results], axis=0, dtype=float)
        yield Inferred(rows, intensity, rates)


def proportion_draws(
    model: TopicModel, chains: Sequence[Params], counts: sparse.csr_array, seed: int, sweeps: int
) -> Iterator[tuple[slice, np.ndarray]]:
    """Blocks of (chain, draw, document, topic), with `sweeps` sweeps under each stored draw.

    A document's locals are carried from one stored draw to the next.
    """
    keys = jax.random.split(jax.random.fold_in(reading_key(seed), 1), len(chains))
    for rows, batch in padded_blocks(counts):
        draws = [_follow(model, *own, batch, sweeps) for own in zip(keys, chains, strict=True)]
        yield rows, np.stack(draws)[:, :, : rows.stop - rows.start]


def _follow(
    model: TopicModel, key: jax.Array, chain: Params, batch: ops.Batch, sweeps: int
) -> np.ndarray:
    local, found = fresh_locals(model, DOCUMENT_BLOCK), []
    for draw in range(len(chain["topic_word"])):
        params = {name: values[draw] for name, values in chain.items()}
        steps = sweeps + (WARMUP if draw == 0 else 0)
        key, local, proportions = _advance(key, model, params, batch, local, steps)
        found.append(np.asarray(proportions))
    return np.stack(found)


@jax.jit
def _advance(
    key: jax.Array, model: TopicModel, params: Params, batch: ops.Batch, local: Locals, sweeps: int
) -> tuple[jax.Array, Locals, jax.Array]:
    key, sweep_key, draw_key = jax.random.split(key, 3)

    def one_sweep(number: jax.Array, local: Locals) -> Locals:
        own = jax.random.fold_in(sweep_key, number)
        return sweep(own, model, params, batch, local, tally=False)[0]

    local = jax.lax.fori_loop(0, sweeps, one_sweep, local)
    drawn = draw_log_intensity(draw_key, batch.streams, model.topic_shape(params), local)
    # An empty document can have every gate closed, and then has no proportions to draw.
    usable = jnp.isfinite(drawn).any(1, keepdims=True)
    expected = jnp.log(expected_intensity(model, params, local))
    return key, local, jax.nn.softmax(jnp.where(usable, drawn, expected))


def padded_blocks(counts: sparse.csr_array) -> Iterator[tuple[slice, ops.Batch]]:
    """Each block's rows, and its batch of `DOCUMENT_BLOCK` documents, of which spares are empty."""
    for rows in row_blocks(counts.shape[0]):
        batch = content_batch(counts[rows])
        room = max(_FEWEST_TOKENS, 1 << len(batch.words).bit_length())
        spare = (0, DOCUMENT_BLOCK - len(batch.lengths))
        padded = ops.Batch(
            np.pad(batch.words, (0, room - len(batch.words))),
            np.pad(batch.starts, spare),
            np.pad(batch.lengths, spare),
            np.pad(batch.streams, (spare, (0, 0))),
        )
        yield rows, jax.device_put(padded)
