import arviz
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import ppl_topics as pt
from ppl_topics.evaluation.checks.predictive import outlying
from ppl_topics.evaluation.checks.text_statistics import Summariser
from tests import known
from tests.known import TOPIC_WORD, lda_corpus, lda_fit, rsm_corpus, rsm_fit


def flagged(check):
    return set(check.summary.index[check.summary["flagged"]])


@pytest.mark.parametrize("seed", range(3))
def test_a_bursty_corpus_is_flagged_and_a_simulated_one_is_not(seed):
    plain = lda_fit(lda_corpus(seed=seed)[0]).check(replicates=40)
    assert not flagged(plain)
    assert not plain.topics["flagged"].any()
    bursty = lda_fit(lda_corpus(seed=seed, urn=100)[0]).check(replicates=40)
    assert {"burstiness", "distinct_words"} <= flagged(bursty)
    assert bursty.summary.at["burstiness", "observed"] > bursty.summary.at["burstiness", "upper"]
    assert "misses distinct_words" in bursty.conclusion


def test_a_replicated_softmax_reproduces_its_own_documents_but_not_another_models():
    assert not flagged(rsm_fit(rsm_corpus()).check(replicates=32))
    check = rsm_fit().check(lda_corpus()[0], replicates=32)
    assert {"co_occurrence", "frequency_error"} <= flagged(check)
    assert not check.summary.loc["mean_length", "applies"]
    assert check.summary.loc["mean_length", "observed"] == 40
    assert "takes the lengths as given" in check.notes[0]
    assert "point estimate" in check.notes[-1]


def test_the_wrong_words_are_flagged_though_their_spectrum_is_right():
    check = lda_fit(lda_corpus()[0], TOPIC_WORD[:, ::-1]).check(replicates=40)
    assert "frequency_error" in flagged(check)
    assert not {"word_entropy", "burstiness"} & flagged(check)


def test_a_topic_that_merges_two_others_is_the_one_flagged():
    blocks, rng = np.kron(np.eye(5), np.full(12, 1 / 12)), np.random.default_rng(0)
    blocks[3:] = 0
    blocks[3, 36:41], blocks[4, 41:46] = 0.2, 0.2
    intensity = rng.gamma(known.ALPHA, size=(800, 4)) + 1e-12
    half = rng.random((800, 1)) < 0.5
    shares = np.hstack([intensity[:, :3], intensity[:, 3:] * half, intensity[:, 3:] * ~half])
    counts = rng.multinomial(40, shares / shares.sum(1, keepdims=True) @ blocks)
    fit = lda_fit(pt.Corpus(counts, known.VOCABULARY), np.vstack([blocks[:3], blocks[3:].mean(0)]))
    fit.name_topics({3: "<b>merged</b>"})
    table = fit.check(replicates=30).topics
    assert table.loc[table["flagged"], "name"].to_dict() == {3: "<b>merged</b>"}


def test_a_pruned_vocabulary_raises_no_alarm_and_a_whole_one_is_checked():
    """The fit has the topics' exact posterior, given the topic of each document."""
    rng, words = np.random.default_rng(0), np.array([f"w{i}" for i in range(4000)])
    topics = rng.dirichlet(np.full(len(words), 0.05), known.TOPICS)
    counts = rng.multinomial(40, np.tile(topics, (50, 1)))

    def checked(kept, smoothing):
        by_topic = counts[:, kept].reshape(50, known.TOPICS, -1).sum(0)
        draws = [[rng.dirichlet(own + smoothing) for own in by_topic] for _ in range(10)]
        chains = [{"topic_word": x, "topic_shape": np.full(known.TOPICS, 1e-3)} for x in draws]
        corpus = pt.Corpus(counts[:, kept], words[kept])
        return known.known_fit(known.LDA, chains, corpus, draws=1).check(replicates=40)

    pruned = checked((counts > 0).sum(0) >= 2, 0.05)
    assert not flagged(pruned)
    assert "vocabulary may have been chosen" in " ".join(pruned.notes)
    assert not flagged(checked(slice(None), 0.05))
    assert "words_used" in flagged(checked(slice(None), 0.5))


@given(st.integers(0, 2**32 - 1), st.integers(1, 30))
def test_at_most_one_of_exchangeable_corpora_is_flagged_however_skewed(seed, size):
    values = np.random.default_rng(seed).lognormal(0, 2, (30, size))
    turns = [outlying(np.roll(values, i, axis=0), pd.RangeIndex(size)) for i in range(30)]
    assert np.any(turns, axis=1).sum() <= 1


def test_a_count_that_hardly_varies_hides_no_other_misfit():
    values = np.column_stack([np.random.default_rng(0).normal(size=101), np.full(101, 60)])
    values[0, 0], values[1, 1] = 6, 59
    assert outlying(values, pd.Index(["burstiness", "words_used"])).tolist() == [True, False]


def test_a_poisson_model_is_checked_on_its_lengths():
    rng, shape = np.random.default_rng(0), 8 * known.ALPHA
    counts = rng.poisson(rng.gamma(shape, 3, (300, known.TOPICS)) @ TOPIC_WORD)
    model = pt.models.pfa(known.TOPICS, scale=0.75)
    fit = known.known_fit(model, {"topic_word": TOPIC_WORD, "topic_shape": shape})
    assert not flagged(fit.check(pt.Corpus(counts, known.VOCABULARY), replicates=40))
    equal = lda_corpus(300, alpha=shape, lengths=48)[0]
    assert flagged(fit.check(equal, replicates=40)) == {"length_spread", "long_documents"}


def test_a_prior_check_notices_a_prior_that_rules_the_corpus_out():
    corpus = lda_corpus(60)[0]
    check = pt.prior_check(pt.models.lda(4, smoothing=50.0), corpus, replicates=30)
    assert {"word_entropy", "distinct_words"} <= flagged(check)
    assert check.topics.empty
    assert set(check.idata.children) == {"observed_data", "prior_predictive"}
    assert not flagged(lda_fit(corpus).check(prior=True, replicates=60))


@pytest.mark.parametrize(
    "model", [pt.models.dpfa((4, 3), prior="rbm"), pt.models.rsm((17, 2))], ids=["rbm", "rsm"]
)
def test_priors_that_need_annealing_are_checked_from_a_store(model, tmp_path):
    store = pt.store_corpus(lda_corpus(30, lengths=6)[0], tmp_path / "corpus.h5ad")
    check = pt.prior_check(model, store, replicates=10)
    applies = check.summary[check.summary["applies"]]
    assert np.isfinite(applies[["observed", "lower", "upper"]]).all(axis=None)
    assert "anneal" in check.notes[-1]


def test_statistics_are_stored_in_arviz_groups_and_saved(planted_fit, tmp_path):
    fit = pt.Fit(planted_fit.idata.copy())
    check = fit.check(replicates=12, store=True)
    assert "observed_data" not in planted_fit.idata.children
    assert check.summary["applies"].drop("words_used").all()
    assert check.summary.equals(fit.check(replicates=12).summary)
    fit.save(tmp_path / "fit.nc")
    saved = pt.load(tmp_path / "fit.nc").idata
    assert saved["posterior_predictive/repeats"].dims == ("chain", "draw", "times")
    assert saved["observed_data/burstiness"] == check.summary.at["burstiness", "observed"]
    assert len(arviz.summary(saved, group="posterior_predictive", var_names="burstiness")) == 1


def test_stored_groups_always_describe_the_same_documents():
    fit = lda_fit(lda_corpus(60)[0])
    fit.check(replicates=10, store=True)
    fit.check(prior=True, replicates=10, store=True)
    assert {"prior_predictive", "posterior_predictive"} <= set(fit.idata.children)
    assert "topic_npmi" in fit.idata["observed_data"]
    check = fit.check(replicates=10, sample=20, store=True)
    assert "prior_predictive" not in fit.idata.children
    assert "sample of 20 of the 60" in check.notes[-1]


@given(arrays(int, st.tuples(st.integers(1, 6), st.integers(1, 6)), elements=st.integers(0, 9)))
def test_statistics_are_finite_and_match_their_definitions(counts):
    counts[0, 0] += 1
    corpus, used = pt.Corpus(counts), counts > 0
    found = Summariser(corpus.lengths, counts.shape[1], None).of_words(corpus.counts)
    assert all(np.isfinite(value).all() for value in found.values())
    assert found["burstiness"] == pytest.approx((counts > 1).sum() / used.sum())
    assert found["distinct_words"] == pytest.approx(used.sum(1).mean())
    assert found["words_used"] == used.any(0).sum()
    assert abs(found["co_occurrence"]) <= 1


def test_checks_that_cannot_be_made_are_refused():
    corpus = lda_corpus(5)[0]
    for call, message in [
        (lambda: lda_fit().check(), "does not hold its training documents"),
        (lambda: lda_fit(corpus).check(replicates=3), "replicates"),
        (lambda: lda_fit().check(lda_corpus(5, lengths=0)[0]), "hold no word"),
        (lambda: pt.prior_check(lda_fit(), corpus), "Give a model"),
    ]:
        with pytest.raises(pt.InputError, match=message):
            call()
