"""A table that may be too large to hold. Its ids and its types are judged on all its rows."""

import dataclasses
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from ppl_topics.corpus.documents import Reading
from ppl_topics.corpus.dtypes import exact_dtype, plain_frame
from ppl_topics.corpus.options import Layout
from ppl_topics.corpus.tables import cells, names, texts, values
from ppl_topics.corpus.workspace import Workspace


@dataclasses.dataclass(frozen=True)
class Table:
    """Each call of `pieces` starts again. `is_typed` says that its source has types of its own."""

    pieces: Callable[[], Iterator[pd.DataFrame]]
    is_typed: bool = False

    @classmethod
    def of(cls, frame: pd.DataFrame, *, is_typed: bool = False) -> "Table":
        return cls([frame].__iter__, is_typed)

    def __iter__(self) -> Iterator[pd.DataFrame]:
        return self.pieces()

    def whole(self) -> pd.DataFrame:
        return _joined(list(self))

    def regrouped(self, space: Workspace) -> "Table":
        """In pieces of the size that `space` asks for, where these are smaller."""
        batches = space.batched(self, lambda piece: piece.memory_usage(deep=True).sum())
        return Table(space.kept(map(_joined, filter(None, batches))).__iter__, self.is_typed)

    def changed(self, change: Callable[[pd.DataFrame], pd.DataFrame]) -> "Table":
        return Table(lambda: map(change, self), self.is_typed)

    def overview(self) -> pd.DataFrame:
        """The only piece, or the rows that `cells.sample` would take from the whole table."""
        starts = np.cumsum([0, *map(len, self)])
        step = max(1, starts[-1] // cells.SAMPLE) if len(starts) > 2 else 1
        parts = (x.iloc[-start % step :: step] for x, start in zip(self, starts, strict=False))
        return pd.concat(part.copy() for part in parts)

    def id_column(self, layout: Layout, besides: Collection[int] = ()) -> int | None:
        first = next(iter(self))
        if layout.ids is not None:
            return names.find(first, layout.ids)
        return next(filter(self._identifies_rows, texts.likely_ids(first, besides)), None)

    def _identifies_rows(self, position: int) -> bool:
        """By 64-bit hashes, which take a tenth of the memory that a set of the ids would."""
        hashes, start = np.empty(sum(map(len, self)), np.uint64), 0
        for labels in self._labels(position):
            if "" in labels:
                return False
            hashes[start : start + len(labels)] = pd.util.hash_array(np.array(labels, object))
            start += len(labels)
        hashes.sort()
        return not (hashes[1:] == hashes[:-1]).any()

    def _labels(self, position: int) -> Iterator[list[str]]:
        return (list(map(values.id_text, piece.iloc[:, position])) for piece in self)

    def ids(self, position: int | None) -> Iterator[pd.Index | None]:
        """For each piece, from that column, or else from an index that is not just 0, 1, ..."""
        if position is not None:
            as_numbers = all(map(values.are_whole, self._labels(position)))
            return (values.as_ids(x.iloc[:, position], as_numbers=as_numbers) for x in self)
        pairs = zip(self, numbered(self), strict=True)
        is_plain = all(piece.index.equals(plain.index) for piece, plain in pairs)
        return (None if is_plain else piece.index for piece in self)

    def typed(self, layout: Layout, reading: Reading) -> Iterator[pd.DataFrame]:
        """The pieces with the types that the whole would have: see `values.typed`."""
        if self.is_typed:
            dtypes = _common_dtypes(map(plain_frame, self))
            return (_cast(plain_frame(piece), dtypes) for piece in self)
        conventions = values.conventions(self, layout, reading)

        def converted(piece: pd.DataFrame, how: Callable[..., pd.Series]) -> pd.DataFrame:
            found = [how(each, piece.iloc[:, i]) for i, each in enumerate(conventions)]
            return values.as_table(found, piece)

        dtypes = _common_dtypes(converted(piece, values.Convention.typed) for piece in self)
        return (_cast(converted(piece, values.Convention.objects), dtypes) for piece in self)


def numbered(
    pieces: Iterable[pd.DataFrame], start: int = 0, step: int = 1, name: Any = None, **_: object
) -> Iterator[pd.DataFrame]:
    """The pieces with indexes that run on from one to the next."""
    for piece in pieces:
        stop = start + step * len(piece)
        yield piece.set_axis(pd.RangeIndex(start, stop, step, name=name))
        start = stop


def _joined(pieces: list[pd.DataFrame]) -> pd.DataFrame:
    if len(pieces) == 1:
        return pieces[0]
    if all(set(piece.dtypes) == {np.dtype(object)} for piece in pieces):
        return pd.concat(pieces)
    dtypes = _common_dtypes(pieces)
    for position, dtype in enumerate(dtypes):
        own = [piece.dtypes.iloc[position] for piece in pieces]
        if all(isinstance(each, pd.CategoricalDtype) for each in own) and len(set(own)) > 1:
            dtype = pd.CategoricalDtype(list(dict.fromkeys(x for y in own for x in y.categories)))
        for piece in pieces:
            piece.isetitem(position, piece.iloc[:, position].astype(dtype))
    return pd.concat(pieces)


def unnamed_columns(width: int) -> list[str]:
    return [f"column_{number}" for number in range(1, width + 1)]


def _common_dtypes(pieces: Iterable[pd.DataFrame]) -> list[Any]:
    """The types that the whole would have, from a few telling cells of each piece."""
    examples: dict[int, list[pd.Series]] = {}
    gaps: dict[int, Any] = {}
    for piece in pieces:
        for position, (_, column) in enumerate(piece.items()):
            own, present = examples.setdefault(position, []), column.dropna()
            if len(present):
                own.append(_telling(present))
            if column.empty or len(present) < len(column):
                gaps[position] = column.dtype
    return [exact_dtype(own, i in gaps) if own else gaps[i] for i, own in examples.items()]


def _telling(column: pd.Series) -> pd.Series:
    if column.dtype.kind in "iu":
        return column.iloc[[column.argmin(), column.argmax()]]
    is_fraction = column.dtype.kind == "f" and column % 1 != 0
    return column.iloc[[np.argmax(is_fraction)]]


def _cast(piece: pd.DataFrame, dtypes: list[Any]) -> pd.DataFrame:
    for position, dtype in enumerate(dtypes):
        if not isinstance(dtype, pd.CategoricalDtype):  # Each piece has categories of its own.
            piece.isetitem(position, piece.iloc[:, position].astype(dtype))
    return piece
