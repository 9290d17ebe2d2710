"""Draws of the topics over a large vocabulary, in a small part of their memory."""

import dataclasses
import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ppl_topics.errors import warn
from ppl_topics.runtime.packed_draw import CountedDraw, SparseCounts, TopicCounts, TruncatedDraw

SITE = "topic_word"
MOST_WHOLE_WORDS, MOST_WHOLE_ENTRIES = 15_000, 150_000  # 400 draws of those entries take 240 MB
_MOST_ENTRIES = 4_000_000  # and of these 6.4 GB, which is too much whatever the vocabulary

_HEAPS_EXPONENT = 0.85  # a topic with n tokens has about n to this power of distinct words

type Parts = dict[str, np.ndarray]


class _Cell(NamedTuple):
    draw: Any
    source: np.ndarray  # (topic,): the draw's own number for each topic


@dataclass(frozen=True, eq=False)
class PackedDraws:
    """Stands for an array of (chain, draw, topic, word), or of one chain's (draw, topic, word).

    Choosing a chain or a slice of draws gives packed draws. Any other index gives an array.
    """

    cells: np.ndarray  # of objects: (chain, draw) or (draw,)
    offsets: np.ndarray  # see `CountedDraw`

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.cells.shape, *self.offsets.shape[::-1])

    def __len__(self) -> int:
        return len(self.cells)

    def copy(self) -> "PackedDraws":
        return dataclasses.replace(self, cells=self.cells.copy())

    def keep(self, chain: int, number: int, given: TopicCounts, key: np.ndarray) -> None:
        table, topics = SparseCounts.of(np.asarray(given.counts)), self.shape[-2]
        last = self.cells[chain, number - 1].draw if number else None
        if isinstance(last, CountedDraw) and all(map(np.array_equal, table, last.table)):
            table = last.table  # a filter's counts no longer change
        unknown = np.zeros(topics, np.float32), np.zeros(1, np.int64)
        draw = CountedDraw(table, float(given.smoothing), self.offsets, key, *unknown)
        draw.probabilities()  # for its totals
        self.cells[chain, number] = _Cell(draw, np.arange(topics))

    def reorder_topics(self, chain: int, order: np.ndarray) -> None:
        for number, (draw, source) in enumerate(self.cells[chain]):
            self.cells[chain, number] = _Cell(draw, source[order])

    def __getitem__(self, key: Any) -> Any:
        key = key if isinstance(key, tuple) else (key,)
        if key[0] is Ellipsis:
            key = (*[slice(None)] * (len(self.shape) + 1 - len(key)), *key[1:])
        cells, entries = self.cells[key[: self.cells.ndim]], key[self.cells.ndim :]
        if isinstance(cells, _Cell):
            return cells.draw.probabilities()[cells.source][entries]
        chosen = dataclasses.replace(self, cells=cells)
        return chosen._entries(entries) if entries else chosen

    def _entries(self, key: tuple) -> np.ndarray:
        """Every draw at an index of (topic, word). Only the words that it names are made."""
        grid = np.broadcast_arrays(*np.indices(self.shape[-2:], sparse=True))
        topic, word = (axis[key] for axis in grid)
        words, place = np.unique(word, return_inverse=True)
        found = np.empty(self.cells.shape + topic.shape, np.float32)
        for at, (draw, source) in np.ndenumerate(self.cells):
            found[at] = draw.probabilities(words)[source[topic], place.reshape(topic.shape)]
        return found

    def mean(self, axis: int, dtype: Any = np.float32) -> np.ndarray:
        """Over the draws, if `axis` names them, without making any."""
        if axis != self.cells.ndim - 1:
            return np.asarray(self).mean(axis, dtype)
        if self.cells.ndim == 2:
            return np.stack([self[chain].mean(0, dtype) for chain in range(len(self))])
        total = np.zeros(self.shape[-2:])
        for (kind, source), alike in itertools.groupby(self.cells, _kind_and_order):
            total += kind.total([cell.draw for cell in alike])[list(source)]
        return (total / len(self)).astype(dtype)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        whole = np.empty(self.shape, dtype or np.float32)
        for place in np.ndindex(self.cells.shape):
            whole[place] = self[place]
        return whole

    @property
    def truncated(self) -> int:
        """How many of a chain's draws, which are its first, are approximate ones."""
        return sum(isinstance(cell.draw, TruncatedDraw) for cell in self.cells[0])

    def parts(self) -> tuple[Parts, Parts]:
        """The arrays of the truncated draws, and of the counted ones. Either may be empty."""
        old, new = np.split(self.cells, [self.truncated], axis=1)
        return _truncated_parts(old) if old.size else {}, _counted_parts(new) if new.size else {}

    @classmethod
    def from_parts(cls, truncated: Mapping[str, Any], counted: Mapping[str, Any]) -> "PackedDraws":
        blocks = [_truncated_cells(truncated)] if truncated else []
        if not counted:
            return cls(blocks[0], np.broadcast_to(np.float32(0), truncated["rest"].shape[:0:-1]))
        return cls(np.concatenate([*blocks, _counted_cells(counted)], 1), counted["offsets"])


def _kind_and_order(cell: _Cell) -> tuple[Any, tuple[int, ...]]:
    return type(cell.draw), tuple(cell.source)


def _stacked(cells: np.ndarray, part: Any) -> np.ndarray:
    return np.array([[part(*cell) for cell in chain] for chain in cells])


def _counted_parts(cells: np.ndarray) -> Parts:
    tables = {id(cell.draw.table): cell.draw.table for cell in cells.flat}
    numbers = {name: number for number, name in enumerate(tables)}
    sizes, words, counts = zip(*tables.values(), strict=True)
    by_draw = {
        name: _stacked(cells, lambda draw, _, name=name: getattr(draw, name))
        for name in ("smoothing", "key", "log_totals", "generator")
    }
    return by_draw | {
        "source": _stacked(cells, lambda _, source: source),
        "table": _stacked(cells, lambda draw, _: numbers[id(draw.table)]),
        "sizes": np.stack(sizes),
        "word_index": np.concatenate(words),
        "word_count": np.concatenate(counts),
        "offsets": cells.flat[0].draw.offsets,
    }


def _counted_cells(parts: Mapping[str, Any]) -> np.ndarray:
    ends = parts["sizes"].sum(1).cumsum()[:-1]
    entries = (np.split(parts[name], ends) for name in ("word_index", "word_count"))
    tables = list(map(SparseCounts, parts["sizes"], *entries))
    cells = np.empty(parts["table"].shape, object)
    for at, number in np.ndenumerate(parts["table"]):
        own = (parts[name][at] for name in ("key", "log_totals", "generator"))
        draw = CountedDraw(tables[number], parts["smoothing"][at], parts["offsets"], *own)
        cells[at] = _Cell(draw, parts["source"][at])
    return cells


def _truncated_parts(cells: np.ndarray) -> Parts:
    by_draw = {
        name: _stacked(cells, lambda draw, source, name=name: getattr(draw, name)[source])
        for name in ("words", "values", "scale")
    }
    return by_draw | {"rest": np.stack([draw.rest[source] for draw, source in cells[:, 0]])}


def _truncated_cells(parts: Mapping[str, Any]) -> np.ndarray:
    cells, source = np.empty(parts["scale"].shape[:2], object), np.arange(parts["scale"].shape[2])
    for at in np.ndindex(cells.shape):
        own = {name: parts[name][at] for name in ("words", "values", "scale")}
        cells[at] = _Cell(TruncatedDraw(**own, rest=parts["rest"][at[0]]), source)
    return cells


def is_large(topics: int, words: int) -> bool:
    """The number of draws plays no part, so that a run can be lengthened."""
    return topics * words > (MOST_WHOLE_ENTRIES if words > MOST_WHOLE_WORDS else _MOST_ENTRIES)


def keyword_offsets(model: Any, words: int) -> np.ndarray:
    prior = np.broadcast_to(model.topic_prior(0.0, words), (model.topics, words))
    return np.ascontiguousarray(np.transpose(model.barring(prior, -np.inf)), np.float32)


def packed_bytes(shape: tuple[int, ...], tokens: int) -> int:
    """An estimate, for draws of (chain, draw, topic, word) from a corpus of that many tokens."""
    topics, words = shape[2:]
    distinct = min(words, (tokens / topics) ** _HEAPS_EXPONENT)
    return math.ceil(6 * math.prod(shape[:3]) * distinct)


def with_room(draws: Any, size: int, offsets: np.ndarray | None = None) -> Any:
    """A copy with room for `size` draws in a chain. `offsets` says that new ones can be counted.

    Whole draws have no counts, so a run that has some goes on keeping them whole.
    """
    count, packed = draws.shape[1], isinstance(draws, PackedDraws)
    if packed and count == size:
        return draws.copy()
    if offsets is not None and (packed or not count):
        cells = np.empty((len(draws), size), object)
        if count:
            cells[:, :count] = draws.cells
        return PackedDraws(cells, offsets)
    if packed and draws.truncated:
        warn(f"In each chain's first {draws.truncated:,} draws, rare words vary too little.")
    longer = np.zeros((len(draws), size, *draws.shape[2:]), np.float32)
    for place in np.ndindex(draws.shape[:2]):
        longer[place] = draws[place]
    return longer
