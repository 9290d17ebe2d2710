"""Binary layers: their logits, and independent draws."""

import jax
import jax.numpy as jnp
import numpy as np

from ppl_topics.ops.tuned import bridge, lanes
from ppl_topics.ops.tuned.elementary import ONE, ZERO, exp
from ppl_topics.ops.tuned.intrinsics import inline
from ppl_topics.ops.tuned.streams import VECTOR, fill_uniforms, key_words, round_up

WIDTH = 32


@inline
def counters_for(draws: int) -> int:
    return round_up((draws + 3) // 4, VECTOR)


@bridge.Kernel
def _sum_active(frame: int, start: int, stop: int) -> int:
    units, weights = bridge.bit_matrix(frame, 0), bridge.float_matrix(frame, 1)
    out = bridge.float_matrix(frame, 2)
    stride = weights.shape[1]
    offsets = np.empty(units.shape[1] + 1, np.int64)
    for row in range(start, stop):
        bits, count = units[row], 0
        for unit in range(len(bits)):
            offsets[np.uint64(count)] = unit * stride
            count += bits[unit]
        for column in range(0, stride, WIDTH):
            running = lanes.fill(ZERO, WIDTH)
            for i in range(count):
                running = lanes.add(running, lanes.load(weights, offsets[i] + column, WIDTH))
            lanes.store(out, row * stride + column, running)
    return bridge.DONE


def sum_active(units: jax.Array, weights: jax.Array) -> jax.Array:
    padded = lanes.pad_columns(weights, WIDTH)
    (sums,) = _sum_active(
        [units, padded],
        [jax.ShapeDtypeStruct((len(units), padded.shape[1]), jnp.float32)],
        items=len(units),
        chunk=bridge.rows_per_chunk(padded.size // 256 + len(weights) // 8),
    )
    return sums[:, : weights.shape[1]]


@bridge.Kernel
def _bernoulli(frame: int, start: int, stop: int) -> int:
    key, streams = bridge.uint_vector(frame, 0), bridge.uint_matrix(frame, 1)
    logits, out = bridge.float_matrix(frame, 2), bridge.bit_matrix(frame, 3)
    counters = counters_for(logits.shape[1])
    uniforms = np.empty(4 * counters, np.float32)
    for row in range(start, stop):
        fill_uniforms(key, streams[row], 0, counters, uniforms)
        given, bits = logits[row], out[row]
        for unit in range(len(given)):
            bits[unit] = uniforms[unit] * exp(-given[unit]) < ONE - uniforms[unit]
    return bridge.DONE


def bernoulli(key: jax.Array, streams: jax.Array, logits: jax.Array) -> jax.Array:
    (bits,) = _bernoulli(
        [key_words(key), streams, logits],
        [jax.ShapeDtypeStruct(logits.shape, jnp.bool_)],
        items=len(logits),
        chunk=bridge.rows_per_chunk(logits.shape[1] // 4),
    )
    return bits
