"""nHDP's local step, in both versions."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ppl_topics import ops
from ppl_topics.ops import subtrees
from ppl_topics.ops.trees import ROOT, Tree

TREE, WORDS = Tree((3, 3, 2)), 40
LENGTHS = [0, 1, 5, 30, 200, 3000]


def problem(seed, prior=(1, 2 / 3, 4 / 3), smoothing=0.05):
    rng = np.random.default_rng(seed)
    topics = rng.dirichlet(np.full(WORDS, smoothing), TREE.size)
    log_branches = np.log(TREE.among_siblings(rng.uniform(0.1, 1, TREE.size)))
    words = rng.dirichlet(np.ones(TREE.size), len(LENGTHS)) @ topics
    shared = subtrees.Shared(TREE, topics, log_branches, np.array(prior, float))
    return shared, rng.multinomial(LENGTHS, words)


@jax.jit
def fitted(shared, counts, updates):
    found = subtrees.fit_subtrees(shared, counts, updates)
    return found, subtrees.bounds(shared, found), subtrees.word_counts(shared, found)


def bounds_by_update(shared, counts):
    return np.array([fitted(shared, counts, updates)[1] for updates in range(12)])


def test_local_updates_raise_the_bound(backend):
    bounds = bounds_by_update(*problem(0))
    assert (np.diff(bounds, axis=0) >= -1e-3).all()
    assert (bounds[-1, 3:] > bounds[0, 3:] + 0.1).all()


positive = st.floats(0.01, 50)


@pytest.mark.parametrize("version", ["tuned", "jax"])
@given(st.integers(0, 999), st.tuples(positive, positive, positive), st.floats(0.01, 2))
def test_local_updates_never_lower_the_bound(version, seed, prior, smoothing):
    shared, counts = problem(seed, prior, smoothing)
    with ops.use_backend(version):
        bounds, word_counts = bounds_by_update(shared, counts), fitted(shared, counts, 25)[2]
    rounding = 2e-3 + 2e-6 * np.abs(bounds[0])
    assert (np.diff(bounds, axis=0) >= -rounding).all()
    np.testing.assert_allclose(word_counts.sum(0), counts.sum(0), rtol=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_the_lazy_kernel_finds_what_trying_every_node_does(seed):
    with ops.use_backend("jax"):
        expected = fitted(*problem(seed), 5)
    found = fitted(*problem(seed), 5)
    np.testing.assert_array_equal(found[0].nodes, expected[0].nodes)
    for ours, theirs in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=2e-3, atol=1e-3)


def test_a_subtree_grows_from_the_root_up_to_its_limit(backend):
    shared, counts = problem(1, prior=(30, 1, 3))
    own_word = np.eye(TREE.size, WORDS)
    counts[-1] = 10 * own_word.sum(0)
    nodes = np.asarray(fitted(shared._replace(word_weights=own_word), counts, 25)[0].nodes)
    sizes = (nodes != subtrees.UNUSED).sum(1)
    assert (sizes[0], sizes[-1]) == (0, subtrees.MOST_NODES)
    for row, size in zip(nodes, sizes, strict=True):
        assert len(set(row[:size])) == size
        assert all(TREE.parents[node] in [ROOT, *row[:i]] for i, node in enumerate(row[:size]))
