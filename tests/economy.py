"""Settings that make the tests cheaper. A plugin, so that it runs before JAX or NumPy is imported.

The tests are small, so most of their time is compiling, and the rest gains nothing from threads.
These are environment variables, so that workers and subprocesses inherit them.
"""

import atexit
import gc
import os
import shutil
import sys
import tempfile
from pathlib import Path

CACHE = "JAX_COMPILATION_CACHE_DIR"
ONE_THREAD = dict.fromkeys(["PJRT_NPROC", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
MAPPINGS = Path("/proc/self/maps")
MOST_MAPPINGS = 35_000  # Linux allows a process 65,530, and each compiled kernel takes a few


def unshared_environment():
    """For a subprocess that tests threads or devices: all the threads, and its own compiling."""
    return {name: x for name, x in os.environ.items() if name not in {CACHE, *ONE_THREAD}}


def _share_compiled_code():
    if CACHE not in os.environ:
        os.environ[CACHE] = tempfile.mkdtemp(prefix="ppl-topics-tests-")
        os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
        atexit.register(shutil.rmtree, os.environ[CACHE], ignore_errors=True)


def pytest_collection_modifyitems(items):
    """The notebooks are one long test. At the end, it would leave the other workers idle."""
    items.sort(key=lambda item: item.path.name != "test_notebooks.py")


def pytest_runtest_teardown(item, nextitem):
    """Between files, lets go of compiled code before there is no room to load more."""
    between_files = nextitem is not None and nextitem.path != item.path
    if between_files and MAPPINGS.exists() and MAPPINGS.read_text().count("\n") > MOST_MAPPINGS:
        sys.modules["jax"].clear_caches()
        gc.collect()


def pytest_collection_finish():
    gc.freeze()  # all that has been imported stays to the end


os.environ.update(ONE_THREAD, JAX_DISABLE_MOST_OPTIMIZATIONS="1")
_share_compiled_code()
gc.set_threshold(100_000)  # tracing makes many objects, and frees few
