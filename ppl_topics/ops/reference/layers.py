"""Sums and redraws for layers of binary units."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ppl_topics.ops.reference.streams import cell_uniforms, row_keys

_MOST_PAIRS = 1 << 26  # elements in the array of products of two units
_UNITS_A_TURN = 8  # XLA then keeps ψ for every eighth unit only


def sum_active(units: jax.Array, weights: jax.Array) -> jax.Array:
    return jnp.matmul(units.astype(jnp.float32), weights, precision="highest")


def update_layer(
    key: jax.Array,
    streams: jax.Array,
    units: jax.Array,
    prior_logits: jax.Array,
    weights: jax.Array,
    below_logits: jax.Array,
    evidence: jax.Array,
) -> jax.Array:
    """A unit's flip is applied to ψ in the next unit's turn, so that a turn reads ψ once."""
    type Carry = tuple[jax.Array, jax.Array, jax.Array]  # ψ; the last unit's change; the likelihood
    noise = jax.scipy.special.logit(cell_uniforms(row_keys(key, streams), units, 0)[0])
    log_off, log_on = jax.nn.log_sigmoid(-evidence), jax.nn.log_sigmoid(evidence)

    def log_likelihood(psi: jax.Array) -> jax.Array:
        on = log_on + psi
        gap = jnp.maximum(log_off, on) - jnp.maximum(psi, 0)
        ratio = (1 + jnp.exp(-jnp.abs(log_off - on))) / (1 + jnp.exp(-jnp.abs(psi)))
        return (gap + jnp.log(ratio)).sum(1)

    def update(carry: Carry, unit: tuple[jax.Array, ...]) -> tuple[Carry, jax.Array]:
        (psi, change, current), (sign, lead, last_weight, weight) = carry, unit
        psi += change[:, None] * last_weight
        flipped = log_likelihood(psi + sign[:, None] * weight)
        flip = flipped - current + sign * lead > 0
        return (psi, flip * sign, jnp.where(flip, flipped, current)), flip

    signs, columns = jnp.where(units, -1.0, 1.0).astype(jnp.float32).T, weights.T
    each = signs, (prior_logits - noise).T, jnp.roll(columns, 1, 0), columns
    start = below_logits, jnp.zeros_like(signs[0]), log_likelihood(below_logits)
    return units ^ lax.scan(update, start, each, unroll=_UNITS_A_TURN)[1].T


def products(left: jax.Array, right: jax.Array) -> jax.Array:
    return jnp.matmul(left.T, right, precision="highest")


def weighted_gram(units: jax.Array, weights: jax.Array) -> jax.Array:
    """One product, of the weights with every pair of units, over a block of rows at a time."""
    (rows, size), (first, second) = units.shape, np.triu_indices(units.shape[1])
    blocks = -(-rows * len(first) // _MOST_PAIRS)
    padding = (0, -rows % blocks), (0, 0)

    def add(total: jax.Array, block: list[jax.Array]) -> tuple[jax.Array, None]:
        pairs = block[0].T[first] & block[0].T[second]
        return total + sum_active(pairs, block[1]), None

    parts = [jnp.pad(x, padding).reshape(blocks, -1, x.shape[1]) for x in (units, weights)]
    total = lax.scan(add, jnp.zeros((len(first), weights.shape[1]), jnp.float32), parts)[0]
    places = np.empty((size, size), np.int32)
    places[first, second] = places[second, first] = np.arange(len(first))
    return total.T[:, places]
