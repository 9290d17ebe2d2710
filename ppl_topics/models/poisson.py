"""Poisson factor analysis with a prior over gates: PFA, NB-FTM and DPFA."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist

from ppl_topics.distributions.factors import BurstyPoissonFactors, PoissonFactors
from ppl_topics.models.base import TopicModel, read_smoothing
from ppl_topics.models.custom import Custom, setting
from ppl_topics.models.hyperparameters import (
    MILD_GAMMA,
    TINY,
    Hyperparameter,
    LearnedBeta,
    Params,
    sample_scalar,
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
    smoothing: Hyperparameter | Custom
    shape_concentration: Hyperparameter | Custom  # γ0
    shapes: Hyperparameter | Custom | None = None  # r, in place of its Gamma(γ0, c0) prior

    conditions_on_length = False
    shape_site = "intensity"

    def _sample_globals(self, num_words: int) -> Params:
        if self.shapes is None:
            concentration = sample_scalar("shape_concentration", self.shape_concentration)
        params = {"topic_word": self._sample_topic_word(num_words)}
        if self.shapes is None:
            concentration = jnp.maximum(concentration, TINY)
            params["topic_shape"] = self._sample_topic_shape(concentration, SHAPE_RATE)
        params |= (
            self._sample_given_shape() | self.gates.sample_parameters() | self._sample_options()
        )
        return params | (
            self.scale.sample_parameters() if isinstance(self.scale, LearnedBeta) else {}
        )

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
            refuse("gates", "has a prior that cannot be read from a trace")
        return PoissonModel(
            sites.size("intensity"),
            gate_prior.from_trace(sites),
            _read_scale(sites),
            read_smoothing(sites),
            *_read_shapes(sites),
        )

    @property
    def shape_setting(self) -> Hyperparameter | Custom | None:
        return self.shapes

    def shape_prior(self) -> tuple[Hyperparameter | Custom, float] | None:
        if self.shapes is None:
            return self.shape_concentration, SHAPE_RATE
        return self.shapes if isinstance(self.shapes, tuple) else None

    def settings(self) -> dict[str, Any]:
        shapes = {"shape_concentration": setting(self.shape_concentration)}
        shapes = shapes if self.shapes is None else {"topic_shape": setting(self.shapes)}
        return self.gates.settings(self.topics) | {
            "scale": "learned" if isinstance(self.scale, LearnedBeta) else self.scale,
            "smoothing": setting(self.smoothing),
            **shapes,
            **self.option_settings(),
        }


def _read_shapes(sites: Sites) -> tuple[Hyperparameter, Hyperparameter | None]:
    if "shape_concentration" in sites:
        return sites.prior("shape_concentration", dist.Gamma), None
    if "topic_shape" in sites:
        prior = sites.prior("topic_shape", dist.Gamma)
        return (prior[0], None) if prior[1] == SHAPE_RATE else (MILD_GAMMA, prior)
    return MILD_GAMMA, sites.constant("intensity", dist.Gamma, "concentration")


def _read_scale(sites: Sites) -> Hyperparameter | LearnedBeta:
    if LearnedBeta.sites[0] in sites:
        return LearnedBeta()
    if "scale" in sites:
        return sites.prior("scale", dist.Beta)
    return tidy(1 / (1 + sites.constant("intensity", dist.Gamma, "rate")))
