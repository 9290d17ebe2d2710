"""New documents' expected proportions, with the globals fixed at their variational means."""

import jax
import numpy as np
from scipy import sparse

from ppl_topics.families.nhdp import factors
from ppl_topics.models.hyperparameters import TINY, Params
from ppl_topics.models.nested import NHDP, node_of_topic, topic_of_node
from ppl_topics.ops import subtrees
from ppl_topics.runtime.family import DOCUMENT_BLOCK


class Reader:
    """Under one value of the globals. Blocks have one size, so a row never depends on the rest."""

    def __init__(self, model: NHDP, params: Params) -> None:
        params = jax.device_get(params)
        self._model, self._nodes = model, node_of_topic(params)
        self._branches = np.maximum(model.shared_branches(params), TINY)
        by_node = params["topic_word"][topic_of_node(params)]
        self._shared = jax.device_put(factors.shared(model, by_node, np.log(self._branches)))

    def proportions(self, counts: sparse.csr_array, updates: int) -> np.ndarray:
        """Documents x topics: the program's mean, given each node's expected tokens.

        So a topic outside a document's subtree keeps the small share that the prior leaves it.
        """
        size = counts.shape[0]
        dense = np.pad(counts.astype(np.float32).toarray(), ((0, DOCUMENT_BLOCK - size), (0, 0)))
        tokens = np.asarray(_tokens(self._shared, dense, min(updates, 2**30)), float)
        return self._model.expected_proportions(self._branches, tokens.T)[self._nodes, :size].T


@jax.jit
def _tokens(shared: subtrees.Shared, counts: jax.Array, updates: int) -> jax.Array:
    found = subtrees.fit_subtrees(shared, counts, updates)
    return subtrees.by_node(shared.tree, found.nodes, found.mass)
