"""What a reader found, before anything is counted or pruned."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import pandas as pd

from ppl_topics.corpus.text import TextSettings


@dataclasses.dataclass(kw_only=True)
class Documents:
    """Exactly one of `texts`, `tokens` and `counts` is set.

    `choices` are what the reader settled from clear evidence, such as the separator. `doubts`
    are its guesses, which the user is warned of.
    """

    texts: Sequence[str] | None = None
    tokens: Sequence[Sequence[str]] | None = None
    counts: Any = None
    vocabulary: Sequence[str] | None = None
    ids: Any = None
    metadata: pd.DataFrame | None = None
    text_settings: TextSettings | None = None
    choices: dict[str, str] = dataclasses.field(default_factory=dict)
    doubts: list[str] = dataclasses.field(default_factory=list)

    def __len__(self) -> int:
        rows = self.texts if self.texts is not None else self.tokens
        return self.counts.shape[0] if rows is None else len(rows)
