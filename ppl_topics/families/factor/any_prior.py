"""NUTS within Gibbs, on the sites of a changed program that have no stock conditional.

Given the tables ℓ and exposures q, with θ summed out, the documents' shapes r have the likelihood
Π r^ℓ exp(-q r). With the topics summed out, their Dirichlet parameters η have one of the same form.
The gate prior, the scales and the repeats each give theirs from a few sums.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpyro
from jax.flatten_util import ravel_pytree
from numpyro.distributions.transforms import biject_to

from ppl_topics import ops
from ppl_topics.families.factor import scales
from ppl_topics.families.factor.conditionals import draw_topic_word
from ppl_topics.families.factor.sweep import Locals, gate_evidence
from ppl_topics.models import TopicModel
from ppl_topics.models.hyperparameters import LearnedBeta, Params
from ppl_topics.models.priors.base import HasLikelihood, only_present
from ppl_topics.models.upstream import SHAPES, WORD_PRIOR, Code, Evaluation, Upstream
from ppl_topics.samplers import nuts

FEWEST_TUNING_SWEEPS = 80  # for a chain that starts again from a fit, and so has no warm-up

_SMALL = 20_000  # entries in the arrays that one gradient goes through

type Factor = Callable[[Evaluation], jax.Array]  # the terms of a log likelihood


class Schedule(NamedTuple):
    every: int  # sweeps
    depth: int  # of a tree


class Evidence(NamedTuple):
    batch: ops.Batch
    present: jax.Array | None
    word_counts: jax.Array  # (words, topics), from the last sweep


class NutsState(NamedTuple):
    tuning: nuts.Tuning
    sweeps_left: jax.Array  # of the fewest for tuning
    warmup: jax.Array


def first_state(model: TopicModel, params: Params, num_warmup: Any) -> NutsState | None:
    if not model.upstream or not model.upstream.free:
        return None
    upstream = model.upstream
    position = jax.eval_shape(lambda: _unconstrained(upstream, upstream.required().trace(params)))
    size = sum(x.size for x in position.values())
    return NutsState(nuts.untuned(size), jnp.int32(FEWEST_TUNING_SWEEPS), jnp.int32(num_warmup))


def schedule(model: TopicModel) -> Schedule:
    """Where a gradient goes through arrays as large as the sweep's, trees are fewer and shorter."""
    assert model.upstream is not None
    code, sites = model.upstream.required(), model.upstream.sites
    result = jax.eval_shape(lambda: code.evaluate({}))
    size = sum(math.prod(sites[name].shape) for name in model.upstream.free)
    size += result.shapes.size * (SHAPES in code.moved)
    size += result.word_prior.size * (WORD_PRIOR in code.moved)
    if moves_gates(model):
        size += sum(math.prod(sites[x].shape) * sites[x].shape[-1] for x in model.gate_sites()) // 8
    return Schedule(2, 5) if size < _SMALL else Schedule(4, 4)


def moves_gates(model: TopicModel) -> bool:
    return bool(model.upstream and model.upstream.required().moved & model.gate_sites())


def step(
    key: jax.Array,
    model: TopicModel,
    params: Params,
    local: Locals,
    evidence: Evidence,
    tuning: nuts.Tuning,
    adapting: jax.Array,
) -> tuple[Params, Locals, nuts.Tuning, jax.Array]:
    """`params` are the sites alone. The last result says whether the trajectory diverged."""
    assert model.upstream is not None
    upstream, code, keys = model.upstream, model.upstream.required(), ops.split(key, 5)
    (batch, present, word_counts), trace, factors = evidence, code.trace(params), list[Factor]()
    before, word_counts = _evaluated(code, trace), jnp.asarray(model.barring(word_counts.T, 0))
    if moves_gates(model):
        local, factor = _gate_factor(keys[0], model, model.derived(params), batch, present, local)
        factors.append(factor)
    if SHAPES in code.moved:
        factors.append(_shape_factor(keys[1], model, before, batch, present, local))
    if WORD_PRIOR in code.moved:
        factors.append(_word_factor(keys[2], before.word_prior, word_counts))
    factors += _local_factors(model, code, present, local)

    def terms(trace: Any, position: Params) -> list[jax.Array]:
        now = _evaluated(code, trace)
        jacobians = [
            biject_to(trace[name]["fn"].support).log_abs_det_jacobian(x, now.values[name])
            for name, x in position.items()
        ]
        return [*jacobians, *(now.log_probs[x] for x in code.terms), *(f(now) for f in factors)]

    position, unravel = ravel_pytree(_unconstrained(upstream, trace))
    first = terms(trace, unravel(position))

    def potential(flat: jax.Array) -> jax.Array:
        """The change from the start, term by term: the total is too large for float32."""
        now = terms(code.trace(params, unravel(flat)), unravel(flat))
        return jnp.stack([jnp.sum(old - new) for old, new in zip(first, now, strict=True)]).sum()

    depth = schedule(model).depth
    position, tuning, diverged = nuts.step(keys[3], potential, position, tuning, adapting, depth)
    after = _evaluated(code, code.trace(params, unravel(position)))
    params = params | {x: jnp.float32(after.values[x]) for x in (*upstream.free, *code.computed)}
    if WORD_PRIOR in code.moved:
        params["topic_word"] = draw_topic_word(keys[4], after.word_prior, word_counts.T)
    return params, local, tuning, diverged


def with_computed_sites(model: TopicModel, params: Params) -> Params:
    """A deterministic site may follow stock sites, which every sweep draws."""
    if not model.upstream or not (code := model.upstream.required()).computed:
        return params
    values = code.evaluate(params).values
    return params | {name: jnp.float32(values[name]) for name in code.computed}


def _evaluated(code: Code, trace: Any) -> Evaluation:
    with numpyro.validation_enabled(False):
        return Evaluation.of(trace, code.local)


def _unconstrained(upstream: Upstream, trace: Any) -> Params:
    sites = {name: trace[name] for name in upstream.free}
    return {k: biject_to(x["fn"].support).inv(x["value"].astype(float)) for k, x in sites.items()}


def poisson_terms(
    now: jax.Array, before: jax.Array, tables: jax.Array, exposure: jax.Array
) -> jax.Array:
    return tables * jnp.log(now / before) - exposure * (now - before)


def _shape_factor(
    key: jax.Array,
    model: TopicModel,
    before: Evaluation,
    batch: ops.Batch,
    present: jax.Array | None,
    local: Locals,
) -> Factor:
    def shapes_of(result: Evaluation) -> jax.Array:
        if model.shape_function:
            return result.shapes
        return model.document_shapes(result.values, batch.covariates)  # a half-sample has its own

    def as_the_shapes(part: jax.Array) -> jax.Array:
        part = only_present(jnp.float32(part), present)
        if model.shapes_by_row:
            return jnp.zeros(shapes.shape, jnp.float32).at[rows].add(part)
        return part if shapes.ndim == 2 else part.sum(0)

    (table_key, exposure_key), rows, shapes = ops.split(key), batch.streams[:, 0], shapes_of(before)
    own = jnp.float32(shapes[rows] if model.shapes_by_row else shapes)
    exposure = local.exposure
    if model.conditions_on_length:
        mentions = batch._replace(lengths=local.topic_counts.sum(1))
        logit = scales.draw_logit(exposure_key, mentions, (0.0, 0.0), own, local.gates)
        exposure = jax.nn.softplus(logit)[:, None]
    parts = ops.tables(table_key, local.topic_counts, own, batch.streams), local.gates * exposure
    tables, exposure = map(as_the_shapes, parts)
    return lambda now: poisson_terms(shapes_of(now), shapes, tables, exposure)


def _word_factor(key: jax.Array, prior: jax.Array, counts: jax.Array) -> Factor:
    (table_key, beta_key), full = ops.split(key), jnp.broadcast_to(jnp.float32(prior), counts.shape)
    log_prior_part, log_data_part = ops.log_gamma(beta_key, jnp.stack([full.sum(1), counts.sum(1)]))
    exposure = jax.nn.softplus(log_data_part - log_prior_part)[:, None]
    tables = ops.tables(table_key, counts, full).astype(jnp.float32)
    if prior.ndim == 1:
        tables, exposure = tables.sum(0), exposure.sum()
    return lambda now: poisson_terms(now.word_prior, prior, tables, exposure)


def _gate_factor(
    key: jax.Array,
    model: TopicModel,
    params: Params,
    batch: ops.Batch,
    present: jax.Array | None,
    local: Locals,
) -> tuple[Locals, Factor]:
    """Every layer is drawn again, for the auxiliary variables that come with that."""
    gates, evidence = model.gates, gate_evidence(model, params, local)
    units, auxiliary = gates.update_units(key, batch.streams, params, local.units, evidence)
    assert isinstance(gates, HasLikelihood)
    moments = gates.moments(units, auxiliary, present)
    return local._replace(units=units), lambda now: gates.log_likelihood(now.values, moments)


def _local_factors(
    model: TopicModel, code: Code, present: jax.Array | None, local: Locals
) -> list[Factor]:
    factors: list[Factor] = []
    if isinstance(model.scale, LearnedBeta) and code.moved.intersection(model.scale.sites):
        sums = only_present(scales.moments(local.scale_logit), present).sum(0)
        factors.append(
            lambda now: scales.log_likelihood(jnp.stack(model.scale_prior(now.values)), sums)
        )
    if (repeats := model.repeats) and code.moved.intersection(repeats.initial_parameters(0)):
        factors.append(
            lambda now: only_present(
                repeats.prior(now.values).log_prob(local.burstiness)[:, None], present
            )
        )
    return factors
