"""Express new documents in the words of a fit."""

import dataclasses
import os
import re
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from ppl_topics.corpus import checks
from ppl_topics.corpus.corpus import Corpus
from ppl_topics.corpus.documents import Documents, Reading
from ppl_topics.corpus.objects import read_object
from ppl_topics.corpus.options import Layout
from ppl_topics.corpus.protocol import AnyCorpus
from ppl_topics.corpus.text import TextSettings, count_terms, normalised
from ppl_topics.errors import InputError, TopicsWarning


def match_vocabulary(
    documents: Any, vocabulary: Sequence[str], text_settings: TextSettings | None
) -> Corpus:
    """`documents` as a corpus over exactly `vocabulary`, with the same rows and ids.

    Words are matched by spelling, not by column. Text, including a corpus's `texts`, is counted
    with `text_settings`. The result's `unknown_tokens` says how many tokens, stop words aside,
    each document lost.
    """
    vocabulary = tuple(vocabulary)
    if isinstance(documents, AnyCorpus):
        documents = documents.load()
        if _is_matched(documents, vocabulary, text_settings):
            return documents
    found = _new_documents(documents)
    settings = _counting_settings(found.text_settings, vocabulary, text_settings)
    counts, words = _count(found, vocabulary, settings)
    columns = _columns(
        words, vocabulary, ignore_case=found.texts is not None and settings.lowercase
    )
    matched = Corpus(
        counts @ _selection(columns, len(vocabulary)),
        vocabulary,
        found.metadata,
        found.ids,
        texts=found.texts,
        text_settings=settings,
    )
    stop_words = set(settings.stop_words)
    unknown = (columns < 0) & np.array([word not in stop_words for word in words], bool)
    matched.unknown_tokens = (counts @ unknown.astype(np.int32)).astype(np.int64)

    was_logged = _is_logged(found.text_settings)
    if was_logged and found.counts is not None:
        matched.text_settings = dataclasses.replace(settings, log_counts=True)
    elif was_logged or _is_logged(text_settings):
        return matched.log_counts()
    return matched


def as_word(text: str, vocabulary: Sequence[str], text_settings: TextSettings | None) -> str | None:
    """The word of `vocabulary` that `text` would be counted as, if there is exactly one."""
    if text in vocabulary:
        return text
    settings = _counting_settings(None, tuple(vocabulary), text_settings)
    spellings = [normalised(text.strip(), lowercase=settings.lowercase)]
    if settings.tokenizer or not settings.custom_tokenizer:
        spellings.append(" ".join(w for w in settings.words(text) if w not in settings.stop_words))
    columns = _columns(spellings, vocabulary, ignore_case=settings.lowercase)
    return next((vocabulary[column] for column in columns if column >= 0), None)


def _new_documents(source: Any) -> Documents:
    if isinstance(source, os.PathLike) or (isinstance(source, str) and _is_file_name(source)):
        raise InputError(
            f"{str(source)!r} looks like a file: read it with read_corpus first, or if it is the "
            "text itself put it in a list."
        )
    reading = Reading()
    found = read_object([source] if isinstance(source, str) else source, Layout(), reading)
    for doubt in reading.doubts:
        warnings.warn(f"{doubt} (That is an option of read_corpus.)", TopicsWarning, stacklevel=4)
    return found


def _is_file_name(text: str) -> bool:
    has_suffix = re.fullmatch(r"\S+\.(txt|csv|tsv|jsonl?|xlsx|parquet|npz|mtx|h5ad|gz|zip)", text)
    return bool(has_suffix) or ("." in text and os.path.isfile(text))  # noqa: PTH113


def _is_logged(settings: TextSettings | None) -> bool:
    return settings is not None and settings.log_counts


def _is_matched(corpus: Corpus, vocabulary: tuple[str, ...], settings: TextSettings | None) -> bool:
    if corpus.vocabulary != vocabulary:
        return False
    if corpus.texts is not None and settings is not None and settings.from_text:
        return corpus.text_settings == settings
    return _is_logged(corpus.text_settings) or not _is_logged(settings)


def _counting_settings(
    own: TextSettings | None, vocabulary: tuple[str, ...], fitted: TextSettings | None
) -> TextSettings:
    if fitted is not None and fitted.from_text:
        passed_again = own.tokenizer if own is not None and fitted.custom_tokenizer else None
        tokenizer = fitted.tokenizer or passed_again
        return dataclasses.replace(fitted, tokenizer=tokenizer, log_counts=False)
    # Nobody knows how the fit's counts were made, so its words are the only guide.
    settings = own if own is not None and own.from_text else TextSettings()
    return dataclasses.replace(
        settings,
        lowercase=len({word.lower() for word in vocabulary}) == len(vocabulary),
        stop_words=tuple(set(settings.stop_words) - set(vocabulary)),
        log_counts=False,
    )


def _count(
    found: Documents, vocabulary: tuple[str, ...], settings: TextSettings
) -> tuple[sparse.csr_array, Sequence[str]]:
    if found.tokens is not None:
        return count_terms(found.tokens, settings)
    if found.texts is not None:
        if settings.token_pattern is None and not settings.custom_tokenizer:
            _refuse_numbered(vocabulary)
        return count_terms(map(settings.words, found.texts), settings)
    counts = checks.checked_counts(found.counts)
    words = checks.checked_vocabulary(found.vocabulary, counts.shape[1])
    if not is_numbered(words):
        _refuse_numbered(vocabulary)
    elif not is_numbered(vocabulary):
        raise InputError(
            "These counts have numbered columns, which cannot be matched to the fit's words: give "
            "their words with vocabulary= (--vocab); for the fit's own columns, that is "
            "Corpus(counts, vocabulary=fit.vocabulary)."
        )
    return counts, words


def is_numbered(words: Sequence[str]) -> bool:
    return all(word.isdecimal() and len(word) < 10 for word in words)


def _refuse_numbered(vocabulary: Sequence[str]) -> None:
    if is_numbered(vocabulary):
        raise InputError(
            "The fit knows its words only by column number, so words cannot be matched to it: "
            "give counts without a vocabulary, or fit again with one."
        )


def _columns(words: Sequence[str], vocabulary: Sequence[str], *, ignore_case: bool) -> np.ndarray:
    """The column of each word in `vocabulary`, or -1. An exact spelling beats a normalised one."""
    exact = {word: column for column, word in enumerate(vocabulary)}
    alike = {normalised(word, lowercase=ignore_case): column for word, column in exact.items()}
    columns = [exact.get(word, alike.get(normalised(word, lowercase=False), -1)) for word in words]
    return np.array(columns, np.int32)


def _selection(columns: np.ndarray, size: int) -> sparse.csr_array:
    rows = np.flatnonzero(columns >= 0).astype(np.int32)
    ones = np.ones(rows.size, np.int32)
    return sparse.csr_array((ones, (rows, columns[rows])), shape=(columns.size, size))
