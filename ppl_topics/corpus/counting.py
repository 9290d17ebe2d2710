"""From what a reader found to a pruned Corpus."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any

from scipy import sparse

from ppl_topics.corpus import checks
from ppl_topics.corpus.corpus import Corpus
from ppl_topics.corpus.documents import Documents, Reading
from ppl_topics.corpus.matching import match_vocabulary
from ppl_topics.corpus.options import option
from ppl_topics.corpus.pruning import Pruning, prune
from ppl_topics.corpus.stop_lists import other_language, stop_list
from ppl_topics.corpus.text import TextSettings, count_terms, normalised
from ppl_topics.errors import InputError


def count_documents(
    found: Documents, settings: TextSettings, stop_words: Any, rules: Pruning, reading: Reading
) -> Corpus:
    """Text gets English stop words and pruning by default. Anything else is taken as it is."""
    is_default = isinstance(stop_words, str) and stop_words == "auto"
    is_raw_text = found.texts is not None and found.vocabulary is None
    if is_default:
        stop_words = "english" if is_raw_text else None
    settings = _with_stop_words(found, settings, stop_list(stop_words))
    if is_raw_text:
        rules = rules.with_text_defaults(len(found))
        reading.choices["stop words"] = stop_words if isinstance(stop_words, str) else "as given"
    if found.counts is not None and rules == Pruning() and not settings.stop_words:
        return _corpus(found, found.counts, found.vocabulary, found.text_settings)

    counts, words = _count(found, settings)
    if is_default and is_raw_text and (language := other_language(words, counts.sum(axis=0))):
        reading.doubts.append(
            f"The text looks {language.title()}, but English stop words were removed: pass "
            f"{option('stop_words', language)}."
        )
    keep, reading.removed = prune(counts, words, settings.stop_words, rules)
    if not keep.any():
        raise InputError(_why_no_words(reading))
    kept = found.text_settings if found.counts is not None else settings
    return _corpus(found, counts[:, keep], list(itertools.compress(words, keep)), kept)


def _with_stop_words(found: Documents, settings: TextSettings, words: list[str]) -> TextSettings:
    if found.texts is None:
        splits_text = settings.custom_tokenizer or settings.token_pattern is not None
        if splits_text or (found.counts is not None and settings.ngrams > 1):
            raise InputError(
                "These documents are already split or counted, so tokenizer, token_pattern and "
                "ngrams cannot apply: leave them out."
            )
        settings = dataclasses.replace(settings, from_text=False, lowercase=False)
    spelt = (checks.storable(normalised(word, lowercase=settings.lowercase)) for word in words)
    return dataclasses.replace(settings, stop_words=tuple(spelt))


def _count(found: Documents, settings: TextSettings) -> tuple[sparse.csr_array, Sequence[str]]:
    if found.counts is not None:
        counts = checks.checked_counts(found.counts)
        return counts, checks.checked_vocabulary(found.vocabulary, counts.shape[1])
    if found.vocabulary is not None:
        matched = match_vocabulary(found, found.vocabulary, settings)
        return matched.counts, matched.vocabulary
    if found.texts is not None:
        return count_terms(map(settings.words, found.texts), settings)
    return count_terms(found.tokens or [], settings)


def _corpus(found: Documents, counts: Any, words: Any, settings: TextSettings | None) -> Corpus:
    return Corpus(
        counts, words, found.metadata, found.ids, texts=found.texts, text_settings=settings
    )


def _why_no_words(reading: Reading) -> str:
    if reading.removed:
        rules = ", ".join(f"{each.rule} removed {each.words:,}" for each in reading.removed)
        return (
            f"No words are left ({rules}): relax those options, for instance with "
            f"{option('min_df', 1)} or {option('stop_words', 'none')}."
        )
    return (
        "The corpus is empty: its documents have no words, which need a letter and at least two "
        f"characters. Check {option('text')}, {option('format')} and {option('token_pattern')}."
    )
