"""Log-gamma and Pólya-Gamma draws. Both propose for many rows, then retry what was rejected."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numba
import numpy as np

from ppl_topics.ops.tuned import bridge
from ppl_topics.ops.tuned.elementary import HALF, ONE, TWO, ZERO, exp, f32, log, normal, polynomial
from ppl_topics.ops.tuned.intrinsics import inline, unowned
from ppl_topics.ops.tuned.streams import VECTOR, key_words, round_up, threefry, to_uniform

u64 = np.uint64

_BLOCK = 256  # proposals at a time: long enough for full vectors, short enough for the first cache

# log(1 + w) - w + w²/2 - w³/3, divided by w⁴: the direct form cancels when the shape is large.
_GAMMA_SERIES = tuple(f32((-1) ** (n + 1) / n) for n in range(9, 3, -1))


@inline
def _gamma_centre(shape: Any) -> Any:
    return (shape + ONE if shape < ONE else shape) - f32(1 / 3)


@inline
def _propose_log_gamma(shape: Any, z: Any, _: Any) -> Any:
    """Marsaglia and Tsang (2000). A shape below 1 is raised by 1, then scaled by u^(1/shape)."""
    return z / np.sqrt(f32(9) * _gamma_centre(shape))


@inline
def _judge_log_gamma(shape: Any, w: Any, u2: Any, u3: Any) -> Any:
    d = _gamma_centre(shape)
    log_root = log(ONE + w)
    direct = log_root - w * (ONE - w * (HALF - w * f32(1 / 3)))
    series = (w * w) * (w * w) * polynomial(_GAMMA_SERIES, w)
    log_ratio = f32(3) * d * (series if abs(w) < f32(0.125) else direct)
    boost = log(u3) / shape
    draw = log(d) + f32(3) * log_root + (boost if shape < ONE else ZERO * shape)
    return draw, (w <= -ONE) | (log(u2) > log_ratio)


@inline
def _propose_polya_gamma(tilt: Any, z: Any, u2: Any) -> Any:
    """See `reference.polya_gamma` for the method."""
    c = HALF * abs(tilt)
    half_square = HALF * z * z + f32(1e-12)
    inverse = c + half_square + np.sqrt(half_square * (TWO * c + half_square))
    smaller = u2 * (inverse + c) <= inverse
    return (ONE if smaller else inverse) / (inverse if smaller else c * c)


@inline
def _judge_polya_gamma(tilt: Any, x: Any, _: Any, u3: Any) -> Any:
    reciprocal = ONE / x
    q = exp(f32(-4) * reciprocal if x <= TWO else HALF * reciprocal - f32(math.pi**2 / 8) * x)
    cube = q * q * q
    near = ONE - f32(3) * q + cube * (f32(5) - cube * (f32(7) - f32(9) * cube * q))
    stretched = f32(math.pi / 2) * x
    far = stretched * np.sqrt(stretched) * q
    return f32(0.25) * x, (x > f32(30)) | (u3 > (near if x <= TWO else far))


@unowned
def _fill_uniforms(key: Any, attempt: int, columns: Any, low: Any, high: Any, out: Any) -> None:
    """Four for each entry, from its own column and stream, so that its company does not matter."""
    words, a, b, c, d = (key[0], key[1]), out[0], out[1], out[2], out[3]
    for i in range(len(columns)):
        w0, w1, w2, w3 = threefry(words, columns[i], np.uint32(attempt), low[i], high[i])
        a[i], b[i], c[i], d[i] = to_uniform(w0), to_uniform(w1), to_uniform(w2), to_uniform(w3)


@numba.njit(inline="always")
def _draw_rows(
    frame: int, start: int, stop: int, propose: Any, judge: Any, skip_zeros: bool
) -> int:
    """NaN is never rejected, so that it reaches the caller and does not hang the loop."""
    key, streams = bridge.uint_vector(frame, 0), bridge.uint_matrix(frame, 1)
    parameters, out = bridge.float_matrix(frame, 2), bridge.float_matrix(frame, 3)
    width = parameters.shape[1]
    room = (stop - start) * width + 1
    rows, columns = np.empty(room, np.uint32), np.empty(room, np.uint32)  # of the pending entries
    low, high = np.zeros(_BLOCK, np.uint32), np.zeros(_BLOCK, np.uint32)
    counters, given = np.zeros(_BLOCK, np.uint32), np.ones(_BLOCK, np.float32)
    uniforms, draws = np.empty((4, _BLOCK), np.float32), np.empty(_BLOCK, np.float32)
    u0, u1, u2, u3 = uniforms[0], uniforms[1], uniforms[2], uniforms[3]
    rejected = np.empty(_BLOCK, np.int32)
    count, attempt = 0, 0
    for row in range(start, stop):
        values, result = parameters[row], out[row]
        for column in range(width):
            result[column] = -np.inf
        for column in range(width):
            rows[u64(count)], columns[u64(count)] = row, column
            count += not (skip_zeros and values[column] == 0)
    while count > 0:
        kept = 0
        for first in range(0, count, _BLOCK):
            taken = min(_BLOCK, count - first)
            for i in range(taken):
                r, c = rows[u64(first + i)], columns[u64(first + i)]
                counters[i], given[i] = c, parameters[r, c]
                low[i], high[i] = streams[r, 0], streams[r, 1]
            size = round_up(taken, VECTOR)
            _fill_uniforms(key, attempt, counters[:size], low, high, uniforms)
            # As one loop, these make a chain too long for the processor to overlap with the next.
            for i in range(size):
                u0[i] = normal(u0[i], u1[i])
            for i in range(size):
                u1[i] = propose(given[i], u0[i], u2[i])
            for i in range(size):
                draws[i], rejected[i] = judge(given[i], u1[i], u2[i], u3[i])
            for i in range(taken):
                r, c = rows[u64(first + i)], counters[i]
                out[r, c] = draws[i]
                rows[u64(kept)], columns[u64(kept)] = r, c
                kept += rejected[i]
        count, attempt = kept, attempt + 1
    return bridge.DONE


@bridge.Kernel
def _log_gamma(frame: int, start: int, stop: int) -> int:
    return _draw_rows(frame, start, stop, _propose_log_gamma, _judge_log_gamma, True)


@bridge.Kernel
def _polya_gamma(frame: int, start: int, stop: int) -> int:
    return _draw_rows(frame, start, stop, _propose_polya_gamma, _judge_polya_gamma, False)


def _run(kernel: bridge.Kernel, key: jax.Array, streams: jax.Array, given: jax.Array) -> jax.Array:
    rows, columns = given.shape
    (draws,) = kernel(
        [key_words(key), streams, given],
        [jax.ShapeDtypeStruct(given.shape, jnp.float32)],
        items=rows,
        chunk=bridge.rows_per_chunk(columns),
    )
    return draws


def log_gamma(key: jax.Array, streams: jax.Array, shape: jax.Array) -> jax.Array:
    return _run(_log_gamma, key, streams, shape)


def polya_gamma(key: jax.Array, streams: jax.Array, tilt: jax.Array) -> jax.Array:
    return _run(_polya_gamma, key, streams, tilt)
