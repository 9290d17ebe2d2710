"""The topic models, as NumPyro programs."""

from ppl_topics.models.base import TopicModel
from ppl_topics.models.constructors import (
    Model,
    dpfa,
    gated,
    lda,
    nb_ftm,
    nhdp,
    pfa,
    rsm,
)
from ppl_topics.models.priors.custom import CustomPrior

__all__ = [
    "CustomPrior",
    "Model",
    "TopicModel",
    "dpfa",
    "gated",
    "lda",
    "nb_ftm",
    "nhdp",
    "pfa",
    "rsm",
]
