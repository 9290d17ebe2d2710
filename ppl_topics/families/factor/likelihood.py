"""The probability of a document's words given its length, under LDA or a Poisson factor model.

Each document is annealed from a background distribution to the model: at β, a token comes from the
topics with probability β. Tokens left to the background do not tie the proportions down, so the
early steps mix at once. A Poisson model also predicts the length, so its gates are drawn given it.
"""

import itertools
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy import sparse

from ppl_topics import ops
from ppl_topics.families.factor import gates_given_length as gating
from ppl_topics.families.factor.gate_pools import Pool
from ppl_topics.models import TopicModel
from ppl_topics.models.hyperparameters import TINY, Params
from ppl_topics.models.priors import Units
from ppl_topics.runtime.batches import content_batch
from ppl_topics.samplers.ais import anneal

_BLOCK = 64
_COLUMNS = 16  # padding to this once spares the CPU kernel a copy at every step
_STEPS_PER_ROOT_TOKEN, _MOST_STEPS = 32, 2048
_SETTLING_STEPS = 16  # at β = 0, for a length that few of the prior's draws suit


class Prepared(NamedTuple):
    """What every document's run needs from one draw of the globals."""

    params: Params
    pool: Pool
    log_background: jax.Array  # (words,)
    word_ratios: jax.Array  # (words, topics and then the background), over the background


class Walker(NamedTuple):
    log_proportions: jax.Array
    units: Units
    log_prob: jax.Array  # of the words at the current β, over that under the background


def default_runs(model: TopicModel) -> int:
    """A run costs in proportion to the topics, so a small model can afford many."""
    return int(np.clip(512 // model.topics, 16, 128))


def log_weights(
    key: jax.Array,
    model: TopicModel,
    draws: Sequence[Params],
    pools: Sequence[Pool],
    counts: sparse.csr_array,
    *,
    repeats: int,
    effort: float,
) -> np.ndarray:
    """(documents, draws, repeats): the logarithm of each run's estimate of a probability."""
    result, backend = np.zeros((counts.shape[0], len(draws), repeats)), ops.backend_name()
    blocks = list(_blocks(content_batch(counts), model.topics, effort))
    for number, (params, pool) in enumerate(zip(draws, pools, strict=True)):
        run_key, prepared = jax.random.fold_in(key, number), _prepare(model, params, pool)

        def run(block: tuple, key: jax.Array = run_key, draw: Prepared = prepared) -> np.ndarray:
            with ops.use_backend(backend):  # the choice is local to a thread
                return np.stack([_run(key, i, model, draw, *block[1:]) for i in range(repeats)], 1)

        with ThreadPoolExecutor(ops.thread_count()) as threads:
            for (rows, *_), found in zip(blocks, threads.map(run, blocks), strict=True):
                result[rows, number] = found[: len(rows)]
        result[:, number] += (counts @ np.asarray(prepared.log_background, float))[:, None]
    return result


def _blocks(
    batch: ops.Batch, topics: int, effort: float
) -> Iterator[tuple[np.ndarray, ops.Batch, int]]:
    """Rows, their batch and their number of steps, which depends on a row's own length alone."""
    room = max(1 << 16, 1 << len(batch.words).bit_length())  # few sizes mean few compilations
    words = jax.device_put(np.pad(batch.words, (0, room - len(batch.words))))
    sizes = np.ceil(np.log2(np.maximum(batch.lengths, 8)))
    fewest = min(2048 // topics, 192)  # a small model can afford more
    for size in np.unique(sizes[batch.lengths > 0]):
        usual = max(_STEPS_PER_ROOT_TOKEN * 2 ** (size / 2), fewest)
        steps = int(np.ceil(effort * min(usual, _MOST_STEPS)))
        alike = np.flatnonzero((sizes == size) & (batch.lengths > 0))
        for rows in map(np.array, itertools.batched(alike, _BLOCK)):
            padded = np.resize(rows, _BLOCK)
            lengths = np.pad(batch.lengths[rows], (0, _BLOCK - len(rows)))
            block = ops.Batch(words, batch.starts[padded], lengths, batch.streams[padded])
            yield rows, block, steps


@jax.jit
def _prepare(model: TopicModel, params: Params, pool: Pool) -> Prepared:
    use = model.topic_shape(params) * (pool.units[0].mean(0) + 1e-3 if pool.units else 1)
    topic_word = jnp.maximum(params["topic_word"], TINY)
    background = jnp.matmul(use / use.sum(), topic_word, precision="highest")
    spare = ((0, 0), (0, 1 + -(model.topics + 1) % _COLUMNS))
    ratios = jnp.pad((topic_word / background).T, spare, constant_values=1)
    return Prepared(params, pool, jnp.log(background), ratios)


@jax.jit
def _run(
    key: jax.Array, repeat: int, model: TopicModel, draw: Prepared, batch: ops.Batch, steps: int
) -> jax.Array:
    shape = model.topic_shape(draw.params)

    def allocate(key: jax.Array, log_proportions: jax.Array, progress: Any) -> ops.Allocation:
        """β = sin²(progress π/2), which takes small steps at both ends."""
        on, off = 2 * jnp.log(jnp.sin(jnp.pi / 2 * jnp.stack([progress, 1 - progress])))
        log_intensity = jnp.full((_BLOCK, draw.word_ratios.shape[1]), -jnp.inf, jnp.float32)
        log_intensity = log_intensity.at[:, : model.topics].set(on + log_proportions)
        log_intensity = log_intensity.at[:, model.topics].set(off)
        return ops.allocate(key, batch, log_intensity, draw.word_ratios, tally=False)

    def advance(key: jax.Array, walker: Walker, step: jax.Array) -> tuple:
        token_key, gate_key, share_key = jax.random.split(key, 3)
        progress = jnp.clip((step + 1 - _SETTLING_STEPS) / steps, 0, 1).astype(jnp.float32)
        allocation = allocate(token_key, walker.log_proportions, progress)
        counts = allocation.topic_counts[:, : model.topics]
        units = gating.redraw(gate_key, model, draw.params, batch, counts, walker.units)
        concentration = jnp.where(units[0] if units else True, shape + counts, 0)
        log_proportions = jax.nn.log_softmax(ops.log_gamma(share_key, concentration, batch.streams))
        log_prob = allocate(token_key, log_proportions, progress).log_prob
        return Walker(log_proportions, units, log_prob), allocation.log_prob - walker.log_prob

    start_key, key = jax.random.split(jax.random.fold_in(key, repeat))
    units = gating.draw_from_pool(start_key, model, draw.params, draw.pool, batch)
    start = Walker(jnp.zeros((_BLOCK, model.topics), jnp.float32), units, jnp.zeros(_BLOCK, "f"))
    return anneal(key, start, advance, _SETTLING_STEPS + steps)[1]
