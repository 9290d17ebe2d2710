"""New documents from LDA and the Poisson models.

Given its gates h, a document's proportions are Dirichlet(r h) whatever its length. The length
depends on the gates through R = Σ_k r_k h_k alone, so gates given a length are resampled from a
pool of draws from their prior. In a bursty Poisson model the length also bears on the weight of the
document's urn, so each member of the pool comes with one.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy import sparse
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
_OWN_POOL = 512  # with covariates, each document must weigh the members for itself


class FactorSimulator(Simulator):
    @property
    def affordable_draws(self) -> int:
        return 32 if self.model.gates.normalised else 8

    @property
    def approximation(self) -> str:
        what = ["gates"] * bool(self.model.gates.layers) + ["burstiness"] * self._resamples_urns
        if not what:
            return ""
        size = _OWN_POOL if self._has_covariates else gate_pools.SIZE
        source = "draws from" if self.model.gates.normalised else "annealed runs to"
        subject = " and ".join(what).capitalize() + (" are" if what[0] == "gates" else " is")
        return f"{subject} resampled from {size:,} {source} the prior."

    @property
    def _has_covariates(self) -> bool:
        return self.model.examples is not None

    @property
    def _resamples_urns(self) -> bool:
        return bool(self.model.repeats) and not self.model.conditions_on_length

    def replicas(
        self, rng: np.random.Generator, params: Params, corpus: Corpus, count: int
    ) -> Iterator[Replica]:
        shapes, (gates, log_weights) = self._shapes(rng, params, corpus), self._pool(rng, params)
        running, size = np.cumsum(params["topic_word"], axis=1, dtype=float), (count, len(corpus))
        members, urns = np.zeros(size, int), np.exp(-self._burstiness(rng, params, size))
        if len(gates) > 1:
            groups, totals = self._groups(corpus), shapes @ gates.T
            for length, rows in groups:
                own = totals[rows[0] if self._has_covariates else 0]
                suits, weights = self._suitability(rng, params, own, length)
                members[:, rows] = choose(rng, log_weights + suits, (count, len(rows)))
                urns[:, rows] = weights[members[:, rows]]
        for chosen, urn in zip(members, urns, strict=True):
            proportions = softmax(log_gamma(rng, shapes * gates[chosen]), axis=1)
            draw_words, lengths = partial(mixed_counts, rng, proportions, running), None
            if self.model.repeats:
                counts = _repeated(rng, draw_words, urn, corpus.lengths)
            else:
                counts = draw_words(corpus.lengths)
            if not self.model.conditions_on_length:
                anew = gates[choose(rng, log_weights, len(corpus))]
                lengths = self._lengths(rng, params, (shapes * anew).sum(1))
            yield Replica(counts, lengths)

    def _shapes(self, rng: np.random.Generator, params: Params, corpus: Corpus) -> np.ndarray:
        """A row for each document, or one for all if the model has no covariates."""
        if (covariates := self.model.known_covariates(corpus)) is not None:
            unknown = np.isnan(covariates[:, 0])
            covariates[unknown] = rng.choice(self.model.examples, unknown.sum())
        params = self.model.for_documents(corpus, params)
        shapes = np.asarray(self.model.document_shapes(params, covariates), float)
        return np.maximum(np.atleast_2d(shapes), TINY)

    def _groups(self, corpus: Corpus) -> Iterator[tuple[int, np.ndarray]]:
        """The documents that the model cannot tell apart, and their length."""
        if self._has_covariates:
            return zip(corpus.lengths, np.arange(len(corpus))[:, None], strict=True)
        return positions_by_value(corpus.lengths)

    def _pool(self, rng: np.random.Generator, params: Params) -> tuple[np.ndarray, np.ndarray]:
        """Each member's gates, and the members' log weights."""
        size = _OWN_POOL if self._has_covariates else gate_pools.SIZE
        if not self.model.gates.layers:
            size = size if self._resamples_urns else 1
            return np.ones((size, self.model.topics)), np.zeros(size)
        effort = _ROUGH_ANNEALING if self.rough else 1.0
        (pool,) = gate_pools.for_draws(new_key(rng), self.model, [params], effort)
        gates = np.asarray(pool.units[0])[:size]
        # With every gate closed a document is all but sure to be empty, yet needs proportions.
        gates = np.where(gates.any(1, keepdims=True), gates, TINY)
        return gates, np.asarray(pool.log_weights, float)[:size]

    def _suitability(
        self, rng: np.random.Generator, params: Params, totals: np.ndarray, length: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each member: log p(length), less what is common to them, and the urn's weight."""
        if not self.model.repeats:
            return _log_length_factor(self.model.scale_prior(params), totals, length), totals
        burstiness = self._burstiness(rng, params, totals.shape)
        rate = np.logaddexp(0, burstiness)  # w, which is -log(1 - ρ)
        weight = np.maximum(self._expected_mentions(rng, params, totals) / rate, TINY)
        common = gammaln(weight + length) - gammaln(weight)
        return common + length * (burstiness - rate) - weight * rate, weight

    def _burstiness(self, rng: np.random.Generator, params: Params, size: tuple) -> np.ndarray:
        if not self.model.repeats:
            return np.zeros(size)
        drawn = rng.normal(params["burstiness_mean"], params["burstiness_precision"] ** -0.5, size)
        return np.clip(drawn, -_LOG_LONGEST, _LOG_LONGEST)

    def _expected_mentions(
        self, rng: np.random.Generator, params: Params, totals: np.ndarray
    ) -> np.ndarray:
        """Σ_k θ_k h_k, which is the expected length unless the model is bursty."""
        scale = self.model.scale_prior(params)
        if isinstance(scale, tuple):
            log_odds = np.subtract(*log_gamma(rng, np.multiply.outer(scale, np.ones(len(totals)))))
        else:
            log_odds = np.log(scale / (1 - scale))
        return np.exp(np.minimum(log_gamma(rng, totals) + log_odds, _LOG_LONGEST))

    def _lengths(self, rng: np.random.Generator, params: Params, totals: np.ndarray) -> np.ndarray:
        mean = self._expected_mentions(rng, params, totals)
        if self.model.repeats:
            burstiness = self._burstiness(rng, params, totals.shape)
            log_mean = log_gamma(rng, mean / np.logaddexp(0, burstiness)) + burstiness
            mean = np.exp(np.minimum(log_mean, _LOG_LONGEST))
        return rng.poisson(mean)


def _repeated(
    rng: np.random.Generator,
    draw_words: Callable[[np.ndarray], sparse.csr_array],
    urns: np.ndarray,
    lengths: np.ndarray,
) -> sparse.csr_array:
    """Pólya's urn: a token is a first mention, or else a copy of any earlier token."""
    documents = np.repeat(np.arange(len(lengths)), lengths)
    tokens = np.arange(len(documents))
    earlier = tokens - (lengths.cumsum() - lengths)[documents]
    back = np.floor(rng.random(len(tokens)) * (urns[documents] + earlier)) + 1
    source = tokens - np.where(back <= earlier, back, 0).astype(int)
    while (source != source[source]).any():
        source = source[source]
    first, copies = np.unique(source, return_counts=True)
    mentions = draw_words(np.bincount(documents[first], minlength=len(lengths)))
    words = np.repeat(mentions.indices, mentions.data)
    words = words[np.lexsort((rng.random(len(first)), documents[first]))]
    entries = copies.astype(np.int32), (documents[first], words)
    return sparse.coo_array(entries, mentions.shape).tocsr()


def _log_length_factor(scale: Hyperparameter, totals: np.ndarray, length: int) -> np.ndarray:
    """log p(length | R), less what is free of R: negative binomial, or beta-negative binomial."""
    common = gammaln(totals + length) - gammaln(totals)
    if isinstance(scale, tuple):
        return common + gammaln(scale[1] + totals) - gammaln(sum(scale) + totals + length)
    return common + totals * np.log1p(-scale)
