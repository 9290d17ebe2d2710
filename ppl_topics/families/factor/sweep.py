"""The document sweep: new locals and additive statistics, from the globals and a batch.

Every method is built on it. The intensities θ are drawn first and then integrated out, which keeps
the order of the steps valid when the topic shapes change between sweeps. θ gives every token a
topic. Revisiting the tokens, with θ and the gates integrated out, lets them move much more freely.
"""

from collections import defaultdict
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from ppl_topics import ops
from ppl_topics.families.factor import scales
from ppl_topics.models import TopicModel
from ppl_topics.models.hyperparameters import TINY, LearnedBeta, Params
from ppl_topics.models.options.regression import Data
from ppl_topics.models.priors.base import Conjugate, Differentiable, PyTree, Units, only_present
from ppl_topics.models.priors.sbn import WHOLE, Part


class Locals(NamedTuple):
    topic_counts: jax.Array  # (documents, topics): m
    units: Units  # empty for a model without gates
    scale_logit: jax.Array  # (documents,): logit p, which does not round to 0 or 1 as p can
    covariates: jax.Array | None = None  # (documents, terms): the batch's, or a guess at them
    burstiness: jax.Array | None = None  # (documents,): u. With it, m counts first mentions

    @property
    def gates(self) -> jax.Array:
        return self.units[0] if self.units else jnp.ones(self.topic_counts.shape, bool)

    @property
    def exposure(self) -> jax.Array:
        """-log(1 - p), as a column."""
        return jax.nn.softplus(self.scale_logit)[:, None]


class Statistics(NamedTuple):
    """Sums over documents. Under `jit`, a field that goes unused is never computed."""

    word_counts: jax.Array  # (words, topics): s
    tables: jax.Array  # (topics,): L
    exposure: jax.Array  # (topics,): q
    gate_moments: PyTree  # what the gate prior's conditionals need
    gate_scores: Params  # the gradient of the gate prior's log probability
    totals: dict[str, jax.Array]  # for monitoring
    burstiness: jax.Array | None = None  # the moments of u
    scales: jax.Array | None = None  # the moments of p, if its prior is learned
    weight_scores: jax.Array | None = None  # (terms, topics): the gradient for β
    regression: Data | None = None  # for β's draw; the only field that is no sum


def default_revisits() -> int:
    """A document's revisits follow one another, which suits a CPU and would stall a GPU."""
    return int(ops.backend_name() == "tuned")


def fresh_locals(
    model: TopicModel, documents: int, counts: int = 100, params: Params | None = None
) -> Locals:
    """Every gate open, every upper unit off, and equal counts that make the first θ nearly flat.

    A first θ drawn from the prior would shut most topics out by chance, and they return slowly.
    """
    scale = model.scale if isinstance(model.scale, float) else 0.5
    burstiness = model.repeats and (params or model.repeats.initial_parameters(model.topics))
    return Locals(
        jnp.full((documents, model.topics), counts, jnp.int32),
        tuple(jnp.full((documents, size), i == 0) for i, size in enumerate(model.gates.layers)),
        jnp.full(documents, jax.scipy.special.logit(scale), jnp.float32),
        None if model.examples is None else jnp.zeros((documents, model.examples.shape[1]), "f"),
        jnp.full(documents, burstiness["burstiness_mean"], jnp.float32) if burstiness else None,
    )


def is_fresh(local: Locals, batch: ops.Batch) -> jax.Array:
    """Which documents still have the made-up counts of `fresh_locals`, as far as it matters."""
    return local.topic_counts.sum(1) > batch.lengths


def sweep(
    key: jax.Array,
    model: TopicModel,
    params: Params,
    batch: ops.Batch,
    local: Locals,
    *,
    hold_gates: bool | jax.Array = False,
    present: jax.Array | None = None,
    tally: bool = True,
    revisits: int | None = None,
    hold_upper: bool = False,
    part: Part = WHOLE,
) -> tuple[Locals, Statistics]:
    """`present` marks the rows that are not padding. Without `tally`, words are not counted.

    `revisits` is how many times each token is redrawn after θ has placed it. With `hold_upper`
    the layers above the gates stay as they are, and there are no `gate_moments`. `part` names
    the units to visit in a belief net's wide layers.
    """
    revisits = default_revisits() if revisits is None else revisits
    keys, streams, gates = ops.split(key, 6), batch.streams, model.gates
    local, fresh = local._replace(covariates=batch.covariates), is_fresh(local, batch)
    shape = model.document_shapes(params, local.covariates)

    log_intensity = draw_log_intensity(keys[0], streams, shape, local)
    urn = topic_urn(model, params, local, hold_gates, revisits) if revisits else None
    options: dict[str, Any] = {"urn": urn, "tally": tally}
    if model.repeats and local.burstiness is not None:
        own = local.scale_logit, local.burstiness
        options["repeats"] = model.repeats.log_concentration(log_intensity, *own)
    allocation = ops.allocate(keys[1], batch, log_intensity, params["topic_word"].T, **options)
    local, allocated = local._replace(topic_counts=allocation.topic_counts), batch
    if model.repeats and local.burstiness is not None:
        allocated = batch._replace(lengths=local.topic_counts.sum(1))
        drawn = model.repeats.draw_burstiness(
            keys[5], params, batch, allocated.lengths, local.burstiness
        )
        local = local._replace(burstiness=jnp.where(fresh, local.burstiness, drawn))
    auxiliary, moments = None, ()
    if local.units:
        evidence = jnp.where(hold_gates, jnp.inf, gate_evidence(model, params, local))
        if hold_upper:
            logits = gates.logits(params, local.units) + evidence
            units = ops.bernoulli(keys[2], logits, streams), *local.units[1:]
        else:
            given = keys[2], streams, params, local.units, evidence
            units, auxiliary = gates.update_units(*given, *([part] if part else []))
        local = local._replace(units=units)
    if isinstance(scale_prior := model.scale_prior(params), tuple):
        logit = scales.draw_logit(keys[3], allocated, scale_prior, shape, local.gates)
        local = local._replace(scale_logit=logit)
    tables = ops.tables(keys[4], local.topic_counts, shape, streams)

    exposure = local.exposure
    if model.conditions_on_length:
        # LDA's auxiliary 1 - y ~ Beta(length, Σ α) is the scale under a Beta(0, 0) prior.
        logit = scales.draw_logit(keys[3], allocated, (0.0, 0.0), shape, local.gates)
        exposure = jax.nn.softplus(logit)[:, None]
    exposure, extra = only_present(local.gates * exposure, present), dict[str, Any]()
    if model.prevalence and not model.shapes_by_row:
        exposure *= model.prevalence.multipliers(params, batch.covariates)
        extra["regression"] = Data(batch.covariates, tables, exposure)
        if model.prevalence.terms and not model.prevalence.levels:
            extra["weight_scores"] = model.prevalence.terms.scores(
                model.topic_shape(params), extra["regression"]
            )
    if model.repeats and local.burstiness is not None:
        extra["burstiness"] = only_present(model.repeats.moments(local.burstiness), present).sum(0)
    if isinstance(model.scale, LearnedBeta):
        extra["scales"] = only_present(scales.moments(local.scale_logit), present).sum(0)
    if isinstance(gates, Conjugate) and not hold_upper:
        moments = gates.moments(local.units, auxiliary, present)
    return local, Statistics(
        allocation.word_counts,
        tables.sum(0, dtype=jnp.int32),
        exposure.sum(0),
        moments,
        gates.scores(params, local.units, present) if isinstance(gates, Differentiable) else {},
        _totals(batch, local, allocation, present),
        **extra,
    )


def zero_statistics(model: TopicModel, params: Params, **replaced: Any) -> Statistics:
    """The statistics of no documents, as floats. `replaced` drops fields that go unused."""
    nothing = jnp.zeros(1, jnp.int32)
    local = fresh_locals(model, 1)
    empty = ops.Batch(nothing, nothing, nothing, ops.numbered_streams(1), local.covariates)
    like = jax.eval_shape(sweep, jax.random.key(0), model, params, empty, local)[1]
    return jax.tree.map(lambda x: jnp.zeros(x.shape, jnp.float32), like._replace(**replaced))


def draw_log_intensity(
    key: jax.Array, streams: jax.Array, shape: jax.Array, local: Locals
) -> jax.Array:
    """log θ, less log p, which is common to a document's topics and so cancels in allocation."""
    return ops.log_gamma(key, jnp.where(local.gates, shape + local.topic_counts, 0), streams)


def topic_urn(
    model: TopicModel, params: Params, local: Locals, hold_gates: bool | jax.Array, passes: int
) -> ops.Urn:
    """With θ and the gates integrated out, a token can enter a topic whose gate was shut."""
    shape = model.document_shapes(params, local.covariates)
    if not local.units:
        return ops.Urn(shape, shape, passes)
    logits = model.gates.logits(params, local.units) + unused_evidence(model, params, local)
    return ops.Urn(shape, shape * jnp.where(hold_gates, 1, jax.nn.sigmoid(logits)), passes)


def unused_evidence(model: TopicModel, params: Params, local: Locals) -> jax.Array:
    """An open gate pays for having produced no token."""
    return -model.document_shapes(params, local.covariates) * local.exposure


def gate_evidence(model: TopicModel, params: Params, local: Locals) -> jax.Array:
    """The log likelihood ratio for an open gate. A topic with tokens is open for certain."""
    return jnp.where(local.topic_counts > 0, jnp.inf, unused_evidence(model, params, local))


def expected_intensity(model: TopicModel, params: Params, local: Locals) -> jax.Array:
    """E[θ h] given the rest. Averaging over the gates keeps an empty document's row positive."""
    shape = model.document_shapes(params, local.covariates)
    mean = (shape + local.topic_counts) * jax.nn.sigmoid(local.scale_logit[:, None])
    if local.units:
        logits = model.gates.logits(params, local.units) + gate_evidence(model, params, local)
        mean = mean * jax.nn.sigmoid(logits)
    return jnp.maximum(mean, TINY)


def _totals(
    batch: ops.Batch, local: Locals, allocation: ops.Allocation, present: jax.Array | None
) -> dict[str, jax.Array]:
    columns = {
        "documents": jnp.ones_like(batch.lengths),
        "tokens": batch.lengths,
        "log_prob": allocation.log_prob,
        "open_gates": local.gates.sum(1, jnp.float32),  # XLA sums floats sooner
        "used_topics": (local.topic_counts > 0).sum(1, jnp.float32),
    }
    return {name: only_present(column[:, None], present).sum() for name, column in columns.items()}


def summarise(totals: dict[str, jax.Array]) -> dict[str, jax.Array]:
    """Quantities that do not depend on how the topics are numbered."""
    return {
        "token_log_prob": totals["log_prob"] / jnp.maximum(totals["tokens"], 1),
        "open_gates": totals["open_gates"] / totals["documents"],
        "used_topics": totals["used_topics"] / totals["documents"],
    }


def token_shares(word_counts: jax.Array) -> jax.Array:
    tokens = word_counts.sum(0).astype(jnp.float32)
    return tokens / jnp.maximum(tokens.sum(), TINY)


def blank_summary() -> dict[str, jax.Array]:
    return summarise(defaultdict(lambda: jnp.float32(0), documents=jnp.float32(1)))
