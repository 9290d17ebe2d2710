"""What a family may provide beyond the basics. Code that needs one of these calls `require`."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol, runtime_checkable

import jax
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ppl_topics.corpus import AnyCorpus, Corpus
from ppl_topics.errors import InputError
from ppl_topics.models.hyperparameters import Params
from ppl_topics.runtime.consensus import Explorer
from ppl_topics.runtime.effort import Effort
from ppl_topics.runtime.family import Chains, Family
from ppl_topics.runtime.simulation import Simulator


class Population(NamedTuple):
    """Weighted documents under one draw. Given its row, a document's topics are independent."""

    topics: np.ndarray  # (documents, topics): the probability that each is on
    upper: list[np.ndarray]  # (documents, units) for each layer above: states or probabilities
    weights: np.ndarray  # (documents,), summing to 1
    flagged: bool = False  # whether so few have weight that averages are rough


@runtime_checkable
class Simulates(Protocol):
    def simulator(self, rough: bool = False) -> Simulator:
        """What makes the corpora of a predictive check."""


@runtime_checkable
class HasLikelihood(Protocol):
    def log_likelihood(
        self, key: jax.Array, chains: Chains, corpus: Corpus, train: Corpus, effort: Effort
    ) -> pd.DataFrame:
        """A row per document: `log_prob`, `std_error` and `flagged`."""


@runtime_checkable
class HasNormaliser(Protocol):
    def log_normaliser(
        self, key: jax.Array, chains: Chains, lengths: ArrayLike, train: Corpus, effort: Effort
    ) -> pd.DataFrame:
        """The estimates of log Z on which `log_likelihood` rests."""

    def trial_normalisers(
        self, key: jax.Array, chains: Chains, train: Callable[[], Corpus]
    ) -> pd.DataFrame | None:
        """A few estimates of log Z, with `std_error` and `flagged`; None if this model has no Z."""


@runtime_checkable
class RelatesTopics(Protocol):
    @property
    def upper_layers(self) -> tuple[int, ...]:
        """The sizes of the layers above the topics."""

    @property
    def relation_draws(self) -> int:
        """How many of a chain's draws it is worth making `populations` for; 0 if none is."""

    def populations(
        self, key: jax.Array, chain: Params, train: Callable[[], Corpus]
    ) -> Iterator[Population]:
        """One for each of the chain's draws."""


@runtime_checkable
class HasLayers(Protocol):
    def layer(self, chains: Chains, corpus: Corpus, level: int) -> np.ndarray:
        """Documents x units, for one of the model's `layers`."""


@runtime_checkable
class HasLabels(Protocol):
    def labels(self, chains: Chains, corpus: Corpus) -> pd.DataFrame:
        """Documents x classes."""


@runtime_checkable
class HasTree(Protocol):
    def parents(self, params: Params) -> np.ndarray:
        """Each topic's parent, or -1 at the first level."""


@runtime_checkable
class Explores(Protocol):
    def explorer(self, corpus: AnyCorpus[Corpus], tokens: int, seed: int) -> Explorer | None:
        """One that costs less than sweeping `tokens` tokens; None if that is too little."""

    def short_run(self, corpus: Corpus, seed: int, rows: int) -> tuple[np.ndarray, np.ndarray]:
        """The words that one run reads, and the roots of its topics. It is compiled for `rows`."""


@runtime_checkable
class PlansMemory(Protocol):
    def working_bytes(
        self, method: Any, shape: tuple[int, int], draw: int, chains: int
    ) -> dict[str, int]:
        """Memory beyond the kept draws, keyed by the advice that would shrink it."""


LACKING: dict[type, str] = {
    Simulates: "This model cannot simulate documents, so it has no predictive check.",
    HasLikelihood: "This model has no whole-document likelihood: use score.",
    HasNormaliser: "This model has no normaliser to estimate. Only the Replicated Softmax and "
    "DPFA's RBM prior do: use log_likelihood.",
    RelatesTopics: "This model's prior does not learn which topics go together.",
    HasLayers: "layer must be at most 1 for this model.",
    HasLabels: 'This model has no label to predict: fit pt.models.rsm(label="column").',
    HasTree: "This model's topics form no tree: for one, fit pt.models.nhdp().",
}


def require[Ability](family: Family, ability: Callable[..., Ability]) -> Ability:
    """The family as one that has this ability, or the error that says what to do without it."""
    assert isinstance(ability, type)
    if not isinstance(family, ability):
        raise InputError(LACKING[ability])
    return family  # type: ignore[return-value]


def depth(family: Family) -> int:
    """How many layers of features `transform` can give."""
    return len(family.model.layers) if isinstance(family, HasLayers) else 1
