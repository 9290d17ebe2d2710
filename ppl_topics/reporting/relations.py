"""The topic graph, and what the upper units switch on."""

from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from ppl_topics.errors import InputError, whole_number
from ppl_topics.reporting import style
from ppl_topics.reporting.labels import only_note, shortened
from ppl_topics.reporting.layout import CELL, Places, graph_layout

_LINE = 11  # characters
_TINTS = [colour for colour in style.COLOURS if colour != "#000000"]


def plot_topic_graph(graph: nx.Graph, ax: Axes | None = None) -> Figure:
    """A result of `Fit.topic_graph`. Colours are clusters, and a thicker edge is a stronger one.

    Args:
        graph: A result of `Fit.topic_graph`. Topics without an edge are not drawn.
        ax: The Matplotlib axes to draw on; by default, new ones.

    Returns:
        The Matplotlib figure.

    Example:
        >>> pt.reporting.plot_topic_graph(fit.topic_graph())
    """
    if not isinstance(graph, nx.Graph) or "note" not in graph.graph:
        raise InputError("Give the graph that fit.topic_graph() returns.")
    if not (places := graph_layout(graph)):
        return only_note(graph.graph["note"] or "There are no two topics to link.", ax)
    points = np.array(list(places.values()))
    low, high = points.min(0) - 0.6 * CELL, points.max(0) + 0.6 * CELL
    ax = style.axes(ax, (max(high[0] - low[0], 5), high[1] - low[1] + 0.5))
    ax.add_collection(_edges(graph, places))
    for topic, place in places.items():
        _label(ax, topic, graph.nodes[topic], place)
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    ax.set_axis_off()
    ax.set_title(_caption(graph, len(places)), loc="left", fontsize=9)
    return style.finished(ax)


def _colour(cluster: int) -> str:
    return _TINTS[cluster % len(_TINTS)]


def _edges(graph: nx.Graph, places: Places) -> LineCollection:
    cluster = nx.get_node_attributes(graph, "cluster")
    return LineCollection(
        [(places[a], places[b]) for a, b in graph.edges],
        linewidths=[0.3 + 4 * correlation for *_, correlation in graph.edges(data="correlation")],
        colors=[
            _colour(cluster[a]) if cluster[a] == cluster[b] else style.GREY for a, b in graph.edges
        ],
        alpha=0.55,
    )


def _label(ax: Axes, topic: int, node: dict[str, Any], place: tuple[float, float]) -> None:
    first, *rest = node["name"].split() or node["words"].split(", ")[:3]
    rest = [*rest[:1], " ".join(rest[1:])]
    lines = [f"{topic} {shortened(first, _LINE)}", *(shortened(x, _LINE + 2) for x in rest if x)]
    colour = _colour(node["cluster"])
    box = {"boxstyle": "round,pad=0.25", "fc": 0.8 + 0.2 * np.array(to_rgb(colour)), "ec": colour}
    ax.text(*place, "\n".join(lines), ha="center", va="center", size=7.5, linespacing=1, bbox=box)


def _caption(graph: nx.Graph, shown: int) -> str:
    strengths = [correlation for *_, correlation in graph.edges(data="correlation")]
    left_out = f" Without an edge, and not drawn: {len(graph) - shown} of {len(graph)} topics."
    ending = left_out if shown < len(graph) else ""
    return f"Correlations of {min(strengths):.2f} to {max(strengths):.2f}.{ending}"


def plot_upper_units(table: pd.DataFrame, count: int = 12, ax: Axes | None = None) -> Figure:
    """From `Fit.upper_units`: the `count` units that matter most, each with its top three topics.

    An arrow runs from the topic's chance when the unit is off to its chance when the unit is on.

    Args:
        table: A result of `Fit.upper_units`.
        count: The most units to draw.
        ax: The Matplotlib axes to draw on; by default, new ones.

    Returns:
        The Matplotlib figure.

    Example:
        >>> pt.reporting.plot_upper_units(fit.upper_units(), count=6)
    """
    if not isinstance(table, pd.DataFrame) or not {"when_on", "label"} <= set(table.columns):
        raise InputError("Give the table that fit.upper_units() returns.")
    if table.empty:
        return only_note(table.attrs.get("note", "There are no units to draw."), ax)
    explained = table["effect"] ** 2 * table["activity"] * (1 - table["activity"])
    units = explained.groupby(["layer", "unit"]).sum().nlargest(whole_number("count", count)).index
    ax, ticks, row = style.axes(ax, (7, 1 + 0.72 * len(units))), {}, 0.0
    for layer, unit in units:
        own = table.loc[layer, unit].head(3)
        heading = f"Layer {layer}, unit {unit}: on in {own['activity'].iloc[0]:.0%} of documents"
        ax.text(0.005, row, heading, size=8, weight="bold", va="center")
        for topic in own.itertuples():
            row += 1
            arrow = {"arrowstyle": "->", "color": style.COLOURS[0], "shrinkA": 0, "shrinkB": 0}
            ax.annotate("", (topic.when_on, row), (topic.when_off, row), arrowprops=arrow)
            ticks[row] = shortened(topic.label)
        row += 1.4
    ax.set_yticks(list(ticks), list(ticks.values()), fontsize=8)
    ax.set(xlim=(0, 1), ylim=(row - 0.6, -0.8))
    ax.set_xlabel("Chance that the topic is on: from the unit off to the unit on")
    ax.grid(False, axis="y")
    return style.finished(ax)
