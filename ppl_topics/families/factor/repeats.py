"""The sampler's part of `bursty=True`: each document's burstiness u, and its prior.

The rest of the sweep runs on first mentions in place of tokens. Given a document's length D and its
number of first mentions M, the likelihood of u is ρ^D / w^M in a Poisson model, with ρ = sigmoid(u)
and w = -log(1 - ρ). In LDA it is c^M Γ(c) / Γ(c + D), with c = exp(-u).
"""

import jax
import jax.numpy as jnp

from ppl_topics import ops
from ppl_topics.distributions.factors import log_rising
from ppl_topics.models import TopicModel
from ppl_topics.models.hyperparameters import TINY, Params
from ppl_topics.models.options import Repeats

_WIDE_STEP = 0.7  # lets a long document, whose own steps are short, leave a poor start


def log_concentration(
    model: TopicModel, log_intensity: jax.Array, scale_logit: jax.Array, burstiness: jax.Array
) -> jax.Array:
    """What turns the sweep's intensities, which lack the factor p, into the urn's weights."""
    if model.conditions_on_length:
        return -burstiness - jax.nn.logsumexp(log_intensity, axis=1)
    return jax.nn.log_sigmoid(scale_logit) - jnp.log(jax.nn.softplus(burstiness))


def log_likelihood(
    model: TopicModel, burstiness: jax.Array, lengths: jax.Array, mentions: jax.Array
) -> jax.Array:
    if model.conditions_on_length:
        return (lengths - mentions) * burstiness - log_rising(jnp.exp(-burstiness), lengths)
    log_rate = jnp.log(jax.nn.softplus(burstiness))
    return lengths * jax.nn.log_sigmoid(burstiness) - mentions * log_rate


def draw_burstiness(
    key: jax.Array,
    model: TopicModel,
    params: Params,
    batch: ops.Batch,
    mentions: jax.Array,
    current: jax.Array,
) -> jax.Array:
    """Three steps of a random walk. The last two are sized by what the document says about u."""
    mean, precision = params["burstiness_mean"], params["burstiness_precision"]
    lengths, mentions = batch.lengths.astype(jnp.float32), mentions.astype(jnp.float32)

    def log_density(value: jax.Array) -> jax.Array:
        return log_likelihood(model, value, lengths, mentions) - precision * (value - mean) ** 2 / 2

    # The difference of two log Gamma(a) draws is symmetric, with a variance near 2 / a.
    narrow = (precision + mentions * (lengths - mentions) / jnp.maximum(lengths, 1)) / 3 + 0.5
    wide, one = jnp.full_like(narrow, 2 / _WIDE_STEP**2), jnp.ones_like(narrow)
    shapes = jnp.stack([wide, wide, one, *[narrow, narrow, one] * 2], axis=1)
    draws = ops.log_gamma(key, shapes, batch.streams).T.reshape(3, 3, -1)

    def step(carry: jax.Array, noise: jax.Array) -> tuple[jax.Array, None]:
        proposed = carry[0] + noise[0] - noise[1]
        height = log_density(proposed)
        accepted = (-jnp.exp(noise[2]) < height - carry[1]) & jnp.isfinite(height)
        return jnp.where(accepted, jnp.stack([proposed, height]), carry), None

    return jax.lax.scan(step, jnp.stack([current, log_density(current)]), draws)[0][0]


def moments(burstiness: jax.Array) -> jax.Array:
    """(documents, 3): the sums of these columns are what `draw_parameters` needs."""
    return jnp.stack([jnp.ones_like(burstiness), burstiness, burstiness**2], axis=1)


def initial_parameters(prior: Repeats) -> Params:
    mean, precision = prior.mean[0], prior.precision[0] / prior.precision[1]
    return {"burstiness_mean": jnp.float32(mean), "burstiness_precision": jnp.float32(precision)}


def draw_parameters(key: jax.Array, prior: Repeats, params: Params, sums: jax.Array) -> Params:
    """The mean given the precision, and then the precision."""
    mean_key, precision_key = ops.split(key)
    (documents, total, squares), (centre, deviation) = sums, prior.mean
    certainty = deviation**-2 + documents * params["burstiness_precision"]
    mean = (centre * deviation**-2 + total * params["burstiness_precision"]) / certainty
    mean += jax.random.normal(mean_key, (), jnp.float32) / jnp.sqrt(certainty)
    scatter = jnp.maximum(squares - 2 * mean * total + documents * mean**2, 0)
    draw = jnp.exp(ops.log_gamma(precision_key, prior.precision[0] + documents / 2))
    precision = jnp.maximum(draw / (prior.precision[1] + scatter / 2), TINY)
    return {"burstiness_mean": mean, "burstiness_precision": precision}


def next_word_weights(
    model: TopicModel,
    intensity: jax.Array,
    burstiness: jax.Array,
    lengths: jax.Array,
) -> tuple[jax.Array, jax.Array]:
    """The weight of each topic, and of each token so far, in the rates of one more word."""
    if model.conditions_on_length:
        concentration = jnp.exp(-burstiness)[:, None]
        each = 1 / (concentration + lengths[:, None])
        return each * concentration * intensity / intensity.sum(1, keepdims=True), each
    each = jax.nn.sigmoid(burstiness)[:, None]
    return each * intensity / jax.nn.softplus(burstiness)[:, None], each
