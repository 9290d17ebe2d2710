"""Completion perplexity: how well part of a document predicts the rest of it."""

from collections.abc import Iterable, Iterator, Sequence, Sized
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ppl_topics.corpus import Corpus, match_vocabulary
from ppl_topics.errors import InputError
from ppl_topics.families.registry import family_of
from ppl_topics.models import Model
from ppl_topics.models.hyperparameters import Params
from ppl_topics.runtime.family import normalised

type Predictions = Iterable[tuple[slice, np.ndarray]]  # blocks of documents x words

NOTHING_TO_SCORE = "The scored documents hold no word that the fit knows: nothing to score."


@dataclass(frozen=True, eq=False)
class Score:
    """`per_document` has each document's `log_prob` and its number of scored `tokens`."""

    per_document: pd.DataFrame

    @property
    def perplexity(self) -> float:
        totals = self.per_document.sum()
        return float(np.exp(-totals["log_prob"] / totals["tokens"]))

    def __repr__(self) -> str:
        tokens, documents = self.per_document["tokens"].sum(), len(self.per_document)
        return (
            f"<Score: completion perplexity {self.perplexity:,.1f} on {tokens:,} tokens of "
            f"{documents:,} documents>"
        )


def predict(
    model: Model, chains: Sequence[Params], observed: Corpus, *, seed: int, sweeps: int
) -> Iterator[tuple[slice, np.ndarray]]:
    """Word rates are summed over every chain and draw, then normalised in each document."""
    for rows, rates in family_of(model).word_rates(chains, observed, seed, sweeps):
        yield rows, normalised(rates)


def check_parts(observed: Corpus, scored: Corpus) -> None:
    check_same_documents(observed, scored)
    if not scored.lengths.any():
        raise InputError(NOTHING_TO_SCORE)


def check_same_number(observed: Sized, scored: Sized) -> None:
    if len(observed) != len(scored):
        raise InputError(
            f"There are {len(observed):,} observed documents and {len(scored):,} scored ones: give "
            "two parts of the same documents, as split_tokens makes."
        )


def check_same_documents(observed: Corpus, scored: Corpus) -> None:
    check_same_number(observed, scored)
    if not observed.ids.equals(scored.ids):
        raise InputError(
            "The observed and scored documents have different ids: give the same documents in the "
            "same order."
        )


def completion_score(predictions: Predictions, scored: Corpus) -> Score:
    """The one formula by which every model is scored."""
    log_prob = np.zeros(len(scored))
    for rows, probabilities in predictions:
        entries = scored.counts[rows].tocoo()
        terms = entries.data * np.log(probabilities[entries.coords])
        log_prob[rows] = np.bincount(entries.coords[0], terms, minlength=len(probabilities))
    return Score(pd.DataFrame({"log_prob": log_prob, "tokens": scored.lengths}, scored.ids))


def unigram_score(train: Corpus, observed: Corpus, scored: Corpus) -> Score:
    """The baseline that ignores the observed part: training frequencies, with one count added."""
    scored = match_vocabulary(scored, train.vocabulary, train.text_settings)
    check_parts(observed, scored)
    return frequency_score(train.counts.sum(axis=0), scored)


def frequency_score(word_totals: np.ndarray, scored: Corpus) -> Score:
    frequencies = normalised(word_totals + 1.0)
    everywhere = np.broadcast_to(frequencies, scored.counts.shape)
    return completion_score([(slice(None), everywhere)], scored)
