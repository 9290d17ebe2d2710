"""Finished work is kept in a folder, so that a rerun or another study does not repeat it."""

import hashlib
import json
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock

from ppl_topics import ops
from ppl_topics.files import atomic_write

_PACKAGES = ("ppl-topics", "jax", "numpyro", "numba", "numpy", "scipy", "arviz")


@dataclass(frozen=True)
class Task:
    """`settings` must hold all that the result depends on. The result must suit JSON."""

    settings: dict[str, Any]
    compute: Callable[[], Any]
    needs: tuple["Task", ...] = ()

    @property
    def key(self) -> str:
        return hashlib.sha256(json.dumps(self.settings, sort_keys=True).encode()).hexdigest()[:20]


@dataclass(frozen=True)
class Work:
    folder: Path

    def path(self, task: Task, suffix: str = ".json") -> Path:
        return self.folder / f"{task.key}{suffix}"

    def is_done(self, task: Task) -> bool:
        return self.path(task).exists()

    def record(self, task: Task) -> dict[str, Any]:
        """The task's `result`, and how it was come by. Several processes may share the folder."""
        for needed in task.needs:
            self.record(needed)
        with FileLock(self.path(task, ".lock")):
            if not self.is_done(task):
                text = json.dumps(_timed(task), allow_nan=False, default=lambda x: x.tolist())
                with atomic_write(self.path(task), overwrite=False) as scratch:
                    scratch.write_text(text, encoding="utf-8")
        return json.loads(self.path(task).read_text(encoding="utf-8"))

    def result(self, task: Task) -> Any:
        return self.record(task)["result"]


def _timed(task: Task) -> dict[str, Any]:
    code = {"commit": _commit(), "versions": {name: version(name) for name in _PACKAGES}}
    processor, wall = time.process_time(), time.perf_counter()
    result = task.compute()
    return code | {
        "settings": task.settings,
        "cpu_seconds": round(time.process_time() - processor, 1),
        "wall_seconds": round(time.perf_counter() - wall, 1),
        "threads": ops.thread_count(),
        "date": date.today().isoformat(),
        "result": result,
    }


@cache
def _commit() -> str:
    command = ["git", "describe", "--always", "--dirty", "--exclude=*"]
    try:
        return subprocess.check_output(
            command, cwd=Path(__file__).parent, text=True, stderr=subprocess.DEVNULL
        ).strip()
    except (OSError, subprocess.CalledProcessError):
        return "unknown"
