"""A cheap first try at log-gamma draws of small shapes, which is nearly all that many topics need.

With shape a, the density of y = log x is proportional to exp(a y - exp(y)). The envelope is
exp(a y) below 0, and exp((a - 1) y - 1) above it (Liu, Martin and Syring 2017). Far below 0 the two
agree to float32's resolution, so most proposals need no test.
"""

import math
from typing import Any

import numpy as np

from ppl_topics.ops.tuned import lanes
from ppl_topics.ops.tuned.elementary import ZERO, exp, log
from ppl_topics.ops.tuned.formulas import Value, formula, where
from ppl_topics.ops.tuned.intrinsics import at, count_bits, inline, keep_loops, put, unowned, zeros
from ppl_topics.ops.tuned.lanes import WIDTH
from ppl_topics.ops.tuned.streams import fill_uniforms, round_up

FEWEST_COLUMNS = 256  # a shorter row would not repay the trouble

_SMALL, _NEGLIGIBLE = 0.25, -17.0  # a shape, and a y whose exponential is below the resolution
_PROPOSALS, _TESTS = np.uint32(2**31), np.uint32(2**31 + 1)  # no other attempt has these numbers


@formula
def _propose(shape: Value, uniform: Value) -> tuple[Value, Value]:
    """A uniform within the side of 0 that is chosen, and the multiple of y that is its log."""
    rest = 1 - shape
    scaled, below = uniform * (shape + math.e * rest), math.e * rest
    high = scaled < shape
    place = where(high, scaled, (1 - uniform) * (shape + below)) / where(high, shape, below)
    # At 1, however small a shape would give x = 1.
    return where(place < 1, place, 1 - 2.0**-24), where(high, -rest, abs(shape))


@formula
def _proposal(place: Value, slope: Value) -> Value:
    return log(place) / slope


@formula
def _sorted(shape: Value, y: Value) -> tuple[Value, Value]:
    """The shape if that is left to another method, or else 0; and whether y needs its test."""
    small = (shape >= 0) & (shape < _SMALL)
    return where(small, 0, shape), small & (y > _NEGLIGIBLE)


@formula
def _unless_accepted(shape: Value, y: Value, uniform: Value) -> Value:
    return where(uniform < exp(where(y > 0, y + 1, 0) - exp(y)), 0, shape)


@inline
def scratch_for(width: int) -> Any:
    room = round_up(width, 4 * WIDTH) + WIDTH
    return zeros(room, np.float32), zeros(room, np.int32)


@unowned
def try_row(key: Any, streams: Any, row: int, shapes: Any, out: Any, left: Any, spare: Any) -> None:
    """Fills the row of `out`. `left` gets the shapes still to be drawn, with 0 for the others."""
    keep_loops()
    (uniforms, doubtful), width, count = spare, shapes.shape[1], 0
    first, nothing = row * width, lanes.fill(ZERO, WIDTH)
    fill_uniforms(key, streams, row, width, uniforms, 0, _PROPOSALS)
    # As one loop, these make a chain too long for the processor to overlap with the next.
    for k in range(0, width, WIDTH):
        given = lanes.load_part(shapes, first + k, width - k, nothing)
        place, slope = _propose(given, lanes.load(uniforms, k, WIDTH))
        lanes.store(uniforms, k, place)
        lanes.store(left, k, slope)
    for k in range(0, width, WIDTH):
        y = _proposal(lanes.load(uniforms, k, WIDTH), lanes.load(left, k, WIDTH))
        lanes.store(uniforms, k, y)
    for k in range(0, width, WIDTH):
        y = lanes.load(uniforms, k, WIDTH)
        others, tested = _sorted(lanes.load_part(shapes, first + k, width - k, nothing), y)
        lanes.store_part(out, first + k, width - k, y)
        lanes.store(left, k, others)
        lanes.store_kept(doubtful, count, lanes.counting(np.int32(k), WIDTH), tested)
        count += count_bits(lanes.mask(tested))
    lanes.store(doubtful, count, lanes.fill(np.int32(0), WIDTH))
    fill_uniforms(key, streams, row, count, uniforms, 0, _TESTS)
    for i in range(0, count, WIDTH):
        given = lanes.gather(shapes, first, doubtful, i, WIDTH)
        y = lanes.gather(out, first, doubtful, i, WIDTH)
        lanes.store(uniforms, i, _unless_accepted(given, y, lanes.load(uniforms, i, WIDTH)))
    for i in range(count):
        put(left, at(doubtful, i), at(uniforms, i))
