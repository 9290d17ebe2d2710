"""Turns a finished run into an ArviZ DataTree. `docs/results.md` describes the groups."""

import json
from importlib.metadata import version
from typing import Any, NamedTuple

import arviz_base
import numpy as np
import pandas as pd
import xarray as xr

from ppl_topics import ops
from ppl_topics.corpus import AnyCorpus, Corpus
from ppl_topics.models.base import global_sites
from ppl_topics.results import packed
from ppl_topics.results.annotations import annotate
from ppl_topics.runtime.packing import SITE, PackedDraws
from ppl_topics.runtime.run import Run
from ppl_topics.runtime.states import to_arrays

FORMAT = "ppl-topics fit"
FORMAT_VERSION = 3  # 1 and 2 are one file, without checksums

SAMPLE_DOCUMENTS = 10_000

_SAMPLE_TOKENS = 5_000_000
_LIBRARIES = ("ppl-topics", "numpyro", "jax", "numba", "arviz", "numpy", "scikit-learn")


class Alignment(NamedTuple):
    reference_chain: int
    source_topic: np.ndarray  # (chain, topic): the chain's own number for each common topic
    similarity: np.ndarray  # (chain, topic): to the reference chain's topic
    close: np.ndarray  # (chain, topic)


def carried(corpus: AnyCorpus[Corpus], seed: int) -> Corpus:
    """The documents that a fit keeps: all of a corpus, or a random sample of a store."""
    return corpus.load() if corpus.in_memory else corpus.take(carried_rows(corpus, seed))


def carried_rows(corpus: AnyCorpus, seed: int) -> np.ndarray:
    if corpus.in_memory:
        return np.arange(len(corpus))
    affordable = max(_SAMPLE_TOKENS * len(corpus) // corpus.num_tokens, 1)
    return corpus.sample_rows(min(SAMPLE_DOCUMENTS, affordable), seed=seed)


def build_tree(run: Run, corpus: Corpus, alignment: Alignment, out_of: int = 0) -> xr.DataTree:
    """Permutes the run's draws in place, since they can be most of the memory in use.

    `corpus` may be a sample `out_of` more documents.
    """
    plan = run.plan
    dims = {name: site.dims for name, site in global_sites(plan.model, plan.shape[1]).items()}
    dims["prevalence"] = ("topic",)
    draws, traces = run.kept_draws(), run.kept_traces()
    topics = draws.pop(SITE) if isinstance(draws.get(SITE), PackedDraws) else None
    for chain, order in enumerate(alignment.source_topic):
        if topics is not None:
            topics.reorder_topics(chain, order)
        for name, values in draws.items():
            if "topic" in dims[name]:
                values[chain] = values[chain].take(order, axis=1 + dims[name].index("topic"))

    kept = [min(plan.step_of_draw(draw), run.position.steps) - 1 for draw in range(run.num_draws)]
    stats = {name: values[:, kept] for name, values in traces.items() if name not in draws}
    if "diverging" in stats:  # at any step since the draw before, so that thinning hides none
        since = traces["diverging"][:, plan.discarded_steps :].cumsum(1)
        stats["diverging"] = (
            np.diff(since[:, np.subtract(kept, plan.discarded_steps)], prepend=0) > 0
        )
    labelled = {"word": corpus.vocabulary, **plan.model.coordinates()}
    with arviz_base.rc_context({"data.index_origin": 0}):
        tree = arviz_base.from_dict(
            {"posterior": draws, "sample_stats": stats},
            sample_dims=["chain", "draw"],
            coords={name: np.array(labels, object) for name, labels in labelled.items()},
            dims={name: list(names) for name, names in dims.items()},
            check_conventions=False,
        )
    if topics is not None:
        tree["posterior"].coords["word"] = np.array(corpus.vocabulary, object)
        packed.add(tree, topics)
    coords = {name: np.asarray(tree["posterior"][name]) for name in ("chain", "topic")}
    tree["step_stats"] = _step_stats(run, traces)
    tree["alignment"] = _alignment(alignment, coords)
    tree["training_data"] = _training_data(corpus)
    if out_of > len(corpus):
        tree["training_data"].attrs["sampled_from"] = out_of
    if run.position.intensity_sums:
        tree["documents"] = _documents(run, corpus, alignment, coords)
    if plan.filtering_steps:
        tree["stream_state"] = _stream_state(list(run.position.states), coords["chain"])
    if run.curve:
        tree["held_out"] = pd.DataFrame(run.curve).set_index("step").to_xarray()
    annotate(tree, corpus)
    tree.attrs = _attributes(run, corpus)
    return tree


def _step_stats(run: Run, traces: dict[str, np.ndarray]) -> xr.Dataset:
    steps = np.arange(1, run.position.steps + 1)
    coords = {
        "chain": np.arange(run.plan.num_chains),
        "step": steps,
        "warmup": ("step", steps <= run.plan.discarded_steps),
    }
    return xr.Dataset({name: (("chain", "step"), x) for name, x in traces.items()}, coords)


def _alignment(alignment: Alignment, coords: dict[str, np.ndarray]) -> xr.Dataset:
    arrays = alignment._asdict()
    attrs = {"reference_chain": arrays.pop("reference_chain")}
    return xr.Dataset({name: (("chain", "topic"), x) for name, x in arrays.items()}, coords, attrs)


def _stream_state(states: list[Any], chains: np.ndarray) -> xr.Dataset:
    """Flattened, and in each chain's own topic order: it is for `update`, not for reading."""
    by_chain = [to_arrays(state) for state in states]
    arrays = {
        name: (("chain", f"{name}.entry"), np.stack([chain[name].ravel() for chain in by_chain]))
        for name in by_chain[0]
    }
    return xr.Dataset(arrays, {"chain": chains})


def _document_ids(corpus: Corpus) -> np.ndarray:
    if isinstance(corpus.ids.dtype, np.dtype) and corpus.ids.dtype.kind in "iu":
        return corpus.ids.to_numpy()
    return np.array([str(label) for label in corpus.ids], object)


def _training_data(corpus: Corpus) -> xr.Dataset:
    """The counts in compressed sparse row form."""
    counts = corpus.counts
    arrays = {
        "distinct_words": ("document", np.diff(counts.indptr).astype(np.int32)),
        "word_index": ("entry", counts.indices.astype(np.int32)),
        "word_count": ("entry", counts.data.copy()),
    }
    return xr.Dataset(arrays, {"document": _document_ids(corpus)})


def _documents(
    run: Run, corpus: Corpus, alignment: Alignment, coords: dict[str, np.ndarray]
) -> xr.Dataset:
    chains = zip(run.position.intensity_sums, alignment.source_topic, strict=True)
    proportions = np.stack([sums[:, order] for sums, order in chains])
    proportions /= proportions.sum(-1, keepdims=True)
    return xr.Dataset(
        {"proportions": (("chain", "document", "topic"), proportions)},
        coords | {"document": _document_ids(corpus)},
    )


def _attributes(run: Run, corpus: Corpus) -> dict:
    plan, text = run.plan, corpus.text_settings
    return {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "model": json.dumps(plan.model.settings()),
        "inference": json.dumps(plan.settings()),
        "seed": plan.seed,
        "approximation": plan.method.approximation(),
        "point_estimate": int(plan.point_estimate),
        "variational": int(plan.method.estimate == "variational"),
        "steps_planned": plan.total_steps,
        "steps_taken": run.position.steps,
        "sampling_seconds": run.position.seconds,
        "text_settings": json.dumps(text and text.to_dict()),
        "backend": ops.backend_name(),
        "library_versions": json.dumps({name: version(name) for name in _LIBRARIES}),
    }
