"""`fit` over every device of every connected host."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from ppl_topics import ops
from ppl_topics.api.fitted import Fit
from ppl_topics.api.running import finish, plan_fit
from ppl_topics.api.supervision import HeldOut
from ppl_topics.corpus import AnyCorpus, Corpus, as_any_corpus
from ppl_topics.distributed import hosts
from ppl_topics.distributed.connecting import meet
from ppl_topics.distributed.methods import sharded
from ppl_topics.distributed.placement import Placement, first_copy, gather_rows
from ppl_topics.distributed.supervision import HostSupervisor, with_states
from ppl_topics.errors import InputError
from ppl_topics.files import PathLike
from ppl_topics.results.tree import carried_rows
from ppl_topics.runtime.checkpoint import identity
from ppl_topics.runtime.family import Family
from ppl_topics.runtime.memory import estimate, require_room
from ppl_topics.runtime.run import Plan, Run
from ppl_topics.runtime.runner import start

_LENGTHS = ("num_chains", "num_warmup", "num_samples", "thinning", "start")


def fit(
    model: Callable[..., Any],
    corpus: AnyCorpus[Corpus],
    method: str | None = None,
    *,
    seed: int = 0,
    progress_bar: bool = True,
    checkpoint: PathLike | None = None,
    checkpoint_seconds: float = 60,
    held_out: Corpus | tuple[Corpus, Corpus] | None = None,
    score_every: int | None = None,
    **options: Any,
) -> Fit | None:
    """`pt.fit` by Gibbs or SGNHT, with the documents shared among all of JAX's devices.

    It takes the arguments of `pt.fit`, but `checkpoint` is a folder. After `connect`, every host
    must make the same call; host 0 gets the fit, and the others get None. From a store, a host
    reads its own share, and the fit keeps a sample of the documents.

    Args:
        model, corpus, method, seed, progress_bar: As in `pt.fit`.
        checkpoint, checkpoint_seconds, held_out, score_every: Likewise.
        **options: The other arguments of `pt.fit`, except `until` and `max_seconds`.

    Returns:
        The `Fit` on host 0, and None on the others.

    Example:
        >>> fit = pt.distributed.fit(model, pt.CorpusStore("posts.h5ad"), checkpoint="run")

    Raises:
        HostError: Another host has died. This process can then only exit.
    """
    if {"until", "max_seconds"} & set(options):
        raise InputError(
            "Several hosts cannot run by until or max_seconds: give a checkpoint, and raise "
            "num_samples to go on from it."
        )
    lengths = {name: options.pop(name, None) for name in _LENGTHS} | {"seed": seed}
    with hosts.watching_for_loss(), hosts.deferred_interrupt() as interrupted:
        meet()
        with hosts.together():
            corpus = as_any_corpus(corpus)
            plan = plan_fit(model, corpus, method, options, lengths, _check_share, _LENGTHS)
            scorer = None if held_out is None else HeldOut(held_out, corpus, plan, score_every)
            supervisor = HostSupervisor(
                corpus,
                _placement(plan),
                interrupted,
                checkpoint,
                checkpoint_seconds,
                scorer,
                progress_bar,
            )
        hosts.require_same(_settings(plan, corpus, scorer) | {"checkpointing": bool(checkpoint)})
        run = start(dataclasses.replace(plan, method=sharded(plan.method, plan.model)))
        run = _gathered(supervisor.complete(run), plan, carried_rows(corpus, plan.seed))
    return Fit(finish(run, corpus), corpus.text_settings) if jax.process_index() == 0 else None


def _placement(plan: Plan) -> Placement:
    return sharded(plan.method, plan.model).placement(plan.shape[0], jax.device_count())


def _check_share(family: Family, plan: Plan, corpus: AnyCorpus) -> None:
    placement, tokens = _placement(plan), 0
    if (own := placement.own).start < own.stop:
        tokens = int(corpus.lengths_of(own).sum())
    # Reading and padding the tokens makes copies of them.
    share = dataclasses.replace(plan, shape=(placement.host_rows, plan.shape[1]))
    require_room(estimate(family, share, 2 * tokens))


def _settings(plan: Plan, corpus: AnyCorpus[Corpus], scorer: HeldOut | None) -> dict[str, Any]:
    """All on which the hosts must agree, or they would wait for each other or draw differently."""
    return identity(plan, corpus) | {
        "num_samples": plan.num_samples,
        "score_every": scorer and scorer.every,
        "backend": ops.backend_name(),
    }


def _gathered(run: Run, plan: Plan, rows: np.ndarray) -> Run:
    """The run as if it had been on one device, with the proportions of the documents at `rows`."""
    own, run = _placement(plan).own, with_states(run, first_copy)
    held = rows[(own.start <= rows) & (rows < own.stop)] - own.start
    sums = tuple(gather_rows(chain[held]) for chain in run.position.intensity_sums)
    position = dataclasses.replace(run.position, intensity_sums=sums)
    unsharded = dataclasses.replace(run.plan, method=plan.method)
    return dataclasses.replace(run, plan=unsharded, position=position)
