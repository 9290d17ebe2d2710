"""Each plot is drawn, so that a name read as mathematics would raise an error."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.text import Text

import ppl_topics as pt
from ppl_topics.reporting.checks import plot_check
from ppl_topics.reporting.comparison import plot_comparison, plot_document_scores, plot_sizes
from ppl_topics.reporting.groups import plot_contrast, plot_group_map, plot_groups
from tests import known

ODD = r"$\nope{$ <b>"


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def fit():
    fit = known.rsm_fit(known.rsm_corpus(60))
    fit.name_topics({0: ODD})
    return fit


def drawn(plot):
    figure = plot.figure
    figure.set_layout_engine("none")
    figure.draw_without_rendering()
    text = "\n".join(x.get_text() for x in figure.findobj(Text) if x.get_visible())
    assert "mathdefault" not in text
    return text


def test_a_check_says_what_is_flagged_and_what_does_not_apply(fit):
    check = fit.check(known.lda_corpus(100, urn=5)[0], replicates=10)
    text = drawn(plot_check(check))
    assert "Burstiness: flagged" in text
    assert "takes the lengths as given" in text
    assert "burstiness" in check._repr_html_()


def test_comparisons_show_the_tables_numbers(fit):
    other = known.known_fit(fit.model, known.rsm_params(seed=1), chains=1, draws=1)
    table = pt.compare({ODD: fit, "b": other}, known.rsm_corpus(30, 1), measure="whole-document")
    (ax,) = plot_comparison(table).axes
    assert ODD in drawn(ax)
    np.testing.assert_allclose(ax.containers[0][0].get_xdata().astype(float), table["perplexity"])
    (ax,) = plot_document_scores(table).axes
    assert f"Perplexity under {ODD}" in drawn(ax)
    heights = ax.collections[0].get_offsets()[:, 1]
    np.testing.assert_allclose(heights, np.exp(-table.per_document[ODD] / table.tokens))
    for call in (lambda: plot_sizes(table), lambda: plot_comparison(table.head(1))):
        with pytest.raises(pt.InputError):
            call()
    table["topics"] = [8, 4]
    assert "Recommended" in drawn(plot_sizes(table))


def test_plots_of_effects_show_the_tables_numbers_and_mark_doubted_topics():
    topics = [known.TOPIC_WORD, np.r_[known.TOPIC_WORD[:3], known.TOPIC_WORD[3:, ::-1]]]
    chains = [{"topic_word": own, "topic_shape": known.ALPHA} for own in topics]
    fit = known.known_fit(known.LDA, chains, draws=2)
    fit.name_topics({0: ODD})
    frame = pd.DataFrame({"side": [ODD, "#"] * 50, "day": pd.date_range("2020", periods=100)})
    corpus = pt.Corpus(known.lda_corpus(100)[0].counts, known.VOCABULARY, frame)
    effects = fit.effects("side + bs(day, df=3)", corpus)
    assert "<b>" not in effects._repr_html_()

    figure = pt.reporting.plot_effects(effects, topics=[3, 0])
    (ax,), shown = figure.axes, effects.table.loc[f"side[T.{ODD}]"].loc[[3, 0]]
    assert drawn(figure).count(ODD) == drawn(figure).count("†") == 2
    ends = np.array(ax.collections[0].get_segments())[..., 0]
    np.testing.assert_allclose(ends, shown[["lower", "upper"]])

    figure = pt.reporting.plot_curves(effects, "day", by="side", topics=[0])
    assert (drawn(figure).count(ODD), "†" in drawn(figure)) == (2, False)
    curve = effects.curve("day", "side").xs((ODD, 0), level=("group", "topic"))
    np.testing.assert_allclose(figure.axes[0].lines[1].get_ydata(), curve["mean"])
    assert drawn(pt.reporting.plot_curves(effects, "side", topics=[1])).count(ODD) == 1
    for call, message in [
        (lambda: pt.reporting.plot_effects(effects, "sides"), "Unknown term"),
        (lambda: pt.reporting.plot_effects(effects, topics=[4]), "from 0 to 3"),
        (lambda: pt.reporting.plot_curves(fit, "day"), "result of fit.effects"),
    ]:
        with pytest.raises(pt.InputError, match=message):
            call()


def test_a_plot_of_words_takes_the_clearest_on_each_side():
    ends = {"lower": [-1, 0.5, -0.1, -1], "mean": [3, 1, 0, -0.7], "upper": [7, 1.5, 0.1, -0.4]}
    words = pd.MultiIndex.from_product([[0], ["rare", ODD, "even", "b"]], names=["topic", "word"])
    table = pd.DataFrame(ends, words)
    table.attrs = {"sides": ["a", "b"], "label": "Rate"}
    (ax,) = pt.reporting.plot_word_contrast(table, 0, count=2).axes
    assert ODD in drawn(ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == [ODD, "b"]
    ticks = {x.get_text(): np.exp(x.get_position()[0]) for x in ax.get_xticklabels()}
    assert ticks["1/4"] == pytest.approx(1 / 4)
    with pytest.raises(pt.InputError, match="no topic 1"):
        pt.reporting.plot_word_contrast(table, 1)


def test_groups_keep_names_as_text(fit):
    groups = fit.groups(pd.Series([ODD, "b"] * 30, name=ODD), scope="population")
    assert drawn(plot_groups(groups, [0])).count(ODD) == 3
    assert f"0 {ODD}" in drawn(plot_contrast(groups.contrast(ODD)))
    assert f"0 {ODD}" in drawn(plot_group_map(groups))
    assert "<b>" not in groups._repr_html_()
    over_time = fit.groups(np.arange(60), scope="population")
    (ax,) = plot_groups(over_time, [1]).axes
    np.testing.assert_allclose(ax.lines[0].get_ydata(), over_time.table.xs(1, level=1)["mean"])
