"""Shares each token among its document's topics, and then redraws it from the document's urn."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ppl_topics.ops.batch import Allocation, Batch, Urn
from ppl_topics.ops.tuned import bridge, categorical, lanes
from ppl_topics.ops.tuned.categorical import WIDTH
from ppl_topics.ops.tuned.elementary import ZERO, exp, f32
from ppl_topics.ops.tuned.intrinsics import atomic_add, bits_of, from_bits, prefetch, unowned, when
from ppl_topics.ops.tuned.streams import key_words, round_up, start_sequence

_SPARSE_RATIO = 8  # gathering one weight costs about as much as multiplying this many
_LOOK_AHEAD = 3
_SMALLEST_TOTAL = f32(1e-30)  # below it a token stays where it is, which is a valid move too

u64 = np.uint64


@unowned
def _ordered(bits: Any) -> Any:
    """Maps a float's bits to an integer with the same order, and back."""
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))


@unowned
def _largest(values: Any) -> Any:
    """The compiler vectorises a maximum of integers, and not one of floats."""
    largest = np.int32(-(2**31))
    for k in range(len(values)):
        largest = max(largest, _ordered(bits_of(values[k])))
    return from_bits(_ordered(largest))


@unowned
def _load_document(log_intensity: Any, intensity: Any, topics: Any) -> tuple[int, int]:
    """Fill `intensity`, scaled to a largest value of 1, and the `topics` it belongs to.

    Returns its padded length, and how many weights to gather for each word (0 for a dense row).
    """
    size, largest, active = len(log_intensity), _largest(log_intensity), 0
    for k in range(size):
        intensity[k], topics[k] = exp(log_intensity[k] - largest), k
        active += intensity[k] > ZERO
    if active * _SPARSE_RATIO > size:
        return round_up(size, WIDTH), 0
    active = 0
    for k in range(size):
        value = intensity[k]
        topics[u64(active)], intensity[u64(active)] = k, value
        active += value > ZERO
    padded = round_up(max(active, 1), WIDTH)
    for k in range(active, padded):
        intensity[k] = ZERO
    return padded, active


@unowned
def _share(
    state: Any, tokens: Any, log_intensity: Any, word_topic: Any, scratch: Any
) -> tuple[Any, float]:
    """Tokens are independent given the intensities. Returns their log probability too."""
    intensity, gathered, down, topics, chosen = scratch
    size, sparse = _load_document(log_intensity, intensity, topics)
    stride, across = word_topic.shape[1], lanes.fill(ZERO, WIDTH)
    for k in range(0, size, WIDTH):
        across = lanes.add(across, lanes.load(intensity, k, WIDTH))
    scale, previous, product, log_sum = 1.0 / lanes.total(across), -1, 1.0, 0.0
    for position in range(len(tokens)):
        word = tokens[position]
        if word != previous:
            if sparse:
                for i in range(sparse):
                    gathered[i] = word_topic[u64(word), topics[i]]
                across = categorical.weigh(intensity, gathered, 0, size, down)
            else:
                ahead = tokens[u64(min(position + _LOOK_AHEAD, len(tokens) - 1))] * stride
                for k in range(0, size, WIDTH):
                    prefetch(word_topic, ahead + k, False)
                across = categorical.weigh(intensity, word_topic, word * stride, size, down)
            previous = word
        if not lanes.last(across) > ZERO:  # no topic can explain the word, or NaN came in
            return state, np.nan
        state, choice = categorical.choose(state, across, down, size)
        chosen[position] = topics[choice]
        product *= lanes.last(across) * scale
        if product < 1e-200:  # one logarithm for many tokens
            product, log_sum = 1.0, log_sum + math.log(product)
    return state, log_sum + math.log(product)


@unowned
def _weight(count: int, shape: Any, entry: Any) -> Any:
    used, unused = bits_of(shape + f32(count)), bits_of(entry)
    return from_bits(unused + when(count > 0, used - unused))


@unowned
def _revisit(state: Any, tokens: Any, urn: Any, counts: Any, word_topic: Any, scratch: Any) -> None:
    """Redraw each token's topic given the others', with the intensities integrated out."""
    (shape, entry, passes), (weights, _, down, _, chosen) = urn, scratch
    size = word_topic.shape[1]
    for k in range(len(counts)):
        weights[k] = _weight(counts[k], shape[k], entry[k])
    for _ in range(passes):
        for position in range(len(tokens)):
            topic = u64(chosen[position])
            counts[topic] -= 1
            weights[topic] = _weight(counts[topic], shape[topic], entry[topic])
            across = categorical.weigh(weights, word_topic, tokens[position] * size, size, down)
            if lanes.last(across) > _SMALLEST_TOTAL:
                state, topic = categorical.choose(state, across, down, size)
            chosen[position] = topic
            counts[topic] += 1
            weights[topic] = shape[topic] + f32(counts[topic])


@unowned
def _tally(tokens: Any, chosen: Any, word_counts: Any) -> None:
    """Fetching every cell first lets the cache misses overlap, which atomic additions cannot."""
    num_topics = word_counts.shape[1]
    for position in range(len(tokens)):
        prefetch(word_counts, tokens[position] * num_topics + chosen[position], True)
    for position in range(len(tokens)):
        atomic_add(word_counts, tokens[position] * num_topics + chosen[position], 1)


@bridge.Kernel
def _allocate(frame: int, start: int, stop: int) -> int:
    key, streams = bridge.uint_vector(frame, 0), bridge.uint_matrix(frame, 1)
    words, starts = bridge.int_vector(frame, 2), bridge.int_vector(frame, 3)
    lengths, log_intensity = bridge.int_vector(frame, 4), bridge.float_matrix(frame, 5)
    word_topic, shape = bridge.float_matrix(frame, 6), bridge.float_vector(frame, 7)
    entry, passes = bridge.float_matrix(frame, 8), bridge.int_vector(frame, 9)[0]
    topic_counts, word_counts = bridge.int_matrix(frame, 11), bridge.int_matrix(frame, 12)
    log_prob = bridge.float_vector(frame, 13)
    (num_words, stride), longest = word_topic.shape, 0
    for document in range(start, stop):
        longest = max(longest, lengths[document])
    floats, chosen = np.zeros((3, stride), np.float32), np.zeros(longest, np.uint32)
    scratch = floats[0], floats[1], floats[2], np.zeros(stride, np.uint32), chosen

    for document in range(start, stop):
        counts, strays = topic_counts[document], 0
        for k in range(len(counts)):
            counts[k] = 0
        log_prob[document] = 0
        tokens = words[starts[document] : starts[document] + lengths[document]]
        for position in range(len(tokens)):
            strays += np.uint32(tokens[position]) >= num_words
        if strays:
            return 0
        if len(tokens) == 0:
            continue
        state = start_sequence(key, streams[document])
        state, log_prob[document] = _share(
            state, tokens, log_intensity[document], word_topic, scratch
        )
        if np.isnan(log_prob[document]):
            continue
        for position in range(len(tokens)):
            counts[chosen[position]] += 1
        if passes > 0:
            _revisit(state, tokens, (shape, entry[document], passes), counts, word_topic, scratch)
        if len(word_counts) > 0:
            _tally(tokens, chosen, word_counts)
    return bridge.DONE


def allocate(
    key: jax.Array, batch: Batch, log_intensity: jax.Array, word_topic: jax.Array, tally: bool
) -> Allocation:
    unused = jnp.zeros((1, log_intensity.shape[1]), jnp.float32)
    urn = Urn(unused[0], unused, jnp.int32(0))
    return allocate_and_revisit(key, batch, log_intensity, word_topic, urn, tally)


def allocate_and_revisit(
    key: jax.Array,
    batch: Batch,
    log_intensity: jax.Array,
    word_topic: jax.Array,
    urn: Urn,
    tally: bool,
) -> Allocation:
    documents, topics = log_intensity.shape
    zeros = jnp.zeros((len(word_topic) if tally else 0, topics), jnp.int32)
    tokens = [batch.streams, batch.words, batch.starts, batch.lengths]
    weights = [log_intensity, lanes.pad_columns(word_topic, WIDTH), urn.shape, urn.entry]
    results = _allocate(
        [key_words(key), *tokens, *weights, urn.passes[None], zeros],
        [
            jax.ShapeDtypeStruct((documents, topics), jnp.int32),
            jax.ShapeDtypeStruct(zeros.shape, jnp.int32),
            jax.ShapeDtypeStruct((documents,), jnp.float32),
        ],
        items=documents,
        chunk=bridge.rows_per_chunk(128 + topics),
        in_place={10: 1},
    )
    return Allocation(*results)
