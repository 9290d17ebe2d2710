"""A prior of your own over the gates: here all gates share one learned chance.

A `CustomPrior` is both a piece of the NumPyro program and a piece of the Gibbs sweep. `pt.fit`
checks its sites, their shapes, and that `logits` agrees with the program. It cannot see a wrong
conditional: reports/own-prior.ipynb shows how to test one.
"""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist

import ppl_topics as pt
from ppl_topics import ops


@dataclass(frozen=True)
class OneChance(pt.models.CustomPrior):
    layers: tuple[int]  # the number of topics

    def sample_parameters(self):
        return {"chance": numpyro.sample("chance", dist.Beta(1.0, 1.0), infer={"dims": ()})}

    def sample_gates(self, params):
        gates = dist.Bernoulli(logits=self.logits(params, ()))
        return numpyro.sample("gates", gates.to_event(1))

    def initial_parameters(self, key):
        return {"chance": jnp.float32(0.5)}

    def logits(self, params, units):
        return jnp.full(self.layers, jax.scipy.special.logit(params["chance"]))

    def moments(self, units, auxiliary, present):  # sums over documents, less a batch's padding
        counted = True if present is None else present[:, None]
        return jnp.stack([(units[0] & counted).sum(), (~units[0] & counted).sum()])

    def draw_parameters(self, key, params, moments):  # Beta(1 + open gates, 1 + shut gates)
        opened, shut = ops.log_gamma(key, 1.0 + moments)
        return {"chance": jnp.clip(jax.nn.sigmoid(opened - shut), 1e-6, 1 - 1e-6)}


corpus = pt.Corpus([[9, 7, 0, 0], [0, 0, 8, 6]] * 20, ["tax", "budget", "war", "peace"])
short = {"num_chains": 1, "num_warmup": 200, "num_samples": 50}
fit = pt.fit(pt.models.gated(OneChance((2,))), corpus, **short)
assert 0.4 < fit.idata["posterior"]["chance"].mean() < 0.7  # each document uses one topic of two
