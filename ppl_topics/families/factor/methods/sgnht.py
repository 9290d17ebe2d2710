"""SGNHT for the topic models: thermostats driven by the sweep's statistics on a minibatch.

Minibatch noise drops words from topics, and they seldom return. So warm-up starts with sparse
documents and smoothed topics, and all steps shrink as it goes: see `tempering`.
"""

from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.distributions.transforms import biject_to

from ppl_topics import ops
from ppl_topics.corpus import Corpus, CorpusStore
from ppl_topics.errors import one_of, positive_number, whole_number
from ppl_topics.families.factor import scales
from ppl_topics.families.factor.conditionals import counts_topics, draw_smoothing, initial_globals
from ppl_topics.families.factor.methods import gradients, tempering
from ppl_topics.families.factor.methods.topic_moves import cir_step, gamma_likelihood
from ppl_topics.families.factor.sweep import (
    Statistics,
    blank_summary,
    default_revisits,
    fresh_locals,
    summarise,
    token_shares,
    zero_statistics,
)
from ppl_topics.models import TopicModel
from ppl_topics.models.base import global_sites
from ppl_topics.models.hyperparameters import TINY, LearnedBeta, Params
from ppl_topics.models.options.terms import WEIGHTS
from ppl_topics.models.priors.base import HasHyperparameters, Units
from ppl_topics.ops import sharding
from ppl_topics.runtime.batches import training_batch
from ppl_topics.runtime.feeds import Feed, WindowFeed
from ppl_topics.runtime.method import Lengths, Method
from ppl_topics.runtime.minibatches import corpus_size, minibatch, rows_per_batch, steps_per_pass
from ppl_topics.runtime.packed_draw import TopicCounts
from ppl_topics.samplers import thermostat_checks
from ppl_topics.samplers.slicing import slice_step
from ppl_topics.samplers.thermostat import INTEGRATORS, Blocks, Dynamics, Tuning
from ppl_topics.samplers.thermostat_checks import Readings

_STEP, _DIFFUSION = 0.05, 1.0  # ε and D, in each block's own units
_FIRST_SHAPE = 0.1
_FIRST_OPEN = 8  # gates in a document; or one in this many, if that is more
_TABLES_RATE = 0.2  # how much of their running mean the tables forget in a step of warm-up
_SMOOTHING_EVERY = 4  # steps; its counts change slowly, and its draw is costly
_QUIET_WEIGHT = 30  # above this many batches, steps shrink so that their noise does not grow
_SHAPE_CAUTION = 2.5  # the shapes' gradient is noisier than its curvature suggests
_TOPIC_UNIT = 0.5  # of log mass, under thermostats


class TopicDynamicsState(NamedTuple):
    z: Params
    dynamics: Dynamics
    log_mass: jax.Array  # (topics, words): each topic is the softmax of its row
    recent_words: jax.Array  # s, over the last pass, or less of a large corpus
    recent_tables: jax.Array  # L, as it was towards the end of warm-up
    simulated: Units  # persistent chains, for a gate prior that is not normalised
    readings: Readings
    prevalence: jax.Array
    stats: dict[str, jax.Array]
    i: jax.Array
    num_warmup: jax.Array
    order_key: jax.Array
    rng_key: jax.Array
    model: TopicModel  # static
    recent_burstiness: jax.Array | None = None  # its moments, as `recent_words`
    recent_scales: jax.Array | None = None  # likewise
    last_counts: TopicCounts | None = None  # if they stand for the topics' draws


@dataclass(frozen=True)
class SgnhtMethod(Method):
    batch_size: int = 512
    step_size: float = 0.2
    topic_step_size: float = 1.0
    local_warmup: int = field(default_factory=lambda: 10 if default_revisits() else 40)
    local_samples: int = 5
    integrator: str = "splitting"
    topic_dynamics: str = "cir"
    prior_chains: str = "persistent"
    prior_sweeps: int = 5
    hold_gates: int = 50
    revisits: int = field(default_factory=default_revisits)

    name = "sgnht"
    unit = "minibatches"
    lengths = Lengths(warmup=700)
    starts = ("independent", "consensus")
    held_steps = 150
    counters: ClassVar[tuple[str, ...]] = ("i", "num_warmup")
    divergence_advice = 'Lower step_size, raise batch_size, or use integrator="splitting".'

    def __post_init__(self) -> None:
        for option in ("batch_size", "local_samples", "prior_sweeps"):
            whole_number(option, getattr(self, option))
        for option in ("local_warmup", "hold_gates", "revisits"):
            whole_number(option, getattr(self, option), minimum=0)
        for option in ("step_size", "topic_step_size"):
            positive_number(option, getattr(self, option))
        one_of("integrator", self.integrator, INTEGRATORS)
        one_of("topic_dynamics", self.topic_dynamics, ["cir", "thermostat"])
        one_of("prior_chains", self.prior_chains, ["persistent", "cd"])

    def prepare(self, model: TopicModel, corpus: Corpus) -> ops.Batch:
        return training_batch(corpus.counts, model.covariates(corpus.metadata))

    def feed(self, model: TopicModel, store: CorpusStore, seed: int) -> Feed:
        return WindowFeed(store, self.documents_per_step(len(store)), model.covariates)

    def init(
        self, key: jax.Array, model: TopicModel, shape: tuple[int, int], num_warmup: int
    ) -> TopicDynamicsState:
        state = _init(self, key, model, self.documents_per_step(shape[0]), shape[1], num_warmup)
        if self.counts_topics(model, shape[1]):
            return state._replace(last_counts=TopicCounts(state.recent_words.T, jnp.float32(0)))
        return state

    def counts_topics(self, model: TopicModel, num_words: int) -> bool:
        return self.topic_dynamics == "cir" and counts_topics(model, num_words)

    def topic_counts(self, state: TopicDynamicsState) -> TopicCounts:
        assert state.last_counts is not None
        return state.last_counts

    def step(self, state: TopicDynamicsState, batch: ops.Batch) -> TopicDynamicsState:
        key, noise_key, sweep_key, topic_key, hyper_key, repeat_key = jax.random.split(
            state.rng_key, 6
        )
        batches = steps_per_pass(corpus_size(batch), self.batch_size)
        rows = self.documents_per_step(corpus_size(batch))
        stage = tempering.stage(state.i, state.num_warmup, batches, rows, state.log_mass)
        tuning = self._tuning(state, stage, rows)
        gradient = partial(self._gradient, sweep_key, state, batch, stage)
        integrate = INTEGRATORS[self.integrator]
        dynamics, (statistics, simulated) = integrate(noise_key, state.dynamics, tuning, gradient)
        # With little noise the thermostats would fall, until they drove a coordinate that is still.
        least = jnp.where(stage.cooling < 1, _DIFFUSION, -jnp.inf)
        held = {name: jnp.maximum(xi, least) for name, xi in dynamics.thermostat.items()}
        dynamics = dynamics._replace(thermostat=held)

        word_counts = batches * statistics.word_counts.T
        log_mass = dynamics.position.get("topic_word")
        if log_mass is None:
            # The window's counts are scaled up to the corpus. So is their prior, or a word that
            # misses a few minibatches would drop out of its topic for good.
            smoothing = _smoothing(state.model, state.z) * batches / stage.window
            smoothing = jnp.maximum(smoothing, stage.floor)
            prior = state.model.topic_prior(smoothing, state.log_mass.shape[1])
            time = self.topic_step_size * stage.rate
            log_mass, remembered = cir_step(topic_key, state.log_mass, word_counts + prior, time)
            if state.last_counts is not None:  # the floor is 0 by the time that draws are kept
                counts = word_counts + remembered
                state = state._replace(last_counts=TopicCounts(counts, smoothing.min()))
        kept = 1 - 1 / stage.window
        recent_words = kept * state.recent_words + statistics.word_counts
        forgetting = jnp.where(state.i < state.num_warmup, _TABLES_RATE, 0)
        change = stage.weight * statistics.tables - state.recent_tables
        recent_tables = state.recent_tables + forgetting * change
        params = _constrained(state, dynamics.position, log_mass)
        params |= self._draw_hyperparameters(hyper_key, state, params, log_mass, recent_words)
        if state.model.repeats and state.recent_burstiness is not None:
            recent = kept * state.recent_burstiness + statistics.burstiness
            params |= state.model.repeats.draw_parameters(repeat_key, params, recent)
            state = state._replace(recent_burstiness=recent)
        if isinstance(state.model.scale, LearnedBeta) and state.recent_scales is not None:
            recent = kept * state.recent_scales + statistics.scales
            scale_key = jax.random.fold_in(repeat_key, 2)
            params |= scales.draw_given_scales(scale_key, state.model.scale, params, recent)
            state = state._replace(recent_scales=recent)

        sampling = (state.i >= state.num_warmup) & (state.i > 0)
        readings = thermostat_checks.read(dynamics, tuning, state.readings, sampling)
        return state._replace(
            z=params,
            dynamics=dynamics,
            log_mass=log_mass,
            simulated=simulated,
            readings=readings,
            recent_words=recent_words,
            recent_tables=recent_tables,
            prevalence=token_shares(recent_words),
            stats=summarise(statistics.totals)
            | thermostat_checks.named(readings, dynamics.position),
            i=state.i + 1,
            rng_key=key,
        )

    def with_topics(
        self, state: TopicDynamicsState, topic_word: np.ndarray, tokens: int
    ) -> TopicDynamicsState:
        log_mass = _log_mass(state.model, topic_word, tokens / len(topic_word))
        position = state.dynamics.position
        moved = {"topic_word": log_mass} if "topic_word" in position else {}
        return state._replace(
            z=state.z | {"topic_word": jnp.asarray(topic_word)},
            dynamics=state.dynamics._replace(position=position | moved),
            log_mass=log_mass,
        )

    def _tuning(self, state: TopicDynamicsState, stage: tempering.Stage, rows: int) -> Tuning:
        weight, quiet, documents = stage.weight, _quiet(stage.weight), stage.weight * rows
        hasty = self.step_size * stage.haste * quiet
        # More units above make the weights' posterior stiffer in its narrowest direction.
        scale = {
            name: hasty / jnp.sqrt(documents * (1 + x[0].size / 128)) / _STEP
            for name, x in state.dynamics.position.items()
        }
        if (top := f"bias_{len(state.model.gates.layers)}") in scale:
            scale[top] *= stage.haste  # it has no weights to share its travelling
        # L is the curvature for log r and for standardised β, and differs greatly between topics.
        curvature = _SHAPE_CAUTION * state.recent_tables + weight
        if state.model.prevalence and state.model.prevalence.terms:
            units = state.model.prevalence.terms.units
            scale[WEIGHTS] = self.step_size * quiet / jnp.sqrt(curvature) / _STEP / units
        if "topic_shape" in scale:
            scale["topic_shape"] = self.step_size * quiet / jnp.sqrt(curvature) / _STEP
        if "topic_word" in scale:
            scale["topic_word"] = self.topic_step_size * _TOPIC_UNIT * _quiet(stage.batches)
        return Tuning(dict.fromkeys(scale, _STEP), _DIFFUSION * stage.cooling, scale)

    def _gradient(
        self,
        key: jax.Array,
        state: TopicDynamicsState,
        corpus: ops.Batch,
        stage: tempering.Stage,
        position: Blocks,
    ) -> tuple[Blocks, tuple[Statistics, Units]]:
        sweep_key, prior_key = jax.random.split(key)
        model, log_mass = state.model, position.get("topic_word", state.log_mass)
        params = _constrained(state, position, log_mass)
        forming = state.num_warmup // 4
        hold = state.i < jnp.minimum(self.hold_gates, forming)
        local, statistics = gradients.mean_statistics(
            sweep_key,
            model,
            params,
            minibatch(state.order_key, corpus, self.batch_size, state.i),
            discard=self.local_warmup,
            keep=self.local_samples,
            hold_gates=hold,
            revisits=self.revisits,
        )
        statistics, simulated = sharding.total(statistics), state.simulated
        if not model.gates.normalised:
            start = simulated if self.prior_chains == "persistent" else local.units
            simulated = gradients.simulate_prior(
                prior_key, model.gates, params, start, self.prior_sweeps
            )
            statistics = gradients.without_normaliser(statistics, model.gates, params, simulated)
        scaled = jax.tree.map(lambda total: stage.batches * total, statistics)

        # Before the topics have formed, the data would teach the gates' prior to keep all open.
        heeded = jax.tree.map(lambda total: jnp.where(state.i < forming, 0, total), scaled)
        force = gradients.gate_gradient(model, params, heeded)
        force |= gradients.weight_gradient(model, params, heeded)
        force |= gradients.shape_gradient(model, params, scaled)
        force = jax.tree.map(lambda x: stage.cooling * x, force)
        if "topic_word" in position:
            smoothing = model.topic_prior(_smoothing(model, params), log_mass.shape[1])
            force["topic_word"] = gradients.topic_gradient(
                log_mass, params["topic_word"], smoothing, scaled.word_counts
            )
        return force, (statistics, simulated)

    def _draw_hyperparameters(
        self,
        key: jax.Array,
        state: TopicDynamicsState,
        params: Params,
        log_mass: jax.Array,
        recent_words: jax.Array,
    ) -> Params:
        """The sites that depend on other globals only."""
        model, (gate_key, shape_key, smoothing_key) = state.model, jax.random.split(key, 3)
        drawn = {}
        if isinstance(model.gates, HasHyperparameters):
            drawn = model.gates.draw_hyperparameters(gate_key, params)
        if (shape_prior := model.shape_prior()) and isinstance(shape_prior[0], tuple):
            likelihood = gamma_likelihood(jnp.log(params["topic_shape"] * shape_prior[1]))
            drawn["shape_concentration"] = slice_step(
                shape_key, params["shape_concentration"], shape_prior[0], likelihood
            )
        if isinstance(model.smoothing, tuple):
            prior, current = model.smoothing, params["smoothing"]
            extra = model.keywords.entries(log_mass.shape[1])[2] if model.keywords else ()
            redraw = (
                partial(draw_smoothing, smoothing_key, prior, current, recent_words, model.keywords)
                if self.topic_dynamics == "cir"
                else partial(
                    slice_step, smoothing_key, current, prior, gamma_likelihood(log_mass, extra)
                )
            )
            due = state.i % _SMOOTHING_EVERY == 0
            drawn["smoothing"] = jax.lax.cond(due, redraw, lambda: current)
        return drawn

    def documents_per_step(self, num_documents: int) -> int:
        return rows_per_batch(num_documents, self.batch_size)

    def approximation(self) -> str:
        return (
            "SGNHT is approximate: it has no accept step, and its gradients come from a few sweeps "
            "of a minibatch."
        )

    def problems(self, state: TopicDynamicsState, traces: dict[str, np.ndarray]) -> list[str]:
        return thermostat_checks.problems(state.dynamics.position, traces, _STEP, self.integrator)


@partial(jax.jit, static_argnames=("method", "rows", "num_words"))
def _init(
    method: SgnhtMethod, key: jax.Array, model: TopicModel, rows: int, num_words: int, warmup: int
) -> TopicDynamicsState:
    key, order_key, start_key = jax.random.split(key, 3)
    params, sites = initial_globals(start_key, model, num_words), global_sites(model, num_words)
    if "topic_shape" in params:
        params["topic_shape"] = jnp.full(model.topics, _FIRST_SHAPE, jnp.float32)
    if "bias_1" in params:  # open gates and small shapes would sustain each other
        params["bias_1"] -= np.log(np.clip(model.topics / _FIRST_OPEN, 2, _FIRST_OPEN) - 1).item()
    moving = {*zero_statistics(model, params).gate_scores, "topic_shape", WEIGHTS} & set(params)
    position = {name: biject_to(sites[name].support).inv(params[name]) for name in moving}
    log_mass = _log_mass(model, params["topic_word"], num_words * 0.1)
    if method.topic_dynamics == "thermostat":
        position["topic_word"] = log_mass
    at_rest = jax.tree.map(jnp.zeros_like, position)  # as the first steps are long
    dynamics = Dynamics(position, at_rest, {name: x + _DIFFUSION for name, x in at_rest.items()})
    readings = thermostat_checks.no_readings(len(position))
    return TopicDynamicsState(
        params,
        dynamics,
        log_mass,
        jnp.zeros(log_mass.T.shape, jnp.float32),
        jnp.full(model.topics, 5 * min(rows, tempering.FIRST_DOCUMENTS), jnp.float32),
        () if model.gates.normalised else fresh_locals(model, rows).units,
        readings,
        jnp.full(model.topics, 1 / model.topics, jnp.float32),
        blank_summary() | thermostat_checks.named(readings, dynamics.position),
        jnp.int32(0),
        jnp.int32(warmup),
        order_key,
        key,
        model,
        jnp.zeros(3, jnp.float32) if model.repeats else None,
        jnp.zeros(3, jnp.float32) if isinstance(model.scale, LearnedBeta) else None,
    )


def _quiet(weight: jax.Array | int) -> jax.Array:
    return jnp.sqrt(jnp.minimum(_QUIET_WEIGHT / weight, 1))


def _log_mass(model: TopicModel, topics: jax.Array | np.ndarray, total: float) -> jax.Array:
    """A barred word's mass plays no part in its topic, and just follows the prior of the others."""
    return jnp.log(model.barring(topics * np.float32(total), 0.1))


def _smoothing(model: TopicModel, params: Params) -> Any:
    return params.get("smoothing", model.smoothing)


def _constrained(state: TopicDynamicsState, position: Blocks, log_mass: jax.Array) -> Params:
    sites = global_sites(state.model, log_mass.shape[1])
    moved = {
        name: biject_to(sites[name].support)(x)
        for name, x in position.items()
        if name != "topic_word"
    }
    topics = jax.nn.softmax(state.model.barring(log_mass, -jnp.inf))
    return state.z | moved | {"topic_word": jnp.maximum(topics, TINY)}
