"""What goes on around a running fit: progress, checkpoints, held-out scores and Ctrl-C."""

import sys
import time
import warnings
from typing import Any

import jax
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

from ppl_topics.corpus import AnyCorpus, Corpus, CorpusStore, match_vocabulary
from ppl_topics.errors import InputError, TopicsWarning, whole_number
from ppl_topics.evaluation.prediction import scoring
from ppl_topics.files import PathLike, check_writable
from ppl_topics.runtime import runner
from ppl_topics.runtime.checkpoint import restore_checkpoint, write_checkpoint
from ppl_topics.runtime.method import Minibatched
from ppl_topics.runtime.run import Plan, Run

_CURVE_POINTS = 20
_CURVE_SWEEPS = 40  # for each chain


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
    ) -> None:
        if not isinstance(checkpoint_seconds, int | float) or not checkpoint_seconds >= 0:
            raise InputError(f"checkpoint_seconds must be 0 or more, not {checkpoint_seconds!r}.")
        self._corpus, self._held_out, self._progress_bar = corpus, held_out, progress_bar
        self._path = None if checkpoint is None else check_writable(checkpoint, overwrite=True)
        self._interval, self._saved_at = checkpoint_seconds, time.monotonic()

    def complete(self, run: Run) -> Run:
        """Take the run to its end, or to Ctrl-C. With no draw kept yet, Ctrl-C is raised again."""
        self._restore(run)
        try:
            self._advance(run)
        except KeyboardInterrupt:
            if run.num_draws == 0:
                self._save(run)
                raise
            warnings.warn(
                f"Interrupted after {run.position.steps:,} of {run.plan.total_steps:,} "
                f"{run.plan.method.traits.unit}: the fit has the {run.num_draws:,} draws a chain "
                "so far.",
                TopicsWarning,
                stacklevel=3,
            )
        self._save(run)
        return run

    def _restore(self, run: Run) -> None:
        if self._path and self._path.exists():
            restore_checkpoint(run, self._corpus, self._path)

    def _prepare(self, run: Run) -> Any:
        plan = run.plan
        if isinstance(self._corpus, CorpusStore) and isinstance(plan.method, Minibatched):
            return plan.method.feed(plan.model, self._corpus, plan.seed)
        return plan.method.prepare(plan.model, self._corpus.load())

    def _advance(self, run: Run) -> None:
        plan, held_out = run.plan, self._held_out
        columns = *Progress.get_default_columns(), MofNCompleteColumn(), TimeElapsedColumn()
        with Progress(
            *columns,
            console=_console(),
            disable=not self._progress_bar,
            redirect_stdout=False,
            refresh_per_second=2,
        ) as progress:
            task = progress.add_task("compiling", total=plan.total_steps)
            for _ in runner.advance(run, self._prepare(run), held_out.every if held_out else None):
                later = "settling" if plan.method.traits.point_estimate else "sampling"
                phase = "warm-up" if run.position.steps <= plan.discarded_steps else later
                label = (
                    f"{plan.method.name}, {plan.num_chains} x {plan.method.traits.unit}: {phase}"
                )
                progress.update(task, completed=run.position.steps, description=label)
                self._after_block(run)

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
            warnings.warn(message, TopicsWarning, stacklevel=4)
        self._saved_at = time.monotonic()


def _console() -> Console:
    """A notebook redraws a line as a terminal does, and Rich's own way needs ipywidgets."""
    in_notebook = "ipykernel" in sys.modules
    return Console(stderr=True, force_jupyter=False, force_terminal=in_notebook or None)
