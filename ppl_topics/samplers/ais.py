"""Annealed importance sampling (Neal 2001)."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from numpyro.distributions import Distribution
from scipy.special import logsumexp

from ppl_topics.errors import DivergenceError, InputError, whole_number


class Estimate(NamedTuple):
    """The logarithm of a mean of importance weights.

    `std_error` sees only the runs that were made. If all of them miss a mode, `log_z` is too low
    and nothing here shows it.
    """

    log_z: Any
    std_error: Any
    ess: Any  # the weights' effective sample size


def ais(
    key: jax.Array,
    base: Distribution,
    target: Callable[[jax.Array], ArrayLike],
    transition: Callable[[jax.Array, jax.Array, jax.Array], jax.Array],
    schedule: int | ArrayLike = 1000,
    *,
    runs: int = 100,
) -> Estimate:
    """Estimate the logarithm of a density's normaliser, along the path base^(1-β) target^β.

    Each run starts with a draw from `base`, and is moved through densities ever closer to the
    target, gathering a weight. The mean weight estimates the normaliser without bias, so its
    logarithm tends to be too low. Lengthen the schedule until the estimate stops rising.

    Args:
        key: A JAX random key.
        base: A NumPyro distribution whose event is one state.
        target: The unnormalised log density of one state.
        transition: `(key, state, β)` to a new state. It must leave that β's density invariant.
        schedule: The values of β, rising from 0 to 1; or a number of even steps.
        runs: Independent runs, at least 2.

    Returns:
        A named tuple of `log_z`, its `std_error`, and `ess`, the effective number of runs. If every
        run misses a mode, `log_z` is too low and the other two do not show it.

    Raises:
        DivergenceError: The weights are not finite.

    Example:
        The normaliser of exp(-2x²) is √(π/2), whose logarithm is 0.23.

        >>> import jax, numpyro.distributions as dist
        >>> def redraw(key, x, beta):
        ...     return jax.random.normal(key) / (1 + 3 * beta) ** 0.5
        >>> found = pt.evaluation.ais(jax.random.key(0), dist.Normal(), lambda x: -2 * x**2, redraw)
        >>> round(found.log_z, 1)
        0.2
    """
    betas, runs = _checked_schedule(schedule), whole_number("runs", runs, minimum=2)
    if base.batch_shape:
        raise InputError("base must have one state as its event: call to_event() on it.")

    def advance(key: jax.Array, states: jax.Array, step: jax.Array) -> tuple:
        new = betas[step + 1]
        gains = (new - betas[step]) * (jax.vmap(target)(states) - base.log_prob(states))
        move = jax.vmap(transition, (0, 0, None))
        return move(jax.random.split(key, runs), states, new).astype(states.dtype), gains

    start_key, key = jax.random.split(key)
    log_weights = anneal(key, base.sample(start_key, (runs,)), advance, len(betas) - 1)[1]
    if not np.isfinite(np.max(log_weights)):
        raise DivergenceError(
            "The AIS weights are not finite: check that the target and the transition give no NaN, "
            "and that the base can reach the target's support."
        )
    return Estimate(*map(float, summarise(log_weights)))


def anneal[State](
    key: jax.Array,
    states: State,
    advance: Callable[[jax.Array, State, jax.Array], tuple[State, jax.Array]],
    steps: ArrayLike,
) -> tuple[State, jax.Array]:
    """The loop under every estimate: the last states, and each run's log weight.

    `advance(key, states, t)` gives the states moved under density t + 1, and the log ratio of that
    density to density t, taken before the move.
    """

    def step(number: jax.Array, carry: tuple) -> tuple:
        states, total, lost = carry
        states, gain = advance(jax.random.fold_in(key, number), states, number)
        # Kahan's summation: thousands of float32 terms would otherwise drift.
        updated = total + (gain - lost)
        lost = jnp.where(jnp.isfinite(updated), updated - total - (gain - lost), 0)
        return states, updated, lost

    zero = jnp.zeros_like(jax.eval_shape(advance, key, states, jnp.int32(0))[1])
    return jax.lax.fori_loop(0, steps, step, (states, zero, zero))[:2]


def summarise(log_weights: ArrayLike) -> Estimate:
    """Over the last axis. The error is the jackknife's, which grows when one run dominates."""
    values = np.asarray(log_weights, float)
    runs, total = values.shape[-1], logsumexp(values, axis=-1)
    nothing = np.full((*values.shape[:-1], 1), -np.inf)
    before = np.logaddexp.accumulate(np.concatenate([nothing, values[..., :-1]], -1), -1)
    after = np.logaddexp.accumulate(np.concatenate([nothing, values[..., :0:-1]], -1), -1)
    without = np.logaddexp(before, after[..., ::-1])
    known = np.isfinite(without).all(-1)
    spread = np.where(known[..., None], without, 0).std(-1)
    error = np.where(known, np.sqrt(runs - 1) * spread, np.inf)
    ess = np.exp(2 * total - logsumexp(2 * values, axis=-1))
    return Estimate(total - np.log(runs), error, ess)


def _checked_schedule(schedule: Any) -> jax.Array:
    if np.ndim(schedule) == 0:
        return jnp.linspace(0, 1, whole_number("schedule", schedule) + 1)
    betas = np.asarray(schedule)
    rising = (
        betas.ndim == 1
        and betas.dtype.kind in "iuf"
        and len(betas) > 1
        and (np.diff(betas) > 0).all()
    )
    if not rising or betas[0] != 0 or betas[-1] != 1:
        raise InputError("schedule must rise from 0 to 1, or be a whole number of steps.")
    return jnp.asarray(betas, float)
