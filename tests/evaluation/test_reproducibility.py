"""The consensus of runs, what they say of a topic, and the pairing of two fits' topics."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import pyplot

import ppl_topics as pt
from ppl_topics.evaluation.diagnosis.next_steps import next_step
from ppl_topics.evaluation.topics import support
from ppl_topics.runtime import consensus
from ppl_topics.runtime.consensus import Exploration, agree
from tests.by_hand import copied, only


def without_halves(fit):
    return pt.Fit(copied(fit).idata.drop_nodes("half_samples"))


def roots(topics):
    return np.sqrt(topics / topics.sum(1, keepdims=True))


@given(st.integers(0, 1000), st.integers(0, 2))
def test_the_consensus_is_nearer_the_truth_than_any_run_and_outvotes_stray_topics(seed, fixed):
    rng = np.random.default_rng(seed)
    truth, runs = rng.dirichlet(np.full(200, 0.05), 6), []
    for number in range(9):
        run = truth * rng.gamma(4, size=truth.shape)
        run[2 + number % 4] = rng.dirichlet(np.full(200, 0.05))
        runs.append(roots(run[[*range(fixed), *fixed + rng.permutation(6 - fixed)]]))
    table = roots(truth) @ agree(runs, fixed).T
    assert table.max(1).min() > 0.97
    assert table.max(1).mean() > max((roots(truth) @ run.T).max(1).mean() for run in runs)
    assert table.argmax(1)[:fixed].tolist() == list(range(fixed))


def test_a_topic_that_only_the_later_runs_have_takes_the_place_of_a_stray_one():
    rng = np.random.default_rng(0)
    common, (early, late) = rng.dirichlet(np.full(300, 0.05), 3), np.eye(2).repeat(150, 1) / 150
    strays = early * rng.gamma(0.3, size=(9, 300))
    fourth = [*strays, *[late] * 7]
    centre = agree([roots(np.vstack([common, topic])) for topic in fourth])
    assert (centre @ np.sqrt(late)).max() > 0.99


def test_support_counts_the_runs_and_says_what_becomes_of_the_rest(planted_fit, monkeypatch):
    fit = without_halves(planted_fit)
    own = fit.word_probabilities().to_numpy()
    top = np.argsort(-own[3])[:6]
    halves = np.full((2, 24), 1e-6)
    halves[0, top[::2]], halves[1, top[1::2]] = own[3, top[::2]], own[3, top[1::2]]
    other = np.array([own[0], own[1] + own[2], *halves])
    monkeypatch.setattr(consensus, "agree", lambda *_: roots(own))  # the chains' start
    support.add_support(fit, Exploration(np.arange(24), (roots(own), *[roots(other)] * 3)))
    table = fit.topics()
    assert table["support"].tolist() == [1, 0.25, 0.25, 0.25]
    assert table["reproducible"].tolist() == [True, False, False, False]
    assert table["merges_with"].tolist() == [[], [2], [1], []]
    leading = {words[0] for words in table.at[3, "splits_into"]}
    assert leading == {fit.vocabulary[word] for word in top[:2]}
    assert table.at[1, "otherwise"] == "In other runs it merges with topic 2."
    assert "same documents" in table.attrs["note"]


def test_support_falls_as_the_halves_or_the_fresh_runs_disagree(planted_fit):
    assert planted_fit.topics()["support"].min() > 0.99
    fit = copied(planted_fit)
    halves = fit.idata["half_samples"]
    halves["fresh_similarity"].values[..., 1:] = 0.7, 0.55, 0.55
    topics, kept = halves["topic_word"].values[:, 0, 1:], np.array([[0.3], [0.3], [0.1]])
    topics[:] = kept * topics + (1 - kept) / 24
    support = fit.topics()["support"]
    assert support[0] > 0.99
    assert (support.diff()[1:] < -0.02).all()
    between = (support[1] + support[2]) / 2
    assert fit.topics(min_support=between)["reproducible"].tolist() == [True, True, False, False]
    assert eval(fit.diagnose(min_support=between).next_step).index[0] == 0
    with pytest.raises(pt.InputError, match="from 0 to 1"):
        fit.topics(min_support=80)


def test_without_exploring_or_halves_the_chains_are_the_evidence(planted_fit):
    apart = pt.Fit(planted_fit.idata.drop_nodes(["support", "half_samples"]))
    assert apart.topics()["support"].tolist() == [1] * 4
    alone = only(apart, chain=[0]).topics()
    assert alone["support"].isna().all()
    assert not alone["reproducible"].any()


@pytest.mark.parametrize(
    ("failed", "dropped", "change"),
    [
        ("topics found", ["support"], {"start": "consensus"}),
        ("predictions", [], {"seed": 1}),
        ("chain error", [], {"num_chains": 12}),
    ],
)
def test_each_further_step_asks_for_the_change_that_addresses_it(
    planted_fit, failed, dropped, change
):
    fit = pt.Fit(planted_fit.idata.drop_nodes(dropped))
    names = {"pt": SimpleNamespace(refit=lambda fit, **changes: changes), "fit": fit}
    exec(next_step(fit, "predictions agree", [failed]).call, names)
    assert names["fit"].items() >= change.items()
    assert names["fit"].keys() <= fit.settings.keys()


def test_topics_are_paired_by_word_across_sizes_and_vocabularies(planted_fit):
    fit = copied(planted_fit)
    other = only(planted_fit, topic=[3, 0, 2], word=list(range(22, -1, -1)))
    other.idata = other.idata.map_over_datasets(
        lambda x: x.assign_coords(topic=range(3)) if "topic" in x.dims else x
    )
    other.name_topics(["=A1", "$x$", ""])
    matches = pt.match_topics(fit, other)
    assert matches["match"].fillna(-1).tolist() == [1, -1, 2, 0]
    assert matches["close"].tolist() == [True, False, True, True]
    np.testing.assert_allclose(matches["similarity"].dropna(), 1, atol=1e-3)
    assert "23 words" in matches.attrs["note"]
    assert "topics 1 have no partner" in pt.match_topics(other, fit).attrs["note"]

    fit.name_topics({3: "Mine"})
    fit.name_topics(other)
    assert fit.topic_names.tolist() == ["$x$", "", "", "Mine"]
    (ax,) = pt.reporting.plot_matches(matches).axes
    ax.figure.canvas.draw()
    assert "no match" in [label.get_text() for label in ax.child_axes[0].get_yticklabels()]
    pyplot.close(ax.figure)
    with pytest.raises(pt.InputError, match="two fits"):
        pt.match_topics(fit, "fit.nc")
