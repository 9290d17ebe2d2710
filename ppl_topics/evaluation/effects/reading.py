"""Reads documents' proportions under a fit, with the error that comes from its topics.

The words' scores (`unmixing.py`) are averaged over the half-samples. Those are fitted without the
covariates, so the scores that measure an effect have not leaned towards it. They have seen half the
data, so their scale is set by the whole fit's topics. A fit without half-samples uses its draws.
Where the scores are capped, the model's own posterior fills in.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ppl_topics.corpus import Corpus
from ppl_topics.evaluation.effects.sampling import (
    MANY,
    POPULATION,
    IntervalOptions,
    Matrix,
    dense,
    scaled,
)
from ppl_topics.evaluation.effects.unmixing import calibration, mixing, word_scores
from ppl_topics.evaluation.effects.word_noise import WordNoise
from ppl_topics.evaluation.intervals import interval_note
from ppl_topics.evaluation.topics.tables import listed, word_probabilities
from ppl_topics.families.registry import family_of
from ppl_topics.results.halves import read_halves
from ppl_topics.results.record import Record, array, chain_draws, chain_weights
from ppl_topics.runtime.family import thinned, thinned_positions

_NEGLIGIBLE = 0.02  # of a topic's differences, left to the model
_MOST_TOPIC_DRAWS = 12_800  # draws x topics, since a draw's work grows as the topics' square


class Error(NamedTuple):
    """An independent part of an estimate's error."""

    deviations: np.ndarray  # (any number, ...), whose squares add up to its variance
    degrees: float

    @classmethod
    def of_draws(cls, values: np.ndarray, degrees: float, scale: float = 1) -> "Error":
        return cls((values - values.mean(0)) * np.sqrt(scale / (len(values) - 1)), degrees)


class Sums(NamedTuple):
    rows: np.ndarray  # of the corpus
    weights: Matrix  # (rows, sums)


class Reading(NamedTuple):
    documents: np.ndarray  # (rows, topic): each one's estimate
    errors: list[Error]  # of the (sum, topic), from the doubt about the topics


class _Unmixing(NamedTuple):
    topics: np.ndarray  # (topic, word)
    scores: np.ndarray  # (word, topic), for the topics as they were fitted
    purer: np.ndarray  # (topic, topic), from those proportions to the purer topics'
    missed: np.ndarray  # (topic, topic): the part of the proportions that the cap leaves out


class Reader:
    """Without `adjust`, or if the model's units are not shares, it gives the model's posterior."""

    def __init__(
        self, record: Record, corpus: Corpus, options: IntervalOptions, adjust: bool = True
    ) -> None:
        self.record, self.corpus, self._family = record, corpus, family_of(record.model)
        self.sums_to_one = self._family.topics.sums_to_one
        self.unmixes = adjust and self.sums_to_one
        self._halves = read_halves(record) if self.unmixes else None
        self._population = options.scope == POPULATION
        prevalence = array(record, "posterior/prevalence")
        draws = min(options.draws, _MOST_TOPIC_DRAWS // prevalence.shape[2])
        self._each = max(-(-draws // len(prevalence)), 2)
        self._prevalence = prevalence[:, thinned_positions(prevalence.shape[1], self._each)]
        self.has_spread = self._prevalence.shape[1] > 1
        self._seed = record.settings["seed"] ^ options.seed % 2**31

    @property
    def legible(self) -> np.ndarray:
        """Which documents there is anything to estimate from."""
        return (self.corpus.lengths > 0) | (not self.unmixes)

    @property
    def unused(self) -> np.ndarray:
        prevalence = (chain_weights(self.record) * self._prevalence.mean(1)).sum(0)
        return self._family.topics.unused(prevalence)

    @property
    def is_partial(self) -> bool:
        """Whether some of the model's pull towards the common mean is left in the estimates."""
        return not self.unmixes or bool(self._blurred)

    @cached_property
    def scores(self) -> np.ndarray:
        """(word, topic). A document's estimate is their mean over its words."""
        if not self.unmixes:
            return np.zeros((len(self.record.vocabulary), self.record.model.topics))
        return self._unmixing.scores @ self._unmixing.purer

    def frequencies(self, rows: np.ndarray) -> sparse.csr_array:
        counts = sparse.csr_array(self.corpus.counts[rows])
        return scaled(counts, 1 / np.maximum(self.corpus.lengths[rows], 1))

    def noise(self, rows: np.ndarray) -> WordNoise:
        topics = self._unmixing.topics if self.unmixes else self.scores.T
        return WordNoise(sparse.csr_array(self.corpus.counts[rows]), self.scores, topics)

    def proportions(self, rows: np.ndarray) -> np.ndarray:
        """(rows, topic)."""
        (filled,) = self._posterior([Sums(rows, np.zeros((len(rows), 0)))])
        return filled.documents + self.frequencies(rows) @ self.scores

    def read(self, wanted: Sequence[Sums]) -> list[Reading]:
        """One pass over the topics, and at most one over the documents, serves all of `wanted`."""
        frequencies = [self.frequencies(rows) for rows, _ in wanted]
        totals = [sums.weights.T @ own for sums, own in zip(wanted, frequencies, strict=True)]
        errors = self.errors(lambda scores: np.concatenate([own @ scores for own in totals]))
        found, stop = [], 0
        for own, total, filled in zip(frequencies, totals, self._posterior(wanted), strict=True):
            part = slice(stop, stop := stop + total.shape[0])
            parts = [Error(deviations[:, part], degrees) for deviations, degrees in errors]
            found.append(Reading(filled.documents + own @ self.scores, filled.errors + parts))
        return found

    def errors(self, summary: Callable[[np.ndarray], np.ndarray]) -> list[Error]:
        """Of any function of the `scores`."""
        if not (self.unmixes and self.has_spread):
            return []
        _, scores, purer, _ = self._unmixing
        # The correction for impure topics is rough, so it also counts as one standard error.
        found = [Error((summary(scores) - summary(self.scores))[None], MANY)]
        if (halves := self._halves) is not None:
            values = np.array([summary(own @ purer) for _, own in self._under_halves()])
            by_split = values.reshape(-1, 2, *values.shape[1:])
            if self._population:
                scale = halves.fraction / (1 - halves.fraction)
                return [*found, Error.of_draws(values, halves.df, scale)]
            if (splits := len(by_split)) > 1:  # the error of averaging over so few
                found.append(Error.of_draws(by_split.mean(1), splits - 1, 1 / splits))
        close = array(self.record, "alignment/close")
        counted = close / np.sqrt(close.mean(0))
        centre = self._unmixing_by_draws.scores
        values = np.array(
            [
                summary((scores + (own - centre) * counted[chain]) @ purer)
                for chain, _, own in self._under_draws()
            ]
        )
        return [*found, Error.of_draws(values, len(values) - 1)]

    def notes(self, has_intervals: bool) -> Iterator[str]:
        """What is approximate. The first note is about the estimates."""
        if not self.sums_to_one:
            yield "A proportion here is the chance that a unit is on: they do not sum to 1."
        elif not self.unmixes:
            yield "The model pulls documents towards the common mean: differences are too small."
        elif self._blurred:
            yield (
                f"Words can hardly tell {listed(self._blurred)} from other topics. For them the "
                "model's pull towards the common mean is only partly undone: differences may be "
                "too small."
            )
        else:
            yield "The model's pull of each document towards the common mean is undone."
        if self.record.model.shapes_by_row:
            yield (
                "A function gave each document its own prior. The topics lean towards what it "
                "read, so differences in that may be too large."
            )
        if empty := int((~self.legible).sum()):
            yield f"{empty:,} documents have no word that the fit knows, and so carry no weight."
        if self.record.point_estimate and has_intervals:
            yield "The fit is a point estimate, so the intervals leave out its own uncertainty."
        elif has_intervals and not self.has_spread:
            yield "With one draw in a chain, the intervals leave out the fit's own uncertainty."
        elif self._halves is not None and self._population:
            yield "The intervals allow for how the topics would change in a new sample."
        elif note := interval_note(self.record):
            yield note

    @cached_property
    def _unmixing(self) -> _Unmixing:
        return self._unmixing_by_draws if self._halves is None else self._unmixing_by_halves

    @cached_property
    def _unmixing_by_draws(self) -> _Unmixing:
        shares = chain_weights(self.record) / self._prevalence.shape[1]
        topics, scores, found = _mean((shares[chain], *own) for chain, *own in self._under_draws())
        return _Unmixing(topics, scores, mixing(topics), np.eye(len(topics)) - found)

    @cached_property
    def _unmixing_by_halves(self) -> _Unmixing:
        assert self._halves is not None
        count = 2 * len(self._halves.means["prevalence"])
        _, scores, found = _mean((1 / count, *own) for own in self._under_halves())
        topics, missed = word_probabilities(self.record).to_numpy(float), np.eye(len(found)) - found
        scale = calibration(topics, scores, missed)
        return _Unmixing(topics, scores @ scale, mixing(topics), missed @ scale)

    def _under_halves(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        assert self._halves is not None
        topics, prevalence = (self._halves.means[name] for name in ("topic_word", "prevalence"))
        for half in np.ndindex(prevalence.shape[:2]):
            yield topics[half], word_scores(topics[half], prevalence[half])

    def _under_draws(self) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        for chain, draws in enumerate(thinned(chain_draws(self.record), self._each)):
            for draw, prevalence in enumerate(self._prevalence[chain]):
                topics = np.asarray(draws["topic_word"][draw])
                yield chain, topics, word_scores(topics, prevalence)

    @cached_property
    def _blurred(self) -> list[int]:
        """The topics of whose differences the cap misses more than a negligible part."""
        missed = np.diag(self._unmixing.missed)
        return np.flatnonzero((missed > _NEGLIGIBLE) & ~self.unused).tolist()

    def _posterior(self, wanted: Sequence[Sums]) -> list[Reading]:
        """The part of each reading that falls to the model's own draws of the proportions."""
        *shape, topics = self._prevalence.shape
        documents = [np.zeros((len(rows), topics)) for rows, _ in wanted]
        if self.unmixes and not self._blurred:
            return [Reading(own, []) for own in documents]
        part = self._unmixing.missed @ self._unmixing.purer if self.unmixes else np.eye(topics)
        sums = [np.zeros((*shape, weights.shape[1], topics)) for _, weights in wanted]
        union = np.unique(np.concatenate([rows for rows, _ in wanted]))
        places, pooling = [union.searchsorted(x) for x, _ in wanted], chain_weights(self.record)
        chains = thinned(chain_draws(self.record), self._each)
        for block, draws in self._family.document_draws(
            chains, self.corpus.take(union), self._seed
        ):
            means = np.einsum("ck,cnk->nk", pooling, draws.mean(1)) @ part
            for (_, weights), own, total, place in zip(
                wanted, documents, sums, places, strict=True
            ):
                here = slice(*np.searchsorted(place, [block.start, block.stop]))
                inside = place[here] - block.start
                total += dense(weights[here]).T @ draws[:, :, inside]
                own[here] = means[inside]
        found = []
        for own, total in zip(documents, sums, strict=True):
            centred = total - np.einsum("ck,csk->sk", pooling, total.mean(1))
            values = np.concatenate(centred * np.sqrt(pooling * len(pooling))[:, None, None]) @ part
            errors = [Error.of_draws(values, len(values) - 1)] if self.has_spread else []
            found.append(Reading(own, errors))
        return found


class PairReader(Reader):
    """For estimates that rest on pairs of a document's words, as its proportions' variance does.

    In a small corpus the half-samples' scores have learned which words share a document, and take
    some noise for true variance. The noise in the posterior's draws errs the other way. So this
    reads halfway between the two, and counts the distance to them as a standard error.
    """

    def errors(self, summary: Callable[[np.ndarray], np.ndarray]) -> list[Error]:
        if not (found := super().errors(summary)) or self._halves is None:
            return found
        ends = self._unmixing_by_draws, self._unmixing_by_halves
        values = np.array([summary(end.scores @ self._unmixing.purer) for end in ends])
        return [*found, Error((values - summary(self.scores)) / np.sqrt(len(ends)), MANY)]

    @cached_property
    def _unmixing(self) -> _Unmixing:
        drawn = self._unmixing_by_draws
        if self._halves is None:
            return drawn
        return _Unmixing(
            *((a + b) / 2 for a, b in zip(drawn, self._unmixing_by_halves, strict=True))
        )


def _mean(versions: Iterator[tuple]) -> tuple[np.ndarray, ...]:
    """Of the topics, their scores and the product of the two, from each version's share in them."""
    topics = scores = found = np.zeros(())
    for share, own_topics, own_scores in versions:
        topics = topics + (share * own_topics.T).T
        scores, found = scores + share * own_scores, found + share * (own_topics @ own_scores)
    return topics, scores, found
