import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ppl_topics as pt
from ppl_topics.evaluation import unigram_score
from tests.planted import found_order, planted

FEW = 12


@pytest.fixture(scope="module")
def new():
    unseen = planted(300, seed=1)
    long = unseen.corpus.lengths > 10
    return unseen._replace(corpus=unseen.corpus.take(long), proportions=unseen.proportions[long])


@pytest.fixture(scope="module")
def whole(planted_fit, new):
    return (
        planted_fit.transform(new.corpus, sweeps=FEW),
        planted_fit.predict_words(new.corpus, sweeps=FEW),
    )


def test_proportions_are_near_the_truth(planted_fit, new):
    found = planted_fit.transform(new.corpus)
    assert found.index.equals(new.corpus.ids)
    assert found.columns.equals(planted_fit.topics().index)
    np.testing.assert_allclose(found.sum(axis=1), 1)
    assert (
        np.abs(found.to_numpy()[:, found_order(planted_fit, new)] - new.proportions).mean() < 0.05
    )


@settings(max_examples=10)
@given(st.lists(st.integers(0, 199), min_size=1, max_size=150))
def test_a_result_does_not_depend_on_position_or_company(planted_fit, new, whole, rows):
    some = new.corpus.take(rows)
    pd.testing.assert_frame_equal(
        planted_fit.transform(some, sweeps=FEW), whole[0].iloc[rows], check_exact=True
    )
    np.testing.assert_allclose(
        planted_fit.predict_words(some, sweeps=FEW), whole[1][rows], rtol=1e-6
    )


def test_documents_are_matched_by_word(planted_fit, new, whole):
    frame = pd.DataFrame(new.corpus.counts.toarray(), new.corpus.ids, new.corpus.vocabulary)
    shuffled = pt.Corpus(frame.assign(unheard=3).iloc[:, ::-1])
    pd.testing.assert_frame_equal(planted_fit.transform(shuffled, sweeps=FEW), whole[0])


def test_empty_and_unknown_documents_keep_their_rows_and_are_reported(planted_fit):
    corpus = pt.Corpus(np.array([[0, 0], [5, 0], [0, 2]]), ["a0", "zebra"], ids=["x", "y", "z"])
    with pytest.warns(pt.TopicsWarning) as caught:
        found = planted_fit.transform(corpus)
    messages = " ".join(str(warning.message) for warning in caught)
    assert "empty (ids 'x')" in messages
    assert "all unknown words (ids 'z')" in messages
    assert found.index.tolist() == ["x", "y", "z"]
    np.testing.assert_allclose(found.loc[["x", "z"]], 0.25, atol=0.15)
    assert found.loc["y"].max() > 0.45


def test_the_score_is_the_completion_perplexity(planted_fit, truth, new):
    observed, scored = new.corpus.split_tokens(0.2, seed=0)
    predicted, score = planted_fit.predict_words(observed), planted_fit.score(observed, scored)
    np.testing.assert_allclose(predicted.sum(1), 1)
    log_prob = (scored.counts.toarray() * np.log(predicted)).sum(1)
    np.testing.assert_allclose(score.per_document["log_prob"], log_prob)
    np.testing.assert_array_equal(score.per_document["tokens"], scored.lengths)
    assert score.perplexity == pytest.approx(np.exp(-log_prob.sum() / scored.lengths.sum()))

    ideal = (scored.counts.toarray() * np.log(new.proportions @ new.topic_word)).sum()
    assert score.perplexity == pytest.approx(np.exp(-ideal / scored.lengths.sum()), rel=0.07)
    assert unigram_score(truth.corpus, observed, scored).perplexity == pytest.approx(23.5, abs=0.6)


def test_parts_of_different_documents_are_refused(planted_fit, new):
    first, second = new.corpus.take([0, 1]), new.corpus.take([1, 0])
    with pytest.raises(pt.InputError, match="different ids"):
        planted_fit.score(first, second)
    with pytest.raises(pt.InputError, match="2 observed documents and 1 scored"):
        planted_fit.score(first, first.take([0]))
    with pytest.raises(pt.InputError, match="nothing to score"):
        planted_fit.score(first, pt.Corpus(np.ones((2, 1)), ["zebra"], ids=first.ids))


def test_a_topic_is_averaged_over_close_chains_but_predictions_pool_all(planted_fit, new, whole):
    def edited(close_to):
        idata = planted_fit.idata.copy(deep=True)
        idata["posterior"]["topic_word"].values[2] = 1 / 24
        idata["alignment"]["close"].values[2] = close_to
        return pt.Fit(idata)

    apart, mixed = edited(close_to=False), edited(close_to=True)
    means = planted_fit.idata["posterior"]["topic_word"][:2].mean(["chain", "draw"])
    np.testing.assert_allclose(apart.word_probabilities(), means, rtol=1e-4)
    assert apart.topics()["chains"].tolist() == [2] * 4

    def distance(fit):
        return (fit.transform(new.corpus, sweeps=FEW) - whole[0]).abs().to_numpy().mean()

    assert distance(apart) < distance(mixed) / 3
    assert np.abs(apart.predict_words(new.corpus, sweeps=FEW) - whole[1]).sum(1).mean() > 0.1


def test_scoring_the_training_documents_is_not_silent(planted_fit, truth):
    seen = truth.corpus.take(np.flatnonzero(truth.corpus.lengths > 10)[:7])
    with pytest.warns(pt.TopicsWarning, match="7 of the test documents were in the training set"):
        planted_fit.score(*seen.split_tokens(0.2), sweeps=FEW)
