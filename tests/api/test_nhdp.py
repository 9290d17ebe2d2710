"""nHDP from end to end, on a planted tree."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpyro import handlers

import ppl_topics as pt
from ppl_topics.cli import main
from ppl_topics.models.nested import node_of_topic
from ppl_topics.results.record import chain_draws
from ppl_topics.runtime import feeds

PARENTS = np.array([-1, -1, -1, 0, 0, 1, 1, 2, 2])
TOPIC_WORD = (np.kron(np.eye(9), np.linspace(2, 1, 5)) + 0.002) / 7.59
MODEL = pt.models.nhdp((3, 2))
OPTIONS = {"num_warmup": 100, "num_samples": 100, "delay": 10, "progress_bar": False}
FIXTURE = Path(__file__).parents[1] / "fixtures" / "fit-v1-nhdp.nc"


def planted_tree(documents, seed):
    """A document is about a leaf and its parent; one in four is also about a second such pair."""
    rng, proportions = np.random.default_rng(seed), np.zeros((documents, 9))
    rows, leaves = np.arange(documents), rng.integers(3, 9, (2, documents))
    for leaf, weight in zip(leaves, (1, 0.5 * (rng.random(documents) < 0.25)), strict=True):
        stop = rng.beta(1, 1.5, documents)
        proportions[rows, PARENTS[leaf]] += weight * stop
        proportions[rows, leaf] += weight * (1 - stop)
    proportions /= proportions.sum(1, keepdims=True)
    words = [f"{letter}{i}" for letter in "abcdefghi" for i in range(5)]
    counts = rng.poisson(50 * proportions @ TOPIC_WORD)
    return pt.Corpus(counts, words, {"leaf": leaves[0]}), proportions


@pytest.fixture(scope="module")
def train():
    return planted_tree(450, seed=0)[0]


@pytest.fixture(scope="module")
def fit(train):
    return pt.fit(MODEL, train, num_chains=2, **OPTIONS)


def found_order(fit):
    return (TOPIC_WORD @ fit.word_probabilities().to_numpy().T).argmax(1)


def test_the_planted_tree_is_found(fit):
    order, tree = found_order(fit), fit.topic_tree()
    overlap = np.sqrt(TOPIC_WORD * fit.word_probabilities().to_numpy()[order]).sum(1)
    assert overlap.min() > 0.92  # a leaf keeps a few of its parent's words
    assert tree.loc[order, "parent"].tolist() == np.where(PARENTS < 0, -1, order[PARENTS]).tolist()
    assert tree["path"].tolist() == [f"{top}{end}" for top in "123" for end in ("", ".1", ".2")]
    np.testing.assert_allclose(tree.query("level == 1")["branch_prevalence"], 1 / 3, atol=0.06)
    assert fit.topics()["prevalence"].is_monotonic_decreasing


def test_new_documents_get_their_proportions_whatever_their_company(fit):
    corpus, proportions = planted_tree(150, seed=1)
    found = fit.transform(corpus)
    assert np.abs(found[found_order(fit)] - proportions).sum(axis=1).mean() < 0.3
    pd.testing.assert_frame_equal(fit.transform(corpus.take([140, 3])), found.iloc[[140, 3]])
    means = fit.proportions(corpus)["mean"].unstack()
    np.testing.assert_allclose(means, found, atol=1e-6)
    parts = corpus.split_tokens(0.2, seed=0)
    assert (
        fit.score(*parts).perplexity < 0.35 * pt.evaluation.unigram_score(corpus, *parts).perplexity
    )


def test_an_empty_document_gets_the_priors_mean(fit):
    with pytest.warns(pt.TopicsWarning, match="empty"):
        found = fit.transform(pt.Corpus(np.zeros((1, 45), int), fit.vocabulary)).iloc[0]
    assert found[found_order(fit)[:3]].sum() == pytest.approx(1 / 3)
    assert found.sum() == pytest.approx(1)


def test_the_fits_values_can_be_given_to_the_program(fit):
    """Its topics have been renumbered, and must still hang together as they did."""
    params = {name: values[0] for name, values in chain_draws(fit)[0].items()}
    assert (node_of_topic(params) != np.arange(9)).any()
    paths = {"branches_1": np.array([[[1.0, 0, 0]]]), "branches_2": np.full((1, 3, 2), 0.5)}
    given = params | paths | {"stops": np.full((1, 3), 0.5), "counts": np.zeros((1, 45))}
    trace = handlers.trace(handlers.substitute(MODEL, given)).get_trace(
        num_documents=1, num_words=45
    )
    shares = np.asarray(trace["counts"]["fn"].proportions)[0]
    parents = fit.topic_tree()["parent"].sort_index()
    assert (parents[shares == 0.25] == shares.argmax()).tolist() == [True, True]


def test_likelihoods_have_errors_that_cover_a_longer_run(fit):
    corpus, quick = planted_tree(4, seed=2)[0], {"effort": 1 / 16, "draws": 1}
    short, long = (
        fit.log_likelihood(corpus, **quick),
        fit.log_likelihood(corpus, effort=1 / 16, runs=24),
    )
    assert (short["std_error"] > 0).all()
    assert (abs(short["log_prob"] - long["log_prob"]) < 4 * short["std_error"]).all()
    assert pt.evaluation.per_token_perplexity(long) < 16
    pd.testing.assert_frame_equal(fit.log_likelihood(corpus.take([2]), **quick), short.iloc[[2]])
    with pytest.warns(pt.TopicsWarning, match="flagged"):
        fit.log_likelihood(corpus, effort=1e-3, draws=1)


def test_it_is_marked_variational_and_never_converged(fit):
    diagnosis = fit.diagnose()
    assert "(variational)" in repr(fit)
    assert diagnosis.verdict == "not assessed"
    assert "variational" in diagnosis.advice
    assert diagnosis.checks.loc[["settled", "topics found"], "status"].tolist() == ["passed"] * 2
    assert "variational" in fit.topics().attrs["note"]


def test_a_bound_that_is_still_rising_is_reported(fit):
    rising = pt.Fit(fit.idata.copy(deep=True))
    rising.idata["step_stats"]["token_bound"].values += np.linspace(0, 0.5, 200)
    assert "still on its way" in rising.diagnose().advice


def test_checks_groups_and_comparisons_work(fit, train):
    assert fit.check(replicates=10).idata["posterior_predictive"].sizes["draw"] == 5
    assert pt.prior_check(MODEL, train, replicates=10).kind == "prior"
    means = fit.groups("leaf").idata["posterior"]["prevalence"].mean(["chain", "draw"]).values
    assert means[:, found_order(fit)[3:]].argmax(1).tolist() == list(range(6))
    flat = pt.Fit(fit.idata.copy(deep=True))
    flat.idata["posterior"]["topic_word"].values[:] = 1 / 45
    assert pt.compare({"flat": flat, "tree": fit}, planted_tree(30, seed=3)[0]).index[0] == "tree"


def test_a_store_and_a_checkpoint_give_the_same_fit(fit, train, tmp_path, monkeypatch):
    monkeypatch.setattr(feeds, "WINDOW_TOKENS", 100_000)
    store, path = pt.store_corpus(train, tmp_path / "train.h5ad"), tmp_path / "run.npz"
    options = OPTIONS | {"num_chains": 2, "checkpoint": path, "held_out": train.take(slice(20))}
    pt.fit(MODEL, store, **options | {"num_samples": 30})
    resumed = pt.fit(MODEL, store, **options)
    assert resumed.idata["posterior"].to_dataset().equals(fit.idata["posterior"].to_dataset())
    assert resumed.idata["held_out"]["perplexity"][-1] < 16


def test_a_tree_may_have_more_leaves_than_there_are_documents():
    corpus = pt.Corpus(np.array([[3, 0, 1], [0, 0, 0], [3, 0, 1], [3, 0, 1], [0, 200, 0]]))
    fit = pt.fit(MODEL, corpus, batch_size=1, **OPTIONS)
    assert np.isfinite(fit.idata["step_stats"]["token_bound"]).all()
    assert fit.predict_words(corpus.take([0, 4])).argmax(1).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda fit, train: pt.fit(MODEL, train, "gibbs"), "choose from svb"),
        (lambda fit, train: pt.fit(pt.models.lda(2), train, "svb"), "Unknown method"),
        (lambda fit, train: pt.fit(MODEL, train, decay=0.2), "decay must be from 0.5 to 1"),
        (lambda fit, train: pt.fit(pt.models.nhdp((1000,) * 4), train), "GB of memory"),
        (lambda fit, train: fit.log_normaliser(), "no normaliser"),
        (lambda fit, train: fit.update(train), "bcdf"),
        (lambda fit, train: fit.transform(train, layer=2), "at most 1"),
        (lambda fit, train: pt.load(FIXTURE.with_name("fit-v1.nc")).topic_tree(), "no tree"),
        (lambda fit, train: pt.reporting.plot_topic_tree(fit.topics()), "topic_tree"),
    ],
)
def test_what_does_not_apply_is_refused(fit, train, call, cause):
    with pytest.raises(pt.InputError, match=cause):
        call(fit, train)


def test_the_picture_keeps_the_largest_branches_whole_and_names_as_text(fit):
    named = pt.Fit(fit.idata.copy(deep=True))
    tree = named.topic_tree()
    named.name_topics({int(tree.index[0]): "$a_{$"})
    (ax,) = pt.reporting.plot_topic_tree(named.topic_tree(), count=4).axes
    ax.figure.canvas.draw()
    shown = [int(text.get_text().split()[0]) for text in ax.texts]
    assert set(shown) == set(tree["branch_prevalence"].nlargest(4).index)
    assert "$a_{$" in ax.texts[0].get_text()
    assert len({text.get_position() for text in ax.texts}) == 4
    pyplot.close(ax.figure)


def test_a_saved_fit_still_opens_and_has_its_tree_in_the_report(tmp_path):
    fit = pt.load(FIXTURE)
    assert (fit.model, fit.variational) == (MODEL, True)
    tree = fit.topic_tree(1)
    leaf = fit.transform(["a0 a1 a2 d0 d1 d2 d3 d0"]).iloc[0].idxmax()
    assert tree.loc[[leaf, tree.at[leaf, "parent"]], "top_words"].tolist() == [["d0"], ["a0"]]
    page = fit.report(tmp_path / "report.html").read_text("utf-8")
    assert '="The topic tree"' in page
    assert "(variational)" in page


def test_the_command_line_fits_a_tree_and_lists_it(train, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pt.store_corpus(train, "train.h5ad")
    flags = "--model nhdp --layers 3-2 --batch-size 450 --warmup 20 --samples 20 --no-progress"
    assert main(["fit", "train.h5ad", "--out", "fit.nc", *flags.split()]) == 0
    capsys.readouterr()
    assert main(["topics", "fit.nc", "--tree", "--json"]) == 0
    assert [row["level"] for row in json.loads(capsys.readouterr().out)] == [1, 2, 2] * 3
    assert main(["topics", "fit.nc", "--tree"]) == 0
    assert len(capsys.readouterr().out.splitlines()) == 10
