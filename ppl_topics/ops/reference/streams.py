"""Random numbers as a function of a row's key and two counters.

JAX's own draws split and fold keys, each in a kernel of its own, and use half of the bits. These
are elementwise, so they fuse with the arithmetic that reads them.
"""

import jax
import jax.numpy as jnp
from jax import lax, random
from jax.extend.random import threefry2x32_p
from jax.typing import ArrayLike


def split(key: jax.Array, count: int) -> list[jax.Array]:
    return list(random.split(key, count))


def _scrambled(keys: jax.Array, first: ArrayLike, second: ArrayLike) -> list[jax.Array]:
    counters = (jnp.asarray(x, jnp.uint32) for x in (first, second))
    return threefry2x32_p.bind(*jnp.broadcast_arrays(keys[..., 0], keys[..., 1], *counters))


def row_keys(key: jax.Array, streams: jax.Array) -> jax.Array:
    """(rows, 2) uint32."""
    return jnp.stack(_scrambled(random.key_data(key), *streams.T), 1)


def uniforms(keys: jax.Array, place: ArrayLike, turn: ArrayLike) -> list[jax.Array]:
    """Two arrays of independent uniforms, which are never 0 or 1."""
    return [((x >> 9).astype(jnp.float32) + 0.5) * 2.0**-23 for x in _scrambled(keys, place, turn)]


def cell_uniforms(keys: jax.Array, like: jax.Array, turn: ArrayLike) -> list[jax.Array]:
    """For each cell of a matrix, whose rows have these keys."""
    return uniforms(keys[:, None], jnp.arange(like.shape[1], dtype=jnp.uint32), turn)


def normal(uniform: jax.Array) -> jax.Array:
    return 2**0.5 * lax.erf_inv(2 * uniform - 1)
