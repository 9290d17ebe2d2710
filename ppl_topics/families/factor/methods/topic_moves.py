"""Minibatch moves for the topics and their smoothing, where thermostats do poorly.

A topic is held as a row of log masses, and is their softmax.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import gammaln

from ppl_topics import ops
from ppl_topics.distributions.factors import log_rising


def cir_step(
    key: jax.Array, log_mass: jax.Array, shape: jax.Array, time: jax.Array | float
) -> tuple[jax.Array, jax.Array]:
    """The exact transition of a Cox-Ingersoll-Ross process whose equilibrium is Gamma(shape, 1).

    It has no discretisation error near zero, where sparse topics live (Baker, Fearnhead, Fox and
    Nemeth 2018). Also returns the counts that it added to `shape` for its gamma draws.
    """
    poisson_key, gamma_key = ops.split(key)
    remembered = ops.poisson(poisson_key, jnp.exp(log_mass) / jnp.expm1(time))
    return jnp.log(-jnp.expm1(-time)) + ops.log_gamma(gamma_key, shape + remembered), remembered


def gamma_likelihood(
    log_values: jax.Array, extra: np.ndarray | tuple[()] = ()
) -> Callable[[jax.Array], jax.Array]:
    """Of a common shape, given the logarithms of Gamma(shape, 1) variables.

    As many of them as `extra` has entries have that much added to their shape.
    """
    mean, added = log_values.mean(), jnp.asarray(extra, jnp.float32)

    def log_likelihood(shape: jax.Array) -> jax.Array:
        raised = log_rising(added, shape) + shape * jnp.log(added) - gammaln(shape)
        return log_values.size * (shape * mean - gammaln(shape)) - raised.sum()

    return log_likelihood
