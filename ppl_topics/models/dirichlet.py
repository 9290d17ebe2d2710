"""Latent Dirichlet allocation (Blei, Ng and Jordan 2003)."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist

from ppl_topics.distributions.factors import BurstyMultinomialFactors, MultinomialFactors
from ppl_topics.models.base import TopicModel, read_smoothing
from ppl_topics.models.custom import Custom, setting
from ppl_topics.models.hyperparameters import TINY, Hyperparameter, Params
from ppl_topics.models.priors import Ungated
from ppl_topics.models.tracing import Sites


@jax.tree_util.register_static
@dataclass(frozen=True)
class LDA(TopicModel):
    topics: int
    alpha: Hyperparameter | Custom
    smoothing: Hyperparameter | Custom

    conditions_on_length = True
    shape_site = "proportions"
    gates = Ungated()
    scale = 0.5  # proportions are normalised intensities, so any scale will do

    def _sample_globals(self, num_words: int) -> Params:
        params = {"topic_word": self._sample_topic_word(num_words)}
        return params | self._sample_given_shape() | self._sample_options()

    def sample_locals(self, params: Params, lengths: Any) -> dist.Distribution:
        shapes = self.document_shapes(params, params.get("covariates"))
        proportions = numpyro.sample("proportions", dist.Dirichlet(jnp.maximum(shapes, TINY)))
        if self.repeats:
            burstiness = self.repeats.sample_burstiness(params)
            return BurstyMultinomialFactors(lengths, proportions, params["topic_word"], burstiness)
        return MultinomialFactors(lengths, proportions, params["topic_word"])

    @staticmethod
    def from_trace(sites: Sites) -> "LDA":
        return LDA(
            sites.size("proportions"),
            sites.prior("topic_shape", dist.Gamma)
            if "topic_shape" in sites
            else sites.constant("proportions", dist.Dirichlet, "concentration"),
            read_smoothing(sites),
        )

    @property
    def shape_setting(self) -> Hyperparameter | Custom:
        return self.alpha

    def shape_prior(self) -> tuple[Hyperparameter, float] | None:
        return self.alpha if isinstance(self.alpha, tuple) else None

    def settings(self) -> dict[str, Any]:
        return {
            "name": "lda",
            "topics": self.topics,
            "alpha": setting(self.alpha),
            "smoothing": setting(self.smoothing),
            **self.option_settings(),
        }
