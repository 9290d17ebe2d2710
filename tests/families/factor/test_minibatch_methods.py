"""SGNHT and BCDF on topic models: their parts, and their agreement with Gibbs."""

import warnings

import arviz as az
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, sparse, special, stats

import ppl_topics as pt
from ppl_topics import ops
from ppl_topics.families.factor.methods import tempering, topic_moves
from ppl_topics.families.factor.methods.bcdf import BcdfMethod
from ppl_topics.families.factor.methods.sgnht import SgnhtMethod
from ppl_topics.runtime.batches import training_batch
from ppl_topics.runtime.minibatches import minibatch, steps_per_pass
from ppl_topics.samplers.slicing import slice_step
from tests.planted import planted

KEY = jax.random.key(0)
QUICK_LOCALS = {"local_warmup": 10, "local_samples": 3}
STREAM = {"method": "bcdf", "batch_size": 200, "first_warmup": 700}
STREAM |= {"local_warmup": 30, "local_samples": 10}
ONE_CHAIN = {"num_chains": 1, "progress_bar": False}


@settings(max_examples=8)
@given(st.integers(1, 60), st.integers(1, 70))
def test_a_pass_visits_every_document_once(documents, batch_size):
    rows = jnp.arange(documents, dtype=jnp.int32)
    corpus = ops.Batch(rows, rows, jnp.ones_like(rows), ops.numbered_streams(documents))
    steps = steps_per_pass(documents, batch_size)
    second_pass = jax.jit(jax.vmap(lambda step: minibatch(KEY, corpus, batch_size, step)))
    batches, present = jax.device_get(second_pass(steps + np.arange(steps)))
    assert present.shape[1] <= batch_size
    assert sorted(batches.starts[present]) == list(range(documents))
    np.testing.assert_array_equal(batches.lengths, present)


def test_a_step_makes_no_array_that_grows_with_the_corpus(truth):
    def working_bytes(copies):
        counts = truth.corpus.take(np.tile(np.arange(400), copies)).counts
        method, batch = SgnhtMethod(batch_size=100), training_batch(counts)
        state = method.init(KEY, pt.models.pfa(4), counts.shape, 10)
        sizes = jax.jit(method.step).lower(state, batch).compile().memory_analysis()
        return sizes.temp_size_in_bytes + sizes.output_size_in_bytes

    assert working_bytes(250) == pytest.approx(working_bytes(2), rel=0.05)


def test_the_cir_step_keeps_its_gamma_and_forgets_at_its_rate():
    for shape in (0.05, 30.0):
        before = np.log(np.random.default_rng(0).gamma(shape, size=(200, 500)))
        after = np.asarray(topic_moves.cir_step(KEY, jnp.float32(before), shape, 0.3)[0], float)
        assert stats.kstest(np.exp(after).ravel(), stats.gamma(shape).cdf).pvalue > 1e-4
        memory = np.corrcoef(np.exp(before).ravel(), np.exp(after).ravel())[0, 1]
        assert memory == pytest.approx(np.exp(-0.3), abs=0.03)


@given(st.integers(0, 5000), st.integers(1, 50_000), st.integers(1, 10_000))
def test_steps_shrink_and_the_true_posterior_is_sampled_after_warm_up(warmup, batches, rows):
    stage = tempering.stage(np.arange(5002), warmup, batches, rows, np.zeros((1, 3)))
    cooling, haste, rate, window, (floor,), _ = map(np.asarray, stage)
    assert (np.diff(rate) <= 1e-7).all()
    assert rate[-1] > 0
    assert np.ptp(rate[warmup:]) == 0
    assert (floor[: int(0.85 * warmup)] > 0).all()
    assert not floor[warmup:].any()
    assert (cooling[warmup:] == 1).all()
    assert (haste[warmup:] == 1).all()
    assert 1 <= window.min() <= window.max() <= batches


def test_sgnht_crosses_the_posterior_of_a_large_corpus_in_its_warm_up():
    """With steps of the posterior's own width, the shapes would stay near their start of 0.1."""
    few = planted(500, shape=1.5).corpus
    corpus = pt.Corpus(sparse.vstack([few.counts] * 400), few.vocabulary)
    options = {"batch_size": 100, "num_samples": 200, "start": "consensus"} | QUICK_LOCALS
    model = pt.models.pfa(4, scale=10 / 11)
    with warnings.catch_warnings(action="error", category=pt.TopicsWarning):
        fit = pt.fit(model, corpus, "sgnht", **ONE_CHAIN, **options)
    exact = pt.fit(model, few, **ONE_CHAIN)
    found, expected = (x.idata["posterior/topic_shape"].mean().item() for x in (fit, exact))
    assert expected > 0.3
    assert found == pytest.approx(expected, rel=0.1)


def test_sgnht_learns_a_belief_net_in_its_warm_up():
    """Under a few documents' noise the weights would wander, and then freeze where they were."""
    truth, model = planted(1000), pt.models.dpfa((4, 3, 2), scale=5 / 7)
    corpus = pt.Corpus(sparse.vstack([truth.corpus.counts] * 200), truth.corpus.vocabulary)
    options = {"batch_size": 400, "num_samples": 100, "start": "consensus"} | QUICK_LOCALS
    with warnings.catch_warnings(action="error", category=pt.TopicsWarning):
        fit = pt.fit(model, corpus, "sgnht", **ONE_CHAIN, **options)
    expected = np.corrcoef(truth.gates.T)[np.triu_indices(4, 1)]
    found = fit.topic_correlations()["correlation"]
    np.testing.assert_allclose(np.sort(found), np.sort(expected), atol=0.1)


def test_a_small_corpus_keeps_the_weights_within_their_prior_while_topics_form():
    method, counts = SgnhtMethod(local_warmup=1, local_samples=1), planted(30).corpus.counts
    state = method.init(KEY, pt.models.dpfa((4, 6)), counts.shape, 800)
    batch = jax.device_put(training_batch(counts))
    state = jax.lax.fori_loop(0, 200, lambda _, state: method.step(state, batch), state)
    assert 0.5 < state.z["weights_1"].std() < 2


def test_slice_sampling_finds_the_conditional_of_a_concentration():
    values = np.random.default_rng(0).gamma(0.8, size=(2, 3))
    likelihood = topic_moves.gamma_likelihood(jnp.log(values))

    def step(x, key):
        return (slice_step(key, x, (2.0, 3.0), likelihood),) * 2

    draws = jax.lax.scan(step, jnp.float32(1), jax.random.split(KEY, 40_000))[1][::10]

    grid = np.linspace(1e-3, 8, 2000)
    exact = stats.gamma.logpdf(values.reshape(-1, 1), grid).sum(0)
    density = special.softmax(exact + stats.gamma.logpdf(grid, 2, scale=1 / 3))
    cdf = integrate.cumulative_trapezoid(density, initial=0)
    assert stats.kstest(draws, lambda x: np.interp(x, grid, cdf)).pvalue > 1e-4


@pytest.fixture(scope="module")
def held_out():
    corpus = planted(500, seed=3).corpus
    return corpus.take(corpus.lengths > 5).split_tokens(0.2, seed=0)


def worst_errors(fit, truth):
    """For each chain, the L1 distance of the planted topic that it found least well.

    A chain that has merged two topics has 1.
    """
    found = fit.idata["posterior/topic_word"].mean("draw").values
    return np.abs(found[:, :, None] - truth.topic_word).sum(-1).min(1).max(1)


def label_free(fit):
    """Draws of quantities that do not depend on how topics or units are numbered."""
    posterior = fit.idata["posterior"]
    return {
        "smoothing": posterior["smoothing"],
        "total shape": posterior["topic_shape"].sum("topic"),
        "topic concentration": (posterior["topic_word"] ** 2).sum(["topic", "word"]),
        "frequency of a word": posterior["topic_word"].sel(word="a0").sum("topic"),
    }


@pytest.fixture
def optimised():
    """XLA's optimisation is on, as it is for users. Use a model that no other test compiles."""
    jax.config.update("jax_disable_most_optimizations", False)
    yield
    jax.config.update("jax_disable_most_optimizations", True)


@pytest.mark.usefixtures("optimised")
def test_sgnht_agrees_with_gibbs_on_label_free_summaries(held_out):
    """The scale is fixed at its true value: a learned one makes both samplers mix too slowly."""
    truth, model = planted(200, shape=1.5), pt.models.dpfa((4, 3), scale=10 / 11)
    both = {"num_chains": 2, "num_warmup": 500, "start": "consensus", "progress_bar": False}
    exact = pt.fit(model, truth.corpus, num_samples=600, **both)
    options = {"batch_size": 100, "local_warmup": 20, "local_samples": 5}
    fit = pt.fit(model, truth.corpus, "sgnht", num_samples=500, **both, **options)
    assert worst_errors(exact, truth).max() < 0.2

    assert "approximate" in fit.approximation
    assert not exact.approximation
    for name, expected in label_free(exact).items():
        found = label_free(fit)[name]
        error = np.hypot(*(az.mcse(draws.values).item() for draws in (found, expected)))
        assert abs(found.mean() - expected.mean()) < 0.75 * expected.std() + 3 * error, name
        assert 0.6 < found.std() / expected.std() < 1.6, name
    for name in ("open_gates", "used_topics", "token_log_prob"):
        found, expected = (x.idata["sample_stats"][name].mean().item() for x in (fit, exact))
        assert found == pytest.approx(expected, rel=0.05), name
    found, expected = (x.score(*held_out).perplexity for x in (fit, exact))
    assert found == pytest.approx(expected, rel=0.01)
    assert abs(fit.idata["sample_stats"]["temperature_weights_1"].mean() - 1) < 0.15


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (pt.models.dpfa((6, 3), "rbm"), {}),
        pytest.param(
            pt.models.dpfa((6, 3, 2), "rbm", scale=0.7),
            {"prior_chains": "cd", "integrator": "euler"},
            marks=pytest.mark.slow,
        ),
        (
            pt.models.dpfa((6, 3), weights="student-t"),
            {"method": "sgnht", "topic_dynamics": "thermostat"},
        ),
        (pt.models.nb_ftm(6, smoothing=0.1), {"method": "sgnht"}),
        (pt.models.nb_ftm(6), STREAM),
        (pt.models.lda(4), STREAM),
    ],
    ids=["rbm", "rbm by cd", "thermostats everywhere", "nb_ftm", "nb_ftm, bcdf", "lda, bcdf"],
)
def test_planted_topics_are_found_from_a_random_start(model, options):
    """A gated model gets two topics to spare. With none, some chains merge two for good."""
    truth = planted(correlated=len(model.gates.layers) > 1)  # as the model expects
    if options.get("method") != "bcdf":
        options = {"num_warmup": 250, "num_samples": 50, "batch_size": 100} | QUICK_LOCALS | options
    fit = pt.fit(model, truth.corpus, start="independent", **ONE_CHAIN, **options)
    assert fit.settings["method"] == options.get("method", "sgnht")
    assert worst_errors(fit, truth).item() < (0.3 if model.gates.layers else 0.1)


def test_a_topic_model_that_diverges_stops_with_the_site_and_advice(truth):
    with pytest.raises(pt.DivergenceError, match=r"step \d+: .*topic_shape.*Lower step_size"):
        pt.fit(
            pt.models.pfa(4), truth.corpus, "sgnht", step_size=1e3, integrator="euler", **ONE_CHAIN
        )


def test_a_step_that_is_too_long_warns(truth):
    with pytest.warns(pt.TopicsWarning, match="topic_shape.*step_size"):
        pt.fit(
            pt.models.pfa(4),
            truth.corpus,
            "sgnht",
            step_size=6.0,
            num_warmup=100,
            num_samples=100,
            **ONE_CHAIN,
        )


def streamed_tokens(fit):
    return fit.idata["stream_state"]["running.word_counts"][0].sum().item()


def test_a_saved_stream_is_taken_further(truth, planted_fit, held_out, tmp_path):
    """About half of DPFA's chains leave two topics partly mixed, at up to 2% of perplexity."""
    start = planted(correlated=False).corpus
    first = pt.fit(truth.model, start, **STREAM, num_chains=2, progress_bar=False)
    assert "approximate" in first.approximation
    assert streamed_tokens(first) == pytest.approx(start.lengths.sum(), rel=1e-5)
    first.save(tmp_path / "fit.nc")
    more = planted(400, seed=5).corpus

    second = pt.load(tmp_path / "fit.nc").update(more, progress_bar=False)

    assert streamed_tokens(second) == pytest.approx(
        streamed_tokens(first) + more.lengths.sum(), rel=1e-5
    )
    assert second.idata["training_data"].sizes["document"] == 800
    kept = np.sqrt(first.word_probabilities()) @ np.sqrt(second.word_probabilities()).T
    assert kept.idxmax(axis=1).tolist() == [0, 1, 2, 3]
    spreads = [fit.idata["posterior/topic_word"].std("draw").mean() for fit in (first, second)]
    assert spreads[1] / spreads[0] == pytest.approx(0.5**0.5, abs=0.1)
    exact_score = planted_fit.score(*held_out).perplexity
    assert second.score(*held_out).perplexity == pytest.approx(exact_score, rel=0.04)
    in_memory = first.update(more, progress_bar=False)
    np.testing.assert_array_equal(in_memory.word_probabilities(), second.word_probabilities())

    with pytest.raises(pt.InputError, match='method="bcdf"'):
        planted_fit.update(more)


def test_a_second_pass_counts_documents_twice_and_says_so(truth):
    fit = pt.fit(pt.models.lda(4), truth.corpus, "bcdf", passes=2, **QUICK_LOCALS, **ONE_CHAIN)
    assert "counted 2 times" in fit.approximation
    assert streamed_tokens(fit) == pytest.approx(2 * truth.corpus.lengths.sum(), rel=1e-5)


def test_only_the_first_batch_of_a_stream_gets_the_longer_warm_up(truth):
    batch, longer_first = training_batch(truth.corpus.counts), BcdfMethod(100, 2, 1, first_warmup=3)
    plain = [jax.jit(BcdfMethod(100, sweeps, 1).step) for sweeps in (5, 2)]
    step = jax.jit(longer_first.step)
    state = longer_first.init(KEY, pt.models.lda(4), truth.corpus.shape, 0)
    for same in plain:
        expected, state = same(state, batch), step(state, batch)
        np.testing.assert_array_equal(state.running.word_counts, expected.running.word_counts)
        state = state._replace(i=np.int32(0))  # as `update` does
