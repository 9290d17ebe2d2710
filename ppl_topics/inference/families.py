"""Which family a model belongs to."""

from typing import Any

from ppl_topics.inference.factor_family import FactorFamily
from ppl_topics.inference.family import Family
from ppl_topics.inference.rsm.family import ReplicatedSoftmaxFamily
from ppl_topics.models.replicated_softmax import RSM


def family_of(model: Any) -> Family:
    return (ReplicatedSoftmaxFamily if isinstance(model, RSM) else FactorFamily)(model)
