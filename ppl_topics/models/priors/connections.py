"""The weights and biases of a stack of binary layers, numbered from 1 at the gates."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist

from ppl_topics import ops
from ppl_topics.models.hyperparameters import Params
from ppl_topics.models.priors.base import Units, layer_dim


def sample_bias(layers: tuple[int, ...], level: int) -> Params:
    name, prior = f"bias_{level}", dist.Normal().expand([layers[level - 1]]).to_event(1)
    return {name: numpyro.sample(name, prior, infer={"dims": (layer_dim(level),)})}


def sample_weights(
    layers: tuple[int, ...], level: int, precision: jax.Array | float = 1.0
) -> Params:
    name, dims = f"weights_{level}", (layer_dim(level), layer_dim(level + 1))
    prior = dist.Normal(0.0, precision**-0.5).expand(layers[level - 1 : level + 1]).to_event(2)
    return {name: numpyro.sample(name, prior, infer={"dims": dims})}


def initial_connections(key: jax.Array, layers: tuple[int, ...]) -> Params:
    levels = range(1, len(layers) + 1)
    shapes = {f"bias_{level}": layers[level - 1 : level] for level in levels}
    shapes |= {f"weights_{level}": layers[level - 1 : level + 1] for level in levels[:-1]}
    # One draw for all, since each shape of draw takes its own time to compile.
    ends = np.cumsum([math.prod(shape) for shape in shapes.values()])
    parts = jnp.split(0.1 * jax.random.normal(key, (ends[-1],), jnp.float32), ends[:-1])
    return {name: x.reshape(shapes[name]) for name, x in zip(shapes, parts, strict=True)}


def connection_sums(level: int, values: jax.Array, units: Units) -> Params:
    """Σ_n values_n for a layer's bias, and Σ_n values_n (the layer above)ᵀ for its weights."""
    sums = {f"bias_{level}": values.sum(0)}
    if level < len(units):
        # Not a matrix product, whose rounding can change with the number of threads.
        sums[f"weights_{level}"] = ops.sum_active(units[level].T, values).T
    return sums
