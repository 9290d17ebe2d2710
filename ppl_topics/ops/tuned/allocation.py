"""Shares each token among its document's topics, and then redraws it from the document's urn.

Given the intensities a document's tokens are independent, so they are shared a block at a time.
Each redraw depends on the last, so a group of documents is revisited side by side.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ppl_topics.ops.batch import Allocation, Batch, Urn
from ppl_topics.ops.constants import LEAST_LOG_MASS
from ppl_topics.ops.tuned import bridge, categorical, lanes, shortlists
from ppl_topics.ops.tuned.elementary import ONE, ZERO, exp, f32, log
from ppl_topics.ops.tuned.formulas import Value, formula, multiply_add, to_float, where
from ppl_topics.ops.tuned.intrinsics import (
    at,
    atomic_add,
    count_bits,
    keep_loops,
    prefetch,
    put,
    unowned,
    when,
    zeros,
)
from ppl_topics.ops.tuned.lanes import WIDTH
from ppl_topics.ops.tuned.streams import key_words, next_pair, round_up, skip, start_sequence

_SPARSE_RATIO = 8  # gathering one weight costs about as much as multiplying this many
_SMALLEST_TOTAL = f32(1e-30)  # below it a token stays where it is, which is a valid move too
_BLOCK, _GROUP = 32, 8  # tokens, and documents
_CHUNK = 64  # documents at most, among which those of like length are grouped

# The rows of `notes`, which has a column for each token of a block or document of a group.
_WORDS, _SLOTS, _EARLIER, _COLUMNS = (row * _BLOCK for row in range(4))
# Likewise for `numbers`.
_FIRST, _SECOND, _CHANCES = (row * _BLOCK for row in range(3))

i32, u64 = np.int32, np.uint64


@formula
def _relative(log_intensity: Value, largest: Value) -> Value:
    difference = log_intensity - largest
    return where(difference <= 0, exp(difference), difference)  # keeps a NaN


@formula
def _log_chances(chances: Value, positions: Value, crowding: Value, length: Value) -> Value:
    each = log(chances) - log(multiply_add(to_float(positions), crowding, 1))
    return where(positions < length, each, 0)


@formula
def _urn_weight(count: Value, shape: Value, entry: Value) -> Value:
    return where(count > 0, shape + to_float(count), entry)


@unowned
def _load_document(
    log_intensity: Any, document: int, intensity: Any, topics: Any, whole: bool
) -> Any:
    """Fill `intensity`, scaled to a largest value of 1, and the `topics` that it belongs to.

    Returns that largest logarithm, the sum, and how many weights to gather for a word (0 for all).
    """
    keep_loops()
    size, nothing = log_intensity.shape[1], lanes.fill(f32(-np.inf), WIDTH)
    peaks, sums, active = nothing, lanes.fill(ZERO, WIDTH), 0
    for k in range(0, size, WIDTH):
        part = lanes.load_part(log_intensity, document * size + k, size - k, nothing)
        peaks = lanes.larger(part, peaks)
        lanes.store(intensity, k, part)
    largest = lanes.largest(peaks)
    for k in range(0, size, WIDTH):
        part = _relative(lanes.load(intensity, k, WIDTH), largest)
        lanes.store(intensity, k, part)
        lanes.store(topics, k, lanes.counting(i32(k), WIDTH))
        sums = lanes.add(sums, part)
        active += count_bits(lanes.mask(lanes.above(part, ZERO)))
    if whole or active * _SPARSE_RATIO > size or size <= 4 * WIDTH:
        return largest, lanes.total(sums), 0
    active = 0
    for k in range(0, size, WIDTH):
        part = lanes.load(intensity, k, WIDTH)
        kept = lanes.above(part, ZERO)
        lanes.store_kept(topics, active, lanes.load(topics, k, WIDTH), kept)
        lanes.store_kept(intensity, active, part, kept)
        active += count_bits(lanes.mask(kept))
    lanes.store(intensity, active, lanes.fill(ZERO, WIDTH))
    return largest, lanes.total(sums), active


@unowned
def _fill_pairs(state: Any, count: int, numbers: Any) -> Any:
    keep_loops()
    for i in range(0, count, WIDTH):
        _, first, second = next_pair(skip(state, lanes.counting(u64(i), WIDTH)))
        lanes.store(numbers, _FIRST + i, first)
        lanes.store(numbers, _SECOND + i, second)
    return skip(state, u64(count))


@unowned
def _share(state: Any, text: Any, given: Any, scratch: Any, out: Any, begin: int) -> Any:
    """Write a document's first mentions and their topics to `out`, from `begin`.

    Returns the generator's state, where they end, and the words' log probability. A token with j
    equal words and i words before it has probability (p + j c) / (1 + i c), where p is its word's
    probability under the topics and c is `crowding`. It is a first mention with odds p to j c.
    """
    keep_loops()
    (words, start, length), (log_intensity, document, log_scale, word_topic) = text, given
    (intensity, gathered, topics, notes, numbers, sums, lists), (mentioned, chosen) = scratch, out
    listed = shortlists.exist(lists) and log_scale == np.inf  # repeats need every topic's part of p
    largest, mass, sparse = _load_document(log_intensity, document, intensity, topics, listed)
    if not (mass > ZERO and log_scale >= -np.inf):  # no topic is open, or NaN came in
        return state, begin, np.nan
    stride, scale = word_topic.shape[1], ONE / mass
    size = round_up(sparse, WIDTH) if sparse else stride
    log_mass = lanes.larger(log_scale + largest + log(mass), f32(LEAST_LOG_MASS))
    crowding, end, previous, earlier, log_prob = exp(-log_mass), begin, -1, 0, 0.0

    for first in range(0, length, _BLOCK):
        tokens, slot = min(_BLOCK, length - first), -1
        for i in range(tokens):
            word = at(words, start + first + i)
            earlier = when(word == previous, earlier + 1)
            slot, previous = slot + ((earlier == 0) | (i == 0)), word
            put(notes, _WORDS + slot, word)
            put(notes, _SLOTS + i, slot)
            put(notes, _EARLIER + i, earlier)
        for s in range(when(listed, slot + 1)):
            shortlists.fetch(lists, at(notes, _WORDS + s))
        for s in range(slot + 1):
            row = at(notes, _WORDS + s) * stride
            if listed:
                word = at(notes, _WORDS + s)
                shortlists.weigh((intensity, 0), mass, word, word_topic, lists, sums, s)
            elif sparse:
                for k in range(sparse):
                    put(gathered, k, at(word_topic, row + at(topics, k)))
                categorical.weigh(intensity, 0, gathered, 0, size, sums, s)
            else:
                categorical.weigh(intensity, 0, word_topic, row, size, sums, s)
        categorical.add_across(sums, slot + 1)

        for i in range(tokens):
            chance = categorical.total(sums, at(notes, _SLOTS + i)) * scale
            if not chance > ZERO:  # no topic can explain the word, or NaN came in
                return state, begin, np.nan
            put(numbers, _CHANCES + i, chance)
        mentions = tokens
        if crowding > ZERO:
            state, mentions = _fill_pairs(state, tokens, numbers), 0
            for i in range(tokens):
                chance = at(numbers, _CHANCES + i)
                grown = multiply_add(f32(at(notes, _EARLIER + i)), crowding, chance)
                put(numbers, _CHANCES + i, grown)
                put(notes, _SLOTS + mentions, at(notes, _SLOTS + i))
                mentions += at(numbers, _FIRST + i) * grown <= chance

        state = _fill_pairs(state, mentions, numbers)
        for i in range(when(listed, mentions)):
            s = at(notes, _SLOTS + i)
            word = at(notes, _WORDS + s)
            luck = at(numbers, _FIRST + i), at(numbers, _SECOND + i), state + u64(i + 1)
            topic = shortlists.choose((intensity, 0), word, word_topic, lists, sums, s, luck)
            put(mentioned, end + i, word)
            put(chosen, end + i, topic)
        for i in range(when(not listed, mentions)):
            column = categorical.choose_column(sums, at(notes, _SLOTS + i), at(numbers, _FIRST + i))
            put(notes, _COLUMNS + i, column)
        for i in range(when(not listed, mentions)):
            s, column = at(notes, _SLOTS + i), at(notes, _COLUMNS + i)
            index = categorical.choose_row(sums, s, size, column, at(numbers, _SECOND + i))
            put(mentioned, end + i, at(notes, _WORDS + s))
            put(chosen, end + i, at(topics, index))
        end += mentions
        chances = lanes.load(numbers, _CHANCES, _BLOCK)
        positions = lanes.counting(i32(first), _BLOCK)
        log_prob += lanes.total(_log_chances(chances, positions, crowding, i32(length)))
    return state, end, log_prob


@unowned
def _redraw(live: Any, size: int, steps: int, urns: Any, word_topic: Any, scratch: Any) -> None:
    """Redraw the next tokens of `size` documents, each given its document's other tokens.

    No loop both draws a topic and counts it. A store whose address is not yet known can hold up
    every later load, and the documents would then wait for each other.
    """
    keep_loops()
    (origins, tokens, states), (weights, counts, bases) = live, urns
    (_, numbers, _, (_, chosen), lists), stride = scratch, word_topic.shape[1]
    for step in range(steps):
        following, first, second = next_pair(lanes.load(states, 0, _GROUP))
        lanes.store(states, 0, following)
        lanes.store(numbers, _FIRST, first)
        lanes.store(numbers, _SECOND, second)
        for i in range(size):
            cell = at(origins, i) + at(chosen, at(tokens, i) + step)
            count = i32(at(counts, cell) - 1)
            put(counts, cell, count)
            put(weights, cell, at(bases, cell + when(count == 0, len(weights))) + f32(count))
        if shortlists.exist(lists):
            _choose_from_lists(live, size, step, weights, word_topic, scratch)
        else:
            _choose_from_all(live, size, step, weights, word_topic, scratch)
        for i in range(size):
            cell, roof = at(origins, i) + at(chosen, at(tokens, i) + step), at(origins, i) + stride
            count, shape = at(counts, cell) + 1, at(bases, cell)
            put(counts, cell, count)
            put(weights, cell, shape + f32(count))
            if shortlists.exist(lists):
                put(weights, roof, multiply_add(f32(count == 1), shape, at(weights, roof)))


@unowned
def _choose_from_all(
    live: Any, size: int, step: int, weights: Any, word_topic: Any, scratch: Any
) -> None:
    keep_loops()
    (origins, tokens, _), stride = live, word_topic.shape[1]
    notes, numbers, sums, (mentioned, chosen), _ = scratch
    for i in range(size):
        row = at(mentioned, at(tokens, i) + step) * stride
        categorical.weigh(weights, at(origins, i), word_topic, row, stride, sums, i)
    categorical.add_across(sums, size)
    for i in range(size):
        put(notes, _COLUMNS + i, categorical.choose_column(sums, i, at(numbers, _FIRST + i)))
    for i in range(size):
        following = at(mentioned, at(tokens, i) + step + 1) * stride
        for k in range(0, stride, WIDTH):
            prefetch(word_topic, following + k, False)
        if categorical.total(sums, i) > _SMALLEST_TOTAL:
            column, uniform = at(notes, _COLUMNS + i), at(numbers, _SECOND + i)
            topic = categorical.choose_row(sums, i, stride, column, uniform)
            put(chosen, at(tokens, i) + step, topic)


@unowned
def _choose_from_lists(
    live: Any, size: int, step: int, weights: Any, word_topic: Any, scratch: Any
) -> None:
    """The cell after an urn's weights holds a bound on their sum, which only grows."""
    keep_loops()
    (origins, tokens, states), stride = live, word_topic.shape[1]
    _, numbers, sums, (mentioned, chosen), lists = scratch
    for i in range(size):
        origin, word = at(origins, i), at(mentioned, at(tokens, i) + step)
        roof = at(weights, origin + stride)
        shortlists.fetch(lists, at(mentioned, at(tokens, i) + step + 1))
        shortlists.weigh((weights, origin), roof, word, word_topic, lists, sums, i)
    categorical.add_across(sums, size)
    for i in range(size):
        token = at(tokens, i) + step
        if categorical.total(sums, i) > _SMALLEST_TOTAL:
            luck = at(numbers, _FIRST + i), at(numbers, _SECOND + i), at(states, i)
            urn, word = (weights, at(origins, i)), at(mentioned, token)
            put(chosen, token, shortlists.choose(urn, word, word_topic, lists, sums, i, luck))


@unowned
def _revisit(group: Any, size: int, live: Any, urns: Any, word_topic: Any, scratch: Any) -> None:
    """One pass over a group's first mentions. A document drops out when it has no more."""
    keep_loops()
    (begins, states), position = group, 0
    while True:
        count, soonest = 0, 1 << 62
        for slot in range(size):
            length = at(begins, slot + 1) - at(begins, slot)
            if length > position:
                put(live[0], count, slot * (word_topic.shape[1] + WIDTH))
                put(live[1], count, at(begins, slot) + position)
                put(live[2], count, skip(at(states, slot), u64(position)))
                count, soonest = count + 1, min(soonest, length)
        if count == 0:
            break
        _redraw(live, count, soonest - position, urns, word_topic, scratch)
        position = soonest
    for slot in range(size):
        put(states, slot, skip(at(states, slot), u64(at(begins, slot + 1) - at(begins, slot))))


@unowned
def _fill_urn(urns: Any, origin: int, shape: Any, entry: Any, document: int) -> None:
    keep_loops()
    topics, nothing = shape.shape[1], lanes.fill(ZERO, WIDTH)
    roof = nothing
    shape_row, entry_row = when(len(shape) > 1, document), when(len(entry) > 1, document)
    for k in range(0, topics, WIDTH):
        shapes = lanes.load_part(shape, shape_row * topics + k, topics - k, nothing)
        entries = lanes.load_part(entry, entry_row * topics + k, topics - k, nothing)
        counts = lanes.load(urns[1], origin + k, WIDTH)
        weights = _urn_weight(counts, shapes, entries)
        roof = lanes.add(roof, lanes.add(weights, entries))
        lanes.store(urns[0], origin + k, weights)
        lanes.store(urns[2], origin + k, shapes)
        lanes.store(urns[2], len(urns[0]) + origin + k, entries)
    put(urns[0], origin + round_up(topics, WIDTH), lanes.total(roof))


@unowned
def _tally(out: Any, count: int, word_counts: Any) -> None:
    """Fetching the cells ahead lets the cache misses overlap, which atomic additions cannot."""
    keep_loops()
    (mentioned, chosen), words = out, word_counts.shape[1]
    for i in range(count):
        ahead = min(i + _BLOCK, count - 1)
        prefetch(word_counts, at(chosen, ahead) * words + at(mentioned, ahead), True)
        atomic_add(word_counts, at(chosen, i) * words + at(mentioned, i), 1)


@bridge.Kernel
def _allocate(frame: int, start: int, stop: int) -> int:
    keep_loops()
    key, streams = bridge.uint_vector(frame, 0), bridge.uint_matrix(frame, 1)
    words, starts = bridge.int_vector(frame, 2), bridge.int_vector(frame, 3)
    lengths, log_intensity = bridge.int_vector(frame, 4), bridge.float_matrix(frame, 5)
    word_topic, repeats = bridge.float_matrix(frame, 6), bridge.float_vector(frame, 7)
    shape, entry = bridge.float_matrix(frame, 8), bridge.float_matrix(frame, 9)
    passes, topic_counts = at(bridge.int_vector(frame, 10), 0), bridge.int_matrix(frame, 16)
    word_counts, log_prob = bridge.int_matrix(frame, 17), bridge.float_vector(frame, 18)
    (num_words, stride), topics = word_topic.shape, topic_counts.shape[1]

    order, room, strays = zeros(stop - start, np.int64), 0, 0  # the longest first
    for document in range(start, stop):
        i, length = document - start, at(lengths, document)
        while i > 0 and at(lengths, at(order, i - 1)) < length:
            put(order, i, at(order, i - 1))
            i -= 1
        put(order, i, document)
        for token in range(at(starts, document), at(starts, document) + length):
            strays += np.uint32(at(words, token)) >= num_words
    if strays:
        return 0
    for i in range(min(_GROUP, stop - start)):
        room += at(lengths, at(order, i))

    out, cells = (zeros(room + 1, i32), zeros(room, i32)), _GROUP * (stride + WIDTH)
    sums, lists = (
        categorical.tables(_BLOCK, stride),
        shortlists.workspace(frame, 12, _BLOCK, stride),
    )
    notes, numbers = zeros(4 * _BLOCK, i32), zeros(3 * _BLOCK, f32)
    sharing = (
        zeros(stride + WIDTH, f32),
        zeros(stride, f32),
        zeros(stride, i32),
        notes,
        numbers,
        sums,
        lists,
    )
    counts, begins, states = zeros(cells, i32), zeros(_GROUP + 1, np.int64), zeros(_GROUP, u64)
    urns = zeros(cells, f32), counts, zeros(2 * cells, f32)  # weights; m; shapes and then entries
    live = zeros(_GROUP, np.int64), zeros(_GROUP, np.int64), zeros(_GROUP, u64)
    for first in range(0, stop - start, _GROUP):
        size, end = min(_GROUP, stop - start - first), 0
        for slot in range(size):
            document, begin, origin = at(order, first + slot), end, slot * (stride + WIDTH)
            state, found = start_sequence(key, streams, document), 0.0
            following = at(order, min(first + slot + 1, len(order) - 1))
            for k in range(0, stride, WIDTH):  # the processor cannot foresee this order
                lanes.store(counts, origin + k, lanes.fill(i32(0), WIDTH))
                prefetch(log_intensity, following * topics + k, False)
                prefetch(entry, when(len(entry) > 1, document * topics) + k, False)
            if at(lengths, document) > 0:
                text = words, at(starts, document), at(lengths, document)
                given = log_intensity, document, at(repeats, document), word_topic
                state, end, found = _share(state, text, given, sharing, out, begin)
            for i in range(begin, end):
                put(counts, origin + at(out[1], i), at(counts, origin + at(out[1], i)) + 1)
            put(log_prob, document, found)
            put(begins, slot + 1, end)
            put(states, slot, state)
        for slot in range(size if passes else 0):
            _fill_urn(urns, slot * (stride + WIDTH), shape, entry, at(order, first + slot))
        for _ in range(passes):
            _revisit(
                (begins, states), size, live, urns, word_topic, (notes, numbers, sums, out, lists)
            )
        for slot in range(size):
            for k in range(0, topics, WIDTH):
                part = lanes.load(counts, slot * (stride + WIDTH) + k, WIDTH)
                lanes.store_part(
                    topic_counts, at(order, first + slot) * topics + k, topics - k, part
                )
        if word_counts.shape[1] > 0:
            _tally(out, end, word_counts)
    return bridge.DONE


def allocate(
    key: jax.Array,
    batch: Batch,
    log_intensity: jax.Array,
    word_topic: jax.Array,
    repeats: jax.Array | None,
    tally: bool,
) -> Allocation:
    unused = jnp.zeros((1, log_intensity.shape[1]), jnp.float32)
    urn = Urn(unused, unused, jnp.int32(0))
    return allocate_and_revisit(key, batch, log_intensity, word_topic, repeats, urn, tally)


def allocate_and_revisit(
    key: jax.Array,
    batch: Batch,
    log_intensity: jax.Array,
    word_topic: jax.Array,
    repeats: jax.Array | None,
    urn: Urn,
    tally: bool,
) -> Allocation:
    documents, topics = log_intensity.shape
    # Topic by topic, as the topics are drawn: to transpose many would cost more than to draw them.
    blank = jnp.zeros((topics, len(word_topic) if tally else 0), jnp.int32)
    repeats = jnp.full(documents, jnp.inf, jnp.float32) if repeats is None else repeats
    tokens = [batch.streams, batch.words, batch.starts, batch.lengths]
    weights = [log_intensity, lanes.pad_columns(word_topic, WIDTH), repeats, urn.shape, urn.entry]
    lists = shortlists.shortlists(weights[1], documents)
    topic_counts, word_counts, log_prob = _allocate(
        [key_words(key), *tokens, *weights, urn.passes[None], blank, *lists],
        [
            jax.ShapeDtypeStruct((documents, topics), jnp.int32),
            jax.ShapeDtypeStruct(blank.shape, jnp.int32),
            jax.ShapeDtypeStruct((documents,), jnp.float32),
        ],
        items=documents,
        chunk=min(_GROUP * (1 + documents // 256), _CHUNK),
        in_place={11: 1},
    )
    return Allocation(topic_counts, word_counts.T, log_prob)
