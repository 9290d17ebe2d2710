"""Kernels for `numpyro.infer.MCMC`, and the methods behind `fit`."""

from ppl_topics.inference.gibbs import Gibbs
from ppl_topics.inference.sgnht import SGNHT

__all__ = ["SGNHT", "Gibbs"]
