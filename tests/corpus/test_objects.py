from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

import ppl_topics as pt
from ppl_topics.corpus import match_vocabulary
from tests.corpus.samples import BAGS, COUNT_BAGS, COUNTS, TEXTS, WORDS, bags


@pytest.mark.parametrize(
    "convert",
    [
        tuple,
        iter,
        np.array,
        pd.Series,
        lambda texts: pd.DataFrame({"said": texts, "n": [1.5, 2.5, 3.5]}),
        lambda texts: [{"text": text} for text in texts],
        lambda texts: dict(zip("abc", texts, strict=True)),
    ],
)
def test_texts(convert):
    assert bags(pt.read_corpus(convert(TEXTS))) == BAGS


def test_a_frame_keeps_its_index_types_and_missing_rows():
    frame = pd.DataFrame({"text": ["rain", None, np.nan], "code": ["1", "2", "3"]}, [7, 5, 6])
    before = frame.copy()
    corpus = pt.read_corpus(frame)
    assert bags(corpus) == [{"rain": 1}, {}, {}]
    assert corpus.metadata["code"].to_dict() == {7: "1", 5: "2", 6: "3"}
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize("convert", [list, lambda tokens: pd.DataFrame({"tokens": tokens})])
def test_tokens_are_taken_as_they_are(convert):
    tokens = [["The", "a", "New York", "a"], [], ["1"]]
    assert bags(pt.read_corpus(convert(tokens))) == [
        {"The": 1, "a": 2, "New York": 1},
        {},
        {"1": 1},
    ]


@pytest.mark.parametrize(
    ("source", "vocabulary"),
    [
        (COUNTS.tolist(), WORDS),
        (sparse.csr_matrix(COUNTS.T), WORDS),
        (pd.DataFrame(COUNTS, columns=WORDS), None),
        (list(map(Counter, COUNT_BAGS)), None),
        ([[(0, 1), (3, 2.0)], [], [(2, 5), (1, 3)]], dict(enumerate(WORDS))),
        (pd.DataFrame(COUNTS), WORDS),
    ],
    ids=["lists", "transposed", "wide", "counters", "gensim", "numbered"],
)
def test_counts(source, vocabulary):
    assert bags(pt.read_corpus(source, vocabulary=vocabulary)) == COUNT_BAGS


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"ngram_range": (1, 2), "stop_words": "english"},
        {"strip_accents": "ascii"},
        {"binary": True},
    ],
)
def test_a_vectorizer_also_counts_new_text(options):
    vectorizer = CountVectorizer(**options)
    counts = vectorizer.fit_transform([*TEXTS, "in 1990"])
    corpus = pt.read_corpus(counts, vocabulary=vectorizer)
    assert corpus.vocabulary == tuple(vectorizer.get_feature_names_out())
    new = ["Then CATS chase the mice, cats in a café in 1990"]
    expected = vectorizer.transform(new).toarray().tolist()
    matched = match_vocabulary(new, corpus.vocabulary, corpus.text_settings)
    assert matched.counts.toarray().tolist() == expected
    assert pt.read_corpus(new, vocabulary=vectorizer).counts.toarray().tolist() == expected


def test_text_can_be_counted_over_a_given_vocabulary():
    corpus = pt.read_corpus(TEXTS, vocabulary=["then", "cats", "zebra"])
    assert corpus.counts.toarray().tolist() == [[1, 2, 0], [0, 0, 0], [0, 0, 0]]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ([], "empty"),
        (["", None], "no words"),
        (7, "Cannot read documents from a int"),
        ([["rain"], "snow fog"], "lists of words"),
        (TfidfVectorizer().fit_transform(TEXTS), "tf-idf"),
        ([[(-1, 2)]], "Word numbers"),
    ],
)
def test_unusable_objects(source, cause):
    with pytest.raises(pt.InputError, match=cause):
        pt.read_corpus(source)
