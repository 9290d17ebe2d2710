"""`compare`: scores fits of any kind on the same held-out documents."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from ppl_topics.api.fitted import Fit
from ppl_topics.api.matching import warn_of_unknown_words
from ppl_topics.corpus import Corpus, match_vocabulary
from ppl_topics.errors import InputError, explains_memory, warn
from ppl_topics.evaluation.prediction import comparison, scoring
from ppl_topics.evaluation.prediction.comparison import Comparison
from ppl_topics.evaluation.prediction.held_out import COMPLETION, WHOLE_DOCUMENT, Measure, Scores
from ppl_topics.runtime.effort import Effort
from ppl_topics.runtime.family import SWEEPS

HELD_OUT = 0.2


@explains_memory("give fewer documents or fits")
def compare(
    fits: Mapping[str, Fit],
    observed: Any,
    scored: Any = None,
    *,
    measure: str = COMPLETION,
    sweeps: int = SWEEPS,
    runs: int | None = None,
    effort: float = 1.0,
    seed: int = 0,
) -> Comparison:
    """Rank fits by how well they predict documents that none of them was trained on.

    Args:
        fits: Two or more, by name. They must have the same words.
        observed: The test documents, or the part of each from which to predict `scored`.
        scored: The part to predict. By default, a random fifth of each document's tokens.
        measure: "completion", as in `Fit.score`; or "whole-document", as in `Fit.log_likelihood`.
        sweeps: How many times each document is resampled for completion, as in `Fit.score`.
        runs: Each chain's annealing runs for whole documents, as in `Fit.log_likelihood`.
        effort: A multiple of the usual number of steps in each of those runs.
        seed: Chooses the scored tokens, if `scored` is not given.

    Returns:
        A `Comparison`: a table with a row for each fit, best first, and a `conclusion` in words.

    Example:
        >>> print(pt.compare({"dpfa": fit, "lda": other}, test).conclusion)
    """
    how = Measure(measure, sweeps, Effort(runs=runs, steps=effort))
    _check_fits(fits)
    observed = _shared(fits, observed)
    scored = None if scored is None else _shared(fits, scored)
    parts = held_out_parts(how, observed, scored, seed)
    warn_of_unknown_words(observed if scored is None else scored)
    scores = {
        name: how.scores(fit, *(_matched(fit, part) for part in parts))
        for name, fit in fits.items()
    }
    return ranked(scores, parts[1], how, (fit.settings for fit in fits.values()))


def held_out_parts(
    how: Measure, documents: Corpus, scored: Corpus | None, seed: int
) -> tuple[Corpus, Corpus]:
    """The observed and the scored part of each document."""
    if how.name == WHOLE_DOCUMENT:
        if scored is not None:
            raise InputError("A whole-document comparison takes whole documents: leave out scored.")
        scored = documents
    elif scored is None:
        documents, scored = documents.split_tokens(HELD_OUT, seed=seed)
    scoring.check_parts(documents, scored)
    return documents, scored


def ranked(
    scores: Mapping[Any, Scores],
    scored: Corpus,
    how: Measure,
    settings: Iterable[Mapping[str, Any]],
) -> Comparison:
    """The errors are clustered by the coarsest `cluster` in the fits' `settings`."""
    named = {own["cluster"] for own in settings if own.get("cluster") is not None}
    metadata = scored.metadata.rename(columns=str)
    columns = [metadata[name] for name in sorted(named & set(metadata))]
    cluster = min(columns, key=pd.Series.nunique, default=None)
    tokens = pd.Series(scored.lengths, scored.ids, name="tokens")
    result = comparison.rank(scores, tokens, how.name, cluster)
    for name in sorted(named - set(metadata)):
        warn(
            f"A fit was sampled by {name!r}, which the test documents lack, so the standard errors "
            "may be too small: give documents with that column."
        )
    for doubt in comparison.doubts(result):
        warn(doubt)
    return result


def _check_fits(fits: Any) -> None:
    if not isinstance(fits, Mapping) or len(fits) < 2:
        raise InputError('Give two or more fits by name, as in {"dpfa": fit, "lda": other}.')
    for name, fit in fits.items():
        if not isinstance(fit, Fit):
            raise InputError(
                f"{name!r} is a {type(fit).__name__}, not a Fit: give what pt.fit or pt.load "
                "returns, or compare unfitted models with pt.cross_validate."
            )
    (first_name, first), *others = fits.items()
    for name, fit in others:
        if odd := sorted(set(first.vocabulary) ^ set(fit.vocabulary)):
            raise InputError(
                f"The vocabularies of {first_name!r} and {name!r} differ in {len(odd):,} words, "
                f"such as {odd[0]!r}, so their scores cannot be compared: fit both to one corpus."
            )


def _matched(fit: Fit, documents: Any) -> Corpus:
    return match_vocabulary(documents, fit.vocabulary, fit.text_settings)


def _shared(fits: Mapping[str, Fit], documents: Any) -> Corpus:
    """The documents as every fit counts them."""
    (first_name, first), *others = ((name, _matched(fit, documents)) for name, fit in fits.items())
    for name, own in others:
        columns = pd.Index(own.vocabulary).get_indexer(pd.Index(first.vocabulary))
        if (own.counts[:, columns] != first.counts).nnz:
            raise InputError(
                f"{first_name!r} and {name!r} count these documents differently (by their text "
                "settings, or log_counts), so their scores cannot be compared: fit both to one "
                "corpus."
            )
    return first
