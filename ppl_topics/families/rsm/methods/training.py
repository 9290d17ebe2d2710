"""Point estimates by Adam: from length-tempered persistent chains, or by contrastive divergence."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ppl_topics.corpus import Corpus, CorpusStore
from ppl_topics.errors import InputError, positive_number, whole_number
from ppl_topics.families.rsm import minibatches
from ppl_topics.families.rsm.methods import gradient, ladder, pools
from ppl_topics.families.rsm.methods.contrastive import reconstruct
from ppl_topics.families.rsm.minibatches import DenseBatch, TrainingSet
from ppl_topics.models.hyperparameters import Params
from ppl_topics.models.replicated_softmax import RSM
from ppl_topics.runtime.feeds import Feed
from ppl_topics.runtime.method import Estimate, Lengths, Method

STUCK = 0.002  # a unit that is on, or off, in fewer of the documents than this
_INITIAL_SCALE = 0.01
_MEMORY = 50  # updates over which a unit's activity is averaged


class TrainingState(NamedTuple):
    z: Params
    prevalence: jax.Array  # the share of recent documents in which each unit is on
    stats: dict[str, jax.Array]
    adam: Any
    chains: ladder.Chains
    i: jax.Array
    num_warmup: jax.Array
    num_samples: jax.Array
    rng_key: jax.Array
    model: RSM  # static
    dynamics: Any = None  # for SGNHT


def _adam() -> Any:
    import optax  # slow to import, and only training needs it

    return optax.scale_by_adam()


def is_stuck(prevalence: Any) -> Any:
    return (prevalence < STUCK) | (prevalence > 1 - STUCK)


@partial(jax.jit, static_argnames=("num_words", "chains", "stats"))
def _init(
    key: jax.Array, model: RSM, num_words: int, chains: tuple[int, int, int], stats: tuple[str, ...]
) -> TrainingState:
    priors = model.priors(num_words)
    key, chain_key, *keys = jax.random.split(key, 2 + len(priors))
    params = {
        name: _INITIAL_SCALE * (len(axes) > 1) * jax.random.normal(site_key, (*axes.values(),), "f")
        for site_key, (name, (_, axes)) in zip(keys, priors.items(), strict=True)
    }
    return TrainingState(
        params,
        jnp.full(model.topics, 0.5, jnp.float32),
        dict.fromkeys(("stuck_units", "active_units", *stats), jnp.float32(0)),
        _adam().init(params),
        ladder.start(chain_key, model, *chains),
        i=jnp.int32(0),
        num_warmup=jnp.int32(0),
        num_samples=jnp.int32(1),
        rng_key=key,
        model=model,
    )


@dataclass(frozen=True)
class Training(Method):
    """The learning rate holds through `num_warmup` updates, then falls to 0 over `num_samples`."""

    batch_size: int = 100
    learning_rate: float = 2e-3
    label_weight: float = 0.0

    unit = "updates"
    estimate: ClassVar[Estimate] = "point"
    divergence_advice = "Lower learning_rate."

    def __post_init__(self) -> None:
        whole_number("batch_size", self.batch_size)
        positive_number("learning_rate", self.learning_rate)
        if self.label_weight != 0:
            positive_number("label_weight, unless it is 0,", self.label_weight)

    @abstractmethod
    def model_statistics(
        self, key: jax.Array, state: TrainingState, documents: TrainingSet, batch: DenseBatch
    ) -> tuple[Params, TrainingState]:
        """An estimate of the gradient of the batch's Σ log Z."""

    def persistent(self) -> tuple[tuple[int, int, int], tuple[str, ...]]:
        """The numbers of ladders, rungs and scouts, and the names of their statistics."""
        return (0, 0, 0), ()

    def prepare(self, model: Any, corpus: Corpus) -> TrainingSet:
        return minibatches.prepare(model, corpus)

    def streams(self, store: CorpusStore) -> bool:
        return pools.pool_size(store, self.batch_size) < len(store)

    def feed(self, model: Any, store: CorpusStore, seed: int) -> Feed:
        return pools.PoolFeed(model, store, self.batch_size, seed)

    def init(self, key: jax.Array, model: Any, shape: tuple[int, int], num_warmup: int) -> Any:
        if self.label_weight and not model.label:
            raise InputError("This model has no label for label_weight to act on: leave it out.")
        state = _init(key, model, shape[1], *self.persistent())
        return state._replace(num_warmup=jnp.int32(num_warmup))

    def init_from_data(self, state: Any, data: TrainingSet, num_samples: int) -> Any:
        params = state.z | {"word_bias": jnp.log(data.frequencies)}
        return state._replace(z=params, num_samples=jnp.int32(num_samples))

    def gradient(self, state: TrainingState, data: TrainingSet) -> tuple[Params, TrainingState]:
        """The log posterior's, and the state with everything but its parameters moved on."""
        key, batch_key, model_key, stack_key = jax.random.split(state.rng_key, 4)
        batch = minibatches.draw_minibatch(batch_key, data, self.batch_size, state.i)
        expected, state = self.model_statistics(model_key, state, data, batch)
        ascent, activity = gradient.posterior_gradient(
            stack_key, state.model, state.z, data, batch, expected, self.label_weight
        )
        rate = jnp.maximum(1 / (state.i + 1), 1 / _MEMORY).astype(jnp.float32)
        prevalence = state.prevalence + rate * (activity - state.prevalence)
        stuck = is_stuck(prevalence).sum(dtype=jnp.float32)
        stats = state.stats | {"stuck_units": stuck, "active_units": activity.sum()}
        moved = state._replace(prevalence=prevalence, stats=stats, i=state.i + 1, rng_key=key)
        return ascent, moved

    def step(self, state: TrainingState, batch: Any) -> TrainingState:
        left = (state.num_warmup + state.num_samples - state.i) / state.num_samples
        rate = self.learning_rate * jnp.clip(left, 0, 1).astype(jnp.float32)
        ascent, state = self.gradient(state, batch)
        centre = state.prevalence, batch.frequencies
        direction, adam = _adam().update(gradient.centre(ascent, *centre), state.adam)
        direction = gradient.uncentre(direction, *centre)
        params = jax.tree.map(lambda x, change: x + rate * change, state.z, direction)
        return state._replace(z=params, adam=adam)

    def documents_per_step(self, num_documents: int) -> int:
        return min(self.batch_size, num_documents)

    def scratch_rows(self, num_documents: int) -> int:
        ladders, rungs, scouts = self.persistent()[0]
        return self.documents_per_step(num_documents) + ladders * (rungs + scouts)

    def problems(self, state: Any, traces: dict[str, np.ndarray]) -> list[str]:
        if not (stuck := int(traces["stuck_units"][:, -1].max())):
            return []
        return [
            f"{stuck} hidden units are stuck, on or off in nearly every document; topics() marks "
            "them. They carry no information: use fewer units, or a lower learning_rate."
        ]


@dataclass(frozen=True)
class Tempered(Training):
    rungs: int = 32
    ladders: int = 2
    sweeps: int = 1
    barrier: float = 1e-3
    scouts: int = 8  # for each ladder

    name = "tempered"
    lengths = Lengths(chains=1, warmup=3000, samples=3000)

    def __post_init__(self) -> None:
        super().__post_init__()
        whole_number("rungs", self.rungs, minimum=2)
        whole_number("ladders", self.ladders)
        whole_number("sweeps", self.sweeps)
        whole_number("scouts", self.scouts, minimum=0)
        if self.barrier != 0:
            positive_number("barrier, unless it is 0,", self.barrier)

    def persistent(self) -> tuple[tuple[int, int, int], tuple[str, ...]]:
        return (self.ladders, self.rungs, self.scouts), ("swap_rate",)

    def model_statistics(
        self, key: jax.Array, state: TrainingState, documents: TrainingSet, batch: DenseBatch
    ) -> tuple[Params, TrainingState]:
        settings = ladder.Settings(self.rungs, self.sweeps, self.barrier)
        statistics, chains, swap_rate = ladder.model_statistics(
            key, state.model, state.z, state.chains, documents, batch, settings, state.i
        )
        stats = state.stats | {"swap_rate": swap_rate}
        return statistics, state._replace(chains=chains, stats=stats)

    def approximation(self) -> str:
        return "A point estimate, by stochastic gradient ascent: it has no posterior uncertainty."


@dataclass(frozen=True)
class ContrastiveDivergence(Training):
    """The number of Gibbs steps rises evenly from 1 to `gibbs_steps` over the run."""

    gibbs_steps: int = 5

    name = "cd"
    lengths = Lengths(chains=1, warmup=1500, samples=1500)

    def __post_init__(self) -> None:
        super().__post_init__()
        whole_number("gibbs_steps", self.gibbs_steps)

    def model_statistics(
        self, key: jax.Array, state: TrainingState, documents: TrainingSet, batch: DenseBatch
    ) -> tuple[Params, TrainingState]:
        steps = 1 + self.gibbs_steps * state.i // (state.num_warmup + state.num_samples)
        echo = reconstruct(key, state.model, state.z, documents, batch, steps)
        return gradient.data_statistics(state.model, state.z, echo), state

    def approximation(self) -> str:
        return (
            "A point estimate by contrastive divergence, which follows a biased gradient: it has "
            "no posterior uncertainty, and its whole-document likelihood can be poor."
        )
