"""Nosé-Hoover dynamics under a noisy gradient, and two ways to integrate them.

Each coordinate has a position, a momentum v and a thermostat ξ. The thermostat is a friction that
rises until it has taken out the heat that gradient noise puts in, so that the mean of v² is 1.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

type Blocks = dict[str, jax.Array]
type Gradient = Callable[[Blocks], tuple[Blocks, Any]]  # of the log density, and a by-product


class Dynamics(NamedTuple):
    position: Blocks
    momentum: Blocks
    thermostat: Blocks  # a single thermostat is the same scalar in every block


class Tuning(NamedTuple):
    step_size: dict[str, Any]  # ε, for each block
    diffusion: Any  # D
    scale: dict[str, Any]  # the unit in which each block's position is measured
    single: bool = False  # one thermostat for all coordinates


def standard_normal(key: jax.Array, like: Blocks) -> Blocks:
    keys = jax.random.split(key, len(like))
    return {
        name: jax.random.normal(block_key, like[name].shape, like[name].dtype)
        for block_key, name in zip(keys, sorted(like), strict=True)
    }


def start(key: jax.Array, position: Blocks, diffusion: float, *, single: bool = False) -> Dynamics:
    thermostat = {
        name: jnp.full(() if single else x.shape, diffusion, x.dtype)
        for name, x in position.items()
    }
    return Dynamics(position, standard_normal(key, position), thermostat)


def _move(state: Dynamics, tuning: Tuning, fraction: float) -> Dynamics:
    position = {
        name: x + fraction * tuning.step_size[name] * tuning.scale[name] * state.momentum[name]
        for name, x in state.position.items()
    }
    return state._replace(position=position)


def _adjust_thermostat(state: Dynamics, tuning: Tuning, fraction: float) -> Dynamics:
    heat = {name: tuning.step_size[name] * (v * v - 1) for name, v in state.momentum.items()}
    heat = pooled(heat) if tuning.single else heat
    thermostat = {name: xi + fraction * heat[name] for name, xi in state.thermostat.items()}
    return state._replace(thermostat=thermostat)


def pooled(values: Blocks) -> Blocks:
    """The mean over every coordinate of every block, in each block."""
    size = sum(x.size for x in values.values())
    return dict.fromkeys(values, jnp.stack([x.sum() for x in values.values()]).sum() / size)


def _kick(key: jax.Array, state: Dynamics, tuning: Tuning, force: Blocks) -> Dynamics:
    noise, momentum = standard_normal(key, state.momentum), {}
    for name, v in state.momentum.items():
        step = tuning.step_size[name]
        diffusion = jnp.sqrt(2 * tuning.diffusion * step) * noise[name]
        momentum[name] = v + step * tuning.scale[name] * force[name] + diffusion
    return state._replace(momentum=momentum)


def _damp(state: Dynamics, tuning: Tuning, factor: Callable[[jax.Array], jax.Array]) -> Dynamics:
    momentum = {
        name: v * factor(tuning.step_size[name] * state.thermostat[name])
        for name, v in state.momentum.items()
    }
    return state._replace(momentum=momentum)


def euler(
    key: jax.Array, state: Dynamics, tuning: Tuning, gradient: Gradient
) -> tuple[Dynamics, Any]:
    """The published step (Ding et al. 2014; Gan et al. 2015). It is unstable once εξ nears 2."""
    state = _move(state, tuning, 1.0)
    force, extra = gradient(state.position)
    state = _kick(key, _damp(state, tuning, lambda friction: 1 - friction), tuning, force)
    return _adjust_thermostat(state, tuning, 1.0), extra


def splitting(
    key: jax.Array, state: Dynamics, tuning: Tuning, gradient: Gradient
) -> tuple[Dynamics, Any]:
    """A symmetric splitting (Li, Chen, Fan and Carin 2016): second order, with exact friction."""

    def half_drift(state: Dynamics) -> Dynamics:
        return _adjust_thermostat(_move(state, tuning, 0.5), tuning, 0.5)

    def half_damp(state: Dynamics) -> Dynamics:
        return _damp(state, tuning, lambda friction: jnp.exp(-friction / 2))

    state = half_damp(half_drift(state))
    force, extra = gradient(state.position)
    return half_drift(half_damp(_kick(key, state, tuning, force))), extra


INTEGRATORS = {"splitting": splitting, "euler": euler}
