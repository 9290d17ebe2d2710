"""Starts the command in a process of its own, where it may choose JAX's settings."""

import gc
import os
import platform

from platformdirs import user_cache_path

from ppl_topics.cli.app import main

_CACHE_BYTES = 500_000_000
_ALLOCATIONS_BETWEEN_COLLECTIONS = 100_000  # imports and tracing make many objects, and free few


def launch() -> int:
    _keep_compiled_code()
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    status = main()
    gc.freeze()  # spares the exit a last collection
    return status


def _keep_compiled_code() -> None:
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
