import numpy as np
import pytest
from scipy.spatial.distance import pdist

import ppl_topics as pt

COUNTS = np.array([[9, 9, 0, 0], [0, 0, 5, 5], [0, 0, 0, 0]] * 4)


@pytest.fixture(scope="module")
def fit():
    corpus = pt.Corpus(COUNTS, ["rain", "snow", "fig", "plum"])
    lengths = {"num_chains": 1, "num_warmup": 30, "num_samples": 10}
    return pt.fit(pt.models.lda(2), corpus, progress_bar=False, **lengths)


def test_the_arguments_are_consistent_and_keep_topic_ids(fit):
    arguments = pt.interop.pyldavis_arguments(fit)
    assert (arguments["sort_topics"], arguments["start_index"]) == (False, fit.topics().index[0])
    assert arguments["doc_lengths"].tolist() == [18, 10] * 4
    assert arguments["term_frequency"].tolist() == [36, 36, 20, 20]
    top_words = [arguments["vocab"][row.argmax()] for row in arguments["topic_term_dists"]]
    assert top_words == [words[0] for words in fit.topics()["top_words"]]
    weather = arguments["topic_term_dists"][:, 0].argmax()
    assert arguments["doc_topic_dists"].argmax(axis=1).tolist() == [weather, 1 - weather] * 4


def test_the_map_is_real_and_keeps_jensen_shannon_divergences(fit):
    points = pt.interop.pyldavis_arguments(fit)["mds"](np.eye(3))
    assert points.dtype == float
    np.testing.assert_allclose(pdist(points), np.log(2))


def test_other_documents_can_size_the_topics(fit):
    assert pt.interop.pyldavis_arguments(fit, ["rain, rain", "sun"])["doc_lengths"].tolist() == [2]
    with pytest.raises(pt.InputError, match="no word"):
        pt.interop.pyldavis_arguments(fit, ["sun"])
