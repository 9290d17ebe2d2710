"""Takes a Gibbs fit's chains further, from their last draws.

A fit does not keep each document's own variables. They are drawn again under the last draw of the
globals, and the chains go on from there.
"""

import dataclasses
import json
from functools import partial

import jax
import numpy as np
import xarray as xr

from ppl_topics.api.running import conclude, deadline_for
from ppl_topics.api.supervision import Supervisor
from ppl_topics.corpus import Corpus
from ppl_topics.errors import InputError, whole_number
from ppl_topics.evaluation.topics.alignment import match_to
from ppl_topics.evaluation.topics.documents import can_refit
from ppl_topics.families.registry import family_of
from ppl_topics.results import annotations
from ppl_topics.results.record import (
    Record,
    array,
    chain_draws,
    keyword_names,
    planned_again,
    reference_chain,
    require_training_data,
    site_draws,
    training_corpus,
)
from ppl_topics.results.tree import build_tree
from ppl_topics.runtime import runner
from ppl_topics.runtime.memory import check_memory
from ppl_topics.runtime.method import HoldsDocuments
from ppl_topics.runtime.run import Plan, Position, Run

_SETTLING_SWEEPS = 100


def whole_training_corpus(record: Record, action: str) -> Corpus:
    require_training_data(record)
    if not can_refit(record):
        raise InputError(
            f"{action} needs all the training documents, and any metadata that the model reads, "
            "and this fit does not hold them: call pt.fit on the documents. With a checkpoint, "
            "raise num_samples there."
        )
    return training_corpus(record)


def extended(
    record: Record,
    num_samples: int | None,
    num_warmup: int | None,
    until: str | None,
    max_seconds: float | None,
    progress_bar: bool,
) -> xr.DataTree:
    old = planned_again(record, (0, len(record.vocabulary)))
    if not old.method.traits.extendable:
        raise InputError(
            f"Only a Gibbs fit can be extended, and this one used {old.method.name}: run it again "
            f"for longer, as in pt.refit(fit, num_samples={2 * old.num_samples})."
        )
    corpus, draws = whole_training_corpus(record, "extend"), record.idata["posterior"].sizes["draw"]
    old = dataclasses.replace(old, shape=corpus.shape, num_samples=draws * old.thinning)
    more = old.num_samples if num_samples is None else whole_number("num_samples", num_samples)
    if num_warmup is None:
        plan = old.lengthened(old.num_samples + more, draws)
    else:
        discarded = old.total_steps + whole_number("num_warmup", num_warmup, minimum=0)
        plan = old.restarted(discarded, more, draws)
    deadline = deadline_for(plan, until, max_seconds)
    check_memory(family_of(plan.model), plan, corpus)
    run = _resumed(record, old, corpus)
    run.follow(plan)
    supervisor = Supervisor(corpus, progress_bar=progress_bar, deadline=deadline)
    return conclude(supervisor.go_on(run), supervisor, partial(_result, record, corpus), until)


def _resumed(record: Record, plan: Plan, corpus: Corpus) -> Run:
    """The run at the fit's last draw, with the chains' topics as the fit numbers them."""
    run, steps, method = runner.start(plan), plan.total_steps, plan.method
    data, states = method.prepare(plan.model, corpus), []
    for blank, chain in zip(run.position.states, chain_draws(record), strict=True):
        state = blank._replace(i=blank.i + steps, rng_key=jax.random.fold_in(blank.rng_key, steps))
        last = {name: chain[name][-1] for name in blank.z}
        states.append(runner.settled(method, state, data, last, _SETTLING_SWEEPS))
    run.draws = {name: x for name, x in site_draws(record).items() if name in run.draws}
    for name, values in run.traces.items():
        known = name in record.idata["step_stats"]
        values[...] = array(record, f"step_stats/{name}")[:, :steps] if known else np.nan
    if "held_out" in record.idata.children:
        curve = record.idata["held_out"].to_dataset().to_dataframe()
        run.curve = curve.reset_index().to_dict("records")
    sums = []
    if "documents" in record.idata.children and isinstance(method, HoldsDocuments):
        for state, shares in zip(states, array(record, "documents/proportions"), strict=True):
            size = np.asarray(method.document_intensity(state)).sum(1, keepdims=True)
            sums.append(shares * size * plan.draws_after(steps))
    seconds = float(record.idata.attrs["sampling_seconds"])
    run.position = Position(steps, seconds, tuple(states), tuple(sums))
    return run


def _result(record: Record, corpus: Corpus, run: Run) -> xr.DataTree:
    """The reference chain has kept its numbers, and the others are matched to it again."""
    means = {name: values.mean(1) for name, values in run.kept_draws().items()}
    profiles, fixed = family_of(record.model).topics.profiles(means), keyword_names(record.model)
    tree = build_tree(run, corpus, match_to(profiles, reference_chain(record), len(fixed)))
    annotations.carry_names(record.idata, tree)
    if "support" in record.idata.children:
        tree["support"] = record.idata["support"].to_dataset()
    earlier = json.loads(record.idata.attrs.get("extended_from", "[]"))
    lengths = {name: record.settings[name] for name in ("num_warmup", "num_samples", "thinning")}
    tree.attrs["extended_from"] = json.dumps([*earlier, lengths])
    return tree
