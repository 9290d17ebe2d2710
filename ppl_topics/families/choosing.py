"""The methods by name."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

from ppl_topics.errors import one_of
from ppl_topics.families.registry import family_of
from ppl_topics.models import Model
from ppl_topics.runtime.method import Method


def choose_method(
    model: Model, name: str | None, options: Mapping[str, Any], others: Iterable[str] = ()
) -> Method:
    """`others` are further names that a misspelt option may have been meant for."""
    method: Any = family_of(model).method(name)
    known = [field.name for field in dataclasses.fields(method)]
    for option in options:
        one_of(f"{method.name} option", option, [*known, *others])
    # NumPy's numbers become Python's, which a saved file can hold.
    plain = {option: x.item() if hasattr(x, "item") else x for option, x in options.items()}
    return method(**plain)
