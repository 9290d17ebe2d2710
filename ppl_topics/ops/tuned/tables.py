"""Chinese restaurant table counts, by seating the customers one at a time."""

import jax
import jax.numpy as jnp
import numpy as np

from ppl_topics.ops.tuned import bridge, lanes
from ppl_topics.ops.tuned.formulas import where
from ppl_topics.ops.tuned.intrinsics import at, count_bits, keep_loops, put, when, zeros
from ppl_topics.ops.tuned.lanes import WIDTH
from ppl_topics.ops.tuned.streams import key_words, next_uniform, start_sequence

i32 = np.int32


@bridge.Kernel
def _tables(frame: int, start: int, stop: int) -> int:
    keep_loops()
    key, streams = bridge.uint_vector(frame, 0), bridge.uint_matrix(frame, 1)
    customers, concentration = bridge.int_matrix(frame, 2), bridge.float_matrix(frame, 3)
    out, width = bridge.int_matrix(frame, 4), customers.shape[1]
    crowded, nobody = zeros(width + WIDTH, i32), lanes.fill(i32(0), WIDTH)
    for row in range(start, stop):
        first, count = row * width, 0
        for k in range(0, width, WIDTH):
            seated = lanes.load_part(customers, first + k, width - k, nobody)
            opened = where(lanes.above(seated, nobody), i32(1), nobody)
            lanes.store_part(out, first + k, width - k, opened)
            several = lanes.above(seated, i32(1))
            lanes.store_kept(crowded, count, lanes.counting(i32(k), WIDTH), several)
            count += count_bits(lanes.mask(several))
        state, own = start_sequence(key, streams, row), when(len(concentration) > 1, first)
        for i in range(count):
            column = at(crowded, i)
            weight, tables = np.float64(at(concentration, own + column)), 1
            for earlier in range(1, at(customers, first + column)):
                state, uniform = next_uniform(state)
                tables += uniform * (weight + earlier) < weight
            put(out, first + column, tables)
    return bridge.DONE


def tables(
    key: jax.Array, streams: jax.Array, customers: jax.Array, concentration: jax.Array
) -> jax.Array:
    rows, columns = customers.shape
    (counts,) = _tables(
        [key_words(key), streams, customers, concentration],
        [jax.ShapeDtypeStruct(customers.shape, jnp.int32)],
        items=rows,
        chunk=bridge.rows_per_chunk(columns // 4),
    )
    return counts
