"""Sums of outer products over many rows, which skip the zeros of the left factor."""

import jax
import jax.numpy as jnp
import numpy as np

from ppl_topics.ops.tuned import bridge, lanes
from ppl_topics.ops.tuned.elementary import ZERO
from ppl_topics.ops.tuned.formulas import Value, bits_of, formula, multiply_add
from ppl_topics.ops.tuned.intrinsics import at, count_bits, keep_loops, zeros
from ppl_topics.ops.tuned.lanes import WIDTH

# The work is cut by shape alone, so that rounding does not depend on the threads.
_FEWEST_ROWS, _MOST_CELLS = 512, 1 << 22


@formula
def _not_zero(values: Value) -> Value:
    return bits_of(abs(values)) > 0  # keeps a NaN


@bridge.Kernel
def _products(frame: int, start: int, stop: int) -> int:
    keep_loops()
    left, right = bridge.float_matrix(frame, 0), bridge.float_matrix(frame, 1)
    out, nothing = bridge.float_matrix(frame, 2), lanes.fill(ZERO, WIDTH)
    (rows, size), stride = left.shape, right.shape[1]
    active = zeros(size + WIDTH, np.int32)
    for piece in range(start, stop):
        origin = piece * size * stride
        for k in range(0, size * stride, WIDTH):
            lanes.store(out, origin + k, nothing)
        for row in range(rows * piece // len(out), rows * (piece + 1) // len(out)):
            count = 0
            for j in range(0, size, WIDTH):
                kept = _not_zero(lanes.load_part(left, row * size + j, size - j, nothing))
                lanes.store_kept(active, count, lanes.counting(np.int32(j), WIDTH), kept)
                count += count_bits(lanes.mask(kept))
            for i in range(count):
                factor, cell = at(left, row * size + at(active, i)), origin + at(active, i) * stride
                k = 0
                while k < stride:
                    part = lanes.load(right, row * stride + k, WIDTH)
                    total = multiply_add(part, factor, lanes.load(out, cell + k, WIDTH))
                    lanes.store(out, cell + k, total)
                    k += WIDTH
    return bridge.DONE


def products(left: jax.Array, right: jax.Array) -> jax.Array:
    (rows, size), padded = left.shape, lanes.pad_columns(right, WIDTH)
    cells = size * padded.shape[1]
    pieces = max(1, min(rows // _FEWEST_ROWS, _MOST_CELLS // cells))
    (sums,) = _products(
        [left, padded], [jax.ShapeDtypeStruct((pieces, cells), jnp.float32)], items=pieces, chunk=1
    )
    return sums.sum(0).reshape(size, -1)[:, : right.shape[1]]
