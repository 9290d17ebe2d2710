"""`keywords=`: topics that the user names and seeds."""

import dataclasses
import difflib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from ppl_topics import ops
from ppl_topics.corpus import AnyCorpus
from ppl_topics.corpus.matching import as_word
from ppl_topics.errors import InputError, positive_number, warn
from ppl_topics.models.options.base import Option

KEYWORD_STRENGTH = 0.05


class Keyword(NamedTuple):
    topic: int
    word: str  # as the vocabulary spells it
    column: int
    tokens: int  # in the training corpus


@dataclass(frozen=True)
class Keywords(Option):
    """The first topics' priors have extra counts on their keywords: `strength` for each token.

    If `exclusive`, a keyword is barred from the topics that do not list it. Otherwise a free topic
    may draw it away, and the part of the subject that goes with it.
    """

    given: tuple[tuple[str, tuple[str, ...]], ...]  # each topic's name and words
    strength: float
    exclusive: bool
    found: tuple[Keyword, ...] = ()

    argument = "keywords"

    @classmethod
    def parse(cls, given: object, strength: float, exclusive: bool, topics: int) -> Self:
        example = 'as in {"health": ["doctor", "hospital"]}'
        if not isinstance(given, Mapping):
            raise InputError(f"keywords must give each topic's name its words, {example}.")
        if len(given) > topics:
            raise InputError(
                f"keywords names {len(given)} topics, and the model has {topics}: give it at least "
                "that many, and a few more for whatever else the documents are about."
            )
        parsed = []
        for name, words in given.items():
            listed = tuple(words) if isinstance(words, Iterable) else ()
            texts = [x for x in (name, *listed) if isinstance(x, str) and x.strip()]
            if isinstance(words, str | Mapping) or not listed or len(texts) <= len(listed):
                raise InputError(
                    f"Each topic in keywords needs a name and a list of words, {example}; it has "
                    f"{name!r}: {words!r}."
                )
            ordered = sorted(listed) if isinstance(words, set | frozenset) else listed
            parsed.append((str(name), tuple(map(str, ordered))))
        return cls(tuple(parsed), positive_number("keyword_strength", strength), exclusive)

    @property
    def topic_names(self) -> tuple[str, ...]:
        return tuple(name for name, _ in self.given)

    def settings(self) -> dict[str, Any]:
        return {
            "keywords": {name: list(words) for name, words in self.given},
            "keyword_strength": self.strength,
            "exclusive_keywords": self.exclusive,
        }

    def description(self) -> str:
        lists = "; ".join(f"{name} ({', '.join(words)})" for name, words in self.given)
        barred = " No other topic could use them." * self.exclusive
        return (
            f"Keywords were given an extra prior count of {self.strength:g} for each of their "
            f"tokens, in these topics: {lists}.{barred}"
        )

    def for_corpus(self, corpus: AnyCorpus) -> Self:
        vocabulary = corpus.vocabulary
        if self.found and all(vocabulary[x.column :][:1] == (x.word,) for x in self.found):
            return self
        totals, found, absent, changed = corpus.word_totals, [], [], []
        columns = {word: column for column, word in enumerate(vocabulary) if totals[column]}
        for topic, (name, words) in enumerate(self.given):
            spelt = {text: as_word(text, vocabulary, corpus.text_settings) for text in words}
            kept = dict.fromkeys(word for word in spelt.values() if word and word in columns)
            lost = [_with_near(text, columns) for text, word in spelt.items() if word not in kept]
            if not kept:
                raise InputError(
                    f"The corpus has none of the keywords of {name!r}: {', '.join(lost)}. Choose "
                    "words from corpus.vocabulary; rare, very common and stop words are not in it."
                )
            found += [Keyword(topic, x, columns[x], int(totals[columns[x]])) for x in kept]
            absent += lost
            changed += [
                f"{text!r} as {word!r}"
                for text, word in spelt.items()
                if word in kept and word.casefold().split() != text.casefold().split()
            ]
        if self.exclusive and len({x.column for x in found}) == len(vocabulary):
            raise InputError("Every word of the corpus is a keyword: leave some for other topics.")
        if absent:
            message = f"The corpus lacks these keywords, which are left out: {', '.join(absent)}."
            warn(message)
        if changed:
            warn(f"These keywords are used as the corpus counts them: {', '.join(changed)}.")
        return dataclasses.replace(self, found=tuple(found))

    def restored(self, given: list, found: list) -> Self:
        if [(name, tuple(words)) for name, words in given] != list(self.given):
            return self  # the settings of a fit, with other keywords
        entries = tuple(Keyword(int(t), str(w), int(c), int(n)) for t, w, c, n in found)
        if not all(0 <= x.topic < len(given) and x.column >= 0 < x.tokens for x in entries):
            raise ValueError("its numbers do not fit the keywords")
        return dataclasses.replace(self, found=entries)

    def coding(self) -> dict[str, Any]:
        return {"given": self.given, "found": self.found} if self.found else {}

    def entries(self, num_words: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each keyword's topic, column and extra count."""
        if not self.found or max(x.column for x in self.found) >= num_words:
            raise InputError("A model with keywords needs its corpus: see model.for_corpus.")
        topics, _, columns, tokens = map(np.array, zip(*self.found, strict=True))
        return topics, columns, (self.strength * tokens).astype(np.float32)

    def barred(self, topics: int, num_words: int) -> jax.Array:
        """(topics, words): True where a word is an exclusive keyword of other topics only."""
        owners, columns, _ = self.entries(num_words)
        everywhere = jnp.zeros((topics, num_words), bool).at[:, columns].set(self.exclusive)
        return everywhere.at[owners, columns].set(False)

    def set_apart(
        self, key: jax.Array, word_counts: jax.Array, smoothing: jax.Array
    ) -> tuple[jax.Array, jax.Array, jax.Array, jax.Array]:
        """For the draw of η: each topic's number of words, and the sum of its Dirichlet parameters;
        the tables that the keywords owe to η; and the (words, topics) counts without the keywords'.
        """
        num_words, topics = word_counts.shape
        owners, columns, extra = self.entries(num_words)
        sizes = num_words - self.barred(topics, num_words).sum(1)
        tables = smoothing_tables(key, word_counts[columns, owners], smoothing, extra)
        masses = (sizes * smoothing).at[owners].add(extra)
        return sizes, masses, tables, word_counts.at[columns, owners].set(0)


def smoothing_tables(
    key: jax.Array, counts: jax.Array, smoothing: jax.Array, extra: ArrayLike
) -> jax.Array:
    """Those of the keywords' tables that are owed to η, and not to their extra counts."""
    table_key, share_key = ops.split(key)
    tables = ops.tables(table_key, counts, smoothing + extra).astype(jnp.float32)
    return jax.random.binomial(share_key, tables, smoothing / (smoothing + extra)).sum()


def _with_near(text: str, vocabulary: Iterable[str]) -> str:
    if " " in text.strip():
        return f"{text!r} (to count it as one word, give it to read_corpus in phrases)"
    near = difflib.get_close_matches(text.lower(), vocabulary, n=3, cutoff=0.7)
    return repr(text) + (f" (did you mean {' or '.join(map(repr, near))}?)" if near else "")
