import numpy as np
from scipy import sparse

from ppl_topics.families.factor.keyword_start import widened

FOOTBALL, TENNIS, BANKS, COOKING = range(4)


def test_a_keyword_topic_takes_its_whole_subject_and_leaves_other_subjects_alone():
    """Each subject has ten words of its own. Word 40 is the sports' keyword, and 41 the banks'."""
    topics = np.hstack([np.kron(np.eye(4), np.full(10, 0.095)), np.zeros((4, 2))])
    topics[[FOOTBALL, TENNIS, BANKS], [40, 40, 41]] = 0.05
    topics /= topics.sum(1, keepdims=True)
    rng, subjects = np.random.default_rng(0), np.arange(200) % 4
    counts = sparse.csr_array(rng.multinomial(30, topics[subjects]))
    order, keywords = [FOOTBALL, BANKS, TENNIS, COOKING], np.zeros(topics.shape, bool)
    keywords[[0, 1], [40, 41]] = True

    shares, found = widened(rng, counts, keywords, np.eye(4)[subjects][:, order], topics[order])

    assert (shares.argmax(1) == np.array([0, 0, 1, 3])[subjects]).all()
    mass = found[:, :40].reshape(4, 4, 10).sum(2)
    expected = [[0.5, 0.5, 0, 0], [0, 0, 1, 0], [0.25] * 4, [0, 0, 0, 1]]
    np.testing.assert_allclose(mass, expected, atol=0.08)


def test_a_sample_without_the_keywords_or_free_topics_gives_finite_topics():
    counts, keywords = sparse.csr_array([[0, 0, 3], [0, 0, 0]]), np.eye(2, 3, dtype=bool)
    start = np.full((2, 2), 0.5), np.full((2, 3), 1 / 3)
    for part in widened(np.random.default_rng(0), counts, keywords, *start):
        assert np.isfinite(np.log(part)).all()
