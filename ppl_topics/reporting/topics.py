"""Topics' sizes, a topic's words and a document's proportions, each with its interval."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ppl_topics.corpus import Corpus, match_vocabulary
from ppl_topics.errors import InputError, whole_number
from ppl_topics.evaluation.topics import documents, tables
from ppl_topics.evaluation.topics.support import support_table
from ppl_topics.reporting import style
from ppl_topics.reporting.labels import shortened
from ppl_topics.results.record import Record, training_corpus
from ppl_topics.runtime.family import SWEEPS_PER_DRAW

_PROBABILITY = 0.9


def plot_topics(fit: Record, count: int = 30, ax: Axes | None = None) -> Figure:
    """The `count` most prevalent topics. A hollow dot is one that a rerun may not find.

    Args:
        fit: A fitted model.
        count: The most topics to draw.
        ax: The Matplotlib axes to draw on; by default, new ones.

    Returns:
        The Matplotlib figure.

    Example:
        >>> pt.reporting.plot_topics(fit, count=10)
    """
    table = tables.topic_table(fit, 1, _PROBABILITY)
    shown = table.nlargest(whole_number("count", count), "prevalence")
    ax = _dots(
        shown, "prevalence", tables.topic_labels(fit)[shown.index], _doubtful(fit, shown), ax
    )
    if len(shown) < len(table):
        ax.set_title(f"The largest {len(shown)} of {len(table)} topics", loc="left", fontsize=10)
    return _finished(ax, "Prevalence", shown)


def plot_words(fit: Record, topic: int | str, words: int = 10, ax: Axes | None = None) -> Figure:
    """The top words of one topic, which is given by id or by name.

    Args:
        fit: A fitted model.
        topic: The topic's id or name.
        words: How many words to draw, each with its probability and a 90% interval.
        ax: The Matplotlib axes to draw on; by default, new ones.

    Returns:
        The Matplotlib figure.

    Example:
        >>> pt.reporting.plot_words(fit, 0, words=15)
    """
    topic = tables.check_topic(fit, topic)
    shown = tables.word_table(fit, words, "probability", _PROBABILITY).loc[topic]
    ax = _dots(shown, "probability", shown["word"], np.zeros(len(shown), bool), ax)
    ax.set_title(shortened(f"Topic {tables.topic_labels(fit)[topic]}", 60), loc="left", fontsize=10)
    return _finished(ax, "Probability", shown)


def plot_document(fit: Record, document: Any, count: int = 8, ax: Axes | None = None) -> Figure:
    """The main topics of a training document's id, or of a new one: `[text]` or a Corpus.

    Args:
        fit: A fitted model.
        document: A training document's id, a list that holds one text, or a Corpus of one document.
        count: The most topics to draw, each with its proportion and a 90% interval.
        ax: The Matplotlib axes to draw on; by default, new ones.

    Returns:
        The Matplotlib figure.

    Example:
        >>> pt.reporting.plot_document(fit, ["We will cut taxes and balance the budget."])
    """
    corpus = _one_document(fit, document)
    table = documents.proportion_table(fit, corpus, _PROBABILITY, 100, SWEEPS_PER_DRAW)
    shown = table.droplevel("document").nlargest(whole_number("count", count), "mean")
    ax = _dots(shown, "mean", tables.topic_labels(fit)[shown.index], _doubtful(fit, shown), ax)
    title = f"Document {shortened(str(corpus.ids[0]))}: {corpus.lengths[0]:,} tokens"
    ax.set_title(title, loc="left", fontsize=10)
    return _finished(ax, "Proportion", shown)


def _one_document(fit: Record, document: Any) -> Corpus:
    if pd.api.types.is_scalar(document):
        train = training_corpus(fit)
        rows = np.flatnonzero(train.ids.astype(str) == str(document))
        if not len(rows):
            raise InputError(
                f"No training document has the id {shortened(repr(document))}: for a new text, "
                "put it in a list."
            )
        return train.take(rows[:1])
    corpus = match_vocabulary(document, fit.vocabulary, fit.text_settings)
    if len(corpus) != 1:
        raise InputError(f"Give one document, not {len(corpus):,}.")
    return corpus


def _doubtful(fit: Record, table: pd.DataFrame) -> np.ndarray:
    support = support_table(fit).loc[table.index]
    return (support["support"].notna() & ~support["reproducible"]).to_numpy()


def _dots(
    table: pd.DataFrame, column: str, labels: Iterable[str], hollow: np.ndarray, ax: Axes | None
) -> Axes:
    ax, colour = style.axes(ax, (6.4, 1.2 + 0.24 * len(table))), style.COLOURS[0]
    rows, values = np.arange(len(table)), table[column].to_numpy()
    ax.hlines(rows, table["lower"], table["upper"], color=colour, linewidth=1.6)
    ax.plot(values[~hollow], rows[~hollow], "o", color=colour, clip_on=False)
    if hollow.any():
        (dots,) = ax.plot(values[hollow], rows[hollow], "o", color=colour, clip_on=False)
        dots.set(markerfacecolor="white", label="Not reproducible")
        ax.legend(loc="lower right", frameon=False, fontsize=8)
    ax.set_yticks(rows, list(map(shortened, labels)), fontsize=9)
    ax.set(ylim=(len(table) - 0.4, -0.6), xlim=(0, None))
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    return ax


def _finished(ax: Axes, quantity: str, table: pd.DataFrame) -> Figure:
    has_interval = table["lower"].notna().any()
    ending = f"with a {_PROBABILITY:.0%} interval" if has_interval else "a point estimate"
    ax.set_xlabel(f"{quantity}, {ending}")
    return style.finished(ax)
