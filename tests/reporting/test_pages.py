"""The HTML reports as text. `test_browser.py` opens them."""

import html
import re
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import ppl_topics as pt
from ppl_topics.api import describing
from ppl_topics.corpus import TextSettings
from ppl_topics.evaluation.checks.text_statistics import SCALARS
from ppl_topics.reporting.pages import differences, methods, quotes, recipe, wording
from ppl_topics.reporting.pages.findings import without_small_groups
from ppl_topics.reporting.pages.rendering import telling_apart
from ppl_topics.results.annotations import annotate
from ppl_topics.results.record import training_corpus
from tests.api import test_long_runs as long_runs


def section(path, name):
    found = re.search(f'<section id="{name}">(.*?)</section>', path.read_text("utf-8"), re.DOTALL)
    return html.unescape(re.sub("<[^>]*>", "", found[1]))


def test_no_code_name_is_left_and_terms_are_explained_where_they_stand(report, odd_fit):
    codes = [name for name in (*SCALARS, *odd_fit.diagnose().summary.index) if "_" in name]
    for name in ("verdict", "checks", "chains"):
        text = section(report, name)
        assert [code for code in codes if code in text] == []
        for term in ("R-hat", "ESS", "NPMI"):
            assert (term in text) == (wording.terms_in(term)[term] in text)


def test_the_methods_paragraph_has_the_settings_and_a_reference_for_each_citation(report, odd_fit):
    text = section(report, "reproduce")
    for fact in "400 documents", "4 topics", "3 chains of 700 steps", "40 draws", "layers = (4, 3)":
        assert fact in text
    assert f"ppl-topics {pt.__version__}, NumPyro" in text
    cited = re.findall(r"\((\w+) (?:et al\.|and \w+) (\d{4})\)", text)
    assert f"found it, was {odd_fit.diagnose().topics['r_hat'].max():.2f}" in text
    assert "into two halves" in text
    assert ("Gan", "2015") in cited
    assert sorted(cited) == re.findall(r"^ *(\w+), [A-Z]\..*? \((\d{4})\)\.", text, re.MULTILINE)


@pytest.mark.parametrize(
    ("observed", "flagged", "result", "shown"),
    [
        (7.14, False, "matches", "7.14"),
        (7.1299, False, "a little low", "7.1299"),
        (7.2, False, "a little high", "7.20"),
        (812.3, True, "flagged: too high", "812"),
    ],
)
def test_a_checks_result_agrees_with_the_digits_shown(observed, flagged, result, shown):
    row = {"observed": observed, "expected": 7.14, "lower": 7.13, "upper": 7.15, "flagged": flagged}
    assert wording.check_result(row)[1] == result
    assert format(observed, telling_apart(row)) == shown


def quoted(text, words, settings=None):
    (quote,) = quotes.quote_all({0: [text]}, {0: words}, settings)[0][0]
    return str(quote.opening + quote.rest)


@pytest.mark.parametrize(
    ("text", "words", "settings", "marked"),
    [
        ("War, forward! Postwar war.", ["war"], {}, ["War", "war"]),
        ("Taxes on a taxi, taxed", ["tax"], {"stem": "english"}, ["Taxes", "taxed"]),
        ("Health\ncare, not health", ["health care"], {}, ["Health\ncare"]),
        ("Bush on a bush", ["Bush"], {"lowercase": False}, ["Bush"]),
        ("我们的经济发展", ["经济"], {}, ["经济"]),
        ("Cafe\u0301s or cafe\u0301", ["café"], {}, ["cafe\u0301"]),
    ],
)
def test_a_topics_words_are_marked_as_they_were_counted(text, words, settings, marked):
    page = quoted(text, words, TextSettings(**settings))
    assert re.findall("<mark>(.*?)</mark>", page, re.DOTALL) == marked


@given(
    st.text("<>&'\" ab(\\$é中", max_size=700),
    st.lists(st.text("<&ab(\\$ ", min_size=1), min_size=1),
)
def test_marking_changes_no_text(text, words):
    unmarked = re.sub("</?mark>", "", quoted(text, words))
    assert "<" not in unmarked
    assert html.unescape(unmarked) == text


def test_many_long_documents_share_the_room():
    texts = {topic: ["a<b " * 6000] * 3 for topic in range(20)}
    found, limit = quotes.quote_all(texts, dict.fromkeys(texts, ("c",)), None)
    every = [quote for own in found.values() for quote in own]
    assert 0.9e6 < sum(len(quote.opening + quote.rest) for quote in every) <= 1e6
    assert {len(html.unescape(quote.opening + quote.rest)) for quote in every} == {limit}
    assert quotes.quote_all({0: texts[0]}, {0: ["c"]}, None)[1] == 20_000
    assert quotes.quote_all(texts, dict.fromkeys(texts, ("c",)), None, room=-5)[1] == 400


def test_the_recipe_repeats_the_fit(odd_fit, monkeypatch):
    monkeypatch.setattr(pt, "fit", lambda model, corpus, **settings: (model, settings))
    names = {"corpus": None}
    exec(recipe.code(odd_fit), names)
    assert names["fit"] == (odd_fit.model, odd_fit.settings)


@pytest.mark.parametrize("story", ["interrupted", "resumed", "lengthened", "extended"])
def test_the_page_is_true_of_a_run_that_left_its_plan(story, truth, tmp_path, monkeypatch):
    run = partial(pt.fit, truth.model, truth.corpus, **long_runs.RUN)
    if story == "extended":
        fit = run().extend(10, progress_bar=False)
    else:
        checkpoint = {"checkpoint": tmp_path / "run.npz"}
        options, most = ({"until": "converged"}, 60) if story == "lengthened" else (checkpoint, 43)
        long_runs.press_ctrl_c(monkeypatch, lambda run: run.position.steps > most)
        with pytest.warns(pt.TopicsWarning, match="Interrupted"):
            fit = run(**options)
        fit = run(**checkpoint) if story == "resumed" else fit
    steps, draws = fit.idata["step_stats"].sizes["step"], fit.idata["posterior"].sizes["draw"]
    paragraph = " ".join(methods._fitting(fit))
    for fact in story, f"2 chains of {steps} steps", "first 40 steps", f"kept {draws} draws":
        assert fact in paragraph
    names = {"corpus": truth.corpus}
    exec(recipe.code(fit), names)
    again, own = (x.idata["posterior/topic_word"] for x in (names["fit"], fit))
    assert again.equals(own) == recipe.gives_same_draws(fit) == (story != "extended")


@pytest.mark.filterwarnings("ignore::ppl_topics.TopicsWarning")
def test_the_page_is_true_of_a_run_whose_time_ran_out_in_its_warm_up(truth):
    fit = pt.fit(truth.model, truth.corpus, **long_runs.RUN, max_seconds=1e-9)
    steps, paragraph = fit.idata["step_stats"].sizes["step"], " ".join(methods._fitting(fit))
    assert steps < 40
    for fact in f"first {steps - 1} step", "kept 1 draw ", f"time limit at step {steps}":
        assert fact in paragraph
    assert not recipe.gives_same_draws(fit)


def test_a_model_file_alone_has_a_report_that_says_what_is_missing(odd_fit, tmp_path):
    odd_fit.save(tmp_path / "fit.nc")
    (tmp_path / "fit.documents.nc").unlink()
    fit = pt.load(tmp_path / "fit.nc")
    path = fit.report(tmp_path / "report.html", examples=1)
    assert "forward" in section(path, "topics")
    for name in ("topics", "checks"):
        assert "fit.documents.nc, which is missing" in section(path, name)
    with pytest.raises(pt.InputError, match=r"fit\.documents\.nc"):
        fit.report(tmp_path / "groups.html", groups="year")


def test_one_chain_without_its_documents_says_what_is_missing(odd_fit, tmp_path):
    kept = ("posterior", "sample_stats", "step_stats", "alignment")
    groups = {name: odd_fit.idata[name].to_dataset().isel(chain=[0]) for name in kept}
    groups["alignment"].attrs = {"reference_chain": 0}
    tree = xr.DataTree.from_dict(groups)
    tree.attrs = odd_fit.idata.attrs
    path = pt.Fit(tree).report(tmp_path / "report.html")
    assert "from one chain" in section(path, "topics")
    assert "training documents" in section(path, "checks")
    assert not re.search(r"\b(nan|None|NA)\b", section(path, "topics") + section(path, "chains"))


def test_a_version_1_fit_has_a_report(tmp_path):
    fit = pt.load(Path(__file__).parents[1] / "fixtures" / "fit-v1.nc")
    path = fit.report(tmp_path / "report.html")
    assert "hamster" in section(path, "topics")
    assert "Document " not in section(path, "topics")
    assert "No groups were compared" in section(path, "groups")
    assert "start='independent'" in section(path, "reproduce")


def test_mistakes_are_found_before_the_work_and_replace_nothing(odd_fit, report, monkeypatch):
    monkeypatch.setattr(describing, "diagnose", None)
    before = report.read_bytes()
    with pytest.raises(pt.InputError, match="already exists"):
        odd_fit.report(report)
    for mistake, cause in [
        ({"groups": "colour"}, "colour"),
        ({"effects": "colour"}, "colour"),
        ({"cluster": "year"}, "give a formula"),
        ({"controls": "year"}, "for an outcome"),
        ({"effects": "year", "cluster": ["year"]}, "name of a metadata column"),
    ]:
        with pytest.raises(pt.InputError, match=cause):
            odd_fit.report(report, **mistake, overwrite=True)
    assert report.read_bytes() == before


def test_nothing_about_single_documents_is_on_the_page_unless_asked_for(odd_fit, tmp_path):
    tree, corpus = odd_fit.idata.copy(), training_corpus(odd_fit)
    numbers = np.arange(len(corpus))
    metadata = {"email": [f"private{n % 30}@example.org" for n in numbers], "wave": numbers % 2}
    ids, texts = ([f"private {what} {n}" for n in numbers] for what in ("id", "answer"))
    annotate(tree, pt.Corpus(corpus.counts, corpus.vocabulary, metadata, ids, texts=texts))
    tree["training_data"] = tree["training_data"].to_dataset().assign_coords(document=ids)
    fit = pt.Fit(tree)
    assert fit.typical_documents(1)["document"].str.startswith("private id").all()
    path = fit.report(tmp_path / "report.html")
    assert not re.search(r"private ?(\d|id|answer)|\bemail|\bwave", path.read_text("utf-8"))
    assert "examples=3" in section(path, "topics")
    assert "groups=" in section(path, "groups")

    path = fit.report(tmp_path / "waves.html", groups="wave", effects="wave")
    assert "clustered by email" in section(path, "groups")
    assert not re.search(r"private ?(\d|id|answer)", path.read_text("utf-8"))


def test_the_first_groups_compared_have_intervals_if_any_two_do(odd_fit):
    years = training_corpus(odd_fit).metadata["year"]
    authors = np.where(years == years.min(), -1, np.arange(len(years)) % 9)
    assert differences.first_pair(odd_fit.groups("year", cluster=False)) == [3, 0]
    assert differences.first_pair(odd_fit.groups("year", cluster=authors)) == [3, 1]


def test_a_keyword_in_a_few_documents_does_not_give_their_topics_away():
    measures = dict.fromkeys(["mean", "lower", "upper", "closest_topic", "supported"], 1)
    shown = without_small_groups(pd.DataFrame({"documents": [4, 5], **measures}))
    assert shown.count(axis=1).tolist() == [1, 6]
