"""Log-gamma and Pólya-Gamma draws. Both propose for many rows, then retry what was rejected."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ppl_topics.ops.tuned import bridge, lanes, small_gamma
from ppl_topics.ops.tuned.elementary import ONE, ZERO, exp, f32, log, normal, polynomial
from ppl_topics.ops.tuned.formulas import Value, bits_of, formula, sqrt, where
from ppl_topics.ops.tuned.intrinsics import (
    at,
    count_bits,
    empty,
    keep_loops,
    put,
    unowned,
    when,
    zeros,
)
from ppl_topics.ops.tuned.lanes import WIDTH
from ppl_topics.ops.tuned.streams import four_uniforms, key_words

u32 = np.uint32

_BLOCK = 256  # proposals at a time: enough to overlap, and few enough for the first cache
_LOG_GAMMA, _POLYA_GAMMA = range(2)

# log(1 + w) - w + w²/2 - w³/3, divided by w⁴: the direct form cancels when the shape is large.
_GAMMA_SERIES = [(-1) ** (n + 1) / n for n in range(9, 3, -1)]


def _gamma_centre(shape: Value) -> Value:
    return where(shape < 1, shape + 1, shape) - 1 / 3


@formula
def _propose_log_gamma(shape: Value, z: Value) -> Value:
    """Marsaglia and Tsang (2000). A shape below 1 is raised by 1, then scaled by u^(1/shape)."""
    return z / sqrt(9 * _gamma_centre(shape))


@formula
def _judge_log_gamma(shape: Value, w: Value, u2: Value, u3: Value) -> tuple[Value, Value]:
    d = _gamma_centre(shape)
    log_root = log(1 + w)
    direct = log_root - w * (1 - w * (0.5 - w * (1 / 3)))
    series = (w * w) * (w * w) * polynomial(_GAMMA_SERIES, w)
    log_ratio = 3 * d * where(abs(w) < 0.125, series, direct)
    draw = log(d) + 3 * log_root + where(shape < 1, log(u3) / shape, 0 * shape)
    return draw, (w <= -1) | (log(u2) > log_ratio)


@formula
def _propose_polya_gamma(tilt: Value, z: Value, u2: Value) -> Value:
    """See `reference.polya_gamma` for the method."""
    c = 0.5 * abs(tilt)
    half_square = 0.5 * z * z + 1e-12
    inverse = c + half_square + sqrt(half_square * (2 * c + half_square))
    smaller = u2 * (inverse + c) <= inverse
    return where(smaller, 1, inverse) / where(smaller, inverse, c * c)


@formula
def _judge_polya_gamma(x: Value, u3: Value) -> tuple[Value, Value]:
    reciprocal = 1 / x
    q = exp(where(x <= 2, -4 * reciprocal, 0.5 * reciprocal - math.pi**2 / 8 * x))
    cube = q * q * q
    near = 1 - 3 * q + cube * (5 - cube * (7 - 9 * cube * q))
    stretched = math.pi / 2 * x
    far = stretched * sqrt(stretched) * q
    return 0.25 * x, (x > 30) | (u3 > where(x <= 2, near, far))


@formula
def _wanted(values: Value, columns: Value, width: Value, kind: Value) -> Value:
    return (columns < width) & (bits_of(abs(values)) | kind > 0)


@formula
def _still_pending(rejected: Value, positions: Value, count: Value) -> Value:
    return rejected & (positions < count)


@unowned
def _keep(pending: Any, count: int, entries: Any, kept: Any) -> int:
    """Append the entries that are kept, and return the new count."""
    lanes.store_kept(pending[0], count, entries[0], kept)
    lanes.store_kept(pending[1], count, entries[1], kept)
    lanes.store_kept(pending[2], count, entries[2], kept)
    lanes.store_kept(pending[3], count, entries[3], kept)
    lanes.store_kept(pending[4], count, entries[4], kept)
    return count + count_bits(lanes.mask(kept))


@bridge.Kernel
def _draw(frame: int, start: int, stop: int) -> int:
    """NaN is never rejected, so that it reaches the caller and does not hang the loop."""
    keep_loops()
    key, streams = bridge.uint_vector(frame, 0), bridge.uint_matrix(frame, 1)
    parameters, kind = bridge.float_matrix(frame, 2), at(bridge.uint_vector(frame, 3), 0)
    out, width = bridge.float_matrix(frame, 4), parameters.shape[1]
    room, count, attempt = (stop - start) * width + WIDTH, 0, 0
    # An entry's numbers come from its own column and stream, so that its company does not matter.
    given, places, columns = empty(room, f32), empty(room, u32), empty(room, u32)
    low, high, work = empty(room, u32), empty(room, u32), zeros(4 * _BLOCK, f32)
    pending = given, places, columns, low, high
    tried = kind == _LOG_GAMMA and width >= small_gamma.FEWEST_COLUMNS
    left, spare = zeros(width + WIDTH, f32), small_gamma.scratch_for(when(tried, width))
    for row in range(start, stop):
        names = lanes.fill(at(streams, 2 * row), WIDTH), lanes.fill(at(streams, 2 * row + 1), WIDTH)
        if tried:
            small_gamma.try_row(key, streams, row, parameters, out, left, spare)
        for k in range(0, width, WIDTH):
            if tried:
                values = lanes.load(left, k, WIDTH)
            else:
                lanes.store_part(out, row * width + k, width - k, lanes.fill(f32(-np.inf), WIDTH))
                values = lanes.load_part(
                    parameters, row * width + k, width - k, lanes.fill(ZERO, WIDTH)
                )
            place = lanes.counting(u32((row - start) * width + k), WIDTH)
            column = lanes.counting(u32(k), WIDTH)
            wanted = _wanted(values, column, u32(width), kind)  # a shape of 0 needs no draw
            if lanes.mask(wanted) or not tried:
                count = _keep(pending, count, (values, place, column, names[0], names[1]), wanted)

    while count > 0:
        kept = 0
        for first in range(0, count, _BLOCK):
            size = min(_BLOCK, count - first)
            # As one loop, these make a chain too long for the processor to overlap with the next.
            for i in range(0, size, WIDTH):
                column = lanes.load(columns, first + i, WIDTH)
                names = lanes.load(low, first + i, WIDTH), lanes.load(high, first + i, WIDTH)
                u0, u1, u2, u3 = four_uniforms(
                    at(key, 0), at(key, 1), column, u32(attempt), names[0], names[1]
                )
                lanes.store(work, i, u0)
                lanes.store(work, _BLOCK + i, u1)
                lanes.store(work, 2 * _BLOCK + i, u2)
                lanes.store(work, 3 * _BLOCK + i, u3)
            for i in range(0, size, WIDTH):
                z = normal(lanes.load(work, i, WIDTH), lanes.load(work, _BLOCK + i, WIDTH))
                lanes.store(work, i, z)
            for i in range(0, size, WIDTH):
                values, z = lanes.load(given, first + i, WIDTH), lanes.load(work, i, WIDTH)
                if kind == _LOG_GAMMA:
                    lanes.store(work, i, _propose_log_gamma(values, z))
                else:
                    u2 = lanes.load(work, 2 * _BLOCK + i, WIDTH)
                    lanes.store(work, i, _propose_polya_gamma(values, z, u2))
            for i in range(0, size, WIDTH):
                values, proposal = lanes.load(given, first + i, WIDTH), lanes.load(work, i, WIDTH)
                u3 = lanes.load(work, 3 * _BLOCK + i, WIDTH)
                if kind == _LOG_GAMMA:
                    u2 = lanes.load(work, 2 * _BLOCK + i, WIDTH)
                    draws, rejected = _judge_log_gamma(values, proposal, u2, u3)
                else:
                    draws, rejected = _judge_polya_gamma(proposal, u3)
                lanes.store(work, i, draws)
                again = _still_pending(rejected, lanes.counting(u32(i), WIDTH), u32(size))
                lanes.store(work, _BLOCK + i, where(again, ONE, ZERO))
            for i in range(size):
                put(out, start * width + at(places, first + i), at(work, i))
            for i in range(0, size, WIDTH):
                entries = (
                    lanes.load(given, first + i, WIDTH),
                    lanes.load(places, first + i, WIDTH),
                    lanes.load(columns, first + i, WIDTH),
                    lanes.load(low, first + i, WIDTH),
                    lanes.load(high, first + i, WIDTH),
                )
                again = lanes.above(lanes.load(work, _BLOCK + i, WIDTH), ZERO)
                kept = _keep(pending, kept, entries, again)
        count, attempt = kept, attempt + 1
    return bridge.DONE


def _run(kind: int, key: jax.Array, streams: jax.Array, given: jax.Array) -> jax.Array:
    rows, columns = given.shape
    (draws,) = _draw(
        [key_words(key), streams, given, jnp.uint32([kind])],
        [jax.ShapeDtypeStruct(given.shape, jnp.float32)],
        items=rows,
        chunk=bridge.rows_per_chunk(columns),
    )
    return draws


def log_gamma(key: jax.Array, streams: jax.Array, shape: jax.Array) -> jax.Array:
    return _run(_LOG_GAMMA, key, streams, shape)


def polya_gamma(key: jax.Array, streams: jax.Array, tilt: jax.Array) -> jax.Array:
    return _run(_POLYA_GAMMA, key, streams, tilt)
