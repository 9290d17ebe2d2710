"""Brings new documents into a fit's vocabulary, and says what was lost on the way."""

import warnings
from typing import Any

from ppl_topics.corpus import Corpus, match_vocabulary
from ppl_topics.errors import TopicsWarning
from ppl_topics.results.record import Record

_IDS_SHOWN = 5


class Matching(Record):
    def _matched(self, documents: Any) -> Corpus:
        return match_vocabulary(documents, self.vocabulary, self.text_settings)

    def _observed(self, documents: Any) -> Corpus:
        corpus = self._matched(documents)
        blank, unknown = corpus.lengths == 0, corpus.unknown_tokens > 0
        for rows, kind in [(blank & ~unknown, "empty"), (blank & unknown, "all unknown words")]:
            if rows.any():
                ids = ", ".join(map(repr, corpus.ids[rows][:_IDS_SHOWN].tolist()))
                more = ", ..." if rows.sum() > _IDS_SHOWN else ""
                warnings.warn(
                    f"{rows.sum():,} of {len(corpus):,} documents are {kind} (ids {ids}{more}). "
                    "They keep their rows, which show what the model expects of an empty document.",
                    TopicsWarning,
                    stacklevel=3,
                )
        return corpus


def warn_of_unknown_words(corpus: Corpus, what: str = "tokens") -> None:
    if unknown := corpus.unknown_tokens.sum():
        message = f"{unknown:,} {what} are words that the fit lacks, and are left out."
        warnings.warn(message, TopicsWarning, stacklevel=3)
