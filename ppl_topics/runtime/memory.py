"""Estimates a run's memory, so that one that cannot fit is refused before it starts."""

import math
from pathlib import Path

import psutil

from ppl_topics.corpus import CorpusStore
from ppl_topics.errors import InputError
from ppl_topics.families.registry import family_of
from ppl_topics.models.base import global_sites
from ppl_topics.runtime.feeds import WINDOW_TOKENS
from ppl_topics.runtime.run import Plan

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def available_bytes() -> int:
    free = psutil.virtual_memory().available
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.is_file() else ""
    return min(free, int(limit)) if limit.isdigit() else free


def estimate(plan: Plan, tokens: int) -> dict[str, int]:
    """Bytes for each part of a run, keyed by the advice that would shrink it."""
    model, chains = plan.model, plan.num_chains
    draw = 4 * sum(math.prod(site.shape) for site in global_sites(model, plan.shape[1]).values())
    kept = draw * plan.draws_after(plan.total_steps) * (chains + 1)
    return {
        "raise thinning, or lower num_samples or num_chains": kept,
        **family_of(model).working_bytes(plan.method, plan.shape, draw, chains),
        "use fewer tokens": 8 * tokens,
    }


def check_memory(plan: Plan, tokens: int) -> None:
    _require(estimate(plan, tokens))


def check_store_memory(store: CorpusStore, plan: Plan, tokens: int) -> None:
    if plan.method.streams(store):
        # Each chain has one window in use and one read ahead, and reading makes copies.
        batch = plan.method.documents_per_step(len(store)) * tokens // len(store)
        windows = 4 * max(WINDOW_TOKENS, batch) * (3 * plan.num_chains + 8)
        _require(estimate(plan, 0) | {"lower batch_size or num_chains": windows})
    else:
        advice = 'use a method that reads the store in minibatches, such as method="sgnht"'
        _require(estimate(plan, 0) | {advice: 8 * tokens + 2 * store.path.stat().st_size})


def _require(parts: dict[str, int]) -> None:
    available = available_bytes()
    if (needed := sum(parts.values())) > available:
        raise InputError(
            f"This fit needs about {needed / 1e9:,.1f} GB of memory and {available / 1e9:,.1f} GB "
            f"is free: {max(parts, key=parts.__getitem__)}."
        )
