"""The topic models, as NumPyro programs."""

from ppl_topics.models.base import TopicModel
from ppl_topics.models.constructors import FAMILIES, dpfa, from_settings, lda, nb_ftm, pfa

__all__ = ["FAMILIES", "TopicModel", "dpfa", "from_settings", "lda", "nb_ftm", "pfa"]
