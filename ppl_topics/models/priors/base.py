"""The interface between a prior over gates and everything that uses one."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import jax
import jax.numpy as jnp

from ppl_topics import ops
from ppl_topics.models.hyperparameters import Params
from ppl_topics.models.tracing import Sites

EVERY_METHOD = ("gibbs", "sgnht", "bcdf")

type Units = tuple[jax.Array, ...]  # a (documents, size) bool array for each layer; gates first


class GatePrior(ABC):
    """A prior over which topics each document may use. Subclasses are frozen dataclasses."""

    methods: ClassVar[tuple[str, ...]] = ("gibbs",)  # the first is the default
    refusal: ClassVar[str] = "its gate prior does not provide for that"  # why not other methods
    normalised: ClassVar[bool] = True  # if not, `scores` leaves out the normaliser's gradient

    layers: tuple[int, ...]

    # The piece of the NumPyro program.

    @abstractmethod
    def sample_parameters(self) -> Params:
        """The global sites. Each names its axes in `infer={"dims": ...}`."""

    @abstractmethod
    def sample_gates(self, params: Params) -> Any:
        """The local sites, inside the plate of documents. Returns the gates."""

    @staticmethod
    @abstractmethod
    def from_trace(sites: Sites) -> "GatePrior":
        """The prior that would have made these sites. The caller checks that it would."""

    @abstractmethod
    def settings(self, topics: int) -> dict[str, Any]:
        """The name and arguments of the constructor that makes a model with this prior."""

    # The piece of the document sweep.

    @abstractmethod
    def initial_parameters(self, key: jax.Array) -> Params:
        """A chain's first value of each site that `sample_parameters` draws."""

    @abstractmethod
    def logits(self, params: Params, units: Units) -> jax.Array:
        """The gates' log odds given the other layers; it broadcasts to (documents, topics)."""

    def update_units(
        self, key: jax.Array, streams: jax.Array, params: Params, units: Units, evidence: jax.Array
    ) -> tuple[Units, Any]:
        """Redraw every layer. `evidence` is the words' log likelihood ratio for each open gate."""
        gate_key, upper_key = jax.random.split(key)
        gates = ops.bernoulli(gate_key, self.logits(params, units) + evidence, streams)
        return self.update_upper(upper_key, streams, params, (gates, *units[1:]))

    def update_upper(
        self, key: jax.Array, streams: jax.Array, params: Params, units: Units
    ) -> tuple[Units, Any]:
        """Redraw the layers above the gates. Also returns any auxiliary draws for `moments`."""
        return units, None

    def moments(self, units: Units, auxiliary: Any, present: jax.Array | None) -> Any:
        """The sums over documents that `draw_parameters` needs."""
        return ()

    def scores(self, params: Params, units: Units, present: jax.Array | None) -> Params:
        """Σ_n ∇ log p(units_n), for each site that moves by its gradient, unconstrained."""
        return {}

    # The piece of the global update.

    def draw_parameters(self, key: jax.Array, params: Params, moments: Any) -> Params:
        """A Gibbs draw of this prior's parameters."""
        raise NotImplementedError

    def prior_gradient(self, params: Params) -> Params:
        """∇ log p(parameters) for the sites in `scores`, unconstrained, with the Jacobian."""
        return {}

    def draw_hyperparameters(self, key: jax.Array, params: Params) -> Params:
        """A Gibbs draw of the sites that depend on other globals only."""
        return {}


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
