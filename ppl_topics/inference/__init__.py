"""Kernels for `numpyro.infer.MCMC`, and the methods behind `fit`."""

from ppl_topics.inference.gibbs import Gibbs

__all__ = ["Gibbs"]
