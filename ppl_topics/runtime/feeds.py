"""Minibatches from a store, a window of steps at a time, read while the window before is in use.

Consecutive minibatches take neighbouring documents (see `minibatches`), so a window is a few
thousand short reads. It holds the same minibatches that a corpus in memory would give.
"""

import dataclasses
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np

from ppl_topics import ops
from ppl_topics.corpus import CorpusStore, limits
from ppl_topics.models.formulas import Table
from ppl_topics.runtime.batches import training_batch
from ppl_topics.runtime.minibatches import Minibatch, batch_rows, rows_per_batch

WINDOW_TOKENS = 3_000_000  # on average
_MOST_STEPS = 256
_SPARE_ROOM = 1.25


type Covariates = Callable[[Table], np.ndarray | None]  # `TopicModel.covariates`


class Supply(NamedTuple):
    data: Any  # what `Method.step` reads
    stop: int  # it lasts until this many steps have been taken


class Feed(ABC):
    """Every supply from a feed has the same shapes, so that nothing is compiled twice."""

    def __init__(self) -> None:
        self._reader = ThreadPoolExecutor(1, "ppl-topics-reader")
        self._current: dict[int, Supply] = {}
        self._coming: dict[int, Future[Supply]] = {}

    @abstractmethod
    def order(self, chain: int, state: Any, step: int) -> Callable[[], Supply]:
        """A function, to run on another thread, that reads the chain's data from `step` on."""

    def at(self, chain: int, state: Any, step: int) -> Supply:
        """A chain must ask for its steps in order, and may not run past a supply's end."""
        if chain not in self._current:
            self._coming[chain] = self._reader.submit(self.order(chain, state, step))
        elif step < self._current[chain].stop:
            return self._current[chain]
        data, stop = self._coming.pop(chain).result()
        self._current[chain] = Supply(jax.device_put(data), stop)
        self._coming[chain] = self._reader.submit(self.order(chain, state, stop))
        return self._current[chain]

    def close(self) -> None:
        self._reader.shutdown(cancel_futures=True)


class WholeFeed(Feed):
    """A corpus that is on its devices already."""

    def __init__(self, data: Any) -> None:
        super().__init__()
        self._supply = Supply(data, sys.maxsize)

    def order(self, chain: int, state: Any, step: int) -> Callable[[], Supply]:
        return lambda: self._supply

    def at(self, chain: int, state: Any, step: int) -> Supply:
        return self._supply


def window_steps(store: CorpusStore, rows: int) -> int:
    return int(np.clip(WINDOW_TOKENS / (rows * store.num_tokens / len(store)), 1, _MOST_STEPS))


def room_for(store: CorpusStore, rows: int, certainly: int) -> int:
    """Tokens enough for any `certainly` documents, and nearly always for `rows` random ones."""
    counts = store.length_counts()[::-1]
    longest = np.diff(np.minimum(counts.cumsum(), certainly), prepend=0) @ counts.index.to_numpy()
    limits.check("A minibatch's possible tokens", longest, limits.TOKENS - 1, "lower batch_size")
    return int(max(longest, _SPARE_ROOM * rows * store.num_tokens / len(store)))


def padded(words: np.ndarray, room: int) -> np.ndarray:
    """The first `room` tokens, and the spare one that every batch has."""
    return np.pad(words[:room], (0, room + 1 - len(words[:room])))


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Window:
    """A `MinibatchSource` for one chain, from step `first` on."""

    batches: ops.Batch  # all but `words` have a leading axis of steps
    present: Any
    first: Any
    num_documents: int = dataclasses.field(metadata={"static": True})

    def minibatch(self, order_key: jax.Array, batch_size: int, step: jax.Array) -> Minibatch:
        if rows_per_batch(self.num_documents, batch_size) != self.present.shape[1]:
            raise ValueError("This window was read for minibatches of another size.")
        return Minibatch(self.batches.take(step - self.first), self.present[step - self.first])


class WindowFeed(Feed):
    """For a method whose step reads `minibatch(state.order_key, ...)` of `rows` documents."""

    def __init__(
        self, store: CorpusStore, rows: int, covariates: Covariates = lambda _: None
    ) -> None:
        super().__init__()
        self._covariates = covariates
        self._store, self._rows, self._steps = store, rows, window_steps(store, rows)
        self._room = room_for(store, rows * self._steps, certainly=rows)

    def order(self, chain: int, state: Any, step: int) -> Callable[[], Supply]:
        steps = np.arange(step, step + self._steps, dtype=np.int32)
        rows = _rows_of_steps(state.order_key, len(self._store), self._rows, steps)
        return partial(self._read, np.asarray(rows), step)

    def _read(self, rows: np.ndarray, first: int) -> Supply:
        """Steps whose documents run past the room are left to the next window."""
        present = rows < len(self._store)
        found = training_batch(self._store.counts(rows[present]))
        starts, lengths = np.zeros((2, *rows.shape), np.int32)
        starts[present], lengths[present] = found.starts, found.lengths
        streams = np.stack([rows % len(self._store), 0 * rows], axis=-1).astype(np.uint32)
        batches = ops.Batch(padded(found.words, self._room), starts, lengths, streams)
        if (known := self._covariates(self._store.metadata.take(rows[present]))) is not None:
            batches = batches._replace(covariates=np.zeros((*rows.shape, known.shape[1]), "f"))
            batches.covariates[present] = known
        fitting = np.sum(lengths.sum(1).cumsum() <= self._room)
        window = Window(batches, present, np.int32(first), len(self._store))
        return Supply(window, first + int(fitting))


@partial(jax.jit, static_argnames=("documents", "size"))
def _rows_of_steps(order_key: jax.Array, documents: int, size: int, steps: jax.Array) -> jax.Array:
    return jax.vmap(partial(batch_rows, order_key, documents, size))(steps)
