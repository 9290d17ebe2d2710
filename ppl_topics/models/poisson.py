"""Poisson factor analysis with a prior over gates: PFA, NB-FTM and DPFA."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist

from ppl_topics.distributions.factors import BurstyPoissonFactors, PoissonFactors
from ppl_topics.models.base import TopicModel, read_smoothing
from ppl_topics.models.hyperparameters import (
    TINY,
    Hyperparameter,
    LearnedBeta,
    Params,
    sample_gamma,
)
from ppl_topics.models.priors.base import GatePrior, Stock
from ppl_topics.models.tracing import Sites, refuse, tidy

SHAPE_RATE = 1.0  # c0


@jax.tree_util.register_static
@dataclass(frozen=True)
class PoissonModel(TopicModel):
    topics: int
    gates: GatePrior
    scale: Hyperparameter | LearnedBeta
    smoothing: Hyperparameter
    shape_concentration: Hyperparameter  # γ0

    conditions_on_length = False

    def sample_globals(self, num_words: int) -> Params:
        concentration = sample_gamma("shape_concentration", self.shape_concentration)
        return {
            "topic_word": self._sample_topic_word(num_words),
            "topic_shape": self._sample_topic_shape(jnp.maximum(concentration, TINY), SHAPE_RATE),
            **self.gates.sample_parameters(),
            **self._sample_options(),
            **(self.scale.sample_parameters() if isinstance(self.scale, LearnedBeta) else {}),
        }

    def sample_locals(self, params: Params, lengths: Any) -> dist.Distribution:
        scale = self.scale_prior(params)
        if isinstance(scale, tuple):
            scale = numpyro.sample("scale", dist.Beta(*scale))[..., None]
        gates = self.gates.sample_gates(params)
        # A slab times its gate, because Gamma(shape * gate) is undefined for a closed gate.
        shapes = self.document_shapes(params, params.get("covariates"))
        slab = dist.Gamma(jnp.maximum(shapes, TINY), (1 - scale) / scale)
        marks = {"gate_prior": type(self.gates)}
        intensity = numpyro.sample("intensity", slab.to_event(1), infer=marks)
        if self.repeats:
            burstiness = self.repeats.sample_burstiness(params)
            return BurstyPoissonFactors(intensity * gates, params["topic_word"], burstiness)
        return PoissonFactors(intensity * gates, params["topic_word"])

    @staticmethod
    def from_trace(sites: Sites) -> "PoissonModel":
        gate_prior = sites["intensity"]["infer"].get("gate_prior")
        if gate_prior is None:
            refuse("intensity", "does not name its gate prior")
        if not issubclass(gate_prior, Stock):
            refuse("gates", "has a custom prior, so a model from pt.models.gated cannot be wrapped")
        return PoissonModel(
            sites.size("intensity"),
            gate_prior.from_trace(sites),
            _read_scale(sites),
            read_smoothing(sites),
            sites.prior("shape_concentration", dist.Gamma)
            if "shape_concentration" in sites
            else sites.constant("topic_shape", dist.Gamma, "concentration"),
        )

    def topic_shape(self, params: Params) -> jax.Array:
        return params["topic_shape"]

    def shape_prior(self) -> tuple[Hyperparameter, float]:
        return self.shape_concentration, SHAPE_RATE

    def settings(self) -> dict[str, Any]:
        return self.gates.settings(self.topics) | {
            "scale": "learned" if isinstance(self.scale, LearnedBeta) else self.scale,
            "smoothing": self.smoothing,
            "shape_concentration": self.shape_concentration,
            **self.option_settings(),
        }


def _read_scale(sites: Sites) -> Hyperparameter | LearnedBeta:
    if LearnedBeta.sites[0] in sites:
        return LearnedBeta()
    if "scale" in sites:
        return sites.prior("scale", dist.Beta)
    return tidy(1 / (1 + sites.constant("intensity", dist.Gamma, "rate")))
