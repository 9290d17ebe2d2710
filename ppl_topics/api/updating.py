"""Takes a stream further, from the statistics saved in a fit."""

import dataclasses

import numpy as np
import xarray as xr
from scipy import sparse

from ppl_topics.api.supervision import Supervisor
from ppl_topics.corpus import AnyCorpus, Corpus
from ppl_topics.errors import InputError
from ppl_topics.evaluation.topics.alignment import match_to, reordered
from ppl_topics.families.registry import choose_method
from ppl_topics.results import annotations
from ppl_topics.results.record import Record, array, require_training_data, training_corpus
from ppl_topics.results.tree import SAMPLE_DOCUMENTS, build_tree, carried
from ppl_topics.runtime.run import Plan, Run
from ppl_topics.runtime.runner import start
from ppl_topics.runtime.states import from_arrays

_LENGTHS = ("num_chains", "num_warmup", "num_samples", "thinning", "seed")


def check_update(record: Record, new: AnyCorpus[Corpus]) -> None:
    if "stream_state" not in record.idata.children:
        raise InputError(
            f'update needs a fit made with method="bcdf", and this one used '
            f'"{record.settings["method"]}": fit again on all the documents.'
        )
    if not new.in_memory and _counting(new) != _counting(record):
        raise InputError(
            "The store was not counted as the fit's corpus was: make it again with "
            "vocabulary=fit.vocabulary and the same log_counts, or give store.load()."
        )
    if not new.num_tokens:
        raise InputError("The new documents hold no word that the fit knows: nothing to learn.")


def _counting(counted: Record | AnyCorpus) -> tuple[tuple[str, ...], bool]:
    return counted.vocabulary, bool(counted.text_settings and counted.text_settings.log_counts)


def take_further(record: Record, new: AnyCorpus[Corpus], progress_bar: bool) -> xr.DataTree:
    require_training_data(record)
    run = Supervisor(new, progress_bar=progress_bar).complete(_resumed(record, new))
    reference = int(record.idata["alignment"].attrs["reference_chain"])
    alignment = match_to(run.kept_draws()["topic_word"].mean(1), reference)
    earlier_order = array(record, "alignment/source_topic")[reference]
    kept, total = _kept_documents(record, new)
    tree = build_tree(run, kept, reordered(alignment, earlier_order), total)
    annotations.carry_names(record.idata, tree)
    return tree


def _resumed(record: Record, new: AnyCorpus[Corpus]) -> Run:
    options = record.settings
    lengths = {name: options.pop(name) for name in _LENGTHS}
    method = choose_method(record.model, options.pop("method"), options)
    run = start(Plan.checked(record.model, method, new.shape, **lengths))
    saved = record.idata["stream_state"].to_dataset()
    states = tuple(
        from_arrays(blank, {str(name): values.values[chain] for name, values in saved.items()})
        for chain, blank in enumerate(run.position.states)
    )
    run.position = dataclasses.replace(run.position, states=states)
    return run


def _kept_documents(record: Record, new: AnyCorpus[Corpus]) -> tuple[Corpus, int]:
    """The documents for the new fit to carry, and how many it has seen in all."""
    added = carried(new, record.settings["seed"])
    old = training_corpus(record)
    earlier = int(record.idata["training_data"].attrs.get("sampled_from", len(old)))
    total = earlier + len(new)
    if len(old) + len(added) == total:
        return _joined(old, added), total
    # Both parts are thinned to the same rate, so that the sample stays fair.
    rate = min(len(old) / earlier, len(added) / len(new), SAMPLE_DOCUMENTS / total)
    rng = np.random.default_rng([record.settings["seed"], total])
    chosen = [
        rng.permutation(len(part)) < round(rate * size)
        for part, size in [(old, earlier), (added, len(new))]
    ]
    return _joined(old, added).take(np.concatenate(chosen)), total


def _joined(old: Corpus, new: Corpus) -> Corpus:
    counts, ids = sparse.vstack([old.counts, new.counts]), old.ids.append(new.ids)
    described = annotations.joined(old, new)
    return Corpus(counts, old.vocabulary, ids=ids, text_settings=old.text_settings, **described)
