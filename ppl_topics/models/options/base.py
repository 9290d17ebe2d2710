"""The interface between an option and the model that takes it on."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

from ppl_topics.corpus import AnyCorpus
from ppl_topics.models.hyperparameters import Params


class Option(ABC):
    """A piece of the program, with the piece of the sampler that goes with it.

    Subclasses are frozen dataclasses. Each also has the draw that only it needs.
    """

    argument: ClassVar[str]  # of the constructors

    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """The constructors' arguments that make it."""

    @abstractmethod
    def description(self) -> str:
        """Its sentences in a paper's methods section."""

    def refusal(self, method: str) -> str:
        """What of it that method cannot fit; empty if nothing."""
        return f"{self.argument}=" if method == "bcdf" else ""

    def for_corpus(self, corpus: AnyCorpus) -> Self:
        """With whatever it learns from the training corpus."""
        return self

    def coding(self) -> dict[str, Any]:
        """What it learned, for a saved fit to keep."""
        return {}

    def coordinates(self) -> dict[str, list[str]]:
        """The labels along its sites' axes."""
        return {}

    @property
    def topic_names(self) -> tuple[str, ...]:
        """Of the first topics, if it pins them to those places."""
        return ()

    def sample_parameters(self, topics: int) -> Params:
        """The program's global sites."""
        return {}

    def initial_parameters(self, topics: int) -> Params:
        """A chain's first value of each of those."""
        return {}
