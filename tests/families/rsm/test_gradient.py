"""Each method's gradient, against `jax.grad` of the NumPyro program's log density."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpyro.infer.util import log_density

import ppl_topics as pt
from ppl_topics.families.rsm import minibatches
from ppl_topics.families.rsm.methods import gradient
from ppl_topics.families.rsm.methods.training import ContrastiveDivergence, Tempered
from tests.softmax_oracle import random_params

UNITS, WORDS, STEPS = 3, 5, 800
rng = np.random.default_rng(0)
WORDS_BY_KIND = np.tile([[0.6, 0.2, 0.1, 0.05, 0.05], [0.05, 0.05, 0.1, 0.3, 0.5]], (15, 1))
CORPUS = pt.Corpus(
    rng.multinomial(rng.integers(1, 14, 30), WORDS_BY_KIND), metadata={"kind": ["a", "b"] * 15}
)
KINDS = {"plain": {}, "label": {"label": "kind"}, "covariates": {"covariates": "kind"}}


@pytest.mark.parametrize(
    ("kind", "method"),
    [
        ("label", Tempered(batch_size=20)),
        ("covariates", Tempered(scouts=0)),
        ("plain", ContrastiveDivergence(gibbs_steps=12)),
    ],
)
def test_the_mean_gradient_is_the_programs(kind, method):
    model = pt.models.rsm(UNITS, **KINDS[kind]).for_corpus(CORPUS)
    params = random_params(UNITS, WORDS, 1, 0.6, len(model.context_names), kind == "label")
    exact = jax.jit(jax.grad(lambda z: log_density(model, (CORPUS,), {}, z)[0]))(params)

    documents = jax.device_put(method.prepare(model, CORPUS))
    # Late in a run, when contrastive divergence takes its most steps.
    state = method.init(jax.random.key(0), model, CORPUS.counts.shape, 10**7 + STEPS)
    state = state._replace(z=params, i=jnp.int32(10**7))
    draws = jax.lax.scan(lambda s, _: method.gradient(s, documents)[::-1], state, length=STEPS)[1]
    whole = minibatches.DenseBatch(
        CORPUS.counts.toarray(), CORPUS.lengths, model.context(CORPUS.metadata)
    )
    positive = jax.jit(gradient.data_statistics)(model, params, whole)
    for name, values in jax.device_get(draws).items():
        means = values.reshape(20, -1, *values.shape[1:]).mean(1)[1:]
        error = means.std(0, ddof=1) / np.sqrt(len(means))
        # Interpolating between rungs, and changing a chain's covariates, leave a small bias.
        tolerance = 4.5 * error + 0.01 * np.abs(exact[name]).max()
        assert (np.abs(means.mean(0) - exact[name]) < tolerance).all(), name
        # A gradient without the model's statistics would be far outside the tolerance.
        assert (np.abs(positive[name] - exact[name]) > 3 * tolerance).any(), name


def test_centring_is_a_change_of_coordinates():
    params, activity = random_params(UNITS, WORDS), np.float32([0.1, 0.5, 0.8])
    frequencies, ascent = np.float32([0.4, 0.3, 0.1, 0.1, 0.1]), random_params(UNITS, WORDS, 1)
    _, pull_back = jax.vjp(lambda z: gradient.uncentre(z, activity, frequencies), params)
    for name, values in gradient.centre(ascent, activity, frequencies).items():
        np.testing.assert_allclose(values, pull_back(ascent)[0][name], atol=1e-6)


def test_a_whole_batch_holds_every_document_that_has_words():
    counts = np.array([[0, 5000, 1], [0, 0, 0], [2, 0, 1]])  # longer than one chunk of tokens
    documents = jax.device_put(minibatches.prepare(pt.models.rsm(2), pt.Corpus(counts)))
    batch = minibatches.draw_minibatch(jax.random.key(0), documents, 100)
    np.testing.assert_array_equal(batch.counts, counts[[2, 0]])
