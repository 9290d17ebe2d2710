"""Redraws a belief net's layer unit by unit, with the layer below summed out.

A unit below is on with probability s before its evidence and q after it. A flip above multiplies
its odds by E, and so multiplies the likelihood by (1 - q + qE) / (1 - s + sE). The kernel keeps s,
q and their complements, which leaves only products in the inner loop.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ppl_topics.ops.tuned import bridge, lanes
from ppl_topics.ops.tuned.elementary import ONE, ZERO, exp, f32, log
from ppl_topics.ops.tuned.intrinsics import unowned
from ppl_topics.ops.tuned.layers import counters_for
from ppl_topics.ops.tuned.streams import fill_uniforms, key_words

WIDTH = 16
_SAFE = f32(1e30)  # a product beyond this, or its inverse, may have left float32's range

u64 = np.uint64


@unowned
def _set_chance(logit: Any, chances: Any, row: int, j: int) -> None:
    odds = exp(-abs(logit))
    likelier = ONE / (ONE + odds)
    chances[row, j] = likelier if logit > ZERO else odds * likelier
    chances[row + 1, j] = odds * likelier if logit > ZERO else likelier


@unowned
def _growth(chances: Any, start: int, stride: int, factor: Any) -> Any:
    on, off = lanes.load(chances, start, WIDTH), lanes.load(chances, start + stride, WIDTH)
    return lanes.multiply_add(on, factor, off)


@unowned
def _ratio(chances: Any, factors: Any, row: int) -> Any:
    stride = chances.shape[1]
    before, after = lanes.fill(ONE, WIDTH), lanes.fill(ONE, WIDTH)
    for j in range(0, stride, WIDTH):
        factor = lanes.load(factors, row * stride + j, WIDTH)
        before = lanes.multiply(before, _growth(chances, j, stride, factor))
        after = lanes.multiply(after, _growth(chances, 2 * stride + j, stride, factor))
    return lanes.product(lanes.divide(after, before))


@unowned
def _log_ratio(chances: Any, factors: Any, row: int) -> Any:
    total = 0.0
    for j in range(chances.shape[1]):
        factor = np.float64(factors[u64(row), j])
        before = chances[0, j] * factor + chances[1, j]
        total += math.log((chances[2, j] * factor + chances[3, j]) / before)
    return total


@unowned
def _flip(chances: Any, factors: Any, row: int) -> None:
    stride, one = chances.shape[1], lanes.fill(ONE, WIDTH)
    for first in (0, 2 * stride):
        for j in range(0, stride, WIDTH):
            factor = lanes.load(factors, row * stride + j, WIDTH)
            on = lanes.multiply(lanes.load(chances, first + j, WIDTH), factor)
            off = lanes.load(chances, first + stride + j, WIDTH)
            scale = lanes.divide(one, lanes.add(on, off))
            lanes.store(chances, first + j, lanes.multiply(on, scale))
            lanes.store(chances, first + stride + j, lanes.multiply(off, scale))


@bridge.Kernel
def _update_layer(frame: int, start: int, stop: int) -> int:
    key, streams = bridge.uint_vector(frame, 0), bridge.uint_matrix(frame, 1)
    units, prior_logits = bridge.bit_matrix(frame, 2), bridge.float_matrix(frame, 3)
    factors, below_logits = bridge.float_matrix(frame, 4), bridge.float_matrix(frame, 5)
    evidence, out = bridge.float_matrix(frame, 6), bridge.bit_matrix(frame, 7)
    size = units.shape[1]
    counters = counters_for(size)
    threshold, odds = np.empty(4 * counters, np.float32), np.empty(size, np.float32)
    chances = np.zeros((4, factors.shape[1]), np.float32)  # s, 1 - s, q, 1 - q
    for row in range(start, stop):
        for j in range(below_logits.shape[1]):
            _set_chance(below_logits[row, j], chances, 0, j)
        for j in range(below_logits.shape[1]):
            _set_chance(below_logits[row, j] + evidence[row, j], chances, 2, j)
        for j in range(below_logits.shape[1], chances.shape[1]):
            chances[1, j], chances[3, j] = ONE, ONE
        fill_uniforms(key, streams[row], 0, counters, threshold)
        prior, old, new = prior_logits[row], units[row], out[row]
        for unit in range(size):
            pull = -prior[unit] if old[unit] else prior[unit]
            threshold[unit] = log(threshold[unit] / (ONE - threshold[unit])) - pull
            odds[unit] = exp(threshold[unit])
        for unit in range(size):
            direction = 2 * unit + np.int64(old[unit])
            ratio = _ratio(chances, factors, direction)
            if ONE / _SAFE < ratio < _SAFE:
                flips = ratio > odds[unit]
            else:
                flips = _log_ratio(chances, factors, direction) > threshold[unit]
            new[unit] = old[unit] != flips
            if flips:
                _flip(chances, factors, direction)
    return bridge.DONE


def update_layer(
    key: jax.Array,
    streams: jax.Array,
    units: jax.Array,
    prior_logits: jax.Array,
    weights: jax.Array,
    below_logits: jax.Array,
    evidence: jax.Array,
) -> jax.Array:
    padded = lanes.pad_columns(weights.T, WIDTH)
    factors = jnp.exp(jnp.stack([padded, -padded], axis=1)).reshape(-1, padded.shape[1])
    (updated,) = _update_layer(
        [key_words(key), streams, units, prior_logits, factors, below_logits, evidence],
        [jax.ShapeDtypeStruct(units.shape, jnp.bool_)],
        items=len(units),
        chunk=bridge.rows_per_chunk(padded.size // 64 + len(padded)),
    )
    return updated
