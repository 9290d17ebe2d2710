"""The variational factors of the globals: a Dirichlet for each topic, and a Beta for each stick.

Siblings take their sticks in order of how many documents chose them, so they are sorted anew at
every step without being moved.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ppl_topics.models.hyperparameters import Params
from ppl_topics.models.nested import NHDP
from ppl_topics.ops.batch import Array
from ppl_topics.ops.subtrees import Shared


class Statistics(NamedTuple):
    word_counts: Array  # (nodes, words)
    documents: Array  # (nodes,): how many have the node in their subtree


def means(model: NHDP, statistics: Statistics) -> Params:
    topics, sticks, positions = model.smoothing + statistics.word_counts, [], []
    above = jnp.zeros(1, jnp.int32)
    for level, documents in zip(model.tree.levels, _by_level(model, statistics), strict=True):
        first, second, earlier = _sticks(model, documents)
        within = documents.shape[1] * above.reshape(-1, 1) + earlier.sum(2)
        sticks.append(first / (first + second))
        positions.append(level.start + within)
        above = within
    return {
        "topic_word": topics / topics.sum(1, keepdims=True),
        "sticks": model.tree.joined(sticks),
        "tree_position": model.tree.joined(positions).astype(jnp.float32),
    }


def expected_logs(model: NHDP, statistics: Statistics) -> Shared:
    topics, levels = model.smoothing + statistics.word_counts, []
    for documents in _by_level(model, statistics):
        first, second, earlier = _sticks(model, documents)
        take, leave = jnp.log(exp_digamma(jnp.stack([first, second]), first + second))
        last = earlier.sum(2) == documents.shape[1] - 1
        levels.append(jnp.where(last, 0, take) + jnp.where(earlier, leave[:, None], 0).sum(2))
    word_weights = exp_digamma(topics, topics.sum(1, keepdims=True))
    return shared(model, word_weights, model.tree.joined(levels))


def shared(model: NHDP, word_weights: Array, log_branches: Array) -> Shared:
    prior = np.array([model.document_concentration, *model.stop], np.float32)
    return Shared(model.tree, word_weights, log_branches, prior)


def exp_digamma(part: jax.Array, whole: jax.Array) -> jax.Array:
    """exp(ψ(part) - ψ(whole)), to float32 and at least 1e-30. JAX's ψ would be most of a step."""

    def split(x: jax.Array) -> tuple[jax.Array, jax.Array]:
        """exp ψ(x + 4), by its series about x + 3.5; and ψ(x + 4) - ψ(x)."""
        centre = x + 3.5
        square = 1 / centre**2
        series = centre * (1 + square * (1 / 24 - square * (37 / 5760 - square * 10313 / 2903040)))
        return series, (2 * x + 3) * (1 / (x * (x + 3)) + 1 / ((x + 1) * (x + 2)))

    (top, top_shift), (bottom, bottom_shift) = split(part), split(whole)
    return jnp.maximum(top / bottom * jnp.exp(bottom_shift - top_shift), 1e-30)


def _by_level(model: NHDP, statistics: Statistics) -> list[jax.Array]:
    return model.tree.siblings(jnp.asarray(statistics.documents))


def _sticks(model: NHDP, documents: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
    """From (parents, children): the Beta parameters, and which of a child's siblings lead it."""
    own, other = documents[:, :, None], documents[:, None]
    earlier = (other > own) | ((other == own) & np.tri(documents.shape[1], k=-1, dtype=bool))
    later = (earlier.transpose(0, 2, 1) * other).sum(2)
    return 1 + documents, model.concentration + later, earlier
