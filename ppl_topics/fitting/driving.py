"""The only loop. `fit`, `extend`, `update` and `distributed.fit` all run their chains here."""

import dataclasses
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import partial

from ppl_topics.corpus import AnyCorpus, Corpus
from ppl_topics.errors import warn
from ppl_topics.fitting import starts
from ppl_topics.fitting.chains import Status, sample
from ppl_topics.fitting.checkpoint import run_identity, with_earlier_defaults
from ppl_topics.fitting.half_samples import Splitter, half_sample
from ppl_topics.fitting.hosts import Hosts
from ppl_topics.fitting.planning import Controls
from ppl_topics.fitting.result import aligned_means, has_halves, result_tree
from ppl_topics.fitting.stopping import Deadline, UntilVerdict, after_drift
from ppl_topics.fitting.watchers import Checkpointing, HeldOutScores, ProgressBars
from ppl_topics.results.record import Record
from ppl_topics.runtime.feeds import Feed
from ppl_topics.runtime.run import Plan, Run


class Driver:
    """Takes a plan to its end. `earlier` is a fit to go on from."""

    def __init__(
        self,
        plan: Plan,
        corpus: AnyCorpus[Corpus],
        controls: Controls,
        earlier: Record | None = None,
        hosts: Hosts | None = None,
    ) -> None:
        """Refuses bad controls, before any work."""
        hosts, checkpoint = hosts or Hosts(), None
        if controls.checkpoint is not None:
            plan = with_earlier_defaults(plan, controls.checkpoint)
        self._splitter = Splitter(plan, corpus)
        self._deadline, self._until = Deadline(plan, controls, hosts, self._splitter), None
        if controls.until is not None:
            self._until = UntilVerdict(controls.until, plan, self._deadline, self._result_so_far)
            # A checkpoint may then be further on than was asked for.
            plan = dataclasses.replace(plan, left_open=plan.left_open | {"end"})
        self._plan, self._corpus, self._earlier, self._hosts = plan, corpus, earlier, hosts
        self._scores = None if controls.held_out is None else HeldOutScores(controls, corpus, plan)
        if controls.checkpoint is not None:
            clusters = {"division into clusters": self._splitter.fingerprint()}
            identity = run_identity(plan, corpus, earlier) | clusters
            checkpoint = hosts.checkpoint(controls.checkpoint, identity)
        self._saving = Checkpointing(checkpoint, controls.checkpoint_seconds, hosts)
        self._progress = ProgressBars(controls.progress_bar)

    def drive(self) -> Run:
        """Ctrl-C or SIGTERM ends the run early. With no draw kept yet, it is raised again."""
        hosts = self._hosts
        with hosts.interruptible(), closing(hosts.feed(self._plan, self._corpus)) as feed:
            run = starts.begin(self._plan, feed, self._saving.checkpoint, self._earlier)
            try:
                with self._progress, closing(self._blocks(run, feed)) as blocks:
                    for status in blocks:
                        self._after_block(run, status)
            except KeyboardInterrupt:
                run.stopped_by = "interrupt"
            self._saving.save(run)
            if run.num_draws == 0:
                if run.stopped_by == "interrupt":
                    raise KeyboardInterrupt
                # The time ran out in warm-up, and a fit needs a draw. The checkpoint stays as it
                # was, so that a resumed run has its whole warm-up.
                run.follow(run.plan.restarted(run.position.steps, 1))
                run.note("restarted")
                list(sample(run, feed, hosts))
        self._report(run)
        return hosts.gathered(run, self._corpus)

    def _blocks(self, run: Run, feed: Feed) -> Generator[Status]:
        """All the work, a block at a time."""
        hold = yield from starts.explore(run, self._corpus, self._deadline)
        self._progress.show(Status("chains", "compiling", run.position.steps, run.plan.total_steps))
        deadline, pause_every = self._deadline, self._scores.every if self._scores else None
        while True:
            chains = sample(run, feed, self._hosts, hold, pause_every)
            yield from _in_time(run, chains, partial(deadline.seconds_for_chains, run))
            if run.num_draws == 0:
                return
            if plan := after_drift(run, deadline):
                self._progress.say("The chains were still drifting: their draws become warm-up.")
            else:
                if run.plan.splits and self._splitter.possible:
                    start = aligned_means(run, self._earlier)
                    halves = half_sample(run, self._splitter, self._hosts, *start)
                    yield from _in_time(run, halves, deadline.seconds_left)
                if not (self._until and (plan := self._until.next_plan(run))):
                    return
            run.note("lengthened" if plan.late_warmup == run.plan.late_warmup else "restarted")
            run.follow(plan)

    def _after_block(self, run: Run, status: Status) -> None:
        self._progress.show(status)
        if self._scores:
            self._scores.after_block(self._hosts.local(run))
        self._hosts.check_agreement(run)
        self._saving.after_block(run)

    def _result_so_far(self, run: Run) -> Record:
        draws = {name: x.copy() for name, x in run.draws.items()}  # a result reorders them in place
        copy = dataclasses.replace(self._hosts.gathered(run, self._corpus), draws=draws)
        return Record(result_tree(copy, self._corpus, self._earlier), model=copy.plan.model)

    def _report(self, run: Run) -> None:
        plan, steps, lacking = run.plan, run.position.steps, ""
        if plan.splits and not has_halves(run):
            lacking = " It has no half-samples for intervals about the population: extend it."
        if run.stopped_by == "interrupt":
            warn(
                f"Interrupted after {steps:,} of {plan.total_steps:,} {plan.method.unit}: the fit "
                f"has the {run.num_draws:,} draws a chain so far.{lacking}"
            )
        elif run.stopped_by == "max_seconds":
            verdict = self._until and self._until.verdict
            goal = f'the checks passed: the verdict is "{verdict}"' if verdict else "the run's end"
            warn(f"The time ran out before {goal}. See fit.diagnose().{lacking}")
        elif run.stopped_by:
            self._progress.say(f"The verdict is {run.stopped_by}, after {steps:,} steps a chain.")
        for problem in plan.method.problems(run.position.states[0], run.traces_after_warmup()):
            warn(problem)


def _in_time(
    run: Run, blocks: Iterator[Status], seconds_left: Callable[[], float]
) -> Iterator[Status]:
    for status in blocks:
        yield status
        if status.done < status.total and seconds_left() < 0:
            run.stopped_by = "max_seconds"
            return
