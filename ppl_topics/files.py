"""Writing files so that a failure never damages what was there."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ppl_topics.errors import InputError

type PathLike = str | os.PathLike[str]


def check_writable(path: PathLike, *, overwrite: bool) -> Path:
    """Refuse now, before any long work, a path that a later write would fail on."""
    target = Path(path).expanduser()
    if target.is_dir():
        raise InputError(f"{target} is a folder: give the name of a file.")
    if target.exists() and not overwrite:
        raise InputError(
            f"{target} already exists: choose another name, or replace it with overwrite=True "
            "(--overwrite on the command line)."
        )
    if target.exists() and not target.is_file():
        raise InputError(f"{target} is not a regular file: choose another name.")
    if not target.parent.is_dir():
        raise InputError(f"The folder {target.parent} does not exist: create it first.")
    probe = _scratch_beside(target.resolve())
    try:
        probe.touch()
        probe.unlink()
    except OSError as error:
        raise InputError(f"Cannot write {target} ({error.strerror}): choose another.") from error
    return target


@contextmanager
def atomic_write(path: PathLike, *, overwrite: bool) -> Iterator[Path]:
    """Yield a scratch path to write, which becomes `path` only if the block finishes.

    If the finished file cannot take that place, it is kept, and the OSError says where.
    """
    target = check_writable(path, overwrite=overwrite).resolve()
    scratch = _scratch_beside(target)
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
    except BaseException:
        scratch.unlink(missing_ok=True)
        raise
    with suppress(OSError):  # there is no earlier file, or the file system has no modes
        shutil.copymode(target, scratch)
    try:
        scratch.replace(target)
    except OSError as error:  # as on Windows, while another program has the target open
        raise OSError(
            error.errno,
            f"Cannot replace {target} ({error.strerror}). The new file is complete, and is kept as "
            f"{_keep(scratch, target)}: close any program that has the old one open, and rename it",
        ) from error


def _keep(scratch: Path, target: Path) -> Path:
    # One name for each process, so that a checkpoint that fails every minute leaves one file.
    try:
        return scratch.replace(target.with_stem(f"{target.stem}.new-{os.getpid()}"))
    except OSError:
        return scratch


def _scratch_beside(target: Path) -> Path:
    # A rename is atomic only within one file system.
    return target.with_name(f".{uuid.uuid4().hex[:12]}.partial")
