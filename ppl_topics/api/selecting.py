"""`cross_validate` and `search_sizes`: fit models to part of a corpus and score the rest."""

import hashlib
import numbers
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ppl_topics.api.comparing import HELD_OUT, held_out_parts, ranked
from ppl_topics.api.fitting import fit
from ppl_topics.corpus import AnyCorpus, Corpus, as_any_corpus
from ppl_topics.errors import InputError, explains_memory, whole_number
from ppl_topics.evaluation.prediction.comparison import Comparison
from ppl_topics.evaluation.prediction.held_out import COMPLETION, Measure, Scores
from ppl_topics.evaluation.topics.support import support_table
from ppl_topics.families.registry import family_of, is_model
from ppl_topics.files import PathLike, atomic_write
from ppl_topics.models import Model
from ppl_topics.runtime.effort import Effort
from ppl_topics.runtime.family import SWEEPS

_STABILITY = ("reproducible", "support")
_NOT_SETTINGS = ("progress_bar", "checkpoint_seconds", "held_out")

type Candidate = tuple[Model, dict[str, Any]]  # with its arguments for `fit`


@explains_memory("it holds the corpus whole, so give a sample of it")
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
    checkpoint: PathLike | None = None,
    **options: Any,
) -> Comparison:
    """Compare models by K-fold cross-validation: each document is scored by fits that lack it.

    Args:
        models: By name, each a model or a program, or a pair of one and its arguments for `fit`.
        corpus: All the documents.
        folds: Every model is fitted this many times. With 1, a fifth of the documents is scored.
        measure, sweeps, runs, effort: How documents are scored, as in `compare`.
        seed: Fixes the folds, the scored tokens and the fits.
        checkpoint: A folder for the scores of the finished fits, and the progress of the present
            one. The same call then goes on where it stopped, also with more models.
        **options: Arguments of `fit` for every model.

    Returns:
        A `Comparison`. Beside the scores, `reproducible` is the share of a fit's topics that a
        new sample can be expected to give, and `support` is their mean support.

    Example:
        >>> pt.cross_validate({"lda": pt.models.lda(20), "pfa": pt.models.pfa(20)}, corpus)
    """
    how = Measure(measure, sweeps, Effort(runs=runs, steps=effort))
    corpus = as_any_corpus(corpus).load()
    candidates = _candidates(models, {"seed": seed} | options)
    fold_of = assign_folds(len(corpus), folds, seed)
    parts, folder = held_out_parts(how, corpus, None, seed), _made_folder(checkpoint)
    tested = [np.flatnonzero(fold_of == fold) for fold in range(folds)]
    trials: dict[str, list[dict[str, np.ndarray]]] = {name: [] for name in candidates}
    for fold, rows in enumerate(tested):  # folds outermost, so that a bad option shows early
        train, test = corpus.take(fold_of != fold), [part.take(rows) for part in parts]
        for name, (model, arguments) in candidates.items():
            coded = model.for_corpus(corpus) if is_model(model) else model
            trials[name].append(_trial(coded, arguments, train, test, how, folder))
    order = np.argsort(np.concatenate(tested))
    scores = {
        name: Scores(*(np.concatenate([x[part] for x in found])[order] for part in Scores._fields))
        for name, found in trials.items()
    }
    result = ranked(scores, parts[1].take(fold_of >= 0), how, (x for _, x in candidates.values()))
    for column in _STABILITY:
        means = {name: np.mean([x[column] for x in found]) for name, found in trials.items()}
        result.insert(result.columns.get_loc("diag_diff"), column, pd.Series(means))
    return result


def _trial(
    model: Model,
    arguments: dict[str, Any],
    train: Corpus,
    test: list[Corpus],
    how: Measure,
    folder: Path | None,
) -> dict[str, np.ndarray]:
    """One fit's scores and the stability of its topics, from `folder` if they are there."""
    done = running = None
    if folder:
        # Only then do its settings tell a user's code from other code of the same name.
        model = family_of(model).stock_model(train, lambda _: None)
        documents = [part.fingerprint(model.context) for part in (train, *test)]
        settings = sorted(item for item in arguments.items() if item[0] not in _NOT_SETTINGS)
        name = hashlib.sha256(repr((documents, model.settings(), settings, how)).encode())
        done, running = (folder / f"{name.hexdigest()[:16]}.{x}.npz" for x in ("scores", "run"))
        if done.exists():
            with np.load(done, allow_pickle=False) as saved:
                return dict(saved)
    fitted = fit(model, train, **arguments, checkpoint=running)
    _check_finished(fitted.idata.attrs)
    support = support_table(fitted)[list(_STABILITY)]
    known = support.astype(float).where(support["support"].notna(), axis=0)
    found: dict[str, Any] = how.scores(fitted, *test)._asdict() | known.mean(skipna=False).to_dict()
    if done and running:
        with atomic_write(done, overwrite=True) as scratch, scratch.open("wb") as file:
            np.savez(file, allow_pickle=False, **found)
        running.unlink(missing_ok=True)
    return found


def _made_folder(path: PathLike | None) -> Path | None:
    if path is None:
        return None
    try:
        (folder := Path(path).expanduser()).mkdir(exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot make the folder {path} ({error.strerror}): for several fits, a checkpoint is "
            "a folder. Choose another name."
        ) from error
    return folder


def search_sizes(
    constructor: Callable[[Any], Model],
    sizes: Iterable[Any],
    corpus: AnyCorpus[Corpus],
    *,
    folds: int = 1,
    min_reproducible: float = 0.8,
    **options: Any,
) -> Comparison:
    """Compare one model at several sizes. `recommended` names one whose topics recur.

    Among those sizes it is the smallest that does not predict clearly worse than their best.
    `conclusion` says what that gives up.

    Args:
        constructor: Makes a model from a size, as `pt.models.lda` does.
        sizes: Numbers of topics, or tuples of layers.
        corpus, folds: As in `cross_validate`.
        min_reproducible: The share of its topics that must be reproducible for a size to be one
            that `recurs`. If no size has it, those with the highest share count. With 0, the
            held-out score alone decides.
        **options: Its other arguments. With a `checkpoint` folder, a stopped search keeps the
            sizes that it has finished.

    Returns:
        A `Comparison`, with each size's held-out score and its share of `reproducible` topics.

    Example:
        >>> pt.search_sizes(pt.models.lda, [10, 20, 40], corpus, checkpoint="search")
    """
    if is_model(constructor) or not callable(constructor):
        raise InputError("Give a function of the size, such as pt.models.lda, and not a model.")
    if isinstance(sizes, str) or not isinstance(sizes, Iterable):
        raise InputError(f"sizes must be a list, as in [10, 20, 40], not {sizes!r}.")
    if not isinstance(min_reproducible, numbers.Real) or not 0 <= min_reproducible <= 1:
        raise InputError(f"min_reproducible is a share from 0 to 1, not {min_reproducible!r}.")
    models = {"-".join(map(str, np.ravel(size))): constructor(size) for size in sizes}
    if not models:
        raise InputError("sizes is empty: give several, as in [10, 20, 40].")
    if not all(map(is_model, models.values())):
        raise InputError(
            "Give a function that makes a model from pt.models, or use cross_validate."
        )
    result = cross_validate(models, corpus, folds=folds, **options)
    result.insert(0, "topics", pd.Series({name: model.topics for name, model in models.items()}))
    shares, topics = result["reproducible"].round(9), result["topics"]
    if shares.isna().any():
        recurs = pd.Series(True, result.index)
        result.notes += (
            "Without other runs to go by, it is not known which topics recur, and the score alone "
            "decides: use the default start, or several chains.",
        )
    else:
        recurs = shares >= min(min_reproducible, shares.max())
        if shares.max() < min_reproducible:
            advice = ": try fewer topics." if topics[recurs].min() == topics.min() else "."
            result.notes += (
                f"At no size are {min_reproducible:.0%} of the topics reproducible, so the size "
                f"with the highest share, {shares.max():.0%}, is recommended{advice}",
            )
    result.insert(list(result).index("reproducible"), "recurs", recurs)
    if topics.min() < topics[result.recommended] == topics.max():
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
        if not callable(model) or not isinstance(own, Mapping):
            raise InputError(
                f"{name!r} must be a model from pt.models, or a pair of one and a dictionary of "
                "arguments for pt.fit. For models that are already fitted, use pt.compare."
            )
        arguments = shared | dict(own)
        if "checkpoint" in arguments:
            raise InputError(
                "One checkpoint cannot serve several fits: give a folder, for all models."
            )
        if is_model(model):  # a program is read when it is first fitted
            family_of(model).method(arguments.get("method"))
        found[name] = model, arguments
    return found


def _check_finished(attributes: Mapping[Any, Any]) -> None:
    """`fit` answers Ctrl-C with a shorter fit, which must not pass for a whole one."""
    if attributes.get("stopped_by") == "interrupt":
        raise KeyboardInterrupt
