import html
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import ppl_topics as pt
from ppl_topics.reporting import write_table
from tests.known import VOCABULARY, lda_corpus, lda_fit

ODD = r"=1+1 [a](b) *50%* \input{x} <b>|$_#&"


@pytest.fixture(scope="module")
def fit():
    counts, rng = lda_corpus()[0].counts, np.random.default_rng(0)
    metadata = {"side": rng.choice(["#N/A", ODD], 200), "income": rng.gamma(2, 1e4, 200)}
    corpus = pt.Corpus(counts, VOCABULARY, metadata)
    found = lda_fit(corpus)
    found.idata["alignment"]["similarity"] = found.idata["alignment"]["close"] * 1.0
    found.name_topics({0: ODD})
    return found, corpus


@pytest.fixture(scope="module")
def effects(fit):
    return fit[0].effects("side + income", fit[1], probability=0.95)


def rendered(result, path, **options):
    """The cells that a reader of the Markdown sees."""
    write_table(result, path, overwrite=True, **options)
    page = MarkdownIt().enable(["table", "strikethrough"]).render(path.read_text("utf-8"))
    rows = [re.findall("<t[hd][^>]*>(.*?)</t[hd]>", row) for row in page.split("<tr>")[1:]]
    assert not any("<" in cell for row in rows for cell in row)
    return [list(map(html.unescape, row)) for row in rows]


def test_effects_have_names_and_each_term_its_own_rounding(effects, tmp_path):
    head, *rows = rendered(effects, tmp_path / "a.md")
    assert head == ["Term", "Topic", "Estimate", "95% interval"]
    assert [row[0] for row in rows if row[0]] == ["Intercept", f"side = {ODD}", "income"]
    assert rows[0][1] == f"0 {ODD}"
    shown = [re.findall(r"-?[\d.]+", " ".join(row[2:]).replace("−", "-")) for row in rows]
    exact = effects.table[["mean", "lower", "upper"]].to_numpy()
    errors = np.abs(np.array(shown, float) - exact) / np.ptp(exact, axis=1, keepdims=True)
    assert 0 < errors.max() < 0.05
    assert re.fullmatch(r"0\.\d", rendered(effects, tmp_path / "a.md", digits=1)[1][2])


def test_topics_groups_and_parts_of_a_table(fit, effects, tmp_path):
    topics = fit[0].topics(3)
    head, first, *_ = rendered(topics, tmp_path / "a.md", digits=2)
    assert head[:4] == ["Topic", "Top words", "Prevalence", "90% interval"]
    assert first[1:3] == [", ".join(topics.at[0, "top_words"]), "0.25"]
    groups = rendered(fit[0].groups("side", fit[1]), tmp_path / "a.md")
    assert groups[0] == ["Group", "Topic", "Documents", "Estimate", "90% interval"]
    part = effects.table.loc["income"].iloc[:2].assign(lower=np.nan, upper=np.nan)
    part.attrs["doubted"] = [1]
    _, sure, doubted = rendered(part, tmp_path / "a.md")
    assert ("†" in sure[0], "†" in doubted[0], doubted[-1]) == (False, True, "")


def test_a_workbook_holds_whole_numbers_and_no_formula(fit, tmp_path):
    groups = fit[0].groups("side", fit[1])
    write_table(groups, tmp_path / "a.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "a.xlsx").active
    assert {(cell.value, cell.data_type) for cell in sheet["A"][1:9]} == {(ODD, "s"), ("#N/A", "s")}
    assert sheet["E1"].value == "Lower 90%"
    assert [cell.value for cell in sheet["D"][1:9]] == pytest.approx(groups.table["mean"].tolist())


def test_latex_has_no_command_of_the_users(effects, tmp_path):
    write_table(effects, tmp_path / "a.tex")
    text = (tmp_path / "a.tex").read_text("utf-8")
    assert r"{[}a{]}(b) {*}50\%{*} \textbackslash{}input\{x\} \textless{}b\textgreater{}" in text
    rows = [line for line in text.splitlines() if line.endswith(r"\\")]
    assert [len(re.findall(r"(?<!\\)&", row)) for row in rows] == [3] * 13


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.text(r"a1 \|*_`[]()<>&;~!#:-" + "\n", min_size=1).filter(str.strip))
@example("007")
def test_any_text_reads_the_same_in_markdown(tmp_path_factory, text):
    table = pd.DataFrame({text: [text]})
    shown = rendered(table, tmp_path_factory.getbasetemp() / "any.md")
    assert shown == [[" ".join(text.split())]] * 2


def test_what_cannot_be_written_says_why(fit, effects, tmp_path):
    (tmp_path / "a.md").touch()
    for result, name, message in [
        (effects, "a.docx", "choose from .tex, .md, .xlsx"),
        (fit[0], "a.tex", r"such as fit.topics\(\)"),
        (effects, "a.md", "overwrite"),
    ]:
        with pytest.raises(pt.InputError, match=message):
            write_table(result, tmp_path / name)
