"""Applies a fit to documents one piece at a time, so that a store is never loaded whole."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from ppl_topics.api import matching
from ppl_topics.corpus import Corpus
from ppl_topics.errors import warn
from ppl_topics.evaluation.prediction import held_out, scoring
from ppl_topics.evaluation.topics import tables
from ppl_topics.results.record import Record, chain_draws, word_totals
from ppl_topics.runtime.family import SWEEPS

type Parts = Iterable[tuple[Corpus, Corpus]]  # observed and scored


def vectors(
    fit: Record, documents: Any, sweeps: int = SWEEPS, layer: int = 1
) -> Iterator[pd.DataFrame]:
    for piece in matching.observed_pieces(fit, matching.readable(fit, documents).pieces()):
        table = tables.document_vectors(fit, piece, sweeps, layer)
        if note := fit.model.note_on(piece):
            table.attrs["note"] = note
        yield table


def paired(fit: Record, observed: Any, scored: Any) -> Parts:
    """The same rows of both: piece by piece if either is a store."""
    first, second = matching.readable(fit, observed), matching.readable(fit, scored)
    scoring.check_same_number(first, second)
    if first.in_memory and second.in_memory:
        scoring.check_parts(first.load(), second.load())
        return [(first.load(), second.load())]
    spans = (second if first.in_memory else first).spans()
    return ((first.take(rows), second.take(rows)) for rows in spans)


def scores(
    fit: Record, parts: Parts, sweeps: int = SWEEPS
) -> Iterator[tuple[Corpus, scoring.Score]]:
    """Each piece's scored part, and its score."""
    chains, seed, leaked = chain_draws(fit), fit.settings["seed"], 0
    for observed, scored in matching.scored_pieces(fit, parts):
        predicted = scoring.predict(fit.model, chains, observed, seed=seed, sweeps=sweeps)
        leaked += int(np.nansum(held_out.leaked_parts(fit, observed, scored)))
        yield scored, scoring.completion_score(predicted, scored)
    if leaked:
        warn(held_out.leak_warning(leaked, "this fit"))


def score_summary(fit: Record, parts: Parts) -> dict[str, Any]:
    """The perplexity of the fit, and of its training documents' word frequencies."""
    frequencies = word_totals(fit)
    log_probs, documents, tokens = np.zeros(2), 0, 0
    for scored, score in scores(fit, parts):
        unigram = scoring.frequency_score(frequencies, scored)
        log_probs += [each.per_document["log_prob"].sum() for each in (score, unigram)]
        documents, tokens = documents + len(scored), tokens + scored.num_tokens
    perplexity, unigram_perplexity = np.exp(-log_probs / tokens).tolist()
    return {
        "perplexity": perplexity,
        "unigram_perplexity": unigram_perplexity,
        "documents": documents,
        "tokens": tokens,
    }
