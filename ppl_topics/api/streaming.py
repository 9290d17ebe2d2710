"""Applies a fit to a store, one piece at a time."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from ppl_topics.api.matching import Matching
from ppl_topics.corpus import Corpus, CorpusStore
from ppl_topics.evaluation.prediction import scoring
from ppl_topics.evaluation.topics import tables
from ppl_topics.families.factor.new_documents import SWEEPS
from ppl_topics.results.record import chain_draws, training_counts

type Parts = Iterable[tuple[Corpus, Corpus]]  # observed and scored


def vectors(
    fit: Matching, store: CorpusStore, sweeps: int = SWEEPS, layer: int = 1
) -> Iterator[pd.DataFrame]:
    for piece in fit._observed_pieces(store.pieces()):
        yield tables.document_vectors(fit, piece, sweeps, layer)


def paired(fit: Matching, observed: Any, scored: Any) -> Parts:
    """The same rows of both: piece by piece if either is a store."""
    parts = [x if isinstance(x, CorpusStore) else fit._matched(x) for x in (observed, scored)]
    scoring.check_same_number(*parts)
    for store in parts:
        if isinstance(store, CorpusStore):
            return ((parts[0].take(rows), parts[1].take(rows)) for rows in store.spans())
    return [(fit._matched(parts[0]), fit._matched(parts[1]))]


def scores(
    fit: Matching, parts: Parts, sweeps: int = SWEEPS
) -> Iterator[tuple[Corpus, scoring.Score]]:
    """Each piece's scored part, and its score."""
    chains, seed = chain_draws(fit), fit.settings["seed"]
    for observed, scored in fit._scored_pieces(parts):
        predicted = scoring.predict(fit.model, chains, observed, seed=seed, sweeps=sweeps)
        yield scored, scoring.completion_score(predicted, scored)


def score_summary(fit: Matching, parts: Parts) -> dict[str, Any]:
    """The perplexity of the fit, and of its training documents' word frequencies."""
    word_totals = training_counts(fit).sum(axis=0)
    log_probs, documents, tokens = np.zeros(2), 0, 0
    for scored, score in scores(fit, parts):
        unigram = scoring.frequency_score(word_totals, scored)
        log_probs += [each.per_document["log_prob"].sum() for each in (score, unigram)]
        documents, tokens = documents + len(scored), tokens + scored.num_tokens
    perplexity, unigram_perplexity = np.exp(-log_probs / tokens).tolist()
    return {
        "perplexity": perplexity,
        "unigram_perplexity": unigram_perplexity,
        "documents": documents,
        "tokens": tokens,
    }
