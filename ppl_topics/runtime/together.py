"""Runs several chains as one program, since one alone leaves most of a GPU idle."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from ppl_topics.runtime.method import Method

type Call = tuple[Any, ...]  # a state, and the block's other arguments


def run_each(
    block: Callable[..., Any], method: Method, calls: Sequence[Call], together: bool
) -> list[Any]:
    """`block(method, *call)` for each, finished. States that run together must be at one step."""
    if not together or len(calls) < 2:
        return [jax.block_until_ready(block(method, *call)) for call in calls]
    columns = dict(enumerate(zip(*calls, strict=True)))
    shared = {i: own[0] for i, own in columns.items() if i and all(x is own[0] for x in own)}
    separate = {i: own for i, own in columns.items() if i not in shared}
    return jax.block_until_ready(_mapped(block, method, separate, shared))


@partial(jax.jit, static_argnames=("block", "method"))
def _mapped(
    block: Callable[..., Any], method: Method, columns: dict[int, Any], shared: dict[int, Any]
) -> list[Any]:
    # With a counter for each chain, a step would compute both sides of whatever depends on it.
    counters = {name: getattr(columns[0][0], name) for name in method.counters}

    def one(own: dict[int, Any]) -> Any:
        state, *rest = (x for _, x in sorted((own | shared).items()))
        return block(method, state._replace(**counters), *rest)

    stacked = {i: jax.tree.map(lambda *x: jnp.stack(x), *own) for i, own in columns.items()}
    results = jax.vmap(one)(stacked)
    return [jax.tree.map(lambda x, i=i: x[i], results) for i in range(len(columns[0]))]


@jax.custom_batching.custom_vmap
def for_all(flag: jax.Array) -> jax.Array:
    """Whether it holds in every chain that runs with this one."""
    return flag


@for_all.def_vmap
def _for_all_together(_: int, batched: list[bool], flag: jax.Array) -> tuple[jax.Array, bool]:
    return flag.all(), False
