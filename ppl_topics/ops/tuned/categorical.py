"""Draws indices in proportion to the products of two vectors.

The products are laid out as a table of WIDTH columns and summed down the columns with vector
operations. A draw picks a column by its total, then a row within it. Each of those steps waits for
the one before, so callers take several draws through a step together, and the processor overlaps
them. Each table has a slot in the arrays `down` and `across`.
"""

from typing import Any

from ppl_topics.ops.tuned import lanes
from ppl_topics.ops.tuned.elementary import ZERO, f32
from ppl_topics.ops.tuned.formulas import multiply_add
from ppl_topics.ops.tuned.intrinsics import at, count_bits, inline, keep_loops, unowned, when, zeros
from ppl_topics.ops.tuned.lanes import WIDTH


@inline
def tables(slots: int, size: int) -> Any:
    """`down` and `across`. A spare line keeps the slots out of each other's places in the cache."""
    return zeros((slots, size + WIDTH), f32), zeros(slots * WIDTH, f32)


@unowned
def weigh(left: Any, i: int, right: Any, j: int, size: int, sums: Any, slot: int) -> None:
    """Fill the slot from left[i:] and right[j:], with running sums down the columns."""
    keep_loops()
    (down, across), running = sums, lanes.fill(ZERO, WIDTH)
    k = 0
    while k < size:
        weights = lanes.load(left, i + k, WIDTH)
        running = multiply_add(weights, lanes.load(right, j + k, WIDTH), running)
        lanes.store(down, slot * down.shape[1] + k, running)
        k += WIDTH
    lanes.store(across, slot * WIDTH, running)


@unowned
def weigh_some(
    left: Any, i: int, places: Any, right: Any, j: int, size: int, sums: Any, slot: int
) -> Any:
    """Likewise from left[i + places[j:]] and right[j:]. Returns the total."""
    keep_loops()
    (down, across), running = sums, lanes.fill(ZERO, WIDTH)
    k = 0
    while k < size:
        weights = lanes.gather(left, i, places, j + k, WIDTH)
        running = multiply_add(weights, lanes.load(right, j + k, WIDTH), running)
        lanes.store(down, slot * down.shape[1] + k, running)
        k += WIDTH
    lanes.store(across, slot * WIDTH, running)
    return lanes.total(running)


@unowned
def add_across(sums: Any, slots: int) -> None:
    """Turn the first slots' column totals into running sums."""
    keep_loops()
    for first in range(0, slots * WIDTH, WIDTH):
        lanes.store(sums[1], first, lanes.running_total(lanes.load(sums[1], first, WIDTH)))


@unowned
def total(sums: Any, slot: int) -> Any:
    return at(sums[1], slot * WIDTH + WIDTH - 1)


@unowned
def choose_column(sums: Any, slot: int, uniform: Any) -> int:
    target = uniform * total(sums, slot)
    beyond = lanes.above(lanes.load(sums[1], slot * WIDTH, WIDTH), target)
    return (WIDTH - count_bits(lanes.mask(beyond))) & (WIDTH - 1)


@unowned
def choose_row(sums: Any, slot: int, size: int, column: int, uniform: Any) -> int:
    """The index drawn within the column. The slot's total must be positive."""
    keep_loops()
    down, first = sums[0], slot * sums[0].shape[1]
    while not at(down, first + size - WIDTH + column) > ZERO:  # by rounding, and very rarely
        column = (column + 1) & (WIDTH - 1)
    target, rows = uniform * at(down, first + size - WIDTH + column), size >> 4
    while rows > 1:
        step = (rows >> 1) * WIDTH
        column += when(at(down, first + column + step - WIDTH) <= target, step)
        rows -= rows >> 1
    return column
