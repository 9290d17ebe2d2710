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
    """The share of each document's further words that each topic would get.

    Args:
        documents: Texts, a `Corpus` or a store. A model with covariates reads their metadata.
        sweeps: The Gibbs sweeps spent on each document. More give less Monte Carlo error.
        layer: Above 1, the higher units of a deep belief network.

    Returns:
        A table of documents x topics, whose rows sum to 1. A Replicated Softmax gives instead the
        probability that each unit is on.

    Example:
        >>> fit.transform(["Cut taxes and balance the budget."])
    """
    # A list, or warnings would be shown at the line of pandas that runs the generator.
    return pd.concat(list(streaming.vectors(fit, documents, sweeps, layer)))


def nearest(fit: Record, queries: Any, documents: Any, count: int = 10) -> pd.DataFrame:
    """The documents most like each query, by the cosine of the top layer's vectors.

    Args:
        queries: Texts or a `Corpus`.
        documents: The texts or the `Corpus` to search.
        count: How many to find for each query.

    Returns:
        A table with the columns `query`, `rank`, `document` and `cosine`.

    Example:
        >>> fit.nearest(["schools and teachers"], corpus, count=3)
    """
    top = depth(family_of(fit.model))
    vectors = (transform(fit, part, layer=top) for part in (queries, documents))
    return retrieval.nearest(next(vectors), next(vectors), whole_number("count", count))


def predict_labels(fit: Record, documents: Any) -> pd.DataFrame:
    """p(label | words), for a Replicated Softmax with a `label`.

    Args:
        documents: Texts or a `Corpus`. Their own labels are not read.

    Returns:
        A table of documents x classes, whose rows sum to 1.

    Example:
        >>> fit.predict_labels(test).idxmax(axis=1)
    """
    family = require(family_of(fit.model), HasLabels)
    return family.labels(chain_draws(fit), matching.observed(fit, documents))


def predict_words(fit: Record, observed: Any, *, sweeps: int = SWEEPS) -> np.ndarray:
    """The probability of each document's next word, from all chains.

    Args:
        observed: The documents so far, as texts or a `Corpus`.
        sweeps: The Gibbs sweeps spent on each document.

    Returns:
        A dense array of documents x words, in the order of `fit.vocabulary`.

    Example:
        >>> fit.vocabulary[fit.predict_words(["health insurance"])[0].argmax()]
    """
    corpus = matching.observed(fit, observed)
    result = np.empty(corpus.counts.shape)
    chains, seed = chain_draws(fit), fit.settings["seed"]
    for rows, probabilities in scoring.predict(fit.model, chains, corpus, seed=seed, sweeps=sweeps):
        result[rows] = probabilities
    return result


def score(fit: Record, observed: Any, scored: Any, *, sweeps: int = SWEEPS) -> scoring.Score:
    """How well one part of each document predicts the rest.

    Args:
        observed: The part that the model reads.
        scored: The part that it predicts, with the same ids in the same order.
        sweeps: The Gibbs sweeps spent on each document.

    Returns:
        A `Score`, with the completion `perplexity` and a table `per_document`.

    Example:
        >>> fit.score(*test.split_tokens(0.2, seed=0)).perplexity
    """
    pieces = streaming.scores(fit, streaming.paired(fit, observed, scored), sweeps)
    return scoring.Score(pd.concat([score.per_document for _, score in pieces]))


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

    Args:
        documents: Texts or a `Corpus`.
        draws: The most stored draws to average over.
        runs: Annealing runs behind each estimate. For nHDP a run is a particle filter.
        effort: Multiplies the number of steps in a run, or nHDP's particles.
        annealing: For a Replicated Softmax: "length"; "per-length", the published method; or
            "auto", which enumerates up to 20 units and anneals along length above that.

    Returns:
        A row for each document: `log_prob`, its `std_error`, `tokens`, and `flagged` where a check
        failed.

    Example:
        >>> fit.log_likelihood(test)["log_prob"].sum()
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

    Args:
        lengths: For a Replicated Softmax. By default, those of the training documents.
        draws, runs, effort, annealing: As in `log_likelihood`.

    Returns:
        A table of the estimates and their standard errors, with `flagged` where a check failed.

    Example:
        >>> fit.log_normaliser([10, 100, 1000])
    """
    return likelihood.log_normaliser(fit, lengths, Effort(draws, runs, effort, annealing))
