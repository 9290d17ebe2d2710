"""From what a reader found to a pruned Corpus."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from ppl_topics.corpus import checks
from ppl_topics.corpus.corpus import Corpus
from ppl_topics.corpus.documents import Documents, Reading
from ppl_topics.corpus.matching import match_vocabulary
from ppl_topics.corpus.objects import vectorizer_settings
from ppl_topics.corpus.options import option
from ppl_topics.corpus.pruning import Pruning, Usage, prune
from ppl_topics.corpus.stop_lists import other_language, stop_list
from ppl_topics.corpus.text import TextSettings, count_terms, normalised
from ppl_topics.errors import InputError


class Counting:
    """Text gets English stop words and pruning by default. Anything else is taken as it is.

    `found` says what kind the documents are, and may be only the first of them.
    """

    def __init__(self, found: Documents, options: Mapping[str, Any], reading: Reading) -> None:
        rules = Pruning(options["min_df"], options["max_df"], options["max_words"])
        splitting = {name: options[name] for name in ("token_pattern", "ngrams", "tokenizer")}
        settings = TextSettings(lowercase=bool(options["lowercase"]), **splitting)
        stop_words = options["stop_words"]
        if found.texts is not None and hasattr(options["vocabulary"], "build_analyzer"):
            settings, rules = vectorizer_settings(options["vocabulary"]), Pruning()
            stop_words = settings.stop_words
        self._is_default = isinstance(stop_words, str) and stop_words == "auto"
        self._is_raw_text = found.texts is not None and found.vocabulary is None
        if self._is_default:
            stop_words = "english" if self._is_raw_text else None
        self._settings = _with_stop_words(found, settings, stop_list(stop_words))
        self._rules, self._reading = rules, reading
        if self._is_raw_text:
            named = isinstance(stop_words, str)
            reading.choices["stop words"] = stop_words if named else "as given"
        is_counts = found.counts is not None
        self.text_settings = found.text_settings if is_counts else self._settings
        self.is_idle = is_counts and rules == Pruning() and not self._settings.stop_words

    def count(self, found: Documents) -> tuple[sparse.csr_array, Sequence[str]]:
        if found.counts is not None:
            counts = checks.checked_counts(found.counts)
            return counts, checks.checked_vocabulary(found.vocabulary, counts.shape[1])
        if found.vocabulary is not None:
            matched = match_vocabulary(found, found.vocabulary, self._settings)
            return matched.counts, matched.vocabulary
        if found.texts is not None:
            return count_terms(map(self._settings.words, found.texts), self._settings)
        return count_terms(found.tokens or [], self._settings)

    def keep(self, words: Sequence[str], usage: Usage) -> np.ndarray:
        """A mask of the words that survive pruning."""
        rules, reading = self._rules, self._reading
        if self._is_raw_text:
            rules = rules.with_text_defaults(usage.total)
            if self._is_default and (language := other_language(words, usage.tokens)):
                reading.doubts.append(
                    f"The text looks {language.title()}, but English stop words were removed: "
                    f"pass {option('stop_words', language)}."
                )
        keep, reading.removed = prune(usage, words, self._settings.stop_words, rules)
        if not keep.any():
            raise InputError(_why_no_words(reading))
        return keep

    def corpus(self, found: Documents) -> Corpus:
        counts, words = found.counts, found.vocabulary
        if not self.is_idle:
            counts, words = self.count(found)
            keep = self.keep(words, Usage.of(counts))
            counts, words = counts[:, keep], list(itertools.compress(words, keep))
        texts, settings = found.kept_texts, self.text_settings
        return Corpus(counts, words, found.metadata, found.ids, texts=texts, text_settings=settings)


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
