"""The topics of a model that arranges them in a tree."""

import numpy as np
import pandas as pd

from ppl_topics.errors import whole_number
from ppl_topics.evaluation.intervals import noted
from ppl_topics.evaluation.topics import tables
from ppl_topics.evaluation.topics.words import best
from ppl_topics.families.registry import family_of
from ppl_topics.ops.trees import ROOT
from ppl_topics.results.record import (
    Record,
    array,
    chain_draws,
    reference_chain,
    topic_index,
    topic_names,
)
from ppl_topics.runtime.abilities import HasTree, require
from ppl_topics.runtime.effort import spread_draws


def tree_table(record: Record, words: int) -> pd.DataFrame:
    count, chain, chains = (
        whole_number("words", words),
        reference_chain(record),
        chain_draws(record),
    )
    family = family_of(record.model)
    parents = require(family, HasTree).parents(spread_draws([chains[chain]], 1)[0])
    prevalence = tables.prevalence_columns(record)["prevalence"]
    branch = _branch_totals(parents, prevalence)
    paths = _paths(parents, branch)
    columns = {
        "path": [".".join(map(str, path)) for path in paths],
        "level": list(map(len, paths)),
        "parent": parents,
        "prevalence": prevalence,
        "branch_prevalence": branch,
        "unused": family.topics.unused(branch),
        "chains": array(record, "alignment/close").sum(0),
        "name": topic_names(record),
        "top_words": tables.spelled(record, best(tables.word_strengths(record), count)),
    }
    table = pd.DataFrame(columns, topic_index(record))
    note = f"Trees differ between chains: this is chain {chain}'s." if len(chains) > 1 else ""
    return noted(table.iloc[sorted(range(len(paths)), key=paths.__getitem__)], note)


def _ancestry(parents: np.ndarray, topic: int) -> list[int]:
    """From the first level down to the topic itself."""
    return [] if topic == ROOT else [*_ancestry(parents, parents[topic]), topic]


def _branch_totals(parents: np.ndarray, values: np.ndarray) -> np.ndarray:
    totals = np.zeros(len(values))
    for topic, value in enumerate(values):
        totals[_ancestry(parents, topic)] += value
    return totals


def _paths(parents: np.ndarray, sizes: np.ndarray) -> list[list[int]]:
    """Each topic's ancestry, as places among siblings: 1 for the largest."""
    places = pd.Series(sizes).groupby(parents).rank(method="first", ascending=False).to_numpy(int)
    return [places[_ancestry(parents, topic)].tolist() for topic in range(len(parents))]
