"""Estimates a run's memory, so that one that cannot fit is refused before it starts."""

import math

from ppl_topics.corpus import AnyCorpus, CorpusStore
from ppl_topics.errors import InputError
from ppl_topics.models.base import global_sites
from ppl_topics.runtime.abilities import PlansMemory
from ppl_topics.runtime.family import Family
from ppl_topics.runtime.feeds import WINDOW_TOKENS
from ppl_topics.runtime.packing import SITE, packed_bytes
from ppl_topics.runtime.quotas import available_bytes, device_bytes
from ppl_topics.runtime.run import Plan

_FEWER_TOKENS = "use fewer tokens"
_STEP_BYTES = 400_000_000  # the JAX primitives' chunks


def estimate(family: Family, plan: Plan, tokens: int) -> dict[str, int]:
    """Bytes for each part of a run, keyed by the advice that would shrink it."""
    model, chains = plan.model, plan.num_chains
    sites, draws = global_sites(model, plan.shape[1]), (chains, plan.room)
    sizes = {name: 4 * math.prod((*draws, *site.shape)) for name, site in sites.items()}
    if plan.counts_topics:  # which are copied into one array for the result
        sizes[SITE] = 2 * packed_bytes((*draws, *sites[SITE].shape), tokens)
    kept = sum(sizes.values())
    # One chain is copied as its topics are renumbered, and all of them as they are thinned.
    kept += kept if plan.must_thin else kept // chains
    parts = {"raise thinning, or lower num_samples or num_chains": kept}
    parts["lower half_samples"] = 4 * plan.splits * _draw_bytes(plan)  # two halves, and their copy
    return parts | _working(family, plan, chains) | {_FEWER_TOKENS: 8 * tokens}


def _draw_bytes(plan: Plan) -> int:
    return 4 * sum(math.prod(x.shape) for x in global_sites(plan.model, plan.shape[1]).values())


def _working(family: Family, plan: Plan, chains: int) -> dict[str, int]:
    """For that many chains, when they take their steps in turn."""
    if not isinstance(family, PlansMemory):
        return {}
    return family.working_bytes(plan.method, plan.shape, _draw_bytes(plan), chains)


def runs_together(family: Family, plan: Plan) -> bool:
    """Whether there is a GPU with room for every chain's step at once, and as much to spare."""
    if not plan.method.counters or (room := device_bytes()) is None:
        return False
    return 2 * plan.num_chains * (sum(_working(family, plan, 1).values()) + _STEP_BYTES) <= room


def check_device(family: Family, plan: Plan, tokens: int) -> None:
    """Draws are kept on the host, so a GPU holds only the states, a step and the tokens."""
    if (room := device_bytes()) is not None:
        parts = _working(family, plan, plan.num_chains) | {_FEWER_TOKENS: 4 * tokens + _STEP_BYTES}
        _require(parts, room, "the GPU's memory")


def streamed(plan: Plan, corpus: AnyCorpus) -> CorpusStore | None:
    """The store, if the plan's method reads it from disk as it goes."""
    return corpus if isinstance(corpus, CorpusStore) and plan.method.streams(corpus) else None


def check_memory(family: Family, plan: Plan, corpus: AnyCorpus) -> None:
    tokens, parts = corpus.num_tokens, estimate(family, plan, corpus.num_tokens)
    check_device(family, plan, 0 if streamed(plan, corpus) else tokens)
    if streamed(plan, corpus):
        # Each chain has one window in use and one read ahead, and reading makes copies.
        batch = plan.method.documents_per_step(len(corpus)) * tokens // len(corpus)
        windows = 4 * max(WINDOW_TOKENS, batch) * (3 * plan.num_chains + 8)
        require_room(parts | {_FEWER_TOKENS: 0, "lower batch_size or num_chains": windows})
    elif isinstance(corpus, CorpusStore):
        advice = 'use a method that reads the store in minibatches, such as method="sgnht"'
        require_room(
            parts | {_FEWER_TOKENS: 0, advice: 8 * tokens + 2 * corpus.path.stat().st_size}
        )
    else:
        require_room(parts)


def require_room(parts: dict[str, int]) -> None:
    _require(parts, available_bytes(), "memory")


def _require(parts: dict[str, int], available: int, kind: str) -> None:
    if (needed := sum(parts.values())) > available:
        raise InputError(
            f"This fit needs about {needed / 1e9:,.1f} GB of {kind} and {available / 1e9:,.1f} GB "
            f"is free: {max(parts, key=parts.__getitem__)}."
        )
