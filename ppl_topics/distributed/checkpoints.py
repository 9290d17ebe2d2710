"""A checkpoint as a folder, in which each host keeps an ordinary checkpoint of its own part.

A host deletes its last file only when every host has written the next. So whenever one dies, there
is a step that they all have. The folder may be shared, or on each host's own disk.
"""

import re
from collections.abc import Callable
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any, cast

import jax

from ppl_topics.distributed.hosts import exchange, together
from ppl_topics.distributed.methods import Sharded
from ppl_topics.distributed.placement import collect
from ppl_topics.errors import InputError
from ppl_topics.files import PathLike, check_writable
from ppl_topics.fitting.checkpoint import restore_checkpoint, write_checkpoint
from ppl_topics.runtime.consensus import Exploration
from ppl_topics.runtime.run import Run

_NAME = re.compile(r"host-(?P<host>[0-9]+)-of-(?P<team>[0-9]+x[0-9]+)\.step-(?P<step>[0-9]+)\.npz")


class CheckpointFolder:
    def __init__(self, path: PathLike, identity: dict[str, Any]) -> None:
        self.path, self._identity = Path(path).expanduser(), identity
        self._team = f"{jax.process_count()}x{jax.local_device_count()}"
        try:
            self.path.mkdir(exist_ok=True)
        except OSError as error:
            raise InputError(
                f"Cannot make the folder {self.path} ({error.strerror}): on several devices, a "
                "checkpoint is a folder. Choose another name."
            ) from error
        check_writable(self._file(0), overwrite=True)

    def restore(self, run: Run) -> bool:
        if (file := self.latest()) is None:
            return False
        own = run.with_states(collect)
        with together():
            restore_checkpoint(own, self._identity, file)
        vars(run).update(vars(own.with_states(cast(Sharded, run.plan.method).spread)))
        if run.position.steps == 0:  # a host may have died before it saved its last short runs
            made = min(exchange(len(run.exploration.runs) if run.exploration else 0))
            if run.exploration:
                run.exploration = Exploration(run.exploration.words, run.exploration.runs[:made])
        held = exchange([split.step for split in run.splits])  # likewise its last half-samples
        agreed = takewhile(lambda steps: len(set(steps)) == 1, zip(*held, strict=False))
        run.splits = run.splits[: len(list(agreed))]
        return True

    def save(self, run: Run) -> None:
        write = partial(write_checkpoint, run.with_states(collect), self._identity)
        self.replace(run.position.steps, write)

    def latest(self) -> Path | None:
        """This host's file for the last step that all hosts have; None for a new run."""
        with together():
            own = self._steps()
        held = exchange(own[:50])
        if common := set(own).intersection(*held):
            return self._file(max(common))
        if any(held):
            last = "; ".join(
                f"host {i}: {max(steps, default='none')}" for i, steps in enumerate(held)
            )
            raise InputError(
                f"The hosts' files in {self.path} have no step in common ({last}): put back the "
                "missing ones, or give another folder to start afresh."
            )
        return None

    def replace(self, steps: int, write: Callable[[Path], None]) -> None:
        """Raises InputError on every host if any could not write. The older files then stay."""
        with together():
            try:
                write(self._file(steps))
            except OSError as error:
                raise InputError(str(error)) from error
        for older in set(self._steps()) - {steps}:
            self._file(older).unlink(missing_ok=True)

    def _file(self, steps: int) -> Path:
        return self.path / f"host-{jax.process_index()}-of-{self._team}.step-{steps}.npz"

    def _steps(self) -> list[int]:
        found = [name for file in self.path.iterdir() if (name := _NAME.fullmatch(file.name))]
        if others := {name["team"] for name in found} - {self._team}:
            raise InputError(
                f"{self.path} is from a run on {min(others)} hosts x devices, not {self._team}: "
                "use as many again, or give another folder to start afresh."
            )
        own = (name for name in found if int(name["host"]) == jax.process_index())
        return sorted(int(name["step"]) for name in own)
