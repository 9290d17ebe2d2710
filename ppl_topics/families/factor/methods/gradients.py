"""Gradients of the log posterior from the sweep's statistics, by Fisher's identity.

They are taken with respect to unconstrained values, and include the Jacobian.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from jax.typing import ArrayLike
from numpyro import handlers

from ppl_topics import ops
from ppl_topics.families.factor.sweep import (
    Locals,
    Statistics,
    fresh_locals,
    sweep,
    zero_statistics,
)
from ppl_topics.models import TopicModel
from ppl_topics.models.hyperparameters import Params
from ppl_topics.models.options.terms import WEIGHTS
from ppl_topics.models.priors import GatePrior, Units
from ppl_topics.models.priors.base import Differentiable
from ppl_topics.models.priors.sbn import LARGE_NET_EVERY, BeliefNet
from ppl_topics.models.tracing import unwrap
from ppl_topics.runtime.minibatches import Minibatch


def mean_statistics(
    key: jax.Array,
    model: TopicModel,
    params: Params,
    chosen: Minibatch,
    *,
    discard: int,
    keep: int,
    hold_gates: bool | jax.Array = False,
    revisits: int | None = None,
) -> tuple[Locals, Statistics]:
    """Sweep a batch from a fresh start, and average the statistics of the last `keep` sweeps.

    Most of the others leave a wide belief net's upper layers as they are.
    """
    batch, present = chosen

    def run(number: jax.Array, local: Locals, **options: Any) -> tuple[Locals, Statistics]:
        sweep_key = jax.random.fold_in(key, number)
        local, statistics = sweep(
            sweep_key,
            model,
            params,
            batch,
            local,
            hold_gates=hold_gates,
            present=present,
            revisits=revisits,
            **options,
        )
        return local, statistics._replace(gate_moments=(), regression=None)

    def warm_up(number: jax.Array, local: Locals) -> Locals:
        def advance(hold_upper: bool) -> Locals:
            return run(number, local, tally=False, hold_upper=hold_upper)[0]

        if not (isinstance(model.gates, BeliefNet) and model.gates.wide):
            return advance(False)
        held = (number + 1) % LARGE_NET_EVERY > 0
        return jax.lax.cond(held, partial(advance, True), partial(advance, False))

    def collect(number: jax.Array, carry: tuple[Locals, Statistics]) -> tuple[Locals, Statistics]:
        local, statistics = run(number, carry[0])
        return local, jax.tree.map(lambda mean, x: mean + x / keep, carry[1], statistics)

    local = fresh_locals(model, len(present), params=params)
    if isinstance(model.gates, BeliefNet):
        given = jax.random.fold_in(key, discard + keep), batch.streams, params, local.units
        local = local._replace(units=model.gates.start_top(*given))
    local = jax.lax.fori_loop(0, discard, warm_up, local)
    start = local, zero_statistics(model, params, gate_moments=(), regression=None)
    return jax.lax.fori_loop(discard, discard + keep, collect, start)


def simulate_prior(
    key: jax.Array, prior: GatePrior, params: Params, units: Units, sweeps: int
) -> Units:
    """Gibbs sweeps over all layers with no words in sight."""
    streams = ops.numbered_streams(len(units[0]))

    def one_sweep(number: jax.Array, units: Units) -> Units:
        gate_key, upper_key = jax.random.split(jax.random.fold_in(key, number))
        gates = ops.bernoulli(gate_key, prior.logits(params, units), streams)
        return prior.update_upper(upper_key, streams, params, (gates, *units[1:]))[0]

    return jax.lax.fori_loop(0, sweeps, one_sweep, units)


def without_normaliser(
    statistics: Statistics, prior: GatePrior, params: Params, simulated: Units
) -> Statistics:
    """Subtract the gradient of an unnormalised prior's log normaliser: its own mean score."""
    assert isinstance(prior, Differentiable)
    share = statistics.totals["documents"] / len(simulated[0])
    expected = prior.scores(params, simulated, None)
    scores = jax.tree.map(lambda data, own: data - share * own, statistics.gate_scores, expected)
    return statistics._replace(gate_scores=scores)


def gate_gradient(model: TopicModel, params: Params, statistics: Statistics) -> Params:
    return _with_prior(model.gates.sample_parameters, params, statistics.gate_scores)


def _with_prior(program: Callable[[], Params], params: Params, scores: Params) -> Params:
    sites = handlers.trace(handlers.substitute(program, params)).get_trace()
    return {
        name: score + _prior_score(unwrap(sites[name]["fn"]), params[name])
        for name, score in scores.items()
    }


def _prior_score(prior: dist.Distribution, value: jax.Array) -> jax.Array:
    """For a real value, or the logit of a probability, whose own gradient is lost near 0 and 1."""
    if isinstance(prior, dist.Beta):
        return prior.concentration1 - (prior.concentration1 + prior.concentration0) * value
    return jax.grad(lambda x: jnp.sum(prior.log_prob(x)))(value)


def shape_gradient(model: TopicModel, params: Params, statistics: Statistics) -> Params:
    """For log r, or LDA's log α."""
    if (shape_prior := model.shape_prior()) is None:
        return {}
    concentration, rate = params.get("shape_concentration", shape_prior[0]), shape_prior[1]
    pull = statistics.tables + concentration
    return {"topic_shape": pull - params["topic_shape"] * (statistics.exposure + rate)}


def weight_gradient(model: TopicModel, params: Params, statistics: Statistics) -> Params:
    if model.prevalence is None or statistics.weight_scores is None:
        return {}
    program = partial(model.prevalence.sample_parameters, model.topics)
    return _with_prior(program, params, {WEIGHTS: statistics.weight_scores})


def topic_gradient(
    log_mass: jax.Array, topics: jax.Array, smoothing: ArrayLike, word_counts: jax.Array
) -> jax.Array:
    """For z, where `topics` is softmax(z) and exp(z) ~ Gamma(η, 1)."""
    counts = word_counts.T
    likelihood = counts - topics * counts.sum(1, keepdims=True)
    return likelihood + smoothing - jnp.exp(log_mass)
