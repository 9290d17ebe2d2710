"""Takes a stream further, from the statistics saved in a fit."""

import dataclasses

import xarray as xr
from scipy import sparse

from ppl_topics.api.supervision import Supervisor
from ppl_topics.corpus import Corpus
from ppl_topics.errors import InputError
from ppl_topics.evaluation.alignment import match_to, reordered
from ppl_topics.inference.choosing import choose_method
from ppl_topics.inference.run import Plan, Run
from ppl_topics.inference.runner import start
from ppl_topics.inference.states import from_arrays
from ppl_topics.results.record import Record, array, training_corpus
from ppl_topics.results.tree import build_tree

_LENGTHS = ("num_chains", "num_warmup", "num_samples", "thinning", "seed")


def check_update(record: Record, new: Corpus) -> None:
    if "stream_state" not in record.idata.children:
        raise InputError(
            f'update needs a fit made with method="bcdf", and this one used '
            f'"{record.settings["method"]}": fit again on all the documents.'
        )
    if not new.lengths.any():
        raise InputError("The new documents hold no word that the fit knows: nothing to learn.")


def take_further(record: Record, new: Corpus, progress_bar: bool) -> xr.DataTree:
    run = Supervisor(new, progress_bar=progress_bar).complete(_resumed(record, new))
    reference = int(record.idata["alignment"].attrs["reference_chain"])
    alignment = match_to(run.kept_draws()["topic_word"].mean(1), reference)
    earlier_order = array(record, "alignment/source_topic")[reference]
    return build_tree(
        run, _joined(training_corpus(record), new), reordered(alignment, earlier_order)
    )


def _resumed(record: Record, new: Corpus) -> Run:
    options = record.settings
    lengths = {name: options.pop(name) for name in _LENGTHS}
    method = choose_method(record.model, options.pop("method"), options)
    run = start(Plan.checked(record.model, method, new.counts.shape, **lengths))
    saved = record.idata["stream_state"].to_dataset()
    states = tuple(
        from_arrays(blank, {str(name): values.values[chain] for name, values in saved.items()})
        for chain, blank in enumerate(run.position.states)
    )
    run.position = dataclasses.replace(run.position, states=states)
    return run


def _joined(old: Corpus, new: Corpus) -> Corpus:
    counts, ids = sparse.vstack([old.counts, new.counts]), old.ids.append(new.ids)
    return Corpus(counts, old.vocabulary, ids=ids, text_settings=old.text_settings)
