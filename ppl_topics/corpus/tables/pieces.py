"""A table of texts that is too large to hold. Its ids and its types are judged on all its rows."""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from ppl_topics.corpus.documents import Documents, Reading
from ppl_topics.corpus.options import Layout
from ppl_topics.corpus.tables import cells, kinds, names, texts, values

type Pieces = Callable[[], Iterator[pd.DataFrame]]  # each call starts again from the first


def text_pieces(
    pieces: Pieces, layout: Layout, reading: Reading, *, is_typed: bool
) -> Iterator[Documents]:
    """What `table_documents` finds in a table of texts. The pieces' indexes must run on."""
    pieces = pieces if is_typed else _without_totals(pieces, reading)
    overview = _overview(pieces)
    if kinds.is_mallet(overview, layout, reading):
        overview = overview.set_axis(kinds.MALLET_COLUMNS, axis=1)
        pieces = _changed(pieces, lambda piece: piece.set_axis(kinds.MALLET_COLUMNS, axis=1))
        layout = dataclasses.replace(layout, ids="id")
    chosen = texts.text_positions(overview, layout, reading)
    if layout.ids is not None:
        id_position: int | None = names.find(overview, layout.ids)
    else:
        likely = texts.likely_ids(overview, besides=chosen)
        id_position = next((i for i in likely if _identifies_rows(pieces, i)), None)
    texts.report_unusable_ids(overview, id_position, reading)
    rest = texts.ids_and_rest(overview, id_position, chosen, reading)[1]
    others = [i for i in range(overview.shape[1]) if i not in (*chosen, id_position)]
    metadata = _changed(pieces, lambda piece: piece.iloc[:, others].reset_index(drop=True))
    if rest.shape[1] == 0:
        described: Iterable[pd.DataFrame | None] = itertools.repeat(None)
    else:
        described = _uniform(metadata) if is_typed else typed_pieces(metadata, layout, reading)
    as_tokens = any(any(map(texts.is_list, piece.iloc[:, chosen[0]])) for piece in pieces())
    ids_of = id_reader(pieces, id_position)
    for piece, table in zip(pieces(), described, strict=False):
        found = texts.table_texts(piece, chosen, as_tokens=as_tokens)
        yield dataclasses.replace(found, ids=ids_of(piece), metadata=table)


def id_reader(pieces: Pieces, position: int | None) -> Callable[[pd.DataFrame], pd.Index | None]:
    if position is not None:
        as_numbers = all(values.are_whole(_labels(piece, position)) for piece in pieces())
        return lambda piece: values.as_ids(piece.iloc[:, position], as_numbers=as_numbers)
    start = 0
    for piece in pieces():
        if not piece.index.equals(pd.RangeIndex(start, start := start + len(piece))):
            return lambda piece: piece.index
    return lambda _: None


def typed_pieces(pieces: Pieces, layout: Layout, reading: Reading) -> Iterator[pd.DataFrame]:
    """The pieces of what `values.typed` gives for the whole table."""
    conventions = values.conventions(pieces(), layout, reading)

    def converted(piece: pd.DataFrame, convert: Callable[..., pd.Series]) -> pd.DataFrame:
        found = [convert(each, piece.iloc[:, i]) for i, each in enumerate(conventions)]
        return values.as_table(found, piece)

    def as_objects(convention: values.Convention, column: pd.Series) -> pd.Series:
        return pd.Series(convention.values(column), column.index, object)

    dtypes = _common_dtypes(converted(piece, values.Convention.typed) for piece in pieces())
    return (_cast(converted(piece, as_objects), dtypes) for piece in pieces())


def _uniform(pieces: Pieces) -> Iterator[pd.DataFrame]:
    dtypes = _common_dtypes(pieces())
    return (_cast(piece, dtypes) for piece in pieces())


def _common_dtypes(pieces: Iterable[pd.DataFrame]) -> list[Any]:
    """As pandas would choose for the whole: one gap turns every whole number into a float."""
    examples: dict[int, dict[str, pd.Series]] = {}
    gaps: dict[int, Any] = {}
    for piece in pieces:
        for position, (_, column) in enumerate(piece.items()):
            own = examples.setdefault(position, {})
            if column.notna().any():
                own[str(column.dtype)] = column.dropna().iloc[:1].copy()
            if column.empty or column.isna().any():
                gaps[position] = column.dtype
    return [
        pd.concat(own.values(), ignore_index=True).reindex(range(1 + len(own) * (i in gaps))).dtype
        if own
        else gaps[i]
        for i, own in examples.items()
    ]


def _cast(piece: pd.DataFrame, dtypes: list[Any]) -> pd.DataFrame:
    for position, dtype in enumerate(dtypes):
        if not isinstance(dtype, pd.CategoricalDtype):  # Each piece has categories of its own.
            piece.isetitem(position, piece.iloc[:, position].astype(dtype))
    return piece


def _changed(pieces: Pieces, change: Callable[[pd.DataFrame], pd.DataFrame]) -> Pieces:
    return lambda: map(change, pieces())


def _overview(pieces: Pieces) -> pd.DataFrame:
    """The rows that `cells.sample` would take from the whole table."""
    step, start, parts = max(1, sum(map(len, pieces())) // cells.SAMPLE), 0, []
    for piece in pieces():
        parts.append(piece.iloc[-start % step :: step].copy())
        start += len(piece)
    return pd.concat(parts)


def _labels(piece: pd.DataFrame, position: int) -> list[str]:
    return [values.id_text(cell) for cell in piece.iloc[:, position]]


def _identifies_rows(pieces: Pieces, position: int) -> bool:
    """Compares 64-bit hashes, so that it needs only eight bytes for each row."""
    hashes, start = np.empty(sum(map(len, pieces())), np.uint64), 0
    for piece in pieces():
        if "" in (labels := _labels(piece, position)):
            return False
        hashes[start : start + len(labels)] = pd.util.hash_array(np.array(labels, object))
        start += len(labels)
    hashes.sort()
    return not (hashes[1:] == hashes[:-1]).any()


def _without_totals(pieces: Pieces, reading: Reading) -> Pieces:
    for piece in pieces():
        last = piece.iloc[-1:]
    if not kinds.totals_label(last):
        return pieces

    def body() -> Iterator[pd.DataFrame]:
        parts = (piece.drop(index=last.index, errors="ignore") for piece in pieces())
        return (part for part in parts if len(part))

    sums = [
        [pd.to_numeric(column, errors="coerce").sum() for _, column in part.items()]
        for part in body()
    ]
    brief = pd.DataFrame([[0] * last.shape[1], *sums, last.iloc[0].tolist()], dtype=object)
    return pieces if len(kinds.without_totals(brief, reading)) == len(brief) else body
