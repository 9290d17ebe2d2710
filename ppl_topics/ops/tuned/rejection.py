"""Log-gamma and Pólya-Gamma draws. Both propose a row at a time, then retry what was rejected."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numba
import numpy as np

from ppl_topics.ops.tuned import bridge
from ppl_topics.ops.tuned.elementary import HALF, ONE, TWO, ZERO, exp, f32, log, normal, polynomial
from ppl_topics.ops.tuned.intrinsics import inline
from ppl_topics.ops.tuned.streams import VECTOR, fill_uniforms, key_words, round_up

# log(1 + w) - w + w²/2 - w³/3, divided by w⁴: the direct form cancels when the shape is large.
_GAMMA_SERIES = tuple(f32((-1) ** (n + 1) / n) for n in range(9, 3, -1))


@inline
def _propose_log_gamma(shape: Any, u0: Any, u1: Any, u2: Any, u3: Any) -> Any:
    """Marsaglia and Tsang (2000). A shape below 1 is raised by 1, then scaled by u^(1/shape)."""
    d = (shape + ONE if shape < ONE else shape) - f32(1 / 3)
    w = normal(u0, u1) / np.sqrt(f32(9) * d)
    log_root = log(ONE + w)
    direct = log_root - w * (ONE - w * (HALF - w * f32(1 / 3)))
    series = (w * w) * (w * w) * polynomial(_GAMMA_SERIES, w)
    log_ratio = f32(3) * d * (series if abs(w) < f32(0.125) else direct)
    boost = log(u3) / shape
    draw = log(d) + f32(3) * log_root + (boost if shape < ONE else ZERO * shape)
    return draw, (w <= -ONE) | (log(u2) > log_ratio)


@inline
def _propose_polya_gamma(tilt: Any, u0: Any, u1: Any, u2: Any, u3: Any) -> Any:
    """See `reference.polya_gamma` for the method."""
    c = HALF * abs(tilt)
    z = normal(u0, u1)
    half_square = HALF * z * z + f32(1e-12)
    inverse = c + half_square + np.sqrt(half_square * (TWO * c + half_square))
    smaller = u2 * (inverse + c) <= inverse
    x = (ONE if smaller else inverse) / (inverse if smaller else c * c)
    reciprocal = ONE / x
    q = exp(f32(-4) * reciprocal if x <= TWO else HALF * reciprocal - f32(math.pi**2 / 8) * x)
    cube = q * q * q
    near = ONE - f32(3) * q + cube * (f32(5) - cube * (f32(7) - f32(9) * cube * q))
    stretched = f32(math.pi / 2) * x
    far = stretched * np.sqrt(stretched) * q
    return f32(0.25) * x, (x > f32(30)) | (u3 > (near if x <= TWO else far))


@numba.njit(inline="always")
def _draw_rows(frame: int, start: int, stop: int, propose: Any, skip_zeros: bool) -> int:
    """NaN is never rejected, so that it reaches the caller and does not hang the loop."""
    key, streams = bridge.uint_vector(frame, 0), bridge.uint_matrix(frame, 1)
    parameters, out = bridge.float_matrix(frame, 2), bridge.float_matrix(frame, 3)
    width = parameters.shape[1]
    room = round_up(width + 1, VECTOR)
    columns, pending = np.zeros(room, np.uint32), np.ones(room, np.float32)
    uniforms, draws = np.empty(4 * room, np.float32), np.empty(room, np.float32)
    rejected = np.empty(room, np.int32)
    for row in range(start, stop):
        given, result = parameters[row], out[row]
        count, attempt = 0, 0
        for column in range(width):
            result[column] = -np.inf
        for column in range(width):
            columns[np.uint64(count)], pending[np.uint64(count)] = column, given[column]
            count += not (skip_zeros and given[column] == 0)
        while count > 0:
            size = round_up(count, VECTOR)
            fill_uniforms(key, streams[row], attempt, size, uniforms)
            u1, u2, u3 = uniforms[size:], uniforms[2 * size :], uniforms[3 * size :]
            for i in range(size):
                draws[i], rejected[i] = propose(pending[i], uniforms[i], u1[i], u2[i], u3[i])
            kept = 0
            for i in range(count):
                result[columns[i]] = draws[i]
                columns[np.uint64(kept)], pending[np.uint64(kept)] = columns[i], pending[i]
                kept += rejected[i]
            count, attempt = kept, attempt + 1
    return bridge.DONE


@bridge.Kernel
def _log_gamma(frame: int, start: int, stop: int) -> int:
    return _draw_rows(frame, start, stop, _propose_log_gamma, True)


@bridge.Kernel
def _polya_gamma(frame: int, start: int, stop: int) -> int:
    return _draw_rows(frame, start, stop, _propose_polya_gamma, False)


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
