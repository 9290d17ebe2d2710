"""What a reader found, before anything is counted or pruned, and the record of how it read."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import pandas as pd

from ppl_topics.corpus.pruning import Removal
from ppl_topics.corpus.text import TextSettings


@dataclasses.dataclass(kw_only=True)
class Documents:
    """Exactly one of `texts`, `tokens` and `counts` is set."""

    texts: Sequence[str] | None = None
    tokens: Sequence[Sequence[str]] | None = None
    counts: Any = None
    vocabulary: Sequence[str] | None = None
    ids: pd.Index | None = None
    metadata: pd.DataFrame | None = None
    text_settings: TextSettings | None = None
    counted_texts: Sequence[str] | None = None  # behind `counts`, and not to be counted again

    @property
    def kept_texts(self) -> Sequence[str] | None:
        return self.counted_texts if self.texts is None else self.texts

    @property
    def rows(self) -> Sequence[str] | Sequence[Sequence[str]]:
        """The texts, or the lists of tokens."""
        return self.texts or self.tokens or ()

    def __len__(self) -> int:
        return len(self.rows) if self.counts is None else self.counts.shape[0]


@dataclasses.dataclass
class Reading:
    """How a corpus was read.

    Attributes:
        choices: What was settled on the way, such as the separator and the text column.
        doubts: Guesses, each with the option that overrules it. They are also issued as warnings.
        removed: What each pruning rule took out.
        removed_words: The same word by word, as `Corpus.removed` gives it.
    """

    choices: dict[str, str] = dataclasses.field(default_factory=dict)
    doubts: list[str] = dataclasses.field(default_factory=list)
    removed: list[Removal] = dataclasses.field(default_factory=list)
    removed_words: pd.DataFrame | None = dataclasses.field(default=None, repr=False, compare=False)

    def lines(self) -> list[str]:
        chosen = [f"{subject}: {choice}" for subject, choice in self.choices.items()]
        return [*chosen, *map(str, self.removed)]

    def __str__(self) -> str:
        return "\n".join(self.lines())
