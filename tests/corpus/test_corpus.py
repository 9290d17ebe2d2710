import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import sparse

import ppl_topics as pt
from tests.corpus.samples import COUNTS, WORDS


@pytest.mark.parametrize(
    "convert",
    [
        np.array,
        np.ndarray.tolist,
        lambda counts: counts.astype(np.float16),
        lambda counts: counts.astype(np.uint8),
        sparse.csr_matrix,
        sparse.csc_array,
        sparse.coo_array,
        sparse.lil_array,
        sparse.dok_array,
        pd.DataFrame,
        lambda counts: pd.DataFrame(counts).astype("Int64"),
        lambda counts: pd.DataFrame.sparse.from_spmatrix(sparse.csr_array(counts.astype(float))),
    ],
)
def test_every_matrix_type_gives_the_same_canonical_counts(convert):
    corpus = pt.Corpus(convert(COUNTS))
    assert isinstance(corpus.counts, sparse.csr_array)
    assert corpus.counts.dtype == np.int32
    assert corpus.counts.toarray().tolist() == COUNTS.tolist()
    assert corpus.counts.nnz == 4
    assert corpus.vocabulary == ("0", "1", "2", "3")
    assert corpus.lengths.tolist() == [3, 0, 8]


def test_the_callers_data_is_neither_changed_nor_shared():
    data, indices = np.array([2, 0, 1, 4], np.int32), np.array([2, 1, 0, 2], np.int32)
    untidy = sparse.csr_array((data, indices, np.array([0, 4], np.int32)), shape=(1, 3))
    frame = pd.DataFrame({"year": [1990]})
    corpus = pt.Corpus(untidy, metadata=frame)
    assert untidy.data.tolist() == [2, 0, 1, 4]
    untidy.data[:] = 9
    frame.loc[0, "year"] = 0
    assert (corpus.counts.indices.tolist(), corpus.counts.data.tolist()) == ([0, 2], [1, 6])
    assert corpus.metadata["year"].tolist() == [1990]


def test_repeated_entries_of_a_narrow_type_do_not_overflow():
    repeated = sparse.coo_array((np.array([200, 200], np.uint8), ([0, 0], [0, 0])))
    assert pt.Corpus(repeated).lengths.tolist() == [400]


def test_a_frame_supplies_words_and_ids_and_metadata_is_aligned_by_id():
    frame = pd.DataFrame(COUNTS, index=["a", "b", "c"], columns=WORDS)
    corpus = pt.Corpus(frame, metadata=pd.DataFrame({"n": [3, 1, 2]}, index=["c", "a", "b"]))
    assert corpus.vocabulary == WORDS
    assert corpus.metadata["n"].to_dict() == {"a": 1, "b": 2, "c": 3}


def test_words_and_ids_become_storable():
    corpus = pt.Corpus([[1, 1]], ["a\0b", "c\ud800"], ids=["x\udfff"])
    assert corpus.vocabulary == ("a\ufffdb", "c\ufffd")
    assert list(corpus.ids) == ["x\ufffd"]


@pytest.mark.parametrize(
    ("counts", "options", "cause"),
    [
        ([[1, -1]], {}, "negative, but document 0, word 1"),
        (sparse.coo_array(([2, -1], ([0, 0], [0, 0]))), {}, "negative"),
        ([[0.5, 1]], {}, "tf-idf"),
        ([[np.nan, 1]], {}, "NaN"),
        ([[np.inf, 1]], {}, "infinite"),
        ([[2**32 + 1]], {}, "largest count"),
        ([[9_000_000, 9_000_000]], {}, "longest document"),
        (np.full((300, 1), 10**7), {}, "number of tokens"),
        (sparse.coo_array((10**12, 3)), {}, "number of documents"),
        (np.zeros((0, 3)), {}, "empty"),
        (np.zeros((3, 0)), {}, "no words"),
        ([1, 2], {}, "documents x words"),
        (["some text"], {}, "read_corpus"),
        (sparse.csr_array(([1], [7], [0, 1]), shape=(1, 2)), {}, "damaged"),
        ([[1, 1]], {"vocabulary": ["a", "a"]}, "duplicate words"),
        ([[1, 1]], {"vocabulary": ["a"]}, "1 words but the counts have 2"),
        ([[1, 1]], {"vocabulary": ["a", np.nan]}, "keep_default_na"),
        ([[1, 1]], {"vocabulary": {"a", "b"}}, "column order"),
        ([[1, 1]], {"ids": ["a", "b"]}, "2 ids for 1"),
        ([[1, 1]], {"metadata": {"year": [1, 2]}}, "2 rows for 1"),
    ],
)
def test_bad_input_is_refused_with_its_cause(counts, options, cause):
    with pytest.raises(pt.InputError, match=cause):
        pt.Corpus(counts, **options)


def test_split_partitions_documents_with_their_metadata():
    corpus = pt.Corpus(np.arange(1, 51)[:, None], metadata={"length": range(1, 51)})
    train, test = corpus.split(0.2, seed=3)
    assert (len(train), len(test)) == (40, 10)
    assert sorted([*train.ids, *test.ids]) == list(range(50))
    assert test.metadata["length"].tolist() == test.lengths.tolist()
    assert test.ids.equals(corpus.split(0.2, seed=3)[1].ids)
    assert not test.ids.equals(corpus.split(0.2, seed=4)[1].ids)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(
    arrays(int, array_shapes(min_dims=2, max_dims=2), elements=st.integers(0, 30)),
    st.floats(0.01, 0.99),
)
def test_split_tokens_conserves_counts_and_holds_out_the_fraction(counts, fraction):
    observed, scored = pt.Corpus(counts).split_tokens(fraction, seed=1)
    assert ((observed.counts + scored.counts).toarray() == counts).all()
    assert (abs(scored.lengths - fraction * counts.sum(axis=1)) <= 1).all()


def test_split_tokens_favours_no_word_even_in_short_documents():
    _, scored = pt.Corpus(np.ones((4000, 2))).split_tokens(0.2, seed=0)
    np.testing.assert_allclose(scored.counts.mean(axis=0), 0.2, atol=0.025)


@pytest.mark.parametrize("fraction", [0, 1, 20, np.nan, "0.2"])
def test_a_fraction_must_be_between_0_and_1(fraction):
    with pytest.raises(pt.InputError, match="between 0 and 1"):
        pt.Corpus(COUNTS).split(fraction)


def test_take_accepts_positions_masks_and_slices():
    corpus = pt.Corpus(COUNTS, ids=["a", "b", "c"])
    assert list(corpus.take([2, 0, 0]).ids) == ["c", "a", "a"]
    assert list(corpus.take(corpus.lengths > 0).ids) == ["a", "c"]
    assert corpus.take(slice(1, 2)).lengths.tolist() == [0]
    with pytest.raises(pt.InputError, match="row numbers"):
        corpus.take([3])


def test_log_counts_is_applied_once():
    logged = pt.Corpus([[0, 1, 3, 4, 11, 12]]).log_counts()
    assert logged.counts.toarray().tolist() == [[0, 1, 1, 2, 2, 3]]
    with pytest.raises(pt.InputError, match="already"):
        logged.log_counts()


def test_the_bundled_corpus():
    corpus = pt.datasets.state_of_the_union()
    assert corpus.counts.shape == (4187, 2000)
    assert list(corpus.metadata) == ["year", "president", "party"]
    assert corpus.metadata["year"].min() == 1934
    assert corpus.lengths.min() > 0
    assert {"tax", "war", "schools"} <= set(corpus.vocabulary)
    uncut = pt.datasets.state_of_the_union(min_words=1)
    assert len(uncut) == 8513
    assert list(uncut.take(uncut.ids.isin(corpus.ids)).texts) == list(corpus.texts)


def test_reading_does_not_import_jax():
    program = "import sys, ppl_topics.corpus; sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
