"""Binary layers: their logits, and independent draws."""

import jax
import jax.numpy as jnp
import numpy as np

from ppl_topics.ops.tuned import bridge, lanes
from ppl_topics.ops.tuned.elementary import ZERO, exp
from ppl_topics.ops.tuned.formulas import Value, formula
from ppl_topics.ops.tuned.intrinsics import at, count_bits, keep_loops, zeros
from ppl_topics.ops.tuned.lanes import WIDTH
from ppl_topics.ops.tuned.streams import fill_uniforms, key_words

_STRIP = 64  # sums held in registers at once


@bridge.Kernel
def _sum_active(frame: int, start: int, stop: int) -> int:
    keep_loops()
    units, weights = bridge.bit_matrix(frame, 0), bridge.float_matrix(frame, 1)
    out = bridge.float_matrix(frame, 2)
    (size, stride), width = weights.shape, out.shape[1]
    active, off = zeros(size + WIDTH, np.int32), lanes.fill(np.uint8(0), WIDTH)
    for row in range(start, stop):
        count = 0
        for k in range(0, size, WIDTH):
            on = lanes.above(lanes.load_part(units, row * size + k, size - k, off), off)
            lanes.store_kept(active, count, lanes.counting(np.int32(k), WIDTH), on)
            count += count_bits(lanes.mask(on))
        for column in range(0, width, _STRIP):
            running = lanes.fill(ZERO, _STRIP)
            for i in range(count):
                part = lanes.load(weights, at(active, i) * stride + column, _STRIP)
                running = lanes.add(running, part)
            lanes.store_part(out, row * width + column, width - column, running)
    return bridge.DONE


def sum_active(units: jax.Array, weights: jax.Array) -> jax.Array:
    padded = lanes.pad_columns(weights, _STRIP)
    (sums,) = _sum_active(
        [units, padded],
        [jax.ShapeDtypeStruct((len(units), weights.shape[1]), jnp.float32)],
        items=len(units),
        chunk=bridge.rows_per_chunk(padded.size // 256 + len(weights) // 8),
    )
    return sums


@formula
def _is_on(logit: Value, uniform: Value) -> Value:
    return uniform * exp(-logit) < 1 - uniform


@bridge.Kernel
def _bernoulli(frame: int, start: int, stop: int) -> int:
    keep_loops()
    key, streams = bridge.uint_vector(frame, 0), bridge.uint_matrix(frame, 1)
    logits, out = bridge.float_matrix(frame, 2), bridge.bit_matrix(frame, 3)
    size = logits.shape[1]
    uniforms = zeros(size + 4 * WIDTH, np.float32)
    for row in range(start, stop):
        fill_uniforms(key, streams, row, size, uniforms, 0, 0)
        for k in range(0, size, WIDTH):
            given = lanes.load_part(logits, row * size + k, size - k, lanes.fill(ZERO, WIDTH))
            on = _is_on(given, lanes.load(uniforms, k, WIDTH))
            lanes.store_truths(out, row * size + k, size - k, on)
    return bridge.DONE


def bernoulli(key: jax.Array, streams: jax.Array, logits: jax.Array) -> jax.Array:
    (bits,) = _bernoulli(
        [key_words(key), streams, logits],
        [jax.ShapeDtypeStruct(logits.shape, jnp.bool_)],
        items=len(logits),
        chunk=bridge.rows_per_chunk(logits.shape[1] // 4),
    )
    return bits
