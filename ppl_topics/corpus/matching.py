"""Express new documents in the words of a fit."""

import dataclasses
import functools
import os
import re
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
from ppl_topics.corpus.text import TextSettings
from ppl_topics.corpus.text.terms import Terms, gathered
from ppl_topics.corpus.text.words import normalised
from ppl_topics.errors import InputError, warn


def match_vocabulary(
    documents: Any,
    vocabulary: Sequence[str],
    text_settings: TextSettings | None,
    *,
    stems: dict[str, str] | None = None,
) -> Corpus:
    """`documents` as a corpus over exactly `vocabulary`, with the same rows and ids.

    Words are matched by spelling, not by column. Text, including a corpus's `texts`, is counted
    with `text_settings`. The result's `unknown_tokens` says how many tokens, stop words aside,
    each document lost. `stems` is given the stem of each word that is met.
    """
    vocabulary = tuple(vocabulary)
    if isinstance(documents, AnyCorpus):
        documents = documents.load()
        if _is_matched(documents, vocabulary, text_settings):
            return documents
    found = _new_documents(documents)
    settings = _counting_settings(found.text_settings, vocabulary, text_settings)
    terms = Terms(settings, of_tokens=found.texts is None)
    counts, words = _count(found, vocabulary, terms)
    ignore_case = found.texts is not None and settings.lowercase
    columns = _columns(words, vocabulary, terms, ignore_case=ignore_case)
    if stems is not None:
        stems.update(terms.stems)
    matched = Corpus(
        gathered(counts, columns, len(vocabulary)),
        vocabulary,
        found.metadata,
        found.ids,
        texts=found.texts,
        text_settings=settings,
    )
    unknown = (columns < 0) & np.array([word not in terms.stop_words for word in words], bool)
    matched.unknown_tokens = (counts @ unknown.astype(np.int32)).astype(np.int64)

    was_logged = _is_logged(found.text_settings)
    if was_logged and found.counts is not None:
        matched.text_settings = dataclasses.replace(settings, log_counts=True)
    elif was_logged or _is_logged(text_settings):
        return matched.log_counts()
    return matched


def as_word(text: str, vocabulary: Sequence[str], text_settings: TextSettings | None) -> str | None:
    """The word of `vocabulary` that `text` would be counted as, if there is exactly one.

    Several words are never taken for one of them, as "after school" would be for "school".
    """
    if text in vocabulary:
        return text
    settings = _counting_settings(None, tuple(vocabulary), text_settings)
    terms = Terms(dataclasses.replace(settings, ngrams=1))
    spellings = [" ".join(settings.cleaned(text).split())]
    if settings.vectorizer:
        spellings += found if len(found := terms.split(text)) == 1 else []
    elif terms.split(text):
        spellings.append(" ".join(word for word in terms(text) if word not in terms.stop_words))
    if " " in spellings[0]:
        spellings = [spelling for spelling in spellings if " " in spelling]
    columns = _columns(spellings, vocabulary, terms, ignore_case=settings.lowercase)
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
        warn(f"{doubt} (That is an option of read_corpus.)")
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
        tokenizer = fitted.tokenizer
        if tokenizer is None and fitted.custom_tokenizer and own is not None:
            tokenizer = own.tokenizer or (own.words if own.vectorizer else None)
            if (
                own.vectorizer and not fitted.vectorizer
            ):  # The first release took it for a tokenizer.
                fitted = dataclasses.replace(fitted, vectorizer=own.vectorizer)
        return dataclasses.replace(fitted, tokenizer=tokenizer, log_counts=False)
    # Nobody knows how the fit's text was split, so its words are the only guide.
    edition = fitted.edition if fitted else 1
    settings = own if own is not None and own.from_text else TextSettings(edition=edition)
    if settings.edition > max(edition, 2):  # Such a fit's words may well come from links.
        settings = dataclasses.replace(settings, edition=2)
    if fitted is not None and edition > 1:
        settings = dataclasses.replace(
            settings,
            stop_words=settings.stop_words + fitted.stop_words,
            ngrams=max(settings.ngrams, fitted.ngrams),
            stem=fitted.stem or settings.stem,
            stems=fitted.stems if fitted.stem else settings.stems,
            phrases=fitted.phrases or settings.phrases,
        )
    if settings.vectorizer:
        return dataclasses.replace(settings, log_counts=False)
    return dataclasses.replace(
        settings,
        lowercase=len({word.lower() for word in vocabulary}) == len(vocabulary),
        stop_words=tuple(set(settings.stop_words) - set(vocabulary)),
        log_counts=False,
    )


def _count(
    found: Documents, vocabulary: tuple[str, ...], terms: Terms
) -> tuple[sparse.csr_array, Sequence[str]]:
    if found.counts is None:
        if terms.has_default_rules:
            _refuse_numbered(vocabulary)
        return terms.count(found.rows)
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
    elif found.vocabulary is None or words == checks.checked_vocabulary(None, len(words)):
        _check_width(len(words), vocabulary, is_bare=found.vocabulary is None)
    return counts, words


def _check_width(width: int, vocabulary: tuple[str, ...], *, is_bare: bool) -> None:
    """Columns without words are matched by number, which is right only if they are the fit's."""
    needed = max(map(int, vocabulary)) + 1
    if width == needed or (width > needed > len(vocabulary)):  # Pruning may have taken the last.
        return
    problem = (
        f"These counts have {width:,} columns and no words, and the fit's columns are numbered up "
        f"to {needed - 1:,}"
    )
    fix = "use the vectorizer's transform, not fit_transform, or give both their vocabulary"
    if is_bare:
        raise InputError(f"{problem}: {fix}.")
    message = f"{problem}. They were matched by number: if the numbers mean other words, {fix}."
    warn(message)


def is_numbered(words: Sequence[str]) -> bool:
    return all(word.isdecimal() and len(word) < 10 for word in words)


def _refuse_numbered(vocabulary: Sequence[str]) -> None:
    if is_numbered(vocabulary):
        raise InputError(
            "The fit knows its words only by column number, so words cannot be matched to it: "
            "give counts without a vocabulary, or fit again with one."
        )


def _columns(
    words: Sequence[str], vocabulary: Sequence[str], terms: Terms, *, ignore_case: bool
) -> np.ndarray:
    """The column of each word in `vocabulary`, or -1. An exact spelling beats a like one."""
    exact, alike = _indexes(tuple(vocabulary), terms.settings, ignore_case)
    if terms.settings.vectorizer and not terms.settings.stem:
        return np.array([exact.get(checks.storable(word), -1) for word in words], np.int32)
    keys = (terms.key(normalised(word, lowercase=False)) for word in words)
    columns = [exact.get(word, alike.get(key, -1)) for word, key in zip(words, keys, strict=True)]
    return np.array(columns, np.int32)


@functools.lru_cache(maxsize=4)  # for a large vocabulary this costs more than reading a document
def _indexes(
    vocabulary: tuple[str, ...], settings: TextSettings, ignore_case: bool
) -> tuple[dict[str, int], dict[str, int]]:
    """Each word's column, by its spelling and by its key."""
    key = Terms(settings, of_tokens=True).key
    exact = {word: column for column, word in enumerate(vocabulary)}
    return exact, {key(normalised(w, lowercase=ignore_case)): n for w, n in exact.items()}
