import jax
import numpy as np
import pytest
from scipy import special, stats

import ppl_topics as pt
from ppl_topics.distributions import boltzmann
from ppl_topics.families.factor.methods.gradients import simulate_prior
from ppl_topics.families.factor.sweep import fresh_locals
from tests.families.factor.enumeration import some_globals, unit_log_probs

DRAWS = 20_000


def by_brute_force(layers, params):
    states = (np.arange(2 ** sum(layers))[:, None] >> np.arange(sum(layers))) & 1
    units = np.split(states, np.cumsum(layers)[:-1], axis=1)
    weight = sum(h @ params[f"bias_{level}"] for level, h in enumerate(units, 1))
    for level in range(1, len(layers)):
        weight += ((units[level - 1] @ params[f"weights_{level}"]) * units[level]).sum(1)
    return np.concatenate(units[::2] + units[1::2], axis=1), np.asarray(weight, float)


def fits(draws, states, log_weights):
    codes = 2 ** np.arange(states.shape[1])
    observed = np.bincount(np.asarray(draws) @ codes, minlength=len(states))[states @ codes]
    expected = DRAWS * special.softmax(log_weights)
    statistic = ((observed - expected) ** 2 / np.maximum(expected, 5)).sum()
    return stats.chi2.sf(statistic, len(states) - 1) > 1e-4


@pytest.mark.parametrize("layers", [(3, 2), (2, 3), (2, 1, 2, 2)])
def test_a_small_machine_is_exact(layers):
    model = pt.models.dpfa(layers, "rbm")
    params = some_globals(model)
    states, weights = by_brute_force(layers, params)
    np.testing.assert_allclose(
        unit_log_probs(model, params)[1], special.log_softmax(weights), atol=1e-4
    )
    draws = jax.jit(lambda key: model.gates.distribution(params).sample(key, (DRAWS,)))
    assert fits(draws(jax.random.key(0)), states, weights)


def test_a_large_machine_is_unnormalised_and_sampled_by_gibbs(monkeypatch):
    monkeypatch.setattr(boltzmann, "MOST_ENUMERATED", 1)
    model = pt.models.dpfa((3, 2), "rbm")
    params = some_globals(model)
    machine, (states, weights) = model.gates.distribution(params), by_brute_force((3, 2), params)
    assert not machine.is_exact
    np.testing.assert_allclose(machine.log_prob(states), weights, atol=1e-5)
    assert fits(machine.sample(jax.random.key(0), (DRAWS,)), states, weights)


def test_the_chains_behind_the_gradient_reach_the_prior():
    model = pt.models.dpfa((2, 2, 2), "rbm")
    params, start = some_globals(model), fresh_locals(model, DRAWS).units
    units = simulate_prior(jax.random.key(0), model.gates, params, start, 30)
    draws = np.concatenate(units[::2] + units[1::2], axis=1)
    assert fits(draws, *by_brute_force((2, 2, 2), params))
