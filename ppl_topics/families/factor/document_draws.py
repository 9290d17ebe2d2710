"""Posterior draws of documents' proportions: one for each chain and stored draw of the globals.

A document's locals are carried from one stored draw to the next, with a few sweeps under each. Its
random stream is keyed by its content, so its draws do not depend on the other documents.
"""

from collections.abc import Iterator, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from scipy import sparse

from ppl_topics import ops
from ppl_topics.families.factor.new_documents import WARMUP, padded_blocks
from ppl_topics.families.factor.sweep import (
    Locals,
    draw_log_intensity,
    expected_intensity,
    fresh_locals,
    sweep,
)
from ppl_topics.models import TopicModel
from ppl_topics.models.hyperparameters import Params
from ppl_topics.runtime.family import DOCUMENT_BLOCK, reading_key


def proportion_draws(
    model: TopicModel, chains: Sequence[Params], counts: sparse.csr_array, seed: int, sweeps: int
) -> Iterator[tuple[slice, np.ndarray]]:
    """Blocks of (chain, draw, document, topic), with `sweeps` sweeps under each stored draw."""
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
