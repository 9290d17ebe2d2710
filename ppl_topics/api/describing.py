"""The methods of a `Fit` that say what it found, and how far to trust that."""

import html
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd
import xarray as xr

from ppl_topics.api import matching
from ppl_topics.corpus import Corpus
from ppl_topics.evaluation.diagnosis import verdict
from ppl_topics.evaluation.topics import documents as contents
from ppl_topics.evaluation.topics import hierarchy, relations, tables
from ppl_topics.results import record
from ppl_topics.results.record import Record
from ppl_topics.runtime.family import SWEEPS_PER_DRAW

if TYPE_CHECKING:
    import networkx as nx

_TOPICS_SHOWN = 20


def diagnose(fit: Record, *, ais: bool = True) -> verdict.Diagnosis:
    """Whether to trust this fit, and what to do next.

    `ais=False` skips the check of an annealed normaliser, which is slow for a large RSM.
    """
    return verdict.diagnose(fit, ais=ais)


def topics(fit: Record, words: int = 10, *, probability: float = 0.9) -> pd.DataFrame:
    """A row per topic: its share of the tokens, how many chains found it, and its top words.

    Then come its `name`; `lower` and `upper` for its prevalence, over all chains; `coherence`,
    `exclusivity` and `stability`; and its top words by FREX and by relevance. For a Replicated
    Softmax, `prevalence` is the share of documents in which a unit is on.
    """
    return tables.topic_table(fit, words, probability)


def top_words(
    fit: Record, words: int = 10, by: str = "probability", *, probability: float = 0.9
) -> pd.DataFrame:
    """A row per topic and rank: a word, and its probability in the topic with an interval.

    `by` is "probability" (for a Replicated Softmax, the weight), "frex" or "relevance".
    """
    return tables.word_table(fit, words, by, probability)


def word_probabilities(fit: Record) -> pd.DataFrame:
    """Topics x words. A topic is averaged over the chains that found it."""
    return tables.word_probabilities(fit)


def typical_documents(fit: Record, count: int = 3, documents: Any = None) -> pd.DataFrame:
    """A row per topic and rank: the documents with most of that topic, and their text.

    They are chosen among `documents`, by default the training documents.
    """
    corpus = None if documents is None else matching.matched(fit, documents)
    return contents.typical_documents(fit, count, corpus)


def name_topics(fit: Record, names: Mapping[Any, str] | Sequence[str] | pd.Series) -> None:
    """Name some topics, as in `{3: "Taxes"}`. Names are saved, and the ids do not change."""
    tables.rename(fit, names)


def proportions(
    fit: Record,
    documents: Any = None,
    *,
    probability: float = 0.9,
    draws: int = 100,
    sweeps: int = SWEEPS_PER_DRAW,
) -> pd.DataFrame:
    """A row per document and topic: the `mean` proportion, with an interval.

    Args:
        documents: By default, the training documents.
        draws: The most stored draws to use from each chain.
        sweeps: Sweeps of a document under each of those draws.
    """
    return contents.proportion_table(fit, _given(fit, documents), probability, draws, sweeps)


def proportion_draws(
    fit: Record, documents: Any = None, *, draws: int = 100, sweeps: int = SWEEPS_PER_DRAW
) -> xr.DataArray:
    """The draws behind `proportions`: (chain, draw, document, topic).

    Where the coordinate `close` is false, that chain has another topic under that id.
    """
    return contents.draw_array(fit, _given(fit, documents), draws, sweeps)


def topic_correlations(
    fit: Record, *, probability: float = 0.9, draws: int | None = None
) -> pd.DataFrame:
    """A row per pair of topics: the correlation of their being on, with an interval.

    For DPFA that is of the gates under the fitted prior, and for a Replicated Softmax of the
    units in the training documents. `draws` is the most to use from each chain.
    """
    return relations.correlation_table(fit, probability, draws)


def topic_graph(
    fit: Record,
    threshold: float = 0.1,
    neighbours: int = 2,
    *,
    probability: float = 0.9,
    draws: int | None = None,
) -> "nx.Graph":
    """A NetworkX graph that links each topic to its `neighbours` most correlated ones.

    An edge needs a correlation of `threshold` and an interval above zero. Each node has a
    `cluster`, which is -1 if it has no edge. `graph.graph["note"]` holds any caution.
    """
    return relations.topic_graph(fit, threshold, neighbours, probability, draws)


def topic_tree(fit: Record, words: int = 5) -> pd.DataFrame:
    """nHDP's topics, each followed by those below it, with the largest branch first.

    `path` is a topic's place, as in "2.1", and `parent` is -1 at the first level.
    `branch_prevalence` adds the topics below it; if that is next to nothing, it is `unused`.
    """
    return hierarchy.tree_table(fit, words)


def upper_units(
    fit: Record, count: int = 5, *, probability: float = 0.9, draws: int | None = None
) -> pd.DataFrame:
    """For each unit above the topics, the `count` topics whose chance it raises most."""
    return relations.unit_table(fit, count, probability, draws)


def _given(fit: Record, documents: Any) -> Corpus:
    return record.training_corpus(fit) if documents is None else matching.observed(fit, documents)


def as_html(fit: Record) -> str:
    table = topics(fit, 8)
    shown = ["name"] * any(table["name"]) + ["prevalence", "lower", "upper", "chains"]
    more = f"The first {_TOPICS_SHOWN} are shown." if len(table) > _TOPICS_SHOWN else ""
    return verdict.as_html(
        f"<p><strong>{html.escape(repr(fit)[1:-1])}</strong></p>",
        table[[*shown, "top_words"]].head(_TOPICS_SHOWN).dropna(axis=1, how="all"),
        f"<p>{html.escape(more + ' ' + table.attrs['note'])}</p>",
    )
