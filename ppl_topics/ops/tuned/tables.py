"""Chinese restaurant table counts, by seating the customers one at a time."""

import jax
import jax.numpy as jnp
import numpy as np

from ppl_topics.ops.tuned import bridge
from ppl_topics.ops.tuned.streams import key_words, next_uniform, start_sequence


@bridge.Kernel
def _tables(frame: int, start: int, stop: int) -> int:
    key, streams = bridge.uint_vector(frame, 0), bridge.uint_matrix(frame, 1)
    customers, concentration = bridge.int_matrix(frame, 2), bridge.float_vector(frame, 3)
    out = bridge.int_matrix(frame, 4)
    width = customers.shape[1]
    crowded = np.empty(width + 1, np.uint32)
    for row in range(start, stop):
        seated, tables = customers[row], out[row]
        for column in range(width):
            tables[column] = seated[column] > 0
        count = 0
        for column in range(width):
            crowded[np.uint64(count)] = column
            count += seated[column] > 1
        state = start_sequence(key, streams[row])
        for column in crowded[:count]:
            weight, opened = np.float64(concentration[column]), 1
            for earlier in range(1, seated[column]):
                state, uniform = next_uniform(state)
                opened += int(uniform * (weight + earlier) < weight)
            tables[column] = opened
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
