"""Counter-based random numbers: each draw is a function of the key, the stream and its position."""

from typing import Any

import jax
import numpy as np

from ppl_topics.ops.tuned.intrinsics import inline

f32, u32, u64 = np.float32, np.uint32, np.uint64

VECTOR = 8  # loops are rounded up to this, which spares them a slow scalar tail

_EARLY, _LATE = (10, 26, 11, 21, 13, 27, 23, 5), (6, 20, 17, 11, 25, 10, 18, 20)  # rotations


def key_words(key: jax.Array) -> jax.Array:
    return jax.random.key_data(key)[:2]


@inline
def _mix(a: Any, b: Any, rotation: int) -> Any:
    a = u32(a + b)
    return a, u32(u32(u32(b << u32(rotation)) | b >> u32(32 - rotation)) ^ a)


@inline
def _four_rounds(x0: Any, x1: Any, x2: Any, x3: Any, turns: Any) -> Any:
    for i in (0, 4):
        (x0, x1), (x2, x3) = _mix(x0, x1, turns[i]), _mix(x2, x3, turns[i + 1])
        (x0, x3), (x2, x1) = _mix(x0, x3, turns[i + 2]), _mix(x2, x1, turns[i + 3])
    return x0, x1, x2, x3


@inline
def threefry(key: Any, x0: Any, x1: Any, x2: Any, x3: Any) -> Any:
    """Threefry-4x32-13 (Salmon, Moraes, Dror and Shaw 2011), with the key's last two words zero."""
    k0, k1 = key
    k4 = u32(k0 ^ k1 ^ u32(0x1BD11BDA))
    x0, x1, x2, x3 = _four_rounds(u32(x0 + k0), u32(x1 + k1), x2, x3, _EARLY)
    x0, x1, x2, x3 = _four_rounds(u32(x0 + k1), x1, x2, u32(x3 + k4 + u32(1)), _LATE)
    x0, x1, x2, x3 = _four_rounds(x0, x1, u32(x2 + k4), u32(x3 + k0 + u32(2)), _EARLY)
    x0, x1 = _mix(x0, u32(x1 + k4), _LATE[0])
    x2, x3 = _mix(u32(x2 + k0), u32(x3 + k1 + u32(3)), _LATE[1])
    return x0, x1, x2, x3


@inline
def to_uniform(word: Any) -> Any:
    """Strictly between 0 and 1, with 31 bits of resolution near 0."""
    value = (f32(np.int32(word >> u32(1))) + f32(0.5)) * f32(2.0**-31)
    return value if value < f32(1) else f32(1 - 2.0**-24)


@inline
def round_up(count: int, multiple: int) -> int:
    return (count + multiple - 1) // multiple * multiple


@inline
def fill_uniforms(key: Any, stream: Any, attempt: int, count: int, out: Any) -> None:
    """Fill `out[:4 * count]`. `count` is a multiple of VECTOR; each attempt gives new numbers."""
    words, low, high = (key[0], key[1]), stream[0], stream[1]
    a, b, c, d = out, out[count:], out[2 * count :], out[3 * count :]
    for i in range(count):
        w0, w1, w2, w3 = threefry(words, u32(i), u32(attempt), low, high)
        a[i], b[i], c[i], d[i] = to_uniform(w0), to_uniform(w1), to_uniform(w2), to_uniform(w3)


@inline
def start_sequence(key: Any, stream: Any) -> Any:
    """The state of a cheap scalar generator, for loops that take one number at a time."""
    w0, w1, _, _ = threefry((key[0], key[1]), u32(0), u32(0), stream[0], stream[1])
    return u64(w0) << u64(32) | u64(w1)


@inline
def next_bits(state: Any) -> Any:
    """SplitMix64 (Steele, Lea and Flood 2014): the next state, and 64 random bits."""
    state = state + u64(0x9E3779B97F4A7C15)
    bits = (state ^ (state >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> u64(27))) * u64(0x94D049BB133111EB)
    return state, bits ^ (bits >> u64(31))


@inline
def next_uniform(state: Any) -> Any:
    """The next state, and a float64 strictly between 0 and 1."""
    state, bits = next_bits(state)
    return state, (np.int64(bits >> u64(12)) + 0.5) * 2.0**-52
