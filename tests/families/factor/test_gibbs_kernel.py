"""The kernel inside plain numpyro.infer.MCMC."""

import subprocess
import sys

import jax
import numpy as np
import pytest
from numpyro.infer import MCMC, log_likelihood

import ppl_topics as pt
from ppl_topics.inference import Gibbs
from tests.economy import unshared_environment

CORPUS = pt.Corpus(np.tile(np.random.default_rng(0).poisson(2.0, (1, 6)), (12, 1)))
MODEL = pt.models.dpfa((3, 2))


def run(chain_method, **options):
    lengths = {"num_warmup": 5, "num_samples": 10, "num_chains": 2}
    mcmc = MCMC(Gibbs(MODEL), **lengths, chain_method=chain_method, progress_bar=False)
    mcmc.run(jax.random.key(0), CORPUS, **options)
    return mcmc


def test_chains_run_in_turn_or_vectorised_and_duplicates_do_not_share_draws():
    in_turn = run("sequential", extra_fields=("stats.open_gates", "local.topic_counts"))
    draws = in_turn.get_samples(group_by_chain=True)
    assert draws["topic_word"].shape == (2, 10, 3, 6)
    assert not np.allclose(*draws["topic_word"])
    together = run("vectorized").get_samples(group_by_chain=True)
    np.testing.assert_allclose(together["topic_word"], draws["topic_word"], rtol=1e-3)

    extra = in_turn.get_extra_fields(group_by_chain=True)
    assert len(np.unique(extra["local.topic_counts"][0, -1], axis=0)) > 1
    assert (extra["stats.open_gates"][:, :3] < 3).any(), "the hold must end with warm-up"


def test_the_net_is_held_with_the_gates_and_then_drawn_at_every_second_sweep():
    kernel, moved = Gibbs(MODEL, hold_gates=3), []
    state = kernel.init(jax.random.key(0), 5, None, (CORPUS,), {})
    for _ in range(7):
        before, state = state.z, kernel.sample(state, (CORPUS,), {})
        moved.append([(state.z[x] != before[x]).any() for x in ("weights_1", "topic_word")])
    np.testing.assert_array_equal(np.transpose(moved), [[0, 0, 0, 1, 0, 1, 0], [1] * 7])


def test_a_state_goes_on_only_with_its_own_corpus():
    kernel = Gibbs(MODEL)
    mcmc = MCMC(kernel, num_warmup=5, num_samples=10, progress_bar=False)
    mcmc.post_warmup_state = state = kernel.init(jax.random.key(0), 5, None, (CORPUS,), {})
    for counts in (CORPUS.counts[:, :4], CORPUS.counts[:5], CORPUS.counts * 2):
        with pytest.raises(pt.InputError, match="another corpus"):
            mcmc.run(jax.random.key(1), pt.Corpus(counts))
    assert kernel.sample(state, (pt.Corpus(CORPUS.counts),), {}).i == 1


@pytest.mark.parametrize("model", [MODEL, pt.models.lda(3), pt.models.pfa(3, scale=0.5)])
def test_numpyros_log_likelihood_says_that_the_samples_lack_the_documents(model):
    state = Gibbs(model).init(jax.random.key(0), 0, None, (CORPUS,), {})
    samples = {name: value[None] for name, value in state.z.items()}
    with pytest.raises(pt.InputError, match=r"only the global ones.*log_likelihood\(documents\)"):
        log_likelihood(model, samples, CORPUS)


PARALLEL_IN_DOUBLE_PRECISION = """
import gc
gc.disable()
import numpyro
numpyro.set_host_device_count(2)
numpyro.enable_x64()
import jax, numpy as np, ppl_topics as pt
corpus = pt.Corpus(np.random.default_rng(0).poisson(1.0, (600, 30)))
model = pt.models.dpfa((16, 4), weights="student-t", top_probability="sparse")
mcmc = numpyro.infer.MCMC(pt.inference.Gibbs(model), num_warmup=20, num_samples=20, num_chains=2)
mcmc.run(jax.random.PRNGKey(0), corpus)
topics = mcmc.get_samples(group_by_chain=True)["topic_word"]
assert mcmc.chain_method == "parallel" and np.allclose(topics.sum(-1), 1, atol=1e-4)
assert not np.allclose(*topics)
for method in ("sgnht", "bcdf"):
    fit = pt.fit(model, corpus, method, num_chains=1, num_warmup=2, num_samples=2, local_warmup=1)
assert np.allclose(fit.predict_words(corpus.take([0]), sweeps=2).sum(), 1)
"""


@pytest.mark.slow
def test_parallel_chains_and_double_precision():
    hide_the_bar = ("CI", "PYTEST_XDIST_WORKER")
    environment = {n: x for n, x in unshared_environment().items() if n not in hide_the_bar}
    command = [sys.executable, "-c", PARALLEL_IN_DOUBLE_PRECISION]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_init_params_are_used_and_checked():
    kernel, key = Gibbs(MODEL), jax.random.key(0)
    state = kernel.init(key, 0, {"topic_shape": np.array([1.0, 2, 3])}, (CORPUS,), {})
    np.testing.assert_array_equal(state.z["topic_shape"], [1, 2, 3])
    with pytest.raises(pt.InputError, match=r"'topic_shape'.*not \(3,\)"):
        kernel.init(key, 0, {"topic_shape": np.ones(2)}, (CORPUS,), {})
    with pytest.raises(pt.InputError, match=r"mcmc\.run\(key, corpus\)"):
        kernel.init(key, 0, None, (), {})


@pytest.mark.parametrize("method", ["gibbs", "bcdf"])
def test_a_method_that_cannot_fit_the_rbm_says_why_and_what_can(method):
    model, cause = pt.models.dpfa((3, 2), "rbm"), r'normaliser.*Use method="sgnht"'
    with pytest.raises(pt.InputError, match=cause):
        pt.fit(model, CORPUS, method)
    with pytest.raises(pt.InputError, match=cause):
        Gibbs(model).init(jax.random.key(0), 0, None, (CORPUS,), {})
