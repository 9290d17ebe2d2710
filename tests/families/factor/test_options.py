"""With covariates and repeated words: predictions, replicas and gradients against enumeration."""

import dataclasses
import functools
import itertools

import jax
import numpy as np
import pytest
from scipy import optimize, special, stats

import ppl_topics as pt
from ppl_topics.distributions.factors import BurstyMultinomialFactors, BurstyPoissonFactors
from ppl_topics.evaluation.prediction import scoring
from ppl_topics.families.factor.methods import gradients
from ppl_topics.families.factor.simulation import FactorSimulator
from ppl_topics.models.base import sparse_counts
from ppl_topics.models.options import regression
from ppl_topics.runtime.batches import training_batch
from ppl_topics.runtime.minibatches import Minibatch
from tests.families.factor.enumeration import GIVEN
from tests.softmax_oracle import documents_of_length

OPTIONS = {"prevalence": "x", "bursty": True}
SIDES = pt.Corpus([GIVEN] * 2, metadata={"x": [-1.0, 1.0]})  # standardised as they stand
MODELS = {
    "lda": pt.models.lda(2, **OPTIONS).for_corpus(SIDES),
    "nb_ftm": pt.models.nb_ftm(2, scale=0.6, **OPTIONS).for_corpus(SIDES),
}
GLOBALS = {
    "topic_word": [[0.7, 0.1, 0.2], [0.1, 0.6, 0.3]],
    "topic_shape": [0.8, 1.5],
    "probability": [0.6, 0.7],
    "prevalence_weights": [[1.0, -0.6]],
    "burstiness_mean": -0.7,
    "burstiness_precision": 2.0,
    "smoothing": 1.0,
    "shape_concentration": 1.0,
}
PARAMS = {name: np.float32(value) for name, value in GLOBALS.items()}
NODES, NODE_WEIGHTS = special.roots_hermitenorm(30)
BURSTINESS = GLOBALS["burstiness_mean"] + NODES * GLOBALS["burstiness_precision"] ** -0.5


def plain_probability(model, shapes, counts):
    """Of counts without repeats: a sum over the gates, and over each token's topic."""
    words, total = np.repeat(np.arange(len(counts)), counts), 0.0
    states = itertools.product((0, 1), repeat=2) if model.gates.layers else [(1, 1)]
    for gates, topics in itertools.product(states, itertools.product((0, 1), repeat=len(words))):
        term = special.poch(gates * shapes, np.bincount(topics, minlength=2)).prod()
        if model.conditions_on_length:
            term *= special.factorial(len(words)) / special.poch(shapes.sum(), len(words))
        else:
            term *= model.scale ** len(words) * (1 - model.scale) ** (shapes @ gates)
            term *= stats.bernoulli.pmf(gates, GLOBALS["probability"]).prod()
        total += term * PARAMS["topic_word"][topics, words].prod()
    return total / special.factorial(counts).prod()


def shapes_at(x, shift=0.0):
    return GLOBALS["topic_shape"] * np.exp(x * np.add(GLOBALS["prevalence_weights"][0], shift))


def probability(model, x, counts):
    """A sum over the first mentions, with the burstiness integrated by quadrature."""
    length, total = counts.sum(), 0.0
    cycles = [np.poly(-np.arange(count))[::-1] if count else [1] for count in counts]  # Stirling's
    for mentions in itertools.product(*(range(min(count, 1), count + 1) for count in counts)):
        ways = np.prod([row[m] for row, m in zip(cycles, mentions, strict=True)])
        ways *= np.prod(special.factorial(mentions) / special.factorial(counts))
        if model.conditions_on_length:
            ways *= special.factorial(length) / special.factorial(sum(mentions))
            urn = np.exp(-BURSTINESS * sum(mentions)) / special.poch(np.exp(-BURSTINESS), length)
        else:
            urn = special.expit(BURSTINESS) ** length / np.logaddexp(0, BURSTINESS) ** sum(mentions)
        plain = plain_probability(model, shapes_at(x), mentions)
        total += plain * ways * np.average(urn, weights=NODE_WEIGHTS)
    return total


@pytest.mark.filterwarnings("ignore:Documents without 'x'")
@pytest.mark.parametrize("name", MODELS)
def test_the_next_word_with_and_without_a_covariate(name):
    model, longer = MODELS[name], GIVEN + np.eye(3, dtype=int)
    exact = np.array([[probability(model, x, row) for row in longer] for x in (-1, 1)])
    exact = np.vstack([exact, exact.mean(0)]) * (GIVEN + 1)
    corpus = pt.Corpus([GIVEN] * 3, metadata={"x": [-1, 1, None]})
    chain = {site: value[None] for site, value in PARAMS.items()}
    ((_, found),) = scoring.predict(model, [chain], corpus, seed=0, sweeps=5000)
    np.testing.assert_allclose(found, exact / exact.sum(1, keepdims=True), atol=0.008)


@pytest.mark.parametrize("name", MODELS)
def test_replicas_have_each_documents_probability(name):
    model, documents = MODELS[name], documents_of_length(3, 3)[0].astype(int)
    corpus = pt.Corpus([GIVEN] * 200, metadata={"x": np.ones(200)})
    simulate = functools.partial(FactorSimulator(model).replicas, np.random.default_rng(0), PARAMS)
    counts = np.vstack([x.counts.toarray() for _ in range(10) for x in simulate(corpus, 10)])
    exact = np.array([probability(model, 1, row) for row in documents])
    shares = (counts[:, None] == documents).all(2).mean(0)
    np.testing.assert_allclose(shares, exact / exact.sum(), atol=0.015)


def test_the_weights_gradient_is_the_slope_of_the_log_posterior():
    model, copies = dataclasses.replace(MODELS["nb_ftm"], repeats=None), 4000
    batch = training_batch(pt.Corpus([GIVEN] * copies).counts, np.full((copies, 1), 0.5, "f"))
    chosen = Minibatch(batch, np.ones(copies, bool))
    sweeps = functools.partial(gradients.mean_statistics, discard=30, keep=10)
    statistics = jax.jit(sweeps)(jax.random.key(0), model, PARAMS, chosen)[1]
    found = gradients.weight_gradient(model, PARAMS, jax.tree.map(lambda x: x / copies, statistics))
    slope = optimize.approx_fprime(
        np.zeros(2), lambda shift: np.log(plain_probability(model, shapes_at(0.5, shift), GIVEN))
    )
    wanted = slope - PARAMS["prevalence_weights"]  # the prior is standard Normal
    np.testing.assert_allclose(found["prevalence_weights"], wanted, atol=0.015)


@pytest.mark.parametrize("burstiness", [-9.0, -1.0, 2.0])
def test_the_programs_densities_are_scipys(burstiness):
    counts, topics, u = np.array([[7, 0, 1]]), PARAMS["topic_word"], np.float32([burstiness])
    loadings = np.float32([[0.25, 0.75]])
    rates = np.float64(loadings @ topics)[0]
    sizes, chance = rates / np.logaddexp(0, burstiness), special.expit(-burstiness)
    poisson = stats.nbinom.logpmf(counts, sizes, chance).sum()
    multinomial = stats.dirichlet_multinomial.logpmf(counts[0], rates * np.exp(-burstiness), 8)
    for value in (counts, sparse_counts(pt.Corpus(counts))):
        found = BurstyPoissonFactors(loadings, topics, u).log_prob(value)
        np.testing.assert_allclose(found, poisson, rtol=1e-4)
        found = BurstyMultinomialFactors(np.array([8]), loadings, topics, u).log_prob(value)
        np.testing.assert_allclose(found, multinomial, rtol=1e-4)


def test_the_curvature_is_the_same_when_it_is_summed_in_blocks(monkeypatch):
    rng = np.random.default_rng(0)
    inputs, tables = rng.normal(size=(103, 4)).astype(np.float32), rng.poisson(1, (103, 3))
    monkeypatch.setattr(regression, "_MOST_PAIRS", 150)
    exact = np.einsum("nk,na,nb->kab", tables, inputs, inputs)
    np.testing.assert_allclose(regression._gram(inputs, tables), exact, atol=1e-3)
