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
from ppl_topics.ops.tuned import bridge, categorical, lanes
from ppl_topics.ops.tuned.elementary import ONE, ZERO, exp, f32, log
from ppl_topics.ops.tuned.formulas import Value, formula, multiply_add, to_float, where
from ppl_topics.ops.tuned.intrinsics import (
    at,
    atomic_add,
    count_bits,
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

u64 = np.uint64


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
def _load_document(log_intensity: Any, document: int, intensity: Any, topics: Any) -> Any:
    """Fill `intensity`, scaled to a largest value of 1, and the `topics` that it belongs to.

    Returns that largest logarithm, the sum, and how many weights to gather for a word (0 for all).
    """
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
        lanes.store(topics, k, lanes.counting(np.int32(k), WIDTH))
        sums = lanes.add(sums, part)
        active += count_bits(lanes.mask(lanes.above(part, ZERO)))
    if active * _SPARSE_RATIO > size or size <= 4 * WIDTH:
        return largest, lanes.total(sums), 0
    active = 0
    for k in range(0, size, WIDTH):
        part = lanes.load(intensity, k, WIDTH)
        kept = lanes.above(part, ZERO)
        lanes.store(topics, active, lanes.compress(lanes.load(topics, k, WIDTH), kept))
        lanes.store(intensity, active, lanes.compress(part, kept))
        active += count_bits(lanes.mask(kept))
    lanes.store(intensity, active, lanes.fill(ZERO, WIDTH))
    return largest, lanes.total(sums), active


@unowned
def _fill_pairs(state: Any, count: int, numbers: Any) -> Any:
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
    (words, start, length), (log_intensity, document, log_scale, word_topic) = text, given
    (intensity, gathered, topics, notes, numbers, sums), (mentioned, chosen) = scratch, out
    largest, mass, sparse = _load_document(log_intensity, document, intensity, topics)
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
        for s in range(slot + 1):
            row = at(notes, _WORDS + s) * stride
            if sparse:
                for k in range(sparse):
                    put(gathered, k, at(word_topic, row + at(topics, k)))
                categorical.weigh(intensity, 0, gathered, 0, size, sums, s)
            else:
                categorical.weigh(intensity, 0, word_topic, row, size, sums, s)

        mentions = 0
        if crowding > ZERO:
            state = _fill_pairs(state, tokens, numbers)
        for i in range(tokens):
            s = at(notes, _SLOTS + i)
            chance = categorical.total(sums, s) * scale
            if not chance > ZERO:  # no topic can explain the word, or NaN came in
                return state, begin, np.nan
            grown = multiply_add(f32(at(notes, _EARLIER + i)), crowding, chance)
            put(numbers, _CHANCES + i, grown)
            put(notes, _SLOTS + mentions, s)
            mentions += at(numbers, _FIRST + i) * grown <= chance

        state = _fill_pairs(state, mentions, numbers)
        for i in range(mentions):
            column = categorical.choose_column(sums, at(notes, _SLOTS + i), at(numbers, _FIRST + i))
            put(notes, _COLUMNS + i, column)
        for i in range(mentions):
            s, column = at(notes, _SLOTS + i), at(notes, _COLUMNS + i)
            index = categorical.choose_row(sums, s, size, column, at(numbers, _SECOND + i))
            put(mentioned, end + i, at(notes, _WORDS + s))
            put(chosen, end + i, at(topics, index))
        end += mentions
        chances = lanes.load(numbers, _CHANCES, _BLOCK)
        positions = lanes.counting(np.int32(first), _BLOCK)
        log_prob += lanes.total(_log_chances(chances, positions, crowding, np.int32(length)))
    return state, end, log_prob


@unowned
def _revisit(
    group: Any, urn: Any, topic_counts: Any, word_topic: Any, scratch: Any, out: Any
) -> None:
    """Redraw each token's topic given the others', with the intensities integrated out."""
    (size, documents, begins, lengths, states), (shape, entry, passes) = group, urn
    (weights, notes, numbers, sums), (mentioned, chosen) = scratch, out
    topics, stride, nothing = topic_counts.shape[1], word_topic.shape[1], lanes.fill(ZERO, WIDTH)
    own_shape, own_entry, longest = len(shape) > 1, len(entry) > 1, 0
    for slot in range(size):
        row, longest = at(documents, slot) * topics, max(longest, at(lengths, slot))
        for k in range(0, topics, WIDTH):
            used = lanes.load_part(
                topic_counts, row + k, topics - k, lanes.fill(np.int32(0), WIDTH)
            )
            shapes = lanes.load_part(shape, when(own_shape, row) + k, topics - k, nothing)
            entries = lanes.load_part(entry, when(own_entry, row) + k, topics - k, nothing)
            lanes.store(weights, slot * stride + k, _urn_weight(used, shapes, entries))

    for number in range(passes):
        for slot in range(size):  # so that a document's numbers do not depend on its company
            put(states, _GROUP + slot, skip(at(states, slot), u64(number * at(lengths, slot))))
        for position in range(longest):
            following, first, second = next_pair(lanes.load(states, _GROUP, _GROUP))
            lanes.store(states, _GROUP, following)
            lanes.store(numbers, _FIRST, first)
            lanes.store(numbers, _SECOND, second)
            busy = 0
            for slot in range(size):
                put(notes, _SLOTS + busy, slot)
                busy += position < at(lengths, slot)
            for i in range(busy):
                slot = at(notes, _SLOTS + i)
                row, topic = at(documents, slot) * topics, at(chosen, at(begins, slot) + position)
                count = np.int32(at(topic_counts, row + topic) - 1)
                put(topic_counts, row + topic, count)
                own = (
                    at(shape, when(own_shape, row) + topic),
                    at(entry, when(own_entry, row) + topic),
                )
                put(weights, slot * stride + topic, _urn_weight(count, own[0], own[1]))
            for i in range(busy):
                slot = at(notes, _SLOTS + i)
                row = at(mentioned, at(begins, slot) + position) * stride
                categorical.weigh(weights, slot * stride, word_topic, row, stride, sums, slot)
            for i in range(busy):
                slot = at(notes, _SLOTS + i)
                column = categorical.choose_column(sums, slot, at(numbers, _FIRST + slot))
                put(notes, _COLUMNS + i, column)
            for i in range(busy):
                slot = at(notes, _SLOTS + i)
                row, token = at(documents, slot) * topics, at(begins, slot) + position
                topic = at(chosen, token)
                if categorical.total(sums, slot) > _SMALLEST_TOTAL:
                    column, uniform = at(notes, _COLUMNS + i), at(numbers, _SECOND + slot)
                    topic = categorical.choose_row(sums, slot, stride, column, uniform)
                count = at(topic_counts, row + topic) + 1
                put(chosen, token, topic)
                put(topic_counts, row + topic, count)
                weight = at(shape, when(own_shape, row) + topic) + f32(count)
                put(weights, slot * stride + topic, weight)


@unowned
def _tally(out: Any, count: int, word_counts: Any) -> None:
    """Fetching the cells ahead lets the cache misses overlap, which atomic additions cannot."""
    (mentioned, chosen), topics = out, word_counts.shape[1]
    for i in range(count):
        ahead = min(i + _BLOCK, count - 1)
        prefetch(word_counts, at(mentioned, ahead) * topics + at(chosen, ahead), True)
        atomic_add(word_counts, at(mentioned, i) * topics + at(chosen, i), 1)


@bridge.Kernel
def _allocate(frame: int, start: int, stop: int) -> int:
    key, streams = bridge.uint_vector(frame, 0), bridge.uint_matrix(frame, 1)
    words, starts = bridge.int_vector(frame, 2), bridge.int_vector(frame, 3)
    lengths, log_intensity = bridge.int_vector(frame, 4), bridge.float_matrix(frame, 5)
    word_topic, repeats = bridge.float_matrix(frame, 6), bridge.float_vector(frame, 7)
    shape, entry = bridge.float_matrix(frame, 8), bridge.float_matrix(frame, 9)
    passes, topic_counts = at(bridge.int_vector(frame, 10), 0), bridge.int_matrix(frame, 12)
    word_counts, log_prob = bridge.int_matrix(frame, 13), bridge.float_vector(frame, 14)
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

    out = zeros(room, np.int32), zeros(room, np.int32)
    sums = zeros(_BLOCK * stride, np.float32), zeros(_BLOCK * WIDTH, np.float32)
    notes, numbers = zeros(4 * _BLOCK, np.int32), zeros(3 * _BLOCK, np.float32)
    weights, gathered = zeros(_GROUP * stride, np.float32), zeros(stride, np.float32)
    sharing = weights, gathered, zeros(stride, np.int32), notes, numbers, sums
    documents, begins = zeros(_GROUP, np.int64), zeros(_GROUP, np.int64)
    mentions, states = zeros(_GROUP, np.int64), zeros(2 * _GROUP, np.uint64)
    for first in range(0, stop - start, _GROUP):
        size, end = min(_GROUP, stop - start - first), 0
        for slot in range(size):
            document, begin = at(order, first + slot), end
            row, state, found = document * topics, start_sequence(key, streams, document), 0.0
            for k in range(0, topics, WIDTH):
                lanes.store_part(topic_counts, row + k, topics - k, lanes.fill(np.int32(0), WIDTH))
            if at(lengths, document) > 0:
                text = words, at(starts, document), at(lengths, document)
                given = log_intensity, document, at(repeats, document), word_topic
                state, end, found = _share(state, text, given, sharing, out, begin)
            for i in range(begin, end):
                put(topic_counts, row + at(out[1], i), at(topic_counts, row + at(out[1], i)) + 1)
            put(log_prob, document, found)
            put(documents, slot, document)
            put(begins, slot, begin)
            put(mentions, slot, end - begin)
            put(states, slot, state)
        if passes > 0:
            group, scratch = (
                (size, documents, begins, mentions, states),
                (weights, notes, numbers, sums),
            )
            _revisit(group, (shape, entry, passes), topic_counts, word_topic, scratch, out)
        if len(word_counts) > 0:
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
    blank = jnp.zeros((len(word_topic) if tally else 0, topics), jnp.int32)
    repeats = jnp.full(documents, jnp.inf, jnp.float32) if repeats is None else repeats
    tokens = [batch.streams, batch.words, batch.starts, batch.lengths]
    weights = [log_intensity, lanes.pad_columns(word_topic, WIDTH), repeats, urn.shape, urn.entry]
    results = _allocate(
        [key_words(key), *tokens, *weights, urn.passes[None], blank],
        [
            jax.ShapeDtypeStruct((documents, topics), jnp.int32),
            jax.ShapeDtypeStruct(blank.shape, jnp.int32),
            jax.ShapeDtypeStruct((documents,), jnp.float32),
        ],
        items=documents,
        chunk=min(_GROUP * (1 + documents // 256), _CHUNK),
        in_place={11: 1},
    )
    return Allocation(*results)
