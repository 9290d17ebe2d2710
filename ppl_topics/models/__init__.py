"""The topic models, as NumPyro programs."""

from ppl_topics.models.base import TopicModel
from ppl_topics.models.constructors import (
    FAMILIES,
    MODEL_TYPES,
    Model,
    dpfa,
    from_settings,
    gated,
    lda,
    nb_ftm,
    nhdp,
    pfa,
    rsm,
)
from ppl_topics.models.priors.custom import CustomPrior

__all__ = [
    "FAMILIES",
    "MODEL_TYPES",
    "CustomPrior",
    "Model",
    "TopicModel",
    "dpfa",
    "from_settings",
    "gated",
    "lda",
    "nb_ftm",
    "nhdp",
    "pfa",
    "rsm",
]
