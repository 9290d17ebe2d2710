"""The analyses that a fit's report shows."""

from dataclasses import dataclass
from typing import Any

import networkx as nx
import pandas as pd

from ppl_topics.evaluation.checks.predictive import Check
from ppl_topics.evaluation.diagnosis.verdict import Diagnosis
from ppl_topics.evaluation.effects.result import Effects
from ppl_topics.models.options.sharing import SMALLEST_GROUP
from ppl_topics.results.record import Record, has_training_data

PROBABILITY = 0.9  # of every interval, as the methods of a Fit have it by default
_MOST_WORK, _FEWEST_SAMPLED = 500_000, 2000  # documents x topics, and documents


@dataclass(frozen=True)
class Findings:
    """Each field is what the `Fit` method gave. A string says why it could not be had."""

    diagnosis: Diagnosis
    topics: pd.DataFrame
    words: pd.DataFrame
    documents: pd.DataFrame | str
    graph: nx.Graph
    upper_units: pd.DataFrame
    tree: pd.DataFrame | str
    check: Check | str
    keywords: pd.DataFrame | str
    groups: list[Effects]
    effects: Effects | None
    no_effects: str  # why the model's own formula is not shown
    regression: Effects | None
    options: dict[str, dict[str, Any]]  # what "groups", "effects" and "regress" were given


def group_sample(record: Record) -> int | None:
    """On how many documents to compare groups. For most fits None, which is all."""
    sample = max(_MOST_WORK // record.idata["posterior"].sizes["topic"], _FEWEST_SAMPLED)
    large = has_training_data(record) and record.idata["training_data"].sizes["document"] > sample
    return sample if large else None


def without_small_groups(keywords: pd.DataFrame) -> pd.DataFrame:
    """The mean over a keyword's few documents would give away the topics of each."""
    shown = keywords["documents"] >= SMALLEST_GROUP
    hidden = ["mean", "lower", "upper", "closest_topic", "supported"]
    return keywords.assign(**{name: keywords[name].astype(object).where(shown) for name in hidden})
