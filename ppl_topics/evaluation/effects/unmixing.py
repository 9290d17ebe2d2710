"""Weighted sums of documents' proportions, without the pull of the model's prior.

A posterior pulls every document towards what the prior expects, so differences between documents
come out too small however many there are. But whatever the prior, a document's expected word
frequencies are its proportions times the topics, and that can be solved for the proportions.

Share each word among the topics as the corpus as a whole does. The words of topic j then give topic
k the mean share C[j, k], a confusion matrix, and the shares times C⁻¹ are scores whose mean over a
document's words is unbiased for its proportions. One document's estimate is noisy and may be
negative; means over many are what they are for.

Where words can hardly tell topics apart, C⁻¹ would only magnify noise, so it is capped.

Scores from other topics, such as a half-sample's, serve too once they are calibrated: they are
then instruments. Uncalibrated, the noise in those topics would make differences too small.

A prior that does not suit the documents can leave a little of each topic in the others, which makes
differences too large. How much shows in the words that are most a topic's own.
"""

import numpy as np

from ppl_topics.runtime.family import normalised

_LEAST_EIGENVALUE = 0.02  # of C, so that noise is magnified at most fiftyfold
_EXCLUSIVE = 0.05  # of a topic's probability: the words that are most its own


def word_scores(topics: np.ndarray, prevalence: np.ndarray) -> np.ndarray:
    """(word, topic). `topics @ scores` is the identity, unless the cap applies."""
    root = np.sqrt(normalised(prevalence.astype(float) + 1e-9))
    scaled = root[:, None] * (topics.astype(float) + 1e-30)
    shares = scaled / (root @ scaled)
    values, axes = np.linalg.eigh(shares @ scaled.T)  # C, scaled so that it is symmetric
    return shares.T @ ((axes / np.maximum(values, _LEAST_EIGENVALUE)) @ axes.T * root)


def unsmoothed(topics: np.ndarray) -> np.ndarray:
    """What a topic gives to every word alike is its prior's smoothing, and none of its tokens."""
    return normalised(topics - topics.min(1, keepdims=True).astype(float) + 1e-30)


def calibration(topics: np.ndarray, scores: np.ndarray, missed: np.ndarray) -> np.ndarray:
    """(topic, topic): from what the scores give to the proportions of these topics.

    `missed` is the part of the proportions that the scores leave to another estimate.
    """
    return np.linalg.pinv(unsmoothed(topics) @ scores + missed)


def mixing(topics: np.ndarray) -> np.ndarray:
    """(topic, topic): each as a mixture of purer topics, to first order."""
    topics = unsmoothed(topics)
    order = np.argsort(-topics / topics.sum(0), axis=1)
    ranked, own = np.take_along_axis(topics, order, 1), np.empty(topics.shape)
    np.put_along_axis(own, order, (1 + (_EXCLUSIVE - ranked.cumsum(1)) / ranked).clip(0, 1), 1)
    return normalised(topics @ own.T)


def feasible(values: np.ndarray, sums_to_one: bool) -> np.ndarray:
    """The nearest proportions. Unlike rescaling, this takes no more from a large topic."""
    if not sums_to_one:
        return values.clip(0, 1)
    excess = np.sort(values)[..., ::-1].cumsum(-1) - 1
    shift = (excess / np.arange(1, values.shape[-1] + 1)).max(-1, keepdims=True)
    return np.maximum(values - shift, 0)
