import shutil
from pathlib import Path

import pytest

import ppl_topics as pt


def test_report_passes_on_its_flags(run, fit_file, monkeypatch):
    calls = []
    monkeypatch.setattr(pt.Fit, "report", lambda _, path, **options: calls.append((path, options)))
    flags = "--out a.html --group year --group party --examples 2 --title Posts"
    flags += " --outcome vote --predictors 0,war --controls age --weights w"
    assert (
        run("report", fit_file, *flags.split(), "--effects", "year", "--cluster", "party").status
        == 0
    )
    options = {"groups": ["year", "party"], "examples": 2, "title": "Posts", "overwrite": False}
    options |= {"outcome": "vote", "predictors": [0, "war"], "controls": "age", "weights": "w"}
    options |= {"effects": "year", "cluster": "party", "family": "gaussian"}
    assert calls == [(Path("a.html"), options)]


def test_compare_gives_json_a_table_and_a_page(run, fit_file, posts):
    shutil.copy(fit_file, "fit.nc")
    arguments = "compare", fit_file, "fit.nc", "--test", posts
    outcome = run(*arguments, "--json", "--out", "a.html")
    assert "train" in outcome.err  # these documents are not held out
    found = outcome.json
    assert {row["model"] for row in found["models"]} == {str(fit_file), "fit.nc"}
    score = run("score", fit_file, posts, "--json").json
    assert found["models"][0]["perplexity"] == pytest.approx(score["perplexity"], rel=0.02)
    assert f"{found['models'][0]['perplexity']:.1f}" in Path("a.html").read_text("utf-8")
    assert found["conclusion"] in run(*arguments).out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("report FIT --out taken.html", "already exists"),
        ("report FIT --out FIT --overwrite", "another purpose"),
        ("report FIT --group colour", "colour"),
        ("compare FIT --test POSTS", "at least two"),
        ("compare FIT FIT --test POSTS", "twice"),
        ("compare FIT b.nc --test POSTS --out taken.html", "already exists"),
        ("compare FIT b.nc --test POSTS --measure best", "whole-document"),
    ],
)
def test_mistakes(run, fit_file, posts, arguments, cause):
    Path("taken.html").write_text("precious")
    shutil.copy(fit_file, "b.nc")
    files = {"FIT": fit_file, "POSTS": posts}
    assert cause in run(*(files.get(word, word) for word in arguments.split())).mistake
    assert [path.read_text() for path in Path().glob("*.html")] == ["precious"]
