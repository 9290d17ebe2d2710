"""Pairs the topics of two fits by their words."""

import numpy as np
import pandas as pd
import scipy  # loads its slow submodules only when they are used

from ppl_topics.errors import InputError
from ppl_topics.evaluation.intervals import noted
from ppl_topics.evaluation.topics import tables
from ppl_topics.evaluation.topics.alignment import CLOSE
from ppl_topics.evaluation.topics.words import best
from ppl_topics.results.record import Record, topic_index, topic_names
from ppl_topics.runtime.family import normalised

_WORDS_SHOWN = 5
_LEAST_SHARED = 0.5  # of a topic's probability


def match_topics(fit: Record, other: Record) -> pd.DataFrame:
    """Pair each topic of one fit with one of another, so that the total similarity is highest.

    The similarity of two topics is Σ √(p q) over the words that both fits have: 1 if they are the
    same, and 0 if they share no word. The fits may differ in model, size and vocabulary.

    Args:
        fit, other: Two fits.

    Returns:
        A row for each topic of `fit`: its `match` in `other` and their `similarity`, both missing
        if `other` has no topic left for it; `close`, if they are alike enough to share a name;
        `shared`, the lesser share of their probabilities that lies on words which both fits have;
        and the names and top words of both.

    Example:
        >>> matches = pt.match_topics(fit, other)
        >>> matches[["match", "similarity"]]
    """
    for given in (fit, other):
        if not isinstance(given, Record):
            raise InputError(
                f"Give two fits, from pt.fit or pt.load, not a {type(given).__name__}."
            )
    places = pd.Index(other.vocabulary).get_indexer(pd.Index(fit.vocabulary))
    if not (common := places >= 0).any():
        raise InputError("The two fits have no word in common: count both corpora in the same way.")
    ours, theirs = tables.own_words(fit)[:, common], tables.own_words(other)[:, places[common]]
    table = np.sqrt(normalised(ours)) @ np.sqrt(normalised(theirs)).T
    rows, columns = scipy.optimize.linear_sum_assignment(table, maximize=True)
    similarity, shared = table[rows, columns], np.minimum(ours.sum(1)[rows], theirs.sum(1)[columns])
    paired = {
        "match": pd.array(topic_index(other)[columns], "Int64"),
        "similarity": similarity.clip(max=1),
        "close": (similarity >= CLOSE) & (shared >= _LEAST_SHARED),
        "shared": shared.clip(max=1),
        "match_name": topic_names(other).to_numpy()[columns],
        "match_words": _top_words(other).to_numpy()[columns],
    }
    result = pd.DataFrame(paired, topic_index(fit)[rows]).reindex(topic_index(fit))
    result["close"], result["match_name"] = (
        result["close"].eq(True),
        result["match_name"].fillna(""),
    )
    result["match_words"] = [x if isinstance(x, list) else [] for x in result["match_words"]]
    result.insert(4, "name", topic_names(fit))
    result.insert(5, "top_words", _top_words(fit))
    left = topic_index(other).delete(columns).tolist()
    differ = common.sum() < max(len(fit.vocabulary), len(other.vocabulary))
    return noted(
        result,
        f"Topics are compared on the {common.sum():,} words that both fits have." if differ else "",
        f"The other fit's topics {', '.join(map(str, left))} have no partner." if left else "",
    )


def carry_names(fit: Record, other: Record) -> None:
    """A topic of `fit` takes its close match's name, unless it has one or the name is in use."""
    matches = match_topics(fit, other)
    new = matches["close"] & (matches["name"] == "") & ~matches["match_name"].isin(matches["name"])
    tables.rename(fit, matches.loc[new, "match_name"])


def _top_words(record: Record) -> pd.Series:
    top = tables.spelled(record, best(tables.word_strengths(record), _WORDS_SHOWN))
    return pd.Series(top, topic_index(record))
