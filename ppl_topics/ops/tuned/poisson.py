"""Poisson draws: inversion for small means, transformed rejection (Hörmann 1993) for large."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ppl_topics.ops.tuned import bridge
from ppl_topics.ops.tuned.intrinsics import inline
from ppl_topics.ops.tuned.streams import key_words, next_uniform, start_sequence


@inline
def _by_inversion(state: Any, mean: float) -> Any:
    state, uniform = next_uniform(state)
    if uniform < 1 - mean:  # most means are tiny, and this spares them the exponential
        return state, 0.0
    count, mass = 0.0, math.exp(-mean)
    while uniform > mass > 0:
        uniform -= mass
        count += 1
        mass *= mean / count
    return state, count


@inline
def _by_rejection(state: Any, mean: float) -> Any:
    b = 0.931 + 2.53 * math.sqrt(mean)
    a = 0.02483 * b - 0.059
    while True:
        state, u = next_uniform(state)
        state, v = next_uniform(state)
        edge = 0.5 - abs(u - 0.5)
        count = np.floor((2 * a / edge + b) * (u - 0.5) + mean + 0.43)
        if edge >= 0.07 and v <= 0.9277 - 3.6224 / (b - 2):
            return state, count
        if count >= 0:
            height = v * (1.1239 + 1.1328 / (b - 3.4)) / (a / edge**2 + b)
            if math.log(height) <= count * math.log(mean) - mean - math.lgamma(count + 1):
                return state, count


@bridge.Kernel
def _poisson(frame: int, start: int, stop: int) -> int:
    key, streams = bridge.uint_vector(frame, 0), bridge.uint_matrix(frame, 1)
    means, out = bridge.float_matrix(frame, 2), bridge.float_matrix(frame, 3)
    for row in range(start, stop):
        state = start_sequence(key, streams, row)
        for column in range(means.shape[1]):
            mean = means[row, column] * 1.0
            if mean < 10:
                state, out[row, column] = _by_inversion(state, mean)
            elif mean < 1e15:
                state, out[row, column] = _by_rejection(state, mean)
            else:  # NaN, or so large that the noise is below float32's resolution
                out[row, column] = mean
    return bridge.DONE


def poisson(key: jax.Array, streams: jax.Array, mean: jax.Array) -> jax.Array:
    (counts,) = _poisson(
        [key_words(key), streams, mean],
        [jax.ShapeDtypeStruct(mean.shape, jnp.float32)],
        items=len(mean),
        chunk=bridge.rows_per_chunk(mean.shape[1]),
    )
    return counts
