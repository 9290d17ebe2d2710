"""The methods of a `Fit` that ask who talks about what, when, and in which words."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ppl_topics.api.checking import these_or_training
from ppl_topics.corpus import Corpus
from ppl_topics.errors import InputError
from ppl_topics.evaluation.effects import grouping, word_use
from ppl_topics.evaluation.effects.group_means import GroupMeans
from ppl_topics.evaluation.effects.groups import Groups
from ppl_topics.evaluation.effects.regression import Effects, Regression
from ppl_topics.evaluation.effects.sampling import DOCUMENTS, POPULATION, Question
from ppl_topics.evaluation.effects.unmixing import Reader
from ppl_topics.results.record import Record


def effects(
    fit: Record,
    formula: str | None = None,
    documents: Any = None,
    *,
    cluster: Any = None,
    scope: str = POPULATION,
    draws: int = 100,
    probability: float = 0.9,
    adjust: bool = True,
    seed: int = 0,
) -> Effects:
    """Regress each topic's proportion on the documents' metadata, with intervals.

    An effect is the change in a topic's proportion for one unit of a term, with the other terms
    held fixed. The covariates need not have been in the model.

    Args:
        formula: Metadata columns, as in "party + bs(year, df=4)". By default the model's own
            `prevalence`. A date counts in years.
        documents: By default the training documents.
        cluster: What was sampled from the population, if not single documents: a column such as
            the author, or a value for each document. Without it, many documents by one author
            count as independent evidence.
        scope: "population" asks about what the documents are a sample of; "documents" about these
            very ones, and so has narrower intervals.
        draws: The most posterior draws, over all the chains.
        probability: What each interval holds.
        adjust: Undo the model's pull of every document towards the common mean.
        seed: For drawing the documents' proportions, where that is needed.

    Returns:
        An `Effects`, with a `table` of terms and topics, and `predict`, `curve` and `contrast`.

    Example:
        >>> effects = fit.effects("party + year", cluster="president")
        >>> effects.table.loc["party[T.Republican]"]
        >>> pt.reporting.plot_effects(effects)
    """
    formula = own_formula(fit) if formula is None else formula
    if formula is None:
        raise InputError('This model has no covariates: give a formula, as in "party + year".')
    corpus, notes = these_or_training(fit, documents)
    question = Question(scope, _known_clusters(corpus, cluster), probability, draws, seed)
    reader = Reader(fit, corpus, draws, adjust, seed)
    regression = Regression(reader, question, formula)
    return regression.result(reader.read([regression.sums])[0], *notes)


def groups(
    fit: Record,
    by: Any,
    documents: Any = None,
    *,
    scope: str = DOCUMENTS,
    bins: Any = None,
    cluster: Any = None,
    sample: int | None = None,
    draws: int = 100,
    probability: float = 0.9,
    adjust: bool = True,
    seed: int = 0,
) -> Groups:
    """Each topic's mean proportion in each group of documents, or over time, with intervals.

    Args:
        by: A metadata column's name, or a value for each document.
        documents: By default the training documents.
        scope: "documents" asks about these very documents; "population" about what they are a
            sample of, and so has wider intervals.
        bins: For numbers and dates: a count, the edges, or for dates one of "Y", "Q", "M",
            "W", "D" and "h". By default, over 20 distinct values are cut into round bins.
        cluster: Like `by`: what was sampled from the population, if not single documents.
        sample: Use about this many documents, at random from each group, to save time.
        draws: The most posterior draws, over all the chains.
        probability: What each interval holds.
        adjust: Undo the model's pull of every document towards the common mean.
        seed: Fixes the sample and the draws.

    Returns:
        A `Groups`, with a `table` of groups and topics, and `contrast` and `trend`.

    Example:
        >>> parties = fit.groups("party", scope="population", cluster="president")
        >>> parties.contrast("Democratic", "Republican")
    """
    corpus, notes = these_or_training(fit, documents)
    grouped = grouping.group_by(grouping.column(corpus, by, "by"), bins)
    question = Question(scope, _clusters(corpus, cluster), probability, draws, seed)
    reader = Reader(fit, corpus, draws, adjust, seed)
    means = GroupMeans(reader, question, grouped, sample)
    return means.result(reader.read([means.sums])[0], *notes)


def word_contrast(
    fit: Record,
    by: Any,
    first: Any,
    second: Any = None,
    documents: Any = None,
    *,
    words: int = 100,
    bins: Any = None,
    cluster: Any = None,
    draws: int = 20,
    probability: float = 0.9,
    seed: int = 0,
) -> pd.DataFrame:
    """The words that two groups use differently when they talk about the same topic.

    Args:
        by: A metadata column's name, or a value for each document.
        first, second: A value of `by`, or a list of them. By default `second` is all the others.
        documents: By default the training documents.
        words: How many of each topic's most probable words to compare.
        bins: For numbers and dates, as in `groups`.
        cluster: What was sampled from the population, if not single documents, as in `effects`.
        draws: The most posterior draws, over all the chains.
        probability: What each interval holds.
        seed: Fixes the draws.

    Returns:
        A row for each topic and word, with the first group's words first. `mean`, `lower` and
        `upper` are for the natural log of the word's rate in `first` over that in `second`, within
        the topic: 0.69 is twice as often. `first_tokens` and `second_tokens` are the evidence.

    Example:
        >>> words = fit.word_contrast("party", "Democratic", "Republican", cluster="president")
        >>> pt.reporting.plot_word_contrast(words, topic=0)
    """
    corpus, notes = these_or_training(fit, documents)
    grouped = grouping.group_by(grouping.column(corpus, by, "by"), bins)
    sides = grouping.two_sides(grouped.labels, first, second)
    question = Question(POPULATION, _known_clusters(corpus, cluster), probability, draws, seed)
    chosen = [(name, side[grouped.codes]) for name, side in sides]
    return word_use.word_contrast(fit, corpus, chosen, question, words, *notes)


def together(
    fit: Record,
    columns: Iterable[str],
    *,
    scope: str = DOCUMENTS,
    cluster: Any = None,
    sample: int | None = None,
    draws: int = 100,
    probability: float = 0.9,
) -> tuple[list[Groups], Effects | None]:
    """`groups` for each column, and the model's own `effects` if it has any, in one pass.

    `scope` and `sample` are for the groups. The effects are for the population.
    """
    columns, formula = list(columns), own_formula(fit)
    if not columns and formula is None:
        return [], None
    corpus, notes = these_or_training(fit, None)
    question = Question(scope, _clusters(corpus, cluster), probability, draws, seed=0)
    reader = Reader(fit, corpus, draws, adjust=True, seed=0)
    groupings = [grouping.group_by(grouping.column(corpus, x, "by"), None) for x in columns]
    means = [GroupMeans(reader, question, grouped, sample) for grouped in groupings]
    wanted, regression = [one.sums for one in means], None
    if formula is not None:
        regression = Regression(reader, replace(question, scope=POPULATION), formula)
        wanted.append(regression.sums)
    readings = reader.read(wanted)
    found = [one.result(reading, *notes) for one, reading in zip(means, readings, strict=False)]
    return found, regression.result(readings[-1], *notes) if regression else None


def own_formula(fit: Record) -> str | None:
    prevalence = getattr(fit.model, "prevalence", None)
    return prevalence.formula if prevalence else None


def _clusters(corpus: Corpus, cluster: Any) -> np.ndarray | None:
    """Documents that lack a value form one cluster."""
    if cluster is None:
        return None
    return grouping.categories(grouping.column(corpus, cluster, "cluster"))[0]


def _known_clusters(corpus: Corpus, cluster: Any) -> np.ndarray | None:
    if cluster is None:
        return None
    values = grouping.column(corpus, cluster, "cluster")
    if missing := values.isna().sum():
        raise InputError(
            f"cluster is missing for {missing:,} of {len(values):,} documents: fill it in, with a "
            "value of its own for each document that stands alone."
        )
    return grouping.categories(values)[0]
