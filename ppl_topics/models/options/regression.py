"""Draws the weights β of `prevalence=`.

Given the tables ℓ, the likelihood of topic k's weights is Π_n r_nk^ℓ_nk exp(-r_nk q_nk), with
r_nk = r_k exp(x_n · β_k): a Poisson regression. Here x and β are standardised.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import solve_triangular

from ppl_topics import ops
from ppl_topics.ops import sharding

_MOST_PAIRS = 1 << 22  # products of two terms that are held at once
_NEWTON_SHARE = 0.6


class Data(NamedTuple):
    """A row for each document."""

    covariates: jax.Array  # x
    tables: jax.Array  # ℓ
    exposure: jax.Array  # q exp(x · β)


class Shapes(NamedTuple):
    """The topics' shapes r, which are the intercepts."""

    values: jax.Array
    prior: tuple[Any, float] | None  # the concentration and rate of their Gamma, if they have one


def step(
    key: jax.Array, weights: jax.Array, shapes: Shapes, data: Data, hold: bool | jax.Array
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """A Metropolis step for each topic's weights, with a learned r integrated out.

    Most proposals are Newton steps. The rest are shorter Langevin steps, which still move when the
    weights are far from their mode. Returns the proposals, which of them are accepted, and each
    topic's exposure afterwards.
    """
    size_key, noise_key, accept_key = ops.split(key, 3)
    inputs, before = jnp.pad(data.covariates, ((0, 0), (1, 0))).at[:, 0].set(1), weights.T
    gram = sharding.total(_gram(inputs, data.tables))
    tables, pull = gram[:, 0, 0], gram[:, 0, 1:]
    exposure = sharding.total(ops.products(inputs, data.exposure)).T
    # The tables stand in for their expectations, so both directions share one curvature.
    curvature = gram[:, 1:, 1:] * (1 + 1e-5 * jnp.eye(len(weights))) + jnp.eye(len(weights))
    if (prior := shapes.prior) is not None:
        shape, rate = prior[0] + tables, prior[1]
        curvature -= pull[:, :, None] * pull[:, None, :] / shape[:, None, None]
    root = jnp.linalg.cholesky(curvature)

    def whitened_gradient(weights: jax.Array, exposure: jax.Array) -> jax.Array:
        mean = shape / (rate + exposure[:, 0]) if prior else shapes.values
        gradient = pull - mean[:, None] * exposure[:, 1:] - weights
        return solve_triangular(root, gradient[..., None], lower=True)[..., 0]

    kind, length = jax.random.uniform(size_key, (2, len(before), 1), jnp.float32)
    size = jnp.where(kind < _NEWTON_SHARE, 1, 1e-3 + length**2 / 2)
    deviation = jnp.sqrt(jnp.minimum(2 * size, 1))
    noise = jax.random.normal(noise_key, before.shape, jnp.float32)
    whitened = size * whitened_gradient(before, exposure) + deviation * noise
    move = solve_triangular(root, whitened[..., None], lower=True, trans="T")[..., 0]
    after = before + move

    # Summing the change itself keeps it accurate in float32, however large the corpus.
    growth = jnp.expm1(jnp.matmul(data.covariates, move.T, precision="highest"))
    change = sharding.total(ops.products(inputs, data.exposure * growth)).T
    cost = shapes.values * change[:, 0]
    if prior:
        cost = shape * jnp.log1p(change[:, 0] / (rate + exposure[:, 0]))
    back = (whitened + size * whitened_gradient(after, exposure + change)) / deviation
    gain = (move * (pull - (before + after) / 2)).sum(1) - cost
    gain += log_proposal_ratio(noise, back)
    accepted = (-jax.random.exponential(accept_key, gain.shape) < gain) & jnp.isfinite(gain)
    accepted &= jnp.logical_not(hold)
    return after.T, accepted, jnp.maximum(exposure[:, 0] + jnp.where(accepted, change[:, 0], 0), 0)


def log_proposal_ratio(forward: jax.Array, back: jax.Array) -> jax.Array:
    """From the standard Normal noise that makes the move, and the noise that would undo it."""
    return (forward**2 - back**2).sum(1) / 2


def _gram(inputs: jax.Array, weights: jax.Array) -> jax.Array:
    """For each column k of `weights`, Σ_n weights[n, k] inputs[n] inputs[n]ᵀ."""
    size = inputs.shape[1]
    (first, second), place = np.triu_indices(size), np.zeros((size, size), int)
    place[first, second] = place[second, first] = np.arange(len(first))

    def add(total: jax.Array, rows: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, None]:
        return total + ops.products(rows[1], rows[0][:, first] * rows[0][:, second]), None

    count = -(-len(inputs) * len(first) // _MOST_PAIRS)
    total = jnp.zeros((weights.shape[1], len(first)), jnp.float32)
    if count <= 1:
        return add(total, (inputs, weights))[0][:, place]
    inputs, weights = (
        jnp.pad(x, ((0, -len(x) % count), (0, 0))).reshape(count, -1, x.shape[1])
        for x in (inputs, weights)
    )
    return jax.lax.scan(add, total, (inputs, weights))[0][:, place]
