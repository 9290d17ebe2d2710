"""What an inference method must provide to the chain runner, and what it may provide."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple, Protocol, runtime_checkable

import jax
import numpy as np

from ppl_topics.corpus import Corpus, CorpusStore
from ppl_topics.runtime.batches import training_batch
from ppl_topics.runtime.feeds import Feed, WindowFeed


class Traits(NamedTuple):
    unit: str = "sweeps"  # what a step is called
    chains: int = 4  # with the next two, the default run
    warmup: int = 500
    samples: int = 500
    point_estimate: bool = False  # if so, a chain's one draw is its latest state
    variational: bool = False  # if so, that draw is the mean of an approximation
    start: str = "independent"  # the default, for a method that takes topics
    held_steps: int = 150  # for which those stay still, if that is under a third of warm-up
    extendable: bool = False  # whether a draw of the globals is enough to go on from
    divergence_advice: str = "Use milder priors or fewer topics."


class Method(ABC):
    """A way to move a model's globals, one step at a time.

    Subclasses are frozen dataclasses whose fields are the options that `fit` passes on. A state is
    a pytree with the globals in `z`, each topic's share of the tokens in `prevalence`, and a
    dictionary of scalars in `stats`.
    """

    name: ClassVar[str]
    traits: ClassVar[Traits] = Traits()

    def prepare(self, model: Any, corpus: Corpus) -> Any:
        """The corpus in the form that `step` reads."""
        return training_batch(corpus.counts)

    @abstractmethod
    def init(self, key: jax.Array, model: Any, shape: tuple[int, int], num_warmup: int) -> Any:
        """One chain's first state, for a corpus of `shape` documents x words."""

    @abstractmethod
    def step(self, state: Any, batch: Any) -> Any:
        """The next state. `batch` is the whole corpus, or what stands in for it in a feed."""

    def approximation(self) -> str:
        """Why the draws are not from the exact posterior; empty if they are."""
        return ""


class Minibatched(Method):
    """A method whose step reads only some documents, so that it can stream a store."""

    @abstractmethod
    def documents_per_step(self, num_documents: int) -> int: ...

    def streams(self, store: CorpusStore) -> bool:
        """Whether to read the store through `feed`, and not to load it for `prepare`."""
        return self.documents_per_step(len(store)) < len(store)

    def feed(self, model: Any, store: CorpusStore, seed: int) -> Feed:
        return WindowFeed(store, self.documents_per_step(len(store)))


@runtime_checkable
class Filters(Protocol):
    """Makes one pass over a stream before its warm-up, and can take more documents later."""

    def lead_in(self, num_documents: int) -> int: ...

    def documents_seen(self, steps: int, num_documents: int) -> int: ...

    def carried_forward(self, state: Any) -> Any:
        """What a saved fit needs in order to take more documents."""


@runtime_checkable
class TakesTopics(Protocol):
    """Can start from a consensus."""

    def with_topics(self, state: Any, topic_word: np.ndarray, tokens: int) -> Any:
        """The state with these topics, in a corpus of that many tokens."""


@runtime_checkable
class Tailors(Protocol):
    def tailor(self, state: Any, data: Any, num_samples: int) -> Any:
        """A first state, with whatever depends on the prepared corpus or the run's length."""


@runtime_checkable
class ChecksItself(Protocol):
    def problems(self, state: Any, traces: dict[str, np.ndarray]) -> list[str]:
        """Warnings, from a final state and the (chain, step) traces of scalars after warm-up."""


@runtime_checkable
class HoldsDocuments(Protocol):
    def document_intensity(self, state: Any) -> jax.Array:
        """Each training document's expected intensities."""


@runtime_checkable
class SpansHosts(Protocol):
    def agreed(self, seconds: float) -> float:
        """A block's duration, as every host takes it to be."""


def documents_per_step(method: Method, documents: int) -> int:
    return method.documents_per_step(documents) if isinstance(method, Minibatched) else documents
