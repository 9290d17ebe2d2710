import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import jax
import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ppl_topics as pt
from ppl_topics import ops
from ppl_topics.ops import backend, tuned
from ppl_topics.ops.tuned import bridge, elementary, streams
from tests.economy import unshared_environment

KEY = jax.random.key(0)


def test_threefry_gives_its_published_answer():
    zero = np.uint32(0)
    words = numba.njit(lambda x: streams.threefry(x, x, x, x, x, x))(zero)
    assert words == (0x531C7E4F, 0x39491EE5, 0x2C855A92, 0x3D6ABF9A)


@given(st.integers(0, 2**32 - 1))
def test_a_key_splits_as_jax_splits_it(seed):
    key = jax.random.key(seed)
    children = [jax.random.key_data(child) for child in ops.split(key, 3)]
    np.testing.assert_array_equal(children, jax.random.key_data(jax.random.split(key, 3)))


def test_a_kernel_whose_compiling_was_interrupted_is_compiled_next_time(monkeypatch):
    rates, draw = np.full(3, 50, np.float32), jax.jit(lambda key, x: ops.poisson(key, x))
    backend.current()  # its self-test compiles a kernel too
    with monkeypatch.context() as patch:
        patch.setattr(bridge.Kernel, "register", lambda _: signal.raise_signal(signal.SIGINT))
        with pytest.raises(KeyboardInterrupt):
            ops.compile_ahead(draw, KEY, rates)
    assert bridge._waiting
    ops.compile_ahead(draw, KEY, rates)  # traced already, so the kernel is not met again
    assert not bridge._waiting
    assert (draw(KEY, rates) > 20).all()


def test_exp_and_log_are_right_to_float32():
    exp, log = numba.njit(lambda x: elementary.exp(x)), numba.njit(lambda x: elementary.log(x))
    for x in np.linspace(-86, 87, 999, dtype=np.float32):
        assert exp(x) == pytest.approx(np.exp(float(x)), rel=3e-7, abs=0)
        value = np.exp(x)
        assert log(value) == pytest.approx(np.log(float(value)), rel=3e-7, abs=1e-7)


def test_concurrent_callers_get_the_same_draws():
    shapes, draw = np.full((500, 128), 0.3, np.float32), jax.jit(ops.log_gamma)
    expected = draw(KEY, shapes)
    with ThreadPoolExecutor(4) as pool:
        for draws in pool.map(lambda _: np.asarray(draw(KEY, shapes)), range(16)):
            np.testing.assert_array_equal(draws, expected)


def test_a_word_out_of_range_is_an_error_and_not_a_crash():
    batch = ops.Batch(np.array([5]), np.array([0]), np.array([1]), ops.numbered_streams(1))
    with pytest.raises(jax.errors.JaxRuntimeError, match="cannot use"):
        jax.block_until_ready(ops.allocate(KEY, batch, np.zeros((1, 2)), np.ones((3, 2))))


def test_a_failed_self_test_falls_back_with_a_warning(monkeypatch):
    monkeypatch.setattr(tuned, "sum_active", lambda units, weights: units @ weights + 1)
    backend._tuned.cache_clear()
    try:
        with pytest.warns(pt.TopicsWarning, match="Using the JAX versions"):
            assert ops.backend_name() == "jax"
    finally:
        backend._tuned.cache_clear()


@pytest.mark.parametrize(("name", "value"), [("THREADS", "0"), ("THREADS", "x"), ("BACKEND", "c")])
def test_a_bad_environment_setting_is_named(monkeypatch, name, value):
    monkeypatch.setenv(f"PPL_TOPICS_{name}", value)
    with pytest.raises(pt.InputError, match=f"PPL_TOPICS_{name}"):
        ops.thread_count() if name == "THREADS" else ops.backend_name()


def test_threads_default_to_the_cores_that_a_quota_allows(monkeypatch):
    monkeypatch.delenv("PPL_TOPICS_THREADS", raising=False)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # joblib reads it along with a container's quota
    assert ops.thread_count() == 1


ON_A_PLAIN_PROCESSOR = """
import sys, jax, numpy as np
from ppl_topics import ops
assert ops.backend_name() == "tuned"
np.save(sys.argv[1], ops.log_gamma(jax.random.key(0), np.load(sys.argv[1])))
"""


def test_kernels_need_none_of_this_processor_s_wide_instructions(tmp_path):
    """What LLVM cannot compile for a processor, it answers by aborting the process."""
    shapes = np.random.default_rng(0).poisson(1, (40, 37)).astype(np.float32)
    np.save(path := tmp_path / "values.npy", shapes)
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", ON_A_PLAIN_PROCESSOR, path], env=environment, check=True)
    np.testing.assert_allclose(np.load(path), ops.log_gamma(KEY, shapes), atol=1e-4)


FIT_AND_HASH = """
import gc, hashlib, os, sys
gc.disable()
if sys.argv[1] == "1" and hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])  # XLA's own threads too
import jax, numpy as np
before = dict(jax.config.values)
import ppl_topics as pt
corpus = pt.Corpus(np.random.default_rng(0).poisson(0.2, (3000, 300)))
digest = hashlib.sha256()
fit = pt.fit(pt.models.dpfa((40, 8)), corpus, sys.argv[2], num_chains=1, num_warmup=4,
             num_samples=4, progress_bar=False)
for values in fit.idata["posterior"].values():
    digest.update(values.values.tobytes())
assert all(jax.config.values[name] == value for name, value in before.items())
print(digest.hexdigest())
"""


@pytest.mark.parametrize("method", ["gibbs", pytest.param("sgnht", marks=pytest.mark.slow)])
def test_a_seed_fixes_the_fit_whatever_the_thread_count(method):
    def fit_with(threads):
        environment = unshared_environment() | {
            "PPL_TOPICS_THREADS": threads,
            "JAX_DISABLE_MOST_OPTIMIZATIONS": "0",
        }
        command = [sys.executable, "-c", FIT_AND_HASH, threads, method]
        return subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout

    assert fit_with("1") == fit_with("5") != b""
