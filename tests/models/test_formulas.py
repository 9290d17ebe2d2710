import json

import formulaic
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import interpolate

import ppl_topics as pt
from ppl_topics.models.formulas import formula_columns, learn_design, restore_design

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "party": RNG.choice(["left", "right", "centre"], 60),
        "year": RNG.integers(1950, 2020, 60),
        "page count": RNG.gamma(3, 2, 60),
        "live": RNG.random(60) < 0.5,
        "era": RNG.integers(1, 4, 60),
        "id": [f"doc{i}" for i in range(60)],
        "user.followers": RNG.integers(1, 900, 60),
        "word-count": RNG.integers(1, 900, 60),
        "class": RNG.integers(1, 9, 60),
        "month": np.arange(60) % 12 + 1,
        "day": pd.date_range("2001-01-01", periods=60, freq="30D"),
        "wait": pd.to_timedelta(np.arange(60) % 5 * 36, unit="h"),
        "same": 1,
        "country": "US",
        "gaps": [np.nan, *range(59)],
        "typo": ["n/a", *map(str, range(59))],
    }
)


@pytest.mark.parametrize(
    "formula",
    [
        "party + year",
        "party * bs(year, df=4)",
        "0 + party + live",
        "C(era):scale(year) + poly(`page count`, 2)",
        "cr(year, df=3, constraints='center') + np.log(`page count`) + I(year > 1990)",
        "(party + live + center(year))**2 + I(`page count` ** 2 / 10)",
        "C(party, contr.treatment('right')) + `page count`",
        "party / year + (live + era + `page count`)^3 - live:era",
        "year %in% party + party:C(era) - 1",
    ],
)
def test_the_matrix_is_formulaics_and_a_saved_design_repeats_it_on_a_few_rows(formula):
    expected, design = formulaic.model_matrix(formula, TABLE), learn_design(formula, TABLE)
    assert design.terms == tuple(expected.columns)
    np.testing.assert_allclose(design.matrix(TABLE), expected.to_numpy(float), atol=1e-9)
    again = restore_design(json.loads(json.dumps(design.settings())))
    assert again == design
    np.testing.assert_allclose(again.matrix(TABLE[7:9]), expected[7:9].to_numpy(float), atol=1e-9)


def test_dates_count_in_years_however_they_are_written():
    text = pd.DataFrame({"day": ["2001-01-01", "2001-07-02", "2011-01-01"]})
    design = learn_design("day", text)
    assert design.columns == {"day": "date"}
    for table in text, text.apply(pd.to_datetime), pd.DataFrame({"day": [2001, 2001.5, 2011]}):
        np.testing.assert_allclose(design.matrix(table)[:, 1], [2001, 2001.5, 2011], atol=0.01)


def test_categories_keep_their_order_and_a_number_may_be_one():
    order = pd.Categorical(TABLE["party"], ["right", "unused", "left", "centre"])
    design = learn_design("party + C(era)", TABLE.assign(party=order))
    assert design.levels("party") == ("right", "left", "centre")
    assert design.levels("era") == (1, 2, 3)
    assert design.columns == {"party": "category", "era": "category"}
    as_text = pd.DataFrame({"party": ["left"], "era": ["3"]})
    np.testing.assert_array_equal(design.matrix(as_text), [[1, 1, 0, 0, 1]])


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("partty", "did you mean 'party'.*year"),
        ("gaps", "missing for 1 of 60"),
        ("same", "same is constant"),
        ("country", "'country' is constant"),
        ("year + I(2 * year + 1)", "collinear with year"),
        ("id", "60 different values.*ids"),
        ("typo", "correct values like 'n/a'"),
        ("log(era - 1)", "not a finite number"),
        ("log(party)", "party does not hold plain numbers"),
        ("bs(year, df=2)", "df"),
        ("bs(year, df=10**9)", "cannot use"),
        ("bs(year, df=1000000000)", "can be at most 50"),
        ("C(party, contr.treatment('lfet'))", "did you mean 'left'"),
        ("topic ~ party", "without ~"),
        ("page count", "backticks"),
        (":".join(f"(a{i} + b{i} + c{i})" for i in range(14)), "too many interactions"),
        ("(" + "+".join("abcdefghijklmnopqrstuvwxyz") + ")^99", "too many interactions"),
        (":".join(f"C(year > {1960 + i})" for i in range(30)), "1 to 300 terms"),
        ("year + year^2", r"write I\(year\^2\)"),
        ("log(year)**3", r"write I\(log\(year\)\^3\)"),
        ("party * year * year", r"write I\(year\^2\)"),
        ("year^0.5", "Write a power"),
        ("year / era", r"write I\(a / b\)"),
        ("year - era", r"write I\(a - b\)"),
        ("year - 1990", r"write I\(a - b\)"),
        ("year > 1990", r"inside I\(\)"),
        ("I(year > 1990 & live)", "in brackets"),
        ("I(year > 1990 & year < 2000)", "in brackets"),
        ("I((party == 'left') | (party == 'rihgt'))", "'rihgt'"),
        ("log(word-count)", "`word-count`, in backticks"),
        ("factor(era)", r"Write C\(x\)"),
        ("poly(era, 3)", "3 different values allow 1 to 2 terms"),
        ("cc(month, df=1)", "df of at least 2"),
        ("party + poly(year, 0)", "makes no terms"),
        ("bs(year, knots=[1900])", "knot 1900 is not between"),
        ("bs(year, df=4, intercept=TRUE)", "bs takes a column, df, knots"),
        ("*".join("abcdefghijklmnopqrstuvwxyz"), "too many interactions"),
        ("", "A formula is text"),
        (["party"], "A formula is text"),
    ],
)
def test_a_formula_that_does_not_suit_the_table_says_why(formula, cause):
    with pytest.raises(pt.InputError, match=cause):
        learn_design(formula, TABLE)


def matrix(formula, table=TABLE):
    return learn_design(formula, TABLE).matrix(table)[:, 1:]


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("I(year^2 / 10)", TABLE["year"] ** 2 / 10),
        ("I(-era^(1 / 2))", -(TABLE["era"] ** 0.5)),
        ("log(user.followers)", np.log(TABLE["user.followers"])),
        ("log(`class`)", np.log(TABLE["class"])),
        ("I(year + `era` + `page count`)", TABLE[["year", "era", "page count"]].sum(axis=1)),
        ("scale(year, 1990, FALSE)", TABLE["year"] - 1990),
        ("I(day >= '2003-02-01')", TABLE["day"] >= "2003-02-01"),
        ("I((era == '2') & (live == TRUE))", (TABLE["era"] == 2) & TABLE["live"]),
        ("wait", np.arange(60) % 5 * 1.5),
    ],
)
def test_a_factor_means_what_it_does_in_r(formula, expected):
    np.testing.assert_allclose(matrix(formula)[:, 0], expected)


def spline(kind, knots):
    """Each curve of a cubic spline's space, by SciPy."""
    if kind == "b":
        return interpolate.BSpline(np.pad(knots, 3, "edge"), np.eye(len(knots) + 2), 3)
    values = np.eye(len(knots))
    values[-1] = values[0 if kind == "periodic" else -1]
    return interpolate.CubicSpline(knots, values, bc_type=kind)


@pytest.mark.parametrize(
    ("formula", "kind", "knots"),
    [
        ("bs(month, knots=[8, 3])", "b", [1, 3, 8, 12]),
        ("bs(month, knots=5)", "b", [1, 5, 12]),
        ("cr(month, knots=c(8, 3))", "natural", [1, 3, 8, 12]),
        ("cc(month, knots=[8, 3], lower_bound=0, upper_bound=12)", "periodic", [0, 3, 8, 12]),
    ],
)
def test_a_spline_spans_the_curves_that_scipy_gives(formula, kind, knots):
    ours, theirs = learn_design(formula, TABLE).matrix(TABLE), spline(kind, knots)(TABLE["month"])
    np.testing.assert_allclose(
        ours @ np.linalg.pinv(ours), theirs @ np.linalg.pinv(theirs), atol=1e-8
    )


def test_a_cycle_puts_december_one_step_before_january():
    with pytest.warns(pt.TopicsWarning, match="as 12 long"):
        rows = matrix("cc(month, df=4)", pd.DataFrame({"month": [1, 13, 12, 0]}))
    np.testing.assert_allclose(rows[[0, 2]], rows[[1, 3]], atol=1e-12)
    assert np.abs(rows[0] - rows[2]).max() > 0.1
    with pytest.warns(pt.TopicsWarning, match="treats 1 and 12 as the same"):
        matrix("cc(month, df=4, lower_bound=1, upper_bound=12)")


@pytest.mark.parametrize(
    "formula", ["year", "bs(year, df=4)", "cr(year, df=3)", "poly(year, 3)", "party * log(year)"]
)
def test_a_value_beyond_the_fitted_range_is_held_at_its_edge(formula):
    for far, edge in (2100, TABLE["year"].max()), (19, TABLE["year"].min()):
        with pytest.warns(pt.TopicsWarning, match="'year' goes beyond .* held within 19"):
            beyond = matrix(formula, TABLE.assign(year=far))
        np.testing.assert_allclose(beyond, matrix(formula, TABLE.assign(year=edge)))


def test_a_ratio_of_values_in_range_cannot_outweigh_a_new_documents_words():
    table = pd.DataFrame({"likes": [1, 30, 200, 9000], "readers": [10, 100, 1000, 10_000]})
    corpus = pt.Corpus(np.ones((4, 2), int), ["a", "b"], metadata=table)
    model = pt.models.lda(2, prevalence="I(likes / readers)").for_corpus(corpus)
    with pytest.warns(pt.TopicsWarning, match="likes / readers.* is held"):
        far = model.context(pd.DataFrame({"likes": [9000], "readers": [10]}))
    np.testing.assert_allclose(far, 3)


def test_a_threshold_or_a_season_goes_on_beyond_the_range():
    later = pd.DataFrame({"year": [2100], "day": [2030.25]})
    np.testing.assert_allclose(matrix("I(year > 1990) + I(day % 1)", later), [[1, 0.25]])


@pytest.mark.parametrize(
    ("column", "same", "refused"),
    [
        ("live", [True, "TRUE", "true", 1, "1"], [2, "maybe"]),
        ("C(live)", [True, "TRUE", 1], [2]),
        (
            "year",
            [2000, "2000", 2000.0],
            [pd.Timestamp("2000"), pd.Timedelta(days=2), "2,000", [1]],
        ),
        (
            "day",
            ["2002-01-01", pd.Timestamp("2002"), pd.Timestamp("2002").date()],
            ["1/2/2002", 20020101, True],
        ),
        ("wait", [pd.Timedelta(hours=36), "36h", "1 days 12:00:00", 1.5], [pd.Timestamp("2000")]),
        ("party", ["left"], ["green", 1, ["left"]]),
    ],
)
def test_a_new_value_is_read_as_the_fitted_column_was_or_refused(column, same, refused):
    design = learn_design(column, TABLE)
    (name,) = design.columns
    rows = [design.matrix(pd.DataFrame({name: [value]})) for value in same]
    np.testing.assert_allclose(rows, [rows[0]] * len(rows))
    for value in refused:
        with pytest.raises(pt.InputError, match=name):
            design.matrix(pd.DataFrame({name: [value]}))


def test_a_saved_design_keeps_the_meaning_that_it_was_fitted_with():
    learned = {"kinds": {"year": "number"}, "levels": {}, "recoded": {}, "states": {}}
    saved = {"formula": "year + year^2", "terms": ["Intercept", "year"]}
    design = restore_design(saved | {"learned": json.dumps(learned)})
    np.testing.assert_array_equal(design.matrix(TABLE)[:, 1], TABLE["year"])


@pytest.mark.parametrize(
    "template",
    [
        "open({path!r}, 'w')",
        "I(year.to_csv({path!r}))",
        "np.save({path!r}, year)",
        "bs(year, df=open({path!r}, 'w'))",
        "{{[open({path!r}, 'w') for _ in year]}}",
        "C(party, levels=open({path!r}, 'w'))",
    ],
)
def test_a_formula_never_runs_code(template, tmp_path):
    formula = template.format(path=str(tmp_path / "made"))
    with pytest.raises(pt.InputError, match="cannot use"):
        formula_columns(formula)
    with pytest.raises(pt.InputError, match="cannot use"):
        restore_design({"formula": formula, "terms": [], "learned": "{}"})
    assert not list(tmp_path.iterdir())


PIECES = "party year live era ( ) + - : * / ** ^ , ` ' 2 0 1 . bs( C( I( poly( df=4 == > ~ | { }"


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES.split()), max_size=7))
def test_any_text_gives_a_finite_matrix_or_a_message(pieces):
    try:
        design = learn_design("".join(pieces), TABLE)
    except pt.InputError:
        return
    assert np.isfinite(design.matrix(TABLE)).all()
