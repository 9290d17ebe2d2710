"""Writing files so that a failure never damages what was there."""

import errno
import os
import platform
import shutil
import time
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ppl_topics.errors import InputError

type PathLike = str | os.PathLike[str]

_HOST = f"{zlib.crc32(platform.node().encode()):08x}"
_ABANDONED_SECONDS = 24 * 3600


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
    try:
        with scratch_beside(target.resolve()):
            pass
    except OSError as error:
        raise InputError(f"Cannot write {target} ({error.strerror}): choose another.") from error
    return target


def documents_path(fit: Path) -> Path:
    """Where the documents of a saved fit are kept."""
    return fit.with_stem(f"{fit.stem}.documents")


@contextmanager
def atomic_write(path: PathLike, *, overwrite: bool) -> Iterator[Path]:
    """Yield a scratch path to write, which becomes `path` only if the block finishes.

    If the finished file cannot take that place, it is kept, and the OSError says where.
    """
    target = check_writable(path, overwrite=overwrite).resolve()
    with scratch_beside(target) as scratch:
        yield scratch
        finish(scratch, like=target)
        try:
            check_still_free(target, overwrite=overwrite)
            scratch.replace(target)
        except OSError as error:  # also on Windows, while another program has the target open
            kept = scratch.replace(spare_path(target))
            raise not_replaced(error, target, kept) from error


def finish(scratch: Path, like: Path) -> None:
    """Put the content on the disk, with the permissions of the file that it is to replace."""
    with scratch.open("rb+") as written:
        os.fsync(written.fileno())
    with suppress(OSError):  # there is no earlier file, or the file system has no modes
        shutil.copymode(like, scratch)


def check_still_free(target: Path, *, overwrite: bool) -> None:
    if target.exists() and not overwrite:
        raise FileExistsError(errno.EEXIST, "it has appeared since the work began")


def spare_path(target: Path) -> Path:
    # One name for each process, so that a checkpoint that fails every minute leaves one file.
    return target.with_stem(f"{target.stem}.new-{os.getpid()}")


def not_replaced(cause: OSError, target: Path, kept: Path) -> OSError:
    return OSError(
        cause.errno,
        f"Cannot replace {target} ({cause.strerror}). The new file is complete, and is kept as "
        f"{kept}: use it from there, or rename it",
    )


@contextmanager
def scratch_beside(target: Path) -> Iterator[Path]:
    """An empty file in a hidden folder. If a kill leaves that behind, a later write removes it."""
    from filelock import FileLock

    _remove_abandoned(target.parent)
    # Beside the target, since a rename is atomic only within one file system.
    folder = target.with_name(f".{_HOST}-{uuid.uuid4().hex[:12]}.partial")
    try:
        folder.mkdir()
        with FileLock(folder / "lock"):
            for name in ("begun", "content"):
                (folder / name).touch()
            yield folder / "content"
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _remove_abandoned(parent: Path) -> None:
    """A live writer holds its lock. Another host's may not show here, so its files must age."""
    from filelock import FileLock

    for folder in parent.glob(f".{'[0-9a-f]' * 8}-{'[0-9a-f]' * 12}.partial"):
        with suppress(OSError):  # in use, or another user's
            (folder / "begun").stat()  # until then, the writer may not have its lock yet
            age = time.time() - max(part.stat().st_mtime for part in [folder, *folder.iterdir()])
            if folder.name.startswith(f".{_HOST}") or age > _ABANDONED_SECONDS:
                with FileLock(folder / "lock", timeout=0):
                    (folder / "begun").unlink()
                shutil.rmtree(folder)
