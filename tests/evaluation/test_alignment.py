import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ppl_topics.evaluation.topics.alignment import align


@given(st.integers(1, 4), st.integers(1, 12), st.integers(0, 1000))
def test_permuted_chains_are_put_back_in_order_of_prevalence(chains, topics, seed):
    rng = np.random.default_rng(seed)
    topic_word = rng.dirichlet(np.full(200, 0.05), topics)
    prevalence = np.sort(rng.dirichlet(np.ones(topics)))[::-1]
    orders = np.array([rng.permutation(topics) for _ in range(chains)])
    noisy = topic_word[orders] * rng.uniform(0.8, 1.2, (chains, topics, 200))

    found = align(noisy / noisy.sum(-1, keepdims=True), prevalence[orders])

    assert (np.take_along_axis(orders, found.source_topic, 1) == np.arange(topics)).all()
    assert found.close.all()


def test_a_topic_that_one_chain_missed_is_not_close_and_that_chain_is_not_the_reference():
    topic_word = np.tile(np.eye(5)[:3], (3, 1, 1))
    topic_word[0, 1] = np.eye(5)[4]
    found = align(topic_word, np.tile([0.5, 0.3, 0.2], (3, 1)))
    assert found.reference_chain != 0
    assert found.close.tolist() == [[True, False, True], [True] * 3, [True] * 3]
