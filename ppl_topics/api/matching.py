"""Brings new documents into a fit's vocabulary, and says what was lost on the way."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from ppl_topics.corpus import AnyCorpus, Corpus, match_vocabulary
from ppl_topics.errors import InputError, warn
from ppl_topics.evaluation.prediction import scoring
from ppl_topics.results.record import Record

_IDS_SHOWN = 5


def matched(fit: Record, documents: Any) -> Corpus:
    return match_vocabulary(documents, fit.vocabulary, fit.text_settings)


def readable(fit: Record, documents: Any) -> AnyCorpus[Corpus]:
    """A store as it is, since its pieces are matched as they are read."""
    on_disk = isinstance(documents, AnyCorpus) and not documents.in_memory
    return documents if on_disk else matched(fit, documents)


def observed(fit: Record, documents: Any) -> Corpus:
    blanks = _Blanks()
    corpus = blanks.noted(matched(fit, documents))
    blanks.warn()
    return corpus


def observed_pieces(fit: Record, pieces: Iterable[Any]) -> Iterator[Corpus]:
    """Warns once, after the last piece."""
    blanks = _Blanks()
    for piece in pieces:
        yield blanks.noted(matched(fit, piece))
    blanks.warn()


def scored_pieces(fit: Record, parts: Iterable[tuple[Any, Any]]) -> Iterator[tuple[Corpus, Corpus]]:
    """The observed and scored parts of one piece after another."""
    blanks, known, unknown = _Blanks(), 0, 0
    for first, second in parts:
        observed, scored = blanks.noted(matched(fit, first)), matched(fit, second)
        scoring.check_same_documents(observed, scored)
        known, unknown = known + scored.num_tokens, unknown + scored.unknown_tokens.sum()
        yield observed, scored
    blanks.warn()
    if not known:
        raise InputError(scoring.NOTHING_TO_SCORE)
    _warn_of_unknown(unknown, "scored tokens")


class _Blanks:
    """The documents that have no word for the fit to go by."""

    def __init__(self) -> None:
        self._documents = 0
        self._found: Counter[str] = Counter()
        self._ids: dict[str, list[Any]] = defaultdict(list)

    def noted(self, corpus: Corpus) -> Corpus:
        self._documents += len(corpus)
        blank, unknown = corpus.lengths == 0, corpus.unknown_tokens > 0
        for rows, kind in [(blank & ~unknown, "empty"), (blank & unknown, "all unknown words")]:
            self._found[kind] += int(rows.sum())
            self._ids[kind] += corpus.ids[rows][: _IDS_SHOWN - len(self._ids[kind])].tolist()
        return corpus

    def warn(self) -> None:
        for kind, found in (+self._found).items():
            ids = ", ".join(map(repr, self._ids[kind])) + (", ..." if found > _IDS_SHOWN else "")
            warn(
                f"{found:,} of {self._documents:,} documents are {kind} (ids {ids}). "
                "They keep their rows, which show what the model expects of an empty document."
            )


def warn_of_unknown_words(corpus: Corpus, what: str = "tokens") -> None:
    _warn_of_unknown(corpus.unknown_tokens.sum(), what)


def _warn_of_unknown(unknown: int, what: str) -> None:
    if unknown:
        message = f"{unknown:,} {what} are words that the fit lacks, and are left out."
        warn(message)
