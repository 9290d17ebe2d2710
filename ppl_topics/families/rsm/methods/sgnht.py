"""Approximate posterior draws: SGNHT on the gradient that the tempered chains estimate.

Adam finds a mode in the first part of warm-up. Its record of the gradient's noise then sets the
unit in which the thermostats move each coordinate.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ppl_topics.errors import InputError, positive_number
from ppl_topics.families.rsm.methods import gradient
from ppl_topics.families.rsm.methods.training import Tempered, TrainingState
from ppl_topics.families.rsm.minibatches import TrainingSet
from ppl_topics.runtime.method import Lengths
from ppl_topics.samplers import thermostat, thermostat_checks
from ppl_topics.samplers.thermostat import Blocks, Dynamics, Tuning
from ppl_topics.samplers.thermostat_checks import Readings

_DIFFUSION = 1.0
_CLIMBING_SHARE = 0.7  # of warm-up
_ADAM_MEMORY = 0.999


class Thermostats(NamedTuple):
    momentum: Blocks
    thermostat: Blocks
    readings: Readings
    centre: jax.Array  # the units' activity when Adam stopped; the coordinates must not follow it
    first_step: jax.Array
    first_draw: jax.Array


@dataclass(frozen=True)
class Sgnht(Tempered):
    step_size: float = 0.1

    name = "sgnht"
    lengths = Lengths(chains=2, warmup=5000, samples=2000)
    estimate = "draws"
    divergence_advice = "Lower step_size or learning_rate."

    def __post_init__(self) -> None:
        super().__post_init__()
        positive_number("step_size", self.step_size)
        if self.label_weight:
            raise InputError("sgnht samples the joint model itself: leave label_weight at 0.")

    def init(self, key: jax.Array, model: Any, shape: tuple[int, int], num_warmup: int) -> Any:
        key, momentum_key = jax.random.split(key)
        climbing = int(_CLIMBING_SHARE * num_warmup)
        state = super().init(key, model, shape, climbing // 2)
        _, momentum, friction = thermostat.start(momentum_key, state.z, _DIFFUSION)
        readings = thermostat_checks.no_readings(len(state.z))
        steps = jnp.int32(climbing), jnp.int32(num_warmup)
        return state._replace(
            num_samples=jnp.int32(max(climbing - climbing // 2, 1)),
            stats=state.stats | thermostat_checks.named(readings, state.z),
            dynamics=Thermostats(momentum, friction, readings, state.prevalence, *steps),
        )

    def init_from_data(self, state: Any, data: TrainingSet, num_samples: int) -> Any:
        return super().init_from_data(state, data, state.num_samples)

    def step(self, state: TrainingState, batch: Any) -> TrainingState:
        def climb() -> TrainingState:
            moved = Tempered.step(self, state, batch)
            return moved._replace(dynamics=state.dynamics._replace(centre=moved.prevalence))

        sampling = state.i >= state.dynamics.first_step
        return jax.lax.cond(sampling, lambda: self._sample(state, batch), climb)

    def _sample(self, state: TrainingState, data: TrainingSet) -> TrainingState:
        key, noise_key = jax.random.split(state.rng_key)
        own, frequencies = state.dynamics, data.frequencies

        def force(position: Blocks) -> tuple[Blocks, TrainingState]:
            params = gradient.uncentre(position, own.centre, frequencies)
            ascent, moved = self.gradient(state._replace(z=params, rng_key=key), data)
            return gradient.centre(ascent, own.centre, frequencies), moved

        tuning = Tuning(dict.fromkeys(state.z, self.step_size), _DIFFUSION, _units(state, data))
        position = gradient.uncentre(state.z, -own.centre, -frequencies)
        start = Dynamics(position, own.momentum, own.thermostat)
        dynamics, moved = thermostat.splitting(noise_key, start, tuning, force)
        after_warmup = (state.i >= own.first_draw) & (state.i > own.first_step)
        readings = thermostat_checks.read(dynamics, tuning, own.readings, after_warmup)
        return moved._replace(
            z=gradient.uncentre(dynamics.position, own.centre, frequencies),
            stats=moved.stats | thermostat_checks.named(readings, state.z),
            dynamics=Thermostats(dynamics.momentum, dynamics.thermostat, readings, *own[3:]),
        )

    def approximation(self) -> str:
        return (
            "SGNHT is approximate: it has no accept step, its gradients come from a minibatch and "
            "from persistent chains, it avoids one-word modes, and it stays near where Adam ended."
        )

    def problems(self, state: Any, traces: dict[str, np.ndarray]) -> list[str]:
        thermostats = thermostat_checks.problems(state.z, traces, self.step_size, "splitting")
        return super().problems(state, traces) + thermostats


def _units(state: TrainingState, data: TrainingSet) -> Blocks:
    """For each coordinate, a distance over which neither curvature nor noise is large."""
    totals, tokens = data.totals, data.totals.tokens * data.frequencies
    curvature = {
        "weights": tokens / 4,
        "word_bias": tokens,
        "hidden_bias": totals.squared_lengths / 4,
    }
    recorded = 1 - _ADAM_MEMORY ** jnp.maximum(state.adam.count, 1).astype(jnp.float32)
    return {
        name: jax.lax.rsqrt(
            state.adam.nu[name] / recorded + curvature.get(name, totals.documents / 4) + scale**-2
        )
        for name, (scale, _) in state.model.priors(len(tokens)).items()
    }
