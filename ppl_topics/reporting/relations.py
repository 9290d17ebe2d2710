"""The topic graph, and what the upper units switch on."""

import math
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist

from ppl_topics.errors import InputError, whole_number
from ppl_topics.reporting import style
from ppl_topics.reporting.labels import only_note, shortened

_CELL = np.array([0.95, 0.62])  # inches for each label
_CELLS_FOR_A_TOPIC = 2.3
_BETWEEN_CLUSTERS = 3.0  # an edge's length, where one inside a cluster has 1
_LINE = 11  # characters
_TINTS = [colour for colour in style.COLOURS if colour != "#000000"]


def graph_layout(graph: nx.Graph) -> dict[int, tuple[float, float]]:
    """A place, in inches, for each topic that has an edge.

    Distances follow the graph, and then each topic takes its own cell of a grid, so that no two
    labels overlap.
    """
    linked = [topic for topic in graph if graph.degree(topic)]
    if not linked:
        return {}
    distances = _distances(graph.subgraph(linked), linked)
    targets = {i: dict(enumerate(row)) for i, row in enumerate(distances)}
    start = dict(enumerate(_principal_coordinates(distances)))
    points = np.array(list(nx.kamada_kawai_layout(nx.empty_graph(start), targets, start).values()))
    cells = _grid(len(linked))
    points = (points - points.min(0)) / np.maximum(np.ptp(points, axis=0), 1e-9) * cells.max(0)
    chosen = cells[linear_sum_assignment(cdist(points, cells, "sqeuclidean"))[1]]
    return {topic: (x, y) for topic, (x, y) in zip(linked, chosen.tolist(), strict=True)}


def _distances(graph: nx.Graph, order: list[int]) -> np.ndarray:
    clusters = np.array([graph.nodes[topic]["cluster"] for topic in order])
    lengths = np.where(clusters[:, None] == clusters, 1, _BETWEEN_CLUSTERS)
    distances = shortest_path(nx.to_numpy_array(graph, order, weight=None) * lengths)
    reached = np.isfinite(distances)
    farthest = max(np.quantile(distances[reached], 0.9), _BETWEEN_CLUSTERS)
    return np.where(reached, distances, farthest)


def _principal_coordinates(distances: np.ndarray) -> np.ndarray:
    centring = np.eye(len(distances)) - 1 / len(distances)
    values, vectors = np.linalg.eigh(-centring @ distances**2 @ centring / 2)
    points = (vectors * np.sqrt(values.clip(min=0)))[:, [-1, -2]]
    return points + np.random.default_rng(0).normal(0, 0.05, points.shape)  # parts equal points


def _grid(topics: int) -> np.ndarray:
    """Like brickwork, so that an edge seldom runs behind a label."""
    columns = math.ceil(math.sqrt(0.8 * _CELLS_FOR_A_TOPIC * topics))
    rows = math.ceil(_CELLS_FOR_A_TOPIC * topics / columns)
    row, column = np.indices((rows, columns)).reshape(2, -1)
    return np.stack([column + row % 2 / 2, row], axis=1) * _CELL


def plot_topic_graph(graph: nx.Graph, ax: Axes | None = None) -> Axes:
    """A result of `Fit.topic_graph`. Colours are clusters, and a thicker edge is a stronger one."""
    if not isinstance(graph, nx.Graph) or "note" not in graph.graph:
        raise InputError("Give the graph that fit.topic_graph() returns.")
    if not (places := graph_layout(graph)):
        return only_note(graph.graph["note"] or "There are no two topics to link.", ax)
    points = np.array(list(places.values()))
    low, high = points.min(0) - 0.6 * _CELL, points.max(0) + 0.6 * _CELL
    ax = style.axes(ax, (max(high[0] - low[0], 5), high[1] - low[1] + 0.5))
    ax.add_collection(_edges(graph, places))
    for topic, place in places.items():
        _label(ax, topic, graph.nodes[topic], place)
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    ax.set_axis_off()
    ax.set_title(_caption(graph, len(places)), loc="left", fontsize=9)
    style.keep_literal(ax)
    return ax


def _colour(cluster: int) -> str:
    return _TINTS[cluster % len(_TINTS)]


def _edges(graph: nx.Graph, places: dict[int, tuple[float, float]]) -> LineCollection:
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


def plot_upper_units(table: pd.DataFrame, count: int = 12, ax: Axes | None = None) -> Axes:
    """From `Fit.upper_units`: the `count` units that matter most, each with its top three topics.

    An arrow runs from the topic's chance when the unit is off to its chance when the unit is on.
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
    style.keep_literal(ax)
    return ax
