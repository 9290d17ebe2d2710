"""Applies a fit to a store, one piece at a time."""

from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from ppl_topics.api.matching import Matching
from ppl_topics.corpus import Corpus, CorpusStore
from ppl_topics.evaluation import scoring, topics
from ppl_topics.inference.new_documents import SWEEPS
from ppl_topics.results.record import chain_draws

type Parts = Iterable[tuple[Corpus, Corpus]]  # observed and scored


def vectors(
    fit: Matching, store: CorpusStore, sweeps: int = SWEEPS, layer: int = 1
) -> Iterator[pd.DataFrame]:
    for piece in fit._observed_pieces(store.pieces()):
        yield topics.document_vectors(fit, piece, sweeps, layer)


def paired(fit: Matching, observed: Any, scored: Any) -> Parts:
    """The same rows of both. At least one is a store."""
    parts = [x if isinstance(x, CorpusStore) else fit._matched(x) for x in (observed, scored)]
    scoring.check_same_number(*parts)
    store = next(part for part in parts if isinstance(part, CorpusStore))
    return ((parts[0].take(rows), parts[1].take(rows)) for rows in store.spans())


def scores(
    fit: Matching, parts: Parts, sweeps: int = SWEEPS
) -> Iterator[tuple[Corpus, scoring.Score]]:
    """Each piece's scored part, and its score."""
    chains, seed = chain_draws(fit), fit.settings["seed"]
    for observed, scored in fit._scored_pieces(parts):
        predicted = scoring.predict(fit.model, chains, observed, seed=seed, sweeps=sweeps)
        yield scored, scoring.completion_score(predicted, scored)
