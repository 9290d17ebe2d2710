"""From a run to a DataTree, with new topic ids or those of the fit that it went on from."""

import json

import numpy as np
import xarray as xr
from scipy import sparse

from ppl_topics.corpus import AnyCorpus, Corpus
from ppl_topics.evaluation.topics.alignment import align, match_to, reordered
from ppl_topics.evaluation.topics.support import add_support
from ppl_topics.families.registry import family_of
from ppl_topics.fitting.half_samples import Splitter
from ppl_topics.models.hyperparameters import Params
from ppl_topics.results import annotations
from ppl_topics.results.halves import Halves, add_halves, dims_of
from ppl_topics.results.record import (
    Record,
    array,
    reference_chain,
    training_corpus,
)
from ppl_topics.results.tree import SAMPLE_DOCUMENTS, Alignment, build_tree, carried
from ppl_topics.runtime.run import FEWEST_SPLITS, Run, Split


def result_tree(run: Run, corpus: AnyCorpus[Corpus], earlier: Record | None = None) -> xr.DataTree:
    """It renumbers the topics of the run's draws in place."""
    plan, names = run.plan, run.plan.model.topic_names
    kept, total = carried(corpus, plan.seed), len(corpus)
    if earlier and plan.filtering_steps:
        kept, total = _with_earlier_documents(earlier, kept, total)
    alignment = aligned_means(run, earlier)[0]
    tree = build_tree(run, kept, alignment, total)
    if has_halves(run):
        add_halves(tree, _halves(run, corpus, alignment, tree))
    tree.attrs |= _what_happened(run, earlier)
    if earlier:
        annotations.carry_names(earlier.idata, tree)
        if "support" in earlier.idata.children:
            tree["support"] = earlier.idata["support"].to_dataset()
    elif names:
        annotations.set_names(tree, [*names, *[""] * (plan.model.topics - len(names))])
    if run.exploration:
        add_support(Record(tree, model=plan.model), run.exploration)
    return tree


def aligned_means(run: Run, earlier: Record | None) -> tuple[Alignment, Params]:
    """How the chains' topics match, and each chain's mean draw in its own order."""
    model, means = run.plan.model, {name: x.mean(1) for name, x in run.kept_draws().items()}
    profiles, fixed = family_of(model).topics.profiles(means), model.pinned_topics
    if not earlier:
        return align(profiles, means["prevalence"], fixed), means
    reference = reference_chain(earlier)
    alignment = match_to(profiles, reference, fixed)
    if run.plan.filtering_steps:  # a stream's state has each chain's own numbers, not the fit's
        alignment = reordered(alignment, array(earlier, "alignment/source_topic")[reference])
    return alignment, means


def has_halves(run: Run) -> bool:
    """A run that was stopped among its half-samples keeps them, if they are enough."""
    return 0 < min(run.plan.splits, FEWEST_SPLITS) <= len(run.splits)


def _halves(run: Run, corpus: AnyCorpus[Corpus], alignment: Alignment, tree: xr.DataTree) -> Halves:
    splits, splitter = run.splits[: run.plan.splits], Splitter(run.plan, corpus)

    def renumbered(split: Split, name: str) -> np.ndarray:
        dims, order = ("half", *dims_of(name, tree)), alignment.source_topic[split.chain]
        values = split.means[name]
        return values.take(order, axis=dims.index("topic")) if "topic" in dims else values

    means = {name: np.stack([renumbered(x, name) for x in splits]) for name in splits[0].means}
    return Halves(means, splitter.fraction, run.plan.cluster)


def _what_happened(run: Run, earlier: Record | None) -> dict[str, str]:
    plan, steps, history = run.plan, run.position.steps, run.history
    settings, attributes = plan.settings(), {}
    if not plan.point_estimate:  # whose planned length sets its step sizes
        settings["num_samples"] = steps - plan.discarded_steps
    if run.stopped_by:
        attributes["stopped_by"] = run.stopped_by
        history = [*history, {"event": "stopped", "step": steps, "by": run.stopped_by}]
    if earlier and not plan.filtering_steps:
        before = json.loads(earlier.idata.attrs.get("extended_from", "[]"))
        lengths = {x: earlier.settings[x] for x in ("num_warmup", "num_samples", "thinning")}
        attributes["extended_from"] = json.dumps([*before, lengths])
    return attributes | {"inference": json.dumps(settings), "history": json.dumps(history)}


def _with_earlier_documents(record: Record, added: Corpus, new: int) -> tuple[Corpus, int]:
    """The documents for an updated fit to carry, and how many it has seen in all.

    `added` is all of the `new` documents, or a sample.
    """
    old = training_corpus(record)
    earlier = int(record.idata["training_data"].attrs.get("sampled_from", len(old)))
    total = earlier + new
    if len(old) + len(added) == total:
        return _joined(old, added), total
    # Both parts are thinned to the same rate, so that the sample stays fair.
    rate = min(len(old) / earlier, len(added) / new, SAMPLE_DOCUMENTS / total)
    rng = np.random.default_rng([record.settings["seed"], total])
    chosen = [
        rng.permutation(len(part)) < round(rate * size)
        for part, size in [(old, earlier), (added, new)]
    ]
    return _joined(old, added).take(np.concatenate(chosen)), total


def _joined(old: Corpus, new: Corpus) -> Corpus:
    counts, ids = sparse.vstack([old.counts, new.counts]), old.ids.append(new.ids)
    described = annotations.joined(old, new)
    return Corpus(counts, old.vocabulary, ids=ids, text_settings=old.text_settings, **described)
