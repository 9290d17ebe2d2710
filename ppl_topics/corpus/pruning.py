"""Choose the words worth modelling, and account for the rest."""

import dataclasses
import numbers
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ppl_topics.errors import InputError, whole_number

_DEFAULT_MAX_WORDS = 10_000
_EXAMPLES = 8


@dataclasses.dataclass(frozen=True)
class Removal:
    """What one rule removed, with its most frequent words as examples."""

    rule: str
    words: int
    tokens: int
    examples: tuple[str, ...]

    def __str__(self) -> str:
        examples = ", ".join(self.examples) + (", ..." if self.words > len(self.examples) else "")
        return f"removed by {self.rule}: {self.words:,} words, {self.tokens:,} tokens ({examples})"


@dataclasses.dataclass(frozen=True)
class Pruning:
    """As in scikit-learn, a whole number is a number of documents and a float a share of them."""

    min_df: float | None = None
    max_df: float | None = None
    max_words: int | None = None

    def __post_init__(self) -> None:
        for name, value in (("min_df", self.min_df), ("max_df", self.max_df)):
            is_number = isinstance(value, numbers.Integral) and value >= 0
            is_share = isinstance(value, numbers.Real) and 0 <= value <= 1
            if isinstance(value, bool) or not (value is None or is_number or is_share):
                raise InputError(
                    f"{name} must be a whole number of documents or a share from 0.0 to 1.0, "
                    f"not {value!r}."
                )
        if self.max_words is not None:
            whole_number("max_words", self.max_words)

    def with_text_defaults(self, documents: int) -> "Pruning":
        """Raw text has a long tail of rare words, but a small corpus cannot spare any."""
        min_df = 1 if documents < 200 else 2 if documents < 10_000 else 5
        return Pruning(
            min_df if self.min_df is None else self.min_df,
            self.max_df,
            self.max_words or _DEFAULT_MAX_WORDS,
        )


class Usage(NamedTuple):
    """For each word, its tokens and the documents that have it, out of `total` documents."""

    tokens: np.ndarray
    documents: np.ndarray
    total: int

    @classmethod
    def of(cls, counts: sparse.csr_array) -> "Usage":
        documents = np.bincount(counts.indices, minlength=counts.shape[1])
        return cls(counts.sum(axis=0, dtype=np.int32), documents, counts.shape[0])


def prune(
    usage: Usage, words: Sequence[str], stop_words: Collection[str], rules: Pruning
) -> tuple[np.ndarray, list[Removal]]:
    """A mask of the columns to keep, and what each rule removed."""
    tokens, documents, total = usage
    by_frequency = np.argsort(-tokens, kind="stable")
    keep = np.ones(len(words), bool)
    removals = []

    def remove(rule: str, columns: np.ndarray) -> None:
        dropped = by_frequency[(keep & columns)[by_frequency]]
        keep[dropped] = False
        if dropped.size:
            examples = tuple(words[column] for column in dropped[:_EXAMPLES])
            removals.append(Removal(rule, dropped.size, int(tokens[dropped].sum()), examples))

    stop_words = set(stop_words)
    remove("stop_words", np.array([word in stop_words for word in words], bool))
    if rules.min_df is not None:
        remove(f"min_df={rules.min_df}", documents < _documents(rules.min_df, total))
    if rules.max_df is not None:
        remove(f"max_df={rules.max_df}", documents > _documents(rules.max_df, total))
    if rules.max_words is not None:
        surplus = np.zeros_like(keep)
        surplus[by_frequency[keep[by_frequency]][rules.max_words :]] = True
        remove(f"max_words={rules.max_words}", surplus)
    return keep, removals


def _documents(threshold: float, total: int) -> float:
    return threshold if isinstance(threshold, numbers.Integral) else round(threshold * total, 6)
