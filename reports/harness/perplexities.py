"""Completion perplexities, with standard errors from the choice of test documents."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import ppl_topics as pt
from ppl_topics.reporting.style import GREY, axes


class Estimate(NamedTuple):
    value: float
    error: float


def log_probs(scored: pt.Corpus, *results: dict[str, Any]) -> np.ndarray:
    """Each document's score, from `completion_task`. Several results pool their predictions."""
    entries = scored.counts.tocoo()
    probability = np.mean([result["probability"] for result in results], axis=0)
    return np.bincount(entries.coords[0], entries.data * np.log(probability), len(scored))


def perplexity(scored: pt.Corpus, *results: dict[str, Any]) -> Estimate:
    return _exp_per_token(-log_probs(scored, *results), scored.lengths)


def change(
    scored: pt.Corpus, before: Sequence[dict[str, Any]], after: Sequence[dict[str, Any]]
) -> Estimate:
    """In percent of the perplexity. Both sides score the same documents, so the error is paired."""
    gain = log_probs(scored, *before) - log_probs(scored, *after)
    ratio = _exp_per_token(gain, scored.lengths)
    return Estimate(100 * (ratio.value - 1), 100 * ratio.error)


def plot_changes(changes: pd.Series, errors: pd.Series) -> Any:
    """A line for each label, from the top down."""
    ax = axes(None, size=(7.2, 3.4))
    ax.errorbar(changes, changes.index, xerr=2 * errors, fmt="o", capsize=3)
    ax.axvline(0, color=GREY, linewidth=1)
    ax.invert_yaxis()
    ax.set_xlabel("Change in perplexity, % (±2 errors); left is better")
    return ax.figure


def _exp_per_token(totals: np.ndarray, tokens: np.ndarray) -> Estimate:
    """exp(Σ totals / Σ tokens), and its error by the delta method."""
    rate = totals.sum() / tokens.sum()
    error = np.sqrt(np.sum((totals - rate * tokens) ** 2)) / tokens.sum()
    return Estimate(float(np.exp(rate)), float(np.exp(rate) * error))
