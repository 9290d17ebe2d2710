"""The one thing to do next about a fit, as a call that works as printed."""

from collections.abc import Collection
from typing import NamedTuple

from ppl_topics.evaluation.topics.documents import can_refit
from ppl_topics.results.halves import read_halves
from ppl_topics.results.record import Record, explored_runs, planned_again
from ppl_topics.runtime.consensus import CONSENSUS, INDEPENDENT

QUOTABLE = ("converged", "stable")

_LEAST_WARMUP, _LEAST_SAMPLES = 500, 200


class NextStep(NamedTuple):
    why: str = ""
    call: str = ""  # Python, on `fit`
    command: str = ""  # the same from a shell, on fit.nc


_KEEP_TO_THE_REPRODUCIBLE = NextStep(
    "Report the topics that are likely to be found again.", 'fit.topics().query("reproducible")'
)


def next_step(record: Record, verdict: str, failed: Collection[str]) -> NextStep:
    """It never asks for convergence, which chains on real text seldom reach in any time."""
    step = None if verdict in QUOTABLE else _another_run(record, failed)
    step = step or _with_halves(record)
    if step and not can_refit(record):
        return NextStep(f"{step.why} This fit lacks some of its documents, so call pt.fit on them.")
    return step or (_KEEP_TO_THE_REPRODUCIBLE if "reproducible topics" in failed else NextStep())


def _another_run(record: Record, failed: Collection[str]) -> NextStep | None:
    plan = planned_again(record, (0, 0))
    warmup = max(plan.num_warmup + plan.num_samples, _LEAST_WARMUP)
    if "thermostats" in failed:
        return _refit("Take smaller steps.", step_size=record.settings["step_size"] / 2)
    if "divergences" in failed and not {"length", "settled"} & set(failed):
        return NextStep("Change the model as said, and give it to pt.refit.")
    if {"length", "settled", "topic drift"} & set(failed):
        why = "Run for longer, and discard the draws so far."
        if plan.method.extendable:
            return _extend(
                why, num_warmup=warmup, num_samples=max(plan.num_samples, _LEAST_SAMPLES)
            )
        return _refit(why, num_warmup=2 * warmup, num_samples=max(plan.num_samples, _LEAST_WARMUP))
    if record.idata["posterior"].sizes["chain"] == 1:
        return _refit("Compare several chains.", num_chains=2 if plan.point_estimate else 4)
    apart = CONSENSUS in plan.method.starts and not explored_runs(record)
    if apart and {"predictions", "topics found", "chain error"} & set(failed):
        longer = {} if plan.start == INDEPENDENT else {"num_warmup": warmup}
        return _refit("Start every chain from the same topics.", start="consensus", **longer)
    if "predictions" in failed and not plan.point_estimate:
        return _refit("A chain is stuck in a poorer mode: start again.", seed=plan.seed + 1)
    if "chain error" in failed:  # longer chains would only wander further apart
        return _refit("Four times the chains halve their error.", num_chains=4 * plan.num_chains)
    return None


def _with_halves(record: Record) -> NextStep | None:
    plan = planned_again(record, (0, 0))
    if read_halves(record) or not plan.method.extendable or plan.half_samples == 0:
        return None
    why = "Go on a little, which also makes the half-samples for intervals on a new sample."
    return _extend(why, num_samples=max(_LEAST_SAMPLES, _LEAST_WARMUP - plan.total_steps))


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
