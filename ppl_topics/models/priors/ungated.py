"""No gates: every document may use every topic."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp

from ppl_topics.models.hyperparameters import Params
from ppl_topics.models.priors.base import GatePrior, Units
from ppl_topics.models.tracing import Sites


@dataclass(frozen=True)
class Ungated(GatePrior):
    layers: tuple[int, ...] = ()

    def sample_parameters(self) -> Params:
        return {}

    def sample_gates(self, params: Params) -> int:
        return 1

    @staticmethod
    def from_trace(sites: Sites) -> "Ungated":
        return Ungated()

    def settings(self, topics: int) -> dict[str, Any]:
        return {"name": "pfa", "topics": topics}

    def initial_parameters(self, key: jax.Array) -> Params:
        return {}

    def logits(self, params: Params, units: Units) -> jax.Array:
        return jnp.float32(jnp.inf)

    def moments(self, units: Units, auxiliary: None, present: jax.Array | None) -> tuple[()]:
        return ()

    def draw_parameters(self, key: jax.Array, params: Params, moments: tuple[()]) -> Params:
        return {}

    def scores(self, params: Params, units: Units, present: jax.Array | None) -> Params:
        return {}
