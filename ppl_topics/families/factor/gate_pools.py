"""Weighted draws from a gate prior: exact for a directed one, and by annealing for the RBM."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import pandas as pd
from numpyro import handlers

from ppl_topics import ops
from ppl_topics.models import TopicModel
from ppl_topics.models.hyperparameters import Params
from ppl_topics.models.priors import Units
from ppl_topics.models.priors.base import layer_site
from ppl_topics.samplers.ais import anneal, summarise

SIZE = 2048
_STEPS = 200
_FEWEST_EFFECTIVE = 32


class Pool(NamedTuple):
    units: Units
    log_weights: jax.Array  # their mean weight estimates the prior's normaliser


def for_draws(
    key: jax.Array, model: TopicModel, draws: Sequence[Params], effort: float
) -> list[Pool]:
    keys = jax.random.split(jax.random.fold_in(key, 2**31), len(draws))
    steps = math.ceil(effort * _STEPS)
    return [_pool(own, model, params, steps) for own, params in zip(keys, draws, strict=True)]


def table(pools: Sequence[Pool]) -> pd.DataFrame:
    estimate = summarise(np.stack([pool.log_weights for pool in pools]))
    columns = estimate._asdict() | {"flagged": estimate.ess < _FEWEST_EFFECTIVE}
    return pd.DataFrame(columns).rename_axis("draw")


@jax.jit
def _pool(key: jax.Array, model: TopicModel, params: Params, steps: int) -> Pool:
    if not model.gates.normalised:
        return _annealed(key, model.gates, params, steps)
    with (
        handlers.block(),
        handlers.trace() as sites,
        handlers.seed(rng_seed=key),
        numpyro.plate("document", SIZE),
    ):
        model.gates.sample_gates(params)
    levels = range(1, len(model.gates.layers) + 1)
    units = tuple(sites[layer_site(level)]["value"].astype(bool) for level in levels)
    return Pool(units, jnp.zeros(SIZE, jnp.float32))


def _annealed(key: jax.Array, prior: Any, params: Params, steps: int) -> Pool:
    """From independent units with their own biases, by raising the weights from zero."""
    streams, levels = ops.numbered_streams(SIZE), range(1, len(prior.layers) + 1)

    def advance(key: jax.Array, units: Units, step: jax.Array) -> tuple[Units, Any]:
        coupling = sum(
            (ops.sum_active(units[i], params[f"weights_{i}"].T) * units[i - 1]).sum(1)
            for i in levels[:-1]
        )
        beta = jnp.float32((step + 1) / steps)
        scaled = params | {f"weights_{i}": beta * params[f"weights_{i}"] for i in levels[:-1]}
        gate_key, upper_key = jax.random.split(key)
        gates = ops.bernoulli(gate_key, prior.logits(scaled, units), streams)
        units, _ = prior.update_upper(upper_key, streams, scaled, (gates, *units[1:]))
        return units, coupling / steps

    key, *keys = jax.random.split(key, 1 + len(levels))
    biases = [params[f"bias_{level}"] for level in levels]
    start = tuple(
        ops.bernoulli(own, jnp.tile(bias, (SIZE, 1)))
        for own, bias in zip(keys, biases, strict=True)
    )
    units, log_weights = anneal(key, start, advance, steps)
    return Pool(units, log_weights + jax.nn.softplus(jnp.concatenate(biases)).sum())
