"""The one thing to do next about a fit, as a call that works as printed."""

import math
from collections.abc import Collection
from typing import NamedTuple

from ppl_topics.evaluation.topics.documents import can_refit
from ppl_topics.results.record import Record, explored_runs, planned_again
from ppl_topics.runtime.consensus import CONSENSUS, INDEPENDENT

_FEWEST_STEPS, _FEWEST_SECONDS = 500, 60
_UNMIXED = ("label-free mixing", "topics found", "topics mixed")


class NextStep(NamedTuple):
    why: str = ""
    call: str = ""  # Python, on `fit`
    command: str = ""  # the same from a shell, on fit.nc


_KEEP_TO_THE_STABLE = NextStep(
    "Report the topics that a rerun would find again.", 'fit.topics().query("reproducible")'
)


def next_step(record: Record, failed: Collection[str]) -> NextStep:
    step = _another_run(record, failed)
    if step and not can_refit(record):
        return NextStep(f"{step.why} This fit lacks some of its documents, so call pt.fit on them.")
    return step or (_KEEP_TO_THE_STABLE if "reproducible topics" in failed else NextStep())


def _another_run(record: Record, failed: Collection[str]) -> NextStep | None:
    plan = planned_again(record, (0, 0))
    method, done = plan.method, plan.num_warmup + plan.num_samples
    if "thermostats" in failed:
        return _refit("Take smaller steps.", step_size=record.settings["step_size"] / 2)
    if {"length", "settled"} & set(failed):
        why, more = "Run for longer, and discard the draws so far.", max(done, _FEWEST_STEPS)
        if method.extendable:
            return _extend(why, num_warmup=more, num_samples=more)
        return _refit(why, num_warmup=2 * more, num_samples=max(plan.num_samples, _FEWEST_STEPS))
    if record.idata["posterior"].sizes["chain"] == 1:
        return _refit("Compare several chains.", num_chains=2 if plan.point_estimate else 4)
    apart = CONSENSUS in method.starts and not explored_runs(record)
    if apart and {"predictions", "topics found"} & set(failed):
        longer = {} if plan.start == INDEPENDENT else {"num_warmup": max(done, _FEWEST_STEPS)}
        return _refit("Start every chain from the same topics.", start="consensus", **longer)
    if "predictions" in failed and not plan.point_estimate:
        return _refit("A chain is stuck in a poorer mode: start again.", seed=plan.seed + 1)
    spent = record.idata.attrs.get("stopped_by") == "max_seconds"
    if method.extendable and set(_UNMIXED) & set(failed):
        if spent:  # the advice has been followed, and more of the same seldom helps
            return None
        minutes = math.ceil(5 * float(record.idata.attrs["sampling_seconds"]) / _FEWEST_SECONDS)
        why = "For firmer intervals, go on until the chains have mixed."
        return _extend(why, until="converged", max_seconds=_FEWEST_SECONDS * max(minutes, 1))
    return None


def _extend(why: str, **arguments: object) -> NextStep:
    flags = (
        f"--{name.removeprefix('num_').replace('_', '-')} {x}" for name, x in arguments.items()
    )
    command = f"ppl-topics extend fit.nc {' '.join(flags)} --out longer.nc"
    return NextStep(why, f"fit = fit.extend({_spelled(arguments)})", command)


def _refit(why: str, **arguments: object) -> NextStep:
    return NextStep(why, f"fit = pt.refit(fit, {_spelled(arguments)})")


def _spelled(arguments: dict[str, object]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in arguments.items()).replace("'", '"')
