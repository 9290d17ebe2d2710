"""The topic tree."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ppl_topics.errors import InputError, whole_number
from ppl_topics.reporting import style
from ppl_topics.reporting.labels import shortened

_COLUMN, _ROW = 3.2, 0.25  # inches
_LABEL = 38  # characters
_THINNEST, _THICKEST = 0.6, 5.0
_NEEDED = {
    "path",
    "level",
    "parent",
    "prevalence",
    "branch_prevalence",
    "unused",
    "name",
    "top_words",
}
_TINTS = style.COLOURS[:6]  # the rest are black, and too pale for a thin line


def plot_topic_tree(tree: pd.DataFrame, count: int = 80, ax: Axes | None = None) -> Figure:
    """The `count` largest branches in `Fit.topic_tree`, or in some rows of it.

    Each topic is written above its line, which is thicker for a larger branch.

    Args:
        tree: A result of `Fit.topic_tree`, which an nHDP has, or some rows of it.
        count: The most topics to draw.
        ax: The Matplotlib axes to draw on; by default, new ones.

    Returns:
        The Matplotlib figure.

    Example:
        >>> pt.reporting.plot_topic_tree(fit.topic_tree(), count=30)
    """
    if not isinstance(tree, pd.DataFrame) or not set(tree.columns) >= _NEEDED or tree.empty:
        raise InputError("Give the table that fit.topic_tree() returns, or some rows of it.")
    shown = _placed(tree, whole_number("count", count))
    columns, rows = shown["column"].max() + 1, shown["row"].max() + 1
    ax = style.axes(ax, (max(_COLUMN * columns, 6), 0.7 + _ROW * rows))
    for topic in shown.itertuples():
        start = shown["row"].get(topic.parent, topic.row)
        ax.plot(
            [topic.column, topic.column, topic.column + (1 if topic.continues else 0.9)],
            [start, topic.row, topic.row],
            color=topic.colour,
            linewidth=topic.width,
            solid_capstyle="butt",
        )
        place = topic.column + 0.02, topic.row - 0.14
        ax.text(*place, _label(topic), size=8, va="bottom", clip_on=True)
    ax.set(xlim=(-0.02, columns), ylim=(rows - 0.5, -1))
    ax.set_axis_off()
    ax.set_title(_caption(shown, tree), loc="left", fontsize=9)
    return style.finished(ax)


def _placed(tree: pd.DataFrame, count: int) -> pd.DataFrame:
    """A topic shares its row with its first child. No branch is larger than its parent's."""
    in_order = tree.sort_values("path", key=lambda x: x.map(lambda y: [*map(int, y.split("."))]))
    used = in_order if in_order["unused"].all() else in_order[~in_order["unused"]]
    shown = used[used["branch_prevalence"].rank(method="first", ascending=False) <= count]
    first_child = shown["parent"] == shown.index.to_series().shift()
    tops = (~shown["parent"].isin(shown.index)).cumsum() - 1
    sizes = np.sqrt(shown["branch_prevalence"] / shown["branch_prevalence"].max())
    return shown.assign(
        row=(~first_child).cumsum() - 1 + 0.4 * tops,
        column=shown["level"] - shown["level"].min(),
        continues=first_child.shift(-1, fill_value=False),
        colour=[_TINTS[top % len(_TINTS)] for top in tops],
        width=np.maximum(_THICKEST * sizes, _THINNEST),
    )


def _label(topic: Any) -> str:
    """With as many whole words as there is room for."""
    words = list(topic.top_words)
    while len(words) > 1 and len(", ".join(words)) > _LABEL:
        words.pop()
    about = shortened(topic.name or ", ".join(words), _LABEL)
    return f"{topic.Index} {about}  {topic.prevalence:.1%}"


def _caption(shown: pd.DataFrame, tree: pd.DataFrame) -> str:
    return (
        f"{len(shown):,} of {len(tree):,} topics, holding {shown['prevalence'].sum():.0%} of the "
        "tokens. After each is its own share."
    )
