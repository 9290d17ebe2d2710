"""The one list of families, and so of models and their methods."""

import dataclasses
import inspect
from collections.abc import Iterable, Mapping
from typing import Any

from ppl_topics.errors import InputError, one_of, whole_number
from ppl_topics.families.factor.family import FactorFamily
from ppl_topics.families.nhdp.family import NestedFamily
from ppl_topics.families.rsm.family import ReplicatedSoftmaxFamily
from ppl_topics.models import Model
from ppl_topics.models.constructors import refuse_options
from ppl_topics.runtime.family import Constructor, Family
from ppl_topics.runtime.method import Method

FAMILIES: list[type[Family]] = [FactorFamily, ReplicatedSoftmaxFamily, NestedFamily]


def family_of(model: object) -> Family:
    """Any other program goes to the first family, which reads it from its trace or refuses it."""
    return next((x for x in FAMILIES if isinstance(model, x.program)), FAMILIES[0])(model)


def is_model(value: object) -> bool:
    return any(isinstance(value, family.program) for family in FAMILIES)


def constructors() -> dict[str, Constructor]:
    return {x.make.__name__: x for family in FAMILIES for x in family.constructors}


def constructor_of(settings: Mapping[str, Any]) -> Constructor:
    known = constructors()
    if "name" not in settings:
        raise InputError(f"The model needs a name: one of {', '.join(known)}.")
    return known[one_of("model", str(settings["name"]).replace("-", "_"), known)]


def from_settings(settings: Mapping[str, Any]) -> Model:
    """The model for a constructor's `name` and its arguments, as `model.settings()` gives."""
    make = constructor_of(settings).make
    arguments = {name: value for name, value in settings.items() if name != "name"}
    parameters = inspect.signature(make).parameters
    refuse_options(make.__name__, arguments.keys() - parameters.keys())
    for argument in arguments:
        one_of(f"{make.__name__} setting", argument, parameters)
    for name, parameter in parameters.items():
        if parameter.default is parameter.empty and name not in arguments:
            raise InputError(f"The model {make.__name__} needs the setting {name!r}.")
    return make(**arguments)


def with_topics(settings: Mapping[str, Any], topics: int) -> dict[str, Any]:
    """The settings with that many topics. Upper layers are kept if they were given."""
    topics, found = whole_number("The number of topics", topics), constructor_of(settings)
    if found.sizes == "topics":
        return {**settings, "topics": topics}
    default = [topics, *(max(int(topics * share), 1) for share in found.upper_shares)]
    layers = settings.get(found.sizes, default)
    upper = layers[1:] if isinstance(layers, list | tuple) else []
    return {**settings, found.sizes: [topics, *upper]}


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
