"""From documents to counts of their terms: words, phrases and n-grams, gathered by stem."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import regex
import Stemmer
from scipy import sparse

from ppl_topics.corpus import limits
from ppl_topics.corpus.text import words as rules
from ppl_topics.corpus.text.settings import TextSettings

type Document = str | Sequence[str]  # a text, or its tokens

_STOP = r"[\p{Sentence_Terminal}…;]"  # A semicolon is also Greek's question mark.
_SENTENCE_END = regex.compile(rf"{_STOP}*|\s+")
_BETWEEN_SENTENCES = regex.compile(
    rf"""\s(?<={_STOP}["'\p{{Pf}}\p{{Pe}}]{{0,3}}\s)|(?<=[。！？])|\n[^\S\n]*\n"""
)


class Terms:
    """The terms of texts or, with `of_tokens`, of lists of tokens."""

    def __init__(self, settings: TextSettings, *, of_tokens: bool = False) -> None:
        self.settings, self._of_tokens = settings, of_tokens
        self.stop_words = frozenset(settings.stop_words)
        self.has_default_rules = settings.has_default_rules and not of_tokens
        self._stemmer: Any = settings.stem and Stemmer.Stemmer(settings.stem, maxCacheSize=0)
        self.stems: dict[str, str] = {}  # of every word that it has met
        self.key = functools.cache(self._key)
        self.is_word = functools.cache(self._is_word)
        self._is_end = functools.cache(_SENTENCE_END.fullmatch)
        # A stop word such as "e-mail" is first put together, as a phrase is, and then removed.
        self._whole = dict.fromkeys([*settings.phrases, *self._compound_stop_words()])
        self._by_start: dict[tuple[str, ...], list[tuple[int, list[str], str]]] = defaultdict(list)
        for rank, phrase in enumerate(self._whole):
            keys = list(map(self.key, self.split(phrase)))
            self._by_start[tuple(keys[:2])].append((rank, keys, phrase))

    def _compound_stop_words(self) -> list[str]:
        if self.settings.edition == 1 or self._of_tokens:
            return []
        odd = (w for w in self.settings.stop_words if not w.isalnum() or self.has_default_rules)
        return sorted((word for word in odd if len(self.split(word)) > 1), key=len, reverse=True)

    def _key(self, term: str) -> str:
        """What terms with the same stem share. A stop word is not stemmed, and shares nothing."""
        if not self._stemmer or term in self.stop_words:
            return term
        return "\0" + " ".join(map(self._stem, term.split(" ")))

    def _stem(self, word: str) -> str:
        saved = (self.settings.stems or {}).get(word)
        self.stems[word] = stem = self._stemmer.stemWord(word) if saved is None else saved
        return stem

    def stems_within(self, terms: Iterable[str]) -> dict[str, str]:
        """The stem of each word met that could be part of one of these terms, and of no other."""
        wanted = {self._stem(word) for term in terms for word in term.split(" ")}
        wanted.update(key[1:] for same in self._by_start.values() for x in same for key in x[1])
        return {word: stem for word, stem in sorted(self.stems.items()) if stem in wanted}

    def _is_word(self, piece: str) -> bool:
        if not self.has_default_rules:
            return bool(piece)
        return piece in self._whole or bool(rules.words(piece, rules.LATEST_EDITION, turkish=False))

    def split(self, phrase: str) -> list[str]:
        """The pieces that a document must have in a row to hold the phrase."""
        if self._of_tokens:
            return phrase.split()
        if self.settings.custom_tokenizer:
            # One for marked-up text may fail on a bare word. Real faults show on the documents.
            with suppress(Exception):
                return self.pieces(phrase)
            return []
        return self.pieces(phrase)

    def pieces(self, document: Document) -> list[str]:
        """The words, and what is known of what parts them. An empty piece ends a sentence."""
        if not isinstance(document, str):
            return list(document)
        document = self.settings.prose(document)
        if self.has_default_rules:
            return rules.pieces(self.settings.cleaned(document), turkish=self.settings.turkish)
        sentences = filter(str.strip, _BETWEEN_SENTENCES.split(document))
        words = self.settings.words_of_prose
        return [piece for each in sentences for piece in (*words(each), "")][:-1]

    def __call__(self, document: Document) -> Iterable[str]:
        """Stop words are left out of n-grams but counted as words, so that they can be reported."""
        settings = self.settings
        if self._whole or (settings.ngrams > 1 and settings.edition > 1):
            pieces = self._joined(self.pieces(document)) if self._whole else self.pieces(document)
            words = list(filter(self.is_word, pieces))
            parts = itertools.groupby(pieces, lambda piece: bool(self._is_end(piece)))
            sentences: Iterable[Iterable[str]] = (
                filter(self.is_word, part) for is_end, part in parts if not is_end
            )
        else:
            words = settings.words(document) if isinstance(document, str) else list(document)
            sentences = [words]
        limits.check("A document's length", len(words), limits.DOCUMENT_TOKENS, "divide it")
        if settings.vectorizer and settings.vectorizer.get("binary"):
            return set(words)
        if settings.ngrams == 1:
            return words
        return itertools.chain(words, itertools.chain.from_iterable(map(self._ngrams, sentences)))

    def _ngrams(self, sentence: Iterable[str]) -> Iterable[str]:
        kept = [word for word in sentence if word not in self.stop_words]
        sizes = range(2, self.settings.ngrams + 1)
        return (" ".join(kept[i : i + n]) for n in sizes for i in range(len(kept) - n + 1))

    def _joined(self, pieces: list[str]) -> list[str]:
        keys = list(map(self.key, pieces)) if self._stemmer else pieces
        is_start = map(self._by_start.__contains__, itertools.pairwise(keys))
        matches = sorted(
            (rank, start, start + len(wanted), phrase)
            for start in itertools.compress(itertools.count(), is_start)
            for rank, wanted, phrase in self._by_start[keys[start], keys[start + 1]]
            if keys[start : start + len(wanted)] == wanted
        )
        kept = bytearray(b"\1" * len(pieces))
        claimed = bytearray(len(pieces))
        for _, start, stop, phrase in matches:
            if not any(claimed[start:stop]):
                claimed[start:stop] = b"\1" * (stop - start)
                pieces[start], kept[start + 1 : stop] = phrase, bytes(stop - start - 1)
        return list(itertools.compress(pieces, kept))

    def count(self, documents: Iterable[Document]) -> tuple[sparse.csr_array, tuple[str, ...]]:
        """Counts of the terms as they are spelt, in alphabetical columns. There may be none."""
        # scikit-learn takes a second to import, which users with counts should not pay.
        from sklearn.feature_extraction.text import CountVectorizer

        vectorizer = CountVectorizer(analyzer=iter, dtype="int32")
        # It refuses documents without any word. The empty string is no word, and sorts first.
        counts = vectorizer.fit_transform(itertools.chain(map(self, documents), [[""]]))
        return sparse.csr_array(counts)[:-1, 1:], tuple(sorted(vectorizer.vocabulary_)[1:])


def gathered(counts: sparse.csr_array, columns: np.ndarray, width: int) -> sparse.csr_array:
    """Each column of `counts` added to the one that `columns` gives it, or dropped for -1."""
    rows = np.flatnonzero(columns >= 0).astype(np.int32)
    entries = np.ones(rows.size, np.int32), (rows, columns[rows].astype(np.int32))
    return counts @ sparse.csr_array(entries, shape=(columns.size, width))
