"""A hyperparameter is a number, which fixes it, the two parameters of its prior, or `Custom`."""

import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jax.typing import ArrayLike

from ppl_topics.errors import InputError
from ppl_topics.models.custom import Custom

type Pair = tuple[float, float]
type Hyperparameter = float | Pair
type Setting = float | str | Sequence[float] | dist.Distribution | Callable[..., Any] | ArrayLike
type Params = dict[str, Any]

MILD_GAMMA: Pair = (1.0, 1.0)
PRIOR_PARAMETERS: dict[Any, tuple[str, str]] = {
    dist.Gamma: ("concentration", "rate"),
    dist.Beta: ("concentration1", "concentration0"),
}

# Positive draws are kept above this, so that they stay inside their support in float32.
TINY = 1e-30
_SMALLEST, _LARGEST = 1e-6, 1e6


@dataclass(frozen=True)
class LearnedBeta:
    """The prior of `scale` by default: a Beta(a, b) whose a and b are learned."""

    each: Pair = (2.0, 0.02)  # the Gamma prior of a, and of b

    sites = ("scale_a", "scale_b")

    def sample_parameters(self) -> Params:
        return {name: sample_scalar(name, self.each) for name in self.sites}

    def initial_parameters(self) -> Params:
        return dict.fromkeys(self.sites, jnp.float32(3))


def _is_usable(value: object, largest: float = _LARGEST) -> bool:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        return False
    return math.isfinite(value) and _SMALLEST <= float(value) <= largest


def parse(
    name: str,
    setting: Any,
    named: Mapping[str, Any],
    *,
    family: type = dist.Gamma,
    fixed_up_to: float | None = _LARGEST,
) -> Any:
    """A user's setting. A pair stands for a prior of that `family`, which has a stock draw.

    `fixed_up_to=None` allows only a prior.
    """
    if type(setting) is family:
        pair = [getattr(setting, parameter) for parameter in PRIOR_PARAMETERS[family]]
        setting = pair if all(map(_is_usable, pair)) else setting
    if custom := Custom.parse(name, setting):
        return custom
    if isinstance(setting, str):
        if setting in named:
            return named[setting]
    elif isinstance(setting, Sequence):
        if len(setting) == 2 and all(map(_is_usable, setting)):
            return float(setting[0]), float(setting[1])
    elif fixed_up_to is not None and _is_usable(setting, fixed_up_to):
        return float(setting)
    fixed = f"a number from {_SMALLEST:g} to {fixed_up_to:g} to fix it, " if fixed_up_to else ""
    raise InputError(
        f"{name} must be {', '.join(map(repr, named))}, {fixed}the two positive parameters of "
        f"its prior, a NumPyro distribution or a function; it is {setting!r}."
    )


def fixed(name: str, setting: Any) -> float:
    """A user's setting of a hyperparameter that cannot be learned."""
    if not _is_usable(setting):
        raise InputError(
            f"{name} must be a number from {_SMALLEST:g} to {_LARGEST:g}; it is {setting!r}."
        )
    return float(setting)


def sample_scalar(name: str, hyperparameter: Hyperparameter | Custom) -> Any:
    if isinstance(hyperparameter, Custom):
        return hyperparameter.site(name, (), ())
    if isinstance(hyperparameter, tuple):
        return numpyro.sample(name, dist.Gamma(*hyperparameter))
    return hyperparameter
