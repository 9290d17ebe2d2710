import unicodedata

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ppl_topics as pt
from ppl_topics.corpus import TextSettings, match_vocabulary
from ppl_topics.corpus.matching import as_word
from tests.corpus.samples import TEXTS, bags


def matched_to(train, documents):
    settings = train.text_settings and TextSettings.from_dict(train.text_settings.to_dict())
    return match_vocabulary(documents, train.vocabulary, settings)


def test_counts_are_matched_by_word_and_not_by_column():
    new = pt.Corpus([[1, 2, 4], [0, 0, 7]], ["pear", "apple", "kiwi"], ids=["x", "y"])
    matched = match_vocabulary(new, ("apple", "fig", "pear"), None)
    assert matched.counts.toarray().tolist() == [[2, 0, 1], [0, 0, 0]]
    assert matched.unknown_tokens.tolist() == [4, 7]
    assert list(matched.ids) == ["x", "y"]


def test_empty_and_unknown_texts_keep_their_rows():
    new = pd.Series(["The CATS purr", None, "zebra", ""], index=list("dcba"))
    matched = matched_to(pt.read_corpus(TEXTS), new)
    assert bags(matched) == [{"cats": 1}, {}, {}, {}]
    assert matched.unknown_tokens.tolist() == [1, 0, 1, 0]
    assert list(matched.ids) == list("dcba")


def test_one_string_is_one_document_unless_it_names_a_file():
    train = pt.read_corpus(TEXTS)
    assert bags(matched_to(train, "strong coffee.")) == [{"strong": 1, "coffee": 1}]
    assert bags(matched_to(train, "")) == [{}]
    with pytest.raises(pt.InputError, match="read_corpus"):
        matched_to(train, "new.csv")


def test_known_words_are_not_lost_to_the_new_corpus_own_pruning():
    new = pt.read_corpus(["cats zebra", "mice zebra"], min_df=2)
    assert bags(matched_to(pt.read_corpus(TEXTS), new)) == [{"cats": 1}, {"mice": 1}]


def test_a_token_split_is_never_recounted_from_whole_texts():
    observed, _ = pt.read_corpus(["cats " * 10]).split_tokens(0.3)
    assert bags(matched_to(pt.read_corpus(TEXTS), observed)) == [{"cats": 7}]


def test_a_logged_fit_logs_new_documents_exactly_once():
    train = pt.Corpus([[12, 1]], ["cats", "mice"]).log_counts()
    raw = pt.Corpus([[12]], ["cats"])
    text = pt.read_corpus(["cats " * 12])
    for new in (raw, raw.log_counts(), text, text.log_counts(), ["cats " * 12]):
        once = matched_to(train, new)
        assert bags(once) == bags(matched_to(train, once)) == [{"cats": 3}]


def test_text_meets_a_fit_to_counts_whatever_its_spelling():
    vocabulary = ("Paris", unicodedata.normalize("NFD", "café"), "the")
    matched = match_vocabulary(pt.read_corpus(["the PARIS café"]), vocabulary, None)
    assert matched.counts.toarray().tolist() == [[1, 1, 1]]


def test_a_saved_fit_needs_its_tokenizer_again():
    def split(text):
        return text.split("|")

    train = pt.read_corpus(["new york|rome"], tokenizer=split)
    with pytest.raises(pt.InputError, match="tokenizer="):
        matched_to(train, ["new york"])
    for new in (pt.read_corpus(["oslo|new york"], tokenizer=split), [["new york"]]):
        assert bags(matched_to(train, new)) == [{"new york": 1}]


def test_numbered_columns_never_meet_words_by_accident():
    with pytest.raises(pt.InputError, match="vocabulary="):
        match_vocabulary(pt.Corpus([[1, 2]]), ("1", "apple"), None)
    with pytest.raises(pt.InputError, match="only by column number"):
        match_vocabulary(["apple"], ("0", "1"), None)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.lists(st.sampled_from(["cats", "chase", "the", "zebra"])), min_size=1))
def test_a_documents_counts_do_not_depend_on_the_others(documents):
    train = pt.read_corpus(TEXTS, ngrams=2)
    texts = list(map(" ".join, documents))
    assert bags(matched_to(train, texts)) == [bags(matched_to(train, text))[0] for text in texts]


def test_a_keyword_is_read_as_the_text_was():
    corpus = pt.read_corpus(["State of the Union dues"], ngrams=2)
    asked = ["UNION", " state of the union", "the", "union state", ""]
    found = [as_word(text, corpus.vocabulary, corpus.text_settings) for text in asked]
    assert found == ["union", "state union", None, None, None]
    assert as_word("nasa", ["NASA", "orbit"], None) == "NASA"


def test_columns_without_words_must_be_the_fits():
    for width in (2, 4):
        with pytest.raises(pt.InputError, match=f"{width} columns.*not fit_transform"):
            match_vocabulary([[1] * width], ("0", "1", "2"), None)
        with pytest.warns(pt.TopicsWarning, match="matched by number"):
            match_vocabulary(pt.Corpus([[1] * width]), ("0", "1", "2"), None)
    pruned = ("0", "2")
    assert bags(match_vocabulary([[1, 2, 3, 4]], pruned, None)) == [{"0": 1, "2": 3}]
    with pytest.raises(pt.InputError, match="2 columns"):
        match_vocabulary([[1, 3]], pruned, None)
