"""One pass of annealing over each document's tokens, with its proportions integrated out."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ppl_topics.ops.batch import Annealed, Batch, Gates
from ppl_topics.ops.constants import LEAST_CHANCE, LEAST_MASS, NO_TOPIC, REPEAT
from ppl_topics.ops.tuned import bridge, categorical, lanes
from ppl_topics.ops.tuned.elementary import ZERO, f32
from ppl_topics.ops.tuned.formulas import where
from ppl_topics.ops.tuned.intrinsics import at, internal, keep_loops, put, unowned, zeros
from ppl_topics.ops.tuned.lanes import WIDTH
from ppl_topics.ops.tuned.streams import key_words, next_pair, next_uniform, start_sequence

_GROUP = 8  # documents that go side by side, since each token waits for the last

f64, i64 = np.float64, np.int64


@unowned
def _seat(urn: Any, used: Any, slot: int, topic: int, change: int) -> None:
    """Add a token to a topic, or take one away."""
    weights, counts, shapes, entry = urn
    cell = slot * shapes.shape[1] + topic
    count = at(counts, cell) + change
    put(counts, cell, count)
    put(weights, cell, where(count > 0, at(shapes, cell) + f32(count), at(entry, cell)))
    put(used, slot, at(used, slot) + change)


@internal
def _log_correction(mass: float, shape: float, log_reference: float) -> float:
    return math.lgamma(mass + 1) - math.lgamma(mass + 1 + shape) + shape * log_reference


@bridge.Kernel
def _anneal_tokens(frame: int, start: int, stop: int) -> int:
    """See `reference.anneal_tokens` for the method."""
    keep_loops()
    key, streams = bridge.uint_vector(frame, 0), bridge.uint_matrix(frame, 1)
    words, starts = bridge.int_vector(frame, 2), bridge.int_vector(frame, 3)[start:stop]
    lengths, shapes = (
        bridge.int_vector(frame, 4)[start:stop],
        bridge.float_matrix(frame, 5)[start:stop],
    )
    entry, closing = (
        bridge.float_matrix(frame, 6)[start:stop],
        bridge.float_matrix(frame, 7)[start:stop],
    )
    log_reference, ratios = bridge.float_vector(frame, 8)[start:stop], bridge.float_matrix(frame, 9)
    background, crowding = (
        bridge.float_vector(frame, 10),
        bridge.float_vector(frame, 11)[start:stop],
    )
    betas, chosen = bridge.float_vector(frame, 12), bridge.int_vector(frame, 15)
    gates, counts = (
        bridge.bit_matrix(frame, 16)[start:stop],
        bridge.int_matrix(frame, 17)[start:stop],
    )
    mentions, log_gain = bridge.int_vector(frame, 18)[start:stop], bridge.float_vector(frame, 19)
    size, stride, longest = stop - start, ratios.shape[1], 0
    old, new = f64(at(betas, 0)), f64(at(betas, 1))
    weights, states = zeros(size * stride, f32), zeros(size, np.uint64)
    sums, urn = categorical.tables(size, stride), (weights, counts, shapes, entry)
    masses, gains, logs = zeros(size, f64), zeros(size, f64), zeros(size, f64)
    used, earlier, shut = zeros(size, i64), zeros(size, i64), lanes.fill(np.uint8(0), WIDTH)

    for slot in range(size):
        mass = lanes.fill(ZERO, WIDTH)
        for cell in range(slot * stride, (slot + 1) * stride, WIDTH):
            is_open = lanes.above(lanes.load(gates, cell, WIDTH), shut)
            mass = lanes.add(mass, where(is_open, lanes.load(shapes, cell, WIDTH), ZERO))
            lanes.store(weights, cell, lanes.load(entry, cell, WIDTH))
            lanes.store(counts, cell, lanes.fill(np.int32(0), WIDTH))
        for token in range(at(starts, slot), at(starts, slot) + at(lengths, slot)):
            topic = at(chosen, token)
            if np.uint32(at(words, token)) >= len(ratios) or not NO_TOPIC <= topic < stride:
                return 0
            if topic != NO_TOPIC:
                _seat(urn, used, slot, topic, 1)
        put(masses, slot, lanes.total(mass))
        put(gains, slot, 1.0)
        put(mentions, slot, 0)
        put(states, slot, start_sequence(key, streams, start + slot))
        longest = max(longest, at(lengths, slot))

    for position in range(longest):
        for slot in range(size):
            token = at(starts, slot) + position
            if position < at(lengths, slot) and at(chosen, token) != NO_TOPIC:
                _seat(urn, used, slot, at(chosen, token), -1)
        for slot in range(size):
            if position < at(lengths, slot):
                row = at(words, at(starts, slot) + position) * stride
                categorical.weigh(weights, slot * stride, ratios, row, stride, sums, slot)
        categorical.add_across(sums, size)
        for slot in range(size):
            if position >= at(lengths, slot):
                continue
            token, row, state = at(starts, slot) + position, slot * stride, at(states, slot)
            last, reference, log_odds = i64(at(chosen, token)), f64(at(log_reference, slot)), 0.0
            if last != NO_TOPIC and at(counts, row + last) == 0:
                state, uniform = next_uniform(state)
                if uniform < at(closing, row + last):
                    shape = f64(at(shapes, row + last))
                    put(gates, row + last, 0)
                    put(masses, slot, max(at(masses, slot) - shape, 0.0))
                    log_odds -= _log_correction(at(masses, slot) + at(used, slot), shape, reference)

            again = position > 0 and at(words, token) == at(words, token - 1)
            put(earlier, slot, (at(earlier, slot) + 1) * again)
            repeat = f64(at(crowding, slot)) * at(earlier, slot) / at(background, at(words, token))
            mass, unexplained = at(masses, slot) + at(used, slot), 1 + at(crowding, slot) * position
            topics = categorical.total(sums, slot) / max(mass, LEAST_MASS)
            before = (1 - old) * unexplained + old * (repeat + LEAST_CHANCE)
            after = (1 - new) * unexplained + new * (repeat + LEAST_CHANCE)
            gain = at(gains, slot) * (after + new * topics) / (before + old * topics)

            topic = NO_TOPIC
            state, uniform = next_uniform(state)
            if uniform * (after + new * topics) < new * topics:
                state, first, second = next_pair(state)
                column = categorical.choose_column(sums, slot, first)
                topic = categorical.choose_row(sums, slot, stride, column, second)
                if not at(gates, row + topic):
                    log_odds += _log_correction(mass, f64(at(shapes, row + topic)), reference)
            if log_odds < 0:
                state, uniform = next_uniform(state)
                if uniform > math.exp(log_odds):
                    gain *= after / before if last == NO_TOPIC else new / old
                    gain /= after / before if topic == NO_TOPIC else new / old
                    topic = last

            state, uniform = next_uniform(state)
            mention = topic != NO_TOPIC or uniform * after <= 1 - new + new * LEAST_CHANCE
            if topic != NO_TOPIC:
                _seat(urn, used, slot, topic, 1)
                if not at(gates, row + topic):
                    put(gates, row + topic, 1)
                    put(masses, slot, at(masses, slot) + at(shapes, row + topic))
            if not 1e-200 < gain < 1e200:  # one logarithm for many tokens
                put(logs, slot, at(logs, slot) + math.log(gain))
                gain = 1.0
            put(chosen, token, topic if mention else REPEAT)
            put(mentions, slot, at(mentions, slot) + mention)
            put(gains, slot, gain)
            put(states, slot, state)
    for slot in range(size):
        put(log_gain, start + slot, at(logs, slot) + math.log(at(gains, slot)))
    return bridge.DONE


def anneal_tokens(
    key: jax.Array,
    batch: Batch,
    topics: jax.Array,
    shapes: jax.Array,
    gates: Gates,
    word_ratios: jax.Array,
    background: jax.Array,
    crowding: jax.Array,
    betas: jax.Array,
) -> Annealed:
    documents, size = shapes.shape
    entry, closing = shapes * jax.nn.sigmoid(gates.logits), jax.nn.sigmoid(-gates.logits)
    urn = [lanes.pad_columns(x, WIDTH) for x in (shapes, entry, closing)]
    is_open = jnp.pad(gates.open, ((0, 0), (0, -size % WIDTH)))
    tokens = [batch.streams, batch.words, batch.starts, batch.lengths]
    given = [
        gates.log_reference,
        lanes.pad_columns(word_ratios, WIDTH),
        background,
        crowding,
        betas,
    ]
    topics, is_open, counts, mentions, log_gain = _anneal_tokens(
        [key_words(key), *tokens, *urn, *given, topics, is_open],
        [
            jax.ShapeDtypeStruct(topics.shape, jnp.int32),
            jax.ShapeDtypeStruct(is_open.shape, jnp.bool_),
            jax.ShapeDtypeStruct(is_open.shape, jnp.int32),
            jax.ShapeDtypeStruct((documents,), jnp.int32),
            jax.ShapeDtypeStruct((documents,), jnp.float32),
        ],
        items=documents,
        chunk=_GROUP,
        in_place={13: 0, 14: 1},
    )
    return Annealed(topics, is_open[:, :size], counts[:, :size], mentions, log_gain)
