import json
from functools import partial
from unittest import mock

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import ppl_topics as pt
from ppl_topics.api.effects import together
from ppl_topics.evaluation.effects import sampling
from ppl_topics.evaluation.effects.unmixing import mixing, word_scores
from tests import known
from tests.by_hand import copied
from tests.known import TOPIC_WORD, TOPICS, VOCABULARY, lda_corpus, lda_fit

# The expected proportions are linear: an intercept, party and year.
EFFECTS = np.array([[0.35, 0.2, 0.25, 0.2], [-0.15, 0.15, 0, 0], [0, 0, 0.04, -0.04]])
FORMULA, PARTY = "party + year", "party[T.b]"
FIT = lda_fit(draws=2)


def speeches(seed=0, documents=300, speakers=10, lengths=15):
    """Year confounds party, and each speaker has tastes. Also the true proportions."""
    rng = np.random.default_rng(seed)
    speaker = rng.permutation(np.arange(documents) % speakers)
    party = speaker % 2
    year = rng.uniform(-1.5, 0.5, documents) + party
    means = np.c_[np.ones(documents), party, year] @ EFFECTS
    tastes = rng.uniform(-0.07, 0.07, (speakers, 2)) @ [[1, 0, -1, 0], [0, 1, 0, -1]]
    corpus, own = lda_corpus(documents, rng, 3 * (means + tastes[speaker]), lengths)
    frame = pd.DataFrame({"party": np.array(["a", "b"])[party], "year": year, "speaker": speaker})
    return pt.Corpus(corpus.counts, VOCABULARY, frame), own


def design_of(corpus):
    frame = corpus.metadata
    return np.c_[np.ones(len(frame)), frame["party"] == "b", frame["year"]]


def with_columns(corpus, **columns):
    return pt.Corpus(corpus.counts, corpus.vocabulary, corpus.metadata.assign(**columns))


def covers(table, truth):
    truth = np.resize(truth, len(table))
    return (table["lower"] <= truth) & (truth <= table["upper"])


@pytest.fixture(scope="module")
def corpus():
    return speeches()[0]


@pytest.fixture(scope="module")
def effects(corpus):
    return FIT.effects(FORMULA, corpus, cluster="speaker")


def test_intervals_cover_what_they_are_about_and_estimates_have_the_true_size():
    found, sizes = {"clustered": [], "not clustered": [], "these": []}, []
    for seed in range(40):
        corpus, own = speeches(seed)
        clustered = FIT.effects(FORMULA, corpus, cluster="speaker").table
        these = FIT.effects(FORMULA, corpus, scope="documents").table
        found["clustered"].append(covers(clustered, EFFECTS))
        independent = FIT.effects(FORMULA, corpus, cluster=False).table
        found["not clustered"].append(covers(independent, EFFECTS)[PARTY])
        found["these"].append(covers(these, np.linalg.lstsq(design_of(corpus), own)[0]))
        sizes.append(clustered["mean"].iloc[TOPICS:] @ EFFECTS[1:].ravel())
    covered = {name: np.mean(rows) for name, rows in found.items()}
    # Each is of 480 intervals that go together in threes, so its standard error is 0.02.
    assert covered["clustered"] == pytest.approx(0.9, abs=0.05)
    assert covered["these"] == pytest.approx(0.9, abs=0.05)
    assert covered["not clustered"] < 0.84
    assert np.mean(sizes) / np.square(EFFECTS[1:]).sum() == pytest.approx(1, abs=0.08)


@pytest.mark.parametrize("cluster", [False, "speaker"])
def test_the_intervals_are_bell_and_mccaffreys(cluster):
    """Against the definition, with a matrix of documents by documents."""
    corpus, fit = speeches(documents=65, speakers=7)[0], known.rsm_fit()
    design, outcome = design_of(corpus), fit.transform(corpus).to_numpy()
    solver = np.linalg.pinv(design)
    rest = np.eye(len(design)) - design @ solver
    units = corpus.metadata[cluster] if cluster else np.arange(len(design))
    maps = []  # for each unit, from the outcome to its part of the coefficients' error
    for own in (np.flatnonzero(units == unit) for unit in np.unique(units)):
        values, axes = np.linalg.eigh(rest[np.ix_(own, own)])
        maps.append(solver[:, own] @ (axes / np.sqrt(values)) @ axes.T @ rest[own])
    grams = np.einsum("utn,vtn->tuv", maps, maps)
    degrees = np.einsum("tuu->t", grams) ** 2 / np.square(grams).sum((1, 2))
    reach = stats.t.ppf(0.95, degrees)[:, None] * np.linalg.norm(maps @ outcome, axis=0)
    table = fit.effects(FORMULA, corpus, cluster=cluster).table
    np.testing.assert_allclose(table["mean"], (solver @ outcome).ravel(), atol=1e-6)
    np.testing.assert_allclose(table["upper"] - table["mean"], reach.ravel(), rtol=2e-3)


@pytest.mark.parametrize("size", [1, 2])
def test_many_degrees_of_freedom_are_bounded_from_below(size):
    """An exact sum for each point of each curve would cost the cube of the terms."""
    basis = np.linalg.qr(np.random.default_rng(0).uniform(-1, 1, (1000, 20)))[0]
    units, ones = np.arange(1000) // size, np.ones(1000)
    leverages, residuals = sampling.Leverages.of(basis, units, ones, ones[:, None])
    found = sampling.Sandwich(leverages, residuals).variance(np.eye(20)[:1])[1].item()
    rows = leverages.rows
    enlarged = rows[:, 0] * sampling.enlargement(leverages.leverage)
    maps = sampling.members(leverages.units).T @ (
        enlarged[:, None] * (np.eye(1000) - rows @ rows.T)
    )
    gram = maps @ maps.T
    assert 200 < found < 0.999 * np.trace(gram) ** 2 / np.square(gram).sum()


@given(st.integers(0, 99), st.lists(st.floats(0.05, 1), min_size=TOPICS, max_size=TOPICS))
def test_words_scores_are_unbiased_for_any_proportions(seed, prevalence):
    topics = np.random.default_rng(seed).dirichlet(np.full(known.WORDS, 0.2), TOPICS)
    scores = word_scores(topics, np.array(prevalence))
    np.testing.assert_allclose(topics @ scores, np.eye(TOPICS), atol=1e-9)
    np.testing.assert_allclose(scores.sum(1), 1)


def test_the_models_own_posterior_is_too_small_and_twin_topics_fall_back_on_it():
    corpus, own = speeches(documents=1000, lengths=8)
    truth = np.linalg.lstsq(design_of(corpus), own)[0][1]
    plain = FIT.effects(FORMULA, corpus, adjust=False)
    assert 0.3 < plain.table.loc[PARTY, "mean"] @ truth / (truth @ truth) < 0.8
    assert "too small" in plain.notes[0]
    twins = lda_fit(topic_word=TOPIC_WORD[[0, 1, 2, 2]], draws=2).effects(FORMULA, corpus)
    assert "can hardly tell topics 2, 3" in twins.notes[0]
    assert twins.table.loc[PARTY].eval("upper - lower").max() < 0.15
    np.testing.assert_allclose(twins.table["mean"].groupby("term").sum(), [1, 0, 0], atol=1e-5)


def test_the_table_is_tidy_and_in_the_columns_own_units(corpus, effects):
    table = effects.table
    assert table.index.names == ["term", "topic"]
    assert table.index.unique("term").tolist() == ["Intercept", PARTY, "year"]
    seconds = 1e9 + 1e6 * corpus.metadata["year"]
    rescaled = FIT.effects(FORMULA, with_columns(corpus, year=seconds), cluster="speaker").table
    ends = ["mean", "lower", "upper"]
    np.testing.assert_allclose(1e6 * rescaled.loc["year", ends], table.loc["year", ends], 1e-5)
    np.testing.assert_allclose(rescaled.loc[PARTY, ends], table.loc[PARTY, ends], 1e-5)


def test_a_date_counts_in_years(corpus, effects):
    dates = pd.Timestamp("2000-01-01") + pd.to_timedelta(365.2425 * corpus.metadata["year"], "D")
    dated = FIT.effects(FORMULA, with_columns(corpus, year=dates))
    np.testing.assert_allclose(dated.table.loc["year", "mean"], effects.table.loc["year", "mean"])
    assert dated.curve("year", points=3).index.unique("value")[0] == dates.min()
    at = dated.predict({"party": "a", "year": "2000-01-01"})["mean"]
    np.testing.assert_allclose(at, effects.table.loc["Intercept", "mean"], atol=1e-6)


@pytest.mark.parametrize("kind", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_predictions_follow_from_the_table(effects, kind):
    found = effects.predict(kind({"party": ["a", "b"], "year": [0.0, 0.5]}))
    means = effects.table["mean"].to_numpy().reshape(3, TOPICS)
    np.testing.assert_allclose(found["mean"].unstack(), [[1, 0, 0], [1, 1, 0.5]] @ means)
    np.testing.assert_allclose(found.loc[0, "lower"], effects.table.loc["Intercept", "lower"])


def test_a_prediction_far_away_is_that_at_the_edge_of_the_range(corpus, effects):
    with pytest.warns(pt.TopicsWarning, match="'year' goes beyond what was fitted"):
        found = effects.predict({"party": "a", "year": 100})
    edge = effects.predict({"party": "a", "year": corpus.metadata["year"].max()})
    pd.testing.assert_frame_equal(found, edge)


def test_curves_and_contrasts_average_over_the_other_columns(corpus, effects):
    crossed, middle = FIT.effects("party * year", corpus), corpus.metadata["year"].mean()
    at = crossed.predict({"party": "b", "year": middle})
    pd.testing.assert_frame_equal(crossed.curve("party").loc["b"], at.loc[0])
    gap = effects.contrast({"party": "b"}, {"party": "a"})
    pd.testing.assert_frame_equal(gap, effects.table.loc[PARTY])


def test_a_groups_curve_ends_where_its_documents_do(corpus):
    bent = FIT.effects("party * bs(year, df=4)", corpus)
    curves = bent.curve("year", by="party", points=9)
    for party, years in corpus.metadata.groupby("party")["year"]:
        values = curves.loc[party].index.unique("value")
        assert values[[0, -1]].tolist() == [years.min(), years.max()]
        at = bent.predict({"party": party, "year": values})
        np.testing.assert_allclose(curves.loc[party, "upper"], at["upper"])


@pytest.mark.parametrize("cluster", [None, False, np.arange(300) % 7])
@pytest.mark.parametrize("weights", [None, 1 + np.arange(300) % 3])
def test_groups_are_effects(corpus, cluster, weights):
    groups, effects = (
        ask("party", corpus, cluster=cluster, weights=weights) for ask in (FIT.groups, FIT.effects)
    )
    assert type(groups) is type(effects)
    ends, close = ["mean", "lower", "upper"], partial(np.testing.assert_allclose, atol=2e-4)
    close(groups.contrast("b", "a")[ends], effects.table.loc[PARTY, ends])
    close(groups.table[ends], effects.curve("party")[ends])
    close(groups.predict({"party": "b"})[ends], groups.table.loc["b", ends])


def test_a_term_that_belongs_to_a_speaker_is_clustered_and_says_so(corpus, effects):
    found = FIT.effects(FORMULA, corpus)
    pd.testing.assert_frame_equal(found.table, effects.table)
    assert "clustered by speaker, since party is constant" in " ".join(found.notes)
    assert FIT.effects(FORMULA, corpus, cluster=False).cluster is None
    assert FIT.effects("year", corpus).cluster is None
    words = FIT.word_contrast("party", "a", documents=corpus, words=2)
    assert "clustered by speaker" in words.attrs["note"]


ROW = np.arange(240)
WRITER, SIDE = ROW % 12, ROW % 2


@pytest.mark.parametrize(
    ("formula", "columns", "fitted", "expected"),
    [
        ("side", {"thread": ROW % 48, "writer": WRITER}, None, "writer"),
        ("side", {"writer": np.where(ROW < 9, np.nan, WRITER)}, None, "writer"),
        ("age", {"age": 20 + WRITER, "writer": WRITER.astype(str)}, None, "writer"),
        ("side", {"label": np.where(SIDE, "yes", "no"), "id": ROW, "same": 1}, None, None),
        ("side", {"weight": 0.5 + WRITER / 7, "tags": [["a"]] * 240}, None, None),
        ("side", {"time": np.r_[0, 1, 0, 3:240]}, None, None),
        ("rating", {"rating": ROW % 7, "label": (ROW % 7).astype(str)}, None, None),
        ("side + tone", {"tone": ROW % 3, "condition": ROW % 6}, None, None),
        ("side", {"shop": ROW % 15}, "shop", "shop"),
        ("side", {"thread": ROW % 48, "writer": WRITER}, "thread", "writer"),
        ("C(shop)", {"shop": ROW % 15}, "shop", None),
    ],
)
def test_which_column_is_a_cluster(formula, columns, fitted, expected):
    fit, frame = copied(FIT), pd.DataFrame({"side": SIDE, **columns})
    fit.idata.attrs["inference"] = json.dumps(FIT.settings | {"cluster": fitted})
    corpus = pt.Corpus(lda_corpus(240)[0].counts, VOCABULARY, frame)
    assert fit.effects(formula, corpus).cluster == expected


def test_weights_give_the_population_from_which_an_uneven_sample_came():
    """The young are sampled four times as often, and only among them do the sides differ."""
    young, truth, found = np.arange(300) < 240, np.array([-0.2, 0.2, 0, 0]), []
    frame = pd.DataFrame({"side": np.arange(300) % 2, "weight": np.where(young, 1, 4)})
    means = np.array([0.5, 0.1, 0.2, 0.2]) + np.outer(young * frame["side"], 2 * truth)
    for seed in range(40):
        corpus = pt.Corpus(lda_corpus(300, seed, 3 * means)[0].counts, VOCABULARY, frame)
        found.append(FIT.effects("side", corpus, weights="weight").table.loc["side"])
    assert covers(pd.concat(found), truth).mean() == pytest.approx(0.9, abs=0.06)
    assert not covers(FIT.effects("side", corpus).table.loc["side"], truth)[1]


@given(st.integers(0, 99), st.floats(1e-6, 1e6))
def test_a_weight_counts_as_copies_and_its_scale_does_not_matter(corpus, seed, scale):
    copies = np.random.default_rng(seed).integers(0, 3, len(corpus))
    rows = np.arange(len(corpus)).repeat(copies)
    repeated = pt.Corpus(corpus.counts[rows], VOCABULARY, corpus.metadata.iloc[rows])
    weighted = FIT.groups("party", corpus, weights=scale * copies).table
    plain, ends = FIT.groups("party", repeated).table, ["mean", "lower", "upper"]
    np.testing.assert_allclose(weighted[ends], plain[ends], atol=0.01)
    np.testing.assert_allclose(weighted["mean"], plain["mean"], atol=1e-9)


def test_small_groups_and_levels_are_pooled_for_a_report():
    names = ["big"] * 40 + ["large"] * 14 + ["ann", "bob", "bob", "cy", "cy", "cy"]
    frame = pd.DataFrame({"name": names, "rank": [1] * 30 + [2] * 28 + [3] * 2})
    frame["side"] = [0, 1] * 20 + [0] * 12 + [1] * 2 + [0, 1] * 3
    fit = lda_fit(pt.Corpus(lda_corpus(60)[0].counts, VOCABULARY), draws=2)
    corpus = pt.Corpus(lda_corpus(60)[0].counts, VOCABULARY, frame)
    with mock.patch("ppl_topics.api.effects.these_or_training", return_value=(corpus, ())):
        (named, ranked), effects = together(fit, ["name", "rank"], "name", smallest=5)
        with pytest.raises(pt.InputError, match="singles out fewer than 5"):
            together(fit, [], "side * I(name == 'large')", smallest=5)
    assert named.sizes.to_dict() == {"big": 40, "large": 14, "(other)": 6}
    assert ranked.sizes.to_dict() == {1: 30, 2: 28}
    assert "2 documents are left out" in " ".join(ranked.notes)
    assert set(effects.curve("name").index.unique("value")) == {"big", "large", "(other)"}


def test_a_topic_that_a_chain_lacks_is_marked(corpus):
    other = np.r_[TOPIC_WORD[:3], TOPIC_WORD[3:, ::-1]]
    chains = [{"topic_word": own, "topic_shape": known.ALPHA} for own in (TOPIC_WORD, other)]
    fit = known.known_fit(known.LDA, chains, draws=2)
    fit.idata["alignment/close"].values[1, 3] = False
    found = fit.effects(FORMULA, corpus)
    assert found.table.loc[PARTY, "reproducible"].tolist() == [True, True, True, False]
    assert "may not find topic 3" in repr(found)
    alone = FIT.effects(FORMULA, corpus).table.xs(3, level="topic")["mean"]
    np.testing.assert_allclose(found.table.xs(3, level="topic")["mean"], alone, atol=5e-4)


def test_doubt_about_the_topics_widens_the_intervals(corpus):
    fit, merged = copied(FIT), np.r_[TOPIC_WORD[:1] * 0.6 + 0.4 * TOPIC_WORD[1], TOPIC_WORD[1:]]
    fit.idata["posterior/topic_word"].values[:, 1] = merged
    sure, unsure = (x.effects("year", corpus).table.loc["Intercept", 0] for x in (FIT, fit))
    assert unsure["upper"] - unsure["lower"] > 3 * (sure["upper"] - sure["lower"])


def test_topics_that_hold_some_of_each_other_do_not_inflate_effects():
    blend = 0.88 * np.eye(TOPICS) + 0.12 / TOPICS
    apart = np.c_[np.kron(np.eye(TOPICS), np.full(15, 1 / 15)), np.zeros(TOPICS)]
    np.testing.assert_allclose(mixing(blend @ apart), blend)
    np.testing.assert_allclose(mixing(0.9 * apart + 0.1 / 61), np.eye(TOPICS), atol=1e-9)
    corpus, own = speeches(documents=3000, lengths=100)
    truth = np.linalg.lstsq(design_of(corpus), own)[0]
    fit = lda_fit(topic_word=blend @ TOPIC_WORD, draws=2)
    table = fit.effects(FORMULA, corpus, scope="documents").table.loc[PARTY]
    np.testing.assert_allclose(table["mean"], truth[1], atol=0.008)
    assert covers(table, truth[1] / 0.88)[:2].all()


def test_half_samples_that_miss_a_part_of_each_topic_do_not_shrink_effects():
    corpus, own = speeches(documents=3000, lengths=100)
    rng = np.random.default_rng(0)
    topics = np.array([[rng.dirichlet(12 * own + 0.05) for own in TOPIC_WORD] for _ in range(8)])
    fit = known.with_halves(FIT, topics)
    truth = np.linalg.lstsq(design_of(corpus), own)[0][1]
    frequencies = np.linalg.lstsq(design_of(corpus), corpus.counts.toarray() / 100)[0][1]
    plain = np.mean([frequencies @ word_scores(half, np.ones(TOPICS)) for half in topics], 0)
    assert plain @ truth / (truth @ truth) < 0.9
    np.testing.assert_allclose(
        fit.effects(FORMULA, corpus).table.loc[PARTY, "mean"], truth, atol=0.008
    )


def test_half_samples_give_the_topics_sampling_error(corpus):
    rng = np.random.default_rng(0)
    topics = np.array([[rng.dirichlet(300 * own + 1e-3) for own in TOPIC_WORD] for _ in range(8)])
    fit = known.with_halves(FIT, topics)
    alone = [lda_fit(topic_word=own, draws=1).effects("year", corpus).table for own in topics]
    table, by_half = fit.effects("year", corpus).table, pd.concat(alone, axis=1)
    sampling = (by_half["upper"].mean(axis=1) - by_half["mean"].mean(axis=1)) / 1.645
    expected = 1.645 * np.hypot(sampling, by_half["mean"].std(axis=1))
    np.testing.assert_allclose(table.eval("upper - mean"), expected, rtol=0.12)
    assert (expected / (1.645 * sampling)).max() > 1.15
    these = fit.effects("year", corpus, scope="documents").table
    np.testing.assert_allclose(these["mean"], table["mean"])
    sides, bursty = np.arange(300) % 2, lda_corpus(300, urn=10)[0]
    words = partial(fit.word_contrast, sides, 0, documents=bursty, words=5)
    widths = [words(scope=x).eval("upper - lower").mean() for x in ("documents", "population")]
    assert widths[0] < 0.8 * widths[1]


def test_empty_documents_and_lone_clusters_are_told_of(corpus):
    counts = corpus.counts.toarray()
    counts[:3] = 0
    found = FIT.effects(FORMULA, pt.Corpus(counts, VOCABULARY, corpus.metadata))
    assert "3 documents have no word" in " ".join(found.notes)
    pd.testing.assert_frame_equal(
        found.table, FIT.effects(FORMULA, corpus.take(slice(3, None))).table
    )
    lone = FIT.effects("I(speaker == 0) + year", corpus, cluster="speaker")
    assert lone.table["lower"].isna().groupby("term", sort=False).all().tolist() == [0, 1, 0]
    assert "rests on a single cluster" in " ".join(lone.notes)


def test_a_column_of_any_library_is_a_cluster(corpus, effects):
    speakers = corpus.metadata["speaker"].tolist()
    for column in (speakers, pl.Series(speakers), pa.array(speakers), pa.chunked_array([speakers])):
        pd.testing.assert_frame_equal(
            FIT.effects(FORMULA, corpus, cluster=column).table, effects.table
        )


def test_bad_input_is_refused(corpus, effects):
    gaps = corpus.metadata["year"].mask(lambda year: year > 1)
    odd = with_columns(corpus, gaps=gaps, same=1, twice=lambda x: 2 * x["year"])
    odd.metadata["id"] = [f"id {row}" for row in range(len(odd))]
    for call, message in [
        (lambda: FIT.effects(None, odd), "no covariates: give a formula"),
        (lambda: FIT.effects("yaer", odd), "did you mean 'year'"),
        (lambda: FIT.effects("gaps", odd), f"missing for {gaps.isna().sum()} of 300"),
        (lambda: FIT.effects("same", odd), "constant"),
        (lambda: FIT.effects("year + twice", odd), "twice is collinear with year"),
        (lambda: FIT.effects("id", odd), "300 different values"),
        (lambda: FIT.effects("I(year.sum())", odd), "cannot use year.sum"),
        (lambda: FIT.effects("year", lda_corpus(5)[0]), "no metadata"),
        (lambda: FIT.effects("year", odd, cluster="speakr"), "did you mean 'speaker'"),
        (lambda: FIT.effects("year", odd, cluster="gaps"), "cluster is missing"),
        (lambda: FIT.effects("year", odd, cluster="same"), "one cluster"),
        (lambda: FIT.effects("year", odd, weights="gaps"), "weights is missing"),
        (lambda: FIT.effects("year", odd, weights="year"), "weights is negative"),
        (lambda: FIT.effects("year", odd, weights="party"), "must be numbers"),
        (lambda: FIT.groups("party", odd, weights=np.zeros(300)), "All the weights are 0"),
        (effects.trend, "for groups"),
        (lambda: effects.combine([1, 2]), "rows of 3 numbers"),
        (lambda: FIT.effects("year", odd, probability=90), "between 0 and 1"),
        (lambda: effects.predict({"party": "c", "year": 0}), "'c'"),
        (lambda: effects.predict({"party": "a"}), "year"),
        (lambda: effects.predict({"party": ["a"], "year": [None]}), "missing"),
        (lambda: effects.predict({"party": [], "year": []}), "nothing to predict"),
        (lambda: effects.curve("speaker"), "column of the formula"),
        (lambda: effects.curve("year", by="year"), "another column"),
        (lambda: effects.contrast("a", "b"), "values by column"),
        (lambda: FIT.word_contrast("party", "c", documents=odd), "no group 'c'"),
        (lambda: known.rsm_fit().word_contrast("party", "a", documents=odd), "no words within"),
    ]:
        with pytest.raises(pt.InputError, match=message):
            call()


def test_a_word_contrast_finds_a_change_of_wording_and_not_one_of_subject():
    """Party b talks more about topic 1, and trades two words in topic 0."""
    corpus, own = speeches(documents=1000, lengths=40)
    pure = np.flatnonzero(TOPIC_WORD[0] > 0.8 * TOPIC_WORD.sum(0))
    rare, common = pure[np.argsort(TOPIC_WORD[0, pure])[-2:]]
    changed = TOPIC_WORD.copy()
    changed[0, [common, rare]] += np.array([-0.5, 0.5]) * TOPIC_WORD[0, common]
    words = np.where(design_of(corpus)[:, 1:2], own @ changed, own @ TOPIC_WORD)
    counts = np.random.default_rng(0).multinomial(40, words)
    corpus = pt.Corpus(counts, VOCABULARY, corpus.metadata)
    table = FIT.word_contrast("party", "a", "b", corpus, words=15)
    assert table.index.names == ["topic", "word"]
    assert table.loc[0].index[[0, -1]].tolist() == [VOCABULARY[common], VOCABULARY[rare]]
    assert table.loc[0, "mean"].iloc[0] == pytest.approx(np.log(2), abs=0.15)
    assert table.loc[0, "lower"].iloc[0] > 0.4
    assert covers(table.drop(0), 0).mean() > 0.75
    swapped = FIT.word_contrast("party", "b", "a", corpus, words=15).loc[table.index]
    np.testing.assert_allclose(swapped["upper"], -table["lower"], atol=1e-6)


def test_words_in_bursts_are_not_taken_for_differences_of_wording():
    corpus, rng = lda_corpus(1000, urn=10)[0], np.random.default_rng(0)
    tables = [
        FIT.word_contrast(rng.random(1000) < 0.3, True, documents=corpus, words=15)
        for _ in range(8)
    ]
    assert covers(pd.concat(tables), 0).mean() == pytest.approx(0.9, abs=0.05)
