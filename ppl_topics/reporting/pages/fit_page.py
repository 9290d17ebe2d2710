"""The report of one fit: its findings, arranged for the template and drawn."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import networkx as nx
import pandas as pd

from ppl_topics.evaluation.effects.groups import Groups
from ppl_topics.families.registry import family_of
from ppl_topics.files import PathLike
from ppl_topics.reporting.checks import plot_check
from ppl_topics.reporting.diagnosis import plot_agreement, plot_traces
from ppl_topics.reporting.groups import plot_group_map, plot_groups
from ppl_topics.reporting.hierarchy import plot_topic_tree
from ppl_topics.reporting.pages import recipe
from ppl_topics.reporting.pages.findings import PROBABILITY, Findings
from ppl_topics.reporting.pages.pictures import Picture, draw
from ppl_topics.reporting.pages.rendering import rows, write_page
from ppl_topics.reporting.relations import plot_topic_graph
from ppl_topics.results.record import Record


def write_report(
    record: Record, found: Findings, path: PathLike, *, title: str, overwrite: bool
) -> Path:
    groups = [] if isinstance(found.groups, str) else found.groups
    return write_page(
        "fit.html",
        path,
        overwrite=overwrite,
        title=title,
        fit=record,
        found=found,
        sizes=record.idata["posterior"].sizes,
        shares=family_of(record.model).topics.sums_to_one,
        probability=PROBABILITY,
        recipe=recipe,
        topics=_topics(found),
        clusters=_clusters(found.graph),
        pictures=_pictures(found),
        groups=[(result, _group_pictures(result)) for result in groups],
    )


def _topics(found: Findings) -> dict[int, dict[str, Any]]:
    """All that the browser shows of each topic, by its id."""
    words = _by_topic(found.words)
    documents = {} if isinstance(found.documents, str) else _by_topic(found.documents)
    return {
        row["topic"]: row
        | {
            "label": row["name"] or ", ".join(row["top_words"][:3]),
            "diagnosis": found.diagnosis.topics.loc[row["topic"]].to_dict(),
            "words": words.get(row["topic"], []),
            "documents": documents.get(row["topic"], []),
            "related": _strongest(found.graph, row["topic"]),
        }
        for row in rows(found.topics)
    }


def _by_topic(table: pd.DataFrame) -> dict[int, list[dict[str, Any]]]:
    grouped = defaultdict(list)
    for row in rows(table):
        grouped[row["topic"]].append(row)
    return grouped


def _strongest(graph: nx.Graph, topic: int) -> list[tuple[int, dict[str, Any]]]:
    return sorted(graph[topic].items(), key=lambda link: -abs(link[1]["correlation"]))


def _clusters(graph: nx.Graph) -> list[list[int]]:
    members = defaultdict(list)
    for topic, cluster in graph.nodes(data="cluster"):
        members[cluster].append(topic)
    return [members[cluster] for cluster in sorted(members) if cluster >= 0]


def _pictures(found: Findings) -> dict[str, Picture]:
    pictures = {}
    if found.graph.edges:
        pictures["graph"] = draw(plot_topic_graph, found.graph)
    if not isinstance(found.tree, str):
        pictures["tree"] = draw(plot_topic_tree, found.tree)
    if len(found.diagnosis.summary):
        pictures["traces"] = draw(plot_traces, found.diagnosis)
    if len(found.diagnosis.similarity) > 1:
        pictures["agreement"] = draw(plot_agreement, found.diagnosis)
    if not isinstance(found.check, str):
        pictures["check"] = draw(plot_check, found.check)
        pictures["narrow_check"] = draw(plot_check, found.check, columns=1)
    return pictures


def _group_pictures(groups: Groups) -> dict[str, Picture]:
    return {"panels": draw(plot_groups, groups), "map": draw(plot_group_map, groups)}
