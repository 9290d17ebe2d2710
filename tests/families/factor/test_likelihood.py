"""Short documents' probabilities under LDA and the Poisson models, against enumeration."""

import functools
import itertools
import math
from types import SimpleNamespace

import jax
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats
from scipy.special import expit, gammaln, logsumexp

import ppl_topics as pt
from ppl_topics.evaluation.prediction import likelihood
from ppl_topics.families.registry import family_of
from ppl_topics.runtime.effort import Effort
from tests.softmax_oracle import binary_states, documents_of_length

TOPICS, WORDS, LENGTHS = 3, 3, (1, 2, 5)
MODELS = {
    "lda": pt.models.lda(TOPICS),
    "pfa": pt.models.pfa(TOPICS),
    "nb_ftm": pt.models.nb_ftm(TOPICS, scale=0.3),
    "sbn": pt.models.dpfa((TOPICS, 2)),
    "rbm": pt.models.dpfa((TOPICS, 2), prior="rbm", scale=0.3),
}
BURSTY = {
    "lda": pt.models.lda(TOPICS, bursty=True),
    "nb_ftm": pt.models.nb_ftm(TOPICS, bursty=True, prevalence="x"),
}
COUNTS, ORDERINGS = map(
    np.concatenate, zip(*(documents_of_length(n, WORDS) for n in LENGTHS), strict=True)
)


def draw(seed):
    rng = np.random.default_rng(seed)
    params = {
        "topic_word": 0.85 * np.eye(TOPICS) + 0.15 * rng.dirichlet([0.3] * WORDS, TOPICS),
        "topic_shape": rng.permutation([0.2, 0.9, 2.5]),
        "probability": rng.uniform(0.15, 0.5, TOPICS),
        "bias_1": rng.normal(-1, 1, TOPICS),
        "bias_2": rng.normal(0, 1, 2),
        "weights_1": rng.normal(0, 2, (TOPICS, 2)),
        "prevalence_weights": np.array([[-0.5, 0.7, 0.5]]),
        "scale_a": np.array(2.5),
        "scale_b": np.array(4.0),
        "burstiness_mean": np.array(0.5),
        "burstiness_precision": np.array(0.7),
    }
    return {name: x.astype(np.float32) for name, x in params.items()}


def gate_weights(name, params):
    """For each pattern of gates; not normalised for the RBM."""
    gates, above = binary_states(TOPICS), binary_states(2)
    if name in ("lda", "pfa"):
        return gates.all(1).astype(float)
    if name == "nb_ftm":
        return stats.bernoulli.pmf(gates, params["probability"]).prod(1)
    logits = above @ params["weights_1"].T + params["bias_1"]
    if name == "rbm":
        return np.exp(gates @ logits.T + above @ params["bias_2"]).sum(1)
    top = stats.bernoulli.pmf(above, expit(params["bias_2"])).prod(1)
    return stats.bernoulli.pmf(gates[:, None], expit(logits)).prod(2) @ top


def lda_probability(counts, alpha, topic_word):
    words = np.repeat(np.arange(WORDS), counts)
    topics = np.array(list(itertools.product(range(len(alpha)), repeat=len(words))))
    used = np.eye(len(alpha))[topics].sum(1)
    prior = (gammaln(alpha + used) - gammaln(alpha)).sum(1)
    prior += gammaln(alpha.sum()) - gammaln(alpha.sum() + len(words))
    return np.exp(prior) @ topic_word[topics, words].prod(1)


@functools.cache
def length_weight(length, total, scale):
    if not isinstance(scale, tuple):
        return stats.nbinom.pmf(length, total, 1 - scale)
    grid = np.linspace(0, 1, 2001)[1:-1]
    return stats.nbinom.pmf(length, total, 1 - grid) @ stats.beta.pdf(grid, *scale)


def bursty_weight(name, params, shapes, counts):
    """In proportion to p(sequence, length): a sum over first mentions."""
    nodes, masses = np.polynomial.hermite_e.hermegauss(40)
    u = params["burstiness_mean"] + nodes / np.sqrt(params["burstiness_precision"])
    patterns, length, result = binary_states(TOPICS)[1:] > 0, counts.sum(), 0
    for first in map(np.array, itertools.product(*(range(min(x, 1), x + 1) for x in counts))):
        # The ways to seat x tokens at l tables are the coefficients of a (a + 1) ... (a + x - 1).
        tables = [np.atleast_1d(np.poly(-np.arange(x)))[::-1] for x in counts]
        ways, mentions = np.prod([x[n] for x, n in zip(tables, first, strict=True)]), first.sum()
        if name == "lda":
            c = np.exp(-u)
            repeated = c**mentions * np.exp(gammaln(c) - gammaln(c + length))
            mentioned = lda_probability(first, shapes, params["topic_word"])
        else:
            repeated = (
                expit(u) ** length / np.logaddexp(0, u) ** mentions * math.factorial(mentions)
            )
            mentioned = sum(
                prior
                * length_weight(mentions, shapes[on].sum(), (2.5, 4.0))
                * lda_probability(first, shapes[on], params["topic_word"][on])
                for on, prior in zip(patterns, gate_weights(name, params)[1:], strict=True)
            )
        result += ways * (repeated @ masses) * mentioned
    return result


def given_length(weights):
    weights = pd.Series(weights)
    return np.log(weights / (weights * np.exp(ORDERINGS)).groupby(COUNTS.sum(1)).transform("sum"))


def enumerated(name, params, counts, *, given_length=True):
    scale = MODELS[name].scale if isinstance(MODELS[name].scale, float) else (2.5, 4.0)
    weights, terms = [], []
    for on, prior in zip(
        binary_states(TOPICS)[1:] > 0, gate_weights(name, params)[1:], strict=True
    ):
        alpha, length = params["topic_shape"][on].astype(float), counts.sum()
        suits = length_weight(length, alpha.sum(), scale)
        weights.append(prior * suits if given_length else prior)
        terms.append(lda_probability(counts, alpha, params["topic_word"][on]))
    return np.average(terms, weights=weights)


def estimate(name, draws, counts=COUNTS, metadata=None, **effort):
    chains = [{site: np.stack([params[site] for params in draws]) for site in draws[0]}]
    corpus, family = pt.Corpus(counts, metadata=metadata), family_of(MODELS.get(name, name))
    return family.log_likelihood(jax.random.key(0), chains, corpus, corpus, Effort(**effort))


@functools.cache
def by_default(name):
    return estimate(name, [draw(0)])


@pytest.mark.parametrize("name", MODELS)
def test_default_settings_match_enumeration_and_sum_to_one(name):
    table = by_default(name)
    exact = np.log([enumerated(name, draw(0), counts) for counts in COUNTS])
    errors = table["log_prob"] - exact
    # The pool of prior draws is shared by the runs, so its error is not in std_error.
    assert (errors.abs() < 4 * table["std_error"] + 0.03).all()
    assert table["std_error"].max() < 0.2
    assert not table["flagged"].any()
    shares, lengths = np.exp(table["log_prob"] + ORDERINGS), COUNTS.sum(1)
    variances = ((shares * table["std_error"]) ** 2).groupby(lengths).sum()
    assert ((shares.groupby(lengths).sum() - 1).abs() < 4 * np.sqrt(variances) + 1e-6).all()


def test_a_gate_that_the_length_tells_against_is_opened_for_its_words():
    """The first topic would make a long document, and the others hardly use its word."""
    params = draw(0)
    params["topic_shape"] *= 8
    params["topic_word"] = (29 * np.eye(TOPICS, dtype=np.float32) + params["topic_word"]) / 30
    counts = np.array([[1, 0, 1], [2, 0, 0], [1, 0, 4]])
    table = estimate("nb_ftm", [params], counts)
    exact = np.log([enumerated("nb_ftm", params, row) for row in counts])
    assert ((table["log_prob"] - exact).abs() < 3 * table["std_error"]).all()
    assert table["std_error"].max() < 0.5


def test_repeated_words_in_lda_match_enumeration():
    params, table = draw(0), estimate(BURSTY["lda"], [draw(0)])
    shapes = params["topic_shape"].astype(float)
    exact = given_length([bursty_weight("lda", params, shapes, counts) for counts in COUNTS])
    assert ((table["log_prob"] - exact).abs() < 4 * table["std_error"] + 0.005).all()
    assert table["std_error"].max() < 0.03
    assert (by_default("lda")["log_prob"] - exact).abs().max() > 0.5


def test_covariates_and_repeated_words_in_a_gated_model_match_enumeration():
    """Each document comes with both values of the covariate, and with none."""
    params, values = draw(0), np.repeat([-1.0, 1.0, np.nan], len(COUNTS))
    model = BURSTY["nb_ftm"].for_corpus(pt.Corpus(COUNTS[:2], metadata={"x": [-1.0, 1.0]}))
    with pytest.warns(pt.TopicsWarning, match="averaged over the training"):
        table = estimate(model, [params], np.tile(COUNTS, (3, 1)), {"x": values}, runs=48)

    shapes = params["topic_shape"] * np.exp(np.outer([-1, 1], params["prevalence_weights"]))
    low, high = (np.array([bursty_weight("nb_ftm", params, r, x) for x in COUNTS]) for r in shapes)
    exact = np.concatenate([given_length(weights) for weights in (low, high, low + high)])
    assert ((table["log_prob"] - exact).abs() < 4 * table["std_error"] + 0.005).all()
    assert table["std_error"].max() < 0.2
    assert abs((table["log_prob"] - exact).mean()) < 0.02
    assert np.abs(given_length(low) - given_length(high)).max() > 0.5


def test_gates_are_conditioned_on_the_length():
    """The prior's own gates would also sum to 1, so only enumeration tells the two apart."""
    wrong = [enumerated("nb_ftm", draw(0), counts, given_length=False) for counts in COUNTS]
    table = by_default("nb_ftm")
    assert ((table["log_prob"] - np.log(wrong)).abs() > 10 * table["std_error"] + 0.1).any()


def test_probabilities_are_averaged_over_draws_not_their_logarithms():
    draws = [draw(0), draw(3)]
    exact = np.log([[enumerated("lda", params, counts) for counts in COUNTS] for params in draws])
    mixture, table = logsumexp(exact, axis=0) - np.log(2), estimate("lda", draws, steps=0.3)
    assert np.abs(mixture - exact.mean(0)).max() > 0.4
    np.testing.assert_allclose(table["log_prob"], mixture, atol=0.12)


def test_the_mean_can_stand_in_for_the_draws():
    chain = {site: np.stack([x, draw(3)[site]]) for site, x in draw(0).items()}
    mean = {site: x.mean(0) for site, x in chain.items()}
    record, effort = SimpleNamespace(model=MODELS["lda"], idata=xr.DataTree()), Effort(at_mean=True)
    table = likelihood._estimate(jax.random.key(0), record, [chain], pt.Corpus(COUNTS), effort)
    exact = np.log([enumerated("lda", mean, counts) for counts in COUNTS])
    np.testing.assert_allclose(table["log_prob"], exact, atol=0.1)


def test_a_long_document_matches_quadrature():
    params, counts = draw(0), np.array([[150, 40, 10]])
    grid = np.random.default_rng(0).dirichlet(params["topic_shape"], 500_000)
    exact = logsumexp(np.log(grid @ params["topic_word"]) @ counts[0]) - np.log(len(grid))
    ((log_prob, error, _),) = estimate("lda", [params], counts, runs=12).to_numpy()
    assert abs(log_prob - exact) < 4 * error + 0.05 < 1.5


def test_a_document_does_not_depend_on_its_company():
    together = estimate("sbn", [draw(0)], runs=2)
    alone = estimate("sbn", [draw(0)], COUNTS[[20, 4]], runs=2)
    np.testing.assert_array_equal(alone["log_prob"], together["log_prob"][[20, 4]])


def test_the_rbm_prior_is_normalised():
    chains = [{site: x[None] for site, x in draw(0).items()}]
    table = family_of(MODELS["rbm"]).log_normaliser(jax.random.key(0), chains, None, None, Effort())
    exact = np.log(gate_weights("rbm", draw(0)).sum())
    assert abs(table["log_z"].item() - exact) < 4 * table["std_error"].item() < 0.05
