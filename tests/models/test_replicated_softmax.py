import json

import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpyro import handlers
from numpyro.infer import Predictive
from scipy import stats

import ppl_topics as pt
from ppl_topics.distributions import ReplicatedSoftmax
from ppl_topics.families.registry import from_settings
from tests import softmax_oracle as oracle

UNITS, WORDS = 3, 4
COUNTS, ORDERINGS = oracle.documents_of_length(3, WORDS)
KINDS = np.arange(len(COUNTS)) % 2
CORPUS = pt.Corpus(COUNTS, metadata={"kind": np.array(["a", "b"])[KINDS]})


def observed_log_prob(model, params):
    def total(params):
        trace = handlers.trace(handlers.substitute(model, params)).get_trace(CORPUS)
        observed = [site for site in trace.values() if site.get("is_observed")]
        return sum(site["fn"].log_prob(site["value"]) for site in observed)

    return jax.jit(total)(params)


def test_the_program_is_the_enumerated_model():
    params = oracle.random_params(UNITS, WORDS, context=2, label=True)
    by_kind = [
        oracle.log_sequence_probability(params, COUNTS, s) for s in params["context_weights"]
    ]
    for settings, exact in [
        ({}, oracle.log_sequence_probability(params, COUNTS)),
        ({"covariates": ["kind"]}, np.choose(KINDS, by_kind)),
        ({"label": "kind"}, np.choose(KINDS, oracle.log_label_and_words(params, COUNTS).T)),
    ]:
        found = observed_log_prob(pt.models.rsm(UNITS, **settings), params)
        np.testing.assert_allclose(found, exact + ORDERINGS, atol=2e-5)


def test_draws_follow_the_density():
    words = ReplicatedSoftmax(**oracle.random_params(UNITS, WORDS, scale=0.4), lengths=3)
    draws = np.asarray(jax.jit(lambda key: words.sample(key, (20_000,)))(jax.random.key(0)))
    observed = (draws[:, None] == COUNTS).all(-1).sum(0)
    expected = np.exp(np.asarray(words.log_prob(COUNTS), float))
    assert expected.sum() == pytest.approx(1, abs=1e-5)
    assert stats.chisquare(observed, 20_000 * expected / expected.sum()).pvalue > 1e-3
    assert words.log_prob(2 * COUNTS[0]) == -np.inf


@pytest.mark.parametrize("units", [UNITS, 20])
def test_the_prior_predictive_keeps_the_lengths(units):
    predictive = Predictive(pt.models.rsm(units), num_samples=2)
    shape = {"num_documents": 3, "num_words": WORDS, "lengths": np.arange(3)}
    draws = jax.jit(lambda key: predictive(key, **shape))(jax.random.key(0))
    assert draws["weights"].shape == (2, units, WORDS)
    np.testing.assert_array_equal(draws["counts"].sum(-1), [[0, 1, 2]] * 2)


def test_a_large_program_holds_the_free_energy_and_says_that_it_is_not_normalised():
    params = oracle.random_params(13, WORDS)
    with pytest.warns(pt.TopicsWarning, match="without its normaliser"):
        found = observed_log_prob(pt.models.rsm(13), params)
    exact = np.logaddexp.reduce(oracle.log_joint(params, COUNTS), axis=1)
    np.testing.assert_allclose(found, exact, rtol=1e-5)


@given(
    st.lists(
        st.one_of(st.sampled_from(["NA", "7", "é", "True"]), st.integers(-9, 9), st.booleans())
    )
)
def test_categories_survive_their_settings(values):
    values += ["x", "y"]
    corpus = pt.Corpus(
        np.ones((len(values), 2), int), metadata={"c": pd.Series(values, dtype=object)}
    )
    model = pt.models.rsm(2, covariates="c").for_corpus(corpus)
    again = from_settings(json.loads(json.dumps(model.settings())))
    assert again == model
    assert (again.context(corpus.metadata).sum(1) == 1).all()


def test_numbers_are_standardised_as_in_training():
    train = pt.Corpus(np.ones((2, 2), int), metadata={"year": [1990, 2010], "code": [7, 8]})
    model = pt.models.rsm(2, covariates=["year", "code"], coding={"code": [7, 8]}).for_corpus(train)
    assert model.context_names == ["year", "code=7", "code=8"]
    new = pd.DataFrame({"year": [2030.0], "code": ["8"]})
    with pytest.warns(pt.TopicsWarning, match="held within 1990 to 2010"):
        np.testing.assert_array_equal(model.context(new), [[1, 0, 1]])
    np.testing.assert_array_equal(model.context(new.assign(year=2005)), [[0.5, 0, 1]])


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ({"other": [1, 2]}, "needs the metadata column 'x'"),
        ({"x": [1.0, np.nan]}, "missing for 1 documents"),
        ({"x": [1.0, np.inf]}, "finite numbers"),
        ({"x": [3, 3]}, "constant"),
        ({"x": ["a", "a"]}, "1 distinct values"),
    ],
)
def test_an_unusable_column_is_named(column, message):
    with pytest.raises(pt.InputError, match=message):
        pt.models.rsm(2, covariates="x").for_corpus(
            pt.Corpus(np.ones((2, 2), int), metadata=column)
        )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"hidden": 0}, "hidden"),
        ({"hidden": ()}, "hidden is empty"),
        ({"weight_scale": -1}, "weight_scale"),
        ({"label": "a", "covariates": ["b"]}, "not both"),
        ({"label": ["a"]}, "name of a metadata column"),
        ({"covariates": ["a", "a"]}, "twice"),
        ({"label": "a", "coding": {"b": [1, 2]}}, "Unknown column"),
        ({"label": "a", "coding": {"a": {"mean": 0, "scale": 1}}}, "categories"),
        ({"covariates": "a", "coding": {"a": [1, 1]}}, "distinct"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(pt.InputError, match=message):
        pt.models.rsm(**settings)
