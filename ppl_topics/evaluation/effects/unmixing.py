"""Weighted sums of documents' proportions, without the pull of the model's prior.

A posterior pulls every document towards what the prior expects, so differences between documents
come out too small however many there are. But whatever the prior, a document's expected word
frequencies are its proportions times the topics, and that can be solved for the proportions.

Share each word among the topics as the corpus as a whole does. The words of topic j then give topic
k the mean share C[j, k], a confusion matrix, and the shares times C⁻¹ are scores whose mean over a
document's words is unbiased for its proportions. One document's estimate is noisy and may be
negative; means over many are what they are for. This is done under each draw of the topics.

Where words can hardly tell topics apart, C⁻¹ would only magnify noise. It is capped, and the
model's own draws of the proportions fill in the part that the cap leaves out.

A prior that does not suit the documents can also leave a little of each topic in the others, under
every draw alike. How much shows in the words that are most a topic's own. The change that taking it
out would make to an estimate is counted as one more standard error.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse, stats

from ppl_topics.corpus import Corpus
from ppl_topics.evaluation.intervals import interval_note
from ppl_topics.evaluation.topics.tables import listed, word_probabilities
from ppl_topics.families.registry import family_of
from ppl_topics.results.record import Record, array, chain_draws, chain_weights
from ppl_topics.runtime.family import normalised, thinned, thinned_positions

_LEAST_EIGENVALUE = 0.02  # of C, so that noise is magnified at most fiftyfold
_NEGLIGIBLE = 0.02  # of a topic's differences, left to the model
_MOST_ITS_OWN = 0.05  # of a topic's probability: its most exclusive words


class Sums(NamedTuple):
    rows: np.ndarray  # of the corpus
    weights: np.ndarray | sparse.csr_array  # (rows, sums)


class Reading(NamedTuple):
    draws: np.ndarray  # (chain, draw, sum, topic)
    documents: np.ndarray  # (rows, topic): each one's estimate, over all the draws


def word_scores(topics: np.ndarray, prevalence: np.ndarray) -> np.ndarray:
    """(word, topic). `topics @ scores` is the identity, unless the cap applies."""
    root = np.sqrt(normalised(prevalence.astype(float) + 1e-9))
    scaled = root[:, None] * (topics.astype(float) + 1e-30)
    shares = scaled / (root @ scaled)
    values, axes = np.linalg.eigh(shares @ scaled.T)  # C, scaled so that it is symmetric
    return shares.T @ ((axes / np.maximum(values, _LEAST_EIGENVALUE)) @ axes.T * root)


def mixing(topics: np.ndarray) -> np.ndarray:
    """(topic, topic): each as a mixture of purer topics, to first order."""
    topics = topics.astype(float) + 1e-30
    order = np.argsort(-topics / topics.sum(0), axis=1)
    ranked, own = np.take_along_axis(topics, order, 1), np.empty(topics.shape)
    np.put_along_axis(own, order, (1 + (_MOST_ITS_OWN - ranked.cumsum(1)) / ranked).clip(0, 1), 1)
    return normalised(topics @ own.T)


def feasible(values: np.ndarray, sums_to_one: bool) -> np.ndarray:
    """The nearest proportions. Unlike rescaling, this takes no more from a large topic."""
    if not sums_to_one:
        return values.clip(0, 1)
    excess = np.sort(values)[..., ::-1].cumsum(-1) - 1
    shift = (excess / np.arange(1, values.shape[-1] + 1)).max(-1, keepdims=True)
    return np.maximum(values - shift, 0)


class Reader:
    """Reads documents under at most `draws` of a fit's draws.

    Without `adjust`, and for a model whose units are not shares of the words, it gives the model's
    own posterior.
    """

    def __init__(self, record: Record, corpus: Corpus, draws: int, adjust: bool, seed: int) -> None:
        self.record, self.corpus, self._family = record, corpus, family_of(record.model)
        self.sums_to_one = self._family.topics.sums_to_one
        self.unmixes = adjust and self.sums_to_one
        prevalence = array(record, "posterior/prevalence")
        each = max(-(-draws // len(prevalence)), 2)
        self._chains = thinned(chain_draws(record), each)
        self._prevalence = prevalence[:, thinned_positions(prevalence.shape[1], each)]
        self.has_spread = self._prevalence.shape[1] > 1
        self._seed = record.settings["seed"] ^ seed % 2**31
        self._scores = np.zeros((len(record.vocabulary), record.model.topics))
        self._blurred = np.zeros(record.model.topics, bool)

    @property
    def legible(self) -> np.ndarray:
        """Which documents there is anything to estimate from."""
        return (self.corpus.lengths > 0) | (not self.unmixes)

    def read(self, wanted: Sequence[Sums]) -> list[Reading]:
        """One pass over the draws, and at most one over the documents, serves all of `wanted`."""
        chains, draws, topics = self._prevalence.shape
        found = [
            Reading(
                np.zeros((chains, draws, weights.shape[1], topics)), np.zeros((len(rows), topics))
            )
            for rows, weights in wanted
        ]
        if not self.unmixes:
            self._add_posterior(wanted, found, None)
            return found
        missed = self._add_unmixed(wanted, found)
        left = np.einsum("ck,cdkk->k", chain_weights(self.record), missed) / draws
        self._blurred = (left > _NEGLIGIBLE) & ~self._family.topics.unused(self.prevalence)
        if self._blurred.any():
            self._add_posterior(wanted, found, missed)
        if self.has_spread:
            self._add_doubt_of_purity(found)
        return found

    @property
    def prevalence(self) -> np.ndarray:
        return (chain_weights(self.record) * self._prevalence.mean(1)).sum(0)

    def _add_unmixed(self, wanted: Sequence[Sums], found: list[Reading]) -> np.ndarray:
        """Returns (chain, draw, topic, topic): the part of the proportions that the cap misses."""
        chains, draws, topics = self._prevalence.shape
        frequencies = [self._frequencies(rows) for rows, _ in wanted]
        totals = [sums.weights.T @ own for sums, own in zip(wanted, frequencies, strict=True)]
        missed = np.empty((chains, draws, topics, topics), np.float32)
        pooling, self._scores = chain_weights(self.record) / draws, np.zeros_like(self._scores)
        for chain, draw in np.ndindex(chains, draws):
            topic_word = np.asarray(self._chains[chain]["topic_word"][draw])
            scores = word_scores(topic_word, self._prevalence[chain, draw])
            missed[chain, draw] = np.eye(topics) - topic_word @ scores
            self._scores += pooling[chain] * scores
            for reading, total in zip(found, totals, strict=True):
                reading.draws[chain, draw] = total @ scores
        for reading, own in zip(found, frequencies, strict=True):
            reading.documents[:] = own @ self._scores
        return missed

    def _add_posterior(
        self, wanted: Sequence[Sums], found: list[Reading], part: np.ndarray | None
    ) -> None:
        union = np.unique(np.concatenate([rows for rows, _ in wanted]))
        places = [np.searchsorted(union, rows) for rows, _ in wanted]
        pooling = chain_weights(self.record)
        blocks = self._family.document_draws(self._chains, self.corpus.take(union), self._seed)
        for block, draws in blocks:
            draws = draws if part is None else draws @ part
            means = np.einsum("ck,cnk->nk", pooling, draws.mean(1))
            for sums, reading, place in zip(wanted, found, places, strict=True):
                own = slice(*np.searchsorted(place, [block.start, block.stop]))
                inside, weights = place[own] - block.start, sums.weights[own]
                dense = weights.toarray() if isinstance(weights, sparse.csr_array) else weights
                reading.draws[:] += dense.T @ draws[:, :, inside]
                reading.documents[own] += means[inside]

    def _add_doubt_of_purity(self, found: list[Reading]) -> None:
        """As normal scores that add up to nothing in each chain, so that no estimate moves."""
        chains, draws, topics = self._prevalence.shape
        change = mixing(word_probabilities(self.record).to_numpy()) - np.eye(topics)
        scores = stats.zscore(stats.norm.ppf(np.arange(0.5, draws) / draws))
        scores = np.random.default_rng(self._seed).permuted(np.tile(scores, (chains, 1)), axis=1)
        for reading in found:
            gaps = reading.draws.mean(1, keepdims=True) @ change
            reading.draws[:] += scores[..., None, None] * gaps

    def _frequencies(self, rows: np.ndarray) -> sparse.csr_array:
        lengths = np.maximum(self.corpus.lengths[rows], 1)
        return sparse.csr_array(sparse.diags_array(1 / lengths) @ self.corpus.counts[rows])

    def word_variances(self, rows: np.ndarray) -> np.ndarray:
        """(rows, topic), after `read`: the noise that a document's few words give its estimate.

        A lone word shows no spread, so its whole square counts, which is a little too much.
        """
        frequencies, lengths = self._frequencies(rows), self.corpus.lengths[rows]
        scale = 1 / np.maximum(lengths - 1, 1)
        if self.record.model.settings().get("bursty"):  # a repeat is then no new evidence
            scale = scale * lengths * frequencies.power(2).sum(1)
        centres = (lengths > 1)[:, None] * (frequencies @ self._scores)
        return scale[:, None] * np.maximum(frequencies @ self._scores**2 - centres**2, 0)

    def notes(self, has_intervals: bool) -> Iterator[str]:
        """After `read`: what is approximate."""
        if not self.sums_to_one:
            yield "A proportion here is the chance that a unit is on: they do not sum to 1."
        elif not self.unmixes:
            yield "The model pulls documents towards the common mean: differences are too small."
        elif blurred := np.flatnonzero(self._blurred).tolist():
            yield (
                f"Words can hardly tell {listed(blurred)} from other topics. For them the model's "
                "pull towards the common mean is only partly undone: differences may be too small."
            )
        else:
            yield "The model's pull of each document towards the common mean is undone."
        if empty := int((~self.legible).sum()):
            yield f"{empty:,} documents have no word that the fit knows, and so carry no weight."
        if self.record.point_estimate and has_intervals:
            yield "The fit is a point estimate, so the intervals leave out its own uncertainty."
        elif note := interval_note(self.record):
            yield note
