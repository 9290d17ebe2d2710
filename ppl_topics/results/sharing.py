"""Divides a fit into its model, which can be shared, and all that is about single documents.

The model gets only what is listed here. Anything else, such as a group that a user or a later
feature adds, goes with the documents.
"""

import hashlib
from typing import Any

import numpy as np
import xarray as xr

from ppl_topics.errors import warn
from ppl_topics.models.options import sharing
from ppl_topics.results.record import MISSING_FILE, WORD_TOTALS

PAIR_ID = "documents_id"  # in both parts

_MODEL_GROUPS = {
    *("posterior", "sample_stats", "step_stats", "alignment", "support", "half_samples"),
    *("held_out", "topic_names", "packed_topics", "topic_counts", "stream_state", WORD_TOTALS),
}
_MODEL_ATTRIBUTES = {
    *("format", "format_version", "model", "inference", "text_settings", "seed", "approximation"),
    *("point_estimate", "variational", "steps_planned", "steps_taken", "sampling_seconds"),
    *("stopped_by", "history", "extended_from", "backend", "library_versions", PAIR_ID),
}


def divide(tree: xr.DataTree) -> tuple[xr.DataTree, xr.DataTree | None]:
    """The model, and the documents unless the fit was read without them. Arrays are not copied."""
    groups = _groups(tree)
    count = groups["training_data"].sizes["document"] if "training_data" in groups else 0
    shared, private = {}, {}
    for name, group in groups.items():
        if name not in _MODEL_GROUPS:
            private[name] = group.copy()
        elif axes := _document_axes(group, count):
            shared[name] = group.drop_dims(axes)
            private[name] = group.drop_vars(shared[name].data_vars)
        else:
            shared[name] = group
    model, documents = xr.DataTree.from_dict(shared), xr.DataTree.from_dict(private)
    model.attrs = {name: x for name, x in tree.attrs.items() if name in _MODEL_ATTRIBUTES}
    documents.attrs = {name: x for name, x in tree.attrs.items() if name not in _MODEL_ATTRIBUTES}
    if missing := documents.attrs.pop(MISSING_FILE, None):
        if added := ", ".join(map(str, [*documents, *documents.attrs])):
            warn(f"Not saved: {added}. Their place is in {missing}, which is missing.")
        return model, None
    if count:
        counts, words = groups["training_data"], groups["posterior"].sizes["word"]
        totals = np.bincount(counts["word_index"], counts["word_count"], words)
        model[WORD_TOTALS] = xr.Dataset({"tokens": ("word", totals.astype(np.int64))})
    documents.attrs["model"] = tree.attrs["model"]
    model.attrs["model"] = sharing.settings_to_share(tree.attrs["model"], count)
    model.attrs[PAIR_ID] = documents.attrs[PAIR_ID] = _digest(documents, model)
    return model, documents


def join(model: xr.DataTree, documents: xr.DataTree) -> xr.DataTree:
    """The tree that was divided."""
    groups = {name: x for name, x in _groups(model).items() if name != WORD_TOTALS}
    for name, group in _groups(documents).items():
        groups[name] = groups[name].assign(group.data_vars) if name in groups else group
    tree = xr.DataTree.from_dict(groups)
    tree.attrs = {k: x for k, x in (model.attrs | documents.attrs).items() if k != PAIR_ID}
    return tree


def _groups(tree: xr.DataTree) -> dict[str, xr.Dataset]:
    return {node.path[1:]: node.to_dataset(inherit=False) for node in tree.subtree}


def _document_axes(group: xr.Dataset, count: int) -> list[Any]:
    """A user's own site may have an entry for each document, along an axis that has no name."""
    return [
        name
        for name, size in group.sizes.items()
        if name == "document"
        or sharing.is_private_axis(name)
        or (size == count and "_dim_" in str(name))
    ]


def _digest(documents: xr.DataTree, model: xr.DataTree) -> str:
    """The same for every save of one fit, so that a model that comes back renamed still matches."""
    digest = hashlib.sha256(np.asarray(model["posterior/prevalence"]).tobytes())
    for node in sorted(documents.subtree, key=lambda node: node.path):
        for name in sorted(node.variables, key=str):
            values = node.variables[name].values
            digest.update(f"{node.path}/{name}".encode())
            digest.update(
                ascii(values.tolist()).encode() if values.dtype.kind in "OU" else values.tobytes()
            )
    return digest.hexdigest()
