"""How much more memory this process may take, within the limits of a container or a SLURM job.

Linux sets those limits on control groups. Groups nest, and the limit of each one above a process
binds it: SLURM puts the limit on the job, and the process in a task some levels below.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import jax
import psutil

_SYSTEM = Path("/")


class _Version(NamedTuple):
    mount: str
    limit: str
    usage: str
    cache: tuple[str, ...]  # lines of memory.stat that count as used, but are freed on demand


_V2 = _Version("sys/fs/cgroup", "memory.max", "memory.current", ("active_file", "inactive_file"))
_V1 = _Version(
    "sys/fs/cgroup/memory",
    "memory.limit_in_bytes",
    "memory.usage_in_bytes",
    ("total_active_file", "total_inactive_file"),
)


def available_bytes() -> int:
    rooms = (_room(folder, version) for folder, version in _groups())
    return min([psutil.virtual_memory().available, *(x for x in rooms if x is not None)])


def device_bytes() -> int | None:
    """All that JAX may take of a GPU's memory; None on a CPU."""
    return (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit")


def _groups() -> Iterator[tuple[Path, _Version]]:
    for line in _read(_SYSTEM / "proc/self/cgroup").splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            version, own = _V1 if controllers else _V2, Path(name.lstrip("/"))
            # A container may see its own group at the top, whatever that is called outside.
            for group in (own, *own.parents):
                yield _SYSTEM / version.mount / group, version


def _room(folder: Path, version: _Version) -> int | None:
    limit = _read(folder / version.limit)
    if not limit.isdigit():  # absent, or "max"
        return None
    statistics = dict(line.split() for line in _read(folder / "memory.stat").splitlines())
    cache = sum(int(statistics.get(name, 0)) for name in version.cache)
    used = max(int(_read(folder / version.usage) or 0) - cache, 0)
    return max(int(limit) - used, 0)


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:  # another system, or a group that is hidden from us
        return ""
