"""The shapes that a user's function gives to documents, in training or new.

A function such as `pd.factorize(corpus.metadata["author"])` means something else on each corpus.
So new documents are put after the training ones, whose shapes must then come out as before.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax.experimental import checkify
from scipy import sparse

from ppl_topics.corpus import Corpus
from ppl_topics.errors import InputError
from ppl_topics.models.hyperparameters import Params
from ppl_topics.models.upstream import SHAPES, Code, Upstream

EXAMPLES = 64  # training documents, which stand in for one that the function cannot read

_AVERAGED = "are averaged over the training documents' priors."
_TRAINING_ONLY = f"The prior is given for the training documents alone, so others {_AVERAGED}"
_DEPENDENT = (
    "The model's function gives other sites or values once these documents are added, as with a "
    "new category or a mean taken over the corpus: work those out before the function. The "
    f"documents {_AVERAGED}"
)


class Placed(NamedTuple):
    corpus: Corpus  # on which to run the program
    rows: np.ndarray  # of the documents in it; -1 for one that the function cannot read
    note: str = ""


def covariates(upstream: Upstream, corpus: Corpus) -> tuple[np.ndarray, str]:
    """Each document's row in the table that `with_shapes` makes, or NaN; and why, if any is NaN."""
    placed = _placed(upstream, corpus)
    rows = np.where(placed.rows < 0, np.nan, EXAMPLES + np.arange(len(corpus)))
    return rows.astype(np.float32)[:, None], placed.note


def with_shapes(upstream: Upstream, corpus: Corpus, draws: Params) -> Params:
    """One draw or several, with a table of shapes for each."""
    code, rows = upstream.required(), None
    whole = code.corpus
    if upstream.by_document:
        whole, rows, _ = _placed(upstream, corpus)
        examples = (np.arange(EXAMPLES) + 0.5) * len(code.corpus) / EXAMPLES
        room = max(1 << (len(rows) - 1).bit_length(), 256)  # so that few sizes need compiling
        rows = np.r_[examples.astype(int), np.pad(rows.clip(0), (0, room - len(rows)))]
    leading = draws["topic_word"].shape[:-2]
    free = {x: np.reshape(draws[x], (-1, *upstream.sites[x].shape)) for x in upstream.free}
    table = _evaluator(code, whole)(free, rows)
    table = jnp.broadcast_to(table, (*leading, *table.shape[1:])) if leading else table[0]
    return draws | {SHAPES: table}


@functools.lru_cache(maxsize=2)
def _evaluator(code: Code, corpus: Corpus) -> Callable[[Params, Any], jax.Array]:
    def table(draws: Params, rows: Any) -> jax.Array:
        def of_one(values: Params) -> jax.Array:
            shapes = code.evaluate(values, corpus).shapes.astype(np.float32)
            return shapes if rows is None else shapes[rows]

        return jax.lax.map(of_one, draws) if draws else of_one({})[None]

    return jax.jit(table)


@functools.lru_cache(maxsize=2)
def _placed(upstream: Upstream, corpus: Corpus) -> Placed:
    code, unknown = upstream.required(), np.full(len(corpus), -1)
    train, point = code.corpus, {name: code.start[name] for name in upstream.free}
    if (rows := _training_rows(train, corpus)) is not None:
        return Placed(train, rows)
    given = corpus.metadata.reindex(columns=train.metadata.columns)
    needed = _needed(code, point, [name for name in given if given[name].isna().any()])
    known = given[needed].notna().all(axis=1).to_numpy()
    note = f"Documents without {' or '.join(map(repr, needed))} {_AVERAGED}" if needed else ""
    if not known.any():
        return Placed(train, unknown, note)
    both = _joined(train, corpus.take(known), given[known])

    def shapes(values: Params) -> tuple[jax.Array, jax.Array]:
        return code.evaluate(values).shapes, code.evaluate(values, both).shapes

    try:
        if not _has_the_same_sites(code, point, both):
            return Placed(train, unknown, _DEPENDENT)
        error, (before, after) = jax.jit(checkify.checkify(shapes, checkify.index_checks))(point)
        error.throw()
    except Exception as error:
        if not _needed(code, point, list(train.metadata)):  # as with an array of fixed rows
            return Placed(train, unknown, _TRAINING_ONLY)
        raise InputError(
            f"The model's function fails on these documents ({type(error).__name__}: {error}): "
            "give them metadata that it can read, or none, so that they are averaged."
        ) from error
    if not np.allclose(before, after[: len(train)], rtol=1e-4, atol=0):
        return Placed(train, unknown, _DEPENDENT)
    if not np.isfinite(after).all():
        raise InputError("The model's function is not finite for some of these documents.")
    unknown[known] = np.arange(len(train), len(both))
    return Placed(both, unknown, note)


def _training_rows(train: Corpus, corpus: Corpus) -> np.ndarray | None:
    """If they are all training documents: the same in id, words and metadata."""
    weights = np.random.default_rng(0).integers(2**40, size=train.shape[1])
    ours, theirs = (
        pd.MultiIndex.from_arrays([x.ids.astype(str), x.counts.astype(np.int64) @ weights])
        for x in (train, corpus)
    )
    firsts = np.flatnonzero(~ours.duplicated())
    if ((found := ours[firsts].get_indexer(theirs)) < 0).any():
        return None
    rows = np.arange(len(train)) if ours.equals(theirs) else firsts[found]
    given = corpus.metadata.reindex(columns=train.metadata.columns).astype(object)
    own = train.metadata.iloc[rows].astype(object).set_axis(given.index)
    return rows if own.where(own.notna(), None).equals(given.where(given.notna(), None)) else None


def _needed(code: Code, point: Params, columns: list[Any]) -> list[Any]:
    """Those of these metadata columns that the program cannot run without."""

    def runs_without(dropped: list[Any]) -> bool:
        corpus = code.corpus.take(slice(None))
        corpus.metadata = corpus.metadata.drop(columns=dropped)
        try:
            jax.eval_shape(lambda: code.evaluate(point, corpus).shapes)
        except Exception:  # of any kind, since the code is the user's
            return False
        return True

    if not columns or runs_without(columns):
        return []
    return [name for name in columns if not runs_without([name])] or columns


def _has_the_same_sites(code: Code, point: Params, corpus: Corpus) -> bool:
    def sites(corpus: Corpus) -> Params:
        values = code.evaluate({}, corpus).values
        return {name: values.get(name) for name in point}

    return jax.eval_shape(lambda: sites(corpus)) == jax.eval_shape(lambda: sites(code.corpus))


def _joined(train: Corpus, new: Corpus, metadata: pd.DataFrame) -> Corpus:
    """The metadata keep the training columns' types, where the new values allow that."""
    columns, ids = {}, train.ids.append(new.ids)
    for name, ours in train.metadata.items():
        theirs = metadata[name].astype(object).infer_objects()
        if isinstance(ours.dtype, pd.CategoricalDtype):
            ours = ours.cat.add_categories(
                pd.Index(theirs.dropna()).difference(ours.cat.categories)
            )
            theirs = theirs.astype(ours.dtype)
        elif ours.dtype.kind in "iu" and theirs.dtype.kind == "f" and (theirs % 1 == 0).all():
            theirs = theirs.astype(np.int64)
        columns[name] = pd.concat([ours, theirs], ignore_index=True)
    texts = None if train.texts is None or new.texts is None else train.texts + new.texts
    both = Corpus(sparse.vstack([train.counts, new.counts]), train.vocabulary, ids=ids, texts=texts)
    both.metadata = pd.DataFrame(columns, pd.RangeIndex(len(ids))).set_axis(both.ids)
    return both
