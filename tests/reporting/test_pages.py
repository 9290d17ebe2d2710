"""The HTML reports, as text and in a browser."""

import base64
import html
import os
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import pyplot
from matplotlib.figure import Figure

import ppl_topics as pt
from ppl_topics.reporting.pages import recipe
from ppl_topics.reporting.pages.findings import grouping_columns
from ppl_topics.reporting.pages.pictures import draw
from ppl_topics.reporting.style import keep_literal
from ppl_topics.results.annotations import annotate
from ppl_topics.results.record import training_corpus
from tests.planted import found_order

SCRIPT = "</script><script>document.title='ran'</script>"
ODD_WORDS = {"a0": "<script>", "a1": r"$\bad{$", "b0": '"it\'s"', "c0": "Café", "d0": "中文"}
NAME, COLUMN, GROUP, TITLE = "<b>$5 & $6</b>", '"><i>$x^$', "<u>$_$", "</title><em>{{ 1 }}"
QUIET = "background-networking component-update sync gpu quic"


@pytest.fixture(scope="module")
def odd_fit(planted_fit, truth):
    """The planted fit, with markup in every place where a user's text can be."""
    tree, corpus = planted_fit.idata.copy(), truth.corpus
    words = np.array([ODD_WORDS.get(word, word) for word in corpus.vocabulary], object)
    tree["posterior"] = tree["posterior"].to_dataset().assign_coords(word=words)
    metadata = pd.DataFrame({COLUMN: np.where(truth.gates[:, 0], GROUP, "other")})
    annotate(tree, pt.Corpus(corpus.counts, words, metadata, texts=[SCRIPT] * len(corpus)))
    fit = pt.Fit(tree)
    fit.name_topics({int(found_order(fit, truth)[1]): NAME})
    return fit


@pytest.fixture(scope="module")
def report(odd_fit, tmp_path_factory):
    return odd_fit.report(tmp_path_factory.mktemp("pages") / "report.html", title=TITLE)


def plot_labels(page):
    images = re.findall(r"data:image/svg\+xml;base64,([^\"]+)", page)
    return "\n".join(
        "".join(ElementTree.fromstring(base64.b64decode(x)).itertext()) for x in images
    )


def section(path, name):
    found = re.search(f'<section id="{name}">(.*?)</section>', path.read_text("utf-8"), re.DOTALL)
    return html.unescape(re.sub("<[^>]*>", "", found[1]))


def test_the_verdict_comes_first_and_every_section_has_its_result(report, odd_fit):
    names = re.findall(r'<section id="(\w+)"', report.read_text("utf-8"))
    assert names == ["verdict", "topics", "relations", "chains", "checks", "groups", "reproduce"]
    diagnosis = odd_fit.diagnose()
    assert diagnosis.verdict.capitalize() in section(report, "verdict")
    assert diagnosis.advice.splitlines()[0] in section(report, "verdict")
    for share in odd_fit.topics()["prevalence"]:
        assert f"{share:.1%}" in section(report, "topics")
    strongest = max(value for *_, value in odd_fit.topic_graph().edges(data="correlation"))
    assert f"{strongest:.2f}" in section(report, "relations")
    assert f"{diagnosis.summary['r_hat'].iloc[0]:.3f}" in section(report, "chains")
    assert "burstiness" in section(report, "checks")
    assert f"By {COLUMN}" in section(report, "groups")


def test_markup_stays_text_in_the_plots(report):
    labels = plot_labels(report.read_text("utf-8"))
    for text in ("<script>", r"$\bad{$", "中文", NAME, GROUP):
        assert text in labels


@settings(max_examples=8)
@given(st.text(st.sampled_from("<>&\"'$\\\0\x1b]a中"), min_size=1))
def test_any_label_gives_a_well_formed_picture(label):
    def plot():
        figure = Figure(figsize=(1, 1))
        figure.text(0, 0, label)
        keep_literal(figure)
        return figure

    assert re.sub("[\0\x1b]", "\ufffd", label) in plot_labels(draw(plot).source)


def test_the_recipe_repeats_the_fit(odd_fit, monkeypatch):
    monkeypatch.setattr(pt, "fit", lambda model, corpus, **settings: (model, settings))
    names = {"corpus": None}
    exec(recipe.code(odd_fit), names)
    assert names["fit"] == (odd_fit.model, odd_fit.settings)


def test_one_chain_without_its_documents_says_what_is_missing(odd_fit, tmp_path):
    kept = ("posterior", "sample_stats", "step_stats", "alignment")
    groups = {name: odd_fit.idata[name].to_dataset().isel(chain=[0]) for name in kept}
    groups["alignment"].attrs = {"reference_chain": 0}
    tree = xr.DataTree.from_dict(groups)
    tree.attrs = odd_fit.idata.attrs
    path = pt.Fit(tree).report(tmp_path / "report.html")
    assert "from one chain" in section(path, "topics")
    for name in ("checks", "groups"):
        assert "training documents" in section(path, name)
    assert not re.search(r"\b(nan|None|NA)\b", section(path, "topics") + section(path, "chains"))


def test_a_version_1_fit_has_a_report_and_examples_can_be_left_out(tmp_path):
    fit = pt.load(Path(__file__).parents[1] / "fixtures" / "fit-v1.nc")
    figures = pyplot.get_fignums()
    path = fit.report(tmp_path / "report.html", examples=0)
    assert "hamster" in section(path, "topics")
    assert "Document " not in section(path, "topics")
    assert "No groups were compared" in section(path, "groups")
    assert pyplot.get_fignums() == figures


def test_mistakes_are_found_before_the_work_and_replace_nothing(odd_fit, report, monkeypatch):
    monkeypatch.setattr(pt.Fit, "diagnose", None)
    before = report.read_bytes()
    with pytest.raises(pt.InputError, match="already exists"):
        odd_fit.report(report)
    with pytest.raises(pt.InputError, match="colour"):
        odd_fit.report(report, groups="colour", overwrite=True)
    assert report.read_bytes() == before


def test_only_columns_that_form_groups_are_chosen():
    columns = {
        "id": range(200),
        "title": [f"On {n}" for n in range(200)],
        "language": "en",
        "tags": [["a"], ["a", "b"]] * 100,
        "author": [f"A{n // 2}" for n in range(200)],
        "party": ["left", "right", None, "left"] * 50,
        "sent": pd.date_range("2020", periods=200),
        "year": np.arange(200) // 3,
        "draft": [True, False] * 100,
    }
    assert grouping_columns(pd.DataFrame(columns)) == ["party", "sent", "year"]


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        message = "the browser tests need chromium on PATH (on Debian: apt-get install chromium)"
        (pytest.fail if os.environ.get("PPL_TOPICS_REQUIRE_BROWSER") else pytest.skip)(message)
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = [f"--disable-{name}" for name in QUIET.split()]
        yield playwright.chromium.launch(executable_path=program, args=flags)


@pytest.fixture
def page(browser):
    """Whatever it visits must log no error, and request nothing but the file itself."""
    page, problems, requests = browser.new_page(offline=True), [], []
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", problems.append)
    page.on("request", lambda request: requests.append(request.url))
    yield page
    visited = page.url.partition("#")[0]
    page.close()
    assert problems == []
    assert {url for url in requests if not url.startswith("data:")} == {visited}


def assert_fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    page.evaluate("document.querySelectorAll('details').forEach(x => x.open = true)")
    page.evaluate("Promise.all([...document.images].map(image => image.decode()))")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_markup_stays_text_in_a_browser(page, report):
    page.goto(report.as_uri())
    assert_fits_a_phone(page)
    assert page.title() == TITLE
    assert page.locator("script").count() == 1
    for text in (*ODD_WORDS.values(), SCRIPT, NAME, COLUMN, GROUP):
        assert text in page.inner_text("main")


def test_search_order_and_links(page, report, odd_fit, truth):
    def shown():
        return [int(x) for x in page.locator(".topic:visible .id").all_text_contents()]

    page.goto(report.as_uri())
    ids = found_order(odd_fit, truth).tolist()
    for query, expected in [("<b>$5", [ids[1]]), ("zebra", []), ("", [0, 1, 2, 3])]:
        page.fill("#search", query)
        assert shown() == expected
    page.fill("#search", "CAFE")
    assert ids[2] in shown()
    assert set(page.locator("mark").all_text_contents()) == {"Café"}

    page.fill("#search", "zebra")
    page.click(f'#relations a[href="#topic-{ids[0]}"]')
    page.wait_for_selector(f"#topic-{ids[0]}[open]")
    page.select_option("#order", "coherence")
    assert shown() == odd_fit.topics().sort_values("coherence", ascending=False).index.tolist()


def test_a_long_list_starts_short_but_is_searched_whole(page, report, tmp_path):
    path = tmp_path / "short.html"
    path.write_bytes(report.read_bytes().replace(b'data-first="25"', b'data-first="2"'))
    page.goto(path.as_uri())
    assert page.locator(".topic:visible").count() == 2
    page.fill("#search", page.locator("#topic-3 .title").text_content().replace(",", ""))
    assert page.is_visible("#topic-3")
    page.fill("#search", "")
    page.click("#more")
    assert page.locator(".topic:visible").count() == 4


def test_the_comparison_page(page, odd_fit, tmp_path):
    shuffled = odd_fit.idata.copy()
    posterior = shuffled["posterior"].to_dataset()
    mixed_up = posterior["topic_word"].roll(word=3, roll_coords=False)
    shuffled["posterior"] = posterior.assign(topic_word=mixed_up)
    fits = {GROUP: pt.Fit(shuffled), NAME: odd_fit}
    with pytest.warns(pt.TopicsWarning, match="train"):
        comparison = pt.compare(fits, training_corpus(odd_fit).take(slice(40)), sweeps=30)
    path = pt.reporting.write_comparison(comparison, tmp_path / "comparison.html", fits)
    page.goto(path.as_uri())
    assert_fits_a_phone(page)
    assert comparison.conclusion in page.inner_text("#verdict")
    assert "unfair" in page.inner_text("#verdict")
    assert page.locator("#scores tbody th").all_text_contents() == [NAME, GROUP]
    assert NAME in plot_labels(path.read_text("utf-8"))
