"""The probability of a document's words given its length, under LDA or a Poisson factor model.

Each document is annealed from a background distribution to the model: at β, a token's word comes
from the model with probability β. The proportions are integrated out, so a token can open any topic
that suits its word, gate and all. Tokens left to the background tie nothing down, so early steps
mix at once. Between passes over the tokens, the document's other variables are redrawn.
"""

import itertools
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import logit
from scipy import sparse

from ppl_topics import ops
from ppl_topics.families.factor import gates_given_length as gating
from ppl_topics.families.factor.gate_pools import Pool
from ppl_topics.models import TopicModel
from ppl_topics.models.hyperparameters import TINY, Params
from ppl_topics.models.priors import Units
from ppl_topics.ops.constants import NO_TOPIC, REPEAT
from ppl_topics.runtime.batches import content_batch
from ppl_topics.samplers.ais import anneal

_BLOCK, _BLOCK_TOKENS = 64, 1 << 16  # few sizes mean few compilations
_STEPS_PER_ROOT_TOKEN, _FEWEST_STEPS, _MOST_STEPS = 64, 256, 1024
_SETTLING_STEPS = 16  # at β = 0, for a length that few of the prior's draws suit
_LEAST_BACKGROUND = 1e-12  # any background is valid, and this keeps ratios to it within float32
_NEARLY_1 = 1 - 1e-7  # for the moves after the last step, which change no weight


class Prepared(NamedTuple):
    """What every document's run needs from one draw of the globals."""

    params: Params
    pool: Pool
    background: jax.Array  # (words,)
    word_ratios: jax.Array  # (words, topics): the topics over the background


class Walker(NamedTuple):
    """Where a block's runs stand."""

    topics: jax.Array  # of each token
    units: Units
    shapes: jax.Array  # (documents, topics)
    mentions: jax.Array  # (documents,): the length, unless words repeat
    burstiness: jax.Array | None


def default_runs(model: TopicModel) -> int:
    """A run costs in proportion to the topics, so a small model can afford many."""
    return int(np.clip(512 // model.topics, 32, 128))


def log_weights(
    key: jax.Array,
    model: TopicModel,
    draws: Sequence[Params],
    pools: Sequence[Pool],
    counts: sparse.csr_array,
    covariates: np.ndarray | None = None,
    *,
    repeats: int,
    effort: float,
) -> np.ndarray:
    """(documents, draws, repeats): the logarithm of each run's estimate of a probability.

    A row of NaN in `covariates` is averaged over the training documents' examples.
    """
    result, backend = np.zeros((counts.shape[0], len(draws), repeats)), ops.backend_name()
    blocks = list(_blocks(content_batch(counts)._replace(covariates=covariates), effort))
    for number, (params, pool) in enumerate(zip(draws, pools, strict=True)):
        run_key, prepared = jax.random.fold_in(key, number), _prepare(model, params, pool)

        def run(block: tuple, key: jax.Array = run_key, draw: Prepared = prepared) -> np.ndarray:
            with ops.use_backend(backend):  # the choice is local to a thread
                return np.stack([_run(key, i, model, draw, *block[1:]) for i in range(repeats)], 1)

        with ThreadPoolExecutor(ops.thread_count()) as threads:
            for (rows, *_), found in zip(blocks, threads.map(run, blocks), strict=True):
                result[rows, number] = found[: len(rows)]
        result[:, number] += (counts @ np.log(np.asarray(prepared.background, float)))[:, None]
    return result


def _blocks(batch: ops.Batch, effort: float) -> Iterator[tuple[np.ndarray, ops.Batch, int]]:
    """Rows, their batch and their number of steps, which depends on a row's own length alone."""
    sizes = np.ceil(np.log2(np.maximum(batch.lengths, 8))).astype(int)
    for size in np.unique(sizes[batch.lengths > 0]).tolist():
        usual = np.clip(_STEPS_PER_ROOT_TOKEN * 2 ** (size / 2), _FEWEST_STEPS, _MOST_STEPS)
        alike = np.flatnonzero((sizes == size) & (batch.lengths > 0))
        room = max(_BLOCK_TOKENS, 1 << size)
        for rows in map(np.array, itertools.batched(alike, min(_BLOCK, room >> size))):
            block = batch.take(np.resize(rows, _BLOCK))
            lengths = np.pad(batch.lengths[rows], (0, _BLOCK - len(rows)))
            starts = np.cumsum(lengths, dtype=np.int32) - lengths
            tokens = np.arange(lengths.sum()) + np.repeat(block.starts - starts, lengths)
            words = np.pad(batch.words[tokens], (0, room - len(tokens)))
            block = block._replace(words=words, starts=starts, lengths=lengths)
            yield rows, block, int(np.ceil(effort * usual))


@jax.jit
def _prepare(model: TopicModel, params: Params, pool: Pool) -> Prepared:
    use = model.topic_shape(params) * (pool.units[0].mean(0) + 1e-3 if pool.units else 1)
    topic_word = jnp.maximum(params["topic_word"], TINY)
    background = jnp.matmul(use / use.sum(), topic_word, precision="highest")
    background = jnp.maximum(background, _LEAST_BACKGROUND)
    return Prepared(params, pool, background, (topic_word / background).T)


@jax.jit
def _run(
    key: jax.Array, repeat: int, model: TopicModel, draw: Prepared, batch: ops.Batch, steps: int
) -> jax.Array:
    params = draw.params
    # A document's number of first mentions moves slowly, and its length tells on it.
    settling = _SETTLING_STEPS + (steps // 8 if model.repeats else 0)

    def advance(key: jax.Array, walker: Walker, step: jax.Array) -> tuple[Walker, jax.Array]:
        keys = jax.random.split(key, 8)
        progress = jnp.clip((step + jnp.arange(2) - settling) / steps, 0, 1)
        betas = jnp.sin(jnp.pi / 2 * progress) ** 2  # small steps at both ends
        gates, log_mass = _conditions(keys[0], model, params, batch, walker, betas[1])
        topics, is_open, counts, mentions, log_gain = ops.anneal_tokens(
            keys[1],
            batch,
            walker.topics,
            walker.shapes,
            word_ratios=draw.word_ratios,
            background=draw.background,
            betas=betas,
            gates=gates,
            log_mass=log_mass,
        )
        # With repeated words, it is the first mentions that the rest of the model explains.
        mentioned, shapes, burstiness = batch._replace(lengths=mentions), walker.shapes, None
        units = walker.units and (is_open, *walker.units[1:])
        if units:
            token, beta_logit = _any_token(keys[6], batch), logit(jnp.minimum(betas[1], _NEARLY_1))
            odds = jnp.log(draw.word_ratios[batch.words[token]]) + beta_logit
            topic = topics.at[token].get(mode="fill", fill_value=REPEAT)  # padding must not move
            topic, counts, units = gating.move_token(
                keys[7], model, params, shapes, mentioned, odds, topic, counts, units
            )
            topics = topics.at[token].set(topic, mode="drop")
        units = gating.redraw(keys[2], model, params, shapes, mentioned, counts, units)
        if model.examples is not None:
            offered = _shapes(keys[3], model, params, batch)
            shapes = gating.choose_shapes(
                keys[4], model, params, mentioned, counts, units, shapes, offered
            )
        if model.repeats and walker.burstiness is not None:
            burstiness = model.repeats.draw_burstiness(
                keys[5], params, batch, mentions, walker.burstiness
            )
        return Walker(topics, units, shapes, mentions, burstiness), log_gain

    start_key, key = jax.random.split(jax.random.fold_in(key, repeat))
    return anneal(key, _start(start_key, model, draw, batch), advance, settling + steps)[1]


def _any_token(key: jax.Array, batch: ops.Batch) -> jax.Array:
    """The position of one in each document. Padding gets a position past the end."""
    place = (jnp.exp(gating.log_uniform(key, batch)[:, 0]) * batch.lengths).astype(jnp.int32)
    token = batch.starts + jnp.minimum(place, batch.lengths - 1)
    return jnp.where(batch.lengths > 0, token, len(batch.words))


def _start(key: jax.Array, model: TopicModel, draw: Prepared, batch: ops.Batch) -> Walker:
    """Near the prior given the length. The settling steps take it the rest of the way."""
    keys, params = jax.random.split(key, 3), draw.params
    shapes, burstiness = _shapes(keys[0], model, params, batch), None
    if model.repeats:
        uniform = jnp.clip(jnp.exp(gating.log_uniform(keys[1], batch)[:, 0]), 1e-6, 1 - 1e-6)
        deviation = jax.scipy.special.ndtri(uniform) / jnp.sqrt(params["burstiness_precision"])
        burstiness = params["burstiness_mean"] + deviation
        usual = jax.nn.softplus(burstiness) * jnp.exp(-burstiness) * batch.lengths
        batch = batch._replace(lengths=jnp.ceil(usual).astype(jnp.int32))
    units = gating.draw_from_pool(keys[2], model, params, shapes, draw.pool, batch)
    return Walker(jnp.full_like(batch.words, NO_TOPIC), units, shapes, batch.lengths, burstiness)


def _shapes(key: jax.Array, model: TopicModel, params: Params, batch: ops.Batch) -> jax.Array:
    """Each document's own, or a random example's if its covariates are unknown."""
    covariates = batch.covariates
    if model.examples is not None:
        examples = jnp.asarray(model.examples)
        place = jnp.exp(gating.log_uniform(key, batch)[:, 0]) * len(examples)
        drawn = examples[jnp.minimum(place.astype(jnp.int32), len(examples) - 1)]
        covariates = jnp.where(jnp.isnan(covariates), drawn, covariates)
    shapes = jnp.maximum(model.document_shapes(params, covariates), TINY)
    return jnp.broadcast_to(shapes, (_BLOCK, model.topics)).astype(jnp.float32)


def _conditions(
    key: jax.Array,
    model: TopicModel,
    params: Params,
    batch: ops.Batch,
    walker: Walker,
    beta: jax.Array,
) -> tuple[ops.Gates | None, jax.Array | None]:
    """What a pass over the tokens holds fixed: the gates' odds, and the mass for repeated words.

    A Poisson model's follow from its scale p and its sum of intensities T, which are drawn here.
    Given N first mentions, T is Gamma(R + N, 1 / p), and it weighs the gates by (T (1 - p) / p)^R.
    """
    units, burstiness = walker.units, walker.burstiness
    if model.conditions_on_length:
        return None, None if burstiness is None else -burstiness
    scale_key, sum_key = jax.random.split(key)
    is_open = units[0] if units else jnp.ones(walker.shapes.shape, bool)
    mentioned = batch._replace(lengths=walker.mentions)
    logit = gating.draw_scale(scale_key, model, params, mentioned, walker.shapes, is_open)
    total = (is_open * walker.shapes).sum(1) + walker.mentions
    log_sum = ops.log_gamma(sum_key, total[:, None], batch.streams)[:, 0] + jax.nn.log_sigmoid(
        logit
    )
    log_mass = None if burstiness is None else log_sum - jnp.log(jax.nn.softplus(burstiness))
    if not units:
        return None, log_mass
    log_reference = jnp.log(1 + jnp.exp(log_sum - logit) + beta * jnp.exp(log_sum))  # near R + M
    slope = log_sum - logit - log_reference
    logits = model.gates.logits(params, units) + walker.shapes * slope[:, None]
    return ops.Gates(is_open, logits, log_reference), log_mass
