"""A gate prior that a user writes. `reports/own-prior.ipynb` is a worked example."""

import dataclasses
import json
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import jax

from ppl_topics.errors import InputError
from ppl_topics.models.hyperparameters import Params
from ppl_topics.models.priors.base import GatePrior, PyTree, Units

# A saved fit names its prior's class. The name is only looked up here, and never imported.
_DEFINED: dict[str, type["CustomPrior"]] = {}


class UndefinedPrior(InputError):
    """A saved fit needs a class that this session lacks, or has in another form."""


class CustomPrior(GatePrior):
    """The base of your own prior over gates, for `pt.models.gated`.

    Subclass it as a frozen dataclass. Its fields are `layers`, the number of topics and then the
    size of each binary layer above them, and any numbers, strings or tuples of those.

    The program: `sample_parameters`, whose sites name their axes in `infer={"dims": ...}`, and
    `sample_gates`, with the sites "gates", "units_2", ... The sampler: `initial_parameters`,
    `logits`, `moments`, `draw_parameters`, and `update_upper` if there are upper layers.

    The prior must treat all topics alike, because a fit renumbers them along each "topic" axis.
    """

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        _DEFINED[cls.__name__] = cls

    def moments(self, units: Units, auxiliary: PyTree, present: jax.Array | None) -> PyTree:
        """The sums over documents that `draw_parameters` needs."""
        return ()

    @abstractmethod
    def draw_parameters(self, key: jax.Array, params: Params, moments: PyTree) -> Params:
        """A Gibbs draw of every site of `sample_parameters`."""

    def settings(self, topics: int) -> dict[str, Any]:
        return {"name": "gated", "prior": {"class": type(self).__name__} | vars(self)}


def restore(saved: Mapping[str, Any]) -> CustomPrior:
    fields = {name: _frozen(value) for name, value in saved.items()}
    name = str(fields.pop("class", None))
    if name not in _DEFINED:
        raise UndefinedPrior(
            f"The model has a custom gate prior, {name!r}: define or import that class first."
        )
    try:
        return _DEFINED[name](**fields)
    except TypeError as error:
        raise UndefinedPrior(
            f"The class {name!r} does not take the saved fields ({error}): define it as it was."
        ) from error


def require_storable(prior: CustomPrior) -> None:
    """Refuse, before any sampling, a prior that its fit could not make again."""
    kind = type(prior)
    _DEFINED[kind.__name__] = kind  # a notebook may have defined several classes of this name
    try:
        hash(prior)
        saved = json.loads(json.dumps(prior.settings(0)["prior"]))
        same = dataclasses.is_dataclass(prior) and restore(saved) == prior
    except (TypeError, InputError):
        same = False
    if not same:
        raise InputError(
            f"{kind.__name__} must be a @dataclass(frozen=True) whose fields are Python numbers, "
            "strings or tuples of those, so that a fit can store it."
        )


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
