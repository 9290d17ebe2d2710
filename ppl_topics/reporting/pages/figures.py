"""Results as figures for the page's script to draw, at whatever width the reader has.

A figure is plain data. Its `kind` names the function in `scripts/` that draws it and that
describes its other fields.
"""

from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from ppl_topics.evaluation.checks.predictive import BAND, Check
from ppl_topics.evaluation.checks.text_statistics import CURVES
from ppl_topics.evaluation.diagnosis.verdict import Diagnosis
from ppl_topics.evaluation.prediction.comparison import Comparison, total_error
from ppl_topics.reporting.layout import CELL, free_layout, largest_linked, on_grid
from ppl_topics.reporting.pages import wording

type Figure = dict[str, Any]

MOST_NODES, MOST_BRANCHES, MOST_DOCUMENTS = 128, 80, 1500
_GRAPH_COLUMNS = (10, 6, 3)  # for a desktop, for paper and for a phone
_MOST_STEPS, _RANK_BINS, _TOPICS_NUMBERED = 300, 20, 5
_CHECKED_CURVES: dict[str, tuple[str, Figure, Figure]] = {
    "lengths": (
        "length_quantiles",
        {"label": "Share of documents", "percent": True},
        {"label": "Tokens, at most", "log": True},
    ),
    "distinct words": (
        "distinct_share",
        {"label": "Tokens in a document", "log": True},
        {"label": "Different words per token"},
    ),
    "burstiness": (
        "repeats",
        {"label": "Times in a document, at least"},
        {"label": "Share of words", "log": True},
    ),
    "word frequencies": (
        "rank_frequency",
        {"label": "Rank of the word", "log": True},
        {"label": "Frequency", "log": True},
    ),
}


def graph(found: nx.Graph) -> Figure:
    """Of its largest linked topics, since more cannot be read, and their layout is slow."""
    found = found.subgraph(largest_linked(found, MOST_NODES))
    free = free_layout(found)
    layouts = [np.array(list(on_grid(free, n).values())) / CELL for n in _GRAPH_COLUMNS]
    return {
        "kind": "graph",
        "nodes": [{"topic": topic, "cluster": found.nodes[topic]["cluster"]} for topic in free],
        "layouts": [places - places.min(0) for places in layouts],
        "edges": list(found.edges(data="correlation")),
    }


def tree(table: pd.DataFrame) -> Figure:
    used = table if table["unused"].all() else table[~table["unused"]]
    shown = used[used["branch_prevalence"].rank(method="first", ascending=False) <= MOST_BRANCHES]
    columns = ["level", "parent", "prevalence", "branch_prevalence"]
    return {"kind": "tree", "nodes": shown[columns].reset_index().to_dict("records")}


def traces(diagnosis: Diagnosis) -> Figure:
    panels = []
    for code, values in diagnosis.idata["posterior"].to_dataset().items():
        title, draws = wording.name(str(code)).capitalize(), values.to_numpy()
        steps = np.arange(0, draws.shape[1], -(-draws.shape[1] // _MOST_STEPS))
        lines = [_layer("line", steps + 1, y=y[steps], colour=c) for c, y in enumerate(draws)]
        panels.append(_panel(title, {"label": "Step after warm-up"}, {}, lines))
        panels.append(_ranks(draws))
    legend = [
        {"label": f"Chain {chain}", "mark": "line", "colour": colour}
        for colour, chain in enumerate(diagnosis.similarity.index)
    ]
    return {"kind": "panels", "panels": panels, "legend": legend, "columns": 2, "height": 170}


def _ranks(draws: np.ndarray) -> Figure:
    ranks = (pd.Series(draws.ravel()).rank().to_numpy().reshape(draws.shape) - 0.5) / draws.size
    edges = np.linspace(0, 1, _RANK_BINS + 1)
    shares = [np.histogram(own, edges)[0] / len(own) for own in ranks]
    lines = [
        _layer("line", edges.repeat(2)[1:-1], y=y.repeat(2), colour=c) for c, y in enumerate(shares)
    ]
    return _panel(
        "Its draws by rank",
        {"label": "Rank among all chains' draws", "percent": True},
        {"percent": True, "zero": True},
        [*lines, _layer("guide", [0, 1], y=[1 / _RANK_BINS] * 2)],
    )


def agreement(diagnosis: Diagnosis) -> Figure:
    return {
        "kind": "map",
        "title": "Similarity to the reference chain's topic, from 0 to 1",
        "columns": [f"Chain {chain}" for chain in diagnosis.similarity.index],
        "values": diagnosis.similarity.to_numpy().T,
    }


def check(found: Check) -> Figure:
    flagged, panels = found.summary["flagged"], []
    for kind, (name, x, y) in _CHECKED_CURVES.items():
        observed, replicated = found.values(name)
        if replicated is None:
            continue
        at = found.idata["observed_data"][CURVES[name]].to_numpy()
        middle, lower, upper = np.quantile(replicated, (0.5, *BAND), axis=0)
        layers = [
            _layer("band", at, lower=lower, upper=upper),
            _layer("line", at, y=middle),
            _layer("points", at, y=observed, colour="ink"),
        ]
        title = wording.name(kind).capitalize()
        panels.append(_panel(title, x, y, layers, flagged[found.summary["check"] == kind].any()))
    legend = [
        {"label": "The real documents", "mark": "points", "colour": "ink"},
        {"label": "90% of simulations", "mark": "band"},
    ]
    panels += [_common_words(found), _within_topics(found)]
    return {"kind": "panels", "panels": panels, "legend": legend}


def _common_words(found: Check) -> Figure:
    observed, replicated = found.values("co_occurrence")
    counts, edges = np.histogram(np.asarray(replicated), 15)
    layers = [
        _layer("band", edges.repeat(2)[1:-1], lower=0 * counts.repeat(2), upper=counts.repeat(2)),
        _layer("line", [observed] * 2, y=[0, counts.max()], colour="ink"),
    ]
    x, y = {"label": "NPMI of the 20 commonest words"}, {"label": "Simulations"}
    return _panel("Common words together", x, y, layers, found.summary["flagged"]["co_occurrence"])


def _within_topics(found: Check) -> Figure:
    table = found.topics
    off, rest = table[table["flagged"]], table[~table["flagged"]]
    worst = (off["observed"] - off["expected"]).abs().nlargest(_TOPICS_NUMBERED).index
    ends = [table["expected"].min(), table["expected"].max()]
    labels = [str(topic) if topic in worst else "" for topic in off.index]
    layers = [
        _layer("ranges", table["expected"], lower=table["lower"], upper=table["upper"]),
        _layer("guide", ends, y=ends),
        _layer("points", rest["expected"], y=rest["observed"], colour="ink"),
        _layer("points", off["expected"], y=off["observed"], colour="alarm", labels=labels),
    ]
    flagged = found.summary["flagged"]["topic_co_occurrence"] or len(off) > 0
    x, y = {"label": "Expected NPMI of top words"}, {"label": "Real (▲ flagged)"}
    return _panel("Inside topics", x, y, layers, flagged)


def scores(comparison: Comparison) -> Figure:
    chains, (lower, upper) = comparison.per_chain, _perplexity_ends(comparison)
    return {
        "kind": "rows",
        "x": {"label": f"{comparison.measure.capitalize()} perplexity (lower is better)"},
        "guide": comparison["perplexity"].iloc[0],
        "rows": [
            {
                "label": str(name),
                "mean": comparison["perplexity"].iloc[place],
                "lower": lower[place],
                "upper": upper[place],
                "ticks": chains["perplexity"][[model == name for model in chains["model"]]],
            }
            for place, name in enumerate(comparison.index)
        ],
    }


def sizes(comparison: Comparison) -> Figure:
    order = np.argsort(comparison["topics"].to_numpy(), kind="stable")
    at, y = (comparison[name].to_numpy()[order] for name in ("topics", "perplexity"))
    lower, upper = _perplexity_ends(comparison)[:, order]
    labels = ["recommended" * (name == comparison.recommended) for name in comparison.index[order]]
    layers = [
        _layer("ranges", at, lower=lower, upper=upper),
        _layer("line", at, y=y),
        _layer("points", at, y=y, labels=labels),
    ]
    x = {"label": "Topics", "log": True, "ticks": np.unique(at)}
    panels = [_panel("How well it predicts", x, {"label": "Perplexity (lower is better)"}, layers)]
    if "reproducible" in comparison and comparison["reproducible"].notna().any():
        share = comparison["reproducible"].to_numpy(float)[order]
        layers = [_layer(mark, at, y=share) for mark in ("line", "points")]
        axis = {"label": "Reproducible topics", "percent": True, "zero": True}
        panels.append(_panel("Whether its topics recur", x, axis, layers))
    return {"kind": "panels", "panels": panels, "height": 300}


def _perplexity_ends(comparison: Comparison) -> np.ndarray:
    factor = np.exp(2 * total_error(comparison).to_numpy() / comparison.tokens.sum())
    return comparison["perplexity"].to_numpy() * np.stack([1 / factor, factor])


def document_scores(comparison: Comparison, first: Any, second: Any) -> Figure:
    scored = comparison.tokens.to_numpy() > 0
    tokens = comparison.tokens.to_numpy()[scored]
    x, y = (
        np.exp(-comparison.per_document[m].to_numpy()[scored] / tokens) for m in (second, first)
    )
    # In order of score, since a dot's place in the data would say which document it is.
    shown = np.argsort(x)[np.linspace(0, len(x) - 1, min(len(x), MOST_DOCUMENTS)).astype(int)]
    ends = [min(x.min(), y.min()), max(x.max(), y.max())]
    panel = _panel(
        f"{first} is better on {np.mean(y < x):.0%} of documents",
        {"label": f"Perplexity under {second}", "log": True},
        {"label": f"Perplexity under {first}", "log": True},
        [_layer("cloud", x[shown].round(2), y=y[shown].round(2)), _layer("guide", ends, y=ends)],
    )
    return {"kind": "panels", "panels": [panel], "height": 420, "widest": 520}


def _panel(title: str, x: Figure, y: Figure, layers: list[Figure], flagged: bool = False) -> Figure:
    return {"title": title, "flagged": flagged, "x": x, "y": y, "layers": layers}


def _layer(mark: str, x: Any, **fields: Any) -> Figure:
    return {"mark": mark, "x": x, **fields}
