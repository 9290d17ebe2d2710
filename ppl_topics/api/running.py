"""From arguments to a plan, and from a run to a result: once, or again until the checks pass."""

import dataclasses
import math
import time
from collections.abc import Callable, Iterable
from typing import Any

import xarray as xr

from ppl_topics.api.supervision import Supervisor
from ppl_topics.corpus import AnyCorpus, Corpus
from ppl_topics.errors import InputError, one_of, positive_number, warn
from ppl_topics.evaluation.diagnosis.trust_checks import FAILED
from ppl_topics.evaluation.diagnosis.verdict import diagnose
from ppl_topics.evaluation.topics.alignment import align
from ppl_topics.evaluation.topics.support import add_support
from ppl_topics.families.registry import choose_method, family_of
from ppl_topics.models import Model
from ppl_topics.results import annotations
from ppl_topics.results.record import Record, keyword_names
from ppl_topics.results.tree import build_tree, carried
from ppl_topics.runtime.family import Family
from ppl_topics.runtime.memory import check_memory
from ppl_topics.runtime.method import ChecksItself, Filters, Tailors
from ppl_topics.runtime.run import Plan, Run

_DEFAULT_SECONDS = 600
_SHORTEST_ROUND = 100  # steps
_SPARE_TIME = 0.95


def plan_fit(
    program: Callable[..., Any],
    corpus: AnyCorpus[Corpus],
    method: str | None,
    options: dict[str, Any],
    lengths: dict[str, Any],
    check: Callable[[Family, Plan, AnyCorpus], None] = check_memory,
    others: Iterable[str] = (),
) -> Plan:
    """`check` refuses a plan that would not fit in memory."""
    if not corpus.num_tokens:
        raise InputError("The corpus is empty: none of its documents has a word to learn from.")

    def plan_for(model: Model) -> Plan:
        chosen = choose_method(model, method, options, others)
        plan = Plan.checked(model, chosen, corpus.shape, **lengths)
        check(family_of(model), plan, corpus)
        return plan

    return plan_for(family_of(program).stock_model(corpus, plan_for))


def finish(run: Run, corpus: AnyCorpus[Corpus]) -> xr.DataTree:
    plan, names = run.plan, keyword_names(run.plan.model)
    if isinstance(plan.method, ChecksItself):
        for problem in plan.method.problems(run.position.states[0], run.traces_after_warmup()):
            warn(problem)
    means = {name: values.mean(1) for name, values in run.kept_draws().items()}
    profiles = family_of(plan.model).topics.profiles(means)
    alignment = align(profiles, means["prevalence"], len(names))
    tree = build_tree(run, carried(corpus, plan.seed), alignment, len(corpus))
    if names:
        annotations.set_names(tree, [*names, *[""] * (plan.model.topics - len(names))])
    if run.exploration:
        add_support(Record(tree), run.exploration)
    return tree


def deadline_for(plan: Plan, until: str | None, max_seconds: float | None) -> float:
    """When to stop, on `time.monotonic`'s clock."""
    if until is None and max_seconds is None:
        return math.inf
    if plan.method.traits.point_estimate or isinstance(plan.method, Filters | Tailors):
        raise InputError(
            f"{plan.method.name} runs for a set number of steps: leave out until and max_seconds."
        )
    if until is not None and one_of("value of until", until, ["converged"]) and plan.num_chains < 2:
        raise InputError('until="converged" compares chains, so it needs num_chains=2 or more.')
    seconds = _DEFAULT_SECONDS if max_seconds is None else max_seconds
    return time.monotonic() + positive_number("max_seconds", seconds)


def conclude(
    run: Run, supervisor: Supervisor, result: Callable[[Run], xr.DataTree], until: str | None
) -> xr.DataTree:
    """The result of a run that has come to its planned end, or has been stopped."""
    if until is not None:
        return _until_converged(run, supervisor, result)
    tree = result(run)
    if time.monotonic() > supervisor.deadline and not supervisor.interrupted and _cut_short(run):
        _out_of_time(tree, "before the planned number of steps")
    return tree


def _cut_short(run: Run) -> bool:
    return run.position.steps < run.plan.total_steps or run.plan.num_samples == 1


def _until_converged(
    run: Run, supervisor: Supervisor, result: Callable[[Run], xr.DataTree]
) -> xr.DataTree:
    """Each round doubles the steps after warm-up, as far as the time allows."""
    step_seconds = run.position.seconds / run.position.steps
    while True:
        began = time.monotonic()
        # Building a result renumbers the topics of the draws in place.
        tree = result(dataclasses.replace(run, draws={n: x.copy() for n, x in run.draws.items()}))
        if supervisor.interrupted:
            return tree
        found = diagnose(Record(tree), ais=False)
        if found.verdict == "converged":
            tree.attrs["stopped_by"] = "converged"
            supervisor.say(f"Converged after {run.position.steps:,} steps in each chain.")
            return tree
        left = supervisor.deadline - time.monotonic() - (time.monotonic() - began)
        steps, sampled = run.position.steps, run.position.steps - run.plan.discarded_steps
        more = min(max(sampled, _SHORTEST_ROUND), int(_SPARE_TIME * left / step_seconds))
        if more < max(sampled // 10, 1):
            _out_of_time(tree, f'before the checks passed: the verdict is "{found.verdict}"')
            return tree
        if found.checks.at["settled", "status"] == FAILED and more >= sampled:
            run.follow(run.plan.restarted(steps, more, run.num_draws))
        else:
            run.follow(run.plan.lengthened(sampled + more, run.num_draws))
        began = time.monotonic()
        supervisor.go_on(run)
        step_seconds = (time.monotonic() - began) / max(run.position.steps - steps, 1)


def _out_of_time(tree: xr.DataTree, how: str) -> None:
    tree.attrs["stopped_by"] = "max_seconds"
    warn(f"The time ran out {how}. See fit.diagnose().")
