"""Stop words: by language, from a file, or as given."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import stop_words as packaged

from ppl_topics.corpus.documents import Reading
from ppl_topics.corpus.formats.source import opened
from ppl_topics.corpus.options import Layout
from ppl_topics.errors import InputError, one_of

# What is left of "we've" and "doesn't" once words are split at the apostrophe.
_CONTRACTIONS = (
    *("ll", "ve", "aren", "couldn", "didn", "doesn", "don", "hadn", "hasn", "haven", "isn"),
    *("mustn", "shouldn", "wasn", "weren", "wouldn", "did", "does"),
)

LANGUAGES = tuple(sorted(set(packaged.AVAILABLE_LANGUAGES)))


def stop_list(choice: Any) -> list[str]:
    """The words meant by a language, a file, several of them joined by "+", or a list."""
    if choice is None or choice is False:
        return []
    if isinstance(choice, os.PathLike):
        return _file_list(Path(choice))
    if isinstance(choice, str):
        parts = [choice] if os.path.exists(choice) else choice.split("+")  # noqa: PTH110
        return [word for part in parts for word in _named_list(part)]
    words = list(choice) if isinstance(choice, Iterable) else [choice]
    if not all(isinstance(word, str) for word in words):
        raise InputError("stop_words must be a language, a file, a list of words or None.")
    return words


def _named_list(name: str) -> list[str]:
    language = packaged.LANGUAGE_MAPPING.get(name.lower(), name.lower())
    if language == "none":
        return []
    if language not in LANGUAGES and (set(name) & set("./\\") or os.path.exists(name)):  # noqa: PTH110
        return _file_list(Path(name))
    if one_of("stop-word language", language, LANGUAGES) != "english":
        return packaged.get_stop_words(language)
    # That package's English list has over a thousand words, "world" and "research" among them.
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    return [*ENGLISH_STOP_WORDS, *_CONTRACTIONS]


def _file_list(path: Path) -> list[str]:
    with opened(path, Layout(), Reading()) as source, source.text() as stream:
        lines = [line for line in stream if not line.startswith("#")]
    return " ".join(lines).replace(",", " ").replace(";", " ").split()


def other_language(words: Sequence[str], tokens: Iterable[int]) -> str | None:
    """A language whose stop words make up far more of the text than English ones do."""
    frequency = Counter(dict(zip(words, map(int, tokens), strict=True)))
    covered = {name: sum(frequency[word] for word in set(_named_list(name))) for name in LANGUAGES}
    best = max(covered, key=covered.__getitem__)
    return best if covered[best] > max(2 * covered["english"], frequency.total() / 5, 50) else None
