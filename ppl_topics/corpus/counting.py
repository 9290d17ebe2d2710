"""From what a reader found to a pruned Corpus."""

import dataclasses
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ppl_topics.corpus import checks, word_lists
from ppl_topics.corpus.corpus import Corpus
from ppl_topics.corpus.documents import Documents, Reading
from ppl_topics.corpus.matching import match_vocabulary
from ppl_topics.corpus.options import option
from ppl_topics.corpus.pruning import Pruning, Usage, prune, removed_table, summaries
from ppl_topics.corpus.tables.names import listed
from ppl_topics.corpus.text.phrases import FEWEST_USES, find_phrases
from ppl_topics.corpus.text.settings import TextSettings, is_vectorizer
from ppl_topics.corpus.text.terms import Terms, gathered
from ppl_topics.corpus.text.words import LATEST_EDITION
from ppl_topics.errors import InputError

_SAMPLED_TEXTS, _SAMPLED_CHARACTERS = 200, 2000
_STEMMERS_LANGUAGE = {None: "english", "porter": "english", "dutch_porter": "dutch"}


class Counting:
    """Text gets stop words and pruning by default. Anything else is taken as it is.

    `found` says what kind the documents are, and may be only the first of them. `options` are
    `read_corpus`'s. Call `find_phrases` if `seeks_phrases`, `count` on each piece, then `choose`.
    """

    def __init__(self, found: Documents, options: Mapping[str, Any], reading: Reading) -> None:
        self._reading = reading
        self._is_counts, self._is_text = found.counts is not None, found.texts is not None
        self._has_own_words = not self._is_counts and found.vocabulary is None
        self._rules = Pruning(options["min_df"], options["max_df"], options["max_words"])
        self._spellings: Counter[str] = Counter()  # the tokens of each, before stemming
        self._stop_lists: dict[str, list[str]] = {}
        self._own_phrases: list[str] = []
        self._own_stop_words: list[str] = []
        self._learned: dict[str, Any] = {}  # settings that are known only once all is counted
        self._unknown_tokens = 0
        self._assumes_english = self.seeks_phrases = False
        self._source_settings = found.text_settings
        if is_vectorizer(options["vocabulary"]):
            _refuse(options, ["stem", "phrases"], "A vectorizer counts in its own way")
            self._source_settings = TextSettings.of_vectorizer(options["vocabulary"])
        if self._is_text and is_vectorizer(options["vocabulary"]):
            self._use(TextSettings.of_vectorizer(options["vocabulary"]))
            self._stop_lists["extra_stop_words"] = _extra_stop_words(options)
        else:
            options = {**options, "stop_words": self._stop_choice(found, options)}
            self._use(_splitting(found, options))
            self._add_stop_words(options, found.vocabulary or ())
            self._add_phrases(options["phrases"], found.vocabulary)
        changes = self._rules != Pruning() or self._settings.stop_words or self._settings.stem
        self.is_idle = self._is_counts and not changes

    def _use(self, settings: TextSettings, **changes: Any) -> None:
        self._settings = dataclasses.replace(settings, **changes)
        self._terms = Terms(self._settings, of_tokens=not self._is_text)

    @property
    def text_settings(self) -> TextSettings | None:
        """Complete only after `choose`."""
        settings = dataclasses.replace(self._settings, **self._learned)
        earlier = self._source_settings
        if not self._is_counts or (settings.stem and earlier is None):
            return settings
        if settings.stem and earlier:
            stop_words = earlier.stop_words + settings.stop_words
            stemming: dict[str, Any] = {"stem": settings.stem, "stems": settings.stems}
            return dataclasses.replace(earlier, stop_words=stop_words, **stemming)
        return earlier

    def _stop_choice(self, found: Documents, options: Mapping[str, Any]) -> Any:
        """By default the first documents' language, since phrases and n-grams depend on it."""
        choice = options["stop_words"]
        is_open = isinstance(choice, str) and choice == "auto" and not options["stem"]
        if not (is_open and self._is_text and self._has_own_words):
            return choice
        split = TextSettings(edition=LATEST_EDITION).words
        openings = itertools.islice(found.texts or (), _SAMPLED_TEXTS)
        tokens = Counter(word for text in openings for word in split(text[:_SAMPLED_CHARACTERS]))
        if language := word_lists.other_language(list(tokens), tokens.values()):
            self._reading.doubts.append(
                f"The text looks {language.title()}, so that language's stop words were removed: "
                f"to confirm it, pass {option('stop_words', language)}."
            )
        return language or choice

    def _add_stop_words(self, options: Mapping[str, Any], vocabulary: Sequence[str]) -> None:
        choice, stem = options["stop_words"], self._settings.stem
        if is_default := isinstance(choice, str) and choice == "auto":
            language = _STEMMERS_LANGUAGE.get(stem, stem)
            # Over a given vocabulary they matter only in that one may share a stem with a word.
            applies = self._is_text and (self._has_own_words or stem is not None)
            choice = language if applies and language in word_lists.LANGUAGES else "none"
            self._assumes_english = self._has_own_words and choice == "english"
        words = word_lists.stop_list(choice)
        if not isinstance(choice, str) and (named := word_lists.language_among(words)):
            self._reading.doubts.append(
                f"{named!r} in a list of stop_words removes just that word. For that language's "
                f"stop words and your own, pass stop_words={named!r}, extra_stop_words=[...]."
            )
        if self._is_text and self._has_own_words:
            self._reading.choices["stop words"] = choice if isinstance(choice, str) else "as given"
        extra = _extra_stop_words(options)
        self._own_stop_words = [*word_lists.not_built_in(words, choice), *extra]
        spared = set(vocabulary if is_default else ())
        self._stop_lists = {
            "stop_words": [word for word in self._as_counted(words) if word not in spared],
            "extra_stop_words": self._as_counted(extra),
        }
        self._use(self._settings, stop_words=set().union(*self._stop_lists.values()))

    def _as_counted(self, entries: list[str]) -> list[str]:
        """Each as it is spelt, and as it would come out of the text: a tokenizer may stem it."""
        spelt = [checks.storable(self._settings.cleaned(entry)) for entry in entries]
        if not self._is_text:
            return entries + spelt
        if not self._settings.has_default_rules:  # which make one of all the apostrophes
            spelt += [entry.replace(a, b) for entry in spelt for a, b in ("'’", "’'") if a in entry]
        pieces = map(self._terms.split, spelt)
        return spelt + [found[0] for found in pieces if len(found) == 1]

    def _add_phrases(self, choice: object, vocabulary: Sequence[str] | None) -> None:
        if choice is not True:
            given = word_lists.own_list(choice, "phrases", spaces_separate=False)
            spelt = (checks.storable(self._settings.cleaned(phrase)) for phrase in given)
            phrases = self._own_phrases = [" ".join(phrase.split()) for phrase in spelt]
        else:
            phrases = [word for word in vocabulary or () if " " in word]
            self.seeks_phrases = vocabulary is None
        longest_first = sorted(phrases, key=lambda phrase: -len(self._terms.split(phrase)))
        self._use(self._settings, phrases=longest_first)

    def find_phrases(self, pieces: Iterable[Documents]) -> None:
        """`pieces` are gone through twice."""
        found = find_phrases(lambda: (row for piece in pieces for row in piece.rows), self._terms)
        self._use(self._settings, phrases=found)
        if not found:
            self._reading.doubts.append(
                f"No phrases were found: one needs {FEWEST_USES} uses or more, far more than "
                "chance would give. Give your own as a list, phrases=[...] (--phrase)."
            )

    def count(self, found: Documents) -> tuple[sparse.csr_array, Sequence[str]]:
        """The counts, and a key for each column: its word, or with `stem` its stem."""
        if self._is_counts:
            counts = checks.checked_counts(found.counts)
            words = checks.checked_vocabulary(found.vocabulary, counts.shape[1])
        elif found.vocabulary is not None:
            stems = self._terms.stems
            matched = match_vocabulary(found, found.vocabulary, self._settings, stems=stems)
            self._unknown_tokens += int(matched.unknown_tokens.sum())
            return matched.counts, matched.vocabulary
        else:
            counts, words = self._terms.count(found.rows)
        if not self._settings.stem:
            return counts, words
        self._spellings.update(dict(zip(words, counts.sum(axis=0).tolist(), strict=True)))
        keys: dict[str, int] = {}
        columns = [keys.setdefault(self._terms.key(word), len(keys)) for word in words]
        return gathered(counts, np.array(columns, np.int32), len(keys)), list(keys)

    def choose(self, keys: Sequence[str], usage: Usage) -> tuple[np.ndarray, list[str]]:
        """The columns that survive pruning, in order, and their words."""
        shown = self._commonest_spellings()
        words = np.array([shown.get(key, key) for key in keys], object)
        order = np.argsort(words) if self._has_own_words else np.arange(len(words))
        words, usage = words[order], Usage(usage.tokens[order], usage.documents[order], usage.total)
        rules, reading = self._rules, self._reading
        if self._is_text and self._has_own_words:
            rules = rules.with_text_defaults(usage.total)
        if self._assumes_english:
            self._report_language(self._spellings or dict(zip(words, usage.tokens, strict=True)))
        rule = prune(usage, words, self._stop_lists, rules)
        keep = rule == ""
        gone = pd.DataFrame({"word": words, "rule": rule, "tokens": usage.tokens})[~keep]
        reading.removed = summaries(gone, [*self._stop_lists, *rules.names])
        if not keep.any():
            raise InputError(_why_no_words(reading))
        kept = set(words[keep])
        reading.removed_words = removed_table(gone, self._merged(shown, kept))
        self._report_phrases(words[usage.tokens > 0], kept)
        self._report_stop_words(set(words[usage.tokens > 0]), kept)
        if self._settings.stem:
            self._learned["stems"] = self._terms.stems_within(kept)
        is_stop = np.isin(rule, list(self._stop_lists))
        self._learned["unknown_share"] = self._unknown_share(usage, keep, is_stop, rules)
        return order[keep], words[keep].tolist()

    def _unknown_share(
        self, usage: Usage, keep: np.ndarray, is_stop: np.ndarray, rules: Pruning
    ) -> float:
        """Leaving each document out in turn: a word that only just stayed would then be lost."""
        is_lost = ~keep & ~is_stop
        if self._has_own_words:
            is_lost |= keep & (usage.documents - 1 < max(rules.fewest_documents(usage.total), 1))
        lost, every = (self._unknown_tokens + usage.tokens[x].sum() for x in (is_lost, ~is_stop))
        return round(float(lost / max(every, 1)), 3)

    def _commonest_spellings(self) -> dict[str, str]:
        """By key. A phrase keeps its own spelling, and a tie goes to the shorter word."""
        phrases, tokens = set(self._settings.phrases), self._spellings
        ranked = sorted(tokens, key=lambda w: (w not in phrases, -tokens[w], len(w), w))
        return {self._terms.key(word): word for word in reversed(ranked)}

    def _merged(self, shown: dict[str, str], kept: set[str]) -> list[tuple[str, int, str]]:
        """Each word that is counted as another, with its tokens and that other."""
        if not shown:
            return []
        self._reading.choices["stems"] = (
            f"{self._settings.stem}, which made {len(shown):,} words of {len(self._spellings):,}"
        )
        rows = ((word, n, shown[self._terms.key(word)]) for word, n in self._spellings.items())
        return [(word, n, other) for word, n, other in rows if other != word and other in kept]

    def _report_language(self, tokens: Mapping[str, int]) -> None:
        if language := word_lists.other_language(list(tokens), tokens.values()):
            self._reading.doubts.append(
                f"The text looks {language.title()}, but English stop words were removed: "
                f"pass {option('stop_words', language)}."
            )

    def _report_phrases(self, seen: Iterable[str], kept: set[str]) -> None:
        if used := [phrase for phrase in self._settings.phrases if phrase in kept]:
            self._reading.choices["phrases"] = f"{len(used):,} counted ({listed(used)})"
        absent = set(self._own_phrases).difference(seen)
        if absent and self._has_own_words:
            self._reading.doubts.append(
                f"These phrases were never found: {listed(sorted(absent))}."
            )

    def _report_stop_words(self, seen: set[str], kept: set[str]) -> None:
        """The user's entries that removed more than they say, or that seem to have missed."""
        missed, cut = [], []
        for entry in dict.fromkeys(self._own_stop_words):
            spelt = self._settings.cleaned(entry)
            if spelt in seen or entry in seen or re.fullmatch(r"[\w'’]+", spelt):
                continue
            pieces = self._terms.split(spelt)
            if len(pieces) == 1 and pieces[0] in seen and not self._settings.custom_tokenizer:
                cut.append(f"{entry!r} removed every {pieces[0]!r}")
            elif kept.intersection(pieces):
                missed.append(entry)
        if cut:
            self._reading.doubts.append(
                f"Stop words are split as the text is, so {', '.join(cut[:8])}: to tell them "
                f"apart, change {option('token_pattern')}."
            )
        if missed and self._has_own_words:
            self._reading.doubts.append(
                f"These stop words never occur whole, and their parts were kept: {listed(missed)}. "
                "An entry is removed only as it is written: part words by commas or lines."
            )

    def corpus(self, found: Documents) -> Corpus:
        counts, words = found.counts, found.vocabulary
        if self.seeks_phrases:
            self.find_phrases([found])
        if not self.is_idle:
            counts, keys = self.count(found)
            columns, words = self.choose(keys, Usage.of(counts))
            counts = counts[:, columns]
        texts, settings = found.kept_texts, self.text_settings
        return Corpus(counts, words, found.metadata, found.ids, texts=texts, text_settings=settings)


def _splitting(found: Documents, options: Mapping[str, Any]) -> TextSettings:
    """The settings, short of their stop words and phrases."""
    stem, stop_words = options["stem"] or None, options["stop_words"]
    stem = word_lists.language_of(stem) if isinstance(stem, str) else stem
    named = map(
        word_lists.language_of, stop_words.split("+") if isinstance(stop_words, str) else ()
    )
    is_text = found.texts is not None
    settings = TextSettings(
        from_text=is_text,
        lowercase=is_text and bool(options["lowercase"]),
        edition=LATEST_EDITION,
        turkish=is_text and "turkish" in (stem, *named),
        stem=stem,
        **{name: options[name] for name in ("token_pattern", "ngrams", "tokenizer")},
    )
    if not is_text:
        _refuse(options, ["tokenizer", "token_pattern"], "These documents are already split")
    if found.counts is not None:
        given = {"phrases": options["phrases"], "ngrams": settings.ngrams > 1}
        _refuse(given, list(given), "These documents are already counted")
    return settings


def _extra_stop_words(options: Mapping[str, Any]) -> list[str]:
    return word_lists.own_list(options["extra_stop_words"], "extra_stop_words")


def _refuse(options: Mapping[str, Any], names: list[str], reason: str) -> None:
    if given := [
        name for name in names if options[name] is not None and options[name] is not False
    ]:
        raise InputError(f"{reason}, so {' and '.join(given)} cannot apply: leave that out.")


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
