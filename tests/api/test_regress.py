import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import expit, softmax

import ppl_topics as pt
from ppl_topics.evaluation.effects.unmixing import word_scores
from ppl_topics.evaluation.effects.word_noise import WordNoise
from tests import known
from tests.by_hand import copied
from tests.known import TOPIC_WORD, TOPICS, VOCABULARY, lda_corpus, lda_fit

FIT, ENDS = lda_fit(draws=2), ["mean", "lower", "upper"]


def survey(documents=400, seed=0, lengths=8, urn=None):
    """Age goes with topic 0. Also the true proportions, which are logistic-normal."""
    rng = np.random.default_rng(seed)
    age = rng.normal(size=documents)
    own = softmax(rng.normal(np.outer(age, [0.7, 0, 0, 0]), 1.2), axis=1)
    words = own @ TOPIC_WORD
    if urn:
        words = rng.gamma(urn * words + 1e-9) + 1e-300
    counts = rng.multinomial(lengths, words / words.sum(1, keepdims=True))
    index = 2 * own[:, 0] - own[:, 1] + 0.5 * age
    frame = pd.DataFrame({"age": age, "rating": rng.normal(index, 0.5)})
    frame["vote"] = np.where(rng.random(documents) < expit(index), "yes", "no")
    return pt.Corpus(counts, VOCABULARY, frame), own


@pytest.fixture(scope="module")
def corpus():
    return survey()[0]


@pytest.mark.parametrize("urn", [None, 15])
@pytest.mark.parametrize(("outcome", "family"), [("rating", "gaussian"), ("vote", "bernoulli")])
def test_slopes_have_the_true_size_in_short_documents(outcome, family, urn):
    """The 20 writers only make the jackknife short."""
    lengths = np.random.default_rng(1).integers(1, 16, 30_000)
    corpus = survey(len(lengths), lengths=lengths, urn=urn)[0]
    options = {"controls": "age", "family": family, "cluster": np.arange(len(corpus)) % 20}
    table = FIT.regress(outcome, corpus, topics=[0, 1], **options).table
    assert table.index.tolist() == ["topic_0", "topic_1", "Intercept", "age"]
    assert (abs(table["mean"] - [2, -1, 0, 0.5]) < table.eval("upper - lower")).all()
    assert table.loc["topic_0", "mean"] == pytest.approx(2, rel=0.1)


def test_intervals_for_these_documents_hold_the_slopes_of_their_true_proportions():
    covered = []
    for seed in range(20):
        corpus, own = survey(seed=seed, lengths=15)
        design = np.c_[own[:, :3], np.ones(len(own))]
        truth = np.linalg.lstsq(design, corpus.metadata["rating"])[0]
        table = FIT.regress("rating", corpus, topics=[0, 1, 2], scope="documents").table
        covered.append((table["lower"] < truth) & (truth < table["upper"]))
    assert np.mean(covered) == pytest.approx(0.9, abs=0.1)


@pytest.mark.parametrize("urn", [None, 10])
def test_the_words_noise_is_estimated_even_if_they_come_in_bursts(urn):
    corpus, own = lda_corpus(20_000, lengths=12, urn=urn)
    scores = word_scores(TOPIC_WORD, own.mean(0))
    noise = WordNoise(sparse.csr_array(corpus.counts), scores, TOPIC_WORD)
    errors = (noise.frequencies @ scores - own)[noise.has_pairs]
    expected = errors.T @ errors
    np.testing.assert_allclose(
        np.diag(noise.total(scores, np.ones(len(own)))), np.diag(expected), rtol=0.06
    )


def test_an_interval_reaches_the_slope_under_the_draws_if_the_half_samples_give_another():
    """Documents differ in a contrast of words that is no topic, and the halves have learned it."""
    corpus, own = survey(2000, lengths=15)
    signs = np.where(np.arange(len(VOCABULARY)) % 2, 1.0, -1.0)
    tilts = 1 + 0.9 * np.random.default_rng(1).choice([-1, 1], (len(own), 1)) * signs
    words = own @ TOPIC_WORD * tilts
    counts = np.random.default_rng(2).multinomial(15, words / words.sum(1, keepdims=True))
    corpus, leaning = pt.Corpus(counts, VOCABULARY, corpus.metadata), TOPIC_WORD.copy()
    leaning[0] *= (1 + 0.95 * signs) / (leaning[0] @ (1 + 0.95 * signs))
    fits = FIT, known.with_halves(FIT, np.array([leaning] * 8))
    drawn, halved = (x.regress("rating", corpus, topics=0).table.loc["topic_0"] for x in fits)
    assert not drawn["lower"] < halved["mean"] < drawn["upper"]
    assert halved["lower"] < drawn["mean"] < halved["upper"]


@given(st.floats(1e-3, 1e3), st.floats(-1e6, 1e6))
def test_units_change_only_their_own_coefficients(corpus, scale, shift):
    frame = corpus.metadata.assign(other=lambda x: scale * (x["age"] + shift))
    both, writers = pt.Corpus(corpus.counts, VOCABULARY, frame), np.arange(len(corpus)) % 4
    plain, changed = (
        FIT.regress("rating", both, topics=0, controls=name, cluster=writers).table[ENDS]
        for name in ("age", "other")
    )
    np.testing.assert_allclose(changed.iloc[[0, 2]].T * [1, scale], plain.iloc[[0, 2]].T, rtol=1e-5)


def test_a_missing_outcome_and_a_weight_of_zero_leave_a_document_out(corpus):
    gaps, rest = corpus.metadata["rating"].mask(np.arange(400) < 7), corpus.take(slice(7, None))
    found, expected = FIT.regress(gaps, corpus), FIT.regress("rating", rest).table
    assert "7 documents have no rating" in " ".join(found.notes)
    pd.testing.assert_frame_equal(found.table, expected)
    pd.testing.assert_frame_equal(
        FIT.regress("rating", corpus, weights=gaps.notna()).table, expected
    )


def test_the_result_says_what_a_slope_means_and_is_drawn(corpus):
    fit = copied(FIT)
    fit.name_topics({1: "$jobs$"})
    found = fit.regress("vote", corpus, topics=["$jobs$", 2], family="bernoulli")
    assert type(found) is type(fit.effects("age", corpus))
    assert "log odds that vote is yes" in found.notes[0]
    assert "at the expense of topics 0, 3" in found.notes[0]
    assert found.table["name"].tolist() == ["$jobs$", "", ""]
    assert "$jobs$" in repr(found)
    gap = found.combine([1, -1, 0])["mean"].item()
    assert gap == pytest.approx(-np.diff(found.table["mean"])[0])
    (ax,) = pt.reporting.plot_effects(found, topics=[2, 1]).axes
    np.testing.assert_allclose(ax.lines[1].get_xdata(), found.table["mean"].iloc[[1, 0]] / 10)
    assert len(FIT.regress("rating", corpus).table) == TOPICS


def test_an_outcome_that_belongs_to_a_writer_is_clustered(corpus):
    writer = np.arange(400) % 16
    frame = pd.DataFrame({"writer": writer, "won": writer % 2 == 0, "stars": writer % 4})
    assert FIT.regress("won", pt.Corpus(corpus.counts, VOCABULARY, frame)).cluster == "writer"


def test_without_noise_it_is_least_squares():
    fit, corpus = known.rsm_fit(), known.rsm_corpus(100)
    outcome = np.random.default_rng(0).normal(size=100)
    design = np.c_[fit.transform(corpus), np.ones(100)]
    table = fit.regress(outcome, corpus, topics=range(TOPICS)).table
    np.testing.assert_allclose(table["mean"], np.linalg.lstsq(design, outcome)[0], rtol=1e-3)


def test_bad_input_is_refused(corpus):
    def regress(outcome="rating", **options):
        return FIT.regress(outcome, corpus, **options)

    old = corpus.metadata["age"] > 0
    for call, message in [
        (lambda: regress("ratng"), "did you mean 'rating'"),
        (lambda: regress(np.ones(400)), "fewer than two values"),
        (lambda: regress(list("abcd") * 100), "numbers or two labels"),
        (lambda: regress(np.r_[np.inf, 1:400]), "finite"),
        (lambda: regress(family="bernoulli"), "must hold two values"),
        (lambda: regress(family="poisson"), "Unknown family"),
        (lambda: regress(topics=range(4)), "leave out at least one"),
        (lambda: regress(topics=[0, 0]), "different ids from 0 to 3"),
        (lambda: regress(topics="jobs"), "jobs"),
        (lambda: regress(controls="rating"), "cannot also be a control"),
        (lambda: regress(weights="age"), "negative"),
        (lambda: regress(cluster=np.ones(400)), "too few"),
        (lambda: regress(old.rename("old"), controls="age", family="bernoulli"), "perfectly"),
        (lambda: regress(topics=0).curve("age"), "not for a regression"),
    ]:
        with pytest.raises(pt.InputError, match=message):
            call()
