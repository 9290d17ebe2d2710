"""The methods of a `Fit` that apply it to documents."""

from typing import Any

import numpy as np
import pandas as pd

from ppl_topics.api import matching, streaming
from ppl_topics.api.matching import warn_of_unknown_words
from ppl_topics.errors import whole_number
from ppl_topics.evaluation.prediction import likelihood, retrieval, scoring
from ppl_topics.families.registry import family_of
from ppl_topics.results.record import Record, chain_draws
from ppl_topics.runtime.abilities import HasLabels, depth, require
from ppl_topics.runtime.effort import Effort
from ppl_topics.runtime.family import SWEEPS


def transform(fit: Record, documents: Any, *, sweeps: int = SWEEPS, layer: int = 1) -> pd.DataFrame:
    """Documents x topics: the share of each document's further words that a topic would get.

    A Replicated Softmax gives the probability that each unit is on, so its rows do not sum to
    1. `layer` reaches the higher units of a deep belief network.
    """
    return pd.concat(streaming.vectors(fit, documents, sweeps, layer))


def nearest(fit: Record, queries: Any, documents: Any, count: int = 10) -> pd.DataFrame:
    """The `count` documents most like each query, by the cosine of the top layer's vectors."""
    top = depth(family_of(fit.model))
    vectors = (transform(fit, part, layer=top) for part in (queries, documents))
    return retrieval.nearest(next(vectors), next(vectors), whole_number("count", count))


def predict_labels(fit: Record, documents: Any) -> pd.DataFrame:
    """Documents x classes: p(label | words), for a Replicated Softmax with a `label`."""
    family = require(family_of(fit.model), HasLabels)
    return family.labels(chain_draws(fit), matching.observed(fit, documents))


def predict_words(fit: Record, observed: Any, *, sweeps: int = SWEEPS) -> np.ndarray:
    """Documents x words: the probability of each document's next word, from all chains."""
    corpus = matching.observed(fit, observed)
    result = np.empty(corpus.counts.shape)
    chains, seed = chain_draws(fit), fit.settings["seed"]
    for rows, probabilities in scoring.predict(fit.model, chains, corpus, seed=seed, sweeps=sweeps):
        result[rows] = probabilities
    return result


def score(fit: Record, observed: Any, scored: Any, *, sweeps: int = SWEEPS) -> scoring.Score:
    """How well the `observed` part of each document predicts its `scored` part."""
    pieces = streaming.scores(fit, streaming.paired(fit, observed, scored), sweeps)
    return scoring.Score(pd.concat(score.per_document for _, score in pieces))


def log_likelihood(
    fit: Record,
    documents: Any,
    *,
    draws: int | None = None,
    runs: int | None = None,
    effort: float = 1.0,
    annealing: str = "auto",
) -> pd.DataFrame:
    """The log probability of each document's word sequence given its length, for any model.

    The columns are `log_prob`, its `std_error`, `tokens`, and `flagged` where a check failed.
    For nHDP a run is a particle filter, and `effort` multiplies its particles.

    Args:
        draws: The most stored draws to average over.
        runs: Annealing runs behind each estimate.
        effort: Multiplies the number of steps in a run.
        annealing: For a Replicated Softmax: "length"; "per-length", the published method; or
            "auto", which enumerates up to 20 units and anneals along length above that.
    """
    work, corpus = Effort(draws, runs, effort, annealing), matching.matched(fit, documents)
    warn_of_unknown_words(corpus)
    return likelihood.log_likelihood(fit, corpus, work)


def log_normaliser(
    fit: Record,
    lengths: Any = None,
    *,
    draws: int | None = None,
    runs: int | None = None,
    effort: float = 1.0,
    annealing: str = "auto",
) -> pd.DataFrame:
    """log Z and its checks: of a Replicated Softmax at each length, or of DPFA's RBM prior.

    `lengths` defaults to the training documents'. The rest is as in `log_likelihood`.
    """
    return likelihood.log_normaliser(fit, lengths, Effort(draws, runs, effort, annealing))
