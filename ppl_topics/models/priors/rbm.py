"""An undirected prior over the gates: an RBM with two layers, a deep Boltzmann machine with more.

Only neighbouring layers are connected, so the whole stack is one RBM between the odd layers and
the even ones. That is the site "units": layers 1, 3, ... and then 2, 4, ...
"""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpyro
from jax.typing import ArrayLike

from ppl_topics import ops
from ppl_topics.distributions import RestrictedBoltzmann
from ppl_topics.models.hyperparameters import Params
from ppl_topics.models.priors.base import GatePrior, Units, only_present
from ppl_topics.models.priors.connections import (
    connection_sums,
    initial_connections,
    sample_bias,
    sample_weights,
)
from ppl_topics.models.tracing import Sites


@dataclass(frozen=True)
class BoltzmannMachine(GatePrior):
    layers: tuple[int, ...]

    normalised = False

    @property
    def _levels(self) -> range:
        return range(1, len(self.layers) + 1)

    def sample_parameters(self) -> Params:
        params: Params = {}
        for level in self._levels:
            params |= sample_bias(self.layers, level)
            if level < len(self.layers):
                params |= sample_weights(self.layers, level)
        return params

    def distribution(self, params: Params) -> RestrictedBoltzmann:
        def block(odd: int, even: int) -> jax.Array:
            if abs(odd - even) > 1:
                return jnp.zeros((self.layers[odd - 1], self.layers[even - 1]))
            return params[f"weights_{odd}"] if even > odd else params[f"weights_{even}"].T

        odds, evens = self._levels[::2], self._levels[1::2]
        return RestrictedBoltzmann(
            jnp.concatenate([params[f"bias_{level}"] for level in odds]),
            jnp.concatenate([params[f"bias_{level}"] for level in evens]),
            jnp.block([[block(odd, even) for even in evens] for odd in odds]),
        )

    def sample_gates(self, params: Params) -> ArrayLike:
        units = jnp.asarray(numpyro.sample("units", self.distribution(params)))
        return numpyro.deterministic("gates", units[..., : self.layers[0]])

    @staticmethod
    def from_trace(sites: Sites) -> "BoltzmannMachine":
        sizes = [sites.size("bias_1"), sites.size("bias_2")]
        while f"bias_{len(sizes) + 1}" in sites:
            sizes.append(sites.size(f"bias_{len(sizes) + 1}"))
        return BoltzmannMachine(tuple(sizes))

    def settings(self, topics: int) -> dict[str, Any]:
        return {"name": "dpfa", "layers": self.layers, "prior": "rbm"}

    def initial_parameters(self, key: jax.Array) -> Params:
        return initial_connections(key, self.layers)

    def logits(self, params: Params, units: Units, level: int = 1) -> jax.Array:
        logits = params[f"bias_{level}"]
        if level > 1:
            logits += ops.sum_active(units[level - 2], params[f"weights_{level - 1}"])
        if level < len(self.layers):
            logits += ops.sum_active(units[level], params[f"weights_{level}"].T)
        return logits

    def update_upper(
        self, key: jax.Array, streams: jax.Array, params: Params, units: Units
    ) -> tuple[Units, None]:
        keys = jax.random.split(key, len(self.layers) - 1)
        for level, layer_key in zip(self._levels[1:], keys, strict=True):
            layer = ops.bernoulli(layer_key, self.logits(params, units, level), streams)
            units = (*units[: level - 1], layer, *units[level:])
        return units, None

    def scores(self, params: Params, units: Units, present: jax.Array | None) -> Params:
        scores: Params = {}
        for level in self._levels:
            scores |= connection_sums(level, only_present(units[level - 1], present), units)
        return scores
