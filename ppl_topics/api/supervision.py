"""What goes on around a running fit: its start, progress, checkpoints, scores and Ctrl-C."""

import dataclasses
import math
import sys
import time
from contextlib import closing
from functools import partial
from typing import Any

import jax
import numpy as np
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

from ppl_topics.corpus import AnyCorpus, Corpus, CorpusStore, match_vocabulary
from ppl_topics.errors import InputError, warn, whole_number
from ppl_topics.evaluation.diagnosis.trust_checks import drifting
from ppl_topics.evaluation.prediction import scoring
from ppl_topics.families.registry import family_of
from ppl_topics.files import PathLike, check_writable
from ppl_topics.results.record import keyword_names
from ppl_topics.runtime import runner
from ppl_topics.runtime.abilities import Explores
from ppl_topics.runtime.checkpoint import restore_checkpoint, write_checkpoint
from ppl_topics.runtime.consensus import CONSENSUS, FEWEST_RUNS, Exploration, Explorer
from ppl_topics.runtime.method import Minibatched, TakesTopics, documents_per_step
from ppl_topics.runtime.run import Plan, Run

_CURVE_POINTS = 20
_CURVE_SWEEPS = 40  # for each chain
_EXPLORING_SHARE = 0.4  # of a time limit


class HeldOut:
    """Scores the chains' current globals. One draw a chain scores worse than a finished fit."""

    def __init__(
        self, documents: Any, train: AnyCorpus[Corpus], plan: Plan, every: int | None
    ) -> None:
        def matched(part: Any) -> Corpus:
            return match_vocabulary(part, train.vocabulary, train.text_settings)

        is_pair = isinstance(documents, tuple | list) and len(documents) == 2
        if is_pair and all(isinstance(part, AnyCorpus) for part in documents):
            self.observed, self.scored = map(matched, documents)
        else:
            self.observed, self.scored = matched(documents).split_tokens(0.2, seed=0)
        scoring.check_parts(self.observed, self.scored)
        default = -(-plan.total_steps // _CURVE_POINTS)
        self.every = whole_number("score_every", default if every is None else every)

    def score_if_due(self, run: Run) -> None:
        plan, position = run.plan, run.position
        due = position.steps % self.every == 0 or position.steps == plan.total_steps
        if not due or position.steps <= (run.curve[-1]["step"] if run.curve else 0):
            return
        chains = [jax.tree.map(lambda x: x[None], state.z) for state in position.states]
        sweeps = _CURVE_SWEEPS * len(chains)
        predicted = scoring.predict(
            plan.model, chains, self.observed, seed=plan.seed, sweeps=sweeps
        )
        point = {
            "step": position.steps,
            "seconds": position.seconds,
            "documents_seen": plan.documents_seen(position.steps),
            "perplexity": scoring.completion_score(predicted, self.scored).perplexity,
        }
        run.curve.append(point)


class Supervisor:
    def __init__(
        self,
        corpus: AnyCorpus[Corpus],
        checkpoint: PathLike | None = None,
        checkpoint_seconds: float = 60,
        held_out: HeldOut | None = None,
        progress_bar: bool = True,
        deadline: float = math.inf,
    ) -> None:
        """`deadline` is a time on `time.monotonic`'s clock."""
        self.deadline, self.interrupted = deadline, False
        if not isinstance(checkpoint_seconds, int | float) or not checkpoint_seconds >= 0:
            raise InputError(f"checkpoint_seconds must be 0 or more, not {checkpoint_seconds!r}.")
        self._corpus, self._held_out, self._progress_bar = corpus, held_out, progress_bar
        self._path = None if checkpoint is None else check_writable(checkpoint, overwrite=True)
        self._interval, self._saved_at = checkpoint_seconds, time.monotonic()

    def complete(self, run: Run) -> Run:
        """Take the run to its end, or to Ctrl-C. With no draw kept yet, Ctrl-C is raised again."""
        self._restore(run)
        self.go_on(run)
        if self._needs_more_warmup(run):
            self.say("The chains were still drifting, so their draws so far become warm-up.")
            run.follow(run.plan.restarted(run.position.steps, run.plan.num_samples))
            self.go_on(run)
        return run

    def go_on(self, run: Run) -> Run:
        """`complete`, for a run that is further on than any checkpoint."""
        try:
            with self._progress() as progress:
                self._advance(run, progress, self._common_start(run, progress))
        except KeyboardInterrupt:
            self.interrupted = True
            if run.num_draws == 0:
                self._save(run)
                raise
            warn(
                f"Interrupted after {run.position.steps:,} of {run.plan.total_steps:,} "
                f"{run.plan.method.traits.unit}: the fit has the {run.num_draws:,} draws a chain "
                "so far."
            )
        self._save(run)
        return run

    def say(self, message: str) -> None:
        if self._progress_bar:
            _console().print(message)

    def _needs_more_warmup(self, run: Run) -> bool:
        """A default run has one second try. A run of a given length or time keeps to that."""
        plan = run.plan
        default = "length" in plan.free and plan.start == CONSENSUS == plan.method.traits.start
        may_go_on = self.deadline == math.inf and not self.interrupted and not plan.late_warmup
        return default and may_go_on and drifting(run.traces_after_warmup())

    def _restore(self, run: Run) -> None:
        if self._path and self._path.exists():
            restore_checkpoint(run, self._corpus, self._path)

    def _prepare(self, run: Run) -> Any:
        plan = run.plan
        if isinstance(self._corpus, CorpusStore) and isinstance(plan.method, Minibatched):
            return plan.method.feed(plan.model, self._corpus, plan.seed)
        return plan.method.prepare(plan.model, self._corpus.load())

    def _progress(self) -> Progress:
        return Progress(
            *Progress.get_default_columns(),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            console=_console(),
            disable=not self._progress_bar,
            redirect_stdout=False,
            refresh_per_second=2,
        )

    def _common_start(self, run: Run, progress: Progress) -> runner.Hold | None:
        """Holds every chain's topics at the consensus, while documents and gates settle."""
        plan, method, family = run.plan, run.plan.method, family_of(run.plan.model)
        steps = min(method.traits.held_steps, math.ceil(plan.num_warmup / 3))
        if plan.start != CONSENSUS or run.position.steps >= steps:
            return None
        assert isinstance(family, Explores)
        assert isinstance(method, TakesTopics)
        # Not num_samples, so that raising it on a checkpoint gives the draws of a longer run.
        read = plan.num_chains * plan.num_warmup * documents_per_step(method, plan.shape[0])
        tokens = self._corpus.num_tokens
        explorer = family.explorer(self._corpus, read * tokens // plan.shape[0], plan.seed)
        if explorer and run.position.steps == 0:
            self._explore(run, explorer, progress)
        if not explorer or not run.exploration:
            return None
        roots = run.exploration.centre(len(keyword_names(plan.model)))
        topics = explorer.whole_topics(roots).astype(np.float32)
        return runner.Hold(partial(method.with_topics, topic_word=topics, tokens=tokens), steps)

    def _explore(self, run: Run, explorer: Explorer, progress: Progress) -> None:
        runs = run.exploration.runs if run.exploration else ()
        task = progress.add_task("exploring: short runs", total=explorer.runs, completed=len(runs))
        enough = time.monotonic() + _EXPLORING_SHARE * (self.deadline - time.monotonic())
        began = time.monotonic() - run.position.seconds
        with closing(explorer.made_from(len(runs))) as made:
            for topics in made:
                run.exploration = Exploration(explorer.words, runs := (*runs, topics))
                run.position = dataclasses.replace(run.position, seconds=time.monotonic() - began)
                progress.advance(task)
                self._after_block(run)
                if time.monotonic() > enough and len(runs) >= FEWEST_RUNS:
                    break

    def _advance(self, run: Run, progress: Progress, hold: runner.Hold | None) -> None:
        plan, pause = run.plan, self._held_out.every if self._held_out else None
        traits, task = plan.method.traits, progress.add_task("compiling", total=plan.total_steps)
        with closing(runner.advance(run, self._prepare(run), pause, hold)) as blocks:
            for _ in blocks:
                later = "settling" if traits.point_estimate else "sampling"
                phase = "warm-up" if run.position.steps <= plan.discarded_steps else later
                label = f"{plan.method.name}, {plan.num_chains} x {traits.unit}: {phase}"
                progress.update(task, completed=run.position.steps, description=label)
                self._after_block(run)
                if time.monotonic() > self.deadline:
                    break
        if run.num_draws == 0:  # the time ran out first, and a fit needs a draw
            run.follow(plan.restarted(run.position.steps, 1))
            self._advance(run, progress, None)

    def _after_block(self, run: Run) -> None:
        if self._held_out:
            self._held_out.score_if_due(run)
        if time.monotonic() - self._saved_at >= self._interval:
            self._save(run)

    def _save(self, run: Run) -> None:
        """A checkpoint that cannot be written is no reason to throw the run away."""
        try:
            if self._path:
                write_checkpoint(run, self._corpus, self._path)
        except (OSError, InputError) as error:
            message = f"The checkpoint {self._path} was not updated ({error}); the run goes on."
            warn(message)
        self._saved_at = time.monotonic()


def _console() -> Console:
    """A notebook redraws a line as a terminal does, and Rich's own way needs ipywidgets."""
    in_notebook = "ipykernel" in sys.modules
    return Console(stderr=True, force_jupyter=False, force_terminal=in_notebook or None)
