"""The methods of a `Fit` that say what it found, and how far to trust that."""

import html
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd
import xarray as xr

from ppl_topics.api import matching
from ppl_topics.corpus import Corpus
from ppl_topics.evaluation.diagnosis import verdict
from ppl_topics.evaluation.intervals import POPULATION
from ppl_topics.evaluation.topics import documents as contents
from ppl_topics.evaluation.topics import hierarchy, matches, relations, tables
from ppl_topics.evaluation.topics.support import MIN_SUPPORT
from ppl_topics.results import record
from ppl_topics.results.record import Record
from ppl_topics.runtime.family import SWEEPS_PER_DRAW

if TYPE_CHECKING:
    import networkx as nx

_TOPICS_SHOWN = 20


def diagnose(
    fit: Record,
    *,
    ais: bool = True,
    max_error: float = verdict.MAX_ERROR,
    min_support: float = MIN_SUPPORT,
) -> verdict.Diagnosis:
    """Say whether to trust this fit, and what to do next.

    Args:
        ais: Whether to check, by annealed importance sampling, that the model's normalising
            constant can be estimated. Only the Replicated Softmax and the RBM prior have one.
            The check is slow for a large model.
        max_error: For the verdict "stable", the most that the chains' own error may be, as a share
            of the sampling error.
        min_support: The least `support` of a reproducible topic.

    Returns:
        A `Diagnosis`, with the `verdict`, the `advice` and the `checks` behind them.

    Example:
        >>> print(fit.diagnose())
    """
    return verdict.diagnose(fit, ais=ais, max_error=max_error, min_support=min_support)


def topics(
    fit: Record,
    words: int = 10,
    *,
    probability: float = 0.9,
    scope: str = POPULATION,
    min_support: float = MIN_SUPPORT,
) -> pd.DataFrame:
    """List the topics, with their sizes and their top words.

    Args:
        words: How many words to list for each topic.
        probability: The probability that each interval holds.
        scope: "population" allows for a new sample of documents. "documents" gives the posterior
            for the documents in hand.
        min_support: The least `support` of a `reproducible` topic.

    Returns:
        A table with a row for each topic. `prevalence` is its share of the tokens (for a
        Replicated Softmax, of the documents in which the unit is on), with an interval from
        `lower` to `upper`. `chains` is how many chains found it, and `top_words` has its most
        probable words. `support` is the chance that a new sample of documents gives the topic,
        and `reproducible` says whether that is enough; if not, `otherwise` says what becomes
        of it. `docs/results.md` explains the other columns.

    Example:
        >>> fit.topics(words=5)[["prevalence", "top_words"]]
    """
    return tables.topic_table(fit, words, probability, scope, min_support)


def top_words(
    fit: Record,
    words: int = 10,
    by: str = "probability",
    *,
    probability: float = 0.9,
    scope: str = POPULATION,
) -> pd.DataFrame:
    """Rank each topic's words, with an interval for each word's probability.

    Args:
        words: How many words to list for each topic.
        by: "probability" (for a Replicated Softmax, the weight); or "frex" or "relevance", which
            both favour words that are rare in the other topics.
        probability: The probability that each interval holds.
        scope: As in `topics`.

    Returns:
        A table with a row for each topic and rank: the `word`, its `probability` in the topic
        with `lower` and `upper`, and the `score` by which it was ranked.

    Example:
        >>> fit.top_words(5, by="frex").loc[0]
    """
    return tables.word_table(fit, words, by, probability, scope)


def word_probabilities(fit: Record) -> pd.DataFrame:
    """Give each word's probability in each topic, averaged over the chains that found the topic.

    Returns:
        A table with a row for each topic and a column for each word. Each row sums to 1.

    Example:
        >>> fit.word_probabilities()["taxes"]
    """
    return tables.word_probabilities(fit)


def typical_documents(fit: Record, count: int = 3, documents: Any = None) -> pd.DataFrame:
    """Find the documents that have the highest proportion of each topic.

    Args:
        count: How many documents to list for each topic.
        documents: Texts or a corpus to choose among. By default, the training documents.

    Returns:
        A table with a row for each topic and rank: the `document`'s id, its `proportion` of the
        topic, its number of `tokens`, and its `text`.

    Example:
        >>> fit.typical_documents(2).loc[0, "text"]
    """
    corpus = None if documents is None else matching.matched(fit, documents)
    return contents.typical_documents(fit, count, corpus)


def name_topics(fit: Record, names: Mapping[Any, str] | Sequence[str] | pd.Series | Record) -> None:
    """Name some topics. The names are saved with the fit, and the ids do not change.

    Args:
        names: A name for each id that you give, or a list with a name for every topic. No two
            topics may share a name, and "" removes one. Or another fit: each unnamed topic then
            takes the name of its close match there, as `pt.match_topics` finds it.

    Returns:
        Nothing: the fit itself changes.

    Example:
        >>> fit.name_topics({0: "Taxes", 3: "Schools"})
    """
    if isinstance(names, Record):
        matches.carry_names(fit, names)
    else:
        tables.rename(fit, names)


def proportions(
    fit: Record,
    documents: Any = None,
    *,
    probability: float = 0.9,
    scope: str = POPULATION,
    draws: int = 100,
    sweeps: int = SWEEPS_PER_DRAW,
) -> pd.DataFrame:
    """Estimate how much of each document each topic takes, with an interval.

    Args:
        documents: Texts or a corpus. By default, the training documents.
        probability: The probability that each interval holds.
        scope: As in `topics`.
        draws: The most stored draws to use from each chain.
        sweeps: How many times each document is resampled under each of those draws.

    Returns:
        A table with a row for each document and topic: the `mean` proportion, `lower`, `upper`,
        and the number of `chains` that they come from.

    Example:
        >>> fit.proportions(["A new text about taxes and schools"])
    """
    return contents.proportion_table(fit, _given(fit, documents), probability, draws, sweeps, scope)


def proportion_draws(
    fit: Record, documents: Any = None, *, draws: int = 100, sweeps: int = SWEEPS_PER_DRAW
) -> xr.DataArray:
    """Draw the documents' topic proportions, for summaries that `proportions` does not give.

    Args:
        documents: Texts or a corpus. By default, the training documents.
        draws: The most stored draws to use from each chain.
        sweeps: How many times each document is resampled under each of those draws.

    Returns:
        An array with the dimensions chain, draw, document and topic. Where its coordinate `close`
        is false, that chain did not find the topic, and has another under the same id.

    Example:
        >>> draws = fit.proportion_draws(test)
        >>> draws.where(draws["close"]).std(["chain", "draw"])
    """
    return contents.draw_array(fit, _given(fit, documents), draws, sweeps)


def topic_correlations(
    fit: Record, *, probability: float = 0.9, scope: str = POPULATION, draws: int | None = None
) -> pd.DataFrame:
    """Measure which topics tend to be used in the same documents.

    For DPFA this is the correlation of two gates under the fitted prior. For a Replicated Softmax
    it is that of two units in the training documents. For the other models it is that of the
    documents' proportions, allowing for the noise in a short document. Shares sum to 1, so what
    independent topics would show is taken off.

    Args:
        probability: The probability that each interval holds.
        scope: As in `topics`.
        draws: The most stored draws to use from each chain. The default depends on the model.

    Returns:
        A table with a row for each pair of topics: the `correlation`, `lower` and `upper`. If it is
        empty, `attrs["note"]` says why.

    Example:
        >>> fit.topic_correlations().sort_values("correlation").tail()
    """
    return relations.correlation_table(fit, probability, draws, scope)


def topic_graph(
    fit: Record,
    threshold: float = 0.1,
    neighbours: int = 2,
    *,
    probability: float = 0.9,
    scope: str = POPULATION,
    draws: int | None = None,
) -> "nx.Graph":
    """Link each topic to those with which it is most correlated.

    Args:
        threshold: The least correlation of an edge. Its interval must also lie above zero.
        neighbours: How many of its strongest edges each topic keeps.
        probability: The probability that each interval holds.
        scope: As in `topics`.
        draws: The most stored draws to use from each chain. The default depends on the model.

    Returns:
        A NetworkX graph with a node for each topic. A node's `cluster` numbers its group of linked
        topics, and is -1 if it has no edge. `graph.graph["note"]` holds any caution.

    Example:
        >>> pt.reporting.plot_topic_graph(fit.topic_graph(threshold=0.2))
    """
    return relations.topic_graph(fit, threshold, neighbours, probability, draws, scope)


def topic_tree(fit: Record, words: int = 5) -> pd.DataFrame:
    """List an nHDP's topics, each followed by those below it, with the largest branch first.

    Args:
        words: How many words to list for each topic.

    Returns:
        A table with a row for each topic. `path` is its place, as in "2.1", and `parent` is -1 at
        the first level. `branch_prevalence` is its share of the tokens together with the topics
        below it; where that is next to nothing, the branch is `unused`.

    Example:
        >>> pt.fit(pt.models.nhdp((4, 3)), train).topic_tree()
    """
    return hierarchy.tree_table(fit, words)


def upper_units(
    fit: Record,
    count: int = 5,
    *,
    probability: float = 0.9,
    scope: str = POPULATION,
    draws: int | None = None,
) -> pd.DataFrame:
    """For each binary unit above the topics, list the topics whose chance it raises most.

    Args:
        count: How many topics to list for each unit.
        probability: The probability that each interval holds.
        scope: As in `topics`.
        draws: The most stored draws to use from each chain. The default depends on the model.

    Returns:
        A table with a row for each layer, unit and rank: the `topic`, its chance of being on
        `when_off` and `when_on`, and their difference, the `effect`, with `lower` and `upper`.
        `activity` is how often the unit is on.

    Example:
        >>> fit.upper_units(count=3)
    """
    return relations.unit_table(fit, count, probability, draws, scope)


def _given(fit: Record, documents: Any) -> Corpus:
    return record.training_corpus(fit) if documents is None else matching.observed(fit, documents)


def as_html(fit: Record) -> str:
    table = topics(fit, 8)
    shown = ["name"] * any(table["name"]) + ["prevalence", "lower", "upper", "reproducible"]
    more = f"The first {_TOPICS_SHOWN} are shown." if len(table) > _TOPICS_SHOWN else ""
    return verdict.as_html(
        f"<p><strong>{html.escape(repr(fit)[1:-1])}</strong></p>",
        table[[*shown, "top_words"]].head(_TOPICS_SHOWN).dropna(axis=1, how="all"),
        f"<p>{html.escape(more + ' ' + table.attrs['note'])}</p>",
    )
