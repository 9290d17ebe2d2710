"""The interface between an inference method and the chain runner."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import jax
import numpy as np

from ppl_topics import ops
from ppl_topics.corpus import Corpus, CorpusStore
from ppl_topics.errors import InputError
from ppl_topics.models import TopicModel
from ppl_topics.runtime.batches import training_batch
from ppl_topics.runtime.feeds import Feed, WindowFeed


class Method(ABC):
    """A way to move a model's globals, one step at a time.

    Subclasses are frozen dataclasses whose fields are the options that `fit` passes on. A state is
    a pytree with the globals in `z`, each topic's share of the tokens in `prevalence`, and a
    dictionary of scalars in `stats`.
    """

    name: ClassVar[str]
    unit: ClassVar[str]  # what a step is called
    point_estimate: ClassVar[bool] = False  # if so, a chain's one draw is its latest state
    variational: ClassVar[bool] = False  # if so, that draw is the mean of an approximation
    default_chains: ClassVar[int] = 4
    default_warmup: ClassVar[int] = 500
    default_samples: ClassVar[int] = 500
    divergence_advice: ClassVar[str] = "Use milder priors or fewer topics."

    @abstractmethod
    def init(
        self, key: jax.Array, model: TopicModel, shape: tuple[int, int], num_warmup: int
    ) -> Any:
        """One chain's first state, for a corpus of `shape` documents x words."""

    def prepare(self, model: Any, corpus: Corpus) -> Any:
        """The corpus in the form that `step` reads."""
        return training_batch(corpus.counts)

    def streams(self, store: CorpusStore) -> bool:
        """Whether to read the store through `feed`, and not to load it for `prepare`."""
        return self.documents_per_step(len(store)) < len(store)

    def feed(self, model: Any, store: CorpusStore, seed: int) -> Feed:
        return WindowFeed(store, self.documents_per_step(len(store)))

    def agreed(self, seconds: float) -> float:
        """A block's duration, as every host takes it to be."""
        return seconds

    def tailor(self, state: Any, data: Any, num_samples: int) -> Any:
        """A first state, with whatever depends on the prepared corpus or the run's length."""
        return state

    @abstractmethod
    def step(self, state: Any, batch: ops.Batch) -> Any:
        """The next state. `batch` is the whole corpus, or what stands in for it in a feed."""

    @abstractmethod
    def documents_per_step(self, num_documents: int) -> int: ...

    def documents_seen(self, steps: int, num_documents: int) -> int:
        return steps * self.documents_per_step(num_documents)

    def lead_in(self, num_documents: int) -> int:
        """Steps that must come before warm-up starts."""
        return 0

    def approximation(self) -> str:
        """Why the draws are not from the exact posterior; empty if they are."""
        return ""

    def problems(self, state: Any, traces: dict[str, np.ndarray]) -> list[str]:
        """Warnings, from a final state and the (chain, step) traces of scalars after warm-up."""
        return []

    def carried_forward(self, state: Any) -> Any:
        """What a saved fit needs in order to take more documents; None if it cannot."""
        return None

    def document_intensity(self, state: Any) -> jax.Array | None:
        """Each training document's expected intensities, if the state holds them all."""
        return None


def check_method(model: TopicModel, name: str) -> None:
    if name not in model.gates.methods:
        usable = " or ".join(f'method="{method}"' for method in model.gates.methods)
        raise InputError(f"{name} cannot fit this model: {model.gates.refusal}. Use {usable}.")
