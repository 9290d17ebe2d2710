import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import ppl_topics as pt
from ppl_topics.evaluation import nearest, precision_recall
from ppl_topics.evaluation.prediction import retrieval

DOCUMENTS = pd.DataFrame([[1, 0], [3, 1], [1, 1], [0, 2]], list("wxyz"))


def test_nearest_ranks_by_angle_and_keeps_ids():
    found = nearest(pd.DataFrame([[0, 9], [0, 0]], ["q", "blank"]), DOCUMENTS, 2)
    assert found["query"].tolist() == ["q", "q", "blank", "blank"]
    assert found["document"].tolist() == ["z", "y", "w", "x"]
    np.testing.assert_allclose(found["cosine"], [1, 0.5**0.5, 0, 0])
    assert len(nearest([[1, 0]], DOCUMENTS, 99)) == 4


def test_a_worked_curve():
    curve = precision_recall([[1, 0], [1, 0]], DOCUMENTS, ["a", "unseen"], ["a", "b", "a", None])
    np.testing.assert_allclose(curve["precision"], [1, 1 / 2, 2 / 3, 1 / 2])
    np.testing.assert_allclose(curve["recall"], [1 / 2, 1 / 2, 1, 1])
    assert curve.attrs["queries"] == 1


def test_a_hit_counts_for_the_share_of_the_querys_labels():
    curve = precision_recall([[1, 0]], DOCUMENTS, [{"a", "b"}], [["a", "c"], ("a", "b"), [], "b"])
    np.testing.assert_allclose(curve["precision"], [0.5, 1.5 / 2, 1.5 / 3, 2 / 4])


def test_tied_documents_gain_nothing_from_their_order():
    curve = precision_recall([[1, 1]], np.ones((4, 2)), ["a"], ["a", "b", "b", "b"])
    np.testing.assert_allclose(curve["precision"], 0.25)


@given(st.integers(0, 999), st.integers(1, 40))
def test_blocks_order_and_sparsity_change_nothing(seed, block):
    rng = np.random.default_rng(seed)
    queries, documents = rng.poisson(1, (7, 3)), rng.poisson(1, (12, 3))
    wanted, held, order = rng.integers(0, 3, 7), np.arange(12) % 3, rng.permutation(12)
    whole = precision_recall(queries, documents, wanted, held)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(retrieval, "_ENTRIES_AT_ONCE", block)
        vectors = sparse.csr_array(queries), sparse.csr_array(documents[order])
        pd.testing.assert_frame_equal(precision_recall(*vectors, wanted, held[order]), whole)
    assert whole["recall"].is_monotonic_increasing
    assert whole.iloc[-1].tolist() == pytest.approx([1, 1 / 3])


@pytest.mark.parametrize(
    ("queries", "labels", "message"),
    [
        ([[1, np.nan]], ["a"], "finite numbers"),
        (["some text"], ["a"], "finite numbers"),
        ([[1, 0, 0]], ["a"], "same fit"),
        ([[1, 0]], ["a", "b"], "2 entries for 1"),
        ([[1, 0]], "a", "one entry per document"),
        ([[1, 0]], ["c"], "No query shares"),
    ],
)
def test_mistakes_are_named(queries, labels, message):
    with pytest.raises(pt.InputError, match=message):
        precision_recall(queries, DOCUMENTS, labels, list("abab"))
