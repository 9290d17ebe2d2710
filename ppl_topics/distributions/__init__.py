"""Distributions that NumPyro lacks."""

from ppl_topics.distributions.boltzmann import RestrictedBoltzmann
from ppl_topics.distributions.factors import MultinomialFactors, PoissonFactors

__all__ = ["MultinomialFactors", "PoissonFactors", "RestrictedBoltzmann"]
