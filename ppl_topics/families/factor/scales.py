"""The sampler's part of `scale`: each document's p, and the (a, b) of its Beta prior.

Given its number of tokens D and the sum R of its open topics' shapes, a document's p is
Beta(a + D, b + R). With repeated words, D counts first mentions.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.scipy.special import gammaln

from ppl_topics import ops
from ppl_topics.distributions.factors import log_rising
from ppl_topics.models.hyperparameters import LearnedBeta, Params
from ppl_topics.ops import sharding

_STIRLING_FROM = 8.0
_CHEAP_STEPS = 8  # of a walk whose likelihood costs the same for any number of documents


def draw_logit(
    key: jax.Array, batch: ops.Batch, prior: tuple[Any, Any], shape: jax.Array, gates: jax.Array
) -> jax.Array:
    parameters = jnp.stack([prior[0] + batch.lengths, prior[1] + (gates * shape).sum(1)], axis=1)
    log_gammas = ops.log_gamma(key, parameters, batch.streams)
    return log_gammas[:, 0] - log_gammas[:, 1]


def moments(logit: jax.Array) -> jax.Array:
    """(documents, 3): the sums of these columns are what `draw_given_scales` needs."""
    return jnp.stack([jnp.ones_like(logit), *jax.nn.log_sigmoid(jnp.stack([logit, -logit]))], 1)


def log_likelihood(pair: jax.Array, sums: jax.Array) -> jax.Array:
    """Σ log Beta(p; a, b), arranged so that its large terms cancel before they are rounded."""
    documents, logs, total = sums[0], sums[1:] / jnp.maximum(sums[0], 1e-6), pair.sum()
    best, closeness = jax.nn.softmax(logs), jnp.minimum(jax.nn.logsumexp(logs), 0)
    gap = (pair[0] * best[1] - pair[1] * best[0]) / total * jnp.array([1, -1])
    divergence = (pair * jnp.log1p(gap / best) - total * gap).sum()
    normaliser = _beyond_stirling(total) - _beyond_stirling(pair).sum()
    return documents * (total * closeness - divergence + normaliser)


def draw_given_scales(
    key: jax.Array, prior: LearnedBeta, params: Params, sums: jax.Array
) -> Params:
    """(a, b) given every p."""
    return _walk(key, prior, params, lambda x: log_likelihood(x, sums), sums[0], _CHEAP_STEPS)


def draw_given_lengths(
    key: jax.Array,
    prior: LearnedBeta,
    params: Params,
    lengths: jax.Array,
    totals: jax.Array,
    present: jax.Array | None,
) -> Params:
    """(a, b) with every p integrated out, so these must be drawn again afterwards.

    Where the lengths vary little, (a, b) and the p hold each other nearly still. This frees them.
    """
    counted = jnp.ones(len(lengths), bool) if present is None else present
    lengths, totals = counted * lengths.astype(jnp.float32), counted * totals

    def terms(pair: jax.Array) -> jax.Array:
        """log B(a + D, b + R) / B(a, b), for each document."""
        a, b = pair
        rising = log_rising(a, lengths) + log_rising(b, totals)
        rising -= log_rising(a + b, lengths + totals)
        return rising - lengths * jnp.log1p(b / a) - totals * jnp.log1p(a / b)

    documents = sharding.total(counted.sum(dtype=jnp.float32))
    return _walk(key, prior, params, terms, documents, 2)


def _beyond_stirling(x: jax.Array) -> jax.Array:
    """log Γ(x) - x log x + x."""
    series = jnp.log(2 * jnp.pi / x) / 2 + (1 - 1 / (30 * x**2)) / (12 * x)
    return jnp.where(x < _STIRLING_FROM, gammaln(x) - x * jnp.log(x) + x, series)


def _walk(
    key: jax.Array,
    prior: LearnedBeta,
    params: Params,
    log_likelihood: Callable[[jax.Array], jax.Array],
    documents: jax.Array,
    steps: int,
) -> Params:
    """Metropolis steps that change a / b and a b in turn.

    Their sizes are random, from the posterior's narrowest width up to 1, so nothing is tuned.
    """
    shape, rate = prior.each
    draws = ops.log_gamma(key, jnp.ones((steps, 4), jnp.float32))
    sizes = (1 + documents) ** (-jnp.exp(-jnp.exp(draws[:, 0])) / 2)
    directions = jnp.tile(jnp.float32([[0.5, -0.5], [1, 1]]), (steps // 2, 1))
    moves = (sizes * (draws[:, 1] - draws[:, 2]) / 2)[:, None] * directions

    def step(carry: tuple, noise: tuple) -> tuple[tuple, None]:
        (pair, before), (move, log_exponential) = carry, noise
        proposed = pair * jnp.exp(move)
        after = log_likelihood(proposed)
        gain = sharding.total((after - before).sum()) if after.ndim else after - before
        gain += (shape * move - rate * (proposed - pair)).sum()
        accepted = (-jnp.exp(log_exponential) < gain) & jnp.isfinite(gain)
        return (jnp.where(accepted, proposed, pair), jnp.where(accepted, after, before)), None

    pair = jnp.stack([params[name] for name in prior.sites])
    pair = jax.lax.scan(step, (pair, log_likelihood(pair)), (moves, draws[:, 3]))[0][0]
    return dict(zip(prior.sites, pair, strict=True))
