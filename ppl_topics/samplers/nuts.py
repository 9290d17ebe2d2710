"""One step of NumPyro's NUTS, for a conditional that changes between steps, as within Gibbs.

The usual mass matrix, the variance of the draws, is that of the marginal, which can be far wider
than the conditional. So each coordinate is scaled by the conditional's own curvature, from the
change in the gradient along random directions (Dauphin, de Vries and Bengio 2015).
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from numpyro.infer.hmc_util import (
    IntegratorState,
    build_tree,
    euclidean_kinetic_energy,
    velocity_verlet,
)

TARGET_ACCEPTANCE = 0.85
_FIRST_STEP, _FIRST_SCALE, _FIRST_PROBES = 0.3, 0.1, 8
_PROBE = 0.5  # its length, in each coordinate's scale


class Tuning(NamedTuple):
    log_step: jax.Array
    log_scale: jax.Array  # of each coordinate; at most 0
    updates: jax.Array  # so far


def untuned(size: int) -> Tuning:
    scale = jnp.full(size, _FIRST_SCALE, jnp.float32)
    return Tuning(jnp.log(jnp.float32(_FIRST_STEP)), jnp.log(scale), jnp.int32(0))


def step(
    key: jax.Array,
    potential: Callable[[jax.Array], jax.Array],
    position: jax.Array,
    tuning: Tuning,
    adapting: jax.Array,
    depth: int,
) -> tuple[jax.Array, Tuning, jax.Array]:
    """The next position, the tuning, and whether the trajectory diverged."""
    probe_key, momentum_key, tree_key = jax.random.split(key, 3)
    potential, first = jax.jit(potential), tuning.updates == 0
    height, slope = jax.value_and_grad(potential)(position)
    rate = adapting / jnp.sqrt(1 + tuning.updates.astype(jnp.float32))

    def probe(number: jax.Array, log_scale: jax.Array) -> jax.Array:
        signs = jax.random.rademacher(jax.random.fold_in(probe_key, number), position.shape)
        scale = jnp.exp(log_scale)
        change = jax.grad(potential)(position + _PROBE * scale * signs) - slope
        excess = jnp.nan_to_num(jnp.log(jnp.abs(change) * scale / _PROBE), nan=jnp.inf)
        return jnp.minimum(log_scale - rate * jnp.clip(excess, -2, 4) / 2, 0).astype(jnp.float32)

    probes = adapting * jnp.where(first, _FIRST_PROBES, 1)
    log_scale = jax.lax.fori_loop(0, probes, probe, tuning.log_scale)
    scale = jnp.exp(log_scale).astype(position.dtype)
    momentum = jax.random.normal(momentum_key, position.shape, position.dtype) / scale
    tree = build_tree(
        velocity_verlet(potential, euclidean_kinetic_energy)[1],
        euclidean_kinetic_energy,
        IntegratorState(position, momentum, height, slope),
        scale**2,
        jnp.exp(tuning.log_step).astype(position.dtype),
        tree_key,
        max_tree_depth=depth,
    )
    accepted = tree.sum_accept_probs / tree.num_proposals
    log_step = jnp.float32(tuning.log_step + rate * (accepted - TARGET_ACCEPTANCE))
    return tree.z_proposal, Tuning(log_step, log_scale, tuning.updates + 1), tree.diverging
