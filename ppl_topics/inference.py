"""Kernels for `numpyro.infer.MCMC`, and the methods behind `fit`."""

# ArviZ registers NumPyro lazily. Importing a submodule first would then load that one twice.
import numpyro  # noqa: F401

from ppl_topics.families.factor.methods.gibbs import Gibbs
from ppl_topics.samplers.sgnht import SGNHT

__all__ = ["SGNHT", "Gibbs"]
