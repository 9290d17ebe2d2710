"""A Poisson model's gates given a document's length, with its intensities and scale summed out.

The length D depends on the gates only through R = Σ_k r_k h_k: it is negative binomial, or
beta-negative binomial when the scale is learned.
"""

import jax
import jax.numpy as jnp
from jax.scipy.special import gammaln

from ppl_topics import ops
from ppl_topics.families.factor.gate_pools import Pool
from ppl_topics.models import TopicModel
from ppl_topics.models.hyperparameters import TINY, Params
from ppl_topics.models.priors import Units


def _log_factor(
    model: TopicModel, total: jax.Array, length: jax.Array, used: jax.Array
) -> jax.Array:
    """log p(D | R) Γ(R) / Γ(R + M), less what is free of R. M tokens are `used` by the topics."""
    total = jnp.maximum(total, TINY)
    common = gammaln(total + length) - gammaln(total + used)
    if not isinstance(model.scale, tuple):
        return common + total * jnp.log1p(-model.scale)
    first, second = model.scale
    return common + gammaln(second + total) - gammaln(first + second + total + length)


def _slope(model: TopicModel, total: jax.Array, length: jax.Array, used: jax.Array) -> jax.Array:
    """The change in `_log_factor` from R + ½ to R + 1½, which is finite at R = 0."""
    total = total + 0.5
    common = jnp.log((total + length) / (total + used))
    if not isinstance(model.scale, tuple):
        return common + jnp.log1p(-model.scale)
    first, second = model.scale
    return common + jnp.log((second + total) / (first + second + total + length))


def _lengths(batch: ops.Batch) -> jax.Array:
    return jnp.maximum(batch.lengths, 1).astype(jnp.float32)[:, None]  # padding has none


def _log_uniform(key: jax.Array, batch: ops.Batch) -> jax.Array:
    return -jnp.exp(ops.log_gamma(key, jnp.ones((len(batch.lengths), 1)), batch.streams))


def draw_from_pool(
    key: jax.Array, model: TopicModel, params: Params, pool: Pool, batch: ops.Batch
) -> Units:
    """For each document, a member of the pool in proportion to how well it suits the length."""
    if not pool.units:
        return ()
    totals = (pool.units[0] * model.topic_shape(params)).sum(1)
    suits = pool.log_weights + _log_factor(model, totals, _lengths(batch), jnp.float32(0))
    running = jnp.cumsum(jax.nn.softmax(suits), axis=1)
    chosen = (running < jnp.exp(_log_uniform(key, batch)) * running[:, -1:]).sum(1)
    gates, *upper = (layer[chosen] for layer in pool.units)
    return gates | ~gates.any(1, keepdims=True), *upper  # words need an open gate


def redraw(
    key: jax.Array,
    model: TopicModel,
    params: Params,
    batch: ops.Batch,
    topic_counts: jax.Array,
    units: Units,
) -> Units:
    """A Metropolis-Hastings step on all the unused gates at once, then the layers above.

    The proposal would be the exact conditional if `_log_factor` were linear in R.
    """
    if not units:
        return units
    proposal_key, accept_key, upper_key = jax.random.split(key, 3)
    shape, length = model.topic_shape(params), _lengths(batch)
    prior, unused = model.gates.logits(params, units), topic_counts == 0
    used = topic_counts.sum(1, keepdims=True).astype(jnp.float32)

    def describe(gates: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The log target at these gates, and the log odds of a proposal from them."""
        total = (gates * shape).sum(1, keepdims=True)
        target = jnp.where(unused & gates, prior, 0).sum(1, keepdims=True)
        target += jnp.where(
            gates.any(1)[:, None], _log_factor(model, total, length, used), -jnp.inf
        )
        return target, jnp.where(
            unused, prior + shape * _slope(model, total, length, used), jnp.inf
        )

    def log_proposal(logits: jax.Array, gates: jax.Array) -> jax.Array:
        return jax.nn.log_sigmoid(jnp.where(gates, logits, -logits)).sum(1, keepdims=True)

    before, forward = describe(units[0])
    proposed = ops.bernoulli(proposal_key, forward, batch.streams)
    after, backward = describe(proposed)
    gain = after - before + log_proposal(backward, units[0]) - log_proposal(forward, proposed)
    gates = jnp.where(_log_uniform(accept_key, batch) < gain, proposed, units[0])
    return model.gates.update_upper(upper_key, batch.streams, params, (gates, *units[1:]))[0]
