"""What happens after each block: progress, held-out scores and checkpoints."""

import sys
import time

import jax
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TaskID, TimeElapsedColumn

from ppl_topics.corpus import AnyCorpus, Corpus, match_vocabulary
from ppl_topics.errors import InputError, warn, whole_number
from ppl_topics.evaluation.prediction import scoring
from ppl_topics.fitting.chains import Status
from ppl_topics.fitting.checkpoint import Checkpoint
from ppl_topics.fitting.hosts import Hosts
from ppl_topics.fitting.planning import Controls
from ppl_topics.runtime.run import Plan, Run

_CURVE_POINTS = 20
_CURVE_SWEEPS = 40  # for each chain


class ProgressBars(Progress):
    """A bar for each stage."""

    def __init__(self, shown: bool) -> None:
        # A notebook redraws a line as a terminal does, and Rich's own way needs ipywidgets.
        in_notebook = "ipykernel" in sys.modules
        super().__init__(
            *Progress.get_default_columns(),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            console=Console(stderr=True, force_jupyter=False, force_terminal=in_notebook or None),
            disable=not shown,
            redirect_stdout=False,
            refresh_per_second=2,
        )
        self._bars: dict[str, TaskID] = {}

    def show(self, status: Status) -> None:
        if status.stage not in self._bars:
            self._bars[status.stage] = self.add_task(status.label)
        bar = self._bars[status.stage]
        self.update(bar, description=status.label, completed=status.done, total=status.total)

    def say(self, message: str) -> None:
        if not self.disable:
            self.console.print(message)


class HeldOutScores:
    """Scores the chains' current globals. One draw a chain scores worse than a finished fit."""

    def __init__(self, controls: Controls, train: AnyCorpus[Corpus], plan: Plan) -> None:
        def matched(part: object) -> Corpus:
            return match_vocabulary(part, train.vocabulary, train.text_settings)

        given, every = controls.held_out, controls.score_every
        parts = given if isinstance(given, tuple | list) else ()
        if len(parts) == 2 and all(isinstance(part, AnyCorpus) for part in parts):
            self._observed, self._scored = map(matched, parts)
        else:
            self._observed, self._scored = matched(given).split_tokens(0.2, seed=0)
        scoring.check_parts(self._observed, self._scored)
        default = -(-plan.total_steps // _CURVE_POINTS)
        self.every = whole_number("score_every", default if every is None else every)

    def after_block(self, run: Run) -> None:
        plan, position = run.plan, run.position
        due = position.steps % self.every == 0 or position.steps == plan.total_steps
        if not due or position.steps <= (run.curve[-1]["step"] if run.curve else 0):
            return
        chains = [jax.tree.map(lambda x: x[None], state.z) for state in position.states]
        sweeps = _CURVE_SWEEPS * len(chains)
        predicted = scoring.predict(
            plan.model, chains, self._observed, seed=plan.seed, sweeps=sweeps
        )
        point = {
            "step": position.steps,
            "seconds": position.seconds,
            "documents_seen": plan.method.documents_seen(position.steps, plan.shape[0]),
            "perplexity": scoring.completion_score(predicted, self._scored).perplexity,
        }
        run.curve.append(point)


class Checkpointing:
    def __init__(self, checkpoint: Checkpoint | None, seconds: float, hosts: Hosts) -> None:
        if not isinstance(seconds, int | float) or not seconds >= 0:
            raise InputError(f"checkpoint_seconds must be 0 or more, not {seconds!r}.")
        self.checkpoint, self._interval, self._hosts = checkpoint, seconds, hosts
        self._saved_at = time.monotonic()

    def after_block(self, run: Run) -> None:
        waited = time.monotonic() - self._saved_at
        if self.checkpoint and self._hosts.largest(waited) >= self._interval:
            self.save(run)

    def save(self, run: Run) -> None:
        """A checkpoint that cannot be written is no reason to throw the run away."""
        if not self.checkpoint:
            return
        try:
            self.checkpoint.save(run)
        except (OSError, InputError) as error:
            path = self.checkpoint.path
            warn(f"The checkpoint {path} was not updated ({error}); the run goes on.")
        self._saved_at = time.monotonic()
