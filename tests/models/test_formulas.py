import json

import formulaic
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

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
        ("(party + year)**99999", "too many interactions"),
        ("*".join("abcdefghijklmnopqrstuvwxyz"), "too many interactions"),
        ("", "A formula is text"),
        (["party"], "A formula is text"),
    ],
)
def test_a_formula_that_does_not_suit_the_table_says_why(formula, cause):
    with pytest.raises(pt.InputError, match=cause):
        learn_design(formula, TABLE)


def test_new_rows_are_checked():
    design = learn_design("party + bs(year, df=4)", TABLE)
    with pytest.raises(pt.InputError, match="'green', which the model does not know"):
        design.matrix(TABLE.assign(party="green"))
    with pytest.warns(pt.TopicsWarning, match="holds its end values"):
        beyond = design.matrix(TABLE.assign(year=2100))
    np.testing.assert_allclose(beyond, design.matrix(TABLE.assign(year=TABLE["year"].max())))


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


PIECES = "party year live era ( ) + - : * / ** , ` ' 2 0 1 . bs( C( I( poly( df=4 == > ~ | { }"


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES.split()), max_size=7))
def test_any_text_gives_a_finite_matrix_or_a_message(pieces):
    try:
        design = learn_design("".join(pieces), TABLE)
    except pt.InputError:
        return
    assert np.isfinite(design.matrix(TABLE)).all()
