"""Drives a method's chains in short blocks of compiled steps.

All blocks run the same compiled loop, so the draws do not depend on where the blocks end. The
chains advance in turn, which leaves them equally long wherever the run stops.
"""

import dataclasses
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ppl_topics import ops
from ppl_topics.errors import DivergenceError
from ppl_topics.models.hyperparameters import Params
from ppl_topics.runtime import sharding
from ppl_topics.runtime.feeds import Feed, Supply
from ppl_topics.runtime.method import HoldsDocuments, Method, SpansHosts, Tailors
from ppl_topics.runtime.packing import blank_draws
from ppl_topics.runtime.run import Plan, Position, Run

_LONGEST_BLOCK = 128
_BLOCK_SECONDS = 0.7  # compiled code cannot be interrupted, so this bounds the wait after Ctrl-C


def _scalars(state: Any) -> dict[str, jax.Array]:
    return state.stats | {name: value for name, value in state.z.items() if value.ndim == 0}


def _draw(state: Any) -> dict[str, jax.Array]:
    return state.z | {"prevalence": state.prevalence}


def _finite(state: Any) -> dict[str, jax.Array]:
    return {name: jnp.isfinite(value).all() for name, value in (state.z | state.stats).items()}


@partial(jax.jit, static_argnames="method")
def _run_block(method: Method, state: Any, batch: Any, steps: int) -> Any:
    """Stops early at the first step that is not finite."""

    def running(carry: Any) -> jax.Array:
        taken, _, _, finite = carry
        return (taken < steps) & jnp.stack(list(finite.values())).all()

    def advance(carry: Any) -> Any:
        taken, state, traces, _ = carry
        state = method.step(state, batch)
        traces = {name: traces[name].at[taken].set(x) for name, x in _scalars(state).items()}
        return taken + 1, state, traces, _finite(state)

    traces = dict.fromkeys(_scalars(state), jnp.zeros(_LONGEST_BLOCK, jnp.float32))
    finite = dict.fromkeys(state.z | state.stats, True)
    return jax.lax.while_loop(running, advance, (0, state, traces, finite))


@partial(jax.jit, static_argnames="method")
def _document_intensity(method: HoldsDocuments, state: Any) -> jax.Array:
    return method.document_intensity(state)


def start(plan: Plan) -> Run:
    began, root = time.perf_counter(), jax.random.key(plan.seed, impl="threefry2x32")
    states = tuple(
        plan.method.init(jax.random.fold_in(root, chain), plan.model, plan.shape, plan.num_warmup)
        for chain in range(plan.num_chains)
    )
    draws = plan.num_chains, plan.draws_after(plan.total_steps)
    steps = plan.num_chains, plan.total_steps
    return Run(
        plan,
        Position(0, time.perf_counter() - began, states),
        {name: blank_draws(name, draws + x.shape) for name, x in _draw(states[0]).items()},
        {name: np.zeros(steps, np.float32) for name in _scalars(states[0])},
    )


class Hold(NamedTuple):
    """Keeps part of every state still for the first `steps` steps."""

    reset: Callable[[Any], Any]
    steps: int


def advance(
    run: Run, batch: Any, pause_every: int | None = None, hold: Hold | None = None
) -> Generator[None]:
    """Take `run` to its end. Yields after each block, and at every multiple of `pause_every`.

    `batch` is the prepared corpus, or a `Feed`.
    """
    if isinstance(batch, Feed):
        with closing(batch):
            yield from _advance(run, batch.at, pause_every, hold)
    else:
        whole = Supply(jax.device_put(batch), run.plan.total_steps)
        yield from _advance(run, lambda *_: whole, pause_every, hold)


def settled(method: Method, state: Any, batch: Any, params: Params, steps: int) -> Any:
    """The state with these globals, once its documents have had `steps` steps under them."""
    params, batch = jax.device_put((params, batch))
    ops.compile_ahead(_run_block, method, state._replace(z=params), batch, 1)
    for _ in range(steps):
        state = jax.block_until_ready(_run_block(method, state._replace(z=params), batch, 1)[1])
    return state._replace(z=params)


def _advance(
    run: Run, supply: Callable[[int, Any, int], Supply], pause_every: int | None, hold: Hold | None
) -> Iterator[None]:
    plan, block, first_step = run.plan, 1, run.position.steps
    if run.position.steps == 0 and isinstance(plan.method, Tailors):
        first = tuple(
            plan.method.tailor(state, supply(chain, state, 0).data, plan.num_samples)
            for chain, state in enumerate(run.position.states)
        )
        run.position = dataclasses.replace(run.position, states=first)
    while (before := run.position).steps < plan.total_steps:
        if hold and before.steps < hold.steps:
            before = dataclasses.replace(before, states=tuple(map(hold.reset, before.states)))
            run.position, block = before, 1
        began, next_draw = time.perf_counter(), plan.step_of_draw(run.num_draws)
        supplies = [supply(chain, state, before.steps) for chain, state in enumerate(before.states)]
        if before.steps == first_step:
            ops.compile_ahead(_run_block, plan.method, before.states[0], supplies[0].data, 1)
        stop = min(before.steps + block, next_draw, plan.total_steps, *(s.stop for s in supplies))
        if pause_every:
            stop = min(stop, (before.steps // pause_every + 1) * pause_every)

        states = tuple(_advance_chain(run, chain, s.data, stop) for chain, s in enumerate(supplies))
        keep = stop == next_draw or (plan.method.traits.point_estimate and plan.draws_after(stop))
        sums = _keep_draw(run, states, stop) if keep else before.intensity_sums
        seconds = time.perf_counter() - began
        if isinstance(plan.method, SpansHosts):
            seconds = plan.method.agreed(seconds)
        run.position = Position(stop, before.seconds + seconds, states, sums)

        step_seconds = seconds / plan.num_chains / (stop - before.steps)
        block = int(np.clip(_BLOCK_SECONDS / step_seconds, 1, _LONGEST_BLOCK))
        yield


def _advance_chain(run: Run, chain: int, batch: Any, stop: int) -> Any:
    method, first = run.plan.method, run.position.steps
    taken, state, traces, finite = _run_block(
        method, run.position.states[chain], batch, stop - first
    )
    broken = [name for name, is_finite in jax.device_get(finite).items() if not is_finite]
    if broken:
        sites = [name for name in broken if name in state.z] or broken
        raise DivergenceError(
            f"Chain {chain} diverged at step {first + int(taken)}: {', '.join(map(repr, sites))} "
            f"stopped being finite. {method.traits.divergence_advice}"
        )
    for name, values in jax.device_get(traces).items():
        run.traces[name][chain, first:stop] = values[: stop - first]
    return state


def _keep_draw(run: Run, states: tuple[Any, ...], steps: int) -> tuple[np.ndarray, ...]:
    sums, earlier = [], run.position.intensity_sums
    for chain, state in enumerate(states):
        for name, value in _draw(state).items():
            run.draws[name][chain, run.plan.draws_after(steps) - 1] = value
        if isinstance(run.plan.method, HoldsDocuments):
            intensity = _document_intensity(run.plan.method, state)
            sums.append(sharding.at_hand(intensity) + (earlier[chain] if earlier else 0))
    return tuple(sums)
