"""The first tree, by hierarchical k-means: each node's documents are shared among its children."""

import warnings

import numpy as np
from scipy import sparse

from ppl_topics.ops.trees import Tree

_ITERATIONS = 30
_FIRST_STARTS, _LATER_STARTS = 32, 4  # nothing later undoes a poor first level


def memberships(rng: np.random.Generator, tree: Tree, counts: sparse.csr_array) -> sparse.csr_array:
    """(nodes, documents): 1 where a document's path passes through the node."""
    points, clusters = _points(counts), np.zeros(counts.shape[0], int)
    paths: list[np.ndarray] = []
    for level, width in zip(tree.levels, tree.branching, strict=True):
        children, starts = width * clusters, _LATER_STARTS if paths else _FIRST_STARTS
        for parent in np.unique(clusters):
            rows = np.flatnonzero(clusters == parent)
            children[rows] += _k_means(rng, points[rows], width, starts)
        clusters = children
        paths.append(level.start + clusters)
    documents = np.tile(np.arange(len(clusters)), len(paths))
    entries = np.ones(len(documents)), (np.concatenate(paths), documents)
    return sparse.csr_array(entries, shape=(tree.size, len(clusters)))


def _points(counts: sparse.csr_array) -> sparse.csr_array:
    """Unit vectors in which rare words, and a word's first use, count for more."""
    from sklearn.feature_extraction.text import TfidfTransformer  # slow to import

    return sparse.csr_array(TfidfTransformer(sublinear_tf=True).fit_transform(counts))


def _k_means(
    rng: np.random.Generator, points: sparse.csr_array, clusters: int, starts: int
) -> np.ndarray:
    """From random partitions: centres that start at single sparse documents tend to keep them."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    if points.shape[0] <= clusters:
        return np.arange(points.shape[0])

    def centres(points: sparse.csr_array, clusters: int, random_state: object) -> np.ndarray:
        members = rng.permutation(points.shape[0]) % clusters == np.arange(clusters)[:, None]
        return (members / members.sum(1, keepdims=True)) @ points

    k_means = KMeans(clusters, init=centres, n_init=starts, max_iter=_ITERATIONS, random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # of too few distinct documents
        return k_means.fit_predict(points)
