"""New documents from nHDP, drawn exactly as its program says."""

from collections.abc import Iterator

import numpy as np
from scipy.special import softmax

from ppl_topics.corpus import Corpus
from ppl_topics.models.hyperparameters import TINY, Params
from ppl_topics.models.nested import node_of_topic
from ppl_topics.runtime.simulation import Replica, Simulator, log_gamma, mixed_counts


class NestedSimulator(Simulator):
    @property
    def affordable_draws(self) -> int:
        return 32

    @property
    def approximation(self) -> str:
        return ""

    def replicas(
        self, rng: np.random.Generator, params: Params, corpus: Corpus, count: int
    ) -> Iterator[Replica]:
        running = np.cumsum(params["topic_word"], axis=1, dtype=float)
        for _ in range(count):
            proportions = self.proportions(rng, params, len(corpus))
            yield Replica(mixed_counts(rng, proportions, running, corpus.lengths), None)

    def proportions(self, rng: np.random.Generator, params: Params, documents: int) -> np.ndarray:
        model, tree = self.model, self.model.tree
        shapes = np.maximum(model.document_concentration * model.shared_branches(params), TINY)
        weights = log_gamma(rng, np.outer(shapes, np.ones(documents)))
        branches = tree.joined([softmax(level, axis=1) for level in tree.siblings(weights)])
        stops = rng.beta(model.stop[0], model.stop[1], (tree.inner, documents))
        return tree.walk(branches, stops)[node_of_topic(params)].T
