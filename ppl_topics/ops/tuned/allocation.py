"""Shares each token among its document's topics.

The weights of one word are laid out as a table of WIDTH columns and summed down the columns with
vector operations. A draw picks a column by its total, then a row within it.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ppl_topics.ops.batch import Allocation, Batch
from ppl_topics.ops.tuned import bridge, lanes
from ppl_topics.ops.tuned.elementary import ZERO, exp, f32
from ppl_topics.ops.tuned.intrinsics import atomic_add, inline, prefetch
from ppl_topics.ops.tuned.streams import key_words, next_bits, round_up, start_sequence

WIDTH = 16  # floats in a cache line
_SPARSE_RATIO = 8  # gathering one weight costs about as much as multiplying this many
_LOOK_AHEAD = 3

u64 = np.uint64


@inline
def _load_document(log_intensity: Any, intensity: Any, topics: Any) -> tuple[int, int]:
    """Fill `intensity`, scaled to a largest value of 1, and the `topics` it belongs to.

    Returns its padded length, and how many weights to gather for each word (0 for a dense row).
    """
    size, largest = len(log_intensity), f32(-np.inf)
    for k in range(size):
        largest = log_intensity[k] if log_intensity[k] > largest else largest
    active = 0
    for k in range(size):
        intensity[k] = exp(log_intensity[k] - largest)
        active += intensity[k] > ZERO
    if active * _SPARSE_RATIO > size:
        for k in range(size):
            topics[k] = k
        return round_up(size, WIDTH), 0
    active = 0
    for k in range(size):
        value = intensity[k]
        topics[u64(active)], intensity[u64(active)] = k, value
        active += value > ZERO
    padded = round_up(max(active, 1), WIDTH)
    intensity[active:padded] = ZERO
    return padded, active


@inline
def _sum_columns(intensity: Any, weights: Any, offset: int, size: int, cumulative: Any) -> Any:
    running = lanes.fill(ZERO, WIDTH)
    for k in range(0, size, WIDTH):
        running = lanes.multiply_add(
            lanes.load(intensity, k, WIDTH), lanes.load(weights, offset + k, WIDTH), running
        )
        lanes.store(cumulative, k, running)
    return lanes.running_total(running)


@inline
def _choose(state: Any, across: Any, cumulative: Any, size: int) -> Any:
    while True:
        state, bits = next_bits(state)
        first = f32(np.int32(bits >> u64(40))) * f32(2.0**-24)
        second = f32(np.int32(bits & u64(0xFFFFFF))) * f32(2.0**-24)
        column = lanes.count_at_most(across, lanes.fill(first * lanes.last(across), WIDTH))
        column = min(column, WIDTH - 1)
        column_total = cumulative[u64(size - WIDTH + column)]
        if column_total > ZERO:  # rounding in `across` can, very rarely, pick an empty column
            break
    target, choice = second * column_total, column
    for k in range(column, size - WIDTH, WIDTH):
        choice += WIDTH * (cumulative[u64(k)] <= target)
    return state, choice


@bridge.Kernel
def _allocate(frame: int, start: int, stop: int) -> int:
    key, streams = bridge.uint_vector(frame, 0), bridge.uint_matrix(frame, 1)
    words, starts = bridge.int_vector(frame, 2), bridge.int_vector(frame, 3)
    lengths, log_intensity = bridge.int_vector(frame, 4), bridge.float_matrix(frame, 5)
    word_topic, topic_counts = bridge.float_matrix(frame, 6), bridge.int_matrix(frame, 8)
    word_counts, log_prob = bridge.int_matrix(frame, 9), bridge.float_vector(frame, 10)
    num_words, stride = word_topic.shape
    num_topics, tally = log_intensity.shape[1], word_counts.shape[0] > 0
    intensity, gathered = np.zeros(stride, np.float32), np.zeros(stride, np.float32)
    cumulative, topics = np.zeros(stride, np.float32), np.zeros(stride, np.uint32)

    for document in range(start, stop):
        counts = topic_counts[document]
        counts[:] = 0
        log_prob[document] = 0
        tokens = words[starts[document] : starts[document] + lengths[document]]
        if len(tokens) == 0:
            continue
        size, sparse = _load_document(log_intensity[document], intensity, topics)
        scale = 1.0 / intensity[:size].sum()
        state = start_sequence(key, streams[document])
        across, previous, product, log_sum = lanes.fill(ZERO, WIDTH), -1, 1.0, 0.0
        for position in range(len(tokens)):
            word = tokens[position]
            ahead = tokens[u64(min(position + _LOOK_AHEAD, len(tokens) - 1))] * stride
            for k in range(0, 0 if sparse else size, WIDTH):
                prefetch(word_topic, ahead + k)
            if word != previous:
                if not 0 <= word < num_words:
                    return 0
                if sparse:
                    for i in range(sparse):
                        gathered[i] = word_topic[u64(word), topics[i]]
                    across = _sum_columns(intensity, gathered, 0, size, cumulative)
                else:
                    across = _sum_columns(intensity, word_topic, word * stride, size, cumulative)
                previous = word
            if not lanes.last(across) > ZERO:  # no topic can explain the word, or NaN came in
                log_sum = np.nan
                break
            state, choice = _choose(state, across, cumulative, size)
            topic = topics[u64(choice)]
            counts[topic] += 1
            if tally:
                atomic_add(word_counts, word * num_topics + topic, 1)
            product *= lanes.last(across) * scale
            if product < 1e-200:  # one logarithm for many tokens
                product, log_sum = 1.0, log_sum + math.log(product)
        log_prob[document] = log_sum + math.log(product)
    return bridge.DONE


def allocate(
    key: jax.Array, batch: Batch, log_intensity: jax.Array, word_topic: jax.Array, tally: bool
) -> Allocation:
    documents, topics = log_intensity.shape
    zeros = jnp.zeros((len(word_topic) if tally else 0, topics), jnp.int32)
    tokens = [batch.words, batch.starts, batch.lengths]
    padded = lanes.pad_columns(word_topic, WIDTH)
    results = _allocate(
        [key_words(key), batch.streams, *tokens, log_intensity, padded, zeros],
        [
            jax.ShapeDtypeStruct((documents, topics), jnp.int32),
            jax.ShapeDtypeStruct(zeros.shape, jnp.int32),
            jax.ShapeDtypeStruct((documents,), jnp.float32),
        ],
        items=documents,
        chunk=bridge.rows_per_chunk(128 + topics),
        in_place={7: 1},
    )
    return Allocation(*results)
