"""Draws an index in proportion to the products of two vectors.

The products are laid out as a table of WIDTH columns and summed down the columns with vector
operations. A draw picks a column by its total, then a row within it.
"""

from typing import Any

import numpy as np

from ppl_topics.ops.tuned import lanes
from ppl_topics.ops.tuned.elementary import ZERO, f32
from ppl_topics.ops.tuned.intrinsics import unowned, when
from ppl_topics.ops.tuned.streams import next_bits

WIDTH = 16  # floats in a cache line

u64 = np.uint64


@unowned
def weigh(left: Any, right: Any, offset: int, size: int, down: Any) -> Any:
    """Fill `down` with the columns' running sums. Returns the running sum of their totals."""
    running = lanes.fill(ZERO, WIDTH)
    for k in range(0, size, WIDTH):
        running = lanes.multiply_add(
            lanes.load(left, k, WIDTH), lanes.load(right, offset + k, WIDTH), running
        )
        lanes.store(down, k, running)
    return lanes.running_total(running)


@unowned
def choose(state: Any, across: Any, down: Any, size: int) -> Any:
    """The generator's next state, and the index. The total must be positive."""
    while True:
        state, bits = next_bits(state)
        first = f32(np.int32(bits >> u64(40))) * f32(2.0**-24)
        second = f32(np.int32(bits & u64(0xFFFFFF))) * f32(2.0**-24)
        choice = lanes.count_at_most(across, lanes.fill(first * lanes.last(across), WIDTH))
        choice = min(choice, WIDTH - 1)
        column_total = down[u64(size - WIDTH + choice)]
        if column_total > ZERO:  # rounding in `across` can, very rarely, pick an empty column
            break
    target, rows = second * column_total, size // WIDTH
    while rows > 1:
        step = rows // 2 * WIDTH
        choice += when(down[u64(choice + step - WIDTH)] <= target, step)
        rows -= rows // 2
    return state, u64(choice)
