"""Splits a random key as JAX does. XLA compiles each of JAX's own splits into a dozen programs."""

import jax
import jax.numpy as jnp
import numpy as np

from ppl_topics.ops.tuned import bridge
from ppl_topics.ops.tuned.formulas import Value, formula
from ppl_topics.ops.tuned.intrinsics import at, keep_loops, put
from ppl_topics.ops.tuned.streams import key_words, mix

_ROTATIONS = (13, 15, 26, 6), (17, 29, 16, 24)


@formula
def _child(k0: Value, k1: Value, number: Value) -> tuple[Value, Value]:
    """Threefry-2x32-20 of the counter (0, number)."""
    keys, x0, x1 = (k0, k1, k0 ^ k1 ^ 0x1BD11BDA), k0, number + k1
    for stage in range(1, 6):
        for rotation in _ROTATIONS[1 - stage % 2]:
            x0, x1 = mix(x0, x1, rotation)
        x0, x1 = x0 + keys[stage % 3], x1 + keys[(stage + 1) % 3] + stage
    return x0, x1


@bridge.Kernel
def _split(frame: int, start: int, stop: int) -> int:
    keep_loops()
    key = bridge.uint_vector(frame, 0)
    for number in range(start, stop):
        out = bridge.uint_vector(frame, 1 + number)
        first, second = _child(at(key, 0), at(key, 1), np.uint32(number))
        put(out, 0, first)
        put(out, 1, second)
    return bridge.DONE


def split(key: jax.Array, count: int) -> list[jax.Array]:
    results = [jax.ShapeDtypeStruct((2,), jnp.uint32)] * count
    children = _split([key_words(key)], results, items=count, chunk=count)
    return [jax.random.wrap_key_data(child, impl="threefry2x32") for child in children]
