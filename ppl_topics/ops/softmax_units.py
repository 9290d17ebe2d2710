"""Gibbs sampling of binary units that share one softmax over words.

The target is p(h) ∝ exp(bias · h) (Σ_v exp(word_bias_v + (h W)_v))^length. Flipping a unit
multiplies every word's weight by a known factor, so it costs one dot product.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax, random
from jax.typing import ArrayLike

from ppl_topics.ops.backend import backend_name
from ppl_topics.ops.batch import numbered_streams
from ppl_topics.ops.constants import WORD_PADDING


class SoftmaxTables(NamedTuple):
    """What `flip_units` reads. Make them once, outside any loop."""

    word_bias: jax.Array  # (padded words,)
    weights: jax.Array  # (units, padded words)
    factors: jax.Array  # (2 units, padded words): for switching each unit on, then off


class Flipped(NamedTuple):
    units: jax.Array  # (rows, units) bool
    probabilities: jax.Array  # (rows, padded words): the softmax under the new units
    log_total: jax.Array  # (rows,): the logarithm of its denominator


def softmax_tables(weights: ArrayLike, word_bias: ArrayLike) -> SoftmaxTables:
    weights, word_bias = jnp.asarray(weights, jnp.float32), jnp.asarray(word_bias, jnp.float32)
    spare = (0, -len(word_bias) % WORD_PADDING)
    weights = jnp.pad(weights, ((0, 0), spare))
    factors = jnp.exp(jnp.concatenate([weights, -weights]))
    return SoftmaxTables(jnp.pad(word_bias, spare, constant_values=-jnp.inf), weights, factors)


def flip_units(
    key: jax.Array,
    tables: SoftmaxTables,
    units: ArrayLike,
    bias: ArrayLike,
    lengths: ArrayLike,
    sweeps: ArrayLike = 1,
) -> Flipped:
    """Redraw each unit in turn, `sweeps` times over. With 0 sweeps, only the softmax is found."""
    units = jnp.asarray(units, bool)
    bias = jnp.broadcast_to(jnp.asarray(bias, jnp.float32), units.shape)
    lengths = jnp.broadcast_to(jnp.asarray(lengths, jnp.float32), units.shape[:1])
    arguments = units, bias, lengths, jnp.asarray(sweeps, jnp.int32)
    if backend_name() == "tuned":
        from ppl_topics.ops.tuned import softmax_units

        streams = numbered_streams(len(units))
        return Flipped(*softmax_units.flip_units(key, streams, *tables, *arguments))
    return _reference(key, tables, *arguments)


def _reference(
    key: jax.Array,
    tables: SoftmaxTables,
    units: jax.Array,
    bias: jax.Array,
    lengths: jax.Array,
    sweeps: jax.Array,
) -> Flipped:
    def softmax(units: jax.Array) -> Flipped:
        logits = tables.word_bias + jnp.matmul(units, tables.weights, precision="highest")
        return Flipped(units, jax.nn.softmax(logits), jax.nn.logsumexp(logits, 1))

    def redraw(probabilities: jax.Array, unit: tuple[jax.Array, ...]) -> tuple:
        on, unit_bias, threshold, up, down = unit
        moved = probabilities * jnp.where(on[:, None], down, up)
        ratio = moved.sum(1)
        flip = lengths * jnp.log(ratio) + jnp.where(on, -unit_bias, unit_bias) > threshold
        return jnp.where(flip[:, None], moved / ratio[:, None], probabilities), on ^ flip

    def sweep(number: jax.Array, state: Flipped) -> Flipped:
        noise = random.logistic(random.fold_in(key, number), bias.T.shape, jnp.float32)
        by_unit = state.units.T, bias.T, noise, *jnp.split(tables.factors, 2)
        return softmax(lax.scan(redraw, state.probabilities, by_unit)[1].T)

    return lax.fori_loop(0, sweeps, sweep, softmax(units))
