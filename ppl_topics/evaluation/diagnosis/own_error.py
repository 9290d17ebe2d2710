"""The chains' own error, beside the change that a new sample of documents would make."""

import numpy as np

from ppl_topics.evaluation.intervals import SHARE, monte_carlo_error
from ppl_topics.evaluation.topics import tables
from ppl_topics.evaluation.topics.words import best
from ppl_topics.results.halves import Halves
from ppl_topics.results.record import Record, array


def error_ratios(record: Record, halves: Halves) -> np.ndarray:
    """(2, topic): Monte Carlo error and drift, each over the sampling error.

    Each is the larger of that for the topic's size and the median for its top words. Chains with
    one start can agree while they move together, which only the drift shows.
    """
    sizes = array(record, "posterior/prevalence")
    top = best(tables.word_strengths(record), tables.JUDGED_WORDS)
    own_order = np.broadcast_to(np.arange(len(top)), sizes[:, 0].shape)
    words = tables.word_draws(record, own_order, top)
    of_words = np.median(_ratios(words, halves, tables.half_words(halves, top)), -1)
    return np.maximum(_ratios(sizes, halves, halves.means["prevalence"]), of_words)


def _ratios(draws: np.ndarray, halves: Halves, by_half: np.ndarray) -> np.ndarray:
    draws = SHARE.forward(draws.astype(float))
    first, second = (part.mean((0, 1)) for part in np.array_split(draws, 2, axis=1))
    sampling = np.maximum(halves.standard_error(SHARE.forward(by_half)), 1e-12)
    return np.array([monte_carlo_error(draws), np.abs(second - first)]) / sampling
