"""The Replicated Softmax by brute force over word sequences, sharing no code with the package."""

import itertools

import numpy as np
from scipy.special import gammaln, logsumexp


def random_params(units, words, seed=0, scale=0.8, context=0, label=False):
    rng = np.random.default_rng(seed)
    shapes = {"weights": (units, words), "word_bias": (words,), "hidden_bias": (units,)}
    shapes |= {"context_weights": (context, units)} if context else {}
    shapes |= {"label_bias": (context,)} if label else {}
    params = {name: rng.normal(0, scale, shape) for name, shape in shapes.items()}
    params["hidden_bias"] = 0.2 * params["hidden_bias"] - params["weights"].mean(1)
    return {name: x.astype(np.float32) for name, x in params.items()}


def binary_states(units):
    return np.array(list(itertools.product([0.0, 1.0], repeat=units)))


def documents_of_length(length, words):
    """Every count vector, and the logarithm of how many sequences give it."""
    draws = itertools.combinations_with_replacement(range(words), length)
    counts = np.array([np.bincount(draw, minlength=words) for draw in draws])
    return counts, gammaln(length + 1) - gammaln(counts + 1).sum(1)


def log_joint(params, counts, shift=0.0):
    """(documents, states): -E(x, h)."""
    states = binary_states(len(params["weights"]))
    inputs = counts @ params["weights"].T + counts.sum(1)[:, None] * params["hidden_bias"] + shift
    return (counts @ params["word_bias"])[:, None] + inputs @ states.T


def log_z(params, length, shift=0.0):
    counts, orderings = documents_of_length(length, len(params["word_bias"]))
    return logsumexp(orderings[:, None] + log_joint(params, counts, shift))


def log_sequence_probability(params, counts, shift=0.0):
    normalisers = [log_z(params, length, shift) for length in counts.sum(1)]
    return logsumexp(log_joint(params, counts, shift), axis=1) - normalisers


def log_label_and_words(params, counts):
    """(documents, classes): log p(words, label | length)."""
    shifts, bias = params["context_weights"], params["label_bias"]
    joint = np.stack([logsumexp(log_joint(params, counts, s), axis=1) for s in shifts], 1) + bias
    by_class = np.array([[log_z(params, length, s) for s in shifts] for length in counts.sum(1)])
    return joint - logsumexp(by_class + bias, axis=1, keepdims=True)
