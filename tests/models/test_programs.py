"""The models as NumPyro programs."""

import jax
import numpy as np
import numpyro
import pytest
from numpyro.infer import Predictive
from numpyro.infer.util import log_density
from scipy import special, stats

import ppl_topics as pt
from ppl_topics.models import dpfa, lda, nb_ftm, pfa

CORPUS = pt.Corpus(np.random.default_rng(0).poisson(1.0, (30, 25)))
MODELS = {
    "sbn": dpfa((16, 4, 2)),
    "sbn-t": dpfa((16, 4), weights="student-t"),
    "rbm": dpfa((16, 4), "rbm"),
    "nb_ftm": nb_ftm(16),
    "pfa": pfa(16),
    "lda": lda(16),
}


@pytest.fixture(scope="module", params=MODELS)
def simulated(request):
    model = MODELS[request.param]
    # Not under jit, so that the models share the compiled code of their distributions.
    draws = Predictive(model, num_samples=100, parallel=True)(jax.random.key(0), CORPUS)
    return model, jax.device_get(draws)


def test_the_prior_simulates_new_and_plausible_counts(simulated):
    counts = simulated[1]["counts"]
    assert counts.shape == (100, 30, 25)
    assert counts.dtype.kind == "i"
    assert not (counts == CORPUS.counts.toarray()).all(axis=(1, 2)).any()
    mean_lengths = counts.sum(2).mean(1)
    assert (mean_lengths > 0).mean() > 0.9
    assert 3 < np.median(mean_lengths) < 300


def test_the_density_is_finite_and_the_same_for_sparse_and_dense_counts(simulated):
    model, draws = simulated
    typical = np.argsort(draws["topic_shape"].min(1))[-1]
    sites = {name: values[typical] for name, values in draws.items()}
    corpus = pt.Corpus(counts := sites.pop("counts"))
    density = jax.jit(lambda sites: log_density(model, (corpus,), {}, sites)[0])
    sparse, dense = float(density(sites)), float(density(sites | {"counts": counts}))
    assert np.isfinite(sparse)
    assert sparse == pytest.approx(dense, rel=1e-5)


@pytest.mark.parametrize("name", MODELS)
def test_render_model_draws_the_dependencies(name):
    source = numpyro.render_model(MODELS[name], model_args=(CORPUS,)).source
    assert "smoothing -> topic_word" in source
    assert "topic_word -> counts" in source


def test_the_density_of_dpfa_is_the_published_one():
    rng, counts = np.random.default_rng(1), np.array([[2, 0, 1], [0, 0, 0]])
    sites = {
        "shape_concentration": 0.7,
        "smoothing": 0.4,
        "topic_word": rng.dirichlet(np.ones(3), 2),
        "topic_shape": rng.random(2) + 0.5,
        "bias_1": rng.normal(size=2),
        "bias_2": rng.normal(size=1),
        "precision_1": rng.random((2, 1)) + 1,
        "weights_1": rng.normal(size=(2, 1)),
        "scale_a": 2.5,
        "scale_b": 4.0,
        "scale": np.array([0.3, 0.8]),
        "units_2": np.array([[1], [0]]),
        "gates": np.array([[1, 0], [0, 1]]),
        "intensity": rng.random((2, 2)),
    }
    logits = sites["units_2"] @ sites["weights_1"].T + sites["bias_1"]
    odds = (sites["scale"] / (1 - sites["scale"]))[:, None]
    terms = [
        stats.gamma.logpdf([0.7, 0.4], 1),
        stats.dirichlet.logpdf(sites["topic_word"].T, np.full(3, 0.4)),
        stats.gamma.logpdf(sites["topic_shape"], 0.7),
        stats.norm.logpdf([*sites["bias_1"], *sites["bias_2"]]),
        stats.gamma.logpdf(sites["precision_1"], 1.1, scale=100),
        stats.norm.logpdf(sites["weights_1"], scale=sites["precision_1"] ** -0.5),
        stats.gamma.logpdf([2.5, 4.0], 2, scale=50),
        stats.beta.logpdf(sites["scale"], 2.5, 4.0),
        stats.bernoulli.logpmf(sites["units_2"], special.expit(sites["bias_2"])),
        stats.bernoulli.logpmf(sites["gates"], special.expit(logits)),
        stats.gamma.logpdf(sites["intensity"], sites["topic_shape"], scale=odds),
        stats.poisson.logpmf(counts, sites["intensity"] * sites["gates"] @ sites["topic_word"]),
    ]
    found, _ = log_density(dpfa((2, 1), weights="student-t"), (pt.Corpus(counts),), {}, sites)
    assert found == pytest.approx(sum(term.sum() for term in terms), rel=1e-5)


def test_the_density_of_lda_is_multinomial():
    rng, counts = np.random.default_rng(1), np.array([[2, 0, 1], [0, 4, 0]])
    topics, mixtures = rng.dirichlet(np.ones(3), 2), rng.dirichlet(np.ones(2), 2)
    expected = (
        stats.dirichlet.logpdf(topics.T, np.full(3, 0.4)).sum()
        + stats.dirichlet.logpdf(mixtures.T, np.full(2, 0.6)).sum()
        + stats.multinomial.logpmf(counts, counts.sum(1), mixtures @ topics).sum()
    )
    sites = {"topic_word": topics, "proportions": mixtures}
    found, _ = log_density(lda(2, alpha=0.6, smoothing=0.4), (counts,), {}, sites)
    assert found == pytest.approx(expected, rel=1e-5)


def test_a_model_needs_a_corpus_or_a_shape():
    with pytest.raises(pt.InputError, match="num_documents and num_words"):
        lda(2)(num_words=3)
