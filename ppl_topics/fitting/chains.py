"""Takes a method's chains forward in short blocks of compiled steps.

All blocks run the same compiled loop, so the draws do not depend on where the blocks end. The
chains take each block in turn, or on a GPU together, so they are equally long wherever a run stops.
"""

import dataclasses
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ppl_topics import ops
from ppl_topics.errors import DivergenceError
from ppl_topics.families.registry import family_of
from ppl_topics.fitting.hosts import Hosts
from ppl_topics.ops import sharding
from ppl_topics.runtime.feeds import Feed
from ppl_topics.runtime.memory import runs_together
from ppl_topics.runtime.method import Method
from ppl_topics.runtime.packing import PackedDraws
from ppl_topics.runtime.run import Position, Run
from ppl_topics.runtime.together import for_all, run_each

_LONGEST_BLOCK = 128
_BLOCK_SECONDS = 0.7  # compiled code cannot be interrupted, so this bounds the wait after Ctrl-C


class Status(NamedTuple):
    """What a stage of the work yields after each block."""

    stage: str
    label: str
    done: int
    total: int


class Hold(NamedTuple):
    """Keeps part of every state still for the first `steps` steps."""

    reset: Callable[[Any], Any]
    steps: int


def scalars_of(state: Any) -> dict[str, jax.Array]:
    return state.stats | {name: value for name, value in state.z.items() if value.ndim == 0}


def draw_of(state: Any) -> dict[str, jax.Array]:
    return state.z | {"prevalence": state.prevalence}


def _finite(state: Any) -> dict[str, jax.Array]:
    return {name: jnp.isfinite(value).all() for name, value in (state.z | state.stats).items()}


@partial(jax.jit, static_argnames="method")
def run_block(method: Method, state: Any, batch: Any, steps: int) -> Any:
    """Stops early at the first step that is not finite."""

    def running(carry: Any) -> jax.Array:
        taken, _, _, finite = carry
        return (taken < steps) & for_all(jnp.stack(list(finite.values())).all())

    def take_step(carry: Any) -> Any:
        taken, state, traces, _ = carry
        state = method.advance(state, batch)
        traces = {name: traces[name].at[taken].set(x) for name, x in scalars_of(state).items()}
        return taken + 1, state, traces, _finite(state)

    traces = dict.fromkeys(scalars_of(state), jnp.zeros(_LONGEST_BLOCK, jnp.float32))
    finite = dict.fromkeys(state.z | state.stats, True)
    return jax.lax.while_loop(running, take_step, (0, state, traces, finite))


@partial(jax.jit, static_argnames="method")
def document_intensity(method: Method, state: Any) -> Any:
    return method.document_intensity(state)


def block_length(step_seconds: float) -> int:
    return int(np.clip(_BLOCK_SECONDS / step_seconds, 1, _LONGEST_BLOCK))


def sample(
    run: Run, feed: Feed, hosts: Hosts, hold: Hold | None = None, pause_every: int | None = None
) -> Iterator[Status]:
    """Take `run` to the end of its plan. A block also ends at each multiple of `pause_every`."""
    method, block, first_step = run.plan.method, 1, run.position.steps
    together = runs_together(family_of(run.plan.model), run.plan)
    if first_step == 0:
        first = tuple(
            method.init_from_data(state, feed.at(chain, state, 0).data, run.plan.num_samples)
            for chain, state in enumerate(run.position.states)
        )
        run.position = dataclasses.replace(run.position, states=first)
    while run.position.steps < run.plan.total_steps:
        if run.plan.must_thin and run.num_draws == run.plan.room:
            run.follow(dataclasses.replace(run.plan, thinning=2 * run.plan.thinning))
        plan, before = run.plan, run.position
        if hold and before.steps < hold.steps:
            before = dataclasses.replace(before, states=tuple(map(hold.reset, before.states)))
            run.position, block = before, 1
        began, next_draw = time.perf_counter(), plan.step_of_draw(run.num_draws)
        supplies = [feed.at(chain, x, before.steps) for chain, x in enumerate(before.states)]
        if before.steps == first_step:
            ops.compile_ahead(run_block, method, before.states[0], supplies[0].data, 1)
        stop = min(before.steps + block, next_draw, plan.total_steps, *(s.stop for s in supplies))
        if pause_every:
            stop = min(stop, (before.steps // pause_every + 1) * pause_every)

        steps = stop - before.steps
        calls = [(x, supply.data, steps) for x, supply in zip(before.states, supplies, strict=True)]
        results = run_each(run_block, method, calls, together)
        states = tuple(_recorded(run, chain, *result) for chain, result in enumerate(results))
        keep = stop == next_draw or (plan.point_estimate and plan.draws_after(stop))
        sums = _keep_draw(run, states, stop) if keep else before.intensity_sums
        seconds = hosts.largest(time.perf_counter() - began)
        run.position = Position(stop, before.seconds + seconds, states, sums)

        block = block_length(seconds / plan.num_chains / steps)
        later = "settling" if plan.point_estimate else "sampling"
        phase = "warm-up" if stop <= plan.discarded_steps else later
        label = f"{method.name}, {plan.num_chains} x {method.unit}: {phase}"
        yield Status("chains", label, stop, plan.total_steps)


def _recorded(run: Run, chain: int, taken: Any, state: Any, traces: Any, finite: Any) -> Any:
    """A chain's state after a block, whose traces go into the run."""
    method, first, taken = run.plan.method, run.position.steps, int(taken)
    broken = [name for name, is_finite in jax.device_get(finite).items() if not is_finite]
    if broken:
        sites = [name for name in broken if name in state.z] or broken
        raise DivergenceError(
            f"Chain {chain} diverged at step {first + taken}: {', '.join(map(repr, sites))} "
            f"stopped being finite. {method.divergence_advice}"
        )
    for name, values in jax.device_get(traces).items():
        run.traces[name][chain, first : first + taken] = values[:taken]
    return state


def _keep_draw(run: Run, states: tuple[Any, ...], steps: int) -> tuple[np.ndarray, ...]:
    sums, earlier, number = [], run.position.intensity_sums, run.plan.draws_after(steps) - 1
    for chain, state in enumerate(states):
        for name, value in draw_of(state).items():
            if isinstance(draws := run.draws[name], PackedDraws):
                key = np.random.SeedSequence([run.plan.seed, chain, steps]).generate_state(2)
                draws.keep(chain, number, run.plan.method.topic_counts(state), key)
            else:
                draws[chain, number] = value
        if (intensity := document_intensity(run.plan.method, state)) is not None:
            sums.append(sharding.at_hand(intensity) + (earlier[chain] if earlier else 0))
    return tuple(sums)
