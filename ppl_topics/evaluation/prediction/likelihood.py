"""Whole-document likelihoods, and the two ways to make one perplexity of them."""

from typing import Any

import jax
import numpy as np
import pandas as pd

from ppl_topics.corpus import Corpus
from ppl_topics.errors import DivergenceError, InputError, warn
from ppl_topics.families.registry import family_of
from ppl_topics.models.hyperparameters import Params
from ppl_topics.results.record import Record, chain_draws, has_training_data, training_corpus
from ppl_topics.runtime.abilities import HasLikelihood, HasNormaliser, require
from ppl_topics.runtime.effort import Effort
from ppl_topics.runtime.family import reading_key


def log_likelihood(record: Record, corpus: Corpus, effort: Effort) -> pd.DataFrame:
    key = reading_key(record.settings["seed"])
    table = _estimate(key, record, chain_draws(record), corpus, effort)
    _warn_of_flags(table, "documents")
    return table


def by_chain(record: Record, corpus: Corpus, effort: Effort) -> list[pd.DataFrame]:
    """`log_likelihood` from each chain alone, without its warning."""
    seed = record.settings["seed"]
    return [
        _estimate(reading_key(seed ^ number), record, [chain], corpus, effort)
        for number, chain in enumerate(chain_draws(record))
    ]


def _estimate(
    key: jax.Array, record: Record, chains: list[Params], corpus: Corpus, effort: Effort
) -> pd.DataFrame:
    if effort.at_mean:
        chains = [{name: x.mean(0, keepdims=True) for name, x in one.items()} for one in chains]
    # The training documents only start the search for modes, and these will do in their place.
    starts = training_corpus(record) if has_training_data(record) else corpus
    family = require(family_of(record.model), HasLikelihood)
    table = family.log_likelihood(key, chains, corpus, starts, effort)
    table.loc[corpus.lengths == 0, ["log_prob", "std_error", "flagged"]] = 0.0, 0.0, False
    if not np.isfinite(table["log_prob"]).all():
        raise DivergenceError("Some likelihoods are not finite: fit again with milder priors.")
    table.insert(2, "tokens", corpus.lengths)
    return table.set_axis(corpus.ids)


def log_normaliser(record: Record, lengths: Any, effort: Effort) -> pd.DataFrame:
    key, train = reading_key(record.settings["seed"]), training_corpus(record)
    family = require(family_of(record.model), HasNormaliser)
    table = family.log_normaliser(key, chain_draws(record), lengths, train, effort)
    _warn_of_flags(table, "estimates")
    return table


def _warn_of_flags(table: pd.DataFrame, rows: str) -> None:
    if flagged := table["flagged"].sum():
        warn(
            f"{flagged:,} of {len(table):,} {rows} failed a check, and are marked in the column "
            "'flagged': their error may exceed std_error. Raise effort or runs."
        )


def per_document_perplexity(log_likelihood: pd.DataFrame) -> float:
    """The perplexity in which each document counts equally, as in the Replicated Softmax paper.

    Args:
        log_likelihood: The table from `Fit.log_likelihood`. Empty documents are left out.

    Returns:
        exp(-mean(log_prob / tokens)). Lower is better.

    Example:
        >>> pt.evaluation.per_document_perplexity(fit.log_likelihood(test))
    """
    rows = _with_words(log_likelihood)
    return float(np.exp(-(rows["log_prob"] / rows["tokens"]).mean()))


def per_token_perplexity(log_likelihood: pd.DataFrame) -> float:
    """The perplexity in which each token counts equally, so that long documents count for more.

    Args:
        log_likelihood: The table from `Fit.log_likelihood`. Empty documents are left out.

    Returns:
        exp(-Σ log_prob / Σ tokens). Lower is better.

    Example:
        >>> pt.evaluation.per_token_perplexity(fit.log_likelihood(test))
    """
    rows = _with_words(log_likelihood)
    return float(np.exp(-rows["log_prob"].sum() / rows["tokens"].sum()))


def _with_words(table: Any) -> pd.DataFrame:
    if not isinstance(table, pd.DataFrame) or not {"log_prob", "tokens"} <= set(table.columns):
        raise InputError("Give the table that fit.log_likelihood returns.")
    if not table["tokens"].any():
        raise InputError("The documents hold no word that the fit knows: nothing to score.")
    return table[table["tokens"] > 0]
