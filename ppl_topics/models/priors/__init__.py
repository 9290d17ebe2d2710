"""Priors over the gates of a Poisson factor model."""

from ppl_topics.models.priors.base import GatePrior, Units
from ppl_topics.models.priors.beta_bernoulli import BetaBernoulli
from ppl_topics.models.priors.rbm import BoltzmannMachine
from ppl_topics.models.priors.sbn import BeliefNet
from ppl_topics.models.priors.ungated import Ungated

__all__ = ["BeliefNet", "BetaBernoulli", "BoltzmannMachine", "GatePrior", "Ungated", "Units"]
