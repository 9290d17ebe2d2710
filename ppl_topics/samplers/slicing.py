"""Slice sampling (Neal 2003), for a positive scalar whose conditional has no standard form."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from ppl_topics.models.hyperparameters import TINY, Pair

_WIDTH = 2.0  # of the first interval, on the log scale
_MOST_TRIES = 50  # by then the interval has shrunk to the current value


def slice_step(
    key: jax.Array, current: jax.Array, prior: Pair, log_likelihood: Callable[[Any], Any]
) -> jax.Array:
    """One move that leaves Gamma(prior) times the likelihood invariant."""

    def log_density(log_value: jax.Array) -> jax.Array:
        value = jnp.exp(log_value)
        return prior[0] * log_value - prior[1] * value + log_likelihood(value)

    start, uniforms = jnp.log(current), jax.random.uniform(key, (_MOST_TRIES + 2,), jnp.float32)
    height = log_density(start) + jnp.log1p(-uniforms[-1])

    def shrink(carry: Any) -> Any:
        tries, low, high, _, _ = carry
        point = low + uniforms[tries] * (high - low)
        low, high = jnp.where(point < start, point, low), jnp.where(point < start, high, point)
        return tries + 1, low, high, point, log_density(point) >= height

    low = start - _WIDTH * uniforms[-2]
    first = 0, low, low + _WIDTH, start, False
    *_, point, found = jax.lax.while_loop(lambda c: ~c[4] & (c[0] < _MOST_TRIES), shrink, first)
    return jnp.maximum(jnp.where(found, jnp.exp(point), current), TINY)
