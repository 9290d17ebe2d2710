import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ppl_topics as pt
from ppl_topics.evaluation.effects.grouping import MISSING, group_by
from tests import known
from tests.known import lda_corpus, lda_fit, rsm_corpus, rsm_fit

# Many groups from each of two populations: each is one repeat of the experiment.
GROUPS, EACH = 48, 32
GROUP = np.arange(GROUPS).repeat(EACH)
BY = pd.Categorical(GROUP)
MEANS = np.tile([[0.65, 0.1, 0.2, 0.05], [0.15, 0.5, 0.2, 0.15]], (GROUPS // 2, 1))


@pytest.fixture(scope="module")
def study():
    """The fit, whose prior knows no groups; short documents; and each group's own mean."""
    lengths = np.where(GROUP % 2, 10, 20)
    corpus, proportions = lda_corpus(len(GROUP), alpha=4 * MEANS[GROUP], lengths=lengths)
    return lda_fit(corpus, draws=15), proportions.reshape(GROUPS, EACH, -1).mean(1)


@pytest.fixture(scope="module")
def population(study):
    return study[0].groups(BY)


def coverage(table, truth):
    return np.mean((table["lower"] <= np.ravel(truth)) & (np.ravel(truth) <= table["upper"]))


def test_intervals_cover_these_documents_only_once_the_shrinkage_is_undone(study, population):
    fit, own = study
    adjusted, plain = (fit.groups(BY, scope="documents", adjust=x) for x in (True, False))
    assert 0.82 < coverage(adjusted.table, own) < 0.97
    assert coverage(plain.table, own) < 0.75
    assert "too small" in plain.notes[0]
    assert coverage(adjusted.table, MEANS) < 0.8
    sides, gap = (range(0, GROUPS, 2), range(1, GROUPS, 2)), (own[::2] - own[1::2]).mean(0)
    errors = [np.abs(found.contrast(*sides)["mean"] - gap).max() for found in (adjusted, plain)]
    assert errors[0] < errors[1] / 2


def test_intervals_cover_the_population_and_its_contrasts(population):
    assert 0.84 < coverage(population.table, MEANS) < 0.97
    pairs = pd.concat([population.contrast(group, group + 1) for group in range(0, GROUPS, 2)])
    assert 0.82 < coverage(pairs, MEANS[::2] - MEANS[1::2]) < 0.98
    assert pairs.loc[0, "p_positive"].min() > 0.99


def test_a_contrast_is_a_combination_of_the_table(population):
    np.testing.assert_allclose(population.table["mean"].unstack().sum(axis=1), 1)
    means = population.combine(np.eye(GROUPS))["mean"].unstack()
    np.testing.assert_allclose(population.contrast(3)["mean"], means.loc[3] - means.drop(3).mean())
    assert population.varying(2) == [0, 1]


def test_the_draws_agree_with_the_table(population):
    draws = population.idata["posterior/prevalence"].to_numpy()[0]
    ends = np.quantile(draws, [0.05, 0.95], axis=0).reshape(2, -1).T
    assert np.abs(ends - population.table[["lower", "upper"]]).mean(axis=None) < 0.006


def test_a_trend_is_the_weighted_slope_for_a_year():
    dates = pd.Series(pd.to_datetime(["2000-01-01", "2002-01-01", "2010-01-01", None]))
    groups = rsm_fit().groups(dates.repeat([10, 30, 20, 5]).to_numpy(), rsm_corpus(65))
    means = groups.table["mean"].to_numpy().reshape(4, -1)[:3]
    slopes = np.polyfit([0, 2, 10], means, 1, w=np.sqrt([10, 30, 20]))[0]
    np.testing.assert_allclose(groups.trend()["mean"], slopes, rtol=0.01)


def test_a_sample_still_covers_all_the_documents():
    fit, corpus, group = rsm_fit(), rsm_corpus(2400), pd.Categorical(np.arange(2400) % 40)
    whole, sampled = (fit.groups(group, corpus, scope="documents", sample=x) for x in (None, 1000))
    by_hand = fit.transform(corpus).groupby(group).mean()
    np.testing.assert_allclose(whole.table["mean"].unstack(), by_hand, atol=1e-6)
    assert whole.table["lower"].isna().all()
    assert whole.contrast(0)["p_positive"].isna().all()
    assert "point estimate has no intervals" in whole.notes[-1]
    assert 0.82 < coverage(sampled.table, by_hand) < 0.97
    assert "sample of 1,000 of the 2,400" in sampled.notes[1]


def test_copies_of_a_document_add_no_evidence_once_they_are_clustered():
    fit, corpus, group = rsm_fit(), rsm_corpus(200), np.arange(200) % 5
    source = np.arange(200).repeat(9)
    copies = pt.Corpus(corpus.counts[source], corpus.vocabulary)

    def width(*arguments, **options):
        return fit.groups(*arguments, **options).table.eval("upper - lower").mean()

    once = width(group, corpus)
    assert width(group[source], copies) == pytest.approx(once / 3, rel=0.15)
    assert width(group[source], copies, cluster=source) == pytest.approx(once, rel=0.15)


def test_a_group_of_one_has_no_interval_for_its_population():
    groups = rsm_fit().groups(["lone", None, None, "b", "b"], rsm_corpus(5))
    assert groups.sizes.to_dict() == {"b": 2, "lone": 1, MISSING: 2}
    assert groups.table["lower"].isna().groupby("group").all().to_dict()["lone"]
    assert groups.table.loc["b"].notna().all(axis=None)
    assert groups.contrast("lone")["lower"].isna().all()
    assert any("single document has no interval: lone" in note for note in groups.notes)


def test_a_chain_that_lacks_a_topic_is_left_out_of_it():
    chains, corpus = [known.rsm_params(seed=0), known.rsm_params(seed=1)], rsm_corpus(30)
    fit = known.known_fit(pt.models.rsm(known.TOPICS), chains, draws=2)
    fit.idata["alignment/close"].values[1, 2] = False
    table = fit.groups(["all"] * 30, corpus).table
    assert table["chains"].tolist() == [2, 2, 1, 2]
    np.testing.assert_allclose(table["mean"], fit.transform(corpus).mean(), atol=1e-6)


def test_a_series_is_matched_to_the_documents_by_id():
    corpus = rsm_corpus(6).take([4, 1, 2])
    groups = rsm_fit().groups(pd.Series(list("abbcde"), name="kind"), corpus)
    assert (groups.by, groups.sizes.to_dict()) == ("kind", {"b": 2, "d": 1})


def test_a_column_of_a_sorted_frame_is_refused():
    """The documents have only row numbers, which the column's index holds in another order."""
    corpus, kinds = lda_corpus(6)[0], pd.Series(list("aaabbb"), [5, 0, 3, 1, 4, 2])
    with pytest.raises(pt.InputError, match="in order or by that index"):
        lda_fit().groups(kinds, corpus)


@pytest.mark.parametrize("kind", [pl.Series, pa.array, lambda x: pl.DataFrame({"kind": x})])
@pytest.mark.parametrize(
    "values", [["b", None, "a"], [2, 1, None], [datetime.date(2020, 5, day) for day in (2, 1, 2)]]
)
def test_a_column_of_polars_or_arrow_is_as_good_as_a_list(kind, values):
    corpus, fit = lda_corpus(3)[0], lda_fit(draws=2)
    pd.testing.assert_frame_equal(*(fit.groups(x, corpus).table for x in (kind(values), values)))


DAYS = pd.Series(pd.date_range("2020-01-01", periods=400))


@pytest.mark.parametrize(
    ("values", "bins", "labels"),
    [
        (range(1934, 2021), None, ["1930 to 1939", "2020"]),
        (range(1934, 2021), [1900, 1950, 2020], ["1900 to 1949", "1950 to 2020"]),
        (np.linspace(0, 1, 50), 2, ["0 to 0.5", "0.5 to 1"]),
        ([3.0, 1.0, np.nan], None, [1, MISSING]),
        (pd.to_timedelta(range(50), "D"), 2, ["0 to 24", "25 to 49"]),
        ([True, False], None, [False, True]),
        (pd.Categorical(["low", "high"], ["low", "unused", "high"]), None, ["low", "high"]),
        (DAYS, None, ["2020-01", "2021-02"]),
        (DAYS.dt.tz_localize("Asia/Tokyo"), "Y", ["2020", "2021"]),
        (DAYS.dt.strftime("%Y-%m-%dT00:00:00+09:00"), "Q", ["2020Q1", "2021Q1"]),
        ([datetime.date(2020, 5, 1), None], None, ["2020-05-01", MISSING]),
        (
            DAYS,
            ["2020-01-01", "2020-03-01", "2022-01-01"],
            ["2020-01-01 to 2020-03-01", "2020-03-01 to 2022-01-01"],
        ),
    ],
)
def test_the_first_and_last_group(values, bins, labels):
    assert group_by(pd.Series(values), bins).labels[[0, -1]].tolist() == labels


@given(
    st.lists(
        st.floats(-1e9, 1e9) | st.integers(-99, 99) | st.just(np.nan), min_size=1, max_size=60
    ),
    st.none() | st.integers(1, 9),
)
def test_bins_hold_every_document_in_order(values, bins):
    values = pd.Series(values, dtype=float)
    found = group_by(values, bins)
    codes, labels, positions = found.codes, found.labels, found.positions
    assert set(codes) == set(range(len(labels)))
    assert labels.is_unique
    assert (np.diff(codes[values.argsort(kind="stable")[: values.count()]]) >= 0).all()
    assert np.isnan(positions).sum() == values.isna().any()


def test_groups_that_cannot_be_made_are_refused():
    metadata = pd.DataFrame({"year": range(300), "party": ["a", "b"] * 150})
    corpus, fit = pt.Corpus(rsm_corpus(300).counts, known.VOCABULARY, metadata), rsm_fit()
    parties = fit.groups("party", corpus)
    for call, message in [
        (lambda: fit.groups("yaer", corpus), "did you mean 'year'"),
        (lambda: fit.groups("year", rsm_corpus(3)), "no metadata"),
        (lambda: fit.groups([1, 2], corpus), "each of the 300 documents"),
        (lambda: fit.groups([[1]] * 300, corpus), "one plain value"),
        (lambda: fit.groups("year", corpus, bins=[0, 100]), "199 documents fall outside"),
        (lambda: fit.groups("year", corpus, bins=300), "300 groups"),
        (lambda: fit.groups("party", corpus, bins=3), "numbers and dates"),
        (
            lambda: fit.groups("party", corpus, cluster="year", scope="documents"),
            'scope="population"',
        ),
        (lambda: fit.groups("party", corpus, scope="all"), "Unknown scope"),
        (lambda: parties.contrast("c"), "no group 'c': choose from 'a', 'b'"),
        (lambda: parties.contrast("a", "a"), "no group in common"),
        (parties.trend, "numbers or dates"),
    ]:
        with pytest.raises(pt.InputError, match=message):
            call()
