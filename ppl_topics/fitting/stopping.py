"""When a run stops. At the end of its plan, each rule gives the next plan, or None."""

import math
import time
from collections.abc import Callable

from ppl_topics.errors import InputError, one_of, positive_number
from ppl_topics.evaluation.diagnosis.trust_checks import FAILED, drifting
from ppl_topics.evaluation.diagnosis.verdict import diagnose
from ppl_topics.fitting.half_samples import Splitter, cost_in_sweeps
from ppl_topics.fitting.hosts import Hosts
from ppl_topics.fitting.planning import Controls
from ppl_topics.results.record import Record
from ppl_topics.runtime.consensus import CONSENSUS
from ppl_topics.runtime.run import Plan, Run

# Each value of `until`, and the verdicts that satisfy it.
GOALS = {"stable": ("stable", "converged"), "converged": ("converged",)}

_DEFAULT_SECONDS = 600
_SHORTEST_ROUND = 100  # steps
_SPARE_TIME = 0.95
_HALVES_MARGIN = 1.25


class Deadline:
    def __init__(self, plan: Plan, controls: Controls, hosts: Hosts, splitter: Splitter) -> None:
        self.agreed, self._splitter = hosts.largest, splitter
        self.is_set = controls.until is not None or controls.max_seconds is not None
        if not self.is_set:
            return
        if plan.point_estimate or plan.filtering_steps:
            raise InputError(
                f"{plan.method.name} runs for a set number of steps: leave out until and "
                "max_seconds."
            )
        seconds = _DEFAULT_SECONDS if controls.max_seconds is None else controls.max_seconds
        self._allowed = positive_number("max_seconds", seconds)
        self._end = time.monotonic() + self._allowed

    def seconds_left(self) -> float:
        return -self.agreed(time.monotonic() - self._end) if self.is_set else math.inf

    def seconds_for_chains(self, run: Run) -> float:
        """What is left, less what the half-samples will need, if the limit can afford them."""
        if not self.is_set or not run.num_draws:
            return self.seconds_left()
        sweep = self.agreed(run.position.seconds) / (run.position.steps * run.plan.num_chains)
        needed = _HALVES_MARGIN * sweep * cost_in_sweeps(run.plan, self._splitter)
        return self.seconds_left() - (needed if needed < self._allowed / 2 else 0)


def after_drift(run: Run, deadline: Deadline) -> Plan | None:
    """A default run that still drifts has one more try. One of a set length or time has none."""
    plan = run.plan
    default = plan.left_open >= {"num_warmup", "num_samples"}
    default &= plan.start == CONSENSUS == plan.method.starts[0]
    if not default or deadline.is_set or plan.late_warmup:
        return None
    moving = drifting(run.traces_after_warmup())
    return plan.restarted(run.position.steps, plan.num_samples) if moving else None


class UntilVerdict:
    """Each round doubles the steps after warm-up, as far as the time allows."""

    def __init__(
        self, goal: str, plan: Plan, deadline: Deadline, result: Callable[[Run], Record]
    ) -> None:
        self._verdicts = GOALS[one_of("value of until", goal, GOALS)]
        if plan.num_chains < 2:
            raise InputError(f'until="{goal}" compares chains, so it needs num_chains=2 or more.')
        if goal == "stable" and (not plan.method.extendable or plan.half_samples == 0):
            raise InputError(
                'until="stable" needs half-samples: use Gibbs, and leave out half_samples=0.'
            )
        self._deadline, self._result = deadline, result
        self._last_round = 0, 0.0  # the chains' steps and seconds before it
        self.verdict = ""

    def next_plan(self, run: Run) -> Plan | None:
        steps, left_before = run.position.steps, self._deadline.seconds_left()
        found = diagnose(self._result(run), ais=False)
        self.verdict = found.verdict
        if found.verdict in self._verdicts:
            run.stopped_by = found.verdict
            return None
        diagnosing = left_before - self._deadline.seconds_left()  # the next will take as long
        usable = _SPARE_TIME * (self._deadline.seconds_for_chains(run) - diagnosing)
        seconds, sampled = (
            self._deadline.agreed(run.position.seconds),
            steps - run.plan.discarded_steps,
        )
        step_seconds = (seconds - self._last_round[1]) / (steps - self._last_round[0])
        more = min(max(sampled, _SHORTEST_ROUND), int(usable / step_seconds))
        if more < max(sampled // 10, 1):
            run.stopped_by = "max_seconds"
            return None
        self._last_round, run.stopped_by = (steps, seconds), ""
        if found.checks.at["settled", "status"] == FAILED and more >= sampled:
            return run.plan.restarted(steps, more)
        return run.plan.lengthened(sampled + more)
