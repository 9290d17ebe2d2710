"""Compiles a kernel through Numba's cache on disk, whose files get checksums.

Numba would run damaged machine code, and fails on a damaged index until someone deletes it.
"""

import functools
import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache

from ppl_topics.checksums import append_checksums, is_sound


@functools.cache
def _source_digest() -> str:
    folder = Path(__file__).parent
    sources = [folder.parent / "constants.py", *sorted(folder.glob("*.py"))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:8]


def compiled(function: Callable[..., int], arguments: int) -> Any:
    # Numba's cache watches a function's own file only; the digest covers what it inlines too.
    function.__qualname__ = f"{function.__name__}_{_source_digest()}"
    cfunc = functools.partial(
        numba.cfunc, numba.int64(*[numba.int64] * arguments), error_model="numpy"
    )
    try:
        folder = Path(FunctionCache(function).cache_path)
        for path in _unsound(folder, function):
            path.unlink(missing_ok=True)
        result = cfunc(cache=True)(function)
    except (RuntimeError, OSError):  # nowhere to keep the cache
        return cfunc()(function)
    if not result.cache_hits:
        with suppress(OSError):
            for path in _unsound(folder, function):  # just written; unpickling ignores what follows
                append_checksums(path)
    return result


def _unsound(folder: Path, function: Callable[..., int]) -> list[Path]:
    stem = Path(function.__code__.co_filename).stem
    return [x for x in folder.glob(f"{stem}.{function.__qualname__}-*.nb[ic]") if not is_sound(x)]
