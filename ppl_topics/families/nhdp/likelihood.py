"""The probability of a document's words under nHDP, by a particle filter over its tokens.

A particle is how many of the tokens so far stopped at each node; the document's branches and stops
are integrated out. The product of the tokens' predictive probabilities is an unbiased estimate,
over the whole tree and not just a subtree.
"""

from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np
from scipy import sparse

from ppl_topics.models.hyperparameters import TINY, Params
from ppl_topics.models.nested import NHDP, topic_of_node
from ppl_topics.runtime.batches import content_batch

_PIECE = 256  # tokens in one call, so that one compilation serves every length
_GROUP = 24  # a node is drawn in two stages, since a running sum over all of them is slow


def default_particles(model: NHDP) -> int:
    """A particle costs in proportion to the topics, so a small tree can afford more."""
    return 256 if model.topics <= 128 else 128


def too_scattered(log_weights: np.ndarray) -> np.ndarray:
    """Whether log-normal weights of this spread would leave their mean a relative error above 1.

    A few runs can look alike and all be too low, so the jackknife's error misses such cases.
    """
    return log_weights.var(-1, ddof=1) > np.log1p(log_weights.shape[-1])


def log_weights(
    key: jax.Array, model: NHDP, params: Params, counts: sparse.csr_array, runs: int, particles: int
) -> np.ndarray:
    """(documents, runs): the logarithm of each run's estimate."""
    word_node = np.maximum(params["topic_word"][topic_of_node(params)].T, TINY)
    tables = jax.device_put((np.maximum(model.shared_branches(params), TINY), word_node))
    seed, batch = np.asarray(jax.random.key_data(key)), content_batch(counts)
    result, empty = np.zeros((counts.shape[0], runs)), np.zeros((model.topics, particles), "f")
    for row, run in np.ndindex(result.shape):
        rng = np.random.default_rng([*seed, *batch.streams[row], run])
        words = rng.permutation(batch.words[batch.starts[row] :][: batch.lengths[row]])
        state = empty
        for piece, size in _pieces(words):
            uniforms = rng.random((_PIECE, 1 + 2 * particles), np.float32)
            state, gained = _filter(model, *tables, state, piece, size, uniforms)
            result[row, run] += float(gained)
    return result


def _pieces(words: np.ndarray) -> Iterator[tuple[np.ndarray, int]]:
    for start in range(0, len(words), _PIECE):
        piece = words[start : start + _PIECE]
        yield np.pad(piece, (0, _PIECE - len(piece))), len(piece)


@jax.jit
def _filter(
    model: NHDP,
    branches: jax.Array,
    word_node: jax.Array,
    counts: jax.Array,
    words: jax.Array,
    size: int,
    uniforms: jax.Array,
) -> tuple[jax.Array, jax.Array]:
    """Particles are resampled by how well they predict a token, and then give it a node."""
    particles = jnp.arange(counts.shape[1])

    def read(token: jax.Array, carry: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        counts, total = carry
        joint = model.expected_proportions(branches, counts) * word_node[words[token], :, None]
        groups = jnp.pad(joint, ((0, -len(joint) % _GROUP), (0, 0)))
        groups = groups.reshape(-1, _GROUP, len(particles))
        by_group = groups.sum(1)
        predicted = by_group.sum(0)
        evenly = (particles + uniforms[token, 0]) / len(particles)
        kept = _invert(predicted[:, None], evenly)
        for_group, for_node = uniforms[token, 1:].reshape(2, -1)
        group = _invert(by_group[:, kept], for_group)
        nodes = _GROUP * group + _invert(groups[group, :, kept].T, for_node)
        return counts[:, kept].at[nodes, particles].add(1), total + jnp.log(predicted.mean())

    return jax.lax.fori_loop(0, size, read, (counts, jnp.float32(0)))


def _invert(weights: jax.Array, uniforms: jax.Array) -> jax.Array:
    """A row for each column of weights, drawn in proportion to them."""
    running = weights.cumsum(0)
    return (running[:-1] <= uniforms * running[-1]).sum(0)
