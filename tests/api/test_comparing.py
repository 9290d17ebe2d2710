import json
import pickle

import arviz
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ppl_topics as pt
from ppl_topics.api import selecting
from ppl_topics.evaluation.prediction.comparison import rank
from ppl_topics.evaluation.prediction.held_out import Scores, leaked
from tests import known
from tests.known import TOPIC_WORD, VOCABULARY, lda_corpus, lda_fit, rsm_corpus, rsm_fit

BLURRED = 0.7 * TOPIC_WORD + 0.3 * TOPIC_WORD.mean(0)


@pytest.fixture(scope="module")
def train():
    return lda_corpus(seed=1)[0]


@pytest.fixture(scope="module")
def fits(train):
    return {"blurred": lda_fit(train, BLURRED), "rsm": rsm_fit(train), "lda": lda_fit(train)}


def scores_of(by_chain):
    by_chain = np.asarray(by_chain, float).reshape(len(by_chain), -1)
    nothing = np.zeros(len(by_chain))
    return Scores(by_chain.mean(1), by_chain, nothing > 0, nothing)


def ranking(**by_chain):
    tokens = pd.Series(np.full(len(next(iter(by_chain.values()))), 1000))
    return rank({name: scores_of(x) for name, x in by_chain.items()}, tokens, "completion")


@pytest.mark.parametrize("truth", ["lda", "rsm"])
def test_the_model_that_made_the_documents_wins(fits, truth):
    test = lda_corpus(250, seed=2)[0] if truth == "lda" else rsm_corpus(250, seed=2)
    observed, scored = test.split_tokens(0.3)
    table = pt.compare(fits, observed, scored, sweeps=40)
    assert isinstance(table, pd.DataFrame)
    assert table.index[0] == table.recommended == truth
    assert table["clearly_worse"].tolist() == [False, True, True]
    assert table.at[truth, "weight"] > 0.7
    assert table["leaked"].tolist() == [0, 0, 0]
    alone = fits[truth].score(observed, scored, sweeps=40)
    assert table.at[truth, "perplexity"] == pytest.approx(alone.perplexity)
    np.testing.assert_allclose(table.per_document[truth], alone.per_document["log_prob"])
    assert np.isnan(table.at["rsm", "chain_sd"])
    assert any("does not apply to rsm" in note for note in table.notes)


def test_whole_documents_are_scored_by_their_likelihood_over_all_chains():
    test, model = rsm_corpus(120, seed=3), pt.models.rsm(known.TOPICS)
    chains = [known.rsm_params(seed=0), known.rsm_params(seed=1)]
    fits = {"mixed": known.known_fit(model, chains, draws=1), "true": rsm_fit()}
    table = pt.compare(fits, test, measure="whole-document")
    assert table.index.tolist() == ["true", "mixed"]
    for name, fit in fits.items():
        np.testing.assert_allclose(table.per_document[name], fit.log_likelihood(test)["log_prob"])
    chains = table.per_chain.query("model == 'mixed'")["elpd"]
    assert chains.iloc[0] == pytest.approx(table.at["true", "elpd"])
    assert table.at["mixed", "chain_sd"] == pytest.approx(chains.std())
    assert table["leaked"].isna().all()
    assert "leaks were not checked" in table.notes[0]


@settings(max_examples=10)
@given(st.integers(0, 1000), st.floats(0, 1e4))
def test_errors_are_paired_and_weights_survive_long_documents(seed, offset):
    rng = np.random.default_rng(seed)
    shared, gap = -offset * rng.random(50), rng.normal(1, 0.5, 50)
    table = ranking(worse=shared - gap, better=shared)
    assert table.index.tolist() == ["better", "worse"]
    assert table.at["worse", "elpd_diff"] == pytest.approx(-gap.sum())
    assert table.at["worse", "dse"] == pytest.approx(gap.std() * np.sqrt(50))
    assert table.at["better", "elpd"] == pytest.approx(shared.sum())
    assert table["weight"].tolist() == pytest.approx([1, 0], abs=1e-4)


def test_stacking_shares_the_weight_between_models_that_suit_different_documents():
    suits = np.arange(200) < 150
    table = ranking(a=np.where(suits, -900, -950), b=np.where(suits, -950, -900))
    assert table["weight"].tolist() == pytest.approx([0.75, 0.25], abs=1e-3)


def test_a_gap_within_the_spread_of_the_chains_is_not_clear():
    base = np.random.default_rng(0).normal(-50, 5, (200, 1))
    assert ranking(a=base, b=base + np.array([-0.11, -0.09])).at["b", "clearly_worse"]
    table = ranking(a=base, b=base + np.array([-0.4, 0.2]))
    assert not table.at["b", "clearly_worse"]
    assert "cannot tell it from b" in table.conclusion


def test_the_table_works_with_arviz_and_pickle():
    table = ranking(a=[-1.0, -2, -3], b=[-2.0, -2, -5])
    arviz.plot_compare(table, backend="none")
    assert pickle.loads(pickle.dumps(table)).per_document.equals(table.per_document)


def test_documents_that_were_trained_on_raise_a_warning(fits, train):
    counts = np.vstack([train.counts[:7].toarray(), lda_corpus(20, seed=5)[0].counts.toarray()])
    test = pt.Corpus(counts[:, ::-1], VOCABULARY[::-1], ids=[f"new-{i}" for i in range(27)])
    pair = {"seen": fits["lda"], "unseen": lda_fit(lda_corpus(seed=9)[0])}
    with pytest.warns(pt.TopicsWarning, match="7 of the test documents .* of seen"):
        table = pt.compare(pair, test, sweeps=2)
    assert table["leaked"].to_dict() == {"seen": 7, "unseen": 0}


def test_a_short_document_counts_as_leaked_only_with_its_id():
    counts = np.eye(3, known.WORDS, dtype=int) * [[2], [2], [0]]
    fit = lda_fit(pt.Corpus(counts, VOCABULARY, ids=["a", "b", "c"]))
    assert leaked(fit, pt.Corpus(counts, VOCABULARY, ids=["a", "x", "c"])).tolist() == [1, 0, 0]


def test_the_order_of_a_vocabulary_does_not_matter(fits, train):
    backwards = pt.Corpus(train.counts[:, ::-1], VOCABULARY[::-1])
    params = {
        name: x[..., ::-1] if "hidden" not in name else x for name, x in known.rsm_params().items()
    }
    turned = known.known_fit(fits["rsm"].model, params, backwards, chains=1, draws=1)
    table = pt.compare({"a": fits["rsm"], "b": turned}, rsm_corpus(20), measure="whole-document")
    np.testing.assert_allclose(table.per_document["a"], table.per_document["b"])


def test_fits_that_cannot_be_compared_are_refused(fits, train):
    lda, test = fits["lda"], lda_corpus(5, seed=4)[0]
    other = lda_fit(pt.Corpus(train.counts, ["else", *VOCABULARY[1:]]))
    logged = pt.Fit(lda.idata, train.log_counts().text_settings)
    for arguments, options, message in [
        (({"a": lda, "b": other}, test), {}, "vocabularies of 'a' and 'b' differ in 2 words"),
        (({"a": lda, "b": logged}, test), {}, "count these documents differently"),
        (({"a": lda, "b": known.LDA}, test), {}, "not a Fit"),
        (([lda, lda], test), {}, "two or more fits by name"),
        ((fits, test, test.take([0, 1])), {}, "two parts of the same documents"),
        ((fits, test, test), {"measure": "whole-document"}, "leave out scored"),
        ((fits, test), {"measure": "loo"}, "Unknown measure"),
        ((fits, test.take([0])), {"sweeps": 2}, "two or more documents"),
    ]:
        with pytest.raises(pt.InputError, match=message):
            pt.compare(*arguments, **options)


@given(st.integers(5, 200), st.integers(2, 5), st.integers(0, 99))
def test_folds_share_the_documents_evenly(documents, folds, seed):
    sizes = np.bincount(selecting.assign_folds(documents, folds, seed))
    assert len(sizes) == folds
    assert sizes.max() - sizes.min() <= 1


@pytest.fixture
def fitted(monkeypatch):
    """Stands in for the sampler: a size of 4 or more finds the true topics."""
    calls = []

    def fit(model, corpus, **options):
        calls.append((corpus.ids, options))
        result = rsm_fit(corpus) if model.topics < known.TOPICS else lda_fit(corpus)
        result.idata.attrs["stopped_by"] = "interrupt" if "stop_at" in options else ""
        return result

    monkeypatch.setattr(selecting, "fit", fit)
    return calls


def test_cross_validation_scores_each_document_once_with_fits_that_lack_it(fitted, train):
    models = {"good": (known.LDA, {"num_chains": 3}), "poor": pt.models.rsm(2)}
    table = pt.cross_validate(models, train, folds=3, sweeps=10, num_chains=1, seed=4)
    assert table.index.tolist() == ["good", "poor"]
    assert table["leaked"].tolist() == [0, 0]
    assert [options for _, options in fitted[:2]] == [
        {"seed": 4, "num_chains": n, "checkpoint": None} for n in (3, 1)
    ]
    assert np.bincount(np.concatenate([ids for ids, _ in fitted[::2]])).tolist() == [2] * 200
    direct = lda_fit().score(*train.split_tokens(0.2, seed=4), sweeps=10).per_document
    np.testing.assert_allclose(table.per_document["good"], direct["log_prob"], rtol=1e-5)


def test_a_search_recommends_the_smallest_size_that_is_good_enough(fitted, train):
    table = pt.search_sizes(pt.models.dpfa, [(8, 2), (2, 2), (4, 2)], train, sweeps=10)
    assert table["topics"].to_dict() == {"8-2": 8, "4-2": 4, "2-2": 2}
    assert table.recommended == "4-2"
    assert table.tokens.index.equals(train.split(0.2)[1].ids)
    assert "larger one" not in " ".join(table.notes)
    assert "larger one" in pt.search_sizes(pt.models.lda, [2, 4], train, sweeps=10).notes[-1]


def test_an_interrupted_fit_stops_the_search(fitted, train):
    with pytest.raises(KeyboardInterrupt):
        pt.search_sizes(pt.models.lda, [4, 8], train, stop_at=5)


def test_bad_searches_are_refused_before_any_fit(fitted, train):
    lda = {"a": known.LDA}
    for call, message in [
        (lambda: pt.search_sizes(known.LDA, [2, 4], train), "not a model"),
        (lambda: pt.search_sizes(pt.models.lda, 4, train), "must be a list"),
        (lambda: pt.search_sizes(pt.models.lda, [], train), "sizes is empty"),
        (lambda: pt.cross_validate({"a": lda_fit()}, train), "use pt.compare"),
        (lambda: pt.cross_validate(lda, train, folds=201), "too few"),
        (lambda: pt.cross_validate({"a": (known.LDA, {"checkpoint": "x"})}, train), "checkpoint"),
        (lambda: pt.cross_validate(lda | {"b": pt.models.rsm()}, train, method="gibbs"), "method"),
    ]:
        with pytest.raises(pt.InputError, match=message):
            call()
    assert not fitted


def test_a_search_with_real_fits_prefers_the_true_size():
    options = {"num_chains": 1, "num_warmup": 80, "num_samples": 20, "progress_bar": False}
    table = pt.search_sizes(pt.models.lda, [2, 4], lda_corpus(300)[0], sweeps=20, **options)
    assert table.recommended == "4"
    assert table.at["2", "clearly_worse"]


def test_errors_are_clustered_by_what_a_fit_sampled(train):
    good, blurred = lda_fit(train), lda_fit(train, BLURRED)
    good.idata.attrs["inference"] = json.dumps(good.settings | {"cluster": "author"})
    fits, test = {"good": pt.Fit(good.idata), "blurred": blurred}, lda_corpus(250, seed=2)[0]
    with pytest.warns(pt.TopicsWarning, match="sampled by 'author', which the test") as caught:
        pt.compare(fits, test, sweeps=40)
    assert {warning.filename for warning in caught} == {__file__}

    test.metadata = pd.DataFrame({"author": np.arange(250) // 25})
    table = pt.compare(fits, test, sweeps=40)
    gaps = table.per_document.diff(axis=1).iloc[:, 1].to_numpy().reshape(10, 25).sum(1)
    assert table.at["blurred", "dse"] == pytest.approx(np.sqrt(10 * gaps.var()))
    assert "only 10 values of author" in table.notes[-1]


def test_a_warning_about_new_documents_is_shown_at_the_users_line(fits, train):
    with pytest.warns(pt.TopicsWarning, match="were in the training set") as caught:
        fits["lda"].score(*train.split_tokens(0.3), sweeps=40)
    assert {warning.filename for warning in caught} == {__file__}
