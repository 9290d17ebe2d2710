"""Brings new documents into a fit's vocabulary, and says what was lost on the way."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from scipy import special

from ppl_topics.corpus import AnyCorpus, Corpus, match_vocabulary
from ppl_topics.errors import InputError, warn
from ppl_topics.evaluation.prediction import scoring
from ppl_topics.results.record import Record

_IDS_SHOWN = 5
_ASSUMED_UNKNOWN = 0.5  # if the fit does not say: generous, since stop words may be among them


def matched(fit: Record, documents: Any) -> Corpus:
    return match_vocabulary(documents, fit.vocabulary, fit.text_settings)


def readable(fit: Record, documents: Any) -> AnyCorpus[Corpus]:
    """A store as it is, since its pieces are matched as they are read."""
    on_disk = isinstance(documents, AnyCorpus) and not documents.in_memory
    return documents if on_disk else matched(fit, documents)


def observed(fit: Record, documents: Any) -> Corpus:
    shortfalls = _Shortfalls(fit)
    corpus = shortfalls.noted(matched(fit, documents))
    shortfalls.warn()
    return corpus


def observed_pieces(fit: Record, pieces: Iterable[Any]) -> Iterator[Corpus]:
    """Warns once, after the last piece."""
    shortfalls = _Shortfalls(fit)
    for piece in pieces:
        yield shortfalls.noted(matched(fit, piece))
    shortfalls.warn()


def scored_pieces(fit: Record, parts: Iterable[tuple[Any, Any]]) -> Iterator[tuple[Corpus, Corpus]]:
    """The observed and scored parts of one piece after another."""
    shortfalls, known, unknown = _Shortfalls(fit), 0, 0
    for first, second in parts:
        observed, scored = shortfalls.noted(matched(fit, first)), matched(fit, second)
        scoring.check_same_documents(observed, scored)
        known, unknown = known + scored.num_tokens, unknown + scored.unknown_tokens.sum()
        yield observed, scored
    shortfalls.warn()
    if not known:
        raise InputError(scoring.NOTHING_TO_SCORE)
    _warn_of_unknown(unknown, "scored tokens")


class _Shortfalls:
    """The documents that give the fit no words to go by, or far fewer than its own did."""

    def __init__(self, fit: Record) -> None:
        self._usual = fit.text_settings.unknown_share if fit.text_settings else None
        self._is_logged = bool(fit.text_settings and fit.text_settings.log_counts)
        self._documents = 0
        self._tokens = np.zeros(2)  # known and unknown, in the documents that are not blank
        self._found: Counter[str] = Counter()
        self._ids: dict[str, list[Any]] = defaultdict(list)

    def noted(self, corpus: Corpus) -> Corpus:
        self._documents += len(corpus)
        known = corpus.counts.expm1().sum(1).round() if self._is_logged else corpus.lengths
        blank, unknown = known == 0, corpus.unknown_tokens
        self._tokens += known.sum(), unknown[~blank].sum()
        kinds = {
            "empty": blank & (unknown == 0),
            "all unknown words": blank & (unknown > 0),
            "unfamiliar": ~blank & self._knows_less(known, unknown, 1 / 2, tests=len(corpus)),
        }
        for kind, rows in kinds.items():
            self._found[kind] += int(rows.sum())
            self._ids[kind] += corpus.ids[rows][: _IDS_SHOWN - len(self._ids[kind])].tolist()
        return corpus

    def _knows_less(self, known: Any, unknown: Any, factor: float, tests: int = 1) -> Any:
        """Under `factor` times the usual share of the tokens, and not by chance at the 5% level."""
        usual = 1 - (_ASSUMED_UNKNOWN if self._usual is None else self._usual)
        chance = special.betainc(np.maximum(unknown, 1), known + 1, 1 - usual)  # binomial tail
        return (known < factor * usual * (known + unknown)) & (chance < 0.05 / tests)

    def warn(self) -> None:
        for kind in ("empty", "all unknown words"):
            if self._found[kind]:
                warn(
                    f"{self._some(kind, 'are ' + kind)}. They keep their rows, which show what "
                    "the model expects of an empty document."
                )
        known, unknown = self._tokens
        if self._knows_less(known, unknown, 2 / 3):
            finding = f"{unknown / (known + unknown):.0%} of the tokens are unknown to the fit"
        elif self._found["unfamiliar"]:
            finding = self._some("unfamiliar", "are mostly words unknown to the fit")
        else:
            return
        usual = "" if self._usual is None else f", against {self._usual:.0%} in text like its own"
        warn(
            f"{finding}{usual}. The result rests on the few words that it knows: check the "
            "language and the subject, or fit to such documents too."
        )

    def _some(self, kind: str, what: str) -> str:
        found = self._found[kind]
        ids = ", ".join(map(repr, self._ids[kind])) + (", ..." if found > _IDS_SHOWN else "")
        return f"{found:,} of {self._documents:,} documents {what} (ids {ids})"


def warn_of_unknown_words(corpus: Corpus, what: str = "tokens") -> None:
    _warn_of_unknown(corpus.unknown_tokens.sum(), what)


def _warn_of_unknown(unknown: int, what: str) -> None:
    if unknown:
        message = f"{unknown:,} {what} are words that the fit lacks, and are left out."
        warn(message)
