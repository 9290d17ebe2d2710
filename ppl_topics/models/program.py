"""What the code above the families may ask of any model."""

from typing import Any, NamedTuple

from ppl_topics.corpus import Corpus


class GlobalSite(NamedTuple):
    shape: tuple[int, ...]
    dims: tuple[str, ...]
    support: Any = None


class Program:
    """The defaults are those of a model without options."""

    @property
    def independent_tokens(self) -> bool:
        """If not, a word's repeats in a document are no new evidence."""
        return True

    @property
    def formula(self) -> str | None:
        """The covariates whose effects to show by default."""
        return None

    @property
    def topic_names(self) -> tuple[str, ...]:
        """Of the first topics, if the model gives them any."""
        return ()

    @property
    def pinned_topics(self) -> int:
        """How many of the first topics have a meaning of their own, and so keep their places."""
        return len(self.topic_names)

    @property
    def lacks_code(self) -> bool:
        """Whether it was read from a file, and has code of a user's that no file holds."""
        return False

    @property
    def can_read_documents(self) -> bool:
        return True

    @property
    def shapes_by_row(self) -> bool:
        """Whether a user's function gives each document its own prior."""
        return False

    @property
    def wrapper(self) -> str:
        """The name of a user's program round the model, if there is one."""
        return ""

    def description(self) -> list[str]:
        """Sentences on the options, for a paper's methods section."""
        return []

    def option_settings(self) -> dict[str, Any]:
        """The settings that `description` tells."""
        return {}

    def note_on(self, corpus: Corpus) -> str:
        """Says so if some of these documents lack what the model reads."""
        return ""
