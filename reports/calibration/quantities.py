"""Functions of the globals and the counts that do not depend on how topics or units are numbered.

Every array has the replications as its first axis. Minibatch methods keep no locals, so the two
likelihoods sum them out.
"""

from typing import Any

import numpy as np
from scipy.special import betaln, gammaln, log_expit, logsumexp, softmax

from ppl_topics.distributions.replicated_softmax import all_states
from ppl_topics.models import TopicModel
from ppl_topics.models.hyperparameters import TINY, LearnedBeta, Params


def quantities(model: TopicModel, params: Params, counts: np.ndarray) -> dict[str, np.ndarray]:
    params = {name: np.asarray(x, float) for name, x in params.items()}
    topics, shape = params["topic_word"], params["topic_shape"]
    patterns, chances = gate_patterns(model, params)
    open_shapes = patterns * shape[:, None]
    use = np.einsum("rp,rpk->rk", chances, open_shapes)
    pairs = word_pairs(chances, open_shapes, topics)
    found = {
        "Word pairs": np.einsum("rvw,rvw->r", pair_counts(counts), np.log(pairs)),
        "One word": np.einsum("rk,rk->r", use, topics[..., 0]) / use.sum(1),
        "Sparsity": (topics**2).sum((1, 2)),
        "Smoothing": params["smoothing"],
        "Shapes": shape.sum(1),
    }
    if not model.conditions_on_length:
        scale = model.scale
        if isinstance(scale, LearnedBeta):
            scale = tuple(params[name][:, None, None] for name in scale.sites)
            found["Scale"] = (scale[0] / sum(scale)).ravel()
        found["Lengths"] = length_log_prob(scale, chances, open_shapes.sum(2), counts.sum(2))
        found["Concentration"] = params["shape_concentration"]
    if model.gates.layers:
        found["Open gates"] = chances @ patterns.sum(1)
    if "weights_1" in params:
        found["Weights"] = (params["weights_1"] ** 2).sum((1, 2))
    return found


def gate_patterns(model: TopicModel, params: Params) -> tuple[np.ndarray, np.ndarray]:
    """Each pattern of gates, and its prior probability, for up to two layers."""
    if not model.gates.layers:
        return np.ones((1, model.topics)), np.ones((len(params["topic_word"]), 1))
    gates = all_states(model.topics).astype(float)
    if "probability" in params:
        chance = params["probability"][:, None]
        return gates, np.where(gates, chance, 1 - chance).prod(2)
    above = all_states(model.gates.layers[1]).astype(float)
    logits = params["bias_1"][:, None] + above @ params["weights_1"].swapaxes(1, 2)
    log_above = params["bias_2"] @ above.T
    if model.gates.normalised:
        log_above += log_expit(-logits).sum(2)
    joint = softmax(logits @ gates.T + log_above[..., None], axis=(1, 2))
    return gates, joint.sum(1)


def word_pairs(chances: np.ndarray, open_shapes: np.ndarray, topics: np.ndarray) -> np.ndarray:
    """The distribution of two tokens of one document, from the second moments of θ h."""
    weighted = chances[..., None] * open_shapes
    moments = weighted.swapaxes(1, 2) @ open_shapes
    moments += weighted.sum(1)[..., None] * np.eye(topics.shape[1])
    pairs = np.maximum(topics.swapaxes(1, 2) @ moments @ topics, TINY)
    return pairs / pairs.sum((1, 2), keepdims=True)


def pair_counts(counts: np.ndarray) -> np.ndarray:
    """Ordered pairs of different tokens that share a document."""
    return counts.swapaxes(1, 2) @ counts - counts.sum(1)[..., None] * np.eye(counts.shape[2])


def length_log_prob(
    scale: tuple[Any, ...], chances: np.ndarray, totals: np.ndarray, lengths: np.ndarray
) -> np.ndarray:
    """Given the open topics' total shape, a length is beta-negative binomial."""
    (first, second), total, length = scale, np.maximum(totals, TINY)[:, None], lengths[..., None]
    log_prob = gammaln(total + length) - gammaln(total) - gammaln(length + 1)
    log_prob += betaln(first + length, second + total) - betaln(first, second)
    return logsumexp(log_prob, axis=2, b=chances[:, None]).sum(1)
