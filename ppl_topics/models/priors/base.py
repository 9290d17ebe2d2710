"""The interface between a prior over gates and everything that uses one.

Every prior is a `GatePrior`. The protocols that it also meets decide which methods can fit it.
"""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Protocol, runtime_checkable

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from ppl_topics import ops
from ppl_topics.models.hyperparameters import Params
from ppl_topics.models.tracing import Sites

type Units = tuple[jax.Array, ...]  # a (documents, size) bool array for each layer; gates first
type PyTree = Any  # arrays, in a structure that only their prior reads


class GatePrior(ABC):
    """A prior over which topics each document may use. Subclasses are frozen dataclasses."""

    normalised: ClassVar[bool] = True  # if not, its `scores` leave out the normaliser's gradient

    layers: tuple[int, ...]

    @abstractmethod
    def sample_parameters(self) -> Params:
        """The program's global sites. Each names its axes in `infer={"dims": ...}`."""

    @abstractmethod
    def sample_gates(self, params: Params) -> ArrayLike:
        """The program's local sites, inside the plate of documents. Returns the gates."""

    @abstractmethod
    def settings(self, topics: int) -> dict[str, Any]:
        """The name and arguments of the constructor that makes a model with this prior."""

    @abstractmethod
    def initial_parameters(self, key: jax.Array) -> Params:
        """A chain's first value of each site that `sample_parameters` draws."""

    @abstractmethod
    def logits(self, params: Params, units: Units) -> jax.Array:
        """The gates' log odds given the other layers; it broadcasts to (documents, topics)."""

    def update_units(
        self, key: jax.Array, streams: jax.Array, params: Params, units: Units, evidence: jax.Array
    ) -> tuple[Units, PyTree]:
        """Redraw every layer. `evidence` is the words' log likelihood ratio for each open gate."""
        gate_key, upper_key = jax.random.split(key)
        gates = ops.bernoulli(gate_key, self.logits(params, units) + evidence, streams)
        return self.update_upper(upper_key, streams, params, (gates, *units[1:]))

    def update_upper(
        self, key: jax.Array, streams: jax.Array, params: Params, units: Units
    ) -> tuple[Units, PyTree]:
        """Redraw the layers above the gates. Also returns any auxiliary draws for `moments`."""
        return units, None


@runtime_checkable
class Conjugate(Protocol):
    """For Gibbs and BCDF."""

    def moments(self, units: Units, auxiliary: PyTree, present: jax.Array | None) -> PyTree:
        """The sums over documents that `draw_parameters` needs."""

    def draw_parameters(self, key: jax.Array, params: Params, moments: PyTree) -> Params:
        """A Gibbs draw of every site of `sample_parameters`."""


@runtime_checkable
class HasLikelihood(Conjugate, Protocol):
    """For NUTS, which samples the parameters if a user has changed their prior."""

    def log_likelihood(self, params: Params, moments: PyTree) -> jax.Array:
        """Its terms, given the `moments`."""


@runtime_checkable
class Differentiable(Protocol):
    """For SGNHT, which takes the gradient of the parameters' own prior from the program."""

    def scores(self, params: Params, units: Units, present: jax.Array | None) -> Params:
        """Σ_n ∇ log p(units_n), for each site that moves by its gradient, unconstrained."""


@runtime_checkable
class HasHyperparameters(Protocol):
    def draw_hyperparameters(self, key: jax.Array, params: Params) -> Params:
        """A Gibbs draw of the sites that depend on other globals only."""


@runtime_checkable
class Stock(Protocol):
    """Can be read back from a trace, so that a user may wrap its program."""

    @staticmethod
    def from_trace(sites: Sites) -> GatePrior:
        """The prior that would have made these sites. The caller checks that it would."""


def only_present(rows: jax.Array, present: jax.Array | None) -> jax.Array:
    """Zero the rows that only pad a batch to its size."""
    rows = rows.astype(jnp.float32)
    return rows if present is None else rows * present[:, None]


def layer_site(level: int) -> str:
    return "gates" if level == 1 else f"units_{level}"


def layer_dim(level: int) -> str:
    return "topic" if level == 1 else f"unit_{level}"


def layer_sizes(sites: Sites) -> tuple[int, ...]:
    sizes = [sites.size("gates")]
    while layer_site(len(sizes) + 1) in sites:
        sizes.append(sites.size(layer_site(len(sizes) + 1)))
    return tuple(sizes)
