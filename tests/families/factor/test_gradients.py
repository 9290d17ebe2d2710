"""The sweep's gradients against automatic differentiation of the program's marginal density."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy.special import logsumexp
from numpyro.distributions import Gamma
from numpyro.distributions.transforms import biject_to
from numpyro.infer.util import log_density

import ppl_topics as pt
from ppl_topics.families.factor.methods import gradients
from ppl_topics.families.factor.sweep import fresh_locals
from ppl_topics.models.base import global_sites
from ppl_topics.models.priors import sbn
from ppl_topics.runtime.batches import training_batch
from ppl_topics.runtime.minibatches import Minibatch, only
from tests.families.factor.enumeration import GIVEN, joint_log_probs, some_globals

COPIES, PADDING, REPEATS = 1000, 100, 12
MODELS = {
    "sbn": pt.models.dpfa((3, 2, 1)),
    "sbn-t, beta top": pt.models.dpfa(
        (3, 2), weights="student-t", top_probability=(2, 3), scale=0.6
    ),
    "rbm": pt.models.dpfa((3, 2, 1), "rbm", scale=0.4),
    "nb_ftm": pt.models.nb_ftm(3, probability="sparse"),
    "pfa": pt.models.pfa(3, scale=0.6, smoothing=0.3, shape_concentration=2.0),
    "lda": pt.models.lda(3, alpha=(2, 3)),
}


def exact_gradient(model, params, names):
    """Of one document's log posterior, with respect to the unconstrained sites in `names`."""
    sites = global_sites(model, len(GIVEN))
    transforms = {name: biject_to(sites[name].support) for name in names - {"topic_word"}}

    def log_posterior(position):
        moved = {name: transform(position[name]) for name, transform in transforms.items()}
        prior = log_density(model.sample_globals, (len(GIVEN),), {}, params | moved)[0]
        for name, transform in transforms.items():
            prior += transform.log_abs_det_jacobian(position[name], moved[name]).sum()
        # A topic is the softmax of z, and exp(z) has the Gamma prior that makes it Dirichlet.
        z = position["topic_word"]
        prior += (Gamma(params.get("smoothing", model.smoothing)).log_prob(jnp.exp(z)) + z).sum()
        moved["topic_word"] = jax.nn.softmax(z)
        return prior + logsumexp(joint_log_probs(model, params | moved, GIVEN))

    position = {name: transform.inv(params[name]) for name, transform in transforms.items()}
    position["topic_word"] = jnp.log(2 * params["topic_word"])
    return jax.jit(jax.grad(log_posterior))(position)


def estimated_gradient(key, model, params):
    batch = training_batch(pt.Corpus(np.tile(GIVEN, (COPIES + PADDING, 1))).counts)
    chosen = only(Minibatch(batch, True), np.arange(COPIES + PADDING) < COPIES)
    sweep_key, prior_key = jax.random.split(key)
    _, statistics = gradients.mean_statistics(sweep_key, model, params, chosen, discard=30, keep=5)
    if not model.gates.normalised:
        start = fresh_locals(model, 3000).units
        simulated = gradients.simulate_prior(prior_key, model.gates, params, start, 20)
        statistics = gradients.without_normaliser(statistics, model.gates, params, simulated)
    statistics = jax.tree.map(lambda total: total / COPIES, statistics)
    log_mass, smoothing = (
        jnp.log(2 * params["topic_word"]),
        params.get("smoothing", model.smoothing),
    )
    return (
        gradients.gate_gradient(model, params, statistics)
        | gradients.shape_gradient(model, params, statistics)
        | {
            "topic_word": gradients.topic_gradient(
                log_mass, params["topic_word"], smoothing, statistics.word_counts
            )
        }
    )


def test_one_sweep_does_not_push_a_top_layer_about_which_the_words_say_nothing():
    model, documents = pt.models.dpfa((3, 4, 2)), 20_000
    params = some_globals(model) | {"weights_1": jnp.zeros((3, 4)), "weights_2": jnp.ones((4, 2))}
    batch = training_batch(pt.Corpus(np.tile(GIVEN, (documents, 1))).counts)
    chosen = Minibatch(batch, jnp.ones(documents, bool))
    once = jax.jit(functools.partial(gradients.mean_statistics, discard=0, keep=1))
    scores = once(jax.random.key(0), model, params, chosen)[1].gate_scores
    for site in ("bias_2", "weights_2", "bias_3"):
        assert np.abs(scores[site]).max() < 2 * documents**0.5  # four standard errors at least


@pytest.mark.parametrize(("name", "width"), [*((name, 64) for name in MODELS), ("sbn", 1)])
def test_gradients_match_automatic_differentiation(name, width, monkeypatch):
    monkeypatch.setattr(sbn, "PART_WIDTH", width)  # at 1 the net is wide, and is visited less
    model, params = MODELS[name], some_globals(MODELS[name])
    keys = jax.random.split(jax.random.key(0), REPEATS)
    estimates = jax.lax.map(lambda key: estimated_gradient(key, model, params), keys)
    by_gibbs = ("smoothing", "shape_concentration", "precision", "scale_")
    assert set(estimates) == {site for site in params if not site.startswith(by_gibbs)}

    for site, exact in exact_gradient(model, params, set(estimates)).items():
        values = np.asarray(estimates[site])
        error = np.sqrt(values.var(0, ddof=1).max() / REPEATS)
        assert error < 0.01
        np.testing.assert_allclose(values.mean(0), exact, atol=5 * error, rtol=0, err_msg=site)
