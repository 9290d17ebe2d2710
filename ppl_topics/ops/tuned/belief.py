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
from ppl_topics.ops.tuned.intrinsics import at, keep_loops, put, unowned, when, zeros
from ppl_topics.ops.tuned.lanes import WIDTH
from ppl_topics.ops.tuned.streams import fill_uniforms, key_words, round_up

_GROUP = 8
_PARTS = _GROUP * WIDTH
_STRIP = 8 * WIDTH  # units below whose products are taken in float32
_SMALLEST, _WIDEST = 1e-280, 80  # a likelihood, and a logit, that the products can be trusted with


@formula
def _evidence(logit: Value, odds: Value) -> tuple[Value, Value]:
    """a and b, scaled so that the unit contributes 1. A thousand halves would underflow."""
    smaller = exp(-abs(logit))
    a, b = where(logit > 0, smaller, 1), where(logit > 0, 1, smaller)
    scale = (1 + odds) / multiply_add(b, odds, a)
    return a * scale, b * scale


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


@formula
def _decide(before: Value, after: Value, bar: Value) -> tuple[Value, Value, Value]:
    """Whether each row flips, its likelihood then, and whether the products were in range."""
    flips = after > before * bar.cast("fpext", before.element)
    sound = [(x > _SMALLEST) & (x < 1 / _SMALLEST) for x in (before, after)]
    return flips, where(flips, after, before), sound[0] & sound[1]


@unowned
def _likelihoods(state: Any, versions: int, factors: Any, rows: Any, parts: Any) -> Any:
    """For each slot, once its odds are multiplied by its row of factors.

    A slot of `state` has two versions of the odds, and then a and b. A bit of `versions` says which
    is in use, and the other gets the new odds.
    """
    keep_loops()
    stride, one, result = factors.shape[1], lanes.fill(ONE, WIDTH), lanes.fill(1.0, _GROUP)
    for strip in range(0, stride, _STRIP):
        end = min(strip + _STRIP, stride)
        for slot in range(_GROUP):
            base, used = slot * (4 * stride + WIDTH), (versions >> slot & 1) * stride
            top, bottom, row, j = one, one, at(rows, slot) * stride, strip
            while j < end:
                factor = lanes.load(factors, row + j, WIDTH)
                t = lanes.multiply(lanes.load(state, base + used + j, WIDTH), factor)
                lanes.store(state, base + stride - used + j, t)
                a = lanes.load(state, base + 2 * stride + j, WIDTH)
                b = lanes.load(state, base + 3 * stride + j, WIDTH)
                top = lanes.multiply(top, multiply_add(b, t, a))
                bottom = multiply_add(bottom, t, bottom)
                j += WIDTH
            lanes.store(parts, slot * WIDTH, top)
            lanes.store(parts, _PARTS + slot * WIDTH, bottom)
        ratios = _divide(lanes.load(parts, 0, _PARTS), lanes.load(parts, _PARTS, _PARTS))
        result = lanes.multiply(result, lanes.products(ratios))
    return result


@unowned
def _in_logarithms(given: Any, row: int, thresholds: Any, first: int, psi: Any, out: Any) -> None:
    keep_loops()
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
    keep_loops()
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
    state, pitch = zeros(_GROUP * (4 * stride + WIDTH), f32), 4 * stride + WIDTH
    parts, directions = zeros(2 * _PARTS, f32), zeros(_GROUP, np.int64)
    for first in range(start, stop, _GROUP):
        rows, doubts = min(_GROUP, stop - first), 0
        for slot in range(rows):
            row, base, doubt = first + slot, slot * pitch, 0
            for j in range(0, stride, WIDTH):
                psi = lanes.load_part(below_logits, row * below + j, below - j, zero)
                odds, known = exp(psi), lanes.load_part(evidence, row * below + j, below - j, zero)
                a, b = _evidence(known, odds)
                lanes.store(state, base + j, odds)
                lanes.store(state, base + 2 * stride + j, a)
                lanes.store(state, base + 3 * stride + j, b)
                doubt |= lanes.mask(_too_wide(psi))
            fill_uniforms(key, streams, row, size, thresholds, slot * room, 0)
            for k in range(0, size, WIDTH):
                prior = lanes.load_part(prior_logits, row * size + k, size - k, zero)
                old = lanes.load_part(units, row * size + k, size - k, off)
                threshold = _threshold(lanes.load(thresholds, slot * room + k, WIDTH), prior, old)
                lanes.store(thresholds, slot * room + k, threshold)
                doubt |= lanes.mask(_too_wide(threshold))
            for unit in range(size):
                put(bars, unit * _GROUP + slot, at(thresholds, slot * room + unit))
            doubts |= when(doubt != 0, 1 << slot)
            put(directions, slot, 2 * size)
        for k in range(0, size * _GROUP, WIDTH):
            lanes.store(bars, k, exp(lanes.load(bars, k, WIDTH)))

        current, versions = _likelihoods(state, 0, factors, directions, parts), 0
        for unit in range(size):
            for slot in range(rows):
                put(directions, slot, 2 * unit + at(units, (first + slot) * size + unit))
            proposed = _likelihoods(state, versions, factors, directions, parts)
            flips, current, sound = _decide(
                current, proposed, lanes.load(bars, unit * _GROUP, _GROUP)
            )
            versions, doubts = versions ^ lanes.mask(flips), doubts | ~lanes.mask(sound)
            for slot in range(rows):
                place = (first + slot) * size + unit
                put(out, place, at(units, place) ^ lanes.mask(flips) >> slot & 1)
        for slot in range(rows):
            if doubts >> slot & 1:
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
