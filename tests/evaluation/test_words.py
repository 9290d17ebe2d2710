import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

from ppl_topics.evaluation.intervals import pooled_interval
from ppl_topics.evaluation.topics import words


@given(arrays(int, (7, 4), elements=st.integers(0, 2)))
def test_coherence_is_the_mean_npmi(counts):
    def npmi(a, b):
        joint = np.mean(a & b)
        if joint in (0, 1):
            return 2 * joint - 1
        return np.log(a.mean() * b.mean()) / np.log(joint) - 1

    expected = np.mean([npmi(*pair) for pair in itertools.combinations(counts.T[[3, 0, 1]] > 0, 2)])
    found = words.coherence(sparse.csr_array(counts), np.array([[3, 0, 1]]))
    assert found[0] == pytest.approx(expected)


def test_frex_and_relevance_demote_a_word_that_every_topic_has():
    topics = np.array([[0.4, 0.35, 0.2, 0.04, 0.01], [0.5, 0.01, 0.04, 0.15, 0.3]])
    assert words.best(topics, 1).ravel().tolist() == [0, 0]
    assert words.frex(topics)[0, 1] == pytest.approx(2 / (1 / 0.8 + 1 / 1))
    relevance = words.relevance(topics, np.array([0.5, 0.5]))
    assert relevance[0, 1] == pytest.approx(0.6 * np.log(0.35) + 0.4 * np.log(0.35 / 0.18))
    assert words.best(words.frex(topics), 1).ravel().tolist() == [1, 4]


@given(arrays(bool, (2, 4)), st.floats(0.01, 0.99), st.integers(2, 9))
def test_an_interval_pools_the_chains_that_count(others, probability, length):
    draws = np.random.default_rng(length).normal(size=(3, length, 4))
    used, before = np.vstack([np.ones(4, bool), others]), draws.copy()
    levels = 0.5 - probability / 2, 0.5 + probability / 2
    expected = [np.quantile(draws[used[:, k], :, k], levels) for k in range(4)]
    np.testing.assert_allclose(pooled_interval(draws, used, probability).T, expected, atol=1e-12)
    np.testing.assert_array_equal(draws, before)
