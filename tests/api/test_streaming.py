"""Fitting from a store, and applying a fit to one."""

import threading

import numpy as np
import pandas as pd
import pytest

import ppl_topics as pt
from ppl_topics.corpus.stores import store as store_module
from ppl_topics.families.rsm.methods.pools import PoolFeed
from ppl_topics.fitting import chains, result
from ppl_topics.results import tree
from ppl_topics.results.record import training_corpus
from ppl_topics.runtime import feeds, memory
from tests.api.test_long_runs import METHODS, assert_same_draws, press_ctrl_c
from tests.planted import planted

pytestmark = pytest.mark.filterwarnings("ignore:The (kinetic|thermostats|friction)")


@pytest.fixture(autouse=True)
def small_windows(monkeypatch):
    monkeypatch.setattr(feeds, "WINDOW_TOKENS", 10_000)  # three minibatches
    monkeypatch.setattr(feeds, "_SPARE_ROOM", 1.0)  # so that the third often finds no room
    monkeypatch.setattr(store_module, "_PIECE_DOCUMENTS", 150)
    for module in (tree, result):
        monkeypatch.setattr(module, "SAMPLE_DOCUMENTS", 50)


@pytest.fixture(scope="module")
def store(truth, tmp_path_factory):
    corpus = truth.corpus
    labelled = pt.Corpus(corpus.counts, corpus.vocabulary, {"row": range(400)}, corpus.ids)
    return pt.store_corpus(labelled, tmp_path_factory.mktemp("store") / "planted.h5ad")


def streamed(truth, store, method, **options):
    return pt.fit(truth.model, store, method, **METHODS[method] | options)


@pytest.mark.parametrize("method", METHODS)
def test_a_store_gives_the_draws_of_a_corpus_in_memory_and_compiles_once(truth, store, method):
    in_memory, before = streamed(truth, truth.corpus, method), chains.run_block._cache_size()
    assert_same_draws(streamed(truth, store, method), in_memory)
    assert chains.run_block._cache_size() - before <= 1
    assert not [thread for thread in threading.enumerate() if "reader" in thread.name]


def test_a_streamed_run_resumes_to_the_same_draws(truth, store, tmp_path):
    path = tmp_path / "run.npz"
    press_ctrl_c(pytest.MonkeyPatch(), lambda run: run.position.steps > 10)
    with pytest.raises(KeyboardInterrupt):
        streamed(truth, store, "sgnht", checkpoint=path)
    backwards = pt.store_corpus(truth.corpus.take(slice(None, None, -1)), tmp_path / "b.h5ad")
    with pytest.raises(pt.InputError, match="corpus was"):
        streamed(truth, backwards, "sgnht", checkpoint=path)
    resumed = streamed(truth, store, "sgnht", checkpoint=path)
    assert_same_draws(resumed, streamed(truth, store, "sgnht"))


def test_a_streamed_fit_keeps_a_marked_sample_which_an_update_keeps_fair(truth, store, tmp_path):
    streamed(truth, store, "bcdf").save(tmp_path / "fit.nc")
    fit = pt.load(tmp_path / "fit.nc")
    sample = training_corpus(fit)
    rows = sample.metadata["row"].to_numpy()
    assert (len(set(rows)), fit.idata["training_data"].attrs["sampled_from"]) == (50, 400)
    assert 150 < rows.mean() < 250
    assert sample.ids.equals(truth.corpus.ids[rows])
    assert (sample.counts != truth.corpus.counts[rows]).nnz == 0

    unlabelled = pt.store_corpus(truth.corpus, tmp_path / "more.h5ad")
    updated = fit.update(unlabelled, progress_bar=False)
    assert_same_draws(updated, fit.update(truth.corpus, progress_bar=False))
    assert updated.idata["training_data"].attrs["sampled_from"] == 800
    assert training_corpus(updated).metadata["row"].isna().tolist() == [False] * 25 + [True] * 25
    with pytest.raises(pt.InputError, match="not counted as the fit"):
        fit.update(pt.store_corpus(["a0 b0"], tmp_path / "other.h5ad"))


def test_gibbs_checks_memory_before_it_loads_a_store(truth, store, monkeypatch):
    monkeypatch.setattr(memory, "available_bytes", lambda: 10**9)
    monkeypatch.setattr(pt.CorpusStore, "num_tokens", 10**9)
    monkeypatch.setattr(store, "load", None)
    with pytest.raises(pt.InputError, match="reads the store in minibatches"):
        streamed(truth, store, "gibbs")


def test_transform_and_score_go_piece_by_piece_and_warn_once(planted_fit, tmp_path, monkeypatch):
    corpus = planted(320, seed=5).corpus
    counts = corpus.counts.toarray()
    counts[[3, *range(300, 320)]] = 0  # the whole of the last piece too
    parts = pt.Corpus(counts, corpus.vocabulary, ids=corpus.ids).split_tokens(0.2)
    stores = [pt.store_corpus(part, tmp_path / f"{n}.h5ad") for n, part in enumerate(parts)]
    monkeypatch.setattr(pt.CorpusStore, "load", None)

    def results(observed, scored):
        with pytest.warns(pt.TopicsWarning) as caught:
            score = planted_fit.score(observed, scored, sweeps=6)
        with pytest.warns(pt.TopicsWarning, match="of 320 documents are empty"):
            vectors = planted_fit.transform(observed, sweeps=6)
        return vectors.join(score.per_document), [str(each.message) for each in caught]

    (expected, warned), (found, also_warned) = results(*parts), results(*stores)
    pd.testing.assert_frame_equal(found, expected)
    assert also_warned == warned
    with pytest.raises(pt.InputError, match="320 observed documents and 9 scored"):
        planted_fit.score(stores[0], parts[1].take(slice(9)))


def test_pools_stand_for_the_whole_corpus(truth, store, monkeypatch):
    monkeypatch.setattr(feeds, "WINDOW_TOKENS", 3000)
    monkeypatch.setattr(feeds, "_SPARE_ROOM", 1.25)
    model = pt.models.rsm(2, covariates=["row"], coding={"row": {"mean": 0, "scale": 1}})
    feed, lengths, seen = PoolFeed(model, store, 10, seed=0), truth.corpus.lengths, []
    for number in range(40):
        pool = feed.order(number, None, 0)().data
        rows = pool.context[pool.schedule, 0].astype(int)
        np.testing.assert_array_equal(pool.tokens.lengths[pool.schedule], lengths[rows])
        assert sorted(pool.schedule.ravel()) == list(range(len(pool.context)))
        seen += rows.ravel().tolist()
    assert set(seen) == set(np.flatnonzero(lengths))
    assert lengths[seen].mean() == pytest.approx(lengths[lengths > 0].mean(), rel=0.03)
    assert pool.totals == (np.sum(lengths > 0), lengths.sum(), lengths @ lengths)


def test_the_replicated_softmax_learns_from_a_sorted_store_and_resumes(tmp_path, monkeypatch):
    rng, kind = np.random.default_rng(0), np.arange(900) // 300
    counts = rng.poisson(0.05 + 2 * np.kron(np.eye(3), np.ones(4))[kind])
    counts[::7] = 0
    corpus = pt.Corpus(counts, metadata={"kind": np.array(["x", "y", "z"])[kind]})
    store, path = pt.store_corpus(corpus, tmp_path / "sorted.h5ad"), tmp_path / "run.npz"
    monkeypatch.setattr(feeds, "WINDOW_TOKENS", 800)  # pools of about 100 documents
    monkeypatch.setattr(pt.CorpusStore, "load", None)

    def fit(**options):
        run = {"num_warmup": 60, "num_samples": 60, "batch_size": 20, "learning_rate": 0.03}
        model = pt.models.rsm(4, label="kind")
        return pt.fit(model, store, "cd", **run, progress_bar=False, **options)

    before, unbroken = chains.run_block._cache_size(), fit()
    assert chains.run_block._cache_size() - before == 1
    worded = corpus.take(corpus.lengths > 0)
    assert (unbroken.predict_labels(worded).idxmax(axis=1) == worded.metadata["kind"]).mean() > 0.95

    advance = chains._recorded

    def stop_within_a_pool(run, chain, *result):
        if run.position.steps == 13:
            raise KeyboardInterrupt
        return advance(run, chain, *result)

    with monkeypatch.context() as patch:
        patch.setattr(chains, "_BLOCK_SECONDS", 0)
        patch.setattr(chains, "_recorded", stop_within_a_pool)
        with pytest.raises(KeyboardInterrupt):
            fit(checkpoint=path)
    assert_same_draws(fit(checkpoint=path), unbroken)
