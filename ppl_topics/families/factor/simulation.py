"""New documents from LDA and the Poisson models.

Given its gates h, a document's proportions are Dirichlet(r h) whatever its length. The length
depends on the gates through R = Σ_k r_k h_k alone, so gates given a length are resampled from a
pool of draws from their prior.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import gammaln, softmax

from ppl_topics.corpus import Corpus
from ppl_topics.families.factor import gate_pools
from ppl_topics.models.hyperparameters import TINY, Hyperparameter, Params
from ppl_topics.runtime.simulation import (
    Replica,
    Simulator,
    choose,
    log_gamma,
    mixed_counts,
    new_key,
    positions_by_value,
)

_LOG_LONGEST = np.log(1e15)  # NumPy draws no Poisson variable much beyond this
_ROUGH_ANNEALING = 0.1


class FactorSimulator(Simulator):
    @property
    def affordable_draws(self) -> int:
        return 32 if self.model.gates.normalised else 8

    @property
    def approximation(self) -> str:
        if not self.model.gates.layers:
            return ""
        source = "draws from" if self.model.gates.normalised else "annealed runs to"
        return f"Gates are resampled from {gate_pools.SIZE:,} {source} their prior."

    def replicas(
        self, rng: np.random.Generator, params: Params, corpus: Corpus, count: int
    ) -> Iterator[Replica]:
        shapes, log_weights = self._pool(rng, params)
        totals, running = shapes.sum(1), np.cumsum(params["topic_word"], axis=1, dtype=float)
        members = np.zeros((count, len(corpus)), int)
        if len(shapes) > 1:
            for length, rows in positions_by_value(corpus.lengths):
                suits = log_weights + _log_length_factor(self.model.scale, totals, length)
                members[:, rows] = choose(rng, suits, (count, len(rows)))
        for chosen in members:
            proportions = softmax(log_gamma(rng, shapes[chosen]), axis=1)
            counts, lengths = mixed_counts(rng, proportions, running, corpus.lengths), None
            if not self.model.conditions_on_length:
                lengths = self._lengths(rng, totals[choose(rng, log_weights, len(corpus))])
            yield Replica(counts, lengths)

    def _pool(self, rng: np.random.Generator, params: Params) -> tuple[np.ndarray, np.ndarray]:
        """r h for each member of the pool, and the members' log weights."""
        shape = np.maximum(np.asarray(self.model.topic_shape(params), float), TINY)
        if not self.model.gates.layers:
            return shape[None], np.zeros(1)
        effort = _ROUGH_ANNEALING if self.rough else 1.0
        (pool,) = gate_pools.for_draws(new_key(rng), self.model, [params], effort)
        gates = np.asarray(pool.units[0])
        # With every gate closed a document is all but sure to be empty, yet needs proportions.
        shapes = np.where(gates.any(1, keepdims=True), gates * shape, TINY * shape)
        return shapes, np.asarray(pool.log_weights, float)

    def _lengths(self, rng: np.random.Generator, totals: np.ndarray) -> np.ndarray:
        scale = self.model.scale
        if isinstance(scale, tuple):
            log_odds = np.subtract(*log_gamma(rng, np.multiply.outer(scale, np.ones(len(totals)))))
        else:
            log_odds = np.log(scale / (1 - scale))
        return rng.poisson(np.exp(np.minimum(log_gamma(rng, totals) + log_odds, _LOG_LONGEST)))


def _log_length_factor(scale: Hyperparameter, totals: np.ndarray, length: int) -> np.ndarray:
    """log p(length | R), less what is free of R: negative binomial, or beta-negative binomial."""
    common = gammaln(totals + length) - gammaln(totals)
    if isinstance(scale, tuple):
        return common + gammaln(scale[1] + totals) - gammaln(sum(scale) + totals + length)
    return common + totals * np.log1p(-scale)
