"""`fit` and `refit`."""

from collections.abc import Callable
from typing import Any

from ppl_topics.api.fitted import Fit
from ppl_topics.corpus import AnyCorpus, Corpus, as_any_corpus
from ppl_topics.errors import InputError
from ppl_topics.families.registry import family_of, is_model
from ppl_topics.files import PathLike
from ppl_topics.fitting.driving import Driver
from ppl_topics.fitting.planning import Controls, plan_fit, whole_training_corpus
from ppl_topics.fitting.result import result_tree
from ppl_topics.runtime.memory import streamed


def fit(
    model: Callable[..., Any],
    corpus: AnyCorpus[Corpus],
    method: str | None = None,
    *,
    num_chains: int | None = None,
    num_warmup: int | None = None,
    num_samples: int | None = None,
    thinning: int | None = None,
    seed: int = 0,
    start: str | None = None,
    cluster: str | None = None,
    half_samples: int | None = None,
    until: str | None = None,
    max_seconds: float | None = None,
    progress_bar: bool = True,
    checkpoint: PathLike | None = None,
    checkpoint_seconds: float = 60,
    held_out: Corpus | tuple[Corpus, Corpus] | None = None,
    score_every: int | None = None,
    **options: Any,
) -> Fit:
    """Fit a topic model. After warm-up, Ctrl-C or SIGTERM returns the draws so far.

    Args:
        model: A program from `ppl_topics.models`.
        corpus: The training documents. A minibatch method streams a store, and its fit then
            keeps only a sample of the documents; Gibbs loads it.
        method: "gibbs", "sgnht" or "bcdf"; the default is Gibbs wherever it applies. For the
            Replicated Softmax: "tempered" (the default), "cd" or "sgnht". For nHDP: "svb".
        num_chains: By default 4; for nHDP 1; for the Replicated Softmax 1, or 2 with "sgnht".
        num_warmup: Steps to discard. The default depends on the method. If neither length is
            given, Gibbs chains from a consensus get a longer warm-up should they need it.
        num_samples: Steps after warm-up. As in NumPyro, `num_samples // thinning` draws are kept.
        thinning: By default, a chain keeps at most 100 draws, and is thinned more as it grows.
        seed: Fixes the result, whatever the number of threads.
        start: "consensus" starts every chain from the topics that many short runs agree on, so
            that a rerun finds the same ones. It is the default for Gibbs, and SGNHT offers it.
            "independent" starts each chain at random, which predicts best when chains are pooled.
        cluster: The metadata column that names what was sampled, such as authors. By default,
            documents were. Half-samples keep each of its values together.
        half_samples: How many times Gibbs splits the documents in two and fits each half, for
            intervals about the population. By default 8, and fewer or none in a short run.
        until: "stable" or "converged" goes on past `num_samples` until `Fit.diagnose` gives that
            verdict, or the time is spent.
        max_seconds: The time allowed; with `until`, by default 600. A warning says if it ran out.
        progress_bar: Whether to show progress, on standard error.
        checkpoint: A file in which to save progress. If it exists, the run goes on from it, and
            gives the same draws as an unbroken one. `num_samples` may be raised.
        checkpoint_seconds: How often that file is rewritten. It is also written on stopping.
        held_out: (observed, scored) parts of some other documents, or a corpus to split so. Their
            scores along the way go into `idata["held_out"]`.
        score_every: The steps between those scores. By default, a twentieth of the run.
        **options: The method's own options: see `docs/fitting.md`.

    Returns:
        A `Fit`.

    Example:
        >>> fit = pt.fit(pt.models.lda(20), corpus, until="converged", max_seconds=300)
    """
    controls = Controls(
        until, max_seconds, progress_bar, checkpoint, checkpoint_seconds, held_out, score_every
    )
    options |= {"num_chains": num_chains, "num_warmup": num_warmup, "num_samples": num_samples}
    options |= {"thinning": thinning, "seed": seed, "start": start}
    options |= {"cluster": cluster, "half_samples": half_samples}
    plan = plan_fit(model, corpus := as_any_corpus(corpus), method, options)
    corpus = streamed(plan, corpus) or corpus.load()
    run = Driver(plan, corpus, controls).drive()
    return Fit(result_tree(run, corpus), corpus.text_settings, run.plan.model)


def refit(fitted: Fit, model: Callable[..., Any] | None = None, **changes: Any) -> Fit:
    """Fit the same documents again, from the beginning.

    Args:
        fitted: A fit that holds its documents, as a fit does by default.
        model: Another model, in place of the fit's own. If it is of another family, or the fit's
            method cannot fit it, only `seed` and `cluster` are repeated.
        **changes: The arguments of `pt.fit` that are to differ.

    Returns:
        A new fit. Its topics have their own ids, and take the names of their close matches.

    Example:
        >>> other = pt.refit(fit, seed=1)
    """
    if not isinstance(fitted, Fit):
        raise InputError(f"Give a fit, from pt.fit or pt.load, not a {type(fitted).__name__}.")
    corpus, settings = whole_training_corpus(fitted, "refit"), fitted.settings
    if "num_samples" in changes:
        del settings["thinning"]
    model = fitted.model if model is None else model
    same_method = changes.get("method", settings["method"]) == settings["method"]
    if not same_method or not _can_fit(fitted, model):
        settings = {name: settings[name] for name in ("seed", "cluster") if name in settings}
    result = fit(model, corpus, **settings | changes)
    result.name_topics(fitted)
    return result


def _can_fit(fitted: Fit, model: Callable[..., Any]) -> bool:
    """Whether the fit's method applies to that model."""
    name = fitted.settings["method"]
    own = family_of(fitted.model).methods[name]
    if not is_model(model):  # a program is read later, and a method that cannot fit it is refused
        return family_of(model).methods.get(name) is own
    try:
        return family_of(model).method(name) is own
    except InputError:
        return False
