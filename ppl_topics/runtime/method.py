"""An inference method: a first state and a step. The rest has defaults."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Literal, NamedTuple

import jax
import numpy as np

from ppl_topics.corpus import Corpus, CorpusStore
from ppl_topics.runtime.batches import training_batch
from ppl_topics.runtime.consensus import INDEPENDENT
from ppl_topics.runtime.feeds import Feed, WindowFeed
from ppl_topics.runtime.packed_draw import TopicCounts

type Estimate = Literal["draws", "point", "variational"]


class Lengths(NamedTuple):
    chains: int = 4
    warmup: int = 500
    samples: int = 500


class Method(ABC):
    """A way to move a model's globals, one step at a time.

    Subclasses are frozen dataclasses whose fields are the options that `fit` passes on. A state is
    a pytree with the globals in `z`, each topic's share of the tokens in `prevalence`, and a
    dictionary of scalars in `stats`.
    """

    name: ClassVar[str]
    unit: ClassVar[str] = "sweeps"  # what a step is called
    lengths: ClassVar[Lengths] = Lengths()  # of the default run
    # With "point" or "variational", a chain's one draw is its latest state.
    estimate: ClassVar[Estimate] = "draws"
    starts: ClassVar[tuple[str, ...]] = (INDEPENDENT,)  # the first is the default
    held_steps: ClassVar[int] = 0  # for which a consensus start's topics stay still
    # Whether a draw of the globals is enough to go on from, as `extend` and half-samples do. For
    # the latter, `step` takes a third argument: which rows of the batch are not padding.
    extendable: ClassVar[bool] = False
    # A state's fields that are the same in every chain. With any, a GPU runs the chains together.
    counters: ClassVar[tuple[str, ...]] = ()
    divergence_advice: ClassVar[str] = "Use milder priors or fewer topics."

    @abstractmethod
    def init(self, key: jax.Array, model: Any, shape: tuple[int, int], num_warmup: int) -> Any:
        """One chain's first state, for a corpus of `shape` documents x words."""

    @abstractmethod
    def step(self, state: Any, batch: Any) -> Any:
        """The next state. `batch` is the prepared corpus, or what stands in for it in a feed."""

    def advance(self, state: Any, *data: Any) -> Any:
        """`step`, with products in full precision. A GPU would round them to 10 bits."""
        with jax.default_matmul_precision("highest"):
            return self.step(state, *data)

    def prepare(self, model: Any, corpus: Corpus) -> Any:
        """The corpus in the form that `step` reads."""
        return training_batch(corpus.counts)

    def init_from_data(self, state: Any, data: Any, num_samples: int) -> Any:
        """The first state, with whatever depends on the prepared corpus or the run's length."""
        return state

    def with_topics(self, state: Any, topic_word: np.ndarray, tokens: int) -> Any:
        """The state with these topics, in a corpus of that many tokens: for a consensus start."""
        raise NotImplementedError

    def documents_per_step(self, num_documents: int) -> int:
        return num_documents

    def streams(self, store: CorpusStore) -> bool:
        """Whether to read the store through `feed`, and not to load it for `prepare`."""
        return self.documents_per_step(len(store)) < len(store)

    def feed(self, model: Any, store: CorpusStore, seed: int) -> Feed:
        return WindowFeed(store, self.documents_per_step(len(store)))

    def filtering_steps(self, num_documents: int) -> int:
        """Steps before warm-up in which a filter takes in the documents, for `Fit.update`."""
        return 0

    def documents_seen(self, steps: int, num_documents: int) -> int:
        return steps * self.documents_per_step(num_documents)

    def document_intensity(self, state: Any) -> jax.Array | None:
        """Each training document's expected intensities, if the state holds the documents."""
        return None

    def counts_topics(self, model: Any, num_words: int) -> bool:
        """Whether a draw of the topics is kept as its `topic_counts`, to save memory."""
        return False

    def topic_counts(self, state: Any) -> TopicCounts:
        """What the last step's topics were drawn from."""
        raise NotImplementedError

    def approximation(self) -> str:
        """Why the draws are not from the exact posterior; empty if they are."""
        return ""

    def problems(self, state: Any, traces: dict[str, np.ndarray]) -> list[str]:
        """Warnings, from a final state and the (chain, step) traces of scalars after warm-up."""
        return []
