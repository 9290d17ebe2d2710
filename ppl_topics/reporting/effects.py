"""Pictures of effects, and of the words that groups use."""

import textwrap
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates, pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from ppl_topics.errors import InputError, one_of, whole_number
from ppl_topics.evaluation.effects.result import Effects
from ppl_topics.models.formulas import INTERCEPT
from ppl_topics.reporting import estimates, style

_MOST_PANELS, _MOST_TOPICS = 4, 30
_SPLINES = ("bs(", "cr(", "cc(")
_RATIOS = (1.25, 1.5, 2, 3, 4, 10)


def plot_effects(
    effects: Effects, terms: str | Iterable[str] | None = None, topics: Iterable[int] | None = None
) -> Figure:
    """The coefficients with their intervals: a panel for each term, and a row for each topic.

    A regression on topics has one panel, with a row for each topic's slope.

    Args:
        effects: The result of `Fit.effects` or `Fit.regress`.
        terms: As named in `effects.table`. By default the first four, less the intercept and the
            pieces of splines, for which see `plot_curves`.
        topics: Their ids. By default the 30 on which the first term has most effect.

    Returns:
        A Matplotlib figure. A topic that is not reproducible has a hollow point and a †.

    Example:
        >>> pt.reporting.plot_effects(fit.effects("party + year"))
    """
    table = _checked(effects).table
    if effects.outcome is not None:
        return _plot_slopes(effects, terms, topics)
    known = table.index.unique("term").tolist()
    if terms is None:
        slopes = [term for term in known if term != INTERCEPT] or known
        terms = ([x for x in slopes if not any(s in x for s in _SPLINES)] or slopes)[:_MOST_PANELS]
    chosen = [one_of("term", x, known) for x in ([terms] if isinstance(terms, str) else terms)]
    if not chosen:
        raise InputError(f"Give at least one term: choose from {', '.join(known)}.")
    first = table.loc[chosen[0], "mean"]
    rows = first[first.abs().nlargest(_MOST_TOPICS).index].sort_values(ascending=False).index
    rows = rows.tolist() if topics is None else estimates.topic_ids(topics, len(first))
    size = 3 + 3 * len(chosen), 1.6 + 0.24 * len(rows)
    figure = pyplot.figure(figsize=size, layout="constrained")
    panels = figure.subplots(1, len(chosen), sharey=True, squeeze=False)[0]
    for ax, term in zip(panels, chosen, strict=True):
        estimates.changes(style.axes(ax), table.loc[term].loc[rows], table.attrs)
        ax.set_title(textwrap.fill(estimates.short(term, 64), 32), fontsize="medium")
    caption = (
        f"Change in proportion for one unit of the term, in percentage points{_bands(effects)}"
    )
    estimates.caption(figure, caption, estimates.footnote(table.attrs, rows))
    return style.finished(figure)


def plot_curves(
    effects: Effects,
    column: str,
    by: str | None = None,
    topics: Iterable[int] | None = None,
    columns: int = 3,
) -> Figure:
    """A panel for each topic: its expected proportion along a number or a date, with a band.

    Args:
        effects: The result of `Fit.effects`.
        column, by: As in `Effects.curve`. For a category, each level gets a point and an interval.
        topics: Their ids. By default the six that vary most.
        columns: How many panels to put in a row.

    Returns:
        A Matplotlib figure. A topic that is not reproducible has a †.

    Example:
        >>> pt.reporting.plot_curves(fit.effects("party + bs(year, df=4)"), "year", by="party")
    """
    table = _checked(effects).curve(column, by)
    attrs, spread = table.attrs, table["mean"].groupby("topic").std()
    table = pd.concat({"": table}, names=["group"]) if by is None else table
    lines = table.index.unique("group")
    if len(lines) > len(style.COLOURS):
        raise InputError(f"{len(lines)} curves are too many for a panel: merge levels of {by!r}.")
    chosen = estimates.topic_ids(
        spread.nlargest(6).index if topics is None else topics, len(spread)
    )
    columns = min(whole_number("columns", columns), len(chosen))
    rows = -(-len(chosen) // columns)
    figure = pyplot.figure(figsize=(3.1 * columns + 0.6, 2.3 * rows + 0.9), layout="constrained")
    for place, topic in enumerate(chosen):
        ax = style.axes(figure.add_subplot(rows, columns, place + 1))
        for number, line in enumerate(lines):
            own = table.xs((line, topic), level=("group", "topic"))
            _curve(ax, own, number, len(lines))
        ax.set_ylim(0, None)
        ax.yaxis.set_major_formatter(estimates.percent())
        ax.set_title(estimates.topic_label(attrs, topic), loc="left", fontsize="medium")
        if place >= len(chosen) - columns:
            ax.set_xlabel(estimates.short(column))
    if by is not None:
        names = [estimates.short(line) for line in lines]
        options: dict[str, Any] = {"ncols": min(len(lines), columns + 1), "frameon": False}
        figure.legend(
            ax.lines, names, loc="outside upper center", title=estimates.short(by), **options
        )
    caption = f"Expected proportion of a document{_bands(effects)}"
    estimates.caption(figure, caption, estimates.footnote(attrs, chosen))
    return style.finished(figure)


def plot_word_contrast(
    table: pd.DataFrame, topic: int, count: int = 20, ax: Axes | None = None
) -> Figure:
    """The words of one topic on which two groups differ most clearly.

    Args:
        table: The result of `Fit.word_contrast`.
        topic: Its id.
        count: How many words, half for each group. They are chosen by the end of the interval that
            is nearer to no difference, so rare words do not crowd the rest out.
        ax: Where to draw; by default a new figure.

    Returns:
        The Matplotlib figure.

    Example:
        >>> pt.reporting.plot_word_contrast(fit.word_contrast("party", "Democratic"), topic=0)
    """
    if not isinstance(table, pd.DataFrame) or "sides" not in table.attrs:
        raise InputError("Give the result of fit.word_contrast.")
    if whole_number("topic", topic, minimum=0) not in table.index.unique("topic"):
        raise InputError(f"The table has no topic {topic}.")
    own, attrs, count = table.xs(topic, level="topic"), table.attrs, whole_number("count", count)
    high = own["lower"].fillna(own["mean"]).nlargest(-(-count // 2)).index
    low = own["upper"].fillna(own["mean"]).drop(high).nsmallest(count // 2).index
    shown = own.loc[[*high, *low]].sort_values("mean", ascending=False)
    ax = style.axes(ax, (6.4, 1.5 + 0.24 * len(shown)))
    ax.axvline(0, color=style.GREY, linewidth=1)
    estimates.bars(ax, shown, [estimates.short(word) for word in shown.index])
    reach = np.abs(ax.get_xlim()).max()
    step = next((x for x in _RATIOS if 4 * np.log(x) > reach), 100)
    powers = np.arange(-int(reach / np.log(step)), int(reach / np.log(step)) + 1)
    ticks = [f"{'1/' * int(power < 0)}{step ** abs(power):.4g}" for power in powers.tolist()]
    ax.set_xticks(powers * np.log(step), ticks)
    ax.set_xlim(-reach, reach)
    label = textwrap.fill(estimates.short(attrs["label"], 110), 60)
    ax.set_xlabel(f"{label}\n{estimates.footnote(attrs, [topic])}".strip())
    ax.set_title(estimates.topic_label(attrs, topic, 50), loc="left", fontsize="medium")
    return style.finished(ax)


def _plot_slopes(effects: Effects, terms: Any, topics: Iterable[int] | None) -> Figure:
    """The controls have units of their own, so they are left to the table."""
    if terms is not None:
        raise InputError("A regression's plot shows the topics' slopes: choose them with topics.")
    table, attrs = effects.table, effects.table.attrs
    slopes = {f"topic_{k}": k for k in effects.topic_labels.index}
    own = table[table["reproducible"].notna()].rename(index=slopes)[["mean", "lower", "upper"]] / 10
    if topics is None:
        own = own.loc[own["mean"].abs().nlargest(_MOST_TOPICS).index]
        own = own.sort_values("mean", ascending=False)
    else:
        chosen = estimates.topic_ids(topics, len(slopes))
        if absent := sorted({*chosen} - {*own.index}):
            raise InputError(f"Topic {absent[0]} is not in this regression.")
        own = own.loc[chosen]
    figure = pyplot.figure(figsize=(6.4, 1.6 + 0.24 * len(own)), layout="constrained")
    ax = style.axes(figure.add_subplot())
    estimates.changes(ax, own, attrs)
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.4g}"))
    caption = (
        f"{estimates.short(attrs['label'], 90)} for ten more percentage points of the topic, "
        f"against the topics that are left out{_bands(effects)}"
    )
    estimates.caption(figure, caption, estimates.footnote(attrs, own.index))
    return style.finished(figure)


def _checked(effects: Effects) -> Effects:
    if not isinstance(effects, Effects) or effects.by is not None:
        raise InputError("Give the result of fit.effects. For groups, use plot_groups.")
    return effects


def _bands(effects: Effects) -> str:
    has_any = effects.table["lower"].notna().any()
    return f", with {100 * effects.probability:g}% intervals" if has_any else ""


def _curve(ax: Axes, table: pd.DataFrame, number: int, lines: int) -> None:
    values, colour = table.index, style.COLOURS[number]
    if not (values.dtype.kind == "M" or (values.dtype.kind in "iuf" and len(values) > 2)):
        places = np.arange(len(values)) + (number - (lines - 1) / 2) * 0.4 / lines
        ax.vlines(places, table["lower"], table["upper"], color=colour, linewidth=2)
        ax.plot(places, table["mean"], "o", color=colour, markersize=4)
        turned: dict[str, Any] = {"rotation": 60, "ha": "right"} if len(values) > 3 else {}
        ax.set_xticks(range(len(values)), [estimates.short(x, 14) for x in values], **turned)
        ax.set_xlim(-0.5, len(values) - 0.5)
        return
    ax.fill_between(values, table["lower"], table["upper"], color=colour, alpha=0.2, linewidth=0)
    ax.plot(values, table["mean"], style.DASHES[number % len(style.DASHES)], color=colour)
    ax.margins(x=0)
    if values.dtype.kind == "M":
        locator = dates.AutoDateLocator(minticks=2, maxticks=5)
        ax.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))
    else:
        ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
        ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.10g}"))
