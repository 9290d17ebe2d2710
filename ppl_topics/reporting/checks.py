"""The picture of a predictive check."""

from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from ppl_topics.errors import InputError, whole_number
from ppl_topics.evaluation.checks.predictive import BAND, Check
from ppl_topics.evaluation.checks.text_statistics import CURVES
from ppl_topics.reporting import style
from ppl_topics.reporting.ticks import plain_log_ticks

_MODEL, _OBSERVED, _FLAGGED = style.COLOURS[0], "black", style.COLOURS[5]
_TOPICS_NUMBERED = 5
_PANELS: dict[str, tuple[str, dict[str, Any]]] = {
    "lengths": ("length_quantiles", {"xlabel": "Share of documents", "ylabel": "Tokens, at most"}),
    "distinct words": (
        "distinct_share",
        {"xlabel": "Tokens in a document", "ylabel": "Distinct words per token"},
    ),
    "burstiness": (
        "repeats",
        {"xlabel": "Times in a document, at least", "ylabel": "Share of words", "yscale": "log"},
    ),
    "word frequencies": (
        "rank_frequency",
        {"xlabel": "Rank of the word", "ylabel": "Frequency", "xscale": "log", "yscale": "log"},
    ),
}


def plot_check(check: Check, columns: int = 3) -> Figure:
    """A panel for each kind of statistic: the documents' own, against the simulated corpora's.

    Args:
        check: A result of `Fit.check` or `pt.prior_check`.
        columns: How many of the six panels go side by side.

    Returns:
        The Matplotlib figure.

    Example:
        >>> pt.reporting.plot_check(fit.check())
    """
    if not isinstance(check, Check):
        raise InputError("Give the result of fit.check or pt.prior_check.")
    columns = min(whole_number("columns", columns), 6)
    rows = -(-6 // columns)
    figure = pyplot.figure(figsize=(3.5 * columns, 2.9 * rows + 0.4), layout="constrained")
    panels = [style.axes(figure.add_subplot(rows, columns, place)) for place in range(1, 7)]
    flagged = check.summary["flagged"]
    for ax, (kind, (name, settings)) in zip(panels, _PANELS.items(), strict=False):
        _curve(ax, check, name)
        ax.set(**settings)
        _title(ax, kind.capitalize(), flagged[check.summary["check"] == kind].any())
    _scale_lengths(panels[0], panels[1])
    for ax in panels[:4]:
        plain_log_ticks(ax)
    _common_words(panels[4], check)
    _title(panels[4], "Co-occurrence", flagged["co_occurrence"])
    _topics(panels[5], check)
    _title(
        panels[5], "Inside topics", flagged["topic_co_occurrence"] or any(check.topics["flagged"])
    )
    observed = Line2D([], [], color=_OBSERVED, marker="o", markersize=4, label="Observed")
    simulated = Patch(color=_MODEL, alpha=0.35, label=f"90% of {check.kind} replicas")
    figure.legend(handles=[observed, simulated], loc="outside upper center", ncols=2, frameon=False)
    return style.finished(figure)


def _curve(ax: Axes, check: Check, name: str) -> None:
    x, (observed, replicated) = check.idata["observed_data"][CURVES[name]], check.values(name)
    if replicated is None:
        _say(ax, "Does not apply: this model\ntakes the lengths as given")
    else:
        middle, lower, upper = np.quantile(replicated, (0.5, *BAND), axis=0)
        ax.fill_between(x, lower, upper, color=_MODEL, alpha=0.35, linewidth=0)
        ax.plot(x, np.where(middle > 0, middle, np.nan), color=_MODEL, linewidth=1)
    shown = np.where(observed > 0, observed, np.nan)  # a log axis has no place for 0
    ax.plot(x, shown, "o-", color=_OBSERVED, markersize=3, linewidth=1)
    if not ax.dataLim.y1 > 0:
        ax.set_ylim(0.01, 1)


def _scale_lengths(lengths: Axes, distinct: Axes) -> None:
    lengths.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    if lengths.dataLim.y1 > 30 * max(lengths.dataLim.y0, 1):
        lengths.set_yscale("symlog", linthresh=1)
        lengths.set_ylim(lengths.dataLim.y0, 1.5 * lengths.dataLim.y1)
    if distinct.dataLim.x1 > 10 * distinct.dataLim.x0:
        distinct.set_xscale("log")


def _common_words(ax: Axes, check: Check) -> None:
    observed, replicated = check.values("co_occurrence")
    ax.hist(np.asarray(replicated), bins=15, color=_MODEL, alpha=0.35)
    ax.axvline(float(observed), color=_OBSERVED)
    ax.set(xlabel="NPMI of the 20 commonest words", ylabel="Replicas")
    ax.locator_params(axis="x", nbins=4)


def _topics(ax: Axes, check: Check) -> None:
    table = check.topics
    if table.empty:
        _say(ax, "Does not apply:\na prior has no topics")
        ax.set(xticks=[], yticks=[])
        return
    ax.axline((table["expected"].min(),) * 2, slope=1, color=_MODEL, linewidth=1)
    ax.vlines(table["expected"], table["lower"], table["upper"], _MODEL, alpha=0.35, linewidth=3)
    for flagged, colour, marker in (False, _OBSERVED, "o"), (True, _FLAGGED, "^"):
        part = table[table["flagged"] == flagged]
        ax.plot(part["expected"], part["observed"], marker, color=colour, markersize=4)
    gaps = (table["observed"] - table["expected"]).abs()[table["flagged"]]
    for topic, row in table.loc[gaps.nlargest(_TOPICS_NUMBERED).index].iterrows():
        label, place = f"{topic} {row['name'][:16]}", (row["expected"], row["observed"])
        ax.annotate(label, place, (4, 2), textcoords="offset points", fontsize="x-small")
    ax.set(xlabel="Expected NPMI of top words", ylabel="Observed (▲ flagged)")
    ax.margins(0.08)


def _title(ax: Axes, text: str, flagged: bool) -> None:
    colour = _FLAGGED if flagged else _OBSERVED
    ax.set_title(
        f"{text}: flagged" if flagged else text, loc="left", color=colour, fontsize="medium"
    )


def _say(ax: Axes, text: str) -> None:
    ax.text(0.04, 0.96, text, transform=ax.transAxes, va="top", fontsize="small")
