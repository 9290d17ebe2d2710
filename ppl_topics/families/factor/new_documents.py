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
from ppl_topics.corpus import Corpus
from ppl_topics.errors import whole_number
from ppl_topics.families.factor.covariates import guess_covariates
from ppl_topics.families.factor.repeats import next_word_weights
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
from ppl_topics.runtime.batches import content_batch
from ppl_topics.runtime.family import DOCUMENT_BLOCK, SWEEPS, reading_key, row_blocks, thinned
from ppl_topics.runtime.packing import PackedDraws

WARMUP = 30
_SWEEPS_A_PACKED_DRAW = 4
# Tokens and words are padded to these times a power of four, so that few sizes need compiling.
_FEWEST_TOKENS, _FEWEST_WORDS = 1 << 16, 1 << 8


class Inferred(NamedTuple):
    rows: slice
    intensity: np.ndarray  # (chains, documents, topics), summed over sweeps
    word_rates: np.ndarray  # (documents, words or 0), summed over sweeps and chains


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
    return sweep(key, model, params, batch, local, tally=False)[0]


@partial(jax.jit, static_argnames="with_words")
def _infer_block(
    key: jax.Array,
    model: TopicModel,
    draws: Params,
    batch: ops.Batch,
    sweeps_per_draw: int,
    with_words: bool,
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Sums of the topics' weights, of the words' rates, and of the weight of a repeat."""
    documents, (num_draws, topics, words) = len(batch.lengths), draws["topic_word"].shape
    no_intensity = jnp.zeros((documents, topics), jnp.float32)

    def use_draw(draw: jax.Array, carry: tuple) -> tuple:
        key, local, intensity, rates, again = carry
        params = {name: values[draw] for name, values in draws.items()}

        def one_sweep(number: jax.Array, carry: tuple) -> tuple:
            key, local, total, again = carry
            key, sweep_key = jax.random.split(key)
            weights = expected_intensity(model, params, local)
            if with_words and model.bursty:
                weights, each = next_word_weights(model, weights, local.burstiness, batch.lengths)
                again += (number >= 0) * each
            total += (number >= 0) * weights
            return key, read_again(sweep_key, model, params, batch, local), total, again

        first = jnp.where(draw == 0, -WARMUP, 0)
        start = key, local, no_intensity, again
        key, local, total, again = jax.lax.fori_loop(first, sweeps_per_draw, one_sweep, start)
        if with_words:
            rates += jnp.matmul(total, params["topic_word"], precision="highest")
        return key, local, intensity + total, rates, again

    no_rates = jnp.zeros((documents, words if with_words else 0), jnp.float32)
    local = fresh_locals(model, documents, params={name: x[0] for name, x in draws.items()})
    start = key, local, no_intensity, no_rates, no_intensity[:, :1]
    return jax.lax.fori_loop(0, num_draws, use_draw, start)[2:]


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
    # Unpacking a draw costs about as much as a sweep, and proportions differ little between draws.
    sparing = not with_words and isinstance(chains[0]["topic_word"], PackedDraws)
    most = -(-per_chain // _SWEEPS_A_PACKED_DRAW) if sparing else per_chain
    chains, words = thinned(chains, most), None
    if not with_words:
        chains, words = _narrowed(chains, corpus.counts)
    chains = jax.device_put(chains)
    sweeps_per_draw = -(-per_chain // len(chains[0]["topic_word"]))
    keys = jax.random.split(reading_key(seed), len(chains))

    for rows, block in padded_blocks(corpus.counts, model.known_covariates(corpus.metadata), words):
        results = [
            _infer_block(key, model, draws, block, sweeps_per_draw, with_words)
            for key, draws in zip(keys, chains, strict=True)
        ]
        intensity, rates, again = (
            [np.asarray(chain)[: rows.stop - rows.start] for chain in part]
            for part in zip(*results, strict=True)
        )
        summed = np.sum(rates, axis=0, dtype=float)
        if with_words and model.bursty:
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
    for rows, batch in padded_blocks(corpus.counts, model.known_covariates(corpus.metadata), words):
        draws = [_follow(model, *own, batch, sweeps) for own in zip(keys, chains, strict=True)]
        yield rows, np.stack(draws)[:, :, : rows.stop - rows.start]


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
