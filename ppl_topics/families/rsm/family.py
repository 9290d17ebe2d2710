"""The Replicated Softmax behind the interface that every model shares."""

from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import jax
import numpy as np
import pandas as pd
from scipy.special import logsumexp, softmax

from ppl_topics.corpus import AnyCorpus, Corpus
from ppl_topics.errors import InputError, whole_number
from ppl_topics.families.rsm import new_documents
from ppl_topics.families.rsm.likelihood import Normaliser
from ppl_topics.families.rsm.methods.sgnht import Sgnht
from ppl_topics.families.rsm.methods.training import ContrastiveDivergence, Tempered, is_stuck
from ppl_topics.families.rsm.simulation import SoftmaxSimulator
from ppl_topics.models import rsm
from ppl_topics.models.hyperparameters import TINY, Params
from ppl_topics.models.recognition import read_model
from ppl_topics.models.replicated_softmax import RSM
from ppl_topics.runtime.abilities import LACKING, HasLabels, Population
from ppl_topics.runtime.effort import Effort, spread_draws
from ppl_topics.runtime.family import (
    SWEEPS_PER_DRAW,
    Blocks,
    Chains,
    Constructor,
    Family,
    Topics,
    reading_key,
    row_blocks,
    thinned_positions,
)
from ppl_topics.runtime.method import Method
from ppl_topics.runtime.simulation import Simulator
from ppl_topics.samplers.ais import summarise

_DRAWS_READ = 16  # for features, labels and next words
_DRAWS_NORMALISED = 4  # each needs its own log Z
_POPULATION = 2048


class Units(Topics):
    """A unit reweights every word, and stands in for a topic."""

    sums_to_one = False

    def profiles(self, means: Params) -> np.ndarray:
        """Two of these overlap by the cosine of the units' positive weights."""
        squares = np.maximum(means["weights"], 0) ** 2 + TINY
        return squares / squares.sum(-1, keepdims=True)

    def words(self, means: Params) -> tuple[np.ndarray, np.ndarray]:
        """The words' distribution with one unit on and the others at their mean activity."""
        weights, activity = means["weights"], means["prevalence"][..., None]
        typical = means["word_bias"] + (activity * weights).sum(1)
        return softmax(typical[:, None] + (1 - activity) * weights, axis=-1), weights

    def own_words(self, probabilities: np.ndarray, strengths: np.ndarray) -> np.ndarray:
        """What a unit adds to each word's rate. Its whole distribution is mostly common words."""
        added = probabilities * -np.expm1(-np.maximum(strengths, 0)) + TINY
        return added / added.sum(-1, keepdims=True)

    def describe(self, prevalence: np.ndarray) -> dict[str, np.ndarray]:
        return {"prevalence": prevalence, "stuck": is_stuck(prevalence)}

    def unused(self, prevalence: np.ndarray) -> np.ndarray:
        return is_stuck(prevalence)

    def next_words(
        self, params: Params, vectors: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        units = (rng.random(vectors.shape) < vectors).astype(np.float32)
        return softmax(params["word_bias"] + units @ params["weights"], axis=1)


class ReplicatedSoftmaxFamily(Family):
    program = RSM
    constructors = (Constructor(rsm, "Replicated Softmax", "hidden"),)
    methods: ClassVar = {method.name: method for method in (Tempered, ContrastiveDivergence, Sgnht)}
    topics = Units()
    relation_draws = 25

    @property
    def upper_layers(self) -> tuple[int, ...]:
        return self.model.layers[1:]

    def stock_model(self, corpus: AnyCorpus, check: Callable[[Any], object]) -> Any:
        """The methods read the model itself, so they take no look-alike program."""
        if type(self.model) is RSM:
            return self.model.for_corpus(corpus)
        return read_model(self.model, corpus)

    def simulator(self, rough: bool = False) -> Simulator:
        return SoftmaxSimulator(self.model, rough)

    def method(self, name: str | None) -> type[Method]:
        if name == "sgnht" and len(self.model.layers) > 1:
            raise InputError(
                "Stacked layers are trained greedily, so they have no posterior to sample: use "
                'method="tempered" or method="cd".'
            )
        return super().method(name)

    def working_bytes(
        self, method: Any, shape: tuple[int, int], draw: int, chains: int
    ) -> dict[str, int]:
        classes, units = max(len(self.model.classes), 1), sum(self.model.layers)
        row = 4 * (shape[1] + classes * units)
        return {
            "use fewer units or a smaller vocabulary": draw * (10 * chains + 10),
            "lower batch_size, rungs or ladders": 6 * row * method.scratch_rows(shape[0]),
        }

    def populations(
        self, key: jax.Array, chain: Params, train: Callable[[], Corpus]
    ) -> Iterator[Population]:
        """Training documents, since the model has another prior over its units at every length."""
        corpus = train()
        corpus = corpus.take(thinned_positions(len(corpus), _POPULATION))
        for params in spread_draws([chain], len(chain["weights"])):
            units, *upper = (
                new_documents.mean_features(self.model, [params], corpus, level + 1)
                for level in range(len(self.model.layers))
            )
            yield Population(units, upper, np.full(len(corpus), 1 / len(corpus)))

    def trial_normalisers(
        self, key: jax.Array, chains: Chains, train: Callable[[], Corpus]
    ) -> pd.DataFrame | None:
        """At a short, a middling and a long training document, with its own covariates."""
        corpus = train()
        rows = np.flatnonzero(corpus.lengths)
        by_length = rows[np.argsort(corpus.lengths[rows], kind="stable")]
        trials = corpus.take(by_length[(len(rows) * np.array([0.1, 0.5, 0.9])).astype(int)])
        return next(self._normalisers(key, chains, corpus, Effort(draws=1))).documents(trials)

    def transform(
        self, chains: Chains, weights: np.ndarray, corpus: Corpus, seed: int, sweeps: int
    ) -> np.ndarray:
        by_chain = [self.layer([chain], corpus, 1) for chain in chains]
        return np.einsum("ck,cnk->nk", weights, by_chain)

    def document_draws(
        self, chains: Chains, corpus: Corpus, seed: int, sweeps_per_draw: int = SWEEPS_PER_DRAW
    ) -> Blocks:
        draws = spread_draws(chains, len(chains) * len(chains[0]["weights"]))
        for rows in row_blocks(len(corpus)):
            block = corpus.take(rows)
            found = [new_documents.mean_features(self.model, [x], block, 1) for x in draws]
            yield rows, np.array(found, np.float32).reshape(len(chains), -1, *found[0].shape)

    def layer(self, chains: Chains, corpus: Corpus, level: int) -> np.ndarray:
        draws = spread_draws(chains, _DRAWS_READ)
        return new_documents.mean_features(self.model, draws, corpus, level)

    def labels(self, chains: Chains, corpus: Corpus) -> pd.DataFrame:
        if not self.model.label:
            raise InputError(LACKING[HasLabels])
        draws = spread_draws(chains, _DRAWS_READ)
        probabilities = new_documents.label_probabilities(self.model, draws, corpus)
        return pd.DataFrame(
            probabilities, corpus.ids, pd.Index(self.model.classes, name=self.model.label)
        )

    def word_rates(self, chains: Chains, corpus: Corpus, seed: int, sweeps: int) -> Blocks:
        draws = spread_draws(chains, min(_DRAWS_READ, whole_number("sweeps", sweeps)))
        samples = -(-sweeps // len(draws))
        return new_documents.word_rates(reading_key(seed), self.model, draws, corpus, samples)

    def _normalisers(
        self, key: jax.Array, chains: Chains, train: Corpus, effort: Effort
    ) -> Iterator[Normaliser]:
        for number, params in enumerate(spread_draws(chains, effort.draws or _DRAWS_NORMALISED)):
            yield Normaliser(jax.random.fold_in(key, number), self.model, params, train, effort)

    def log_likelihood(
        self, key: jax.Array, chains: Chains, corpus: Corpus, train: Corpus, effort: Effort
    ) -> pd.DataFrame:
        tables = [draw.documents(corpus) for draw in self._normalisers(key, chains, train, effort)]
        log_probs, errors, flags = (
            np.stack([table[name] for table in tables], axis=1)
            for name in ("log_prob", "std_error", "flagged")
        )
        error = np.linalg.norm(softmax(log_probs, axis=1) * errors, axis=1)
        if len(tables) > 1 and len(chains[0]["weights"]) > 1:  # a sample from a posterior
            error = np.maximum(error, summarise(log_probs).std_error)
        log_prob = logsumexp(log_probs, axis=1) - np.log(len(tables))
        return pd.DataFrame({"log_prob": log_prob, "std_error": error, "flagged": flags.any(1)})

    def log_normaliser(
        self, key: jax.Array, chains: Chains, lengths: Any, train: Corpus, effort: Effort
    ) -> pd.DataFrame:
        if self.model.covariates:
            raise InputError(
                "With covariates, each document has its own normaliser: use log_likelihood."
            )
        given = np.unique(train.lengths) if lengths is None else np.ravel(lengths).tolist()
        wanted = np.array([whole_number("Each length", length, minimum=0) for length in given])
        if not len(wanted):
            raise InputError("lengths is empty: give at least one, as in [10, 100].")
        tables = [
            draw.table(wanted, draw.mixture(np.zeros(0))).assign(draw=number)
            for number, draw in enumerate(self._normalisers(key, chains, train, effort))
        ]
        return pd.concat(tables)
