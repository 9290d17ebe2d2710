"""Text to tokens, and tokens to counts."""

import dataclasses
import functools
import itertools
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import regex
from scipy import sparse

from ppl_topics.corpus import limits
from ppl_topics.corpus.checks import storable
from ppl_topics.errors import InputError, whole_number

type Tokenizer = Callable[[str], Iterable[str]]

# Saved fits rely on these rules. To change them, add a setting and keep these as its default.
_UNSPACED = r"[\p{Han}\p{Hiragana}]"
_KATAKANA = r"[\p{Katakana}ーｰﾞﾟ]"
_WORD_CHARACTER = rf"[\w--{_UNSPACED}--{_KATAKANA}]"  # Unlike `re`'s, this \w includes marks.
_RUNS = regex.compile(rf"(?V1)({_UNSPACED}+)|({_KATAKANA}{{2,}}|{_WORD_CHARACTER}{{2,}})")
_LETTER = regex.compile(r"\p{L}")
_ASCII_WORDS = re.compile(r"\b(?=[0-9_]*[A-Za-z])\w\w+", re.ASCII)
_INVISIBLE = re.compile("[\xad\u2060\ufeff\ufe00-\ufe0f]")
_LONGEST_NGRAM = 10


@dataclasses.dataclass(frozen=True, kw_only=True)
class TextSettings:
    """How documents became counts. A fit keeps this, to treat new documents in the same way.

    Attributes:
        from_text: False if the corpus arrived as counts or tokens, made in an unknown way.
        lowercase: Whether text is lower-cased before it is split.
        token_pattern: A regular expression for a token, in place of the default rules.
        stop_words: The words removed, themselves rather than the name of a list that may change.
        ngrams: The longest run of consecutive words counted as a term.
        log_counts: Whether each count w became round(log(1 + w)).
        custom_tokenizer: Whether a user's function split the text.
        tokenizer: That function. It is never saved.
    """

    from_text: bool = True
    lowercase: bool = True
    token_pattern: str | None = None
    stop_words: tuple[str, ...] = dataclasses.field(default=(), repr=False)
    ngrams: int = 1
    log_counts: bool = False
    custom_tokenizer: bool = False
    tokenizer: Tokenizer | None = dataclasses.field(default=None, compare=False)

    def __post_init__(self) -> None:
        ngrams = whole_number("ngrams", self.ngrams)
        limits.check("ngrams", ngrams, _LONGEST_NGRAM, "2 or 3 is usual")
        object.__setattr__(self, "ngrams", ngrams)
        object.__setattr__(self, "stop_words", tuple(sorted(set(self.stop_words))))
        if self.token_pattern is not None:
            _compiled(self.token_pattern)
        if self.tokenizer is not None:
            if not callable(self.tokenizer) or self.token_pattern is not None:
                raise InputError(
                    "tokenizer must be a function from a text to its words, without token_pattern."
                )
            object.__setattr__(self, "custom_tokenizer", True)

    def to_dict(self) -> dict[str, Any]:
        """The settings as plain JSON values."""
        values = {name: getattr(self, name) for name in _SAVED_TYPES}
        return values | {"stop_words": list(self.stop_words)}

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> "TextSettings":
        if not isinstance(values, Mapping):
            raise InputError("The saved text settings are damaged.")
        for name, value in values.items():
            if name not in _SAVED_TYPES:
                raise InputError(f"The text setting {name!r} is unknown: upgrade ppl-topics.")
            if not isinstance(value, _SAVED_TYPES[name]) or (
                isinstance(value, list) and not all(isinstance(word, str) for word in value)
            ):
                raise InputError(f"The saved text setting {name!r} is damaged.")
        return cls(**values)

    def describe(self) -> list[str]:
        """What was done to the documents, in order: a short phrase in lower case for each step."""
        logged = ["each count replaced by round(log(1 + count))"] * self.log_counts
        if not self.from_text:
            return ["given as counts or tokens", *logged]
        rule = f" by the pattern {self.token_pattern}" if self.token_pattern else ""
        return [
            "lower-cased" if self.lowercase else "case kept",
            f"split into words{' by a custom tokenizer' if self.custom_tokenizer else rule}",
            *[f"{len(self.stop_words):,} stop words removed"] * bool(self.stop_words),
            *[f"runs of up to {self.ngrams} words also counted"] * (self.ngrams > 1),
            *logged,
        ]

    def words(self, text: str) -> list[str]:
        """The words of `text` in order, stop words included."""
        fix = "divide it"
        limits.check("A text's length in characters", len(text), limits.DOCUMENT_CHARACTERS, fix)
        if self.custom_tokenizer:
            return self._custom_words(text)
        text = normalised(text, lowercase=self.lowercase)
        if self.token_pattern is None:
            return _default_words(text)
        return [storable(word) for word in _compiled(self.token_pattern).findall(text) if word]

    def _custom_words(self, text: str) -> list[str]:
        if self.tokenizer is None:
            raise InputError(
                "This fit's text was split by your own tokenizer, which is not saved with it: "
                "in Python, pass it read_corpus(documents, tokenizer=...) or lists of tokens."
            )
        # A tagger or segmenter may need the capitals, so they go afterwards.
        found = self.tokenizer(normalised(text, lowercase=False))
        words = list(found) if isinstance(found, Iterable) and not isinstance(found, str) else None
        if words is None or not all(isinstance(word, str) for word in words):
            raise InputError(f"tokenizer must return a list of strings, not {found!r:.60}.")
        return [storable(normalised(w, lowercase=self.lowercase)) for w in words if w.strip()]


_SAVED_TYPES: dict[str, Any] = {
    "from_text": bool,
    "lowercase": bool,
    "token_pattern": str | None,
    "stop_words": list,
    "ngrams": int,
    "log_counts": bool,
    "custom_tokenizer": bool,
}


def normalised(text: str, *, lowercase: bool) -> str:
    """One spelling for text that looks the same: accents composed, soft hyphens gone."""
    if lowercase:
        text = text.replace("İ", "i").lower()  # Python would leave a stray combining dot.
    return text if text.isascii() else unicodedata.normalize("NFC", _INVISIBLE.sub("", text))


def _default_words(text: str) -> list[str]:
    if text.isascii():
        return _ASCII_WORDS.findall(text)
    words = []
    for unspaced, word in _RUNS.findall(text):
        if unspaced:
            words += [unspaced[start : start + 2] for start in range(max(len(unspaced) - 1, 1))]
        elif word.isalpha() or _LETTER.search(word):
            # Opens ligatures and full-width letters. On the whole text it would glue "™" on.
            words.append(unicodedata.normalize("NFKC", word))
    return words


@functools.lru_cache(maxsize=8)
def _compiled(pattern: str) -> regex.Pattern[str]:
    try:
        compiled = regex.compile(pattern)
    except (regex.error, TypeError, RecursionError) as error:
        raise InputError(f"token_pattern is not a regular expression ({error}).") from error
    if compiled.groups > 1:
        raise InputError("token_pattern may capture one group at most: write (?:...) instead.")
    return compiled


def count_terms(
    documents: Iterable[Sequence[str]], settings: TextSettings
) -> tuple[sparse.csr_array, tuple[str, ...]]:
    """Count words and n-grams, in alphabetical columns, of which there may be none.

    Stop words are left out of n-grams but counted as words, so that pruning can report them.
    """
    # scikit-learn takes a second to import, which users with counts should not pay.
    from sklearn.feature_extraction.text import CountVectorizer

    analyzer = functools.partial(_terms, stop_words=set(settings.stop_words), n=settings.ngrams)
    vectorizer = CountVectorizer(analyzer=analyzer, dtype="int32")
    # It refuses documents without any word. The empty string is no word, and sorts first.
    counts = vectorizer.fit_transform(itertools.chain(documents, [[""]]))
    terms = sorted(vectorizer.vocabulary_)
    return sparse.csr_array(counts)[:-1, 1:], tuple(terms[1:])


def _terms(words: Sequence[str], stop_words: set[str], n: int) -> Iterable[str]:
    limits.check("A document's length", len(words), limits.DOCUMENT_TOKENS, "divide it")
    if n == 1:
        return words
    kept = [word for word in words if word not in stop_words]
    runs = (kept[i : i + size] for size in range(2, n + 1) for i in range(len(kept) - size + 1))
    return itertools.chain(words, map(" ".join, runs))
