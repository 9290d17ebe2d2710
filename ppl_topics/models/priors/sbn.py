"""A sigmoid belief net over the gates (Gan, Chen, Henao, Carlson and Carin 2015).

Layer l has logits ψ = weights_l · (layer l + 1) + bias_l. Pólya-Gamma variables ω make each layer
a Gaussian regression on the one above; the top layer is a regression on the intercept alone.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jax.scipy.linalg import solve_triangular

from ppl_topics import ops
from ppl_topics.errors import InputError
from ppl_topics.models.custom import Custom, setting
from ppl_topics.models.hyperparameters import Params
from ppl_topics.models.priors import beta_bernoulli
from ppl_topics.models.priors.base import (
    GatePrior,
    Units,
    layer_dim,
    layer_site,
    layer_sizes,
    only_present,
)
from ppl_topics.models.priors.beta_bernoulli import BetaBernoulli
from ppl_topics.models.priors.connections import (
    connection_sums,
    initial_connections,
    sample_bias,
    sample_weights,
)
from ppl_topics.models.tracing import Sites
from ppl_topics.ops import sharding

PRECISION_SHAPE, PRECISION_RATE = 1.1, 0.01  # of τ, which makes the weights Student-t

# For each level whose layer above is visited only in part, the units of that layer to visit.
type Part = Mapping[int, jax.Array]
WHOLE: Part = {}
PART_WIDTH = 64  # units of a layer in one visit, since their weights' cost grows as the cube
LARGE_NET_EVERY = 4  # sweeps between the visits to a net that costs more than all the tokens


class Regression(NamedTuple):
    gram: jax.Array  # (units, inputs, inputs): A
    cross: jax.Array  # (units, inputs): b


@dataclass(frozen=True)
class BeliefNet(GatePrior):
    layers: tuple[int, ...]
    student_t: bool = False
    top: BetaBernoulli | None = None  # in place of the top layer's bias
    weights: Custom | None = None

    @property
    def _regressions(self) -> range:
        return range(1, len(self.layers) + (self.top is None))

    @property
    def wide(self) -> bool:
        return max(self.layers[1:], default=0) > PART_WIDTH

    def sample_parameters(self) -> Params:
        params = self.top.sample_parameters() if self.top else {}
        for level in self._regressions:
            params |= sample_bias(self.layers, level)
            if level < len(self.layers) and self.weights:
                params[f"weights_{level}"] = self._custom_weights(self.weights, level)
            elif level < len(self.layers):
                precision = self._sample_precision(level) if self.student_t else 1.0
                params |= sample_weights(self.layers, level, precision)
        return params

    def _custom_weights(self, given: Custom, level: int) -> Any:
        if isinstance(given.value, list | tuple):
            if len(given.value) != len(self.layers) - 1:
                raise InputError(
                    f"weights must give an array for each pair of layers, of which there are "
                    f"{len(self.layers) - 1}; {given.label} gives {len(given.value)}."
                )
            given = replace(given, value=given.value[level - 1])
        dims = layer_dim(level), layer_dim(level + 1)
        return given.site(f"weights_{level}", self.layers[level - 1 : level + 1], dims)

    def _sample_precision(self, level: int) -> Any:
        prior = dist.Gamma(PRECISION_SHAPE, PRECISION_RATE).expand(self.layers[level - 1 :][:2])
        dims = layer_dim(level), layer_dim(level + 1)
        return numpyro.sample(f"precision_{level}", prior.to_event(2), infer={"dims": dims})

    def sample_gates(self, params: Params) -> Any:
        above = self.top.sample_gates(params) if self.top else None
        for level in reversed(self._regressions):
            logits = params[f"bias_{level}"]
            if above is not None:
                logits = logits + above @ params[f"weights_{level}"].T
            above = numpyro.sample(layer_site(level), dist.Bernoulli(logits=logits).to_event(1))
        return above

    @staticmethod
    def from_trace(sites: Sites) -> "BeliefNet":
        layers, top = layer_sizes(sites), None
        if beta_bernoulli.SITE in sites:
            prior = sites.prior(beta_bernoulli.SITE, dist.Beta)
            top = BetaBernoulli((layers[-1],), prior, len(layers))
        return BeliefNet(layers, "precision_1" in sites, top)

    def settings(self, topics: int) -> dict[str, Any]:
        weights = setting(self.weights) or ("student-t" if self.student_t else "gaussian")
        top = {"top_probability": setting(self.top.prior)} if self.top else {}
        return {"name": "dpfa", "layers": self.layers, "prior": "sbn", "weights": weights, **top}

    def initial_parameters(self, key: jax.Array) -> Params:
        """A wide layer starts with as few units on as a narrow one. More would be only noise."""
        params = initial_connections(key, self.layers)
        for level, size in enumerate(self.layers[1:], start=2):
            if size > PART_WIDTH:
                params[f"bias_{level}"] -= math.log(2 * size / PART_WIDTH - 1)
        if self.student_t:
            for level in range(1, len(self.layers)):
                params[f"precision_{level}"] = jnp.ones_like(params[f"weights_{level}"])
        if self.top:
            del params[f"bias_{len(self.layers)}"]
            params |= self.top.initial_parameters(key)
        return params

    def logits(self, params: Params, units: Units, level: int = 1) -> jax.Array:
        if level < len(self.layers):
            weights, bias = params[f"weights_{level}"], params[f"bias_{level}"]
            return ops.sum_active(units[level], weights.T) + bias
        top = self.top.logits(params, units) if self.top else params[f"bias_{level}"]
        return jnp.broadcast_to(top, units[-1].shape)

    def start_top(self, key: jax.Array, streams: jax.Array, params: Params, units: Units) -> Units:
        """The layers above the second, from their prior.

        If they began off, the layer below would be drawn to suit that, and would keep them off.
        """
        for level in range(len(self.layers), 2, -1):
            logits = self.logits(params, units, level)
            layer = ops.bernoulli(jax.random.fold_in(key, level), logits, streams)
            units = (*units[: level - 1], layer, *units[level:])
        return units

    def part(self, visit: jax.Array, width: int = PART_WIDTH) -> Part:
        """Successive visits go round each wide layer, `width` units at a time."""
        return {
            level: (visit % math.ceil(size / width) * width + jnp.arange(width)) % size
            for level, size in enumerate(self.layers[1:], start=1)
            if size > width
        }

    def update_units(
        self,
        key: jax.Array,
        streams: jax.Array,
        params: Params,
        units: Units,
        evidence: jax.Array,
        part: Part = WHOLE,
    ) -> tuple[Units, list[jax.Array]]:
        """The gates are summed out first, or those that chance opened would pin the layer above."""
        keys, omegas = ops.split(key, 2 * len(self.layers)), []
        for level in range(1, len(self.layers)):
            visited = part.get(level, slice(None))
            layer = ops.update_layer(
                keys[2 * level],
                streams,
                units[level][:, visited],
                self.logits(params, units, level + 1)[:, visited],
                weights=params[f"weights_{level}"][:, visited],
                below_logits=self.logits(params, units, level),
                evidence=evidence if level == 1 else _known(units[level - 1]),
            )
            layer = jnp.asarray(units[level]).at[:, visited].set(layer)
            units = (*units[:level], layer, *units[level + 1 :])
        gates = ops.bernoulli(keys[0], self.logits(params, units) + evidence, streams)
        for level in self._regressions:
            logits = self.logits(params, units, level)
            omegas.append(ops.polya_gamma(keys[2 * level - 1], logits, streams))
        return (gates, *units[1:]), omegas

    def update_upper(
        self, key: jax.Array, streams: jax.Array, params: Params, units: Units
    ) -> tuple[Units, list[jax.Array]]:
        return self.update_units(key, streams, params, units, _known(units[0]))

    def moments(self, units: Units, auxiliary: list[jax.Array], present: jax.Array | None) -> Any:
        regressions = [
            regression_moments(units[level - 1], _inputs(units, level), omega, present)
            for level, omega in zip(self._regressions, auxiliary, strict=True)
        ]
        return regressions, self.top.moments(units[-1:], None, present) if self.top else ()

    def draw_part(
        self,
        key: jax.Array,
        params: Params,
        units: Units,
        omegas: list[jax.Array],
        present: jax.Array | None,
        part: Part,
        overshoot: float,
    ) -> Params:
        """The biases, and the visited units' weights. The other units' logits are an offset."""
        regressions, top_moments = self.moments(units, omegas, present)  # unused ones cost nothing
        columns: dict[str, jax.Array] = {}
        for level, visited in part.items():
            weights, others = params[f"weights_{level}"], units[level].at[:, visited].set(False)
            inputs = _inputs((units[level][:, visited],), 0)
            regressions[level - 1] = regression_moments(
                units[level - 1],
                inputs,
                omegas[level - 1],
                present,
                ops.sum_active(others, weights.T),
            )
            columns |= {
                x: visited for x in (f"weights_{level}", f"precision_{level}") if x in params
            }
        narrow = params | {name: params[name][:, visited] for name, visited in columns.items()}
        moments = sharding.total((regressions, top_moments))
        drawn = self.draw_parameters(key, narrow, moments, overshoot)
        return drawn | {x: params[x].at[:, visited].set(drawn[x]) for x, visited in columns.items()}

    def draw_parameters(
        self, key: jax.Array, params: Params, moments: Any, overshoot: float = 0.0
    ) -> Params:
        regressions, top_moments = moments
        top_key, precision_key, *keys = ops.split(key, 2 + len(regressions))
        drawn = self.top.draw_parameters(top_key, params, top_moments) if self.top else {}
        for level, regression, level_key in zip(self._regressions, regressions, keys, strict=True):
            precision = jnp.ones_like(regression.cross)
            if f"precision_{level}" in params:
                precision = precision.at[:, :-1].set(params[f"precision_{level}"])
            current = self._coefficients(params, level)
            coefficients = draw_coefficients(level_key, regression, precision, current, overshoot)
            drawn[f"bias_{level}"] = coefficients[:, -1]
            if level < len(self.layers):
                drawn[f"weights_{level}"] = coefficients[:, :-1]
        return drawn | self.draw_hyperparameters(precision_key, drawn)

    def _coefficients(self, params: Params, level: int) -> jax.Array:
        weights = [params[f"weights_{level}"]] if level < len(self.layers) else []
        return jnp.column_stack([*weights, params[f"bias_{level}"]])

    def log_likelihood(self, params: Params, moments: Any) -> jax.Array:
        """For each unit, b · w - w · A w / 2."""
        terms = [self.top.log_likelihood(params, moments[1])] if self.top else []
        for level, (gram, cross) in zip(self._regressions, moments[0], strict=True):
            coefficients = self._coefficients(params, level)
            pull = (gram * coefficients[:, None]).sum(2)
            terms.append((coefficients * (cross - pull / 2)).sum(1))
        return jnp.concatenate(terms)

    def scores(self, params: Params, units: Units, present: jax.Array | None) -> Params:
        scores = self.top.scores(params, units[-1:], present) if self.top else {}
        for level in self._regressions:
            surprise = units[level - 1] - jax.nn.sigmoid(self.logits(params, units, level))
            scores |= connection_sums(level, only_present(surprise, present), units)
        return scores

    def draw_hyperparameters(self, key: jax.Array, params: Params) -> Params:
        levels = range(1, len(self.layers)) if self.student_t else ()
        return {
            f"precision_{level}": draw_precision(
                jax.random.fold_in(key, level), params[f"weights_{level}"]
            )
            for level in levels
        }


def _known(layer: jax.Array) -> jax.Array:
    return jnp.where(layer, jnp.inf, -jnp.inf)


def _inputs(units: Units, level: int) -> jax.Array:
    """u: the layer above, if there is one, and the intercept."""
    return jnp.concatenate([*units[level : level + 1], jnp.ones((len(units[0]), 1), bool)], axis=1)


def regression_moments(
    outcomes: jax.Array,
    inputs: jax.Array,
    omega: jax.Array,
    present: jax.Array | None,
    offset: jax.Array | None = None,
) -> Regression:
    inputs = inputs if present is None else inputs & present[:, None]
    kappa = outcomes.astype(jnp.float32) - (0.5 if offset is None else 0.5 + omega * offset)
    return Regression(ops.weighted_gram(inputs, omega), ops.products(inputs, kappa).T)


def draw_coefficients(
    key: jax.Array,
    regression: Regression,
    precision: jax.Array,
    current: jax.Array,
    overshoot: float,
) -> jax.Array:
    """N(P⁻¹ b, P⁻¹) for each unit, where P = A + diag(precision).

    The draw has a correlation of -`overshoot` with `current`. That keeps the distribution, and
    crosses the posterior, which is much wider than this conditional, in fewer steps.
    """
    identity = jnp.eye(precision.shape[1], dtype=jnp.float32)
    # Units that are always on together make A singular; this keeps rounding from tipping it over.
    diagonal = precision[:, :, None] + 1e-6 * regression.gram
    root = jnp.linalg.cholesky(regression.gram + identity * diagonal, symmetrize_input=False)
    whitened = solve_triangular(root, regression.cross[..., None], lower=True)
    noise = jax.random.normal(key, whitened.shape, jnp.float32)
    whitened = (1 + overshoot) * whitened + jnp.sqrt(1 - overshoot**2) * noise
    return solve_triangular(root, whitened, lower=True, trans="T")[..., 0] - overshoot * current


def draw_precision(key: jax.Array, weights: jax.Array) -> jax.Array:
    log_draw = ops.log_gamma(key, jnp.full_like(weights, PRECISION_SHAPE + 0.5))
    return jnp.exp(log_draw) / (PRECISION_RATE + 0.5 * weights**2)
