"""Redraws a belief net's layer unit by unit, with the layer below summed out.

A unit below has odds t of being on, and its evidence has likelihood a if it is off and b if it is
on. It contributes (a + b t) / (1 + t), and a flip above multiplies t by a known factor. So the
inner loop has only products. Each flip waits for the last, so a group of rows goes side by side. A
row whose products leave float32's range is done again in logarithms, with the same random numbers.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ppl_topics.ops.tuned import bridge, lanes
from ppl_topics.ops.tuned.elementary import ONE, ZERO, exp, f32, log
from ppl_topics.ops.tuned.formulas import Value, formula, multiply_add, where
from ppl_topics.ops.tuned.intrinsics import at, put, unowned, when, zeros
from ppl_topics.ops.tuned.lanes import WIDTH
from ppl_topics.ops.tuned.streams import fill_uniforms, key_words, round_up

_GROUP = 8
_STRIP = 8 * WIDTH  # units below whose products are taken in float32
_SMALLEST, _WIDEST = 1e-280, 80  # a likelihood, and a logit, that the products can be trusted with


@formula
def _evidence(logit: Value) -> tuple[Value, Value]:
    """a and b, of which the larger is 1."""
    smaller = exp(-abs(logit))
    return where(logit > 0, smaller, 1), where(logit > 0, 1, smaller)


@formula
def _threshold(uniform: Value, prior: Value, old: Value) -> Value:
    """The gain in log likelihood above which a unit flips."""
    return log(uniform / (1 - uniform)) + where(old > 0, prior, -prior)


@formula
def _too_wide(logit: Value) -> Value:
    return abs(logit) > _WIDEST


@formula
def _divide(a: Value, b: Value) -> Value:
    return a / b


def _softplus(x: Value) -> Value:
    return where(x > 0, x, 0) + log(1 + exp(-abs(x)))


@formula
def _log_gain(psi: Value, change: Value, evidence: Value) -> Value:
    def log_likelihood(psi: Value) -> Value:
        """Less what is free of ψ, and with the signs turned so that the evidence is against."""
        psi = where(evidence > 0, -psi, psi)
        return _softplus(psi - abs(evidence)) - _softplus(psi)

    return log_likelihood(psi + change) - log_likelihood(psi)


@unowned
def _likelihood(state: Any, odds: int, tried: int, evidence: int, factors: Any, row: int) -> float:
    """With the odds multiplied by a row of factors. The arguments are places in `state`."""
    stride, one, result = factors.shape[1], lanes.fill(ONE, WIDTH), 1.0
    j = 0
    while j < stride:
        top, bottom, end = one, one, min(j + _STRIP, stride)
        while j < end:
            factor = lanes.load(factors, row * stride + j, WIDTH)
            t = lanes.multiply(lanes.load(state, odds + j, WIDTH), factor)
            lanes.store(state, tried + j, t)
            a = lanes.load(state, evidence + j, WIDTH)
            b = lanes.load(state, evidence + stride + j, WIDTH)
            top, bottom = (
                lanes.multiply(top, multiply_add(b, t, a)),
                multiply_add(bottom, t, bottom),
            )
            j += WIDTH
        result *= lanes.product(_divide(top, bottom))
    return result


@unowned
def _in_logarithms(given: Any, row: int, thresholds: Any, first: int, psi: Any, out: Any) -> None:
    units, changes, below_logits, evidence = given
    size, below, stride = units.shape[1], evidence.shape[1], changes.shape[1]
    zero = lanes.fill(ZERO, WIDTH)
    for j in range(0, stride, WIDTH):
        lanes.store(psi, j, lanes.load_part(below_logits, row * below + j, below - j, zero))
    for unit in range(size):
        old, gains = at(units, row * size + unit), zero
        place = (2 * unit + old) * stride
        for j in range(0, stride, WIDTH):
            known = lanes.load_part(evidence, row * below + j, below - j, zero)
            change = lanes.load(changes, place + j, WIDTH)
            gains = lanes.add(gains, _log_gain(lanes.load(psi, j, WIDTH), change, known))
        flips = lanes.total(gains) > at(thresholds, first + unit)
        put(out, row * size + unit, old ^ flips)
        for j in range(0, when(flips, stride), WIDTH):
            change = lanes.load(changes, place + j, WIDTH)
            lanes.store(psi, j, lanes.add(lanes.load(psi, j, WIDTH), change))


@bridge.Kernel
def _update_layer(frame: int, start: int, stop: int) -> int:
    key, streams = bridge.uint_vector(frame, 0), bridge.uint_matrix(frame, 1)
    units, prior_logits = bridge.bit_matrix(frame, 2), bridge.float_matrix(frame, 3)
    changes, factors = bridge.float_matrix(frame, 4), bridge.float_matrix(frame, 5)
    below_logits, evidence = bridge.float_matrix(frame, 6), bridge.float_matrix(frame, 7)
    out = bridge.bit_matrix(frame, 8)
    size, below, stride = units.shape[1], evidence.shape[1], factors.shape[1]
    room, zero, off = (
        round_up(size, 4 * WIDTH),
        lanes.fill(ZERO, WIDTH),
        lanes.fill(np.uint8(0), WIDTH),
    )
    thresholds, bars = zeros(_GROUP * room, f32), zeros(_GROUP * room, f32)
    # A slot of `state` has two versions of the odds, one of them on trial, and then a and b.
    state, pitch = zeros(_GROUP * (4 * stride + WIDTH), f32), 4 * stride + WIDTH
    version, doubts = zeros(_GROUP, np.int64), zeros(_GROUP, np.int64)
    current, proposed = zeros(_GROUP, np.float64), zeros(_GROUP, np.float64)
    for first in range(start, stop, _GROUP):
        rows = min(_GROUP, stop - first)
        for slot in range(rows):
            row, base, doubt = first + slot, slot * pitch, 0
            for j in range(0, stride, WIDTH):
                psi = lanes.load_part(below_logits, row * below + j, below - j, zero)
                a, b = _evidence(lanes.load_part(evidence, row * below + j, below - j, zero))
                lanes.store(state, base + j, exp(psi))
                lanes.store(state, base + 2 * stride + j, a)
                lanes.store(state, base + 3 * stride + j, b)
                doubt |= lanes.mask(_too_wide(psi))
            fill_uniforms(key, streams, row, size, thresholds, slot * room)
            for k in range(0, size, WIDTH):
                prior = lanes.load_part(prior_logits, row * size + k, size - k, zero)
                old = lanes.load_part(units, row * size + k, size - k, off)
                threshold = _threshold(lanes.load(thresholds, slot * room + k, WIDTH), prior, old)
                lanes.store(thresholds, slot * room + k, threshold)
                lanes.store(bars, slot * room + k, exp(threshold))
                doubt |= lanes.mask(_too_wide(threshold))
            likelihood = _likelihood(state, base, base, base + 2 * stride, factors, 2 * size)
            put(current, slot, likelihood)
            put(version, slot, 0)
            put(doubts, slot, doubt | (not likelihood > _SMALLEST))
        for unit in range(size):
            for slot in range(rows):
                base, direction = slot * pitch, 2 * unit + at(units, (first + slot) * size + unit)
                odds, tried = base + at(version, slot), base + stride - at(version, slot)
                likelihood = _likelihood(state, odds, tried, base + 2 * stride, factors, direction)
                put(proposed, slot, likelihood)
            for slot in range(rows):
                before, after, place = at(current, slot), at(proposed, slot), (first + slot) * size
                flips = after > before * at(bars, slot * room + unit)
                put(out, place + unit, at(units, place + unit) ^ flips)
                put(version, slot, at(version, slot) ^ when(flips, stride))
                put(current, slot, where(flips, after, before))
                put(doubts, slot, at(doubts, slot) | (not after > _SMALLEST))
        for slot in range(rows):
            if at(doubts, slot):
                given = units, changes, below_logits, evidence
                _in_logarithms(given, first + slot, thresholds, slot * room, state, out)
    return bridge.DONE


def update_layer(
    key: jax.Array,
    streams: jax.Array,
    units: jax.Array,
    prior_logits: jax.Array,
    weights: jax.Array,
    below_logits: jax.Array,
    evidence: jax.Array,
) -> jax.Array:
    padded = lanes.pad_columns(weights.T, WIDTH)
    # A row for switching each unit on, and one for off. The last row changes nothing.
    changes = jnp.stack([padded, -padded], axis=1).reshape(-1, padded.shape[1])
    changes = jnp.pad(changes, ((0, 1), (0, 0)))
    layers = [units, prior_logits, changes, jnp.exp(changes), below_logits, evidence]
    (updated,) = _update_layer(
        [key_words(key), streams, *layers],
        [jax.ShapeDtypeStruct(units.shape, jnp.bool_)],
        items=len(units),
        chunk=_GROUP * bridge.rows_per_chunk(padded.size // 16 + len(padded)),
    )
    return updated
