"""The globals' starting values, and their Gibbs conditionals given the sweep's statistics."""

from collections.abc import Iterable
from typing import Any

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from ppl_topics import ops
from ppl_topics.families.factor import scales
from ppl_topics.families.factor.sweep import Statistics
from ppl_topics.models import TopicModel
from ppl_topics.models.hyperparameters import TINY, LearnedBeta, Pair, Params
from ppl_topics.models.options import Keywords
from ppl_topics.models.priors.base import Conjugate
from ppl_topics.models.upstream import WORD_PRIOR
from ppl_topics.runtime.packing import is_large


def initial_globals(key: jax.Array, model: TopicModel, num_words: int) -> Params:
    topic_key, gate_key = ops.split(key)
    word_prior, nothing = model.topic_prior(1.0, num_words), jnp.zeros((num_words, model.topics))
    params = {"topic_word": draw_topic_word(topic_key, model.barring(word_prior), nothing)}
    if isinstance(model.smoothing, tuple):
        params["smoothing"] = jnp.float32(0.05)
    if (prior := model.shape_prior()) is not None:
        params["topic_shape"] = jnp.full(model.topics, min(50 / model.topics, 1.0), jnp.float32)
        if isinstance(prior[0], tuple):
            params["shape_concentration"] = jnp.float32(1)
    for option in model.options:
        params |= option.initial_parameters(model.topics)
    if isinstance(model.scale, LearnedBeta):
        params |= model.scale.initial_parameters()
    params |= model.gates.initial_parameters(gate_key)
    return params | (jax.device_put(model.upstream.required().start) if model.upstream else {})


def draw_globals(
    key: jax.Array,
    model: TopicModel,
    params: Params,
    statistics: Statistics,
    *,
    with_gates: bool = True,
) -> Params:
    """All but the weights of covariates, which `Prevalence` draws first."""
    assert isinstance(model.gates, Conjugate)
    shape_key, topic_key, gate_key, repeat_key = ops.split(key, 4)
    drawn = draw_shapes(shape_key, model, params, statistics)
    drawn |= draw_topics(topic_key, model, params, statistics)
    if with_gates and draws_all(model, model.gate_sites()):
        drawn |= model.gates.draw_parameters(gate_key, params, statistics.gate_moments)
    if model.repeats:
        assert statistics.burstiness is not None
        drawn |= model.repeats.draw_parameters(repeat_key, params, statistics.burstiness)
    if isinstance(model.scale, LearnedBeta):
        assert statistics.scales is not None
        scale_key = ops.split(repeat_key, 3)[2]  # repeats take the first two
        drawn |= scales.draw_given_scales(scale_key, model.scale, params, statistics.scales)
    return {name: value for name, value in drawn.items() if model.draws(name)}


def draws_all(model: TopicModel, sites: Iterable[str]) -> bool:
    return all(map(model.draws, sites))


def shape_prior(model: TopicModel, params: Params) -> tuple[Any, float] | None:
    """The concentration and rate of the Gamma prior of r, if it has one."""
    if (prior := model.shape_prior()) is None or isinstance(prior[0], float):
        return prior
    return params["shape_concentration"], prior[1]


def draw_shapes(
    key: jax.Array, model: TopicModel, params: Params, statistics: Statistics
) -> Params:
    """γ0 with r integrated out, if it is learned, and then r."""
    if (given := shape_prior(model, params)) is None:
        return {}
    concentration_key, shape_key = ops.split(key)
    (concentration, rate), drawn = given, {}
    if isinstance(prior := (model.shape_prior() or given)[0], tuple) and model.draws(
        "shape_concentration"
    ):
        drawn["shape_concentration"] = draw_shape_concentration(
            concentration_key, prior, rate, params["shape_concentration"], statistics
        )
    concentration = drawn.get("shape_concentration", concentration)
    shape = gamma(shape_key, concentration + statistics.tables, rate + statistics.exposure)
    return drawn | {"topic_shape": shape}


def draw_shape_concentration(
    key: jax.Array, prior: Pair, rate: float, current: jax.Array, statistics: Statistics
) -> jax.Array:
    round_key, table_key, gamma_key = ops.split(key, 3)
    tables = ops.tables(table_key, whole(round_key, statistics.tables), current).sum()
    return gamma(
        gamma_key, prior[0] + tables, prior[1] + jnp.log1p(statistics.exposure / rate).sum()
    )


def draw_topics(
    key: jax.Array, model: TopicModel, params: Params, statistics: Statistics
) -> Params:
    """η with the topics integrated out, if it is learned, and then the topics."""
    smoothing_key, topic_key = ops.split(key)
    # Probabilities have a floor, so a barred word can slip in. It must not then stay.
    counts, drawn = jnp.transpose(model.barring(statistics.word_counts.T, 0)), {}
    if isinstance(model.smoothing, tuple) and model.draws("smoothing"):
        drawn["smoothing"] = draw_smoothing(
            smoothing_key, model.smoothing, params["smoothing"], counts, model.keywords
        )
    elif WORD_PRIOR in params:
        return {"topic_word": draw_topic_word(topic_key, params[WORD_PRIOR], counts)}
    smoothing: Any = drawn.get("smoothing", model.smoothing)
    prior = model.barring(model.topic_prior(smoothing, len(counts)))
    return drawn | {"topic_word": draw_topic_word(topic_key, prior, counts)}


def counts_topics(model: TopicModel, num_words: int) -> bool:
    """Whether whole draws would be large, and η is one number, so that counts stand for them."""
    simple = isinstance(model.smoothing, float | tuple) and model.draws("topic_word")
    return simple and is_large(model.topics, num_words)


def draw_smoothing(
    key: jax.Array,
    prior: Pair,
    current: jax.Array,
    word_counts: jax.Array,
    keywords: Keywords | None = None,
) -> jax.Array:
    round_key, beta_key, table_key, gamma_key, keyword_key = ops.split(key, 5)
    word_counts = whole(round_key, word_counts)
    num_words, totals = len(word_counts), word_counts.sum(0)
    sizes: Any = num_words
    masses, tables = jnp.full(totals.shape, sizes * current), jnp.int32(0)
    if keywords:
        sizes, masses, tables, word_counts = keywords.set_apart(keyword_key, word_counts, current)
    log_prior_part, log_data_part = ops.log_gamma(beta_key, jnp.stack([masses, totals]))
    minus_log_y = jax.nn.softplus(log_data_part - log_prior_part)  # 0 for an empty topic
    tables += ops.tables(table_key, word_counts.T, current).sum(1).sum()  # quicker than at once
    return gamma(gamma_key, prior[0] + tables, prior[1] + (sizes * minus_log_y).sum())


def draw_topic_word(key: jax.Array, smoothing: ArrayLike, word_counts: jax.Array) -> jax.Array:
    log_weights = ops.log_gamma(key, word_counts.T.astype(jnp.float32) + jnp.float32(smoothing))
    return jnp.maximum(jax.nn.softmax(log_weights), TINY)


def gamma(key: jax.Array, shape: jax.Array, rate: jax.Array) -> jax.Array:
    return jnp.maximum(jnp.exp(ops.log_gamma(key, shape)) / rate, TINY).astype(jnp.float32)


def whole(key: jax.Array, counts: jax.Array) -> jax.Array:
    """Counts that were averaged or scaled, rounded at random so that their mean is kept."""
    if jnp.issubdtype(counts.dtype, jnp.integer):
        return counts
    floor = jnp.floor(counts)
    up = ops.bernoulli(key, jax.scipy.special.logit(counts - floor))
    return floor.astype(jnp.int32) + up
