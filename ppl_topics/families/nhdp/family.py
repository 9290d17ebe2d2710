"""nHDP behind the interface that every model shares."""

import math
from collections.abc import Callable
from typing import Any, ClassVar

import jax
import numpy as np
import pandas as pd

from ppl_topics.corpus import AnyCorpus, Corpus
from ppl_topics.errors import InputError, whole_number
from ppl_topics.families.nhdp import likelihood
from ppl_topics.families.nhdp.methods.svb import SvbMethod
from ppl_topics.families.nhdp.new_documents import Reader
from ppl_topics.families.nhdp.simulation import NestedSimulator
from ppl_topics.models import nhdp
from ppl_topics.models.hyperparameters import Params
from ppl_topics.models.nested import NHDP, node_of_topic, topic_of_node
from ppl_topics.models.recognition import read_model
from ppl_topics.ops.trees import ROOT
from ppl_topics.runtime.effort import Effort, spread_draws
from ppl_topics.runtime.family import (
    SWEEPS,
    SWEEPS_PER_DRAW,
    Blocks,
    Chains,
    Constructor,
    Family,
    normalised,
    row_blocks,
)
from ppl_topics.runtime.simulation import Simulator
from ppl_topics.samplers.ais import summarise

_RUNS = 8


class NestedFamily(Family):
    """A chain has one draw: the means of its variational factors."""

    program = NHDP
    constructors = (Constructor(nhdp, "Nested hierarchical Dirichlet process", "branching"),)
    methods: ClassVar = {SvbMethod.name: SvbMethod}

    def stock_model(self, corpus: AnyCorpus, check: Callable[[Any], object]) -> Any:
        """The class itself needs no trace, but a subclass may have altered the program."""
        if type(self.model) is NHDP:
            return self.model
        check(self.model)
        return read_model(self.model, corpus)

    def simulator(self, rough: bool = False) -> Simulator:
        return NestedSimulator(self.model, rough)

    def working_bytes(
        self, method: Any, shape: tuple[int, int], draw: int, chains: int
    ) -> dict[str, int]:
        rows = 4 * method.documents_per_step(shape[0]) * (shape[1] + self.model.topics)
        pairs = 4 * self.model.topics * max(self.model.branching)
        return {
            "use a smaller tree or vocabulary": draw * (4 * chains + 8) + 4 * pairs,
            "lower batch_size": 3 * rows,
        }

    def parents(self, params: Params) -> np.ndarray:
        above = self.model.tree.parents[node_of_topic(params)]
        return np.where(above == ROOT, ROOT, topic_of_node(params)[above])

    def _proportions(self, chains: Chains, corpus: Corpus, sweeps: int) -> Blocks:
        """Blocks of (chain, document, topic). `sweeps` is the most updates of a document."""
        updates = whole_number("sweeps", sweeps)
        readers = [Reader(self.model, params) for params in spread_draws(chains, len(chains))]
        for rows in row_blocks(len(corpus)):
            yield rows, np.stack([x.proportions(corpus.counts[rows], updates) for x in readers])

    def transform(
        self, chains: Chains, weights: np.ndarray, corpus: Corpus, seed: int, sweeps: int
    ) -> np.ndarray:
        result = np.empty((len(corpus), self.model.topics))
        for rows, block in self._proportions(chains, corpus, sweeps):
            result[rows] = np.einsum("ck,cnk->nk", weights, block)
        return normalised(result)

    def document_draws(
        self, chains: Chains, corpus: Corpus, seed: int, sweeps_per_draw: int = SWEEPS_PER_DRAW
    ) -> Blocks:
        """The one draw stands for the estimate, so it is the mean that `transform` gives."""
        blocks = self._proportions(chains, corpus, SWEEPS)
        return ((rows, block[:, None].astype(np.float32)) for rows, block in blocks)

    def word_rates(self, chains: Chains, corpus: Corpus, seed: int, sweeps: int) -> Blocks:
        topics = np.stack([chain["topic_word"][-1] for chain in chains], dtype=float)
        blocks = self._proportions(chains, corpus, sweeps)
        return ((rows, (block @ topics).sum(0)) for rows, block in blocks)

    def log_likelihood(
        self, key: jax.Array, chains: Chains, corpus: Corpus, train: Corpus, effort: Effort
    ) -> pd.DataFrame:
        """Chains are averaged within a run, so the error is the filter's alone."""
        if effort.annealing != "auto":
            raise InputError("annealing is a choice for the Replicated Softmax only: leave it out.")
        draws = spread_draws(chains, effort.draws or len(chains))
        particles = math.ceil(effort.steps * likelihood.default_particles(self.model))
        work = effort.runs or _RUNS, particles
        by_chain = [
            likelihood.log_weights(jax.random.fold_in(key, i), self.model, x, corpus.counts, *work)
            for i, x in enumerate(draws)
        ]
        weights = np.logaddexp.reduce(by_chain) - np.log(len(draws))
        (log_prob, error, _), flagged = summarise(weights), likelihood.too_scattered(weights)
        return pd.DataFrame({"log_prob": log_prob, "std_error": error, "flagged": flagged})
