"""`fit`: checks its arguments, runs the chains, and builds the result."""

import warnings
from collections.abc import Callable
from typing import Any

import xarray as xr

from ppl_topics.api.fitted import Fit
from ppl_topics.api.supervision import HeldOut, Supervisor
from ppl_topics.corpus import AnyCorpus, Corpus, as_any_corpus
from ppl_topics.errors import InputError, TopicsWarning
from ppl_topics.evaluation.topics.alignment import align
from ppl_topics.families.registry import choose_method, family_of
from ppl_topics.files import PathLike
from ppl_topics.models import Model
from ppl_topics.results.tree import build_tree, carried
from ppl_topics.runtime.family import Family
from ppl_topics.runtime.memory import check_memory, streamed
from ppl_topics.runtime.method import ChecksItself
from ppl_topics.runtime.run import Plan, Run
from ppl_topics.runtime.runner import start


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
    progress_bar: bool = True,
    checkpoint: PathLike | None = None,
    checkpoint_seconds: float = 60,
    held_out: Corpus | tuple[Corpus, Corpus] | None = None,
    score_every: int | None = None,
    **options: Any,
) -> Fit:
    """Fit a topic model. Ctrl-C after warm-up returns the draws so far.

    Args:
        model: A program from `ppl_topics.models`.
        corpus: The training documents. A minibatch method streams a store, and its fit then
            keeps only a sample of the documents; Gibbs loads it.
        method: "gibbs", "sgnht" or "bcdf"; the default is Gibbs wherever it applies. For the
            Replicated Softmax: "tempered" (the default), "cd" or "sgnht". For nHDP: "svb".
        num_chains: By default 4; for nHDP 1; for the Replicated Softmax 1, or 2 with "sgnht".
        num_warmup: Steps to discard. The default depends on the method.
        num_samples: Steps after warm-up. As in NumPyro, `num_samples // thinning` draws are kept.
        thinning: By default, the smallest that keeps at most 100 draws in a chain.
        seed: Fixes the result, whatever the number of threads.
        checkpoint: A file that is rewritten every `checkpoint_seconds`, and on stopping. If it
            exists, the run goes on from it and gives the same draws as an unbroken one.
        held_out: (observed, scored) parts of some other documents, or a corpus to split so. They
            are scored every `score_every` steps, into `idata["held_out"]`.
        **options: The method's own options: see `docs/methods.md`.
    """
    lengths = {"num_warmup": num_warmup, "num_samples": num_samples, "thinning": thinning}
    lengths |= {"num_chains": num_chains, "seed": seed}
    corpus = as_any_corpus(corpus)
    plan = plan_fit(model, corpus, method, options, lengths)
    corpus = streamed(plan, corpus) or corpus.load()
    scorer = None if held_out is None else HeldOut(held_out, corpus, plan, score_every)
    supervisor = Supervisor(corpus, checkpoint, checkpoint_seconds, scorer, progress_bar)
    return Fit(finish(supervisor.complete(start(plan)), corpus), corpus.text_settings)


def plan_fit(
    program: Callable[..., Any],
    corpus: AnyCorpus[Corpus],
    method: str | None,
    options: dict[str, Any],
    lengths: dict[str, Any],
    check: Callable[[Family, Plan, AnyCorpus], None] = check_memory,
) -> Plan:
    """`check` refuses a plan that would not fit in memory."""
    if not corpus.num_tokens:
        raise InputError("The corpus is empty: none of its documents has a word to learn from.")

    def plan_for(model: Model) -> Plan:
        chosen = choose_method(model, method, options, others=fit.__kwdefaults__ or ())
        plan = Plan.checked(model, chosen, corpus.shape, **lengths)
        check(family_of(model), plan, corpus)
        return plan

    return plan_for(family_of(program).stock_model(corpus, plan_for))


def finish(run: Run, corpus: AnyCorpus[Corpus]) -> xr.DataTree:
    after_warmup = {name: x[:, run.plan.discarded_steps :] for name, x in run.kept_traces().items()}
    if isinstance(run.plan.method, ChecksItself):
        for problem in run.plan.method.problems(run.position.states[0], after_warmup):
            warnings.warn(problem, TopicsWarning, stacklevel=3)
    means = {name: values.mean(1) for name, values in run.kept_draws().items()}
    alignment = align(family_of(run.plan.model).topics.profiles(means), means["prevalence"])
    return build_tree(run, carried(corpus, run.plan.seed), alignment, len(corpus))
