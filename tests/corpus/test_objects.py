import copy
import json
import pickle
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

import ppl_topics as pt
from ppl_topics.corpus import TextSettings, match_vocabulary
from ppl_topics.corpus.matching import as_word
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


class Shortening(CountVectorizer):
    def build_analyzer(self):
        return lambda text: [word[:3] for word in super(Shortening, self).build_analyzer()(text)]


AWKWARD = [*TEXTS, "In 1990. İzmir hy\xadphen cafe\u0301 हिन्दी O'Brien 𝐍𝐞𝐰𝐬"]


@pytest.mark.parametrize(
    "vectorizer",
    [
        CountVectorizer(),
        CountVectorizer(ngram_range=(2, 3), stop_words="english", lowercase=False),
        CountVectorizer(strip_accents="ascii", binary=True, ngram_range=(1, 2)),
        CountVectorizer(analyzer="char_wb", ngram_range=(2, 12)),
        CountVectorizer(vocabulary=["Cats", "mice", "café"]),
        CountVectorizer(analyzer=str.split, binary=True),
        Shortening(),
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:Upper case")
def test_new_text_gets_exactly_a_vectorizers_counts(vectorizer):
    counts = vectorizer.fit_transform(AWKWARD)
    corpus = pt.read_corpus(counts, vocabulary=vectorizer)
    assert corpus.vocabulary == tuple(vectorizer.get_feature_names_out())
    assert pt.Corpus(counts, vectorizer).text_settings == corpus.text_settings
    new = [text * 2 for text in AWKWARD]
    again, settings = pt.read_corpus(new, vocabulary=vectorizer), corpus.text_settings
    saved = TextSettings.from_dict(json.loads(json.dumps(settings.to_dict())))
    for found in (
        again,
        match_vocabulary(new, corpus.vocabulary, copy.deepcopy(settings)),
        match_vocabulary(again if saved.custom_tokenizer else new, corpus.vocabulary, saved),
    ):
        assert found.counts.toarray().tolist() == vectorizer.transform(new).toarray().tolist()


@pytest.mark.parametrize("options", [{"binary": True}, {"analyzer": str.split, "binary": True}])
def test_a_vectorizers_settings_can_be_pickled(options):
    corpus = pt.read_corpus(TEXTS, vocabulary=CountVectorizer(**options).fit(TEXTS))
    restored = pickle.loads(pickle.dumps(corpus.text_settings))
    assert as_word(" cats", corpus.vocabulary, restored) == "cats"
    assert bags(match_vocabulary(["cats cats"], corpus.vocabulary, restored)) == [{"cats": 1}]


def test_a_binary_vectorizer_serves_a_fit_of_the_first_release():
    vectorizer = CountVectorizer(binary=True).fit(TEXTS)
    old = TextSettings.from_dict({"lowercase": False, "custom_tokenizer": True})
    new = pt.read_corpus(["Cats cats"], vocabulary=vectorizer)
    assert bags(match_vocabulary(new, new.vocabulary, old)) == [{"cats": 1}]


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
