"""LDA and the Poisson factor models behind the interface that every model shares."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np
import pandas as pd
from scipy.special import logsumexp

from ppl_topics.corpus import Corpus
from ppl_topics.errors import InputError, one_of
from ppl_topics.inference import gate_pools, whole_documents
from ppl_topics.inference.ais import summarise
from ppl_topics.inference.bcdf import BcdfMethod
from ppl_topics.inference.document_draws import proportion_draws
from ppl_topics.inference.effort import Effort, spread_draws
from ppl_topics.inference.family import SWEEPS_PER_DRAW, Family
from ppl_topics.inference.gibbs import GibbsMethod
from ppl_topics.inference.method import Method, check_method
from ppl_topics.inference.new_documents import infer
from ppl_topics.inference.topic_sgnht import SgnhtMethod
from ppl_topics.models.hyperparameters import Params

METHODS = {method.name: method for method in (GibbsMethod, SgnhtMethod, BcdfMethod)}
_DRAWS = 32
_ENOUGH_DRAWS = 8  # to measure the error by how they differ
_DOUBTFUL_ERROR = 2.0  # nats: one run then holds about nine tenths of the weight


class FactorFamily(Family):
    def method(self, name: str | None) -> type[Method]:
        name = one_of("method", self.model.gates.methods[0] if name is None else name, METHODS)
        check_method(self.model, name)
        return METHODS[name]

    def working_bytes(
        self, method: Any, shape: tuple[int, int], draw: int, chains: int
    ) -> dict[str, int]:
        layers = self.model.gates.layers or (self.model.topics,)
        grams = 4 * sum(size * (above + 1) ** 2 for size, above in itertools.pairwise(layers))
        rows = 4 * method.documents_per_step(shape[0]) * sum(layers)
        # The multiples count the copies alive at once: per chain, and as one step's temporaries.
        return {
            "use fewer topics, smaller layers or a smaller vocabulary": (draw + grams)
            * (4 * chains + 4),
            'use fewer topics or chains, or method="sgnht"': rows * (3 * chains + 5),
        }

    def profiles(self, means: Params) -> np.ndarray:
        return means["topic_word"]

    def topic_words(self, means: Params) -> tuple[np.ndarray, np.ndarray]:
        return means["topic_word"], means["topic_word"]

    def describe(self, prevalence: np.ndarray) -> dict[str, np.ndarray]:
        return {"prevalence": _normalised(prevalence)}

    def transform(
        self, chains: Sequence[Params], weights: np.ndarray, corpus: Corpus, seed: int, sweeps: int
    ) -> np.ndarray:
        result = np.empty((len(corpus), self.model.topics))
        blocks = infer(
            self.model, chains, corpus.counts, seed=seed, sweeps=sweeps, with_words=False
        )
        for block in blocks:
            result[block.rows] = _normalised(
                (weights[:, None] * _normalised(block.intensity)).sum(0)
            )
        return result

    def document_draws(
        self,
        chains: Sequence[Params],
        corpus: Corpus,
        seed: int,
        sweeps_per_draw: int = SWEEPS_PER_DRAW,
    ) -> Iterator[tuple[slice, np.ndarray]]:
        return proportion_draws(self.model, chains, corpus.counts, seed, sweeps_per_draw)

    def word_rates(
        self, chains: Sequence[Params], corpus: Corpus, seed: int, sweeps: int
    ) -> Iterator[tuple[slice, np.ndarray]]:
        blocks = infer(self.model, chains, corpus.counts, seed=seed, sweeps=sweeps, with_words=True)
        return ((block.rows, block.word_rates) for block in blocks)

    def _draws(self, chains: Sequence[Params], effort: Effort) -> tuple[list[Params], int]:
        """The draws to use, and the runs to make on each."""
        if effort.annealing != "auto":
            raise InputError("annealing is a choice for the Replicated Softmax only: leave it out.")
        runs = effort.runs or whole_documents.default_runs(self.model)
        draws = spread_draws(chains, effort.draws or min(runs, _DRAWS))
        return draws, -(-runs // len(draws))

    def log_likelihood(
        self,
        key: jax.Array,
        chains: Sequence[Params],
        corpus: Corpus,
        train: Corpus,
        effort: Effort,
    ) -> pd.DataFrame:
        draws, repeats = self._draws(chains, effort)
        pools = gate_pools.for_draws(key, self.model, draws, effort.steps)
        weights = whole_documents.log_weights(
            key, self.model, draws, pools, corpus.counts, repeats=repeats, effort=effort.steps
        )
        if len(draws) >= _ENOUGH_DRAWS:
            weights = logsumexp(weights, axis=2) - np.log(repeats)
        log_prob, error, _ = summarise(weights.reshape(len(corpus), -1))
        flagged = (error > _DOUBTFUL_ERROR) | gate_pools.table(pools)["flagged"].any()
        return pd.DataFrame({"log_prob": log_prob, "std_error": error, "flagged": flagged})

    def log_normaliser(
        self, key: jax.Array, chains: Sequence[Params], lengths: Any, train: Corpus, effort: Effort
    ) -> pd.DataFrame:
        if self.model.gates.normalised:
            raise InputError(
                "Only the Replicated Softmax and DPFA's RBM prior have a normaliser to estimate: "
                "for this model, use log_likelihood."
            )
        if lengths is not None or effort.runs is not None:
            raise InputError("The RBM prior's normaliser takes no lengths or runs: leave them out.")
        draws = self._draws(chains, effort)[0]
        return gate_pools.table(gate_pools.for_draws(key, self.model, draws, effort.steps))


def _normalised(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum(-1, keepdims=True)
