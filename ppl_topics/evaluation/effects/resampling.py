"""The sampling error of an estimate that is not linear in the documents' proportions."""

from collections.abc import Callable

import numpy as np

from ppl_topics.evaluation.effects.reading import Error
from ppl_topics.evaluation.effects.word_noise import WordNoise

_STEP = 1e-3  # of a difference quotient


def jackknife(
    without: Callable[[np.ndarray], np.ndarray], units: np.ndarray, most: int, seed: int
) -> Error:
    """Leaves out each unit in turn or, of more than `most`, each of that many random parts."""
    parts = (np.random.default_rng(seed).permutation(units.max() + 1) % most)[units]
    count = parts.max() + 1
    values = np.array([without(parts == part) for part in range(count)])
    return Error((values - values.mean(0)) * np.sqrt(1 - 1 / count), count - 1)


def from_words(
    shifted: Callable[[np.ndarray], np.ndarray],
    noise: WordNoise,
    scores: np.ndarray,
    draws: int,
    seed: int,
) -> Error:
    """To first order, if the same documents had other words. `shifted` takes their change."""
    rng, estimate = np.random.default_rng(seed), shifted(np.zeros(()))
    values = np.array([shifted(_STEP * noise.draw(scores, rng)) for _ in range(draws)])
    return Error((values - estimate) / (_STEP * np.sqrt(draws)), draws)
