"""Where a run begins: at random, from the consensus, from a checkpoint, or from an earlier fit."""

import dataclasses
import json
import math
import time
from collections.abc import Generator
from contextlib import closing
from functools import partial
from typing import Any

import jax
import numpy as np

from ppl_topics import ops
from ppl_topics.corpus import AnyCorpus, Corpus
from ppl_topics.families.registry import family_of
from ppl_topics.fitting.chains import Hold, Status, draw_of, run_block, scalars_of
from ppl_topics.fitting.checkpoint import Checkpoint
from ppl_topics.fitting.planning import plan_so_far
from ppl_topics.fitting.stopping import Deadline
from ppl_topics.models.hyperparameters import Params
from ppl_topics.results.halves import read_halves
from ppl_topics.results.record import (
    Record,
    array,
    chain_draws,
    reference_chain,
    site_draws,
)
from ppl_topics.runtime.abilities import Explores
from ppl_topics.runtime.consensus import CONSENSUS, FEWEST_RUNS, Exploration
from ppl_topics.runtime.feeds import Feed
from ppl_topics.runtime.method import Method
from ppl_topics.runtime.run import Plan, Position, Run, Split
from ppl_topics.runtime.states import from_arrays

_EXPLORING_SHARE = 0.4  # of a time limit
_SETTLING_SWEEPS = 100


def begin(plan: Plan, feed: Feed, checkpoint: Checkpoint | None, earlier: Record | None) -> Run:
    run = _at_random(plan)
    if checkpoint and checkpoint.restore(run):
        run.note("resumed")
    elif earlier:
        run.history = json.loads(earlier.idata.attrs.get("history", "[]"))
        if plan.filtering_steps:
            _from_stream(run, earlier)
        else:
            _from_last_draws(run, earlier, feed)
    return run


def _at_random(plan: Plan) -> Run:
    began, root = time.perf_counter(), jax.random.key(plan.seed, impl="threefry2x32")
    states = tuple(
        plan.method.init(jax.random.fold_in(root, chain), plan.model, plan.shape, plan.num_warmup)
        for chain in range(plan.num_chains)
    )
    none = plan.num_chains, 0
    run = Run(
        plan,
        Position(0, time.perf_counter() - began, states),
        {name: np.zeros(none + x.shape, np.float32) for name, x in draw_of(states[0]).items()},
        {name: np.zeros(none, np.float32) for name in scalars_of(states[0])},
    )
    run.follow(plan)
    return run


def _from_stream(run: Run, earlier: Record) -> None:
    """A filter's saved statistics, with its count of steps begun again for the new documents."""
    saved = earlier.idata["stream_state"].to_dataset()
    states = tuple(
        from_arrays(blank, {str(name): values.values[chain] for name, values in saved.items()})
        for chain, blank in enumerate(run.position.states)
    )
    states = tuple(state._replace(i=0 * state.i) for state in states)
    run.position = dataclasses.replace(run.position, states=states)
    run.note("updated")


def _from_last_draws(run: Run, earlier: Record, feed: Feed) -> None:
    """A fit does not keep each document's own variables, so they are drawn again.

    The chains' topics are as the fit numbers them.
    """
    plan, old = run.plan, plan_so_far(earlier, run.plan.shape)
    steps, method, states = old.total_steps, plan.method, []
    for blank, chain in zip(run.position.states, chain_draws(earlier), strict=True):
        state = blank._replace(i=blank.i + steps, rng_key=jax.random.fold_in(blank.rng_key, steps))
        last = {name: chain[name][-1] for name in blank.z}
        states.append(_settled(method, state, feed.at(0, state, steps).data, last))
    run.draws = {name: x for name, x in site_draws(earlier).items() if name in run.draws}
    unknown = np.full((plan.num_chains, steps), np.nan, np.float32)
    for name in run.traces:
        known = name in earlier.idata["step_stats"]
        run.traces[name] = array(earlier, f"step_stats/{name}") if known else unknown
    if "held_out" in earlier.idata.children:
        curve = earlier.idata["held_out"].to_dataset().to_dataframe()
        run.curve = curve.reset_index().to_dict("records")
    if halves := read_halves(earlier):  # they serve until new ones replace them
        pairs = (
            {name: x[split] for name, x in halves.means.items()}
            for split in range(len(halves.means["prevalence"]))
        )
        run.splits = tuple(Split(steps, reference_chain(earlier), means) for means in pairs)
    sums = []
    if "documents" in earlier.idata.children:
        for state, shares in zip(states, array(earlier, "documents/proportions"), strict=True):
            size = np.asarray(method.document_intensity(state)).sum(1, keepdims=True)
            sums.append(shares * size * old.draws_after(steps))
    seconds = float(earlier.idata.attrs["sampling_seconds"])
    run.plan, run.position = old, Position(steps, seconds, tuple(states), tuple(sums))
    run.follow(plan)
    run.note("extended")


def _settled(method: Method, state: Any, batch: Any, params: Params) -> Any:
    params = jax.device_put(params)
    ops.compile_ahead(run_block, method, state._replace(z=params), batch, 1)
    for _ in range(_SETTLING_SWEEPS):
        state = jax.block_until_ready(run_block(method, state._replace(z=params), batch, 1)[1])
    return state._replace(z=params)


def explore(
    run: Run, corpus: AnyCorpus[Corpus], deadline: Deadline
) -> Generator[Status, None, Hold | None]:
    """Makes short runs, and returns what holds every chain's topics at their consensus."""
    plan, method, family = run.plan, run.plan.method, family_of(run.plan.model)
    steps = min(method.held_steps, math.ceil(plan.num_warmup / 3))
    if plan.start != CONSENSUS or run.position.steps >= steps:
        return None
    assert isinstance(family, Explores)
    # Not num_samples, so that raising it on a checkpoint gives the draws of a longer run.
    read = plan.num_chains * method.documents_seen(plan.num_warmup, plan.shape[0])
    explorer = family.explorer(corpus, read * corpus.num_tokens // plan.shape[0], plan.seed)
    if explorer and run.position.steps == 0:
        runs = run.exploration.runs if run.exploration else ()
        for_chains = (1 - _EXPLORING_SHARE) * deadline.seconds_left()
        began = time.monotonic() - run.position.seconds
        with closing(explorer.made_from(len(runs))) as made:
            for topics in made:
                run.exploration = Exploration(explorer.words, runs := (*runs, topics))
                run.position = dataclasses.replace(run.position, seconds=time.monotonic() - began)
                yield Status("exploring", "exploring: short runs", len(runs), explorer.runs)
                may_stop = FEWEST_RUNS <= len(runs) < explorer.runs
                if may_stop and deadline.seconds_left() < for_chains:
                    run.note("explored less")
                    break
    if not explorer or not run.exploration:
        return None
    roots = run.exploration.centre(len(plan.model.topic_names))
    topics = explorer.whole_topics(roots).astype(np.float32)
    return Hold(partial(method.with_topics, topic_word=topics, tokens=corpus.num_tokens), steps)
