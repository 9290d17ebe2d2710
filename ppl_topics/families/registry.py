"""Which family a model belongs to."""

from typing import Any

from ppl_topics.families.factor.family import FactorFamily
from ppl_topics.families.nhdp.family import NestedFamily
from ppl_topics.families.rsm.family import ReplicatedSoftmaxFamily
from ppl_topics.models.nested import NHDP
from ppl_topics.models.replicated_softmax import RSM
from ppl_topics.runtime.family import Family

_FAMILIES: dict[type, Any] = {RSM: ReplicatedSoftmaxFamily, NHDP: NestedFamily}


def family_of(model: Any) -> Family:
    own = (family for kind, family in _FAMILIES.items() if isinstance(model, kind))
    return next(own, FactorFamily)(model)
