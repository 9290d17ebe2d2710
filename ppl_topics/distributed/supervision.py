"""The Supervisor of a run on several devices: the hosts decide everything together."""

import dataclasses
import threading
import time
import zlib
from collections.abc import Callable
from functools import partial
from typing import Any, cast

import jax
import numpy as np

from ppl_topics.api.supervision import HeldOut, Supervisor
from ppl_topics.corpus import AnyCorpus, Corpus
from ppl_topics.distributed.checkpoints import CheckpointFolder
from ppl_topics.distributed.hosts import HostError, exchange, together
from ppl_topics.distributed.methods import Sharded
from ppl_topics.distributed.placement import Placement, collect, first_copy
from ppl_topics.distributed.shards import Resident, make_shard, read_batches
from ppl_topics.errors import InputError, warn
from ppl_topics.files import PathLike
from ppl_topics.runtime.checkpoint import restore_checkpoint, write_checkpoint
from ppl_topics.runtime.consensus import Exploration
from ppl_topics.runtime.run import Run


def with_states(run: Run, change: Callable[[Any], Any]) -> Run:
    """A view of the run that shares its draws, traces and curve."""
    states = tuple(map(change, run.position.states))
    return dataclasses.replace(run, position=dataclasses.replace(run.position, states=states))


class HostSupervisor(Supervisor):
    def __init__(
        self,
        corpus: AnyCorpus[Corpus],
        placement: Placement,
        interrupted: threading.Event,
        checkpoint: PathLike | None,
        checkpoint_seconds: float,
        held_out: HeldOut | None,
        progress_bar: bool,
    ) -> None:
        speaks = progress_bar and jax.process_index() == 0
        super().__init__(corpus, None, checkpoint_seconds, held_out, speaks)
        self._placement, self._interrupted = placement, interrupted
        self._folder = None if checkpoint is None else CheckpointFolder(checkpoint)

    def _prepare(self, run: Run) -> Resident:
        with together():
            batches = read_batches(self._corpus, self._placement, run.plan.model.covariates)
        return Resident(make_shard(batches, len(self._corpus)), run.plan.total_steps)

    def _restore(self, run: Run) -> None:
        if self._folder is None or (file := self._folder.latest()) is None:
            return
        own = with_states(run, collect)
        with together():
            restore_checkpoint(own, self._corpus, file)
        vars(run).update(vars(with_states(own, cast(Sharded, run.plan.method).spread)))
        if run.position.steps == 0:  # a host may have died before it saved its last short runs
            made = min(exchange(len(run.exploration.runs) if run.exploration else 0))
            if run.exploration:
                run.exploration = Exploration(run.exploration.words, run.exploration.runs[:made])

    def _after_block(self, run: Run) -> None:
        view = with_states(run, first_copy)
        if self._held_out:
            self._held_out.score_if_due(view)
        due = time.monotonic() - self._saved_at >= self._interval
        report = due, self._interrupted.is_set(), _fingerprint(view)
        dues, interruptions, fingerprints = zip(*exchange(report), strict=True)
        if len(set(fingerprints)) > 1:
            raise HostError(
                f"By step {run.position.steps:,} the hosts have drawn different globals, so they "
                "do not round alike: use one kind of processor, and the same library versions."
            )
        if any(interruptions):
            raise KeyboardInterrupt
        if any(dues):
            self._save(run)

    def _save(self, run: Run) -> None:
        if self._folder:
            write = partial(write_checkpoint, with_states(run, collect), self._corpus)
            try:
                self._folder.save(run.position.steps, write)
            except InputError as error:
                message = f"{self._folder.path} was not updated ({error}); the run goes on."
                warn(f"The checkpoint {message}")
        self._saved_at = time.monotonic()


def _fingerprint(run: Run) -> int:
    checksum = 0
    for site in jax.tree.leaves([state.z for state in run.position.states]):
        checksum = zlib.crc32(np.asarray(site).tobytes(), checksum)
    return checksum
