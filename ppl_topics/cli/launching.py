"""Starts the command in a process of its own, where it may choose JAX's settings."""

import gc

from ppl_topics.cli import compile_cache
from ppl_topics.cli.app import main

_ALLOCATIONS_BETWEEN_COLLECTIONS = 100_000  # imports and tracing make many objects, and free few


def launch() -> int:
    compile_cache.choose_folder()
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    status = main()
    gc.freeze()  # spares the exit a last collection
    return status
