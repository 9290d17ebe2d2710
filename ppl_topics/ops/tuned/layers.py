"""Binary layers: their logits, independent draws, and the unit-by-unit update."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ppl_topics.ops.tuned import bridge, lanes
from ppl_topics.ops.tuned.elementary import HALF, ONE, ZERO, exp, f32, log
from ppl_topics.ops.tuned.intrinsics import inline
from ppl_topics.ops.tuned.streams import VECTOR, fill_uniforms, key_words, round_up

WIDTH = 32


@inline
def _counters_for(draws: int) -> int:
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
    counters = _counters_for(logits.shape[1])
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


@inline
def _evidence(weights: Any, offset: int, residual: Any, omega: Any, centred: Any) -> Any:
    """Σ_j W_j (κ_j - ω_j ψ_j + (h - ½) ω_j W_j): the log odds that the layer below gives a unit."""
    running, sign = lanes.fill(ZERO, WIDTH), lanes.fill(centred, WIDTH)
    for j in range(0, len(residual), WIDTH):
        weight = lanes.load(weights, offset + j, WIDTH)
        pull = lanes.multiply(lanes.load(omega, j, WIDTH), weight)
        pull = lanes.multiply_add(sign, pull, lanes.load(residual, j, WIDTH))
        running = lanes.multiply_add(weight, pull, running)
    return lanes.total(running)


@inline
def _flip(weights: Any, offset: int, residual: Any, omega: Any, centred: Any) -> None:
    step = lanes.fill(centred + centred, WIDTH)
    for j in range(0, len(residual), WIDTH):
        pull = lanes.multiply(lanes.load(omega, j, WIDTH), lanes.load(weights, offset + j, WIDTH))
        lanes.store(residual, j, lanes.multiply_add(step, pull, lanes.load(residual, j, WIDTH)))


@bridge.Kernel
def _update_layer(frame: int, start: int, stop: int) -> int:
    key, streams = bridge.uint_vector(frame, 0), bridge.uint_matrix(frame, 1)
    units, prior_logits = bridge.bit_matrix(frame, 2), bridge.float_matrix(frame, 3)
    weights, below = bridge.float_matrix(frame, 4), bridge.bit_matrix(frame, 5)
    below_logits, all_omega = bridge.float_matrix(frame, 6), bridge.float_matrix(frame, 7)
    out = bridge.bit_matrix(frame, 8)
    size, stride = weights.shape
    counters = _counters_for(size)
    threshold = np.empty(4 * counters, np.float32)
    residual, omega = np.zeros(stride, np.float32), np.zeros(stride, np.float32)
    for row in range(start, stop):
        bits, logits, drawn = below[row], below_logits[row], all_omega[row]
        for j in range(len(bits)):
            omega[j] = drawn[j]
            residual[j] = f32(bits[j]) - HALF - drawn[j] * logits[j]
        fill_uniforms(key, streams[row], 0, counters, threshold)
        prior, old, new = prior_logits[row], units[row], out[row]
        for unit in range(size):
            threshold[unit] = log(threshold[unit] / (ONE - threshold[unit])) - prior[unit]
        for unit in range(size):
            centred = f32(old[unit]) - HALF
            on = _evidence(weights, unit * stride, residual, omega, centred) > threshold[unit]
            new[unit] = on
            if on != old[unit]:
                _flip(weights, unit * stride, residual, omega, centred)
    return bridge.DONE


def update_layer(
    key: jax.Array,
    streams: jax.Array,
    units: jax.Array,
    prior_logits: jax.Array,
    weights: jax.Array,
    below: jax.Array,
    below_logits: jax.Array,
    omega: jax.Array,
) -> jax.Array:
    padded = lanes.pad_columns(weights.T, WIDTH)
    (updated,) = _update_layer(
        [key_words(key), streams, units, prior_logits, padded, below, below_logits, omega],
        [jax.ShapeDtypeStruct(units.shape, jnp.bool_)],
        items=len(units),
        chunk=bridge.rows_per_chunk(padded.size // 64 + len(padded)),
    )
    return updated
