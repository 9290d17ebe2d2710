"""Distributions that NumPyro lacks."""

from ppl_topics.distributions.boltzmann import RestrictedBoltzmann
from ppl_topics.distributions.factors import MultinomialFactors, PoissonFactors
from ppl_topics.distributions.replicated_softmax import ReplicatedSoftmax

__all__ = ["MultinomialFactors", "PoissonFactors", "ReplicatedSoftmax", "RestrictedBoltzmann"]
