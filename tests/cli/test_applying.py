import io
import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import ppl_topics as pt

RISKY_IDS = ["=1+1", "+cmd", " @sum", "a;=2", "\x1b[2J"]


@pytest.fixture
def risky():
    Path("risky.json").write_text(json.dumps([{"id": x, "text": "rain"} for x in RISKY_IDS]))
    return "risky.json"


def test_topics_finds_both_subjects(run, fit_file):
    found = run("topics", fit_file, "--words", 4, "--json").json
    assert sorted(sorted(topic["top_words"]) for topic in found) == [
        ["apple", "fig", "pear", "plum"],
        ["fog", "hail", "rain", "snow"],
    ]
    assert " ".join(found[0]["top_words"]) in run("topics", fit_file, "--words", 4).out
    assert run("topics", fit_file, "--out", "a.tsv").out == ""
    columns = list(pd.read_csv("a.tsv", sep="\t"))
    assert columns[:4] == ["topic", "prevalence", "chains", "top_words"]


def test_transform_agrees_with_python(run, fit_file, posts):
    outcome = run("transform", fit_file, posts, "--out", "a.csv")
    assert "text column: body" in outcome.err
    table = pd.read_csv("a.csv", dtype={"id": str}, index_col="id")
    expected = pt.load(fit_file).transform(pt.read_corpus(posts))
    assert list(table.index) == list(expected.index)
    np.testing.assert_allclose(table, expected)
    assert run("transform", fit_file, posts).out == Path("a.csv").read_text()


def test_transform_keeps_and_reports_rows_without_known_words(run, fit_file):
    Path("new.csv").write_text("id,text\na,\nb,the\n")
    outcome = run("transform", fit_file, "new.csv", "--json", "--min-df", 5)
    assert [row["id"] for row in outcome.json] == ["a", "b"]
    assert "2 of 2 documents are empty" in outcome.err
    assert "Ignoring --min-df" in outcome.err


def test_no_text_becomes_a_formula_in_csv(run, fit_file, risky):
    printed = run("transform", fit_file, risky).out
    assert '"a;=2"' in printed
    ids = pd.read_csv(io.StringIO(printed))["id"].tolist()
    assert ids == ["'=1+1", "'+cmd", "'@sum", "a;=2", r"\x1b[2J"]
    run("transform", fit_file, risky, "--out", "a.csv")
    assert pd.read_csv("a.csv")["id"].tolist()[:4] == ids[:4]


def test_no_text_becomes_a_formula_in_xlsx(run, fit_file, risky):
    run("transform", fit_file, risky, "--out", "a.xlsx")
    cells = openpyxl.load_workbook("a.xlsx").active["A"][1:]
    assert [cell.value for cell in cells] == ["=1+1", "+cmd", "@sum", "a;=2", r"\x1b[2J"]
    assert {cell.data_type for cell in cells} == {"s"}


def test_score_splits_one_file_or_takes_two(run, fit_file, posts):
    split = run("score", fit_file, posts, "--json").json
    assert (split["documents"], split["tokens"]) == (20, 80)
    assert split["perplexity"] == pytest.approx(4, rel=0.1)
    assert split["unigram_perplexity"] == pytest.approx(8)
    assert "400 tokens of 20 documents" in run("score", fit_file, posts, "--scored", posts).out


def test_mistakes(run, fit_file, posts):
    Path("numbered.ldac").write_text("1 0:2\n")
    assert "--vocab" in run("transform", fit_file, "numbered.ldac").mistake
    assert ".xlsx" in run("transform", fit_file, posts, "--out", "a.doc").mistake
    assert (
        "another purpose"
        in run("transform", fit_file, posts, "--out", posts, "--overwrite").mistake
    )
    assert "give the documents instead" in run("transform", fit_file, fit_file).mistake
    assert "between 0 and 1" in run("score", fit_file, posts, "--fraction", 20).mistake
