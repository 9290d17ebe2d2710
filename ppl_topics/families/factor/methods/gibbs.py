"""Gibbs sampling: sweep every document, then draw the globals from their conditionals."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.infer.mcmc import MCMCKernel
from numpyro.util import is_prng_key

from ppl_topics import ops
from ppl_topics.corpus import Corpus
from ppl_topics.errors import InputError, one_of, whole_number
from ppl_topics.families.factor import any_prior, scales
from ppl_topics.families.factor.conditionals import (
    counts_topics,
    draw_globals,
    draws_all,
    initial_globals,
    shape_prior,
)
from ppl_topics.families.factor.sweep import (
    Locals,
    blank_summary,
    default_revisits,
    expected_intensity,
    fresh_locals,
    gate_evidence,
    summarise,
    sweep,
    token_shares,
)
from ppl_topics.models import TopicModel
from ppl_topics.models.base import as_corpus
from ppl_topics.models.custom import customs_in
from ppl_topics.models.hyperparameters import LearnedBeta, Params
from ppl_topics.models.options.regression import Shapes
from ppl_topics.models.priors.base import Conjugate, Differentiable, Units
from ppl_topics.models.priors.sbn import LARGE_NET_EVERY, PART_WIDTH, BeliefNet
from ppl_topics.models.recognition import recognise
from ppl_topics.ops import sharding
from ppl_topics.runtime.batches import training_batch
from ppl_topics.runtime.method import Lengths, Method
from ppl_topics.runtime.packed_draw import TopicCounts

HOLD_GATES = 50
_SHAPE_GIVEN_TOPICS, _OPEN_GIVEN_TOPICS = 3.0, 8
_MOST_CHEAP_WEIGHTS = 4096


@jax.tree_util.register_static
class CorpusName(str):
    """A corpus's fingerprint, in a form that a state can carry through `jit`."""

    __slots__ = ()


class NetScan(NamedTuple):
    """A belief net's upper layers and weights cost as much as all the rest of a sweep."""

    every: int = 2  # sweeps between their draws
    overshoot: float = 0.8  # makes up for the wait: see `sbn.draw_coefficients`
    width: int = PART_WIDTH


def net_scan(model: TopicModel) -> NetScan:
    """A large net is visited half as often, which predicts as well in less time."""
    weights = math.prod(model.gates.layers[:2])
    return NetScan(LARGE_NET_EVERY) if weights > _MOST_CHEAP_WEIGHTS else NetScan()


class GibbsState(NamedTuple):
    z: Params  # the globals
    local: Locals
    prevalence: jax.Array
    stats: dict[str, jax.Array]
    i: jax.Array
    hold_until: jax.Array
    rng_key: jax.Array
    model: TopicModel  # static
    corpus: CorpusName | None = None  # static; only NumPyro's MCMC needs it
    last_counts: jax.Array | None = None  # (topics, words), if they stand for the topics' draws
    nuts: any_prior.NutsState | None = None  # if some sites have no stock conditional


@partial(jax.jit, static_argnames=("num_documents", "num_words"))
def init(
    key: jax.Array,
    model: TopicModel,
    num_documents: int,
    num_words: int,
    hold_until: int,
    warmup: int = 0,
) -> GibbsState:
    key, start_key = jax.random.split(key)
    params = initial_globals(start_key, model, num_words)
    local = fresh_locals(model, num_documents, counts=0)  # here chance helps: it sets topics apart
    prevalence, counters = jnp.zeros(model.topics, jnp.float32), jnp.int32([0, hold_until])
    nuts = any_prior.first_state(model, params, warmup)
    stats = blank_summary() | ({"diverging": jnp.float32(0)} if nuts else {})
    return GibbsState(
        params, local, prevalence, stats, counters[0], counters[1], key, model, nuts=nuts
    )


def step(
    state: GibbsState,
    batch: ops.Batch,
    present: jax.Array | None = None,
    revisits: int | None = None,
    scan: NetScan | None = None,
) -> GibbsState:
    # JAX's own split, since the state's key must stay of the kind that NumPyro's caller gave.
    key, sweep_key, global_key, weight_key, net_key = jax.random.split(state.rng_key, 5)
    scale_key, nuts_key = ops.split(net_key, 4)[2:]  # the net takes the first two
    model, hold, scan = state.model, state.i < state.hold_until, scan or net_scan(state.model)
    before, batch = model.derived(state.z), _with_rows(model, batch)
    deep = isinstance(model.gates, BeliefNet) and len(model.gates.layers) > 1
    options: dict[str, Any] = {"hold_gates": hold, "present": present, "revisits": revisits}
    local, statistics = sweep(
        sweep_key, model, before, batch, state.local, hold_upper=deep, **options
    )
    regression, params = statistics.regression, before.copy()
    statistics = sharding.total(statistics._replace(regression=None, weight_scores=None))
    if model.prevalence and regression is not None and draws_all(model, model.prevalence.sites):
        shapes = Shapes(model.topic_shape(before), shape_prior(model, before))
        drawn, exposure = model.prevalence.draw_parameters(
            weight_key, before, shapes, regression, hold
        )
        params, statistics = params | drawn, statistics._replace(exposure=exposure)
    params |= draw_globals(global_key, model, before, statistics, with_gates=not deep)

    def due(every: int) -> jax.Array:
        return ~hold & ((state.i - state.hold_until) % every == 0)

    # Held gates say nothing about their prior, which would otherwise learn to keep them all open.
    held = {name: before[name] for name in model.gate_sites()}
    nuts_is_due = due(any_prior.schedule(model).every) if state.nuts else jnp.bool(False)
    if deep:
        visit = (state.i - state.hold_until) // scan.every
        units, drawn = jax.lax.cond(
            due(scan.every) & ~(nuts_is_due & any_prior.moves_gates(model)),
            lambda: _draw_net(net_key, model, params, batch, local, present, scan, visit),
            lambda: (local.units, held),
        )
        local, params = local._replace(units=units), params | drawn
    else:
        params |= {name: jnp.where(hold, value, params[name]) for name, value in held.items()}
    if isinstance(model.scale, LearnedBeta) and draws_all(model, model.scale.sites):
        params, local = _draw_scales(scale_key, model, params, batch, local, present)
    after = state._replace(
        z={name: params[name] for name in state.z},
        local=local,
        prevalence=token_shares(statistics.word_counts),
        stats=summarise(statistics.totals),
        last_counts=None if state.last_counts is None else statistics.word_counts.T,
        i=state.i + 1,
        rng_key=key,
    )
    if state.nuts:
        evidence = any_prior.Evidence(batch, present, statistics.word_counts)
        after = _with_nuts(nuts_key, after, evidence, nuts_is_due, hold)
    return after._replace(z=any_prior.with_computed_sites(model, after.z))


def _with_rows(model: TopicModel, batch: ops.Batch) -> ops.Batch:
    """A training document's stream is its row in the whole corpus, in a half-sample too."""
    if not model.shapes_by_row:
        return batch
    return batch._replace(covariates=batch.streams[:, :1].astype(jnp.float32))


def _with_nuts(
    key: jax.Array, state: GibbsState, evidence: any_prior.Evidence, due: jax.Array, hold: jax.Array
) -> GibbsState:
    assert state.nuts is not None
    tuning, sweeps_left, warmup = state.nuts
    adapting = (state.i <= warmup) | (sweeps_left > 0)
    params, local, tuning, diverged = jax.lax.cond(
        due,
        lambda: any_prior.step(key, state.model, state.z, state.local, evidence, tuning, adapting),
        lambda: (state.z, state.local, tuning, False),
    )
    return state._replace(
        z=params,
        local=local,
        stats=state.stats | {"diverging": jnp.float32(diverged)},
        nuts=any_prior.NutsState(tuning, jnp.maximum(sweeps_left - ~hold, 0), warmup),
    )


def _draw_scales(
    key: jax.Array,
    model: TopicModel,
    params: Params,
    batch: ops.Batch,
    local: Locals,
    present: jax.Array | None,
) -> tuple[Params, Locals]:
    """The prior of the documents' scales, and then the scales, as one block."""
    assert isinstance(model.scale, LearnedBeta)
    (prior_key, scale_key), lengths = ops.split(key), local.topic_counts.sum(1)
    shape, batch = model.document_shapes(params, local.covariates), batch._replace(lengths=lengths)
    totals = (local.gates * shape).sum(1)
    params = params | scales.draw_given_lengths(
        prior_key, model.scale, params, lengths, totals, present
    )
    logit = scales.draw_logit(scale_key, batch, model.scale_prior(params), shape, local.gates)
    return params, local._replace(scale_logit=logit)


def _draw_net(
    key: jax.Array,
    model: TopicModel,
    params: Params,
    batch: ops.Batch,
    local: Locals,
    present: jax.Array | None,
    scan: NetScan,
    visit: jax.Array,
) -> tuple[Units, Params]:
    """Every layer of a belief net, or a part of a wide one, and then the weights."""
    net = model.gates
    assert isinstance(net, BeliefNet)
    (unit_key, weight_key), evidence = ops.split(key), gate_evidence(model, params, local)
    part = net.part(visit, scan.width)
    units, omegas = net.update_units(unit_key, batch.streams, params, local.units, evidence, part)
    if not draws_all(model, model.gate_sites()):
        return units, {name: params[name] for name in model.gate_sites()}
    return units, net.draw_part(weight_key, params, units, omegas, present, part, scan.overshoot)


@dataclass(frozen=True)
class GibbsMethod(Method):
    hold_gates: int = field(default=HOLD_GATES, compare=False)  # in the state, so never compiled in
    revisits: int = field(default_factory=default_revisits)

    name = "gibbs"
    lengths = Lengths(warmup=300, samples=200)
    starts = ("consensus", "independent")
    held_steps = 15
    extendable = True
    counters: ClassVar[tuple[str, ...]] = ("i", "hold_until")

    def __post_init__(self) -> None:
        whole_number("hold_gates", self.hold_gates, minimum=0)
        whole_number("revisits", self.revisits, minimum=0)

    def prepare(self, model: TopicModel, corpus: Corpus) -> ops.Batch:
        return training_batch(corpus.counts, model.covariates(corpus.metadata))

    def init(
        self, key: jax.Array, model: TopicModel, shape: tuple[int, int], num_warmup: int
    ) -> GibbsState:
        state = init(key, model, *shape, min(self.hold_gates, num_warmup), num_warmup)
        if self.counts_topics(model, shape[1]):
            return state._replace(last_counts=jnp.zeros((model.topics, shape[1]), jnp.int32))
        return state

    def counts_topics(self, model: TopicModel, num_words: int) -> bool:
        return counts_topics(model, num_words)

    def topic_counts(self, state: GibbsState) -> TopicCounts:
        return TopicCounts(state.last_counts, state.z.get("smoothing", state.model.smoothing))

    def step(
        self, state: GibbsState, batch: ops.Batch, present: jax.Array | None = None
    ) -> GibbsState:
        return step(state, batch, present, self.revisits)

    def with_topics(self, state: GibbsState, topic_word: np.ndarray, tokens: int) -> GibbsState:
        """These topics are formed, so the gates are not held.

        Open gates and small shapes sustain each other for hundreds of sweeps: start past that.
        """
        given = {"topic_word": jnp.asarray(topic_word)}
        if state.local.units and state.i == 0 and not state.model.shape_function:
            given["topic_shape"] = jnp.full(len(topic_word), _SHAPE_GIVEN_TOPICS, jnp.float32)
            if "bias_1" in state.z:
                odds = _OPEN_GIVEN_TOPICS / max(
                    len(topic_word) - _OPEN_GIVEN_TOPICS, _OPEN_GIVEN_TOPICS
                )
                given["bias_1"] = jnp.full(len(topic_word), math.log(odds), jnp.float32)
        given = {
            name: x for name, x in given.items() if name in state.z and state.model.draws(name)
        }
        return state._replace(z=state.z | given, hold_until=jnp.int32(0))

    def document_intensity(self, state: GibbsState) -> jax.Array:
        return expected_intensity(state.model, state.model.derived(state.z), state.local)


class Gibbs(MCMCKernel):
    """The Gibbs sampler, for `numpyro.infer.MCMC`. Run it with `mcmc.run(key, corpus)`.

    The samples are the global sites. `extra_fields` may name "stats", a few label-free scalars,
    and "local", every document's variables.

    Args:
        model: A program from `ppl_topics.models`, or one whose trace is the same.
        hold_gates: Sweeps for which all gates stay open, so that topics form before they compete.
            The hold ends with warm-up at the latest.
        revisits: Times that a sweep redraws each token with θ and the gates integrated out. The
            default is 1 on a CPU and 0 on a GPU.
    """

    sample_field = "z"
    default_fields = ("z",)

    def __init__(
        self,
        model: Callable[..., Any],
        *,
        hold_gates: int = HOLD_GATES,
        revisits: int | None = None,
    ) -> None:
        self._model = model
        self._method = GibbsMethod(hold_gates, default_revisits() if revisits is None else revisits)

    @property
    def model(self) -> Callable[..., Any]:
        return self._model

    def init(
        self,
        rng_key: jax.Array,
        num_warmup: int,
        init_params: Params | None,
        model_args: tuple[Any, ...],
        model_kwargs: dict[str, Any],
    ) -> GibbsState:
        corpus = _corpus_argument(model_args, model_kwargs)
        model = recognise(self._model, corpus)
        check_method(model, self._method.name)
        name = CorpusName(corpus.fingerprint(model.context))

        def start(key: jax.Array, given: Params) -> GibbsState:
            state = self._method.init(key, model, corpus.counts.shape, num_warmup)
            return state._replace(z=_started_from(state.z, given), corpus=name)

        return (start if is_prng_key(rng_key) else jax.vmap(start))(rng_key, init_params or {})

    def sample(
        self, state: GibbsState, model_args: tuple[Any, ...], model_kwargs: dict[str, Any]
    ) -> GibbsState:
        corpus, name = _corpus_argument(model_args, model_kwargs), state.corpus
        if name is not None and name != corpus.fingerprint(state.model.context):
            raise InputError(
                "This state is from a run on another corpus, and holds that corpus's documents: "
                "set mcmc.post_warmup_state = None, and give its state.z as init_params."
            )
        batch = self._method.prepare(state.model, corpus)
        advance = partial(_advance, self._method, batch)
        state = state._replace(corpus=None)  # so that other corpora share the compiled step
        state = advance(state) if is_prng_key(state.rng_key) else jax.lax.map(advance, state)
        return state._replace(corpus=name)

    def get_diagnostics_str(self, state: GibbsState) -> str:
        return f"log probability per token: {np.mean(state.stats['token_log_prob']):.3f}"


@partial(jax.jit, static_argnames="method")
def _advance(method: GibbsMethod, batch: ops.Batch, state: GibbsState) -> GibbsState:
    return method.advance(state, batch)


def refusal(model: TopicModel, method: str) -> str:
    """Why that method cannot fit the model; empty if it can."""
    if method != "gibbs" and (model.upstream or any(customs_in(model))):
        return "only Gibbs takes a prior or a program of your own"
    if method != "sgnht" and not isinstance(model.gates, Conjugate):
        return "an RBM's normaliser depends on its weights, so they have no Gibbs conditional"
    if method != "gibbs" and not isinstance(model.gates, Differentiable):
        return "its gate prior does not provide for that"
    if unfit := [part for option in model.options if (part := option.refusal(method))]:
        return f"it does not support {' or '.join(unfit)}"
    return ""


def usable_methods(model: TopicModel) -> list[str]:
    """The first is the default."""
    if usable := [name for name in ("gibbs", "sgnht", "bcdf") if not refusal(model, name)]:
        return usable
    causes = "; and ".join(refusal(model, name) for name in ("gibbs", "sgnht"))
    raise InputError(f'No method can fit this model: {causes}. Use prior="sbn".')


def check_method(model: TopicModel, name: str) -> None:
    if cause := refusal(model, name):
        usable = " or ".join(f'method="{method}"' for method in usable_methods(model))
        raise InputError(f"{name} cannot fit this model: {cause}. Use {usable}.")


def _corpus_argument(args: tuple[Any, ...], kwargs: dict[str, Any] | None) -> Corpus:
    given = [*args, *(kwargs or {}).values()]
    if len(given) != 1 or isinstance(given[0], jax.core.Tracer):
        raise InputError(
            "Gibbs takes the corpus as its only argument, as in mcmc.run(key, corpus), and without "
            "jit_model_args."
        )
    return as_corpus(given[0])


def _started_from(params: Params, given: Params) -> Params:
    for name, value in given.items():
        expected = params[one_of("site in init_params", name, params)].shape
        if jnp.shape(value) != expected:
            raise InputError(f"init_params[{name!r}] has shape {jnp.shape(value)}, not {expected}.")
    return params | {name: jnp.asarray(value, jnp.float32) for name, value in given.items()}
