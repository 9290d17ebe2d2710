"""Pictures of proportions by group."""

import textwrap
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ppl_topics.errors import InputError, whole_number
from ppl_topics.evaluation.effects.result import Effects
from ppl_topics.evaluation.effects.sampling import DOCUMENTS
from ppl_topics.reporting import estimates, style

_MOST_ROWS = 30  # groups in a panel, and topics in a map
_RATIOS = (0.5, 1, 2, 4, 8)


def plot_groups(groups: Effects, topics: Iterable[int] | None = None, columns: int = 3) -> Figure:
    """A panel for each topic: a band over numbers or dates, and otherwise a bar for each group.

    Args:
        groups: The result of `Fit.groups`.
        topics: Their ids. By default the six that vary most.
        columns: How many panels to put in a row.

    Returns:
        A Matplotlib figure. A topic that is not reproducible has a †.

    Example:
        >>> pt.reporting.plot_groups(fit.groups("year"))
    """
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
            labels = [
                estimates.short(x) if place % columns == 0 else ""
                for x in groups.sizes.index[shown]
            ]
            estimates.bars(ax, table.iloc[shown], labels)
            ax.set_xlim(0, None)
            ax.xaxis.set_major_formatter(estimates.percent())
        ax.set_title(
            estimates.topic_label(groups.table.attrs, topic), loc="left", fontsize="medium"
        )
    whose = "these documents" if groups.scope == DOCUMENTS else "the population"
    title = f"Proportions by {estimates.short(groups.by)} in {whose}"
    if groups.table["lower"].notna().any():
        title += f", with {100 * groups.probability:g}% intervals"
    if not along and len(shown) < len(groups.sizes):
        title += f" (the {len(shown)} largest groups)"
    figure.suptitle(textwrap.fill(title, 40 * columns), fontsize="medium")
    if note := estimates.footnote(groups.table.attrs, chosen):
        estimates.caption(figure, "", note)
    return style.finished(figure)


def plot_contrast(table: pd.DataFrame, count: int = 15, ax: Axes | None = None) -> Figure:
    """The topics that change most, with their intervals.

    Args:
        table: The result of `Effects.contrast` or `Effects.trend`.
        count: How many topics.
        ax: Where to draw; by default a new figure.

    Returns:
        The Matplotlib figure.

    Example:
        >>> pt.reporting.plot_contrast(fit.groups("party").contrast("Democratic"))
    """
    if not isinstance(table, pd.DataFrame) or not {"mean", "p_positive"} <= set(table.columns):
        raise InputError("Give the result of groups.contrast or groups.trend.")
    largest = table["mean"].abs().nlargest(whole_number("count", count)).index
    shown, labels = table.loc[largest].sort_values("mean", ascending=False), table.attrs
    ax = style.axes(ax, (6.4, 1.2 + 0.26 * len(shown)))
    estimates.changes(ax, shown, labels)
    label = f"{estimates.short(labels.get('label', 'Difference'), 90)}, in percentage points"
    ax.set_xlabel(f"{textwrap.fill(label, 50)}\n{estimates.footnote(labels, shown.index)}".strip())
    return style.finished(ax)


def plot_group_map(
    groups: Effects, topics: Iterable[int] | None = None, ax: Axes | None = None
) -> Figure:
    """Topics x groups: each proportion as a multiple of the topic's over all the groups.

    Args:
        groups: The result of `Fit.groups`.
        topics: Their ids. By default the 30 that vary most.
        ax: Where to draw; by default a new figure.

    Returns:
        The Matplotlib figure.

    Example:
        >>> pt.reporting.plot_group_map(fit.groups("president"))
    """
    chosen = _topics(groups, topics, _MOST_ROWS)
    means = groups.table["mean"].to_numpy().reshape(len(groups.sizes), -1)[:, chosen] + 1e-12
    ratios = (means / np.average(means, axis=0, weights=groups.shares)).T
    if topics is None:  # a diagonal shows which topics go with which groups
        order = np.argsort(ratios.argmax(1), kind="stable")
        chosen, ratios = [chosen[i] for i in order], ratios[order]
    step = -(-len(groups.sizes) // _MOST_ROWS)
    ax = style.axes(ax, (4.6 + 0.26 * len(groups.sizes) / step, 2.2 + 0.22 * len(chosen)))
    ax.grid(False)
    image = ax.imshow(ratios, cmap="Blues", norm=LogNorm(_RATIOS[0], _RATIOS[-1]), aspect="auto")
    ax.set_yticks(
        range(len(chosen)), [estimates.topic_label(groups.table.attrs, k) for k in chosen]
    )
    names = [estimates.short(label) for label in groups.sizes.index[::step]]
    ax.set_xticks(range(0, len(groups.sizes), step), names, rotation=60, ha="right")
    ax.set_xlabel(estimates.footnote(groups.table.attrs, chosen))
    bar = ax.figure.colorbar(image, ax=ax, extend="both", label="Times the overall proportion")
    bar.set_ticks(_RATIOS, labels=[f"{ratio:g}" for ratio in _RATIOS])
    bar.minorticks_off()
    return style.finished(ax)


def _topics(groups: Effects, topics: Any, usual: int) -> list[int]:
    if not isinstance(groups, Effects) or groups.by is None:
        raise InputError("Give the result of fit.groups.")
    return estimates.topic_ids(
        groups.varying(usual) if topics is None else topics, len(groups.topic_labels)
    )


def _is_sequence(groups: Effects) -> bool:
    return groups.positions is not None and groups.positions.count() > 2


def _band(ax: Axes, table: pd.DataFrame, groups: Effects) -> None:
    """The group of missing values has no place on the axis."""
    x = np.asarray(groups.positions)
    ax.fill_between(x, table["lower"], table["upper"], alpha=0.3, linewidth=0)
    ax.plot(x, table["mean"], "o-", markersize=3)
    ax.set(ylim=(0, None), xlabel=estimates.short(groups.by))
    ax.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10], integer=True))
    ax.ticklabel_format(axis="x", useOffset=False)
    ax.yaxis.set_major_formatter(estimates.percent())
