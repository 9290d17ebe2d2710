"""The topics that most of many independent runs agree on, as one start for every chain.

A topic is held as the square roots of its word probabilities, so that the similarity of two,
Σ_v √(p_v q_v), is a dot product. The first `fixed` topics have keywords, and keep their places.
"""

from collections.abc import Generator, Sequence
from functools import cache, partial
from typing import Protocol

import numpy as np
import scipy  # loads its slow submodules only when they are used

CONSENSUS, INDEPENDENT = STARTS = ("consensus", "independent")
FEWEST_RUNS = 8

_FIRST_CENTRES = 8
_MOST_ROUNDS = 30
_SHARPNESS = 4  # a poor match is another topic, and should not blur this one
_CANDIDATE_SHARPNESS = 8
_MOST_CANDIDATES, _SHIFTS, _MOST_SWAPS = 1000, 3, 50


class Explorer(Protocol):
    """Makes short runs of a cheap model. A run is the same on every call."""

    runs: int
    words: np.ndarray  # the vocabulary's positions that the runs read

    def made_from(self, first: int) -> Generator[np.ndarray]:
        """The square roots of the topics of run `first`, and of each run after it."""

    def whole_topics(self, roots: np.ndarray) -> np.ndarray:
        """Topics over the whole vocabulary, from their roots over `words`."""


class Exploration:
    def __init__(self, words: np.ndarray, runs: tuple[np.ndarray, ...]) -> None:
        self.words, self.runs = words, runs
        self.centre = cache(partial(agree, runs))  # takes seconds, and every result needs it


def pairs(similarity: np.ndarray, fixed: int = 0) -> np.ndarray:
    """Each row's column, in the one-to-one match with the highest total."""
    free = scipy.optimize.linear_sum_assignment(similarity[fixed:, fixed:], maximize=True)[1]
    return np.concatenate([np.arange(fixed), fixed + free])


def agree(runs: Sequence[np.ndarray], fixed: int = 0) -> np.ndarray:
    """The roots of the centre that is most like all the runs.

    Matching and averaging alone leave some places to a blur of unrelated topics, which a chain
    then fills by chance. So a search also begins with a run's rarer topics swapped for common ones.
    """
    roots, topics = np.concatenate(runs, dtype=float), len(runs[0])
    # A centre is a weighted sum of the runs' topics, so the search needs no words after this. It
    # holds a topic as its row of similarities to theirs.
    gram = (roots @ roots.T).astype(np.float32)
    candidates = _candidates(gram, len(runs))
    closeness = candidates**_CANDIDATE_SHARPNESS
    firsts = np.arange(len(gram)).reshape(-1, topics)[:_FIRST_CENTRES]
    found = [_centre(gram, gram[first], fixed, lenient=True) for first in firsts]
    for first in firsts[: len(candidates) // topics]:
        found.append(_centre(gram, candidates[_swapped(closeness, first, fixed)], fixed))
    _, members, weights = max(found, key=lambda centre: round(centre[0], 4))
    # Rounded, and not a matrix product: that would depend on the number of threads.
    centre = sum(w.round(4)[:, None] * roots[own] for own, w in zip(members, weights, strict=True))
    return centre / np.sqrt(np.square(centre).sum(1, keepdims=True))


def _averaged(gram: np.ndarray, members: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each column of `members`, the weighted mean of those topics."""
    runs, means = members.shape
    cells = weights.T.ravel(), members.T.ravel(), runs * np.arange(means + 1)
    table = scipy.sparse.csr_array(cells, (means, len(gram))) @ gram
    return table / np.sqrt((weights * table[np.arange(means), members]).sum(0))[:, None]


def _candidates(gram: np.ndarray, runs: int) -> np.ndarray:
    """The first runs' topics, each moved to the middle of those nearest to it in every run."""
    topics = len(gram) // runs
    table = gram[: topics * max(min(_MOST_CANDIDATES // topics, 2 * _FIRST_CENTRES), 1)]
    own, offsets = np.arange(len(table)), topics * np.arange(runs)[:, None]
    for _ in range(_SHIFTS):
        members = table.reshape(-1, runs, topics).argmax(2).T + offsets
        # A topic's likeness to itself is no evidence, so it counts as the next best.
        similarity = table[own, members]
        similarity = np.minimum(similarity, np.sort(similarity, 0)[-2:][0])
        table = _averaged(gram, members, np.maximum(similarity, 0.2) ** _CANDIDATE_SHARPNESS)
    return table


def _swapped(closeness: np.ndarray, first: np.ndarray, fixed: int) -> np.ndarray:
    """Swaps one candidate for another, while that brings the runs' topics closer to their nearest.

    This is k-medoids, with all swaps priced in one pass.
    """
    if len(first) < 2 or fixed >= len(first):
        return first
    chosen, size = first.copy(), closeness.shape[1]
    for _ in range(_MOST_SWAPS):
        second, best = np.partition(closeness[chosen], -2, axis=0)[-2:]
        cells = np.ones(size, np.float32), closeness[chosen].argmax(0), np.arange(size + 1)
        owned = scipy.sparse.csr_array(cells, (size, len(chosen)))
        with_both = np.maximum(closeness, best)
        losses = (with_both - np.maximum(closeness, second)) @ owned
        gains = (with_both - best).sum(1, keepdims=True) - losses[:, fixed:]
        if gains.max() < 1e-3:
            break
        candidate, place = np.unravel_index(gains.argmax(), gains.shape)
        chosen[fixed + place] = candidate
    return chosen


def _centre(
    gram: np.ndarray, table: np.ndarray, fixed: int, *, lenient: bool = False
) -> tuple[float, np.ndarray, np.ndarray]:
    """Its score, and as (run, topic) the rows that it averages and their weights.

    `lenient` gives equal weights at first, or a run's stray topics would keep their own votes.
    """
    own, members = np.arange(topics := len(table)), np.empty(0, int)
    for number in range(_MOST_ROUNDS):
        before, offsets = members, range(0, len(gram), topics)
        members = np.stack([at + pairs(table[:, at : at + topics], fixed) for at in offsets])
        similarity = table[own, members]
        weights = np.maximum(similarity, 0.2) ** (0 if lenient and not number else _SHARPNESS)
        if np.array_equal(before, members):
            break
        table = _averaged(gram, members, weights)
    return float((weights * similarity).sum() / len(members)), members, weights
