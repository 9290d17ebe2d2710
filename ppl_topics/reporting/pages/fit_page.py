"""The report of one fit: its findings, arranged for the template and for the script."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from ppl_topics.evaluation.topics.tables import word_probabilities
from ppl_topics.families.registry import family_of
from ppl_topics.files import PathLike
from ppl_topics.reporting.pages import differences, figures, methods, quotes, recipe, vocabulary
from ppl_topics.reporting.pages.findings import PROBABILITY, Findings
from ppl_topics.reporting.pages.rendering import rows, write_page
from ppl_topics.results.halves import read_halves
from ppl_topics.results.record import Record

type Row = dict[str, Any]

_ROOM = 3_000_000  # bytes, for the groups and the quotations. 128 topics take 1.6 MB more
_TOPIC_COLUMNS = [
    *("name", "top_words", "prevalence", "lower", "upper", "support", "reproducible", "otherwise"),
    *("frex_words", "relevant_words", "coherence", "exclusivity", "chains"),
]


def write_report(
    record: Record, found: Findings, path: PathLike, *, title: str, overwrite: bool
) -> Path:
    groups = found.groups
    unmatched = _with_closest_topic(record, found.diagnosis.unmatched)
    topics = _topics(found, unmatched)
    columns, shares = differences.of_groups(groups), family_of(record.model).topics.sums_to_one
    quoted, longest_quote = quotes.quote_all(
        {k: [row["text"] for row in x["documents"]] for k, x in topics.items() if x["documents"]},
        {k: [row["word"] for row in x["words"]] for k, x in topics.items()},
        record.text_settings,
        room=_ROOM - sum(len(column["reaches"]) for column in columns),
    )
    data = {
        "probability": PROBABILITY,
        "topics": [
            {name: topic[name] for name in ("label", "doubtful", "otherwise")}
            for topic in topics.values()
        ],
        "tables": _tables(found),
        "vocabulary": vocabulary.index(record, found.topics["prevalence"] if shares else None),
        "shares": shares,
        "figures": _figures(found),
        "groups": columns,
        "slopes": found.regression and differences.of_slopes(found.regression),
        "effects": found.effects and differences.of_effects(found.effects),
    }
    return write_page(
        "fit.html",
        path,
        data,
        overwrite=overwrite,
        title=title,
        fit=record,
        found=found,
        sizes=record.idata["posterior"].sizes,
        shares=shares,
        halves=read_halves(record),
        probability=PROBABILITY,
        recipe=recipe,
        differences=differences,
        method=methods.method_name(record),
        methods=methods.describe(record, found),
        topics=topics,
        quotes=quoted,
        longest_quote=longest_quote,
        keyword_topics=len(record.model.topic_names),
        clusters=_clusters(found.graph),
        unmatched=unmatched,
        groups=groups,
        effects=found.effects,
        first_topic=differences.first_topic(
            groups, {k for k, x in topics.items() if x["doubtful"]}
        ),
    )


def _topics(found: Findings, unmatched: pd.DataFrame) -> dict[int, Row]:
    """All that the page shows of each topic, by its id."""
    words, documents, keywords = map(_by_topic, (found.words, found.documents, found.keywords))
    rivals = _by_topic(unmatched.rename(columns={"closest_topic": "topic"}))
    mixing = found.diagnosis.topics.to_dict("index")
    topics = {}
    for row in rows(found.topics):
        topic = row["topic"]
        standing = _standing(row, mixing[topic]["status"])
        topics[topic] = row | {
            "label": row["name"] or ", ".join(row["top_words"][:3]),
            "standing": standing,
            "doubtful": standing == "doubtful",
            "mixing": mixing[topic],
            "words": words[topic],
            "keywords": keywords[topic],
            "documents": documents[topic],
            "rivals": rivals[topic],
            "related": sorted(found.graph[topic].items(), key=lambda x: -x[1]["correlation"]),
        }
    return topics


def _standing(topic: Row, status: str) -> str:
    if status == "unused":
        return "stuck" if topic.get("stuck") else "unused"
    if topic["reproducible"]:
        return "reproducible"
    return "not assessed" if pd.isna(topic["support"]) else "doubtful"


def _by_topic(table: pd.DataFrame | str) -> dict[int, list[Row]]:
    grouped = defaultdict(list)
    for row in rows(table) if isinstance(table, pd.DataFrame) else []:
        grouped[row["topic"]].append(row)
    return grouped


def _with_closest_topic(record: Record, unmatched: pd.DataFrame) -> pd.DataFrame:
    """For each topic that only other chains found, the fit's topic that best covers its words."""
    roots = np.sqrt(word_probabilities(record))
    closest = [roots[words].sum(axis=1).idxmax() for words in unmatched["top_words"]]
    return unmatched.assign(closest_topic=closest)


def _clusters(graph: nx.Graph) -> list[list[int]]:
    members = defaultdict(list)
    for topic, cluster in graph.nodes(data="cluster"):
        members[cluster].append(topic)
    return [members[cluster] for cluster in sorted(members) if cluster >= 0]


def _tables(found: Findings) -> dict[str, pd.DataFrame]:
    """The downloads of what the page shows in lists. A table's is read from the table."""
    return {
        "topics": found.topics.filter(_TOPIC_COLUMNS),
        "words": found.words.filter(["word", "probability", "lower", "upper"]),
        "upper-units": found.upper_units.filter(["topic", "activity", "when_off", "when_on"]),
    }


def _figures(found: Findings) -> dict[str, figures.Figure]:
    drawn = {}
    if found.graph.edges:
        drawn["graph"] = figures.graph(found.graph)
    if not isinstance(found.tree, str):
        drawn["tree"] = figures.tree(found.tree)
    if any(x.sizes["draw"] > 1 for x in found.diagnosis.idata["posterior"].data_vars.values()):
        drawn["traces"] = figures.traces(found.diagnosis)
    if len(found.diagnosis.similarity) > 1:
        drawn["agreement"] = figures.agreement(found.diagnosis)
    if not isinstance(found.check, str):
        drawn["checks"] = figures.check(found.check)
    return drawn
