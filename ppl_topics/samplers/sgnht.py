"""The stochastic gradient Nosé-Hoover thermostat, for any NumPyro model with continuous sites."""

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

from ppl_topics.errors import DivergenceError, InputError, one_of, positive_number, warn
from ppl_topics.samplers import thermostat, thermostat_checks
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
    """The stochastic gradient Nosé-Hoover thermostat, as a kernel for `numpyro.infer.MCMC`.

    It moves every latent site along the gradient from one minibatch, which the model chooses with
    `plate(..., subsample_size=...)`. A thermostat is a friction that adapts, to take out the heat
    that the noise of that gradient puts in (Ding et al. 2014). There is no accept step, so the
    draws carry a bias that shrinks with the step size.

    `mcmc.get_extra_fields()` gives "temperature", "thermostat", "drift" and "friction", each with a
    column for each latent site, in alphabetical order. A doubtful run warns, and one that diverges
    stops with an error that names the site.

    Args:
        model: A NumPyro program. Its latent sites must be continuous, and outside any subsampled
            plate. They may be constrained.
        step_size: ε: a number, or a dictionary with one for each latent site. A tenth of the
            narrowest posterior standard deviation, unconstrained, is a good start.
        diffusion: D, the strength of the injected noise.
        integrator: "splitting", which is second order, or the published "euler".
        thermostat: "coordinate" for one on each coordinate, or "single". A single one gives wrong
            variances when the gradient is noisier in some coordinates than in others.
        init_strategy: Where each chain starts, as for NumPyro's NUTS.

    Example:
        >>> import jax, numpyro, numpyro.distributions as dist
        >>> heights = 1.7 + jax.random.normal(jax.random.key(0), (1000,))
        >>> def model():
        ...     mean = numpyro.sample("mean", dist.Normal(0, 10))
        ...     with numpyro.plate("people", 1000, subsample_size=100) as rows:
        ...         numpyro.sample("height", dist.Normal(mean), obs=heights[rows])
        >>> kernel = pt.inference.SGNHT(model, step_size=0.003)
        >>> mcmc = numpyro.infer.MCMC(kernel, num_warmup=4000, num_samples=4000, progress_bar=False)
        >>> mcmc.run(jax.random.key(1))
        >>> draws = mcmc.get_samples()["mean"]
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
        self._tuning(_continuous_latents(program))  # checks the step sizes' names

        def with_minibatch() -> None:
            # A minibatch needs a key. The sites must not take it, or every chain would start alike.
            handlers.seed(program, 0, hide_types=["sample"])()

        def start(key: jax.Array, given: Blocks) -> SGNHTState:
            key, site_key, momentum_key = jax.random.split(key, 3)
            found = initialize_model(
                site_key, with_minibatch, init_strategy=self._init_strategy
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
        minibatched = {name for name, site in _describe_sites(program).items() if site.subsampled}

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

        def report(sampled: int, *columns: Any) -> np.bool_:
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
                warn(message)
            return np.bool_(any(found))

        readings = state.mean_temperature, state.thermostat, state.drift, state.friction
        due = (sampled >= _FIRST_CHECK) & (sampled & (sampled - 1) == 0) & ~state.warned
        check = partial(_on_host, report, sampled, *readings)
        return state._replace(warned=jax.lax.cond(due, check, lambda: state.warned))


class _Site(NamedTuple):
    latent: bool
    discrete: bool
    subsampled: bool


def _describe_sites(program: Callable[[], Any]) -> dict[str, _Site]:
    found = {}

    def record() -> None:
        started = handlers.substitute(handlers.seed(program, 0), substitute_fn=init_to_uniform)
        trace = handlers.trace(started).get_trace()
        plates = {name: site["args"] for name, site in trace.items() if site["type"] == "plate"}
        partial_plates = {name for name, (size, part) in plates.items() if part not in (None, size)}
        for name, site in trace.items():
            latent = site["type"] == "sample" and not site["is_observed"]
            inside = {frame.name for frame in site.get("cond_indep_stack", ())}
            discrete = latent and site["fn"].support.is_discrete
            found[name] = _Site(latent, discrete, bool(inside & partial_plates))

    jax.eval_shape(record)
    return found


def _continuous_latents(program: Callable[[], Any]) -> list[str]:
    """Their names. A model that a minibatch gradient cannot sample is refused."""
    latent = {name: site for name, site in _describe_sites(program).items() if site.latent}
    for name, site in latent.items():
        if site.discrete:
            raise InputError(
                f"SGNHT needs continuous latent sites, and {name!r} is discrete: sum it out or, "
                'for a topic model, use pt.fit(model, corpus, method="sgnht").'
            )
        if site.subsampled:
            raise InputError(
                f"Site {name!r} is latent inside a subsampled plate, so it has no fixed meaning "
                "from step to step: draw it outside the plate, and index it with the minibatch."
            )
    if not latent:
        raise InputError("The model has no latent site to sample.")
    return list(latent)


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
