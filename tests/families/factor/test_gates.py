"""With the globals fixed, the sweep must give the gates the posterior found by enumeration."""

import jax
import numpy as np
import pytest
from scipy import special, stats

import ppl_topics as pt
from ppl_topics.families.factor.sweep import (
    draw_log_intensity,
    expected_intensity,
    fresh_locals,
    sweep,
)
from ppl_topics.runtime.batches import training_batch
from tests.families.factor.enumeration import GIVEN, joint_log_probs, some_globals

COPIES = 20_000
MODELS = {
    "sbn": pt.models.dpfa((3, 2, 1), scale=0.6),
    "sbn, learned scale": pt.models.dpfa((3, 2), scale=(3, 4)),
    "beta-bernoulli": pt.models.nb_ftm(3, scale=0.6),
    "rbm": pt.models.dpfa((3, 2, 1), "rbm", scale=0.6),
}


def swept(model, params, revisits=1):
    """Copies of one document at equilibrium, and how well their units fit the enumeration."""
    batch = training_batch(pt.Corpus(np.tile(GIVEN, (COPIES, 1))).counts)

    def one_sweep(number, local):
        key = jax.random.fold_in(jax.random.key(0), number)
        return sweep(key, model, params, batch, local, revisits=revisits)[0]

    local = jax.lax.fori_loop(0, 60, one_sweep, fresh_locals(model, COPIES))

    units = np.concatenate(local.units, axis=1)
    observed = np.bincount(units @ 2 ** np.arange(units.shape[1]), minlength=2 ** units.shape[1])
    expected = COPIES * special.softmax(np.asarray(joint_log_probs(model, params, GIVEN), float))
    assert not observed[expected == 0].any()
    statistic = ((observed - expected) ** 2 / np.maximum(expected, 5)).sum()
    return local, stats.chi2.sf(statistic, (expected > 0).sum() - 1)


@pytest.mark.parametrize("name", MODELS)
def test_gates_match_enumeration(name):
    model, params = MODELS[name], some_globals(MODELS[name])
    local, p_value = swept(model, params)
    assert p_value > 1e-4

    # The mean intensity is what predictions use: compare it with the ratio of two evidences.
    rates = np.asarray(expected_intensity(model, params, local) @ params["topic_word"], float)
    evidence = special.logsumexp(joint_log_probs(model, params, GIVEN))
    longer = special.logsumexp(joint_log_probs(model, params, GIVEN + np.array([0, 1, 0])))
    exact = (GIVEN[1] + 1) * np.exp(longer - evidence)
    assert abs(rates[:, 1].mean() - exact) < 4 * rates[:, 1].std() / COPIES**0.5


def test_enumeration_notices_intensities_that_ignore_their_counts(monkeypatch):
    """The joint-distribution test has little power against this fault."""

    def from_the_prior(key, streams, shape, local):
        return draw_log_intensity(key, streams, shape, local._replace(topic_counts=0 * local[0]))

    monkeypatch.setattr("ppl_topics.families.factor.sweep.draw_log_intensity", from_the_prior)
    model = MODELS["beta-bernoulli"]
    assert swept(model, some_globals(model), revisits=0)[1] < 1e-4
