"""JAX's own random bits, from one call that needs no compiling.

On a CPU, JAX writes each use of Threefry, its generator, as a loop of about eight small kernels.
In a Gibbs step they are nearly half of all the kernels. The draws are the same to the last bit.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.random import threefry2x32_p
from jax.interpreters import mlir

from ppl_topics import ops
from ppl_topics.ops.tuned import bridge

ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))  # Salmon, Moraes, Dror and Shaw (2011)
PARITY, LOW_BITS = 0x1BD11BDA, 0xFFFFFFFF


@bridge.Kernel
def _threefry(frame, start, stop):
    first_key, second_key = bridge.uint_vector(frame, 0), bridge.uint_vector(frame, 1)
    first, second = bridge.uint_vector(frame, 2), bridge.uint_vector(frame, 3)
    first_out, second_out = bridge.uint_vector(frame, 4), bridge.uint_vector(frame, 5)
    for i in range(start, stop):
        a = np.int64(first_key[min(i, len(first_key) - 1)])
        b = np.int64(second_key[min(i, len(second_key) - 1)])
        c = a ^ b ^ PARITY
        x = (first[min(i, len(first) - 1)] + a) & LOW_BITS
        y = (second[min(i, len(second) - 1)] + b) & LOW_BITS
        for block in range(5):
            for rotation in ROTATIONS[block % 2]:
                x = (x + y) & LOW_BITS
                y = ((y << rotation | y >> (32 - rotation)) & LOW_BITS) ^ x
            a, b, c = b, c, a
            x, y = (x + a) & LOW_BITS, (y + b + block + 1) & LOW_BITS
        first_out[i], second_out[i] = x, y
    return bridge.DONE


@functools.cache
def _connect():
    bridge.connect(ops.thread_count())


def _call(*words):
    _connect()
    shape = np.broadcast_shapes(*(x.shape for x in words))
    flat = [(x if x.size == 1 else jnp.broadcast_to(x, shape)).ravel() for x in words]
    size = int(np.prod(shape))
    results = [jax.ShapeDtypeStruct((size,), np.uint32)] * 2
    return [x.reshape(shape) for x in _threefry(flat, results, items=size, chunk=max(size, 1))]


def install():
    mlir.register_lowering(threefry2x32_p, mlir.lower_fun(_call), platform="cpu")
