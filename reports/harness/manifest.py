"""What a reader needs in order to repeat a study: settings, seeds, code, data and machine."""

import os
import platform
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import psutil

from reports.harness.work import Task, Work


def manifest(work: Work, tasks: Mapping[str, Task]) -> dict[str, Any]:
    records: dict[str, dict[str, Any]] = {}
    seen = set()
    for name, task in _with_needs(tasks):
        if task.key not in seen:
            seen.add(task.key)
            records[name] = {key: x for key, x in work.record(task).items() if key != "result"}
    versions: dict[str, set[str]] = {}
    for record in records.values():
        for package, version in record.pop("versions").items():
            versions.setdefault(package, set()).add(version)
    return {
        "hardware": _hardware(),
        "versions": {"python": [platform.python_version()]}
        | {package: sorted(used) for package, used in versions.items()},
        "cpu_minutes": round(sum(record["cpu_seconds"] for record in records.values()) / 60, 1),
        "tasks": records,
    }


def _with_needs(tasks: Mapping[str, Task]) -> Iterator[tuple[str, Task]]:
    for name, task in tasks.items():
        yield from _with_needs({f"{name}, input {i}": x for i, x in enumerate(task.needs, 1)})
        yield name, task


def _hardware() -> dict[str, Any]:
    described = Path("/proc/cpuinfo")
    model = described.exists() and re.search(r"model name\s*: (.+)", described.read_text())
    return {
        "processor": model[1] if model else platform.processor(),
        "cores": os.cpu_count(),
        "memory_gigabytes": round(psutil.virtual_memory().total / 1e9),
        "system": f"{platform.system()} {platform.machine()}",
    }
