"""A hyperparameter with no stock prior: a distribution, a function of the corpus or an array."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro import handlers

from ppl_topics.errors import InputError

LACKS_CODE = (
    "This needs the model's own code, and a file never holds code: give the model again, as in "
    "pt.load(path, model=model)."
)
_KINDS = ("distribution", "function", "array")


class _Label(dict):
    """In settings, what stands for code. It prints as the code's name."""

    def __repr__(self) -> str:
        return str(*self.values())


@dataclass(frozen=True, eq=False, repr=False)
class Custom:
    argument: str
    kind: str
    label: str
    value: Any = None  # None in a fit, which keeps the code elsewhere or not at all
    drawn: Mapping[str, Any] = field(default_factory=dict)  # the sites of a function that has run

    @staticmethod
    def parse(argument: str, setting: Any) -> "Custom | None":
        """None for any other kind of setting."""
        if isinstance(setting, dist.Distribution):
            return Custom(argument, "distribution", _spelt(setting), setting)
        if isinstance(setting, np.ndarray | jax.Array):
            return Custom(argument, "array", f"{argument}_array", setting)
        if isinstance(setting, Mapping) and len(setting) == 1 and str(*setting) in _KINDS:
            return Custom(argument, str(*setting), str(*setting.values()))
        if callable(setting) and not isinstance(setting, type):
            return Custom(argument, "function", name_of(setting), setting)
        return None

    def __repr__(self) -> str:
        return self.label

    @property
    def is_distribution(self) -> bool:
        return self.kind == "distribution"

    def stripped(self) -> "Custom":
        return Custom(self.argument, self.kind, self.label)

    def resolved(self, corpus: Any) -> "Custom":
        """With a function's result in its place."""
        if self.value is None:
            raise InputError(LACKS_CODE)
        if self.kind != "function" or not callable(self.value):
            return self
        if corpus is None:
            raise InputError(f"{self.argument} is a function of the corpus: give the model one.")
        with handlers.trace() as sites:
            value = self.value(corpus)
        if value is None or isinstance(value, dist.Distribution):
            raise InputError(
                f"The function for {self.argument} must return an array, such as the result of "
                f"numpyro.sample; {self.label} returns {value!r}."
            )
        drawn = {name: site["value"] for name, site in sites.items()}
        return dataclasses.replace(self, value=value, drawn=drawn)

    def array(self, shape: tuple[int, ...], axes: str) -> jax.Array:
        """The value, which must broadcast to `shape`. It gains only the last axis."""
        value: Any = 1.0 if self.value is None else self.value
        value = jnp.asarray(value.to_numpy() if hasattr(value, "iloc") else value)
        self._require_fits(value.shape, shape, axes)
        return jnp.broadcast_to(value, (*value.shape[:-1], *shape[-1:])).astype(float)

    def site(self, name: str, shape: tuple[int, ...], dims: tuple[str, ...]) -> Any:
        """The value as a site of that name and shape, so that a fit keeps its draws."""
        prior, axes = self.value, ", ".join(dims)
        if prior is None:  # only its name and shape can be wanted
            prior = dist.ImproperUniform(dist.constraints.real, (), ())
        if isinstance(prior, dist.Distribution):
            self._require_fits(prior.shape(), shape, axes)
            batch = shape[: len(shape) - prior.event_dim]
            prior = prior.expand(batch).to_event(len(batch))
            return numpyro.sample(name, prior, infer={"dims": dims, "custom": True})
        if name not in self.drawn:
            return numpyro.deterministic(name, jnp.broadcast_to(self.array(shape, axes), shape))
        if self.drawn[name] is not prior or jnp.shape(prior) != shape:
            raise InputError(
                f"The site {name!r} must be what {self.label} returns, with the shape {shape}: "
                "give it another name."
            )
        return prior

    def _require_fits(self, found: tuple[int, ...], shape: tuple[int, ...], axes: str) -> None:
        pairs = zip(found[::-1], shape[::-1], strict=False)
        if len(found) > len(shape) or any(ours not in (1, theirs) for ours, theirs in pairs):
            raise InputError(
                f"{self.argument} has the shape {found}, and must broadcast to ({axes}), which is "
                f"{shape}."
            )


def setting(hyperparameter: Any) -> Any:
    """As `model.settings()` gives it."""
    if isinstance(hyperparameter, Custom):
        return _Label({hyperparameter.kind: hyperparameter.label})
    return hyperparameter


def customs_in(part: Any) -> Iterator[Custom]:
    """Those of a model, and of its gate prior."""
    for value in vars(part).values():
        if isinstance(value, Custom):
            yield value
        elif hasattr(value, "sample_gates"):
            yield from customs_in(value)


def with_customs(part: Any, change: Callable[[Custom], Custom]) -> Any:
    """The model, or gate prior, with each of its `customs_in` changed."""
    changed = {
        name: change(value) if isinstance(value, Custom) else with_customs(value, change)
        for name, value in vars(part).items()
        if isinstance(value, Custom) or (hasattr(value, "sample_gates") and any(customs_in(value)))
    }
    return dataclasses.replace(part, **changed) if changed else part


def name_of(code: Any) -> str:
    name = getattr(code, "__name__", type(code).__name__)
    return name if name.isidentifier() else "function"


def _spelt(prior: dist.Distribution) -> str:
    while isinstance(prior, dist.Independent | dist.ExpandedDistribution):
        prior = prior.base_dist
    values = ((name, vars(prior).get(name)) for name in prior.arg_constraints)
    parts = (f"{name}={x:g}" if isinstance(x, int | float) else f"{name}=..." for name, x in values)
    return f"dist.{type(prior).__name__}({', '.join(parts)})"
