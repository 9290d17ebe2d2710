"""Widens each keyword topic of a short run to the whole subject that its keywords point to.

A factorisation gives a keyword topic one corner of its subject, and free topics the rest: "game"
and "team" find football, and a free topic takes tennis. Such free topics are given back, and start
again from the corpus's general words. The documents are then sorted among the other topics.
"""

import numpy as np
from scipy import sparse
from scipy.special import softmax

from ppl_topics.runtime.family import normalised

_RELATED = 0.5  # a topic's keywords' rate in a free topic's documents, over that in the corpus
_ROUNDS = 10
_SHARPNESS = 2  # times a document's log likelihood, over the root of its length
_BACKGROUND = 0.1  # of the corpus's words in each class, so that no one word decides
_GENERAL_SHARE, _GENERAL_EVENNESS = 0.4, 10


def widened(
    rng: np.random.Generator,
    counts: sparse.csr_array,
    keywords: np.ndarray,
    shares: np.ndarray,
    topics: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """New documents' shares and topics. `keywords` marks them, as (topics, words)."""
    named, values = keywords.any(1).sum(), counts.astype(float).log1p()
    hits, classes = values @ keywords.T, normalised(np.square(shares, dtype=float))
    spare, owners = _related(classes, hits[:, :named], values.sum(1))
    np.add.at(classes.T, owners, classes.T[spare])
    kept = np.setdiff1d(np.arange(len(topics)), spare)
    classes[:, spare], classes[:, kept] = 0, _sorted(values, classes[:, kept], hits[:, kept])

    shares, topics = shares.copy(), topics.copy()
    shares[:, :named], shares[:, spare] = 0, 0
    shares *= 1 - classes[:, :named].sum(1, keepdims=True)
    shares[:, :named] = classes[:, :named]
    shares[:, spare] = _GENERAL_SHARE / (1 - _GENERAL_SHARE) / max(len(spare), 1)
    topics[:named] = (counts.T @ classes[:, :named]).T
    topics[spare] = counts.sum(0) * rng.gamma(_GENERAL_EVENNESS, size=topics[spare].shape)
    return shares + np.float32(1e-3), normalised(topics + np.float32(1e-6))


def _related(classes: np.ndarray, hits: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, ...]:
    """The free topics that use some topic's keywords most, at most one for each, and whose."""
    named = hits.shape[1]
    expected = np.outer(lengths @ classes, hits.sum(0)) / max(lengths.sum(), 1)
    lift = classes.T @ hits / (expected + 1e-9)
    spare = named + np.argsort(-lift[named:].max(1), kind="stable")[:named]
    spare = spare[lift[spare].max(1) > _RELATED]
    return spare, lift[spare].argmax(1)


def _sorted(values: sparse.csr_array, classes: np.ndarray, hits: np.ndarray) -> np.ndarray:
    """Tempered EM for a mixture with one topic in each document. A keyword is a vote besides."""
    background = _BACKGROUND * normalised(values.sum(0) + 0.01)
    sharpness = _SHARPNESS / np.sqrt(values.sum(1) + 1)[:, None]
    for _ in range(_ROUNDS):
        mass = (values.T @ classes).T
        words = normalised(mass + 0.1 + background * mass.sum(1, keepdims=True))
        classes = softmax(sharpness * (values @ np.log(words).T) + hits, axis=1)
    return classes
