"""Stop words by language."""

from collections.abc import Iterable

import stop_words as packaged

from ppl_topics.errors import one_of

# What is left of "we've" and "doesn't" once words are split at the apostrophe.
_CONTRACTIONS = (
    *("ll", "ve", "aren", "couldn", "didn", "doesn", "don", "hadn", "hasn", "haven", "isn"),
    *("mustn", "shouldn", "wasn", "weren", "wouldn", "did", "does"),
)

LANGUAGES = tuple(sorted(set(packaged.AVAILABLE_LANGUAGES)))


def is_language(name: str) -> bool:
    return name.lower() in LANGUAGES or name.lower() in packaged.LANGUAGE_MAPPING


def stop_list(language: str) -> Iterable[str]:
    """The list for a language, given by its English name or two-letter code."""
    name = packaged.LANGUAGE_MAPPING.get(language.lower(), language.lower())
    if one_of("stop-word language", name, LANGUAGES) != "english":
        return packaged.get_stop_words(name)
    # That package's English list has over a thousand words, "world" and "research" among them.
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    return [*ENGLISH_STOP_WORDS, *_CONTRACTIONS]
