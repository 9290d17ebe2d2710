"""The topics of two fits, side by side."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ppl_topics.errors import InputError
from ppl_topics.reporting import style
from ppl_topics.reporting.labels import shortened


def plot_matches(matches: pd.DataFrame, *, ax: Axes | None = None) -> Figure:
    """Draw each topic's similarity to its match, with the topic on the left and the match right.

    Args:
        matches: From `pt.match_topics`.
        ax: Axes to draw on. By default new ones.

    Returns:
        The Matplotlib figure. A hollow dot is a match that is not close.

    Example:
        >>> pt.reporting.plot_matches(pt.match_topics(fit, other))
    """
    if not isinstance(matches, pd.DataFrame) or "match_words" not in matches:
        raise InputError("Give the table that pt.match_topics returns.")
    table = matches.sort_values("similarity", ascending=False, kind="stable")
    ax, rows = style.axes(ax, (9, 1 + 0.26 * len(table))), np.arange(len(table))
    faces = np.where(table["close"], style.COLOURS[0], "white")
    ax.scatter(table["similarity"], rows, c=faces, edgecolors=style.COLOURS[0], zorder=2)
    ax.set_yticks(rows, list(map(_label, table.index, table["name"], table["top_words"])))
    theirs = map(_label, table["match"], table["match_name"], table["match_words"])
    ax.secondary_yaxis("right").set_ticks(rows, list(theirs))
    ax.set(xlim=(0, 1.03), ylim=(len(table) - 0.5, -0.5), xlabel="Similarity (hollow: not close)")
    for edge, side, heading in (0, "right", "Topic  "), (1, "left", "  Its match"):
        ax.text(edge, 1, heading, transform=ax.transAxes, ha=side, va="bottom", weight="bold")
    return style.finished(ax)


def _label(topic: int, name: str, words: list[str]) -> str:
    return shortened(f"{topic} {name or ', '.join(words[:3])}") if words else "no match"
