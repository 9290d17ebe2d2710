"""A document's probability under LDA with the proportions integrated out: exact, or by annealing.

Neither shares code with `Fit.log_likelihood`. `likelihoods` is (tokens, topics): each topic's
probability of each token's word.
"""

import numba
import numpy as np
from scipy.special import gammaln

LONGEST_EXACT = 14  # tokens; the work triples with each


def exact(alpha: np.ndarray, likelihoods: np.ndarray) -> float:
    """The log of a sum over every way to seat the tokens at tables, each of which has one topic.

    A set of tokens is a bit mask. Its newest token shares a table with some of the others.
    """
    products, sizes = alpha[None].astype(float), np.zeros(1, int)
    seatings, shared, apart = np.ones(1), np.zeros(1, int), np.zeros(1, int)
    for token, likelihood in enumerate(likelihoods):
        joined, bit = products * likelihood, 1 << token
        tables = joined.sum(1) * np.exp(gammaln(sizes + 1))
        seatings = np.append(
            seatings, np.bincount(shared | apart, tables[shared] * seatings[apart])
        )
        products, sizes = np.vstack([products, joined]), np.append(sizes, sizes + 1)
        shared, apart = np.r_[shared, shared | bit, shared], np.r_[apart, apart, apart | bit]
    total = alpha.sum(dtype=float)
    return float(np.log(seatings[-1]) + gammaln(total) - gammaln(total + len(likelihoods)))


def annealed(
    alpha: np.ndarray, likelihoods: np.ndarray, steps: int, rng: np.random.Generator
) -> float:
    """One run's log weight. At β, a token comes from the urn of topics with probability β.

    Otherwise it comes from a background, as in `Fit.log_likelihood`. But here a token can open any
    topic that suits its word, and need not wait for a draw of the proportions to offer it.
    """
    alpha = alpha.astype(float)
    background = likelihoods @ alpha / alpha.sum()
    betas = np.sin(np.linspace(0, np.pi / 2, steps + 1)) ** 2
    return _run(alpha, likelihoods / background[:, None], betas, rng) + np.log(background).sum()


@numba.njit(cache=True, fastmath=True)
def _run(
    alpha: np.ndarray, ratios: np.ndarray, betas: np.ndarray, rng: np.random.Generator
) -> float:
    """Each token's β rises at its own turn, while its topic is summed out."""
    urn, size, topics, log_weight = alpha.copy(), alpha.sum(), np.full(len(ratios), -1), 0.0
    for step in range(1, len(betas)):
        old, new = betas[step - 1], betas[step]
        for token in range(len(ratios)):
            last = topics[token]
            if last >= 0:
                urn[last], size, topics[token] = urn[last] - 1, size - 1, -1
            total = 0.0
            for topic in range(len(urn)):
                total += urn[topic] * ratios[token, topic]
            after = 1 - new + new * total / size
            log_weight += np.log(after / (1 - old + old * total / size))
            left = rng.random() * after * size / new
            if left < total:
                topic = _search(urn, ratios[token], left, max(last, 0))
                urn[topic], size, topics[token] = urn[topic] + 1, size + 1, topic
    return log_weight


@numba.njit(cache=True, inline="always")
def _search(urn: np.ndarray, ratios: np.ndarray, left: float, topic: int) -> int:
    """Starting from the token's last topic usually ends the search at once."""
    for _ in range(len(urn) - 1):
        left -= urn[topic] * ratios[topic]
        if left <= 0:
            break
        topic = topic + 1 if topic + 1 < len(urn) else 0
    return topic
