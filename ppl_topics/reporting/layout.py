"""Where the topics of a graph go, for its plot and for the report's figure."""

import math

import networkx as nx
import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist

type Places = dict[int, tuple[float, float]]

CELL = np.array([0.95, 0.62])  # the room for each label, in inches
_CELLS_FOR_A_TOPIC, _CELLS_IF_CRAMPED = 2.3, 1.6
_BETWEEN_CLUSTERS = 3.0  # an edge's length, where one inside a cluster has 1


def graph_layout(graph: nx.Graph) -> Places:
    return on_grid(free_layout(graph))


def largest_linked(graph: nx.Graph, count: int) -> list[int]:
    """That many topics, or one more: the most prevalent, each with the one most like it."""
    chosen: set[int] = set()
    for topic in sorted(graph, key=lambda topic: -graph.nodes[topic]["prevalence"]):
        if len(chosen) < count and (edges := graph[topic]):
            chosen |= {topic, max(edges, key=lambda other: edges[other]["correlation"])}
    return sorted(chosen)


def free_layout(graph: nx.Graph) -> Places:
    """A point for each topic that has an edge, at distances that follow the graph."""
    linked = [topic for topic in graph if graph.degree(topic)]
    if not linked:
        return {}
    distances = _distances(graph.subgraph(linked), linked)
    targets = {i: dict(enumerate(row)) for i, row in enumerate(distances)}
    start = dict(enumerate(_principal_coordinates(distances)))
    points = nx.kamada_kawai_layout(nx.empty_graph(start), targets, start)
    return {topic: (x, y) for topic, (x, y) in zip(linked, points.values(), strict=True)}


def on_grid(places: Places, most_columns: float = math.inf) -> Places:
    """Each topic in a cell of its own, in inches, so that no two labels overlap."""
    if not places:
        return {}
    points, cells = np.array(list(places.values())), _grid(len(places), most_columns)
    width, height = cells.max(0)
    if height > 1.5 * width:  # the points spread most along their first axis
        points = points[:, ::-1]
    points = (points - points.min(0)) / np.maximum(np.ptp(points, axis=0), 1e-9) * cells.max(0)
    chosen = cells[linear_sum_assignment(cdist(points, cells, "sqeuclidean"))[1]]
    return {topic: (x, y) for topic, (x, y) in zip(places, chosen.tolist(), strict=True)}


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


def _grid(topics: int, most_columns: float) -> np.ndarray:
    """Like brickwork, so that an edge seldom runs behind a label."""
    wanted = math.ceil(math.sqrt(0.8 * _CELLS_FOR_A_TOPIC * topics))
    columns = int(min(wanted, most_columns))
    cells = topics * (_CELLS_FOR_A_TOPIC if columns == wanted else _CELLS_IF_CRAMPED)
    row, column = np.indices((math.ceil(cells / columns), columns)).reshape(2, -1)
    return np.stack([column + row % 2 / 2, row], axis=1) * CELL
