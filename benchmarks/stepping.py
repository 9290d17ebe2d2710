"""Times the steps of a method, with compiling left out."""

import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import jax

from ppl_topics.runtime.method import Method


@partial(jax.jit, static_argnames="method")
def take_steps(method: Method, state: Any, batch: Any, steps: int) -> Any:
    return jax.lax.fori_loop(0, steps, lambda _, state: method.advance(state, batch), state)


def median_seconds(work: Callable[[], Any], rounds: int = 5) -> float:
    jax.block_until_ready(work())
    seconds = []
    for _ in range(rounds):
        began = time.perf_counter()
        jax.block_until_ready(work())
        seconds.append(time.perf_counter() - began)
    return statistics.median(seconds)


def step_seconds(method: Method, state: Any, batch: Any, steps: int) -> float:
    return median_seconds(partial(take_steps, method, state, batch, steps)) / steps
