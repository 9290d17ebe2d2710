import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp

import ppl_topics as pt
from ppl_topics.samplers.ais import summarise

BASE = dist.Normal(jnp.zeros(3), 1).to_event(1)
LOG_Z = 3 * np.log(0.5 * np.sqrt(2 * np.pi))


def target(x):
    return -2 * ((x - 2) ** 2).sum()


def exact_draw(key, x, beta):
    precision = 1 + 3 * beta
    return 8 * beta / precision + jax.random.normal(key, x.shape) / jnp.sqrt(precision)


def test_a_gaussian_is_normalised_within_the_stated_error():
    slow, fast = (
        pt.evaluation.ais(jax.random.key(0), BASE, target, exact_draw, schedule, runs=400)
        for schedule in (300, np.linspace(0, 1, 20) ** 2)
    )
    assert abs(slow.log_z - LOG_Z) < 3.5 * slow.std_error < 0.08
    assert abs(fast.log_z - LOG_Z) < 3.5 * fast.std_error
    assert 1 < fast.ess < slow.ess < 400


def test_the_standard_error_matches_the_spread_of_repeated_estimates():
    estimate = summarise(np.random.default_rng(0).normal(0, 0.8, (4000, 50)))
    assert np.sqrt(np.mean(estimate.std_error**2)) == pytest.approx(estimate.log_z.std(), rel=0.06)


@given(st.lists(st.floats(-800, 800), min_size=2, max_size=12), st.floats(-1e4, 1e4))
def test_summaries_follow_their_definitions_at_any_scale(log_weights, offset):
    runs, estimate = len(log_weights), summarise(np.add(log_weights, offset))
    without = [logsumexp(np.delete(log_weights, i)) for i in range(runs)]
    assert estimate.log_z - offset == pytest.approx(logsumexp(log_weights) - np.log(runs), abs=1e-8)
    assert estimate.std_error == pytest.approx(np.sqrt(runs - 1) * np.std(without), abs=1e-8)
    assert 1 - 1e-8 <= estimate.ess <= runs + 1e-8


def test_one_surviving_run_has_no_finite_error():
    assert summarise([0.0, -np.inf, -np.inf]).std_error == np.inf


@pytest.mark.parametrize("schedule", [0, [0.0, 0.5], [0, 0.7, 0.3, 1], [0.1, 1], 2.5, ["a", "b"]])
def test_a_schedule_must_rise_from_zero_to_one(schedule):
    with pytest.raises(pt.InputError, match="schedule"):
        pt.evaluation.ais(jax.random.key(0), BASE, target, exact_draw, schedule)


def test_a_nan_target_is_an_error():
    with pytest.raises(pt.DivergenceError, match="not finite"):
        pt.evaluation.ais(jax.random.key(0), BASE, lambda x: jnp.log(x[0]), exact_draw, 3)
