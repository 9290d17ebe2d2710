"""The methods by name."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

from ppl_topics.errors import one_of
from ppl_topics.inference.bcdf import BcdfMethod
from ppl_topics.inference.gibbs import GibbsMethod
from ppl_topics.inference.method import Method, check_method
from ppl_topics.inference.topic_sgnht import SgnhtMethod
from ppl_topics.models import TopicModel

METHODS: dict[str, Any] = {m.name: m for m in (GibbsMethod, SgnhtMethod, BcdfMethod)}


def choose_method(
    model: TopicModel, name: str | None, options: Mapping[str, Any], others: Iterable[str] = ()
) -> Method:
    """`others` are further names that a misspelt option may have been meant for."""
    name = one_of("method", model.gates.methods[0] if name is None else name, METHODS)
    check_method(model, name)
    known = [field.name for field in dataclasses.fields(METHODS[name])]
    for option in options:
        one_of(f"{name} option", option, [*known, *others])
    # NumPy's numbers become Python's, which a saved file can hold.
    plain = {option: x.item() if hasattr(x, "item") else x for option, x in options.items()}
    return METHODS[name](**plain)
