"""Independent gates, each with its own probability: the prior of NB-FTM (Zhou and Carin 2015)."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jax.scipy.special import logit, xlog1py, xlogy
from jax.typing import ArrayLike

from ppl_topics import ops
from ppl_topics.models.custom import Custom, setting
from ppl_topics.models.hyperparameters import TINY, Pair, Params
from ppl_topics.models.priors.base import GatePrior, Units, layer_dim, layer_site, only_present
from ppl_topics.models.tracing import Sites

SITE = "probability"  # π
_BELOW_ONE = 1 - 2.0**-24


@dataclass(frozen=True)
class BetaBernoulli(GatePrior):
    layers: tuple[int]
    prior: Pair | Custom
    level: int = 1  # above 1 when it is the top of a belief net

    def sample_parameters(self) -> Params:
        if isinstance(self.prior, Custom):
            return {SITE: self.prior.site(SITE, self.layers, (layer_dim(self.level),))}
        beta = dist.Beta(*self.prior).expand(self.layers).to_event(1)
        return {SITE: numpyro.sample(SITE, beta, infer={"dims": (layer_dim(self.level),)})}

    def sample_gates(self, params: Params) -> ArrayLike:
        return numpyro.sample(layer_site(self.level), dist.Bernoulli(params[SITE]).to_event(1))

    @staticmethod
    def from_trace(sites: Sites) -> "BetaBernoulli":
        return BetaBernoulli((sites.size("gates"),), sites.prior(SITE, dist.Beta))

    def settings(self, topics: int) -> dict[str, Any]:
        return {"name": "nb_ftm", "topics": topics, "probability": setting(self.prior)}

    def initial_parameters(self, key: jax.Array) -> Params:
        return {SITE: jnp.full(self.layers, 0.5, jnp.float32)}

    def logits(self, params: Params, units: Units) -> jax.Array:
        return logit(params[SITE])

    def moments(self, units: Units, auxiliary: None, present: jax.Array | None) -> jax.Array:
        return jnp.stack([only_present(state, present).sum(0) for state in (units[0], ~units[0])])

    def draw_parameters(self, key: jax.Array, params: Params, moments: jax.Array) -> Params:
        log_on, log_off = ops.log_gamma(key, jnp.array(self.prior)[:, None] + moments)
        return {SITE: jnp.clip(jax.nn.sigmoid(log_on - log_off), TINY, _BELOW_ONE)}

    def log_likelihood(self, params: Params, moments: jax.Array) -> jax.Array:
        return xlogy(moments[0], params[SITE]) + xlog1py(moments[1], -params[SITE])

    def scores(self, params: Params, units: Units, present: jax.Array | None) -> Params:
        return {SITE: only_present(units[0] - params[SITE], present).sum(0)}
