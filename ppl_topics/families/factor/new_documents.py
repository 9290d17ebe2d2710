"""Infers documents' intensities by running the sweep with the globals fixed at stored draws.

Documents go through in blocks of one fixed size, each with a random stream keyed by its content,
so a document's result does not depend on the others or on its position.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import gammaln
from scipy import sparse

from ppl_topics import ops
from ppl_topics.corpus import Corpus
from ppl_topics.errors import whole_number
from ppl_topics.families.factor.sweep import (
    Locals,
    draw_log_intensity,
    expected_intensity,
    fresh_locals,
    is_fresh,
    sweep,
)
from ppl_topics.models import TopicModel
from ppl_topics.models.hyperparameters import Params
from ppl_topics.models.priors.sbn import WHOLE, BeliefNet
from ppl_topics.runtime.batches import content_batch
from ppl_topics.runtime.family import DOCUMENT_BLOCK, SWEEPS, reading_key, row_blocks, thinned
from ppl_topics.runtime.packing import PackedDraws

WARMUP = 30
_SWEEPS_A_PACKED_DRAW = 4
_BLOCKS_TOGETHER = 16
_MOST_SHAPES = 1 << 25
# Tokens and words are padded to these times a power of four, so that few sizes need compiling.
_FEWEST_TOKENS, _FEWEST_WORDS = 1 << 16, 1 << 8


class Inferred(NamedTuple):
    rows: slice
    intensity: np.ndarray  # (chains, documents, topics), summed over sweeps
    word_rates: np.ndarray  # (documents, words or 0), summed over sweeps and chains


def guess_covariates(
    key: jax.Array,
    model: TopicModel,
    params: Params,
    batch: ops.Batch,
    current: jax.Array,
    *,
    topic_counts: jax.Array,
    exposure: jax.Array,
    fresh: jax.Array,
) -> jax.Array:
    """The batch's covariates, with a Metropolis step among the model's examples for NaN rows."""
    unknown = jnp.isnan(batch.covariates[:, 0])

    def log_likelihood(covariates: jax.Array) -> jax.Array:
        shapes, counts = model.document_shapes(params, covariates), topic_counts.astype(jnp.float32)
        found = (gammaln(shapes + counts) - gammaln(shapes)).sum(1)
        if not model.conditions_on_length:
            return found - (shapes * exposure).sum(1)
        return found + gammaln(shapes.sum(1)) - gammaln(shapes.sum(1) + counts.sum(1))

    def step() -> jax.Array:
        examples = jnp.asarray(model.examples)
        log_uniform = -jnp.exp(ops.log_gamma(key, jnp.ones((len(current), 2)), batch.streams))
        place = (jnp.exp(log_uniform[:, 0]) * len(examples)).astype(jnp.int32)
        proposed = examples[jnp.minimum(place, len(examples) - 1)]
        accepted = fresh | (log_uniform[:, 1] < log_likelihood(proposed) - log_likelihood(current))
        guessed = jnp.where(accepted[:, None], proposed, current)
        return jnp.where(unknown[:, None], guessed, batch.covariates)

    return jax.lax.cond(unknown.any(), step, lambda: batch.covariates)


def read_again(
    key: jax.Array, model: TopicModel, params: Params, batch: ops.Batch, local: Locals
) -> Locals:
    """A sweep of new documents, some of which may lack their covariates."""
    if local.covariates is not None:
        key, guess_key = jax.random.split(key)
        evidence = {"topic_counts": local.topic_counts, "exposure": local.gates * local.exposure}
        fresh = is_fresh(local, batch)
        guessed = guess_covariates(
            guess_key, model, params, batch, local.covariates, fresh=fresh, **evidence
        )
        batch = batch._replace(covariates=guessed)
    part = WHOLE
    if isinstance(model.gates, BeliefNet):  # a random part of it, if it is wide
        part = model.gates.part(jax.random.randint(jax.random.fold_in(key, 7), (), 0, 1 << 30))
    return sweep(key, model, params, batch, local, tally=False, part=part)[0]


class _Reading(NamedTuple):
    """One chain's progress through a block of documents."""

    key: jax.Array
    local: Locals
    intensity: jax.Array  # the sum of the topics' weights
    rates: jax.Array  # of the words' rates, if they are wanted
    again: jax.Array  # of the weight of a repeat


@partial(jax.jit, static_argnames="words")
def _begin(key: jax.Array, model: TopicModel, draws: Params, words: int) -> _Reading:
    local = fresh_locals(model, DOCUMENT_BLOCK, params={name: x[0] for name, x in draws.items()})
    sums = (jnp.zeros((DOCUMENT_BLOCK, size), jnp.float32) for size in (model.topics, words, 1))
    return _Reading(key, local, *sums)


@jax.jit
def _use_draws(
    model: TopicModel,
    draws: Params,
    batch: ops.Batch,
    reading: _Reading,
    warmup: int,
    sweeps_per_draw: int,
) -> _Reading:
    with_words = reading.rates.size > 0

    def use_draw(draw: jax.Array, reading: _Reading) -> _Reading:
        key, local, intensity, rates, again = reading
        params = {name: values[draw] for name, values in draws.items()}

        def one_sweep(number: jax.Array, carry: tuple) -> tuple:
            key, local, total, again = carry
            key, sweep_key = jax.random.split(key)
            weights = expected_intensity(model, params, local)
            if with_words and model.repeats:
                weights, each = model.repeats.next_word_weights(
                    weights, local.burstiness, batch.lengths
                )
                again += (number >= 0) * each
            total += (number >= 0) * weights
            return key, read_again(sweep_key, model, params, batch, local), total, again

        first = jnp.where(draw == 0, -warmup, 0)
        start = key, local, jnp.zeros_like(intensity), again
        key, local, total, again = jax.lax.fori_loop(first, sweeps_per_draw, one_sweep, start)
        if with_words:
            rates += jnp.matmul(total, params["topic_word"], precision="highest")
        return _Reading(key, local, intensity + total, rates, again)

    return jax.lax.fori_loop(0, len(draws["topic_word"]), use_draw, reading)


def _read_blocks(
    key: jax.Array,
    model: TopicModel,
    chain: Params,
    blocks: list[ops.Batch],
    sweeps_per_draw: int,
    words: int,
) -> list[_Reading]:
    """Packed draws are made one at a time, and each then serves all the blocks."""
    pieces: Iterable[Params] = [chain]
    if isinstance(chain["topic_word"], PackedDraws):
        numbers = range(len(chain["topic_word"]))
        pieces = (jax.device_put({k: x[n][None] for k, x in chain.items()}) for n in numbers)
    readings: list[_Reading] = []
    for draws in pieces:
        warmup = 0 if readings else WARMUP
        readings = [
            _use_draws(model, draws, block, reading, warmup, sweeps_per_draw)
            for block, reading in zip(
                blocks, readings or [_begin(key, model, draws, words)] * len(blocks), strict=True
            )
        ]
    return readings


def infer(
    model: TopicModel,
    chains: Sequence[Params],
    corpus: Corpus,
    *,
    seed: int,
    sweeps: int = SWEEPS,
    with_words: bool,
) -> Iterator[Inferred]:
    """`chains` holds each chain's draws. The `sweeps` are shared equally among all the draws."""
    per_chain = -(-whole_number("sweeps", sweeps) // len(chains))
    # Unpacking a draw costs several sweeps, and proportions differ little between draws.
    sparing = not with_words and isinstance(chains[0]["topic_word"], PackedDraws)
    most = -(-per_chain // _SWEEPS_A_PACKED_DRAW) if sparing else per_chain
    chains, words = thinned(chains, most), None
    if not with_words:
        chains, words = _narrowed(chains, corpus.counts)
    packed = isinstance(chains[0]["topic_word"], PackedDraws)
    chains = chains if packed else jax.device_put(chains)
    work = -(-per_chain // len(chains[0]["topic_word"])), corpus.shape[1] if with_words else 0
    keys = jax.random.split(reading_key(seed), len(chains))

    together = _BLOCKS_TOGETHER if packed and sparing else 1
    for own, group in _groups(model, chains, corpus, words, together):
        batches = [batch for _, batch in group]
        by_chain = [
            _read_blocks(key, model, chain, batches, *work)
            for key, chain in zip(keys, own, strict=True)
        ]
        for (rows, _), *readings in zip(group, *by_chain, strict=True):
            intensity, rates, again = (
                [np.asarray(getattr(x, part))[: rows.stop - rows.start] for x in readings]
                for part in ("intensity", "rates", "again")
            )
            summed = np.sum(rates, axis=0, dtype=float)
            if with_words and model.repeats:
                summed += np.sum(again, axis=0) * corpus.counts[rows].toarray()
            yield Inferred(rows, np.array(intensity, float), summed)


def proportion_draws(
    model: TopicModel, chains: Sequence[Params], corpus: Corpus, seed: int, sweeps: int
) -> Iterator[tuple[slice, np.ndarray]]:
    """Blocks of (chain, draw, document, topic), with `sweeps` sweeps under each stored draw.

    A document's locals are carried from one stored draw to the next.
    """
    keys = jax.random.split(jax.random.fold_in(reading_key(seed), 1), len(chains))
    chains, words = _narrowed(chains, corpus.counts)
    for own, ((rows, batch),) in _groups(model, chains, corpus, words, 1):
        draws = [_follow(model, *pair, batch, sweeps) for pair in zip(keys, own, strict=True)]
        yield rows, np.stack(draws)[:, :, : rows.stop - rows.start]


def _groups(
    model: TopicModel, chains: Sequence[Params], corpus: Corpus, words: np.ndarray | None, size: int
) -> Iterator[tuple[Sequence[Params], list[tuple[slice, ops.Batch]]]]:
    """Groups of blocks, each with the draws under which to read it.

    Where a function gives the documents' shapes, the draws hold them, for one piece at a time.
    """
    most = max(len(corpus), 1)
    if model.shapes_by_row:
        each = sum(len(chain["topic_word"]) for chain in chains) * model.topics
        most = DOCUMENT_BLOCK * max(_MOST_SHAPES // (each * DOCUMENT_BLOCK), 1)
    for first in range(0, len(corpus), most):
        piece = corpus if most >= len(corpus) else corpus.take(slice(first, first + most))
        blocks = padded_blocks(piece.counts, model.known_covariates(piece), words)
        own = [model.for_documents(piece, chain) for chain in chains]
        for group in itertools.batched(blocks, size):
            yield own, [(slice(first + x.start, first + x.stop), batch) for x, batch in group]


def _follow(
    model: TopicModel, key: jax.Array, chain: Params, batch: ops.Batch, sweeps: int
) -> np.ndarray:
    first = {name: values[0] for name, values in chain.items()}
    local, found = fresh_locals(model, DOCUMENT_BLOCK, params=first), []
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
        return read_again(jax.random.fold_in(sweep_key, number), model, params, batch, local)

    local = jax.lax.fori_loop(0, sweeps, one_sweep, local)
    shape = model.document_shapes(params, local.covariates)
    drawn = draw_log_intensity(draw_key, batch.streams, shape, local)
    # An empty document can have every gate closed, and then has no proportions to draw.
    usable = jnp.isfinite(drawn).any(1, keepdims=True)
    expected = jnp.log(expected_intensity(model, params, local))
    return key, local, jax.nn.softmax(jnp.where(usable, drawn, expected))


def _room(needed: int, fewest: int) -> int:
    return fewest if needed <= fewest else _room(needed, 4 * fewest)


def _narrowed(
    chains: Sequence[Params], counts: sparse.csr_array
) -> tuple[Sequence[Params], np.ndarray | None]:
    """If the documents use few of the words: the draws for those alone, and which they are."""
    words = np.flatnonzero(np.bincount(counts.indices))
    if (room := _room(len(words), _FEWEST_WORDS)) > counts.shape[1] / 4:
        return chains, None
    spare = ((0, 0), (0, 0), (0, room - len(words)))
    narrow = (np.pad(chain["topic_word"][..., words], spare) for chain in chains)
    return [chain | {"topic_word": x} for chain, x in zip(chains, narrow, strict=True)], words


def padded_blocks(
    counts: sparse.csr_array, covariates: np.ndarray | None = None, words: np.ndarray | None = None
) -> Iterator[tuple[slice, ops.Batch]]:
    """Each block's rows, and its batch of `DOCUMENT_BLOCK` documents, of which spares are empty.

    With `words`, tokens are numbered by their place among those.
    """
    for rows in row_blocks(counts.shape[0]):
        batch = content_batch(counts[rows])
        tokens = batch.words if words is None else np.searchsorted(words, batch.words).astype("i4")
        spare = (0, DOCUMENT_BLOCK - len(batch.lengths))
        padded = ops.Batch(
            np.pad(tokens, (0, _room(len(tokens), _FEWEST_TOKENS) - len(tokens))),
            np.pad(batch.starts, spare),
            np.pad(batch.lengths, spare),
            np.pad(batch.streams, (spare, (0, 0))),
            None if covariates is None else np.pad(covariates[rows], (spare, (0, 0))),
        )
        yield rows, jax.device_put(padded)
