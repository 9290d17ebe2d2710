"""New documents from a Replicated Softmax: the units given a length, then the words given those.

The units come from the same two sources as log Z: states whose weights are known exactly, and
annealing runs for the rest.
"""

import functools
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import logsumexp

from ppl_topics.corpus import Corpus
from ppl_topics.distributions.replicated_softmax import Layer
from ppl_topics.families.rsm import states
from ppl_topics.families.rsm.new_documents import covariates, in_double
from ppl_topics.families.rsm.normaliser import Mixture, Runs, along_length
from ppl_topics.models.hyperparameters import Params
from ppl_topics.runtime.simulation import (
    Replica,
    Simulator,
    choose,
    count_tokens,
    draw_words,
    new_key,
    positions_by_value,
)

MAX_ENUMERATED = 16
_RUNS, _FEWEST_RUNS = 256, 16
_ANCHORS = 16  # rows of covariates that get runs of their own
_ROWS_AT_ONCE = 128


class SoftmaxSimulator(Simulator):
    @property
    def _exact(self) -> bool:
        return self.model.topics <= MAX_ENUMERATED

    @property
    def affordable_draws(self) -> int:
        return 16 if self._exact else 4

    @property
    def approximation(self) -> str:
        annealed = "" if self._exact else "The units are drawn by annealing, which can miss a mode."
        stacked = "Only the first layer is simulated." if len(self.model.layers) > 1 else ""
        return f"{annealed} {stacked}".strip()

    def replicas(
        self, rng: np.random.Generator, params: Params, corpus: Corpus, count: int
    ) -> Iterator[Replica]:
        layer = in_double(params)
        for units in self.draw_units(rng, params, corpus, count):
            documents = np.arange(len(corpus)).repeat(corpus.lengths)
            words = np.concatenate(list(_words(rng, layer, units, corpus.lengths)))
            yield Replica(count_tokens(documents, words, corpus.counts.shape), None)

    def draw_units(
        self, rng: np.random.Generator, params: Params, corpus: Corpus, count: int
    ) -> np.ndarray:
        """(count, documents, units), given each document's length and covariates."""
        layer, (mixtures, contexts) = in_double(params), self._mixtures(params, corpus)
        known, anchors = self._known(rng, layer, corpus), _anchors(mixtures, contexts)
        summed = np.sort(states.names(known.units))

        @functools.lru_cache(maxsize=4 * _ANCHORS)
        def offsets(context: int) -> np.ndarray:
            shifts, log_weights = mixtures[context]
            return logsumexp(known.units @ shifts.T + log_weights, axis=1)

        drawn = np.empty((count, len(corpus), self.model.topics), bool)
        annealed = self._annealed(rng, layer, anchors, np.unique(corpus.lengths))
        for (length, rows), runs in zip(positions_by_value(corpus.lengths), annealed, strict=False):
            for context, within in positions_by_value(contexts[rows]):
                units, log_weights = known.units, length * known.scores + offsets(context)
                if runs is not None:
                    rest = _unknown(runs, anchors, mixtures[context], summed)
                    units = np.concatenate([units, rest.units])
                    log_weights = np.concatenate([log_weights, rest.log_weights])
                drawn[:, rows[within]] = units[choose(rng, log_weights, (count, len(within)))]
        return drawn

    def _mixtures(self, params: Params, corpus: Corpus) -> tuple[list[Mixture], np.ndarray]:
        """One for each distinct row of covariates, and which is each document's."""
        weights = np.asarray(params.get("context_weights", np.zeros((0, self.model.topics))), float)
        if self.model.label:
            return [Mixture(weights, params["label_bias"])], np.zeros(len(corpus), int)
        rows, contexts = np.unique(covariates(self.model, corpus), axis=0, return_inverse=True)
        return [Mixture(row[None] @ weights, np.zeros(1)) for row in rows], contexts.ravel()

    def _known(self, rng: np.random.Generator, layer: Layer, corpus: Corpus) -> states.States:
        if self._exact:
            return states.every_state(layer)
        if self.rough:
            return states.scored(layer, layer.hidden_bias[None] > 0)
        starts = layer.inputs(corpus.counts, corpus.lengths) > 0
        return states.find_modes(new_key(rng), layer, starts)

    def _annealed(
        self, rng: np.random.Generator, layer: Layer, anchors: np.ndarray, lengths: np.ndarray
    ) -> Iterator[Any]:
        if self._exact:
            return itertools.repeat(None)
        each = _FEWEST_RUNS if self.rough else max(_RUNS // len(anchors), _FEWEST_RUNS)
        steps = 1 if self.rough else 2
        return along_length(new_key(rng), layer, anchors.repeat(each, axis=0), lengths, steps)


def _anchors(mixtures: list[Mixture], contexts: np.ndarray) -> np.ndarray:
    """The shifts at which to anneal: every label's, or those of the commonest covariates."""
    commonest = np.argsort(-np.bincount(contexts), kind="stable")[:_ANCHORS]
    return np.concatenate([mixtures[context].shifts for context in commonest])


def _unknown(runs: Runs, anchors: np.ndarray, mixture: Mixture, summed: np.ndarray) -> Runs:
    """The runs that ended outside the known states, each weighted by its share of Z.

    A component takes the runs of its nearest anchor, reweighted by the difference in shift.
    """
    nearest = np.linalg.norm(mixture.shifts[:, None] - anchors, axis=2).argmin(1)
    units = runs.units.reshape(len(anchors), -1, anchors.shape[1])[nearest]
    log_weights = runs.log_weights.reshape(len(anchors), -1)[nearest] - np.log(units.shape[1])
    log_weights += np.einsum("cru,cu->cr", units, mixture.shifts - anchors[nearest])
    ends = states.names(units)
    new = summed[np.searchsorted(summed, ends) % len(summed)] != ends
    return Runs(units[new], (log_weights + mixture.log_weights[:, None])[new])


def _words(
    rng: np.random.Generator, layer: Layer, units: np.ndarray, lengths: np.ndarray
) -> Iterator[np.ndarray]:
    single = Layer(*(np.asarray(x, np.float32) for x in layer))
    for start in range(0, len(units), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        logits = single.word_logits(units[rows])
        weights = np.exp(logits - logits.max(1, keepdims=True))
        yield draw_words(rng, weights.cumsum(1, dtype=float), lengths[rows])
