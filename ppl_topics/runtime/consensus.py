"""The topics that most of many independent runs agree on, as one start for every chain.

A topic is held as the square roots of its word probabilities, so that the similarity of two,
Σ_v √(p_v q_v), is a dot product. The first `fixed` topics have keywords, and keep their places.
"""

from collections.abc import Generator, Sequence
from typing import NamedTuple, Protocol

import numpy as np
import scipy  # loads its slow submodules only when they are used

CONSENSUS, INDEPENDENT = STARTS = ("consensus", "independent")
FEWEST_RUNS = 4

_FIRST_CENTRES = 8
_MOST_ROUNDS = 30
_SHARPNESS = 4  # a poor match is another topic, and should not blur this one


class Explorer(Protocol):
    """Makes short runs of a cheap model. A run is the same on every call."""

    runs: int
    words: np.ndarray  # the vocabulary's positions that the runs read

    def made_from(self, first: int) -> Generator[np.ndarray]:
        """The square roots of the topics of run `first`, and of each run after it."""

    def whole_topics(self, roots: np.ndarray) -> np.ndarray:
        """Topics over the whole vocabulary, from their roots over `words`."""


class Exploration(NamedTuple):
    words: np.ndarray
    runs: tuple[np.ndarray, ...] = ()


def pairs(similarity: np.ndarray, fixed: int = 0) -> np.ndarray:
    """Each row's column, in the one-to-one match with the highest total."""
    free = scipy.optimize.linear_sum_assignment(similarity[fixed:, fixed:], maximize=True)[1]
    return np.concatenate([np.arange(fixed), fixed + free])


def agree(runs: Sequence[np.ndarray], fixed: int = 0) -> np.ndarray:
    """The roots of the centre that is most like all the runs."""
    roots = np.concatenate(runs, dtype=float)
    # A centre is a weighted sum of the runs' topics, so the search needs no words after this.
    gram = roots @ roots.T
    found = [_centre(gram, len(runs), first, fixed) for first in range(len(runs))[:_FIRST_CENTRES]]
    _, members, weights = max(found, key=lambda centre: round(centre[0], 6))
    # Rounded, and not a matrix product: that would depend on the number of threads.
    centre = sum(w.round(4)[:, None] * roots[own] for own, w in zip(members, weights, strict=True))
    return centre / np.sqrt(np.square(centre).sum(1, keepdims=True))


def _centre(
    gram: np.ndarray, runs: int, first: int, fixed: int
) -> tuple[float, np.ndarray, np.ndarray]:
    """Its total similarity, and as (run, topic) the rows that it averages and their weights."""
    topics = len(gram) // runs
    own, offsets = np.arange(topics), topics * np.arange(runs)
    members, weights = offsets[first] + own[None], np.ones((1, topics))
    for number in range(_MOST_ROUNDS):
        table = np.einsum("rk,rkj->kj", weights, gram[members])
        table /= np.sqrt((weights * table[own, members]).sum(0))[:, None]
        before = members
        members = np.stack([at + pairs(table[:, at : at + topics], fixed) for at in offsets])
        similarity = table[own, members]
        # Equal weights at first, or the first run's stray topics would keep their own votes.
        weights = np.maximum(similarity, 0.2) ** (_SHARPNESS if number else 0)
        if np.array_equal(before, members):
            break
    return float(similarity.sum()), members, weights
