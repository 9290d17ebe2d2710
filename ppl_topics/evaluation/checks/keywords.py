"""How far the documents support each keyword.

A keyword's probability in its topic owes much to the prior, so it is no evidence. Instead documents
are read with every keyword taken out, to see whether those that used one are about its topic.
"""

import numpy as np
import pandas as pd
from scipy import special

from ppl_topics.corpus import Corpus
from ppl_topics.errors import InputError
from ppl_topics.evaluation.intervals import check_probability, noted
from ppl_topics.evaluation.topics.tables import document_vectors
from ppl_topics.models import TopicModel
from ppl_topics.results.record import Record, sample_note, topic_names, training_corpus

_MOST_WITH_A_WORD, _MOST_OVERALL = 200, 1000  # documents to read
_SWEEPS = 60


def keyword_support(fit: Record, *, probability: float = 0.9) -> pd.DataFrame:
    """Do the documents that use each keyword talk about its topic in their other words?

    Args:
        probability: Of each interval.

    Returns:
        A row for each topic and keyword. `documents` counts those that use the word. `mean`,
        `lower` and `upper` are the topic's average proportion in them, with all keywords taken out,
        and `overall` is that in all documents. `closest_topic` is the one whose proportion rises
        most. `supported` is True if that is the word's own, and the interval is above `overall`.

    Example:
        >>> fit.keyword_support().query("not supported")
    """
    check_probability(probability)
    if not isinstance(fit.model, TopicModel) or fit.model.keywords is None:
        raise InputError('This model has no keywords: fit one with keywords={"name": [...]}.')
    found, corpus = fit.model.keywords.found, training_corpus(fit)
    columns = [keyword.column for keyword in found]
    users = [np.flatnonzero(corpus.counts[:, [column]].toarray()) for column in columns]
    overall = _spread(np.flatnonzero(corpus.lengths), _MOST_OVERALL)
    chosen = [_spread(rows, _MOST_WITH_A_WORD) for rows in users]
    read = np.unique(np.concatenate([overall, *chosen]))
    vectors = document_vectors(fit, _without(corpus.take(read), columns), _SWEEPS, 1).set_axis(read)
    usual, names, rows = vectors.loc[overall].mean(), topic_names(fit), []
    for keyword, everyone, sample in zip(found, users, chosen, strict=True):
        own = vectors.loc[sample, keyword.topic]
        reach = special.stdtrit(len(own) - 1, (1 + probability) / 2) * own.sem()
        rise = (vectors.loc[sample].mean() - usual).fillna(0)
        row = {"topic": keyword.topic, "word": keyword.word, "name": names[keyword.topic]}
        row |= {"documents": len(everyone), "mean": own.mean()}
        row |= {"lower": own.mean() - reach, "upper": own.mean() + reach}
        rows.append(row | {"overall": usual[keyword.topic], "closest_topic": rise.idxmax()})
    table = pd.DataFrame(rows)
    table[["lower", "upper"]] = table[["lower", "upper"]].clip(0, 1)
    at_home = table["closest_topic"] == table["topic"]
    table["supported"] = at_home & (table["lower"] > table["overall"])
    return noted(table.set_index(["topic", "word"]), sample_note(fit))


def _spread(rows: np.ndarray, most: int) -> np.ndarray:
    return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int)]


def _without(corpus: Corpus, columns: list[int]) -> Corpus:
    counts = corpus.counts.copy()
    counts.data[np.isin(counts.indices, columns)] = 0
    counts.eliminate_zeros()
    return Corpus(counts, corpus.vocabulary, corpus.metadata, corpus.ids)
