"""Chooses between the two versions of the primitives, and sets the number of threads."""

import functools
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from types import ModuleType
from typing import Any

import jax
import joblib
import numpy as np

from ppl_topics.errors import one_of, warn, whole_number
from ppl_topics.ops import reference

BACKENDS = ("tuned", "jax")

# Part of jit's cache key, so that code compiled for one version is not reused for the other.
_chosen = jax.make_user_context(default_value=None)


def use_backend(name: str) -> AbstractContextManager[None]:
    return _chosen(one_of("backend", name, BACKENDS))


def backend_name() -> str:
    wanted = _chosen.value or os.environ.get("PPL_TOPICS_BACKEND") or "tuned"
    one_of("PPL_TOPICS_BACKEND", wanted, BACKENDS)
    if wanted == "tuned" and jax.default_backend() == "cpu" and _tuned() is not None:
        return "tuned"
    return "jax"


def current() -> ModuleType:
    return (_tuned() if backend_name() == "tuned" else None) or reference


def compile_ahead(jitted: Any, *arguments: Any) -> None:
    """Prepare a call. XLA compiles its part on another thread, while Numba compiles the kernels."""
    if (module := current()) is not reference:
        with ThreadPoolExecutor(1) as other, module.compiling_afterwards():
            compiled = other.submit(jitted.lower(*arguments).compile)
        compiled.result()


def thread_count() -> int:
    """PPL_TOPICS_THREADS, or else the cores that affinity and a container's quota allow."""
    setting = os.environ.get("PPL_TOPICS_THREADS", "").strip()
    if setting:
        return whole_number("PPL_TOPICS_THREADS", int(setting) if setting.isdecimal() else setting)
    return joblib.cpu_count()


@functools.cache
def _tuned() -> ModuleType | None:
    threads = thread_count()
    try:
        from ppl_topics.ops import tuned

        tuned.connect(threads)
        # The first use is often inside a trace; a new thread is outside it, and gets real values.
        with ThreadPoolExecutor(1) as outside:
            outside.submit(_self_test, tuned).result()
    except Exception as error:
        warn(
            f"The tuned CPU kernels do not work here ({type(error).__name__}: {error}). Using the "
            "JAX versions, which are much slower on a CPU. Upgrading ppl-topics may fix this."
        )
        return None
    return tuned


def _self_test(tuned: ModuleType) -> None:
    units = np.arange(6000).reshape(2000, 3) % 7 < 3
    weights = np.arange(6, dtype=np.float32).reshape(3, 2)
    if not np.array_equal(jax.jit(tuned.sum_active)(units, weights), units @ weights):
        raise RuntimeError("a test sum came back wrong")
