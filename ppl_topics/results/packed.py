"""Packed draws in a DataTree: groups of their own, and a posterior variable made as it is read."""

import dataclasses

import numpy as np
import pandas as pd
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from ppl_topics.runtime.packing import SITE, PackedDraws

_BY_DRAW = ("chain", "draw")
_TRUNCATED, _COUNTED = "packed_topics", "topic_counts"
# "source" gives each topic's place along "own_topic", which is as its chain numbered them.
GROUPS = {
    _TRUNCATED: {
        "words": (*_BY_DRAW, "topic", "rank"),
        "values": (*_BY_DRAW, "topic", "rank"),
        "scale": (*_BY_DRAW, "topic"),
        "rest": ("chain", "topic", "word"),
    },
    _COUNTED: {
        "smoothing": _BY_DRAW,
        "key": (*_BY_DRAW, "key_part"),
        "log_totals": (*_BY_DRAW, "own_topic"),
        "generator": (*_BY_DRAW, "generator_part"),
        "source": (*_BY_DRAW, "topic"),
        "table": _BY_DRAW,
        "sizes": ("tables", "own_topic"),
        "word_index": ("entry",),
        "word_count": ("entry",),
        "offsets": ("word", "own_topic"),
    },
}
_COMPRESSED = ("word_index", "word_count", "offsets")


class _Unpacked(BackendArray):
    def __init__(self, draws: PackedDraws) -> None:
        self.draws, self.shape, self.dtype = draws, draws.shape, np.dtype(np.float32)

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        support = indexing.IndexingSupport.OUTER_1VECTOR
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._read)

    def _read(self, key: tuple) -> np.ndarray:
        chains, draws, topics, words = (
            np.atleast_1d(np.arange(size)[part]) for size, part in zip(self.shape, key, strict=True)
        )
        chosen = dataclasses.replace(self.draws, cells=self.draws.cells[np.ix_(chains, draws)])
        found = chosen[..., topics[:, None], words]
        return found[tuple(0 if np.isscalar(part) else slice(None) for part in key)]


def add(tree: xr.DataTree, draws: PackedDraws) -> None:
    coords = {name: np.asarray(tree["posterior"][name]) for name in (*_BY_DRAW, "topic")}
    labels = np.split(coords["draw"], [draws.truncated])
    for (group, dims), parts, own in zip(GROUPS.items(), draws.parts(), labels, strict=True):
        if parts:
            data = xr.Dataset({k: (dims[k], x) for k, x in parts.items()}, coords | {"draw": own})
            for name in data.keys() & _COMPRESSED:
                data[name].encoding = {"zlib": True, "complevel": 1, "shuffle": True}
            tree[group] = data
    unpack(tree)


def unpack(tree: xr.DataTree) -> None:
    """Give the posterior its variable, if the draws are packed."""
    if (draws := read(tree)) is not None:
        lazy, dims = indexing.LazilyIndexedArray(_Unpacked(draws)), (*_BY_DRAW, "topic", "word")
        attrs = {"approximation": note(tree)} if draws.truncated else {}
        tree["posterior"][SITE] = xr.Variable(dims, lazy, attrs)


def read(tree: xr.DataTree) -> PackedDraws | None:
    """Of the chains and draws that the posterior has, which a user may have thinned."""
    groups = {name: tree[name].to_dataset() for name in GROUPS if name in tree.children}
    if not groups:
        return None
    parts = [
        {name: groups[group][name].to_numpy() for name in dims} if group in groups else {}
        for group, dims in GROUPS.items()
    ]
    draws, wanted = PackedDraws.from_parts(*parts), tree["posterior"].indexes
    chains = next(iter(groups.values())).indexes["chain"]
    labels = pd.Index(np.concatenate([group["draw"] for group in groups.values()]))
    places = (
        [held.get_loc(label) for label in wanted[name]]
        for held, name in [(chains, "chain"), (labels, "draw")]
    )
    return dataclasses.replace(draws, cells=draws.cells[np.ix_(*places)])


def for_saving(tree: xr.DataTree) -> xr.DataTree:
    if not GROUPS.keys() & tree.children.keys():
        return tree
    lean = tree.copy()
    lean["posterior"] = tree["posterior"].to_dataset().drop_vars(SITE)
    return lean


def note(tree: xr.DataTree) -> str:
    if _TRUNCATED not in tree.children:
        return ""
    return (
        f"Draws from an earlier release keep only each topic's {tree[_TRUNCATED].sizes['rank']:,} "
        "likeliest words exactly. Rarer words have their right means, but vary too little between "
        "draws: fit again for exact ones."
    )
