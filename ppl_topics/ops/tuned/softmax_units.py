"""The unit-by-unit update of binary units that share a softmax."""

import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ppl_topics.ops.constants import WORD_PADDING as WIDTH
from ppl_topics.ops.tuned import bridge, lanes
from ppl_topics.ops.tuned.elementary import ONE, ZERO, exp, f32
from ppl_topics.ops.tuned.formulas import multiply_add
from ppl_topics.ops.tuned.intrinsics import inline
from ppl_topics.ops.tuned.streams import key_words, next_bits, start_sequence, to_uniform

_TOGETHER = 2  # rows that read a unit's factors while those are still in the nearest cache


@inline
def _softmax(word_bias: Any, weights: Any, bits: Any, offsets: Any, out: Any) -> float:
    """Fills `out`, and returns the logarithm of the denominator."""
    words, count = len(out), 0
    for unit in range(len(bits)):
        offsets[np.uint64(count)] = unit * words
        count += bits[unit]
    for column in range(0, words, WIDTH):
        running = lanes.load(word_bias, column, WIDTH)
        for i in range(count):
            running = lanes.add(running, lanes.load(weights, offsets[i] + column, WIDTH))
        lanes.store(out, column, running)
    peaks = out[:WIDTH].copy()
    for column in range(WIDTH, words, WIDTH):
        part = out[column : column + WIDTH]
        for lane in range(WIDTH):
            peaks[lane] = part[lane] if part[lane] > peaks[lane] else peaks[lane]
    largest = peaks.max()
    for word in range(words):
        out[word] = exp(out[word] - largest)
    running = lanes.fill(ZERO, WIDTH)
    for column in range(0, words, WIDTH):
        running = lanes.add(running, lanes.load(out, column, WIDTH))
    total = lanes.total(running)
    scale = ONE / total
    for word in range(words):
        out[word] *= scale
    return largest + math.log(np.float64(total))


@inline
def _ratio(probabilities: Any, start: int, factors: Any, offset: int, words: int) -> Any:
    running = lanes.fill(ZERO, WIDTH)
    for column in range(0, words, WIDTH):
        weight = lanes.load(probabilities, start + column, WIDTH)
        running = multiply_add(weight, lanes.load(factors, offset + column, WIDTH), running)
    return lanes.total(running)


@inline
def _move(probabilities: Any, start: int, factors: Any, offset: int, words: int, by: Any) -> None:
    scale = lanes.fill(by, WIDTH)
    for column in range(0, words, WIDTH):
        factor = lanes.multiply(scale, lanes.load(factors, offset + column, WIDTH))
        weight = lanes.load(probabilities, start + column, WIDTH)
        lanes.store(probabilities, start + column, lanes.multiply(weight, factor))


@bridge.Kernel
def _flip_units(frame: int, start: int, stop: int) -> int:
    key, streams = bridge.uint_vector(frame, 0), bridge.uint_matrix(frame, 1)
    word_bias, weights = bridge.float_vector(frame, 2), bridge.float_matrix(frame, 3)
    factors, given = bridge.float_matrix(frame, 4), bridge.bit_matrix(frame, 5)
    bias, lengths = bridge.float_matrix(frame, 6), bridge.float_vector(frame, 7)
    sweeps, units = bridge.int_vector(frame, 8)[0], bridge.bit_matrix(frame, 9)
    probabilities, log_total = bridge.float_matrix(frame, 10), bridge.float_vector(frame, 11)
    size, words = weights.shape
    offsets = np.empty(size + 1, np.int64)
    states, totals = np.empty(_TOGETHER, np.uint64), np.empty(_TOGETHER)

    for first in range(start, stop, _TOGETHER):
        rows = min(_TOGETHER, stop - first)
        for i in range(rows):
            row = first + i
            for unit in range(size):
                units[row, unit] = given[row, unit]
            totals[i] = _softmax(word_bias, weights, units[row], offsets, probabilities[row])
            states[i] = start_sequence(key, streams, row)
        for visit in range(sweeps * size):
            unit = visit % size
            for i in range(rows):
                row, on = first + i, units[first + i, unit]
                offset = (unit + size * on) * words
                ratio = _ratio(probabilities, row * words, factors, offset, words)
                change = math.log(ratio)
                gain = lengths[row] * change + (-bias[row, unit] if on else bias[row, unit])
                states[i], bits = next_bits(states[i])
                uniform = to_uniform(np.uint32(bits >> np.uint64(32)))
                if uniform * exp(-f32(gain)) < ONE - uniform:
                    _move(probabilities, row * words, factors, offset, words, ONE / ratio)
                    units[row, unit] = 1 - on
                    totals[i] += change
        for i in range(rows):
            log_total[first + i] = totals[i]
    return bridge.DONE


def flip_units(
    key: jax.Array,
    streams: jax.Array,
    word_bias: jax.Array,
    weights: jax.Array,
    factors: jax.Array,
    units: jax.Array,
    bias: jax.Array,
    lengths: jax.Array,
    sweeps: jax.Array,
) -> Sequence[jax.Array]:
    rows = len(units)
    return _flip_units(
        [key_words(key), streams, word_bias, weights, factors, units, bias, lengths, sweeps[None]],
        [
            jax.ShapeDtypeStruct(units.shape, jnp.bool_),
            jax.ShapeDtypeStruct((rows, len(word_bias)), jnp.float32),
            jax.ShapeDtypeStruct((rows,), jnp.float32),
        ],
        items=rows,
        chunk=_TOGETHER * bridge.rows_per_chunk(weights.size // 64 + 8 * len(weights)),
    )
