"""`TextSettings`: how documents became counts."""

import copy
import dataclasses
import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import regex
import Stemmer

from ppl_topics.corpus import limits
from ppl_topics.corpus.checks import storable
from ppl_topics.corpus.text import markup
from ppl_topics.corpus.text import words as rules
from ppl_topics.errors import InputError, one_of, whole_number

type Tokenizer = Callable[[str], Iterable[str]]

_LONGEST_NGRAM = 10
_ALWAYS_SAVED: dict[str, Any] = {
    "from_text": bool,
    "lowercase": bool,
    "token_pattern": str | None,
    "stop_words": list,
    "ngrams": int,
    "log_counts": bool,
    "custom_tokenizer": bool,
}
# The first release lacks these, and refuses a file that has them.
_SAVED_IF_SET = {
    "edition": int,
    "turkish": bool,
    "stem": str,
    "stems": dict,
    "phrases": list,
    "vectorizer": dict,
    "unknown_share": float,
}
_VECTORIZER_KEYS = ("analyzer", "strip_accents", "ngram_range", "binary")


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
        edition: Of the rules for words and sentences. Files of the first release have 1.
        turkish: Whether I is the capital of ı, and what follows an apostrophe is a suffix.
        stem: The language of the Snowball stemmer.
        stems: The stem of each spelling that was counted, whatever stemmer is installed later.
        phrases: Each is counted as one word. Where two overlap, the earlier one wins.
        vectorizer: If scikit-learn counted the text, the rest of its parameters.
        unknown_share: The share of a new document's tokens, stop words aside, that the vocabulary
            can be expected to lack if it is like those counted.
    """

    from_text: bool = True
    lowercase: bool = True
    token_pattern: str | None = None
    stop_words: tuple[str, ...] = dataclasses.field(default=(), repr=False)
    ngrams: int = 1
    log_counts: bool = False
    custom_tokenizer: bool = False
    tokenizer: Tokenizer | None = dataclasses.field(default=None, compare=False)
    edition: int = 1
    turkish: bool = False
    stem: str | None = None
    stems: dict[str, str] | None = dataclasses.field(default=None, repr=False, hash=False)
    phrases: tuple[str, ...] = dataclasses.field(default=(), repr=False)
    vectorizer: dict[str, Any] | None = dataclasses.field(default=None, hash=False)
    unknown_share: float | None = dataclasses.field(default=None, compare=False)

    def __post_init__(self) -> None:
        ngrams = whole_number("ngrams", self.ngrams)
        limits.check("ngrams", ngrams, _LONGEST_NGRAM, "2 or 3 is usual")
        object.__setattr__(self, "ngrams", ngrams)
        object.__setattr__(self, "stop_words", tuple(sorted(set(self.stop_words))))
        object.__setattr__(self, "phrases", tuple(dict.fromkeys(self.phrases)))
        if not 1 <= self.edition <= rules.LATEST_EDITION:
            raise InputError("The text settings use unknown rules for words: upgrade ppl-topics.")
        if self.stem is not None:
            one_of("language for stem", self.stem, Stemmer.algorithms())
        if self.token_pattern is not None:
            _compiled(self.token_pattern)
        if self.tokenizer is not None:
            if not callable(self.tokenizer) or self.token_pattern is not None:
                raise InputError(
                    "tokenizer must be a function from a text to its words, without token_pattern."
                )
            object.__setattr__(self, "custom_tokenizer", True)

    @classmethod
    def of_vectorizer(cls, vectorizer: Any) -> "TextSettings":
        """Settings under which scikit-learn itself splits new text, as it did for `vectorizer`."""
        saved = {name: getattr(vectorizer, name) for name in _VECTORIZER_KEYS}
        saved["binary"] = bool(saved["binary"])
        steps = (vectorizer.tokenizer, vectorizer.preprocessor, *saved.values())
        if any(map(callable, steps)) or not type(vectorizer).__module__.startswith("sklearn."):
            split = functools.partial(_analysed, copy.copy(vectorizer))
            return cls(lowercase=False, tokenizer=split, vectorizer={"binary": saved["binary"]})
        by_words = vectorizer.analyzer == "word"
        return cls(
            lowercase=bool(vectorizer.lowercase),
            token_pattern=vectorizer.token_pattern if by_words else None,
            stop_words=tuple(vectorizer.get_stop_words() or ()) if by_words else (),
            vectorizer=saved | {"ngram_range": list(map(int, vectorizer.ngram_range))},
        )

    def to_dict(self) -> dict[str, Any]:
        """The settings as plain JSON values."""
        changed = [
            name for name in _SAVED_IF_SET if getattr(self, name) != getattr(type(self), name)
        ]
        values = {name: getattr(self, name) for name in [*_ALWAYS_SAVED, *changed]}
        return {name: list(x) if isinstance(x, tuple) else x for name, x in values.items()}

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> "TextSettings":
        if not isinstance(values, Mapping):
            raise InputError("The saved text settings are damaged.")
        types = _ALWAYS_SAVED | _SAVED_IF_SET
        for name, value in values.items():
            if name not in types:
                raise InputError(f"The text setting {name!r} is unknown: upgrade ppl-topics.")
            if not (isinstance(value, types[name]) and _is_sound(name, value)):
                raise InputError(f"The saved text setting {name!r} is damaged.")
        return cls(**values)

    @property
    def has_default_rules(self) -> bool:
        return self.token_pattern is None and not (self.custom_tokenizer or self.vectorizer)

    def describe(self) -> list[str]:
        """What was done to the documents, in order: a short phrase in lower case for each step."""
        case = "lower-cased" + " as Turkish" * self.turkish if self.lowercase else "case kept"
        rule = f" by the pattern {self.token_pattern}" if self.token_pattern else ""
        first = [case, f"split into words{' by a custom tokenizer' * self.custom_tokenizer}{rule}"]
        if self.edition > 2 and not self.custom_tokenizer:
            first.insert(0, "HTML, links and email addresses removed")
        if self.vectorizer:
            given = "".join(f", {name}={value}" for name, value in self.vectorizer.items() if value)
            first = [f"counted by a scikit-learn vectorizer (lowercase={self.lowercase}{given})"]
        steps = {
            f"{len(self.phrases):,} phrases each counted as one word": len(self.phrases) > 1,
            "1 phrase counted as one word": len(self.phrases) == 1,
            f"{len(self.stop_words):,} stop words removed": self.stop_words,
            f"runs of up to {self.ngrams} words also counted": self.ngrams > 1,
            f"words reduced to their stems by Snowball's {str(self.stem).title()} stemmer, and "
            "each stem shown as its commonest word": self.stem,
            "each count replaced by round(log(1 + count))": self.log_counts,
        }
        first = first if self.from_text else ["given as counts or tokens"]
        return first + [step for step, is_taken in steps.items() if is_taken]

    def cleaned(self, text: str) -> str:
        return rules.cleaned(text, self.edition, lowercase=self.lowercase, turkish=self.turkish)

    def prose(self, text: str) -> str:
        """`text` without its markup. A user's tokenizer may need that, and so gets it."""
        limits.check_text(text)
        if self.edition < 3 or self.vectorizer:
            return text
        if self.custom_tokenizer:
            return markup.unbroken(text)
        pattern = self.token_pattern
        return markup.prose(text, _compiled(pattern).fullmatch if pattern else None)

    def words(self, text: str) -> list[str]:
        """The words of `text` in order, stop words included; or else a vectorizer's terms."""
        return self.words_of_prose(self.prose(text))

    def words_of_prose(self, text: str) -> list[str]:
        if self.custom_tokenizer:
            return self._custom_words(text)
        if self.vectorizer:
            return self._rebuilt.build_analyzer()(text)
        if self.token_pattern is None:
            return rules.words(self.cleaned(text), self.edition, turkish=self.turkish)
        return [storable(w) for w in _compiled(self.token_pattern).findall(self.cleaned(text)) if w]

    @functools.cached_property
    def _rebuilt(self) -> Any:
        from sklearn.feature_extraction.text import CountVectorizer

        given = {"ngram_range": (1, 1), **(self.vectorizer or {})}
        return CountVectorizer(
            lowercase=self.lowercase,
            stop_words=frozenset(self.stop_words) or None,
            **({"token_pattern": self.token_pattern} if self.token_pattern else {}),
            **given | {"ngram_range": tuple(given["ngram_range"])},
        )

    def _custom_words(self, text: str) -> list[str]:
        if self.tokenizer is None:
            how = "vocabulary=vectorizer" if self.vectorizer else "tokenizer=..."
            raise InputError(
                "This fit's text was split by your own tokenizer, which is not saved with it: "
                f"in Python, pass it read_corpus(documents, {how}) or lists of tokens."
            )
        if self.vectorizer:
            return list(self.tokenizer(text))
        # A tagger or segmenter may need the capitals, so they go afterwards.
        found = self.tokenizer(rules.cleaned(text, self.edition, lowercase=False, turkish=False))
        words = list(found) if isinstance(found, Iterable) and not isinstance(found, str) else None
        if words is None or not all(isinstance(word, str) for word in words):
            raise InputError(f"tokenizer must return a list of strings, not {found!r:.60}.")
        return [storable(self.cleaned(word)) for word in words if word.strip()]


def _is_sound(name: str, value: Any) -> bool:
    if name == "vectorizer":
        return set(value) <= set(_VECTORIZER_KEYS)
    if name == "unknown_share":
        return 0 <= value <= 1
    words = list(value.values()) if name == "stems" else value
    return not isinstance(words, list) or all(isinstance(word, str) for word in words)


def is_vectorizer(vocabulary: object) -> bool:
    return hasattr(vocabulary, "build_analyzer")


def _analysed(vectorizer: Any, text: str) -> list[str]:
    """A function of the module, so that a fit can be pickled whenever its vectorizer can."""
    vectorizer.input = "content"
    return vectorizer.build_analyzer()(text)


@functools.lru_cache(maxsize=8)
def _compiled(pattern: str) -> regex.Pattern[str]:
    try:
        compiled = regex.compile(pattern)
    except (regex.error, TypeError, RecursionError) as error:
        raise InputError(f"token_pattern is not a regular expression ({error}).") from error
    if compiled.groups > 1:
        raise InputError("token_pattern may capture one group at most: write (?:...) instead.")
    return compiled
