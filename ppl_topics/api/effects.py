"""The methods of a `Fit` that ask who talks about what, when, and in which words."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from ppl_topics.api.checking import these_or_training
from ppl_topics.errors import InputError
from ppl_topics.evaluation.effects import clusters, grouping, predictors, word_use
from ppl_topics.evaluation.effects.questions import Study
from ppl_topics.evaluation.effects.reading import PairReader, Reader
from ppl_topics.evaluation.effects.result import Effects
from ppl_topics.evaluation.effects.sampling import POPULATION, IntervalOptions
from ppl_topics.results.record import Record


def effects(
    fit: Record,
    formula: str | None = None,
    documents: Any = None,
    *,
    cluster: Any = None,
    weights: Any = None,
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
            the author, or a value for each document. By default, the fit's own `cluster`, or a
            column within whose values a term is constant; the notes say which. With False, every
            document is independent evidence.
        weights: Survey weights: a column, or a value for each document.
        scope: "population" asks about what the documents are a sample of; "documents" about these
            very ones, and so has narrower intervals.
        draws: The most posterior draws, over all the chains. Over 128 topics, fewer are used.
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
    formula = fit.model.formula if formula is None else formula
    if formula is None:
        raise InputError('This model has no covariates: give a formula, as in "party + year".')
    study, notes = _study(fit, documents, cluster, weights, scope, draws, probability, adjust, seed)
    return study.answers([study.formula(formula)], *notes)[0]


def groups(
    fit: Record,
    by: Any,
    documents: Any = None,
    *,
    scope: str = POPULATION,
    bins: Any = None,
    cluster: Any = None,
    weights: Any = None,
    sample: int | None = None,
    draws: int = 100,
    probability: float = 0.9,
    adjust: bool = True,
    seed: int = 0,
) -> Effects:
    """Each topic's mean proportion in each group of documents, or over time, with intervals.

    This is `effects` with a term for each group.

    Args:
        by: A metadata column's name, or a value for each document.
        documents: By default the training documents.
        bins: For numbers and dates: a count, the edges, or for dates one of "Y", "Q", "M",
            "W", "D" and "h". By default, over 20 distinct values are cut into round bins.
        sample: Use about this many documents, at random from each group, to save time.
        scope, cluster, weights, draws, probability, adjust: As in `effects`.
        seed: Fixes the sample and the draws.

    Returns:
        An `Effects`, with a `table` of groups and topics, and `contrast` and `trend`.

    Example:
        >>> parties = fit.groups("party", cluster="president")
        >>> parties.contrast("Democratic", "Republican")
    """
    study, notes = _study(fit, documents, cluster, weights, scope, draws, probability, adjust, seed)
    values = grouping.column(study.reader.corpus, by, "by")
    return study.answers([study.groups(values, bins, sample)], *notes)[0]


def regress(
    fit: Record,
    outcome: Any,
    documents: Any = None,
    *,
    topics: Any = None,
    controls: str | None = None,
    family: str = "gaussian",
    cluster: Any = None,
    weights: Any = None,
    scope: str = POPULATION,
    draws: int = 100,
    probability: float = 0.9,
    seed: int = 0,
) -> Effects:
    """Regress an outcome, such as a vote or a rating, on the topics' proportions.

    A slope is the change in the outcome as a topic's proportion goes from 0 to 1, at the expense of
    the topics that are left out. It allows for the noise in a short document's proportions, which
    flattens the slopes of a plain regression on them.

    Args:
        outcome: A metadata column's name, or a value for each document. Documents without one are
            left out, and counted in the notes. Of two labels, the later one counts as 1.
        documents: By default the training documents.
        topics: Their ids or names. By default all but the largest.
        controls: A formula of metadata columns, as in "age + party".
        family: "gaussian" for a linear model, or "bernoulli" for the log odds of a binary outcome.
        cluster, weights, scope, draws, probability: As in `effects`.
        seed: Fixes the draws, and the parts into which many documents are split for the intervals.

    Returns:
        An `Effects`, whose `table` has a row for each term: "topic_0", "topic_3", "age" and so on.

    Example:
        >>> votes = fit.regress("party", topics=[0, 3], controls="year", family="bernoulli")
        >>> votes.table.loc["topic_0"]
        >>> pt.reporting.plot_effects(votes)
    """
    study, notes = _study(
        fit, documents, cluster, weights, scope, draws, probability, seed=seed, reader=PairReader
    )
    return predictors.regress(study, outcome, topics, controls, family, *notes)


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
    scope: str = POPULATION,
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
        cluster, scope: As in `effects`.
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
    study, notes = _study(fit, documents, cluster, None, scope, draws, probability, seed=seed)
    corpus = study.reader.corpus
    values = grouping.column(corpus, by, "by")
    grouped = grouping.group_by(values, bins)
    sides = grouping.two_sides(grouped.labels, first, second)
    options = study.options_for({grouped.by: (values, len(grouped.labels))})
    chosen = [(name, side[grouped.codes]) for name, side in sides]
    return word_use.word_contrast(fit, corpus, chosen, options, words, *notes)


def together(
    fit: Record,
    columns: Iterable[str],
    formula: str | None,
    *,
    cluster: Any = None,
    weights: Any = None,
    sample: int | None = None,
    smallest: int = 1,
) -> tuple[list[Effects], Effects | None]:
    """`groups` for each column, and the `effects` of a formula, in one pass over the documents.

    `sample` is for the groups. Groups and levels of fewer than `smallest` documents are pooled.
    """
    columns = list(columns)
    if not columns and formula is None:
        return [], None
    study, notes = _study(fit, None, cluster, weights, smallest=smallest)
    named = (grouping.column(study.reader.corpus, name, "groups") for name in columns)
    questions = [study.groups(values, sample=sample) for values in named]
    if formula is None:
        return study.answers(questions, *notes), None
    *compared, regressed = study.answers([*questions, study.formula(formula)], *notes)
    return compared, regressed


def regress_for_report(
    fit: Record,
    outcome: str,
    *,
    topics: Any = None,
    controls: str | None = None,
    family: str = "gaussian",
    cluster: Any = None,
    weights: Any = None,
    smallest: int = 1,
) -> Effects:
    """`regress`, with the controls' levels of fewer than `smallest` documents pooled."""
    study, notes = _study(fit, None, cluster, weights, smallest=smallest, reader=PairReader)
    return predictors.regress(study, outcome, topics, controls, family, *notes)


def _study(
    fit: Record,
    documents: Any,
    cluster: Any,
    weights: Any,
    scope: str = POPULATION,
    draws: int = 100,
    probability: float = 0.9,
    adjust: bool = True,
    seed: int = 0,
    smallest: int = 1,
    reader: type[Reader] = Reader,
) -> tuple[Study, tuple[str, ...]]:
    corpus, notes = these_or_training(fit, documents)
    unnamed = cluster is None or cluster is False
    options = IntervalOptions(
        scope,
        probability,
        draws,
        seed,
        None if unnamed else clusters.named_clusters(corpus, cluster),
        clusters.survey_weights(corpus, weights),
    )
    # Respondents of one kind share a weight, which does not make them a cluster.
    weighing = weights if isinstance(weights, str) else None
    columns = [str(x) for x in corpus.metadata if x != weighing] if cluster is None else []
    return Study(reader(fit, corpus, options, adjust), options, columns, smallest), notes
