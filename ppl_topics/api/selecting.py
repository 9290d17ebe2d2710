"""`cross_validate` and `search_sizes`: fit models to part of a corpus and score the rest."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ppl_topics.api.comparing import HELD_OUT, held_out_parts, ranked
from ppl_topics.api.fitting import fit
from ppl_topics.corpus import AnyCorpus, Corpus, as_any_corpus
from ppl_topics.errors import InputError, whole_number
from ppl_topics.evaluation.prediction.comparison import Comparison
from ppl_topics.evaluation.prediction.held_out import COMPLETION, Measure, Scores
from ppl_topics.families.registry import family_of, is_model
from ppl_topics.models import Model
from ppl_topics.runtime.effort import Effort
from ppl_topics.runtime.family import SWEEPS

type Candidate = tuple[Model, dict[str, Any]]  # with its arguments for `fit`


def cross_validate(
    models: Mapping[str, Any],
    corpus: AnyCorpus[Corpus],
    *,
    folds: int = 5,
    measure: str = COMPLETION,
    sweeps: int = SWEEPS,
    runs: int | None = None,
    effort: float = 1.0,
    seed: int = 0,
    **options: Any,
) -> Comparison:
    """Compare models by K-fold cross-validation: each document is scored by fits that lack it.

    Args:
        models: By name, each a model or a pair of a model and its own arguments for `fit`.
        folds: Every model is fitted this many times. With 1, a fifth of the documents is scored.
        seed: Fixes the folds, the scored tokens and the fits.
        **options: Arguments of `fit` for every model. The rest is as in `compare`.
    """
    how = Measure(measure, sweeps, Effort(runs=runs, steps=effort))
    corpus = as_any_corpus(corpus).load()
    candidates = _candidates(models, {"seed": seed} | options)
    fold_of = assign_folds(len(corpus), folds, seed)
    parts = held_out_parts(how, corpus, None, seed)
    tested = [np.flatnonzero(fold_of == fold) for fold in range(folds)]
    by_fold: dict[str, list[Scores]] = {name: [] for name in candidates}
    for fold, rows in enumerate(tested):  # folds outermost, so that a bad option shows early
        train, test = corpus.take(fold_of != fold), [part.take(rows) for part in parts]
        for name, (model, arguments) in candidates.items():
            fitted = fit(model.for_corpus(corpus), train, **arguments)
            _check_finished(fitted.idata.attrs)
            by_fold[name].append(how.scores(fitted, *test))
    order = np.argsort(np.concatenate(tested))
    scores = {
        name: Scores(*(np.concatenate(values)[order] for values in zip(*found, strict=True)))
        for name, found in by_fold.items()
    }
    return ranked(scores, parts[1].take(fold_of >= 0), how)


def search_sizes(
    constructor: Callable[[Any], Model],
    sizes: Iterable[Any],
    corpus: AnyCorpus[Corpus],
    *,
    folds: int = 1,
    **options: Any,
) -> Comparison:
    """Compare one model at several sizes. `recommended` names the smallest that is good enough.

    Args:
        constructor: Makes a model from a size, as `pt.models.lda` does.
        sizes: Numbers of topics, or tuples of layers.
        **options: As in `cross_validate`.
    """
    if is_model(constructor) or not callable(constructor):
        raise InputError("Give a function of the size, such as pt.models.lda, and not a model.")
    if isinstance(sizes, str) or not isinstance(sizes, Iterable):
        raise InputError(f"sizes must be a list, as in [10, 20, 40], not {sizes!r}.")
    models = {"-".join(map(str, np.ravel(size))): constructor(size) for size in sizes}
    if not models:
        raise InputError("sizes is empty: give several, as in [10, 20, 40].")
    result = cross_validate(models, corpus, folds=folds, **options)
    result.insert(0, "topics", pd.Series({name: model.topics for name, model in models.items()}))
    if result["topics"].min() < result.at[result.recommended, "topics"] == result["topics"].max():
        result.notes += ("The largest size tried is the best, so a larger one may be better yet.",)
    return result


def assign_folds(documents: int, folds: int, seed: int) -> np.ndarray:
    """Each document's fold, or -1 if it is only trained on. One fold is `Corpus.split`'s."""
    if documents < max(whole_number("folds", folds), 2):
        raise InputError(f"{documents:,} documents are too few for {folds:,} folds: use fewer.")
    places = np.random.default_rng(whole_number("seed", seed, minimum=0)).permutation(documents)
    if folds == 1:
        return np.where(places < max(round(HELD_OUT * documents), 1), 0, -1)
    return places % folds


def _candidates(models: Any, shared: dict[str, Any]) -> dict[str, Candidate]:
    if not isinstance(models, Mapping) or not models:
        raise InputError('Give models by name, as in {"lda": pt.models.lda(20), ...}.')
    found = {}
    for name, given in models.items():
        model, own = given if isinstance(given, tuple) and len(given) == 2 else (given, {})
        if not is_model(model) or not isinstance(own, Mapping):
            raise InputError(
                f"{name!r} must be a model from pt.models, or a pair of one and a dictionary of "
                "arguments for pt.fit. For models that are already fitted, use pt.compare."
            )
        arguments = shared | dict(own)
        if "checkpoint" in arguments:
            raise InputError("One checkpoint cannot serve several fits: leave it out.")
        family_of(model).method(arguments.get("method"))
        found[name] = model, arguments
    return found


def _check_finished(attributes: Mapping[Any, Any]) -> None:
    """`fit` answers Ctrl-C with a shorter fit, which must not pass for a whole one."""
    if attributes["steps_taken"] < attributes["steps_planned"]:
        raise KeyboardInterrupt
