import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ppl_topics as pt
from ppl_topics.distributions.replicated_softmax import Layer
from ppl_topics.families.rsm import normaliser, states
from ppl_topics.families.rsm.likelihood import Normaliser
from ppl_topics.families.rsm.new_documents import in_double
from ppl_topics.runtime.effort import Effort
from tests import softmax_oracle as oracle

UNITS, WORDS = 24, 3  # too many units to enumerate
KEY, PLAIN = jax.random.key(0), normaliser.Mixture(np.zeros((1, UNITS)), np.zeros(1))


@given(st.integers(1, 5), st.integers(1, 6), st.integers(0, 99), st.sampled_from([0.5, 3, 600]))
def test_enumeration_equals_the_sum_over_documents(units, length, seed, scale):
    params = {
        k: x.astype(float) for k, x in oracle.random_params(units, WORDS, seed, scale).items()
    }
    shift = np.random.default_rng(seed).normal(size=units)
    found = states.every_state(in_double(params)).log_sum(np.array([length]), shift)
    assert found.item() == pytest.approx(oracle.log_z(params, length, shift), rel=1e-9, abs=1e-9)


def exact_by_documents(layer, length, shift=0.0):
    counts, orderings = oracle.documents_of_length(length, WORDS)
    units = np.logaddexp(0, layer.inputs(counts, counts.sum(1)) + shift).sum(1)
    return np.logaddexp.reduce(orderings + counts @ layer.word_bias + units)


@pytest.mark.parametrize(
    ("effort", "tolerance"), [(Effort(), 0.03), (Effort(steps=0.2, annealing="per-length"), 0.2)]
)
def test_short_documents_sum_to_one(effort, tolerance):
    params = oracle.random_params(UNITS, WORDS, scale=0.4)
    counts, orderings = oracle.documents_of_length(4, WORDS)
    corpus = pt.Corpus(counts)
    found = Normaliser(KEY, pt.models.rsm(UNITS), params, corpus, effort)
    table = found.documents(corpus)
    assert np.exp(table["log_prob"] + orderings).sum() == pytest.approx(1, abs=tolerance)
    error = table["log_z"] - exact_by_documents(found.layer, 4)
    assert (error.abs() < 4 * table["std_error"]).all()
    assert (table["lower_bound"] < table["log_z"] - 1).all()  # so annealing did the work
    assert not table["flagged"].any()


def test_labels_and_covariates_shift_the_normaliser():
    params = oracle.random_params(UNITS, WORDS, scale=0.4, context=2, label=True)
    corpus = pt.Corpus([[3, 1, 2], [3, 1, 2]], metadata={"kind": ["a", "b"]})
    exact = [exact_by_documents(in_double(params), 6, shift) for shift in params["context_weights"]]
    for settings, expected in [
        ({"covariates": "kind"}, exact),
        ({"label": "kind"}, np.logaddexp.reduce(exact + params["label_bias"])),
    ]:
        model = pt.models.rsm(UNITS, **settings).for_corpus(corpus)
        table = Normaliser(KEY, model, params, corpus, Effort(runs=256)).documents(corpus)
        assert ((table["log_z"] - expected).abs() < 4 * table["std_error"]).all()
        assert table["std_error"].max() < 0.06


def hidden_mode():
    """Only with nearly every unit on does word 0 appear; until then, each unit pays to be on."""
    weights = np.zeros((UNITS, WORDS))
    weights[:, 0] = 2.0
    return Layer(weights, np.array([-2.0 * UNITS + 7.5, 0, 0]), np.full(UNITS, -0.27))


def annealed(layer, known, lengths):
    settings = {"annealer": normaliser.along_length, "runs": 256, "steps": 10}
    return normaliser.estimated(KEY, layer, known, PLAIN, np.array(lengths), **settings)


def test_a_hidden_mode_is_flagged_and_counted():
    layer, lengths = hidden_mode(), [2, 100, 400]
    known = states.find_modes(KEY, layer, np.zeros((1, UNITS), bool))
    table, exact = annealed(layer, known, lengths), [exact_by_documents(layer, n) for n in lengths]
    assert table["flagged"].tolist() == [False, True, True]
    assert (table["ess"] > 50).all()  # the usual diagnostic sees nothing wrong
    assert (table["annealed"] < np.subtract(exact, 20)).tolist() == [False, True, True]
    np.testing.assert_allclose(table["log_z"], exact, atol=0.05)
    assert (table["log_z"] >= table["lower_bound"]).all()


def test_a_length_does_not_depend_on_the_others_asked_for():
    layer = in_double(oracle.random_params(UNITS, WORDS, scale=0.4))
    known = states.scored(layer, np.eye(UNITS, dtype=bool))
    assert annealed(layer, known, [9]).equals(annealed(layer, known, [0, 3, 9, 20]).loc[[9]])
