"""A Poisson model's gates given a document's length, with its intensities and scale summed out.

The length D depends on the gates only through R = Σ_k r_k h_k: it is negative binomial, or
beta-negative binomial when the scale is learned. With repeated words, D counts first mentions.
"""

import jax
import jax.numpy as jnp
from jax.scipy.special import gammaln, logit

from ppl_topics import ops
from ppl_topics.families.factor import scales
from ppl_topics.families.factor.gate_pools import Pool
from ppl_topics.models import TopicModel
from ppl_topics.models.hyperparameters import TINY, Params
from ppl_topics.models.priors import Units
from ppl_topics.ops.constants import NO_TOPIC, REPEAT

_CERTAIN = 1e4  # log odds that stand for infinity, which a softmax cannot take


def _log_factor(
    model: TopicModel, params: Params, total: jax.Array, length: jax.Array, used: jax.Array
) -> jax.Array:
    """log p(D | R) Γ(R) / Γ(R + M), less what is free of R. M tokens are `used` by the topics."""
    total = jnp.maximum(total, TINY)
    if model.conditions_on_length:
        return gammaln(total) - gammaln(total + used)
    common = gammaln(total + length) - gammaln(total + used)
    if not isinstance(scale := model.scale_prior(params), tuple):
        return common + total * jnp.log1p(-scale)
    first, second = scale
    return common + gammaln(second + total) - gammaln(first + second + total + length)


def _slope(
    model: TopicModel, params: Params, total: jax.Array, length: jax.Array, used: jax.Array
) -> jax.Array:
    """The change in `_log_factor` from R + ½ to R + 1½, which is finite at R = 0."""
    total = total + 0.5
    common = jnp.log((total + length) / (total + used))
    if not isinstance(scale := model.scale_prior(params), tuple):
        return common + jnp.log1p(-scale)
    first, second = scale
    return common + jnp.log((second + total) / (first + second + total + length))


def _lengths(batch: ops.Batch) -> jax.Array:
    return jnp.maximum(batch.lengths, 1).astype(jnp.float32)[:, None]  # padding has none


def log_uniform(key: jax.Array, batch: ops.Batch) -> jax.Array:
    """A column, from each document's own stream."""
    return -jnp.exp(ops.log_gamma(key, jnp.ones((len(batch.lengths), 1)), batch.streams))


def _choose(key: jax.Array, log_weights: jax.Array, batch: ops.Batch) -> jax.Array:
    running = jnp.cumsum(jax.nn.softmax(log_weights), axis=1)
    return (running < jnp.exp(log_uniform(key, batch)) * running[:, -1:]).sum(1, dtype=jnp.int32)


def draw_from_pool(
    key: jax.Array,
    model: TopicModel,
    params: Params,
    shapes: jax.Array,
    pool: Pool,
    batch: ops.Batch,
) -> Units:
    """For each document, a member of the pool in proportion to how well it suits the length."""
    if not pool.units:
        return ()
    totals = jnp.matmul(shapes, pool.units[0].T.astype(jnp.float32), precision="highest")
    suits = pool.log_weights + _log_factor(model, params, totals, _lengths(batch), jnp.float32(0))
    chosen = _choose(key, suits, batch)
    gates, *upper = (layer[chosen] for layer in pool.units)
    return gates | ~gates.any(1, keepdims=True), *upper  # words need an open gate


def move_token(
    key: jax.Array,
    model: TopicModel,
    params: Params,
    shape: jax.Array,
    batch: ops.Batch,
    odds: jax.Array,
    topic: jax.Array,
    topic_counts: jax.Array,
    units: Units,
) -> tuple[jax.Array, jax.Array, Units]:
    """A Gibbs step on one token's `topic`, with the gate that it opens or leaves empty.

    A pass over the tokens holds the intensities' sum and the scale fixed. Both suit the gates that
    are open, and so bar one with a large shape. Here they are summed out. `odds` is the log of how
    much likelier each topic makes the token than the background does. A repeat stays as it is.
    """
    labels, length = jnp.arange(model.topics), _lengths(batch)
    own = labels == topic[:, None]
    others = topic_counts - own
    gates = units[0] & ~(own & (others == 0))
    total = (gates * shape).sum(1, keepdims=True)
    used = others.sum(1, keepdims=True).astype(jnp.float32)

    opening = jnp.log(shape) + jnp.minimum(model.gates.logits(params, units), _CERTAIN)
    opening += _log_factor(model, params, total + shape, length, used + 1)
    # An open, empty topic is no choice: the step back from it would shut its gate.
    joining = jnp.log(shape + others) + _log_factor(model, params, total, length, used + 1)
    weights = jnp.where(gates, jnp.where(others > 0, joining, -jnp.inf), opening) + odds
    background = jnp.where(total > 0, _log_factor(model, params, total, length, used), -jnp.inf)

    chosen = _choose(key, jnp.concatenate([background, weights], 1), batch) + NO_TOPIC
    chosen = jnp.where(topic == REPEAT, REPEAT, chosen)
    new = labels == chosen[:, None]
    return chosen, others + new, (gates | new, *units[1:])


def redraw(
    key: jax.Array,
    model: TopicModel,
    params: Params,
    shape: jax.Array,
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
    length = _lengths(batch)
    prior, unused = model.gates.logits(params, units), topic_counts == 0
    used = topic_counts.sum(1, keepdims=True).astype(jnp.float32)

    def describe(gates: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The log target at these gates, and the log odds of a proposal from them."""
        total = (gates * shape).sum(1, keepdims=True)
        target = jnp.where(unused & gates, prior, 0).sum(1, keepdims=True)
        target += jnp.where(
            gates.any(1)[:, None], _log_factor(model, params, total, length, used), -jnp.inf
        )
        return target, jnp.where(
            unused, prior + shape * _slope(model, params, total, length, used), jnp.inf
        )

    def log_proposal(logits: jax.Array, gates: jax.Array) -> jax.Array:
        return jax.nn.log_sigmoid(jnp.where(gates, logits, -logits)).sum(1, keepdims=True)

    before, forward = describe(units[0])
    proposed = ops.bernoulli(proposal_key, forward, batch.streams)
    after, backward = describe(proposed)
    gain = after - before + log_proposal(backward, units[0]) - log_proposal(forward, proposed)
    gates = jnp.where(log_uniform(accept_key, batch) < gain, proposed, units[0])
    if len(units) == 1:
        return (gates,)
    return _redraw_layers(upper_key, model, params, shape, batch, topic_counts, (gates, *units[1:]))


def _redraw_layers(
    key: jax.Array,
    model: TopicModel,
    params: Params,
    shape: jax.Array,
    batch: ops.Batch,
    topic_counts: jax.Array,
    units: Units,
) -> Units:
    """As in the sweep, with the unused gates summed out, or they would pin the layer above.

    That needs a topic for every token, so the background's tokens get one, whatever their word.
    """
    keys, any_word = jax.random.split(key, 4), jnp.ones((1, model.topics))
    open_shapes = jnp.where(units[0], shape + topic_counts, 0)
    log_intensity = ops.log_gamma(keys[0], open_shapes, batch.streams)
    spare = batch.lengths - topic_counts.sum(1)
    rest = batch._replace(words=jnp.zeros_like(batch.words), lengths=spare)
    others = ops.allocate(keys[1], rest, log_intensity, any_word, tally=False).topic_counts
    exposure = jax.nn.softplus(draw_scale(keys[2], model, params, batch, shape, units[0]))
    evidence = jnp.where(topic_counts + others > 0, jnp.inf, -shape * exposure[:, None])
    return model.gates.update_units(keys[3], batch.streams, params, units, evidence)[0]


def draw_scale(
    key: jax.Array,
    model: TopicModel,
    params: Params,
    batch: ops.Batch,
    shape: jax.Array,
    gates: jax.Array,
) -> jax.Array:
    """Each document's logit p, given its length and gates."""
    if isinstance(scale := model.scale_prior(params), tuple):
        return scales.draw_logit(key, batch, scale, shape, gates)
    return jnp.full(len(gates), logit(scale), jnp.float32)


def choose_shapes(
    key: jax.Array,
    model: TopicModel,
    params: Params,
    batch: ops.Batch,
    topic_counts: jax.Array,
    units: Units,
    current: jax.Array,
    offered: jax.Array,
) -> jax.Array:
    """A Metropolis step on each document's topic shapes. `offered` is a draw from their prior."""
    used = topic_counts.sum(1, keepdims=True).astype(jnp.float32)

    def log_likelihood(shape: jax.Array) -> jax.Array:
        total = (units[0] * shape if units else shape).sum(1, keepdims=True)
        seating = (gammaln(shape + topic_counts) - gammaln(shape)).sum(1, keepdims=True)
        return seating + _log_factor(model, params, total, _lengths(batch), used)

    def step() -> jax.Array:
        gain = log_likelihood(offered) - log_likelihood(current)
        return jnp.where(log_uniform(key, batch) < gain, offered, current)

    return jax.lax.cond((offered == current).all(), lambda: current, step)
