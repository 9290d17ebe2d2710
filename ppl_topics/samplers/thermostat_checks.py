"""Readings of the thermostats, and what they say about a run.

Once a thermostat has settled, the temperature is 1 whether or not the draws are biased. So the
drift of ξ and the friction εξ are watched beside it.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ppl_topics.samplers.thermostat import Blocks, Dynamics, Tuning

_STANDARD_ERRORS = 4
_TOLERANCE = 0.25
# Friction biases a Gaussian's variance by a factor cosh(εξ/2), or 1 - εξ/2: about 15% at these.
_MOST_FRICTION = {"splitting": 1.0, "euler": 0.3}


class Readings(NamedTuple):
    """Each is an array with one mean for each block, in the alphabetical order of the blocks."""

    temperature: jax.Array  # v²
    thermostat: jax.Array  # ξ
    drift: jax.Array  # the change in ξ since warm-up ended
    friction: jax.Array  # εξ


def no_readings(blocks: int) -> Readings:
    return Readings(*jnp.zeros((4, blocks), jnp.float32))


def read(state: Dynamics, tuning: Tuning, before: Readings, sampling: jax.Array) -> Readings:
    def means(values: dict[str, jax.Array]) -> jax.Array:
        return jnp.array([jnp.mean(values[name]) for name in sorted(state.position)], jnp.float32)

    level = means(state.thermostat)
    return Readings(
        means({name: v * v for name, v in state.momentum.items()}),
        level,
        jnp.where(sampling, before.drift + level - before.thermostat, 0),
        level * means(tuning.step_size),
    )


def named(readings: Readings, blocks: Blocks) -> dict[str, jax.Array]:
    """The readings as scalars, under the names that `problems` looks for."""
    return {
        f"{field}_{block}": values[column]
        for field, values in readings._asdict().items()
        for column, block in enumerate(sorted(blocks))
    }


def problems(
    blocks: Blocks, traces: dict[str, np.ndarray], step_size: float, integrator: str
) -> list[str]:
    """At most one for each block, from the (chain, step) traces of its readings after warm-up."""
    sizes = {block: x.size for block, x in blocks.items()}
    return _problems(sizes, traces, dict.fromkeys(sizes, step_size), integrator)


def recorded_problems(
    sizes: dict[str, int], traces: dict[str, np.ndarray], integrator: str
) -> list[str] | None:
    """The same from a saved fit, given every site's size; None if it had no thermostats."""
    sizes = {site: size for site, size in sizes.items() if f"thermostat_{site}" in traces}
    steps = {
        site: _step_size(traces[f"friction_{site}"], traces[f"thermostat_{site}"]) for site in sizes
    }
    return _problems(sizes, traces, steps, integrator) if sizes else None


def _step_size(friction: np.ndarray, thermostat: np.ndarray) -> float:
    return float(np.abs(friction).sum() / max(np.abs(thermostat).sum(), 1e-30))


def _problems(
    sizes: dict[str, int], traces: dict[str, np.ndarray], steps: dict[str, float], integrator: str
) -> list[str]:
    found = []
    for block, size in sizes.items():
        temperature, level, drift, friction = (traces[f"{f}_{block}"] for f in Readings._fields)
        by_chain = (
            problem(
                block,
                size=size,
                duration=steps[block] * temperature.shape[1],
                integrator=integrator,
                temperature=temperature[chain].mean(),
                thermostat=level[chain, -1],
                drift=drift[chain, -1],
                friction=friction[chain].mean(),
            )
            for chain in range(len(temperature))
        )
        found += list(filter(None, by_chain))[:1]
    return found


def problem(
    block: str,
    *,
    size: int,
    duration: float,
    integrator: str,
    temperature: float,
    thermostat: float,
    drift: float,
    friction: float,
) -> str | None:
    """What is wrong with a block of `size` coordinates, beyond what chance explains.

    `duration` is the step size times the steps since warm-up; `temperature` is their mean.
    """
    chance = _STANDARD_ERRORS * math.sqrt(2 / size)  # v² and a change in ξ both have variance 2
    if friction > _MOST_FRICTION[integrator]:
        return (
            f"The friction on {block!r} is {friction:.2g} a step, enough to bias its spread: lower "
            "step_size, or use larger batches."
        )
    if abs(temperature - 1) > _TOLERANCE + chance / max(duration, 1):
        return (
            f"The kinetic temperature of {block!r} is {temperature:.2g}, far from 1, so its draws "
            f"are too {'wide' if temperature > 1 else 'narrow'}: warm up for longer, or lower "
            "step_size."
        )
    if abs(drift) > _TOLERANCE * abs(thermostat) + chance:
        return (
            f"The thermostats of {block!r} still drift: from {thermostat - drift:.3g} to "
            f"{thermostat:.3g} since warm-up. Warm up for longer."
        )
    return None
