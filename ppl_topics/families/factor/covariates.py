"""The sampler's part of `prevalence=`: the weights β, and covariates that a document lacks.

Given the tables ℓ, the likelihood of topic k's weights is Π_n r_nk^ℓ_nk exp(-r_nk q_nk), with
r_nk = r_k exp(x_n · β_k): a Poisson regression. Here x and β are standardised.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import solve_triangular
from jax.scipy.special import gammaln

from ppl_topics import ops
from ppl_topics.models import TopicModel
from ppl_topics.models.hyperparameters import Params
from ppl_topics.models.options import WEIGHTS, Prevalence
from ppl_topics.runtime import sharding

_MOST_PAIRS = 1 << 22  # products of two terms that are held at once
_NEWTON_SHARE = 0.6


class Regression(NamedTuple):
    """A row for each document."""

    covariates: jax.Array  # x
    tables: jax.Array  # ℓ
    exposure: jax.Array  # q exp(x · β)


def weight_scores(model: TopicModel, params: Params, data: Regression) -> jax.Array:
    """The gradient of the log likelihood for the weights as the program has them."""
    surprise = data.tables - model.topic_shape(params) * data.exposure
    return _prevalence(model).units * ops.products(data.covariates, surprise)


def draw_weights(
    key: jax.Array, model: TopicModel, params: Params, data: Regression, hold: bool | jax.Array
) -> tuple[jax.Array, jax.Array]:
    """A Metropolis step for each topic's weights, with a learned r integrated out.

    Most proposals are Newton steps. The rest are shorter Langevin steps, which still move when the
    weights are far from their mode. Also returns each topic's exposure under the new weights.
    """
    size_key, noise_key, accept_key = ops.split(key, 3)
    units, inputs = _prevalence(model).units, jnp.pad(data.covariates, ((0, 0), (1, 0)))
    inputs, before = inputs.at[:, 0].set(1), (params[WEIGHTS] * units).T
    gram = sharding.total(_gram(inputs, data.tables))
    tables, pull = gram[:, 0, 0], gram[:, 0, 1:]
    exposure = sharding.total(ops.products(inputs, data.exposure)).T
    # The tables stand in for their expectations, so both directions share one curvature.
    curvature = gram[:, 1:, 1:] * (1 + 1e-5 * jnp.eye(len(units))) + jnp.eye(len(units))
    if (prior := model.shape_prior()) is not None:
        shape, rate = params.get("shape_concentration", prior[0]) + tables, prior[1]
        curvature -= pull[:, :, None] * pull[:, None, :] / shape[:, None, None]
    root = jnp.linalg.cholesky(curvature)

    def whitened_gradient(weights: jax.Array, exposure: jax.Array) -> jax.Array:
        mean = shape / (rate + exposure[:, 0]) if prior else model.topic_shape(params)
        gradient = pull - mean[:, None] * exposure[:, 1:] - weights
        return solve_triangular(root, gradient[..., None], lower=True)[..., 0]

    kind, length = jax.random.uniform(size_key, (2, model.topics, 1), jnp.float32)
    size = jnp.where(kind < _NEWTON_SHARE, 1, 1e-3 + length**2 / 2)
    deviation = jnp.sqrt(jnp.minimum(2 * size, 1))
    noise = jax.random.normal(noise_key, before.shape, jnp.float32)
    whitened = size * whitened_gradient(before, exposure) + deviation * noise
    move = solve_triangular(root, whitened[..., None], lower=True, trans="T")[..., 0]
    after = before + move

    # Summing the change itself keeps it accurate in float32, however large the corpus.
    growth = jnp.expm1(jnp.matmul(data.covariates, move.T, precision="highest"))
    change = sharding.total(ops.products(inputs, data.exposure * growth)).T
    cost = model.topic_shape(params) * change[:, 0]
    if prior:
        cost = shape * jnp.log1p(change[:, 0] / (rate + exposure[:, 0]))
    back = (whitened + size * whitened_gradient(after, exposure + change)) / deviation
    gain = (move * (pull - (before + after) / 2)).sum(1) - cost
    gain += log_proposal_ratio(noise, back)
    accepted = (-jax.random.exponential(accept_key, gain.shape) < gain) & jnp.isfinite(gain)
    accepted &= jnp.logical_not(hold)
    weights = jnp.where(accepted, after.T / units, params[WEIGHTS]).astype(jnp.float32)
    return weights, jnp.maximum(exposure[:, 0] + jnp.where(accepted, change[:, 0], 0), 0)


def log_proposal_ratio(forward: jax.Array, back: jax.Array) -> jax.Array:
    """From the standard Normal noise that makes the move, and the noise that would undo it."""
    return (forward**2 - back**2).sum(1) / 2


def guess_covariates(
    key: jax.Array,
    model: TopicModel,
    params: Params,
    batch: ops.Batch,
    current: jax.Array,
    *,
    topic_counts: jax.Array,
    exposure: jax.Array,
    fresh: jax.Array,
) -> jax.Array:
    """The batch's covariates, with a Metropolis step among the model's examples for NaN rows."""
    unknown = jnp.isnan(batch.covariates[:, 0])

    def log_likelihood(covariates: jax.Array) -> jax.Array:
        shapes, counts = model.document_shapes(params, covariates), topic_counts.astype(jnp.float32)
        found = (gammaln(shapes + counts) - gammaln(shapes)).sum(1)
        if not model.conditions_on_length:
            return found - (shapes * exposure).sum(1)
        return found + gammaln(shapes.sum(1)) - gammaln(shapes.sum(1) + counts.sum(1))

    def step() -> jax.Array:
        examples = jnp.asarray(_prevalence(model).examples)
        log_uniform = -jnp.exp(ops.log_gamma(key, jnp.ones((len(current), 2)), batch.streams))
        place = (jnp.exp(log_uniform[:, 0]) * len(examples)).astype(jnp.int32)
        proposed = examples[jnp.minimum(place, len(examples) - 1)]
        accepted = fresh | (log_uniform[:, 1] < log_likelihood(proposed) - log_likelihood(current))
        guessed = jnp.where(accepted[:, None], proposed, current)
        return jnp.where(unknown[:, None], guessed, batch.covariates)

    return jax.lax.cond(unknown.any(), step, lambda: batch.covariates)


def _prevalence(model: TopicModel) -> Prevalence:
    assert model.prevalence is not None
    return model.prevalence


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
