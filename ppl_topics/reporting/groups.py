"""Pictures of prevalence by group."""

import textwrap
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from ppl_topics.errors import InputError, whole_number
from ppl_topics.evaluation.effects.groups import DOCUMENTS, Groups
from ppl_topics.reporting import style

_PERCENT = "{:.3g}%"
_MOST_ROWS = 30  # groups in a panel, and topics in a map
_RATIOS = (0.5, 1, 2, 4, 8)


def plot_groups(groups: Groups, topics: Iterable[int] | None = None, columns: int = 3) -> Figure:
    """A panel for each topic: a band over numbers or dates, and otherwise a bar for each group."""
    chosen = _topics(groups, topics, 6)
    columns = min(whole_number("columns", columns), len(chosen))
    rows, along = -(-len(chosen) // columns), _is_sequence(groups)
    shown = np.sort(np.argsort(-groups.sizes.to_numpy(), kind="stable")[:_MOST_ROWS])
    height = 2.3 if along else 0.9 + 0.2 * len(shown)
    figure = pyplot.figure(figsize=(3.1 * columns + 1.2, rows * height + 0.6), layout="constrained")
    for place, topic in enumerate(chosen):
        ax = style.axes(figure.add_subplot(rows, columns, place + 1))
        table = groups.table.iloc[groups.table.index.get_level_values("topic") == topic]
        if along:
            _band(ax, table, groups)
        else:
            labels = [_short(x) if place % columns == 0 else "" for x in groups.sizes.index[shown]]
            _bars(ax, table.iloc[shown], labels)
            ax.set_xlim(0, None)
            ax.xaxis.set_major_formatter(_percent())
        ax.set_title(_short(groups.topic_labels[topic], 34), loc="left", fontsize="medium")
    whose = "these documents" if groups.scope == DOCUMENTS else "the population"
    title = f"Prevalence by {_short(groups.by)} in {whose}"
    if groups.table["lower"].notna().any():
        title += f", with {100 * groups.probability:g}% intervals"
    if not along and len(shown) < len(groups.sizes):
        title += f" (the {len(shown)} largest groups)"
    figure.suptitle(textwrap.fill(title, 40 * columns), fontsize="medium")
    style.keep_literal(figure)
    return figure


def plot_contrast(table: pd.DataFrame, count: int = 15, ax: Axes | None = None) -> Axes:
    """The `count` largest changes in a result of `Groups.contrast` or `Groups.trend`."""
    if not isinstance(table, pd.DataFrame) or not {"mean", "p_positive"} <= set(table.columns):
        raise InputError("Give the result of groups.contrast or groups.trend.")
    largest = table["mean"].abs().nlargest(whole_number("count", count)).index
    shown, labels = table.loc[largest].sort_values("mean", ascending=False), table.attrs
    ax = style.axes(ax, (6.4, 1.2 + 0.26 * len(shown)))
    ax.axvline(0, color=style.GREY, linewidth=1)
    _bars(ax, shown, [_short(labels.get("topics", {}).get(k, k), 34) for k in shown.index])
    ax.xaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:.3g}"))
    label = f"{_short(labels.get('label', 'Difference'), 90)}, in percentage points"
    ax.set_xlabel(textwrap.fill(label, 50))
    style.keep_literal(ax)
    return ax


def plot_group_map(
    groups: Groups, topics: Iterable[int] | None = None, ax: Axes | None = None
) -> Axes:
    """Topics x groups: prevalence as a multiple of the topic's prevalence over all groups."""
    chosen = _topics(groups, topics, _MOST_ROWS)
    means = groups.table["mean"].to_numpy().reshape(len(groups.sizes), -1)[:, chosen] + 1e-12
    ratios = (means / np.average(means, axis=0, weights=groups.sizes)).T
    if topics is None:  # a diagonal shows which topics go with which groups
        order = np.argsort(ratios.argmax(1), kind="stable")
        chosen, ratios = [chosen[i] for i in order], ratios[order]
    step = -(-len(groups.sizes) // _MOST_ROWS)
    ax = style.axes(ax, (4.6 + 0.26 * len(groups.sizes) / step, 2.2 + 0.22 * len(chosen)))
    ax.grid(False)
    image = ax.imshow(ratios, cmap="Blues", norm=LogNorm(_RATIOS[0], _RATIOS[-1]), aspect="auto")
    ax.set_yticks(range(len(chosen)), [_short(groups.topic_labels[k], 34) for k in chosen])
    names = [_short(label) for label in groups.sizes.index[::step]]
    ax.set_xticks(range(0, len(groups.sizes), step), names, rotation=60, ha="right")
    bar = ax.figure.colorbar(image, ax=ax, extend="both", label="Times the overall prevalence")
    bar.set_ticks(_RATIOS, labels=[f"{ratio:g}" for ratio in _RATIOS])
    bar.minorticks_off()
    style.keep_literal(ax)
    return ax


def _topics(groups: Groups, topics: Any, usual: int) -> list[int]:
    if not isinstance(groups, Groups):
        raise InputError("Give the result of fit.groups.")
    if topics is None:
        return groups.varying(usual)
    chosen = [whole_number("A topic", k, minimum=0) for k in np.atleast_1d(topics).tolist()]
    if not chosen or max(chosen) >= len(groups.topic_labels):
        raise InputError(f"topics must be ids from 0 to {len(groups.topic_labels) - 1}.")
    return chosen


def _is_sequence(groups: Groups) -> bool:
    return groups.positions is not None and groups.positions.count() > 2


def _band(ax: Axes, table: pd.DataFrame, groups: Groups) -> None:
    """The group of missing values has no place on the axis."""
    x = np.asarray(groups.positions)
    ax.fill_between(x, table["lower"], table["upper"], alpha=0.3, linewidth=0)
    ax.plot(x, table["mean"], "o-", markersize=3)
    ax.set(ylim=(0, None), xlabel=_short(groups.by))
    ax.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10], integer=True))
    ax.ticklabel_format(axis="x", useOffset=False)
    ax.yaxis.set_major_formatter(_percent())


def _bars(ax: Axes, table: pd.DataFrame, labels: list[str]) -> None:
    rows = np.arange(len(table))
    ax.hlines(rows, table["lower"], table["upper"], color=style.COLOURS[0], linewidth=2)
    ax.plot(table["mean"], rows, "o", markersize=4)
    ax.set_yticks(rows, labels)
    ax.set_ylim(len(rows) - 0.5, -0.5)
    ax.locator_params(axis="x", nbins=5)


def _percent() -> FuncFormatter:
    return FuncFormatter(lambda share, _: _PERCENT.format(100 * share))


def _short(label: Any, width: int = 26) -> str:
    text = " ".join(str(label).split())
    return text if len(text) <= width else f"{text[: width - 1]}…"
