"""What a fit keeps beside its draws and counts: documents' metadata and text, and topics' names."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ppl_topics.corpus import Corpus
from ppl_topics.results import columns

GROUPS = {"text": "document_text", "metadata": "document_metadata"}
_NAMES = "topic_names"


def annotate(tree: xr.DataTree, corpus: Corpus) -> None:
    """Add the documents' metadata and text to the tree."""
    if corpus.metadata.shape[1]:
        tree[GROUPS["metadata"]] = columns.to_dataset(corpus.metadata)
    if corpus.texts is not None:
        tree[GROUPS["text"]] = _text_dataset(corpus.texts)


def _text_dataset(texts: Sequence[str]) -> xr.Dataset:
    """One run of UTF-8, since netCDF's own strings cannot be compressed or hold every character."""
    encoded = [str(text).encode(errors="surrogatepass") for text in texts]
    # The closing byte keeps the array from being empty, which HDF5 cannot compress.
    content = np.frombuffer(b"".join([*encoded, b"\n"]), np.uint8)
    return xr.Dataset(
        {
            "utf8": xr.Variable("byte", content, encoding={"zlib": True, "complevel": 1}),
            "size": ("document", np.array([len(text) for text in encoded], np.int64)),
        }
    )


def metadata(tree: xr.DataTree) -> pd.DataFrame | None:
    group = tree.children.get(GROUPS["metadata"])
    return None if group is None else columns.from_dataset(group.to_dataset())


def texts(tree: xr.DataTree) -> list[str] | None:
    if (group := tree.children.get(GROUPS["text"])) is None:
        return None
    content, sizes = np.asarray(group["utf8"]).tobytes(), np.asarray(group["size"])
    return [
        content[stop - size : stop].decode(errors="surrogatepass")
        for size, stop in zip(sizes.tolist(), sizes.cumsum().tolist(), strict=True)
    ]


def joined(old: Corpus, new: Corpus) -> dict[str, Any]:
    """`metadata` and `texts` for the two end to end. What one of them lacks is left blank."""
    table = pd.concat([_with_unique_names(c.metadata) for c in (old, new)], ignore_index=True)
    table.columns = pd.Index([name for name, _ in table.columns], tupleize_cols=False)
    if old.texts is None and new.texts is None:
        return {"metadata": table, "texts": None}
    return {"metadata": table, "texts": [t for c in (old, new) for t in c.texts or [""] * len(c)]}


def _with_unique_names(table: pd.DataFrame) -> pd.DataFrame:
    """Each name becomes (name, how often it came before), so that a repeated one can be joined."""
    names = list(table.columns)
    keys = [(name, names[:position].count(name)) for position, name in enumerate(names)]
    return table.set_axis(pd.Index(keys, dtype=object, tupleize_cols=False), axis=1)


def names(tree: xr.DataTree) -> list[str]:
    """Each topic's name, or "" if it has none."""
    if _NAMES in tree.children:
        return [str(name) for name in np.asarray(tree[_NAMES]["name"])]
    return [""] * tree["posterior"].sizes["topic"]


def set_names(tree: xr.DataTree, new: Sequence[str]) -> None:
    topics = np.asarray(tree["posterior"]["topic"])
    tree[_NAMES] = xr.Dataset({"name": ("topic", np.array(new, object))}, {"topic": topics})


def carry_names(old: xr.DataTree, new: xr.DataTree) -> None:
    if any(names(old)):
        set_names(new, names(old))
