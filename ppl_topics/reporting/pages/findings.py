"""The analyses that a fit's report shows."""

from dataclasses import dataclass

import networkx as nx
import pandas as pd

from ppl_topics.evaluation.checks.predictive import Check
from ppl_topics.evaluation.diagnosis.verdict import Diagnosis
from ppl_topics.evaluation.effects.groups import Groups

PROBABILITY = 0.9  # of every interval
MOST_COLUMNS, _MOST_CATEGORIES = 3, 50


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
    groups: list[Groups] | str


def grouping_columns(metadata: pd.DataFrame) -> list[str]:
    """The first few columns that put documents into groups, or in order of time."""
    named_once = metadata.loc[:, ~metadata.columns.duplicated(keep=False)]
    return [name for name, column in named_once.items() if _forms_groups(column)][:MOST_COLUMNS]


def _forms_groups(column: pd.Series) -> bool:
    if column.dtype == object and not column.map(pd.api.types.is_scalar).all():
        return False  # lists of tags, say
    distinct = column.nunique()
    if distinct < 2 or pd.api.types.is_datetime64_any_dtype(column):
        return distinct >= 2
    repeats = 2 * distinct <= column.count()  # unlike an id or a title
    return repeats and (pd.api.types.is_numeric_dtype(column) or distinct <= _MOST_CATEGORIES)
