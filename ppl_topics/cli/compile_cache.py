"""JAX's cache of compiled programs, which the command line keeps for the user."""

import glob
import os
import platform
import re
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

_CACHE_BYTES = 500_000_000
_UNREADABLE = re.compile("Error reading persistent compilation cache entry for '([^']+)'")


def choose_folder() -> None:
    """JAX reads these when it is imported. The user's own settings come first."""
    if "JAX_COMPILATION_CACHE_DIR" in os.environ:
        return
    # Machines that share a home folder may not share a processor.
    folder = user_cache_path("ppl-topics", appauthor=False) / f"compiled-{platform.node()}"
    try:
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    except OSError:
        return
    if os.access(folder, os.W_OK):
        os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder)
        os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(_CACHE_BYTES))
        os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")


def remove_damaged(warning: str) -> bool:
    """Whether JAX's warning is of a damaged entry, now removed. JAX itself never replaces one."""
    if not (found := _UNREADABLE.match(warning)):
        return False
    import jax

    folder, removed = Path(jax.config.jax_compilation_cache_dir), False
    for entry in folder.glob(f"{glob.escape(found[1])}-*-cache"):
        with suppress(OSError):
            entry.unlink()
            removed = True
    return removed
