"""The stochastic gradient Nosé-Hoover thermostat, for any NumPyro model with continuous sites."""

import warnings
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import handlers
from numpyro.infer.initialization import init_to_uniform
from numpyro.infer.mcmc import MCMCKernel
from numpyro.infer.util import constrain_fn, initialize_model, potential_energy
from numpyro.util import is_prng_key

from ppl_topics.errors import DivergenceError, InputError, TopicsWarning, one_of, positive_number
from ppl_topics.samplers import thermostat, thermostat_checks
from ppl_topics.samplers.continuous_sites import continuous_latents, describe_sites
from ppl_topics.samplers.thermostat import INTEGRATORS, Blocks, Dynamics, Tuning

_RESETS, _WINDOWS = 12, 16  # the first three quarters of warm-up are cut into windows
_FIRST_CHECK = 32


class SGNHTState(NamedTuple):
    z: Blocks  # unconstrained
    momentum: Blocks
    xi: Blocks
    temperature: jax.Array
    thermostat: jax.Array
    drift: jax.Array
    friction: jax.Array
    mean_temperature: jax.Array  # since warm-up
    gradient: Blocks
    gradient_variance: Blocks  # over the current window of warm-up
    warned: jax.Array
    i: jax.Array
    num_warmup: jax.Array
    rng_key: jax.Array


class SGNHT(MCMCKernel):
    """SGNHT for `numpyro.infer.MCMC`. Minibatches come from `plate(..., subsample_size=...)`.

    There is no accept step, so the draws carry a bias that shrinks with the step size. The extra
    fields "temperature", "thermostat", "drift" and "friction" have a column for each latent site,
    in alphabetical order. A doubtful run warns; one that diverges stops.

    Args:
        step_size: ε: a number, or a dictionary with one for each latent site. A tenth of the
            narrowest posterior standard deviation, unconstrained, is a good start.
        diffusion: D, the strength of the injected noise.
        integrator: "splitting" or the published "euler".
        thermostat: "coordinate" for one on each coordinate, or "single".
    """

    sample_field = "z"
    default_fields = ("z", *thermostat_checks.Readings._fields)

    def __init__(
        self,
        model: Callable[..., Any],
        step_size: float | Mapping[str, float] = 1e-3,
        *,
        diffusion: float = 1.0,
        integrator: str = "splitting",
        thermostat: str = "coordinate",
        init_strategy: Callable[..., Any] = init_to_uniform,
    ) -> None:
        self._model, self._init_strategy = model, init_strategy
        self._step_size = (
            {site: positive_number(f"step_size[{site!r}]", x) for site, x in step_size.items()}
            if isinstance(step_size, Mapping)
            else positive_number("step_size", step_size)
        )
        self._diffusion = positive_number("diffusion", diffusion)
        self._integrator = one_of("integrator", integrator, INTEGRATORS)
        self._single = one_of("thermostat", thermostat, ["coordinate", "single"]) == "single"

    @property
    def model(self) -> Callable[..., Any]:
        return self._model

    def init(
        self,
        rng_key: jax.Array,
        num_warmup: int,
        init_params: Blocks | None,
        model_args: tuple[Any, ...],
        model_kwargs: dict[str, Any],
    ) -> SGNHTState:
        program = partial(self._model, *model_args, **(model_kwargs or {}))
        self._tuning(continuous_latents(program))  # checks the step sizes' names

        def start(key: jax.Array, given: Blocks) -> SGNHTState:
            key, site_key, momentum_key = jax.random.split(key, 3)
            found = initialize_model(
                site_key, lambda: handlers.seed(program, 0)(), init_strategy=self._init_strategy
            ).param_info.z
            for name, value in given.items():
                like = found[one_of("site in init_params", name, found)]
                found[name] = jnp.broadcast_to(value, like.shape).astype(like.dtype)
            dynamics = thermostat.start(momentum_key, found, self._diffusion, single=self._single)
            readings = thermostat_checks.no_readings(len(found))
            zeros = jax.tree.map(jnp.zeros_like, found)
            counters = jnp.array(False), jnp.int32(0), jnp.int32(num_warmup)
            return SGNHTState(*dynamics, *readings, readings[0], zeros, zeros, *counters, key)

        return (start if is_prng_key(rng_key) else jax.vmap(start))(rng_key, init_params or {})

    def sample(
        self, state: SGNHTState, model_args: tuple[Any, ...], model_kwargs: dict[str, Any]
    ) -> SGNHTState:
        step = partial(self._step, partial(self._model, *model_args, **(model_kwargs or {})))
        # Not vmap, under which the host would be called at every step.
        return step(state) if is_prng_key(state.rng_key) else jax.lax.map(step, state)

    def postprocess_fn(
        self, model_args: tuple[Any, ...], model_kwargs: dict[str, Any]
    ) -> Callable[[Blocks], Blocks]:
        program = partial(self._model, *model_args, **(model_kwargs or {}))
        minibatched = {name for name, site in describe_sites(program).items() if site.subsampled}

        def constrain(z: Blocks) -> Blocks:
            sites = constrain_fn(handlers.seed(program, 0), (), {}, z, return_deterministic=True)
            return {name: value for name, value in sites.items() if name not in minibatched}

        return constrain

    def _tuning(self, sites: Any) -> Tuning:
        steps = self._step_size
        if not isinstance(steps, dict):
            steps = dict.fromkeys(sites, steps)
        for name in steps:
            one_of("site in step_size", name, list(sites))
        if missing := sorted(set(sites) - set(steps)):
            raise InputError(f"step_size has no entry for {', '.join(map(repr, missing))}.")
        return Tuning(steps, self._diffusion, dict.fromkeys(sites, 1.0), self._single)

    def _step(self, program: Callable[[], Any], state: SGNHTState) -> SGNHTState:
        key, batch_key, noise_key, reset_key = jax.random.split(state.rng_key, 4)
        tuning = self._tuning(state.z)

        def gradient(z: Blocks) -> tuple[Blocks, Blocks]:
            energy = partial(potential_energy, handlers.seed(program, batch_key), (), {})
            force = jax.tree.map(jnp.negative, jax.grad(energy)(z))
            return force, force

        dynamics = Dynamics(state.z, state.momentum, state.xi)
        dynamics, force = INTEGRATORS[self._integrator](noise_key, dynamics, tuning, gradient)
        _stop_if_diverged(dynamics, state.i + 1)
        dynamics, variance = _warm_up(reset_key, state, dynamics, tuning, force)

        sampled = state.i + 1 - state.num_warmup
        before = thermostat_checks.Readings(
            state.temperature, state.thermostat, state.drift, state.friction
        )
        readings = thermostat_checks.read(dynamics, tuning, before, (sampled > 0) & (state.i > 0))
        change = (readings.temperature - state.mean_temperature) / jnp.maximum(sampled, 1)
        state = state._replace(
            z=dynamics.position,
            momentum=dynamics.momentum,
            xi=dynamics.thermostat,
            mean_temperature=state.mean_temperature + change,
            gradient=force,
            gradient_variance=variance,
            i=state.i + 1,
            rng_key=key,
            **readings._asdict(),
        )
        return self._warn_if_doubtful(state, tuning, sampled)

    def _warn_if_doubtful(self, state: SGNHTState, tuning: Tuning, sampled: Any) -> SGNHTState:
        """A kernel is not told when its run ends, so it looks each time the run has doubled."""
        sizes = {name: state.z[name].size for name in sorted(state.z)}

        def warn(sampled: int, *columns: Any) -> np.bool_:
            found = [
                thermostat_checks.problem(
                    name,
                    size=size,
                    duration=tuning.step_size[name] * int(sampled),
                    integrator=self._integrator,
                    **dict(zip(thermostat_checks.Readings._fields, map(float, row), strict=True)),
                )
                for (name, size), *row in zip(sizes.items(), *map(np.asarray, columns), strict=True)
            ]
            for message in filter(None, found):
                warnings.warn(message, TopicsWarning, stacklevel=1)
            return np.bool_(any(found))

        readings = state.mean_temperature, state.thermostat, state.drift, state.friction
        due = (sampled >= _FIRST_CHECK) & (sampled & (sampled - 1) == 0) & ~state.warned
        check = partial(_on_host, warn, sampled, *readings)
        return state._replace(warned=jax.lax.cond(due, check, lambda: state.warned))


def _warm_up(
    key: jax.Array, state: SGNHTState, dynamics: Dynamics, tuning: Tuning, force: Blocks
) -> tuple[Dynamics, Blocks]:
    """Ends each early window by resetting the momenta, and ξ to D + ε Var(gradient) / 2.

    The fall from a poor start drives ξ up, and it comes down by at most ε a step. The variance is
    taken from successive differences, which the gradient's smooth part hardly enters.
    """
    window = jnp.maximum(state.num_warmup // _WINDOWS, 1)
    within = state.i % window + 1
    variance = jax.tree.map(
        lambda mean, new, old: mean + ((new - old) ** 2 / 2 - mean) / within,
        *(state.gradient_variance, force, state.gradient),
    )

    def reset() -> Dynamics:
        steps = tuning.step_size
        # The cap keeps the Euler step stable.
        level = {
            name: tuning.diffusion + jnp.minimum(steps[name] * v / 2, 0.5 / steps[name])
            for name, v in variance.items()
        }
        momentum = thermostat.standard_normal(key, dynamics.momentum)
        return Dynamics(
            dynamics.position, momentum, thermostat.pooled(level) if tuning.single else level
        )

    early = state.i < jnp.minimum(_RESETS * window, state.num_warmup)
    return jax.lax.cond(early & (within == window), reset, lambda: dynamics), variance


def _on_host(function: Callable[..., Any], *arguments: Any) -> jax.Array:
    return jax.pure_callback(
        function, jax.ShapeDtypeStruct((), bool), *arguments, vmap_method="sequential"
    )


def _stop_if_diverged(dynamics: Dynamics, step: jax.Array) -> None:
    names = sorted(dynamics.position)
    finite = jnp.array([[jnp.isfinite(part[name]).all() for part in dynamics] for name in names])

    def stop(finite: Any, step: Any) -> None:
        # A single thermostat spreads the fault, so positions and momenta are the better guide.
        broken = ~np.asarray(finite)
        culprits = broken[:, :2].any(1) if broken[:, :2].any() else broken.any(1)
        if culprits.any():
            sites = ", ".join(repr(names[block]) for block in np.flatnonzero(culprits))
            raise DivergenceError(
                f"SGNHT diverged at step {int(step)}: site {sites} stopped being finite. Lower its "
                "step_size, use larger batches, or start nearer the posterior with init_params."
            )

    jax.lax.cond(finite.all(), lambda: None, lambda: jax.debug.callback(stop, finite, step))
