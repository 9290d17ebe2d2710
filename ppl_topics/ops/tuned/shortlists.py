"""Draws a token's topic from its word's few likely topics, without reading all the others.

A word's shortlist has the topics in which its probability is over a cutoff. The rest weigh at most
the cutoff times the document's total weight. That bound is drawn with the shortlist, as if it were
one more topic, and only then are the rest read. So the draw is exact.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ppl_topics.ops.tuned import bridge, categorical, lanes
from ppl_topics.ops.tuned.elementary import ONE, ZERO, f32
from ppl_topics.ops.tuned.intrinsics import (
    at,
    count_bits,
    inline,
    keep_loops,
    prefetch,
    put,
    unowned,
    zeros,
)
from ppl_topics.ops.tuned.lanes import WIDTH
from ppl_topics.ops.tuned.streams import next_bits, next_pair, round_up

_FEWEST_TOPICS, _FEWEST_DOCUMENTS = 384, 256  # with fewer, it is quicker to read all the topics
_LOWEST, _STEP = f32(1 / 128), f32(4)  # the cutoffs to try, as shares of a word's mean probability
_PRICE = f32(320)  # what the draws that read the rest cost, in listed topics, at a share of 1
_LONGEST = 4  # a list may have one topic in this many
_LEAST_SHARE = f32(8)  # the list is of use if it weighs this many times the bound
_ROUNDING = f32(1.001)
_OTHER_SEQUENCE = np.uint64(0xD1B54A32D192ED03)


@unowned
def _cutoff(word_topic: Any, word: int) -> Any:
    """It is raised while the list gains more by that than the bound loses."""
    keep_loops()
    stride, sums = word_topic.shape[1], lanes.fill(ZERO, WIDTH)
    for k in range(0, stride, WIDTH):
        sums = lanes.add(sums, lanes.load(word_topic, word * stride + k, WIDTH))
    mean, share, best, least = lanes.total(sums) / f32(stride), _LOWEST, _LOWEST, f32(stride)
    while share * _PRICE < least and share < ONE:
        size = 0
        for k in range(0, stride, WIDTH):
            part = lanes.load(word_topic, word * stride + k, WIDTH)
            size += count_bits(lanes.mask(lanes.above(part, share * mean)))
        if f32(size) + share * _PRICE < least:
            best, least = share, f32(size) + share * _PRICE
        share *= _STEP
    return best * mean


@bridge.Kernel
def _shortlist(frame: int, start: int, stop: int) -> int:
    keep_loops()
    word_topic, topics = bridge.float_matrix(frame, 0), bridge.int_matrix(frame, 1)
    values, sizes = bridge.float_matrix(frame, 2), bridge.int_vector(frame, 3)
    cutoffs, stride, room = bridge.float_vector(frame, 4), word_topic.shape[1], topics.shape[1]
    nothing = lanes.fill(ZERO, WIDTH)
    for word in range(start, stop):
        cutoff, first, size = _cutoff(word_topic, word), word * room, 0
        for k in range(0, stride, WIDTH):
            part = lanes.load(word_topic, word * stride + k, WIDTH)
            kept = lanes.above(part, cutoff)
            lanes.store_kept(topics, first + size, lanes.counting(np.int32(k), WIDTH), kept)
            lanes.store_kept(values, first + size, part, kept)
            size += count_bits(lanes.mask(kept))
            if size > room - WIDTH:
                size = 0
                break
        lanes.store(topics, first + size, lanes.fill(np.int32(0), WIDTH))
        lanes.store(values, first + size, nothing)
        put(sizes, word, round_up(size, WIDTH))
        put(cutoffs, word, cutoff * _ROUNDING)
    return bridge.DONE


def shortlists(word_topic: jax.Array, documents: int) -> list[jax.Array]:
    """Each word's topics and their probabilities; its list's size, or 0 for none; its cutoff.

    There are no rows if the lists would not repay their making.
    """
    words, stride = word_topic.shape
    wanted = stride >= _FEWEST_TOPICS and documents >= _FEWEST_DOCUMENTS
    shape = words * wanted, (stride // (_LONGEST * WIDTH) + 1) * WIDTH
    kinds = [
        (shape, jnp.int32),
        (shape, jnp.float32),
        (shape[:1], jnp.int32),
        (shape[:1], jnp.float32),
    ]
    if not shape[0]:
        return [jnp.zeros(*kind) for kind in kinds]
    results = [jax.ShapeDtypeStruct(*kind) for kind in kinds]
    return list(_shortlist([word_topic], results, items=words, chunk=64))


@inline
def workspace(frame: int, index: int, slots: int, stride: int) -> Any:
    """The operands from `index` on, which `shortlists` made, and room for that many draws."""
    lists = (
        bridge.int_matrix(frame, index),
        bridge.float_matrix(frame, index + 1),
        bridge.int_vector(frame, index + 2),
        bridge.float_vector(frame, index + 3),
    )
    slow = zeros(stride, f32), categorical.tables(1, stride)
    return lists, zeros(slots, np.int64), zeros(slots, f32), slow


@unowned
def exist(space: Any) -> bool:
    return len(space[0][2]) > 0


@unowned
def fetch(space: Any, word: int) -> None:
    """Asks for the word's list, some time before it is read."""
    topics, values = space[0][0], space[0][1]
    for k in (0, WIDTH, 2 * WIDTH):
        prefetch(topics, word * topics.shape[1] + k, False)
        prefetch(values, word * topics.shape[1] + k, False)


@unowned
def weigh(
    urn: Any, roof: Any, word: int, word_topic: Any, space: Any, sums: Any, slot: int
) -> None:
    """As `categorical.weigh`. The slot's total leaves out the topics that are not listed.

    `urn` is an array and the place where its weights begin. Their sum is at most `roof`.
    """
    (weights, origin), ((topics, values, sizes, cutoffs), used, bounds, _) = urn, space
    size, bound, stride = at(sizes, word), roof * at(cutoffs, word), word_topic.shape[1]
    listed = categorical.weigh_some(
        weights, origin, topics, values, word * topics.shape[1], size, sums, slot
    )
    if not listed > _LEAST_SHARE * bound:
        size, bound = 0, ZERO
        categorical.weigh(weights, origin, word_topic, word * stride, stride, sums, slot)
    put(used, slot, size)
    put(bounds, slot, bound)


@unowned
def choose(
    urn: Any, word: int, word_topic: Any, space: Any, sums: Any, slot: int, luck: Any
) -> int:
    """A topic. `luck` is two uniforms, and a generator's state that no other draw is given."""
    (lists, used, bounds, _), (first, second, state) = space, luck
    size, bound, listed = at(used, slot), at(bounds, slot), categorical.total(sums, slot)
    place = first * ((listed + bound) / listed)
    if not place < ONE:
        return _choose_slowly(urn, word, word_topic, space, bound, state)
    column = categorical.choose_column(sums, slot, place)
    if not size:
        return categorical.choose_row(sums, slot, word_topic.shape[1], column, second)
    index = categorical.choose_row(sums, slot, size, column, second)
    return at(lists[0], word * lists[0].shape[1] + index)


@unowned
def _choose_slowly(urn: Any, word: int, word_topic: Any, space: Any, bound: Any, state: Any) -> int:
    """One of the rest, with the chance of their weight over its bound. If not, start again."""
    keep_loops()
    (weights, origin), (lists, _, _, (rest, sums)), stride = urn, space, word_topic.shape[1]
    state, test, _ = next_pair(next_bits(state ^ _OTHER_SEQUENCE)[1])
    _, first, second = next_pair(state)
    for k in range(0, stride, WIDTH):
        lanes.store(rest, k, lanes.load(word_topic, word * stride + k, WIDTH))
    for i in range(at(lists[2], word)):
        place = word * lists[0].shape[1] + i
        if at(lists[1], place) > ZERO:
            put(rest, at(lists[0], place), ZERO)
    categorical.weigh(weights, origin, rest, 0, stride, sums, 0)
    categorical.add_across(sums, 1)
    if not test * bound < categorical.total(sums, 0):
        categorical.weigh(weights, origin, word_topic, word * stride, stride, sums, 0)
        categorical.add_across(sums, 1)
    return categorical.choose_row(
        sums, 0, stride, categorical.choose_column(sums, 0, first), second
    )
