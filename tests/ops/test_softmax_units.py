import jax
import numpy as np
from scipy import stats
from scipy.special import logsumexp, softmax

from ppl_topics.ops.softmax_units import flip_units, softmax_tables
from tests.softmax_oracle import binary_states, random_params

UNITS, WORDS, ROWS = 4, 70, 4001  # no size is a multiple of what the CPU kernel takes at once
PARAMS = random_params(UNITS, WORDS)


def flipped(units, bias, length, sweeps):
    tables = softmax_tables(PARAMS["weights"], PARAMS["word_bias"])
    return jax.device_get(
        jax.jit(flip_units)(jax.random.key(0), tables, units, bias, length, sweeps)
    )


def test_sweeps_reach_the_enumerated_distribution(backend):
    states, bias = binary_states(UNITS), np.float32([-1.5, 0.2, -0.7, -1])
    exact = softmax(
        states @ bias + 3 * logsumexp(PARAMS["word_bias"] + states @ PARAMS["weights"], 1)
    )
    units = flipped(np.zeros((ROWS, UNITS), bool), bias, 3.0, 20).units
    observed = np.bincount(units @ [8, 4, 2, 1], minlength=16)
    assert stats.chisquare(observed, ROWS * exact).pvalue > 1e-3


def test_the_softmax_belongs_to_the_returned_units(backend):
    start = np.random.default_rng(0).random((ROWS, UNITS)) < 0.5
    for sweeps in (0, 20):
        result = flipped(start, np.zeros(UNITS, np.float32), 1.0, sweeps)
        logits = PARAMS["word_bias"] + result.units @ PARAMS["weights"]
        assert np.array_equal(result.units, start) == (sweeps == 0)
        np.testing.assert_allclose(result.log_total, logsumexp(logits, 1), atol=2e-5)
        np.testing.assert_allclose(result.probabilities[:, :WORDS], softmax(logits, 1), rtol=1e-4)
        assert not result.probabilities[:, WORDS:].any()
