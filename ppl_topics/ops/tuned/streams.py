"""Counter-based random numbers: each draw is a function of the key, the stream and its position."""

from typing import Any

import jax
import numpy as np

from ppl_topics.ops.tuned.intrinsics import inline

f32, u32, u64 = np.float32, np.uint32, np.uint64

VECTOR = 8  # loops are rounded up to this, which spares them a slow scalar tail


def key_words(key: jax.Array) -> jax.Array:
    return jax.random.key_data(key)[:2]


@inline
def philox(key: Any, c0: Any, c1: Any, c2: Any, c3: Any) -> Any:
    """Philox-4x32-10 (Salmon, Moraes, Dror and Shaw 2011): four random words from a counter."""
    k0, k1 = key
    for _ in range(10):
        first, second = u64(c0) * u64(0xD2511F53), u64(c2) * u64(0xCD9E8D57)
        c0, c1 = u32(u32(second >> u64(32)) ^ c1 ^ k0), u32(second)
        c2, c3 = u32(u32(first >> u64(32)) ^ c3 ^ k1), u32(first)
        k0, k1 = u32(k0 + u32(0x9E3779B9)), u32(k1 + u32(0xBB67AE85))
    return c0, c1, c2, c3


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
        w0, w1, w2, w3 = philox(words, u32(i), u32(attempt), low, high)
        a[i], b[i], c[i], d[i] = to_uniform(w0), to_uniform(w1), to_uniform(w2), to_uniform(w3)


@inline
def start_sequence(key: Any, stream: Any) -> Any:
    """The state of a cheap scalar generator, for loops that take one number at a time."""
    w0, w1, _, _ = philox((key[0], key[1]), u32(0), u32(0), stream[0], stream[1])
    return u64(w0) << u64(32) | u64(w1)


@inline
def next_bits(state: Any) -> Any:
    """SplitMix64 (Steele, Lea and Flood 2014): the next state, and 64 random bits."""
    state = state + u64(0x9E3779B97F4A7C15)
    bits = (state ^ (state >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> u64(27))) * u64(0x94D049BB133111EB)
    return state, bits ^ (bits >> u64(31))
