"""Packed draws in a DataTree: a group of their own, and a posterior variable made as it is read."""

from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from ppl_topics.runtime.packing import SITE, PackedDraws

GROUP = "packed_topics"
_BY_RANK, _BY_WORD = ("chain", "draw", "topic", "rank"), ("chain", "topic", "word")
DIMS = {
    "words": _BY_RANK,
    "values": _BY_RANK,
    "scale": _BY_RANK[:3],
    "rest": _BY_WORD,
    "left_out": _BY_WORD,
}


class _Unpacked(BackendArray):
    def __init__(self, draws: PackedDraws) -> None:
        self.draws, self.shape, self.dtype = draws, draws.shape, np.dtype(np.float32)

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        support = indexing.IndexingSupport.BASIC
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._read)

    def _read(self, key: tuple) -> np.ndarray:
        found = np.empty(np.broadcast_to(0, self.shape)[key].shape, self.dtype)
        chains, draws = (axis[key[:2]] for axis in np.indices(self.shape[:2]))
        for place in np.ndindex(chains.shape):
            found[place] = self.draws[chains[place], draws[place]][key[2:]]
        return found


def add(tree: xr.DataTree, draws: PackedDraws) -> None:
    coords = {name: np.asarray(tree["posterior"][name]) for name in _BY_RANK[:3]}
    tree[GROUP] = xr.Dataset({name: (DIMS[name], x) for name, x in draws.parts().items()}, coords)
    unpack(tree)


def unpack(tree: xr.DataTree) -> None:
    """Give the posterior its variable, if the draws are packed."""
    if (draws := read(tree)) is not None:
        lazy, dims = indexing.LazilyIndexedArray(_Unpacked(draws)), (*_BY_RANK[:3], "word")
        tree["posterior"][SITE] = xr.Variable(dims, lazy, {"approximation": note(tree)})


def read(tree: xr.DataTree) -> PackedDraws | None:
    """Of the chains and draws that the posterior has, which a user may have thinned."""
    if GROUP not in tree.children:
        return None
    group: Any = tree[GROUP].to_dataset()
    for name in _BY_RANK[:2]:
        if not (wanted := tree["posterior"].indexes[name]).equals(group.indexes[name]):
            group = group.sel({name: wanted})
    return PackedDraws(**{name: group[name].to_numpy() for name in DIMS})


def for_saving(tree: xr.DataTree) -> xr.DataTree:
    if GROUP not in tree.children:
        return tree
    lean = tree.copy()
    lean["posterior"] = tree["posterior"].to_dataset().drop_vars(SITE)
    return lean


def note(tree: xr.DataTree) -> str:
    if GROUP not in tree.children:
        return ""
    return (
        f"To save memory, a draw keeps only each topic's {tree[GROUP].sizes['rank']:,} likeliest "
        "words exactly. Rarer words have their right means, but vary too little between draws."
    )
