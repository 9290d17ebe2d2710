"""Choose the words worth modelling, and account for the rest."""

import dataclasses
import numbers
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from ppl_topics.errors import InputError, whole_number

_DEFAULT_MAX_WORDS = 10_000
_EXAMPLES = 8
_MOST_LISTED = 100_000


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

    @property
    def names(self) -> list[str]:
        return [f"{name}={value}" for name, value in vars(self).items()]

    def fewest_documents(self, total: int) -> float:
        return _documents(self.min_df or 0, total)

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
    usage: Usage, words: np.ndarray, stop_lists: Mapping[str, Collection[str]], rules: Pruning
) -> np.ndarray:
    """For each word, the name of the first rule that removes it, or "" if it stays."""
    tokens, documents, total = usage
    rule = np.full(len(words), "", object)

    def remove(name: str, is_caught: np.ndarray) -> None:
        rule[is_caught & (rule == "")] = name

    for name, stop_words in stop_lists.items():
        remove(name, np.array(list(map(set(stop_words).__contains__, words)), bool))
    too_rare, too_common, surplus = rules.names
    if rules.min_df is not None:
        remove(too_rare, documents < rules.fewest_documents(total))
    if rules.max_df is not None:
        remove(too_common, documents > _documents(rules.max_df, total))
    if rules.max_words is not None:
        by_frequency = np.argsort(-tokens, kind="stable")
        rule[by_frequency[rule[by_frequency] == ""][rules.max_words :]] = surplus
    return rule


def summaries(gone: pd.DataFrame, rules: Sequence[str]) -> list[Removal]:
    """`gone` has the `word`, `rule` and `tokens` of each word that was removed."""
    parts = {rule: gone[gone["rule"] == rule] for rule in rules}
    return [
        Removal(
            rule, len(x), int(x["tokens"].sum()), tuple(x.nlargest(_EXAMPLES, "tokens")["word"])
        )
        for rule, x in parts.items()
        if len(x)
    ]


def removed_table(
    gone: pd.DataFrame | None, merged: Sequence[tuple[str, int, str]]
) -> pd.DataFrame:
    """What `Corpus.removed` gives. `merged` has a word, its tokens and the word that took them."""
    stems = pd.DataFrame(merged, columns=["word", "tokens", "counted_as"]).assign(rule="stem")
    parts = [stems] if gone is None else [gone.assign(counted_as=""), stems]
    table = pd.concat(parts).astype(
        {"word": str, "rule": str, "tokens": np.int64, "counted_as": str}
    )
    table = table.sort_values(["tokens", "word"], ascending=[False, True]).head(_MOST_LISTED)
    return table.set_index("word")[["rule", "tokens", "counted_as"]]


def _documents(threshold: float, total: int) -> float:
    return threshold if isinstance(threshold, numbers.Integral) else round(threshold * total, 6)
