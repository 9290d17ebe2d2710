"""What LDA and the Poisson models can take on: covariates, keywords and repeated words."""

from ppl_topics.models.options.base import Option
from ppl_topics.models.options.keywords import Keywords
from ppl_topics.models.options.prevalence import Prevalence
from ppl_topics.models.options.repeats import DirichletRepeats, PoissonRepeats, Repeats

__all__ = ["DirichletRepeats", "Keywords", "Option", "PoissonRepeats", "Prevalence", "Repeats"]
