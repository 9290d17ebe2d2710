"""`fit` over every device of every connected host."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax

from ppl_topics import ops
from ppl_topics.api.fitted import Fit
from ppl_topics.corpus import AnyCorpus, Corpus, as_any_corpus
from ppl_topics.distributed import hosts
from ppl_topics.distributed.connecting import meet
from ppl_topics.distributed.team import Team
from ppl_topics.fitting.checkpoint import run_identity
from ppl_topics.fitting.driving import Driver
from ppl_topics.fitting.planning import Controls, plan_fit
from ppl_topics.fitting.result import result_tree
from ppl_topics.runtime.family import Family
from ppl_topics.runtime.memory import check_device, estimate, require_room
from ppl_topics.runtime.run import Plan


def fit(
    model: Callable[..., Any], corpus: AnyCorpus[Corpus], method: str | None = None, **options: Any
) -> Fit | None:
    """`pt.fit` by Gibbs or SGNHT, with the documents shared among all of JAX's devices.

    After `connect`, every host must make the same call; host 0 gets the fit, and the others get
    None. From a store, a host reads its own share, and the fit keeps a sample of the documents.

    Args:
        model, corpus, method: As in `pt.fit`.
        **options: Any other argument of `pt.fit`. Here `checkpoint` is a folder.

    Returns:
        The `Fit` on host 0, and None on the others.

    Example:
        >>> fit = pt.distributed.fit(model, pt.CorpusStore("posts.h5ad"), checkpoint="run")

    Raises:
        HostError: Another host has died. This process can then only exit.
    """
    controls = Controls(**{x: options.pop(x) for x in Controls._fields if x in options})
    with hosts.watching_for_loss():
        meet()
        if jax.process_index():
            controls = controls._replace(progress_bar=False)
        with hosts.together():
            corpus = as_any_corpus(corpus)
            team = Team(plan_fit(model, corpus, method, options, _check_share))
            driver = Driver(team.plan, corpus, controls, hosts=team)
        hosts.require_same(_settings(team.plan, corpus, controls))
        run = driver.drive()
    return None if jax.process_index() else Fit(result_tree(run, corpus), corpus.text_settings)


def _check_share(family: Family, plan: Plan, corpus: AnyCorpus) -> None:
    placement, tokens = Team(plan).placement, 0
    if (own := placement.own).start < own.stop:
        tokens = int(corpus.lengths_of(own).sum())
    # Reading and padding the tokens makes copies of them.
    share = dataclasses.replace(plan, shape=(placement.host_rows, plan.shape[1]))
    require_room(estimate(family, share, 2 * tokens))
    check_device(family, share, tokens)


def _settings(plan: Plan, corpus: AnyCorpus[Corpus], controls: Controls) -> dict[str, Any]:
    """All on which the hosts must agree, or they would wait for each other or draw differently."""
    shared = controls._replace(progress_bar=False)._asdict()
    shared |= {name: shared[name] is not None for name in ("checkpoint", "held_out")}
    return shared | plan.settings() | run_identity(plan, corpus) | {"backend": ops.backend_name()}
