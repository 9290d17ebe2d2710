"""Draw corpora from a program, fit each with a shipped method, and rank the truth among draws."""

from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import numpy as np
from numpyro.infer import Predictive
from scipy import sparse

from ppl_topics import ops
from ppl_topics.errors import DivergenceError
from ppl_topics.families.factor.conditionals import draw_globals
from ppl_topics.families.factor.methods.gibbs import GibbsMethod, GibbsState
from ppl_topics.families.factor.sweep import sweep
from ppl_topics.models import TopicModel
from ppl_topics.runtime.batches import training_batch
from ppl_topics.runtime.method import Method
from reports.calibration import ranks
from reports.calibration.quantities import quantities

MOST_REPLICATIONS = 1000
INDEPENDENT = 0.1  # the most lag-1 autocorrelation that thinning should leave


class Design(NamedTuple):
    replications: int
    warmup: int
    stride: int  # thinning is a multiple of this
    most_thinning: int
    documents: int = 32
    words: int = 8
    length: int = 12  # for LDA; the other models draw their own
    seed: int = 0


@dataclass(frozen=True)
class BrokenGibbs(GibbsMethod):
    """The control: it counts each token twice when it draws the topics."""

    def step(self, state: GibbsState, batch: ops.Batch, present: None = None) -> GibbsState:
        key, sweep_key, global_key = jax.random.split(state.rng_key, 3)
        local, statistics = sweep(sweep_key, state.model, state.z, batch, state.local)
        doubled = statistics._replace(word_counts=2 * statistics.word_counts)
        params = draw_globals(global_key, state.model, state.z, doubled)
        return state._replace(z=params, local=local, rng_key=key)


def calibrate(model: TopicModel, method: Method, design: Design) -> dict[str, Any]:
    """Each quantity's histogram of ranks, with the thinning and the autocorrelation that it left.

    The chains go on until their draws, spread evenly over the whole run, are nearly independent.
    """
    sites = simulate(model, design.documents, design.words, design.length, design.seed)
    sites = {name: x[: design.replications] for name, x in sites.items()}
    counts, batches = sites["counts"], padded_batches(sites["counts"])
    keys = jax.random.split(jax.random.key(design.seed + 1), design.replications)
    states = _start(keys, model, method, design)
    filtering = method.filtering_steps(design.documents)
    states = _advance(states, batches, method, filtering + design.warmup)
    truth = quantities(model, {name: sites[name] for name in states.z}, counts)

    stored = []
    for multiple in range(1, design.most_thinning // design.stride + 1):
        for _ in range(ranks.DRAWS):
            states = _advance(states, batches, method, design.stride)
            stored.append(list(quantities(model, states.z, counts).values()))
        draws = np.stack(stored[multiple - 1 :: multiple], axis=1)
        if not np.isfinite(draws).all():
            raise DivergenceError(f"A chain of {method.name} is not finite: see its options.")
        if (left := max(map(ranks.autocorrelation, draws))) < INDEPENDENT:
            break

    rng = np.random.default_rng(design.seed)
    histograms = {
        name: ranks.histogram(ranks.ranks(true, drawn, rng))
        for (name, true), drawn in zip(truth.items(), draws, strict=True)
    }
    return {"ranks": histograms, "thinning": multiple * design.stride, "autocorrelation": left}


@cache
def simulate(
    model: TopicModel, documents: int, words: int, length: int, seed: int
) -> dict[str, np.ndarray]:
    """Every method gets the same corpora. Without `jit`, the models share compiled samplers."""
    forward = Predictive(model, num_samples=MOST_REPLICATIONS, parallel=True)
    sizes = {"num_documents": documents, "num_words": words, "lengths": length}
    return jax.device_get(forward(jax.random.key(seed), **sizes))


def padded_batches(corpora: np.ndarray) -> ops.Batch:
    """Stacked in one shape, so that one compilation serves all. No document reads the padding."""
    batches = [training_batch(sparse.csr_array(counts)) for counts in corpora]
    room = max(len(batch.words) for batch in batches)
    batches = [x._replace(words=np.pad(x.words, (0, room - len(x.words)))) for x in batches]
    return jax.device_put(jax.tree.map(lambda *parts: np.stack(parts), *batches))


@partial(jax.jit, static_argnames=("method", "design"))
def _start(keys: jax.Array, model: TopicModel, method: Method, design: Design) -> Any:
    shape = design.documents, design.words
    return jax.lax.map(lambda key: method.init(key, model, shape, design.warmup), keys)


@partial(jax.jit, static_argnames="method")
def _advance(states: Any, batches: ops.Batch, method: Method, steps: int) -> Any:
    def chain(state: Any, batch: ops.Batch) -> Any:
        return jax.lax.fori_loop(0, steps, lambda _, state: method.step(state, batch), state)

    return jax.lax.map(lambda pair: chain(*pair), (states, batches))
