"""Counter-based random numbers: each draw is a function of the key, the stream and its position."""

from typing import Any

import jax
import numpy as np

from ppl_topics.ops.tuned import lanes
from ppl_topics.ops.tuned.formulas import Value, formula, low_half, to_float, where
from ppl_topics.ops.tuned.intrinsics import at, inline, keep_loops, unowned
from ppl_topics.ops.tuned.lanes import WIDTH

u32, u64 = np.uint32, np.uint64

_EARLY, _LATE = (10, 26, 11, 21, 13, 27, 23, 5), (6, 20, 17, 11, 25, 10, 18, 20)  # rotations
_STEP = 0x9E3779B97F4A7C15

type _Words = tuple[Value, Value, Value, Value]


def key_words(key: jax.Array) -> jax.Array:
    return jax.random.key_data(key)[:2]


def mix(a: Value, b: Value, rotation: int) -> tuple[Value, Value]:
    a = a + b
    return a, (b << rotation | b >> 32 - rotation) ^ a


def _four_rounds(x0: Value, x1: Value, x2: Value, x3: Value, turns: tuple[int, ...]) -> _Words:
    for i in (0, 4):
        (x0, x1), (x2, x3) = mix(x0, x1, turns[i]), mix(x2, x3, turns[i + 1])
        (x0, x3), (x2, x1) = mix(x0, x3, turns[i + 2]), mix(x2, x1, turns[i + 3])
    return x0, x1, x2, x3


@formula
def threefry(k0: Value, k1: Value, x0: Value, x1: Value, x2: Value, x3: Value) -> _Words:
    """Threefry-4x32-13 (Salmon, Moraes, Dror and Shaw 2011), with the key's last two words zero."""
    k4 = k0 ^ k1 ^ 0x1BD11BDA
    x0, x1, x2, x3 = _four_rounds(x0 + k0, x1 + k1, x2, x3, _EARLY)
    x0, x1, x2, x3 = _four_rounds(x0 + k1, x1, x2, x3 + k4 + 1, _LATE)
    x0, x1, x2, x3 = _four_rounds(x0, x1, x2 + k4, x3 + k0 + 2, _EARLY)
    x0, x1 = mix(x0, x1 + k4, _LATE[0])
    x2, x3 = mix(x2 + k0, x3 + k1 + 3, _LATE[1])
    return x0, x1, x2, x3


@formula
def to_uniform(word: Value) -> Value:
    """Strictly between 0 and 1, with 31 bits of resolution near 0."""
    value = (to_float(word >> 1) + 0.5) * 2.0**-31
    return where(value < 1, value, 1 - 2.0**-24)


@formula
def four_uniforms(*key_and_counter: Value) -> tuple[Value, ...]:
    return tuple(map(to_uniform, threefry(*key_and_counter)))


@inline
def round_up(count: int, multiple: int) -> int:
    return (count + multiple - 1) // multiple * multiple


@unowned
def fill_uniforms(
    key: Any, streams: Any, row: int, count: int, out: Any, first: int, attempt: Any
) -> None:
    """At least `count` of a row's numbers, from `out[first]`, up to a multiple of 4 WIDTH."""
    keep_loops()
    low, high = at(streams, 2 * row), at(streams, 2 * row + 1)
    for i in range(0, count, 4 * WIDTH):
        counters = lanes.counting(u32(i), WIDTH)
        a, b, c, d = four_uniforms(at(key, 0), at(key, 1), counters, u32(attempt), low, high)
        lanes.store(out, first + i, a)
        lanes.store(out, first + i + WIDTH, b)
        lanes.store(out, first + i + 2 * WIDTH, c)
        lanes.store(out, first + i + 3 * WIDTH, d)


@unowned
def start_sequence(key: Any, streams: Any, row: int) -> Any:
    """The state of a cheaper generator, for a row that takes many numbers."""
    low, high = at(streams, 2 * row), at(streams, 2 * row + 1)
    w0, w1, _, _ = threefry(at(key, 0), at(key, 1), u32(0), u32(0), low, high)
    return u64(w0) << u64(32) | u64(w1)


@formula
def skip(state: Value, steps: Value) -> Value:
    return state + steps * _STEP


@formula
def next_bits(state: Value) -> tuple[Value, Value]:
    """SplitMix64 (Steele, Lea and Flood 2014): the next state, and 64 random bits."""
    state = state + _STEP
    bits = (state ^ state >> 30) * 0xBF58476D1CE4E5B9
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB
    return state, bits ^ bits >> 31


@formula
def next_pair(state: Value) -> tuple[Value, Value, Value]:
    """The next state, and two uniforms."""
    state, bits = next_bits(state)
    return state, to_uniform(low_half(bits >> 32)), to_uniform(low_half(bits))


@inline
def next_uniform(state: Any) -> Any:
    """The next state, and a float64 strictly between 0 and 1."""
    state, bits = next_bits(state)
    return state, (np.int64(bits >> u64(12)) + 0.5) * 2.0**-52
