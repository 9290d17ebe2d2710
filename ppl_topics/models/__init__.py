"""The topic models, as NumPyro programs."""

from ppl_topics.models.base import TopicModel
from ppl_topics.models.constructors import (
    FAMILIES,
    Model,
    dpfa,
    from_settings,
    lda,
    nb_ftm,
    pfa,
    rsm,
)

__all__ = [
    "FAMILIES",
    "Model",
    "TopicModel",
    "dpfa",
    "from_settings",
    "lda",
    "nb_ftm",
    "pfa",
    "rsm",
]
