"""The HTML reports in Chromium, as a reader uses them."""

import io
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib import image

import ppl_topics as pt
from ppl_topics.api import reporting
from ppl_topics.reporting.pages import differences, figures, findings, vocabulary, wording
from ppl_topics.results.annotations import annotate
from ppl_topics.results.halves import read_halves
from ppl_topics.results.record import training_corpus
from tests.api import test_model_options as options
from tests.planted import found_order
from tests.reporting.odd_text import COLUMN, FORMULA, GROUP, GROUPS, NAME, ODD_WORDS, SCRIPT, TITLE

FIXTURES = Path(__file__).parents[1] / "fixtures"
ENDS = ["mean", "lower", "upper"]
LAST_THREE = np.s_[:, -3:]  # an estimate and its interval, in a download
PHONE, DESKTOP = {"width": 390, "height": 800}, {"width": 1280, "height": 800}
UNFOLD = """document.querySelectorAll('details').forEach(x => x.open = true);
    dispatchEvent(new Event('resize'))"""
OVERFLOWING = """[...document.querySelectorAll('nav *, main *')].filter(x => {
    const box = x.getBoundingClientRect();
    return x.checkVisibility() && box.width && (box.left < -1 || box.right > innerWidth + 1);
}).map(x => x.outerHTML.slice(0, 100))"""


def visit(page, path, view=""):
    page.goto(path.as_uri() + view)


def shown(page):
    return [int(x) for x in page.locator(".topic:visible .id").all_text_contents()]


def control(page, key):
    return page.locator(f'[data-key="{key}"]')


def downloaded(page, button):
    with page.expect_download() as download:
        page.locator(f"{button}:visible").first.press("Enter")
    return Path(download.value.path()).read_bytes()


def csv(page, within):
    data = downloaded(page, f'{within} button[aria-label*="CSV"]')
    return pd.read_csv(io.BytesIO(data), encoding="utf-8-sig")


def numbers(text):
    return [float(x.replace("−", "-")) for x in re.findall(r"[+−]?\d+\.\d+", text)]


def assert_points(text, expected, tolerance=0.0051):
    assert numbers(text) == pytest.approx((100 * expected.dropna()).tolist(), abs=tolerance)


def assert_whole_at_both_widths(page):
    for size in (PHONE, DESKTOP):
        page.set_viewport_size(size)
        page.evaluate(UNFOLD)
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]
        assert page.evaluate(OVERFLOWING) == []
        assert page.locator("figure:visible:not(:has(svg))").count() == 0
    assert not re.search(r"\b(nan|NaN|None|null|undefined|Infinity)\b", page.inner_text("main"))
    assert "NaN" not in page.inner_html("main")


def assert_shows_the_fit(page, fit, cluster=None):
    assert_whole_at_both_widths(page)
    diagnosis, topics, verdict = fit.diagnose(), fit.topics(), page.inner_text("#verdict")
    assert diagnosis.verdict.capitalize() in page.inner_text(".headline")
    for sentence in diagnosis.usable, diagnosis.unusable, diagnosis.why_next, diagnosis.next_step:
        assert wording.plainly(sentence) in verdict
    shares = page.locator(".share").all_inner_texts()
    assert shares == [f"{share:.1%}" for share in topics["prevalence"]]
    measures = ["prevalence", "lower", "upper", "support", "coherence"]
    exported = csv(page, '[data-table="topics"]')[measures]
    np.testing.assert_allclose(exported, topics[measures].astype(float), rtol=1e-6)
    words = page.locator(".words .n").all_inner_texts()
    assert words == [f"{x:.2%}" for x in fit.top_words(20)["probability"]]
    for r_hat in diagnosis.summary["r_hat"].dropna():
        assert f"{r_hat:.3f}" in page.inner_text("#chains")
    for topic, _, value in fit.topic_graph().edges(data="correlation"):
        assert f"{value:.2f}" in page.inner_text(f"#topic-{topic}")
        if page.locator('[data-figure="graph"]').count():
            assert f"{value:.2f}" in page.inner_text("#relations")
    for place, column in enumerate(page.locator("[data-column] > h3 bdi").all_text_contents()):
        control(page, "by").select_option(str(place))
        table = csv(page, f'[data-figure="overview-{place}"]')
        groups = fit.groups(column, cluster=cluster)
        drawn = (
            groups.table if groups.positions is None else groups.combine(np.eye(len(groups.sizes)))
        )
        expected = drawn.reset_index().sort_values("topic", kind="stable")[ENDS]
        np.testing.assert_allclose(table.iloc[LAST_THREE], expected, atol=2e-5)
    quotable = diagnosis.verdict in ("converged", "stable")
    assert (diagnosis.unusable in page.inner_text("#groups")) == (
        not quotable and page.locator("#groups .answer").count() > 0
    )
    assert ("may be quoted" in page.inner_text("#intervals")) == quotable
    assert ("for the population" in page.inner_text("#intervals")) == bool(read_halves(fit))


def assert_downloads_what_it_shows(page, within):
    table, exported = (
        page.locator(f"{within} table:visible").first,
        csv(page, f"{within} table ~ .buttons"),
    )
    headings = table.locator("thead th").all_text_contents()
    assert [*dict.fromkeys(name.partition(": ")[0] for name in exported)] == headings
    assert len(exported) == table.locator("tbody tr").count()
    for cell in table.locator("tbody tr").last.locator("td:has(data)").all():
        text = cell.locator("data").first.text_content().replace("−", "-").replace(",", "")
        value = exported.filter(like=cell.get_attribute("data-heading")).iloc[-1, 0]
        places = len(text.rstrip("%").partition(".")[2])
        assert float(text.rstrip("%")) == round(value * (100 if "%" in text else 1), places)


def changed(fit, group, change):
    tree = fit.idata.copy()
    tree[group] = change(tree[group].to_dataset())
    return pt.Fit(tree)


def test_a_fit_and_its_checks(page, report, odd_fit):
    visit(page, report)
    assert_shows_the_fit(page, odd_fit, cluster="year")
    summary = odd_fit.check().summary.query("applies")
    np.testing.assert_allclose(csv(page, "#checks")["Simulated"], summary["expected"], rtol=1e-6)
    assert "no check was flagged" in page.inner_text("#misfit")  # the model made this text


@pytest.mark.parametrize(("climb", "verdict"), [(0, "converged"), (1, "not converged")])
def test_other_verdicts(page, odd_fit, tmp_path, climb, verdict):
    def independent(data, along, length, among):
        """Chains of that length, drawn at random from the first chain."""
        picks = np.random.default_rng(0).choice(among, (3, length))
        own = data.isel(chain=0, drop=True).drop_vars(along).rename({along: "old"})
        drawn = own.isel(old=xr.DataArray(picks, dims=("chain", along)))
        return drawn.assign_coords({"chain": range(3), along: range(length)})

    def steps(data):
        drawn = independent(data.drop_vars("warmup"), "step", 700, range(500, 700))
        drawn["token_log_prob"] += np.linspace(0, climb, 700)
        return drawn.assign_coords(warmup=("step", data["warmup"].values))

    fit = changed(odd_fit.without("metadata"), "step_stats", steps)
    fit = changed(fit, "posterior", lambda data: independent(data, "draw", 100, 40))
    fit = changed(fit, "posterior", lambda data: data.assign(scale_a=data["scale_a"] * 3**climb))
    visit(page, fit.report(tmp_path / "report.html"))
    assert fit.diagnose().verdict == verdict
    assert ("average length" in page.locator("#misfit b").all_inner_texts()) == bool(climb)
    assert_shows_the_fit(page, fit)


def test_a_doubtful_topic_is_marked_wherever_it_appears(page, odd_fit, truth, tmp_path):
    odd, partner = found_order(odd_fit, truth)[[2, 3]]
    chain = (odd_fit.idata["alignment"].attrs["reference_chain"] + 1) % 3

    def merged(posterior):
        words = posterior["topic_word"].copy()
        words[chain, :, odd] = 0.7 * words[chain, :, odd] + 0.3 * words[chain, :, 3 - odd]
        words[chain, :, odd, 12] *= 1e-3
        return posterior.assign(topic_word=words / words.sum("word"))

    fit = changed(
        pt.Fit(odd_fit.idata.drop_nodes(["half_samples", "support"])), "posterior", merged
    )
    visit(page, fit.report(tmp_path / "report.html", groups=GROUPS), f"#groups?topic={odd}")
    assert fit.diagnose().verdict == "predictions agree"
    otherwise = fit.topics().query("not reproducible")["otherwise"]
    assert otherwise.index.tolist() == [odd]
    assert_shows_the_fit(page, fit)
    for place in (f"#topic-{odd} > summary", "#relations", "#groups .answer:visible"):
        assert otherwise[odd] in page.inner_text(place)
    for topic, marked in (odd, True), (partner, False):
        mentions = page.locator(f'a[href="#topic-{topic}"], option[value="{topic}"]:text("Café")')
        assert mentions.count() > 5
        assert {"doubtful" in text for text in mentions.all_text_contents()} == {marked}
    assert "(doubtful)" in page.text_content('[data-figure="differences-1"] svg')


@pytest.mark.parametrize("name", ["rsm-covariates", "nhdp"])
def test_other_families(page, name, tmp_path):
    fit = pt.load(FIXTURES / f"fit-v1-{name}.nc")
    visit(page, fit.report(tmp_path / "report.html"))
    assert_shows_the_fit(page, fit)
    if name == "nhdp":
        assert "The topics have no intervals" in page.inner_text("#verdict")
        assert not re.search("do not quote|long enough|Stability", page.inner_text("main"))
        assert fit.diagnose().verdict == "not assessed"
        nodes, tree = page.locator('[data-figure="tree"] a'), fit.topic_tree().query("not unused")
        assert nodes.count() == len(tree)
        nodes.last.press("Enter")
        assert page.url.endswith(f"#topic-{tree.index[-1]}")


def test_any_two_groups_on_any_topic(page, report, odd_fit):
    visit(page, report, "#groups")
    groups = odd_fit.groups(COLUMN, cluster="year")
    labels = groups.sizes.index.tolist()
    for topic, first, second in (0, 0, 1), (3, 2, 0), (1, 1, "rest"):
        for key, value in {"topic": topic, "first0": first, "second0": second}.items():
            control(page, key).select_option(str(value))
        expected = groups.contrast(labels[first], None if second == "rest" else labels[second])
        answer = page.inner_text(".difference:visible").rpartition(":")[2]
        assert_points(answer, expected.loc[topic, ENDS])
    page.evaluate(UNFOLD)
    np.testing.assert_allclose(
        csv(page, ".differences").sort_values("Topic").iloc[LAST_THREE], expected[ENDS], atol=1e-5
    )
    control(page, "second0").select_option("1")
    assert "two different groups" in page.inner_text("#groups .answer:visible")
    control(page, "by").select_option("1")
    assert_points(page.inner_text(".trend"), odd_fit.groups("year").trend().loc[1, ENDS])


def test_a_model_with_covariates_keywords_and_repeated_words(page, tmp_path):
    fit = pt.fit(options.MODEL, options.CORPUS, **options.RUN)
    visit(page, fit.report(tmp_path / "report.html"), "#topic-0")
    assert_shows_the_fit(page, fit)
    supported = fit.keyword_support().loc[0, "supported"]
    results = page.locator("#topic-0 .keywords .badge").all_inner_texts()
    assert [text == "✓ supported" for text in results] == supported.tolist() == [True, True, False]
    page.press("#topic-1 :text('See its effects')", "Enter")
    effects, rows = fit.effects(), page.locator("#effects .answer tbody tr")
    assert rows.locator("th").all_inner_texts() == ["side: right minus left", "year: per year"]
    for row, term in zip(rows.all(), ["side[T.right]", "year"], strict=True):
        assert_points(row.inner_text(), effects.table.loc[(term, 1), ENDS])
    control(page, "term").select_option("1")
    exported = csv(page, "#effects .differences").sort_values("Topic").iloc[LAST_THREE]
    np.testing.assert_allclose(exported, effects.table.loc["year"][ENDS], rtol=1e-6)
    curve = csv(page, '[data-figure="curve-1"]')
    expected = effects.curve("year", bounded=False).xs(1, level=1)[ENDS]
    np.testing.assert_allclose(curve.iloc[LAST_THREE], expected, atol=1e-6)


def test_any_fit_can_show_effects(page, report, odd_fit):
    visit(page, report, "#groups?topic=2&by=formula")
    expected = odd_fit.effects(f"`{COLUMN}`", cluster="year").table.xs(2, level=1)[1:]
    table = csv(page, "#effects .answer")
    np.testing.assert_allclose(table.iloc[LAST_THREE], expected[ENDS], rtol=1e-6)
    assert f"{COLUMN}: {FORMULA} minus {GROUP}" in page.inner_text("#effects .answer")
    assert "clustered by year" in page.inner_text("#reproduce")
    assert "values of year" in page.inner_text("#effects .sampled")


def test_an_outcome_a_chosen_cluster_and_a_curve_below_zero(page, odd_fit, truth, tmp_path):
    corpus, tree = training_corpus(odd_fit), odd_fit.idata.copy()
    share, writer = truth.proportions[:, 0], np.arange(len(corpus)) % 20
    metadata = {"score": share**2, "writer": writer, "side": np.where(writer < 10, "a", "b")}
    annotate(
        tree,
        pt.Corpus(corpus.counts, corpus.vocabulary, metadata | {"rank": share.argsort().argsort()}),
    )
    fit, topic = pt.Fit(tree), found_order(odd_fit, truth)[0]
    asked = {"groups": "side", "effects": "rank", "outcome": "score", "predictors": [topic]}
    visit(page, fit.report(tmp_path / "report.html", **asked), f"#groups?topic={topic}")
    assert "clustered by writer, since side is constant" in page.inner_text(".sampled:visible")
    control(page, "by").select_option("formula")
    assert_whole_at_both_widths(page)
    _, lower, _ = csv(page, '[data-figure="curve-0"]').iloc[LAST_THREE].min()
    assert lower < 0 == fit.effects("rank").curve("rank")["lower"].min()
    expected = fit.regress("score", topics=[topic]).table[ENDS]
    np.testing.assert_allclose(csv(page, "#outcome details").iloc[LAST_THREE], expected, rtol=1e-6)
    assert "linear regression of score" in page.inner_text("#reproduce")


def test_a_large_fit_is_sampled_and_says_so(page, odd_fit, tmp_path, monkeypatch):
    monkeypatch.setattr(figures, "MOST_NODES", 2)
    monkeypatch.setattr(differences, "_MOST_DIFFERENCES", 20)
    monkeypatch.setattr(findings, "_MOST_WORK", 10)
    monkeypatch.setattr(findings, "_FEWEST_SAMPLED", 100)
    visit(page, odd_fit.report(tmp_path / "report.html", groups="year"), "#groups?topic=2")
    expected = odd_fit.groups("year", sample=100).contrast(2003, 2000).loc[2, ENDS]
    assert_points(page.inner_text(".difference").rpartition(":")[2], expected)
    assert "fit.groups('year', sample=100)" in page.inner_text("#groups")
    assert control(page, "second0").locator("option").count() == 3  # the first, the largest, all
    assert page.locator('[data-figure="graph"] a').count() == 2
    assert "the 2 drawn are the largest" in page.inner_text("#relations")


def test_users_text_stays_text_in_the_page_and_its_exports(page, report):
    visit(page, report)
    page.evaluate(UNFOLD)
    assert page.title() == TITLE
    assert page.locator("main :is(script, u:not(.bar u), em)").count() == 0
    for text in (*ODD_WORDS.values(), SCRIPT, NAME, COLUMN, GROUP, FORMULA):
        assert text in page.inner_text("main")
    assert set(csv(page, ".means")["Group"]) == {GROUP, f"'{FORMULA}", "other"}
    words = set(csv(page, '.row [data-table="words"]')["word"])
    assert words >= {*ODD_WORDS.values(), "'@cmd"} - {"@cmd"}
    picture = ElementTree.fromstring(downloaded(page, '[data-figure="overview-0"] :text-is("SVG")'))
    assert {GROUP, FORMULA} <= set(picture.itertext())
    assert all(
        text in "".join(picture.itertext()) for text in (NAME, "<script>", "\ufffd]]>", "中文")
    )


def test_every_table_and_figure_can_be_taken_away(page, report):
    visit(page, report)
    page.evaluate(UNFOLD)
    assert page.locator('table:not(:has(~ .buttons [aria-label*="CSV"]))').count() == 0
    for kind in ("SVG", "PNG"):
        assert page.locator(f'figure:not(:has([aria-label^="{kind}"]))').count() == 0
    pixels = image.imread(io.BytesIO(downloaded(page, '[data-figure="graph"] :text-is("PNG")')))
    assert pixels.shape[1] > 1000
    assert pixels[..., 3].min() == 1
    assert pixels[..., :3].min() < 0.3
    assert set(csv(page, "#topic-2")["topic"]) == {2}
    for place in ("#verdict", "#relations", "#groups .means", "#checks", "#chains"):
        assert_downloads_what_it_shows(page, place)


def test_search_finds_what_the_reader_means(page, report, odd_fit, truth):
    visit(page, report)
    war, forward, health, taxes = found_order(odd_fit, truth).tolist()
    best_first = {
        "war": war,
        "WARS": war,
        "forw": forward,
        "health, care": health,
        '"care"': health,
        "“health care”": health,
        "cafe": health,
        "tax": taxes,
        "中文": taxes,
        "<b>$5": forward,
        "3": 3,
    }
    for query, topic in best_first.items():
        page.fill("#search", query)
        assert shown(page)[0] == topic, query
    only = {"topic 2": [2], "topics 3, 1": [1, 3], "topic 9": [], "zebra": [], "ward": []}
    only |= {'"tax"': [], "farewell1": [forward], " ": [0, 1, 2, 3], "walrus": [taxes]}
    for query, topics in only.items():
        page.fill("#search", query)
        assert shown(page) == topics, query
    assert "Health of a walrus" in page.inner_text(".also:visible")
    page.fill("#search", "war")
    assert set(page.locator(".title mark, .also mark").all_text_contents()) == {"war"}
    page.fill("#search", "walrus zebra")
    assert "No topic has all" in page.inner_text("#shown")


def test_search_finds_a_word_that_no_topic_lists(page, odd_fit, tmp_path, monkeypatch):
    monkeypatch.setattr(reporting, "_WORDS", 2)
    monkeypatch.setattr(vocabulary, "SMALLEST_GROUP", 10**6)  # as if each word were a rare name
    visit(page, odd_fit.report(tmp_path / "report.html"))
    uses = odd_fit.word_probabilities().mul(odd_fit.topics()["prevalence"], axis=0)
    keys = page.evaluate("JSON.parse(document.getElementById('data').textContent).vocabulary")
    assert not any(isinstance(key, str) for key, *_ in keys)
    for word in ("中文", "Café", uses.sum().idxmin()):
        page.fill("#search", word.upper())
        share = uses[word] / uses[word].sum()
        assert shown(page)[0] == share.idxmax()
        assert f"{share.max():.0%} of the uses of" in page.inner_text(".also:visible")


def test_back_from_a_topic_returns_to_the_same_place_every_time(page, report):
    visit(page, report, "#relations")
    graph = page.locator('[data-figure="graph"]')
    for topic in (1, 2, 0):
        graph.scroll_into_view_if_needed()
        before = graph.bounding_box()["y"]
        graph.locator(f'a[href="#topic-{topic}"]').click()
        page.go_back()
        page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
        assert graph.bounding_box()["y"] == pytest.approx(before, abs=2)


def test_back_forward_and_reloading_restore_the_view_and_its_controls(page, report, odd_fit):
    def view():
        values = page.locator("[data-key]").evaluate_all("all => all.map(x => x.value)")
        opened = page.locator(".topic[open] .id").all_text_contents()
        return page.url, values, shown(page), opened, page.inner_text("#groups .answer:visible")

    visit(page, report)
    steps = [
        lambda: control(page, "order").select_option("coherence"),
        lambda: page.locator("#search").press_sequentially("zebra"),
        lambda: page.click('[data-figure="graph"] a[href="#topic-1"]'),
        lambda: page.click("#topic-2 > summary"),
        lambda: page.click("#topic-2 :text('Compare groups')"),
        lambda: control(page, "by").select_option("1"),
    ]
    views = [view()]
    for step in steps:
        step()
        views.append(view())
    assert len({url for url, *_ in views}) == len(views)
    assert views[1][2] == odd_fit.topics().sort_values("coherence", ascending=False).index.tolist()
    assert (views[2][2], views[3][3], sorted(views[4][3])) == ([], ["1"], ["1", "2"])
    page.reload()
    assert view() == views[-1]
    for earlier in views[-2::-1]:
        page.go_back()
        assert view() == earlier
    page.go_forward()
    assert view() == views[1]
    visit(page, report, "#topic-99?by=7&order=x&open=77-y&topic=%")
    assert view()[1:] == views[0][1:]


@pytest.mark.parametrize("size", [PHONE, DESKTOP])
def test_by_keyboard_alone(page, report, size):
    def tab_to(selector):
        for _ in range(60):
            page.keyboard.press("Tab")
            if page.evaluate("x => document.activeElement.matches(x)", selector):
                return
        raise AssertionError(f"Tab does not reach {selector}")

    def focus_is_in_sight():
        box = page.locator(":focus").bounding_box()
        return page.locator("nav").bounding_box()["height"] <= box["y"] < size["height"]

    page.set_viewport_size(size)
    visit(page, report)
    tab_to('nav [href="#relations"]')
    page.keyboard.press("Enter")
    tab_to('svg a[href="#topic-2"]')
    page.keyboard.press("Enter")
    assert page.locator("#topic-2[open] > summary:focus").count() == 1
    assert focus_is_in_sight()
    tab_to("blockquote button")
    assert "Farewell" not in page.inner_text("#topic-2 .quote")
    page.keyboard.press("Space")
    assert "Farewell" in page.inner_text("#topic-2 .quote")
    page.go_back()
    assert page.get_attribute(":focus", "href") == "#topic-2"
    tab_to('[data-key="by"]')
    page.keyboard.press("ArrowDown")
    assert page.is_visible(".trend")


def test_a_print_is_complete_and_leaves_the_view_as_it_was(page, report):
    visit(page, report, "#topics?q=zebra")
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert shown(page) == [0, 1, 2, 3]
    for selector in ("table", "figure", "figure svg", ".words", ".rest", ".answer", "pre"):
        assert page.locator(f"{selector}:visible").count() == page.locator(selector).count() > 0
    assert page.locator("figure:not(:has(svg)), button:visible").count() == 0
    page.emulate_media(media="screen")
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    assert (shown(page), page.locator("details[open]").count()) == ([], 0)


def test_a_long_list_starts_short_but_is_searched_whole(page, report, tmp_path):
    path = tmp_path / "short.html"
    path.write_bytes(report.read_bytes().replace(b'data-first="25"', b'data-first="2"'))
    visit(page, path)
    assert shown(page) == [0, 1]
    page.fill("#search", "topic 3")
    assert shown(page) == [3]
    page.fill("#search", "")
    page.press("#more", "Enter")
    assert shown(page) == [0, 1, 2, 3]
    assert page.locator("#topic-2 > summary:focus").count() == 1


def test_the_comparison_page(page, odd_fit, tmp_path):
    def shuffled(posterior):
        return posterior.assign(topic_word=posterior["topic_word"].roll(word=3, roll_coords=False))

    worse = changed(odd_fit, "posterior", shuffled)
    fits = {GROUP: worse, NAME: odd_fit, FORMULA: changed(worse, "posterior", shuffled)}
    with pytest.warns(pt.TopicsWarning, match="train"):
        comparison = pt.compare(fits, training_corpus(odd_fit).take(slice(40)), sweeps=30)
    comparison["topics"], comparison["reproducible"] = [4, 8, 2], [1, 0.25, 0.5]  # as from a search
    path = pt.reporting.write_comparison(comparison, tmp_path / "comparison.html", fits)
    visit(page, path, "#documents?against=1")
    assert_whole_at_both_widths(page)
    assert comparison.conclusion in page.inner_text("#verdict")
    assert "unfair" in page.inner_text("#verdict")
    assert page.locator("#scores tbody th").all_text_contents() == comparison.index.tolist()
    for heading, expected in {
        "Perplexity": [f"{x:.1f}" for x in comparison["perplexity"]],
        "Reproducible topics": ["100%", "25%", "50%"],
    }.items():
        assert page.locator(f'[data-heading="{heading}"]').all_inner_texts() == expected
    table = csv(page, "#scores")
    assert set(table["Model"]) == {GROUP, NAME, f"'{FORMULA}"}
    np.testing.assert_allclose(table["Behind the best"], -comparison["elpd_diff"], rtol=1e-6)
    assert_downloads_what_it_shows(page, "#scores")
    assert f"under {comparison.index[2]}" in page.text_content("#documents svg:visible")
    assert odd_fit.diagnose().usable in page.inner_text("#fits")
