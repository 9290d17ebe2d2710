"""Training documents from a store: one random pool after another, each gone through once."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from ppl_topics.corpus import CorpusStore
from ppl_topics.families.rsm.minibatches import Totals, TrainingSet, frequencies
from ppl_topics.models.replicated_softmax import RSM
from ppl_topics.runtime.batches import training_batch
from ppl_topics.runtime.feeds import Feed, Supply, padded, room_for, window_steps

_NEIGHBOURS = 8  # documents read together


def pool_size(store: CorpusStore, batch_size: int) -> int:
    return batch_size * window_steps(store, batch_size)


class PoolFeed(Feed):
    def __init__(self, model: RSM, store: CorpusStore, batch_size: int, seed: int) -> None:
        super().__init__()
        self._model, self._store, self._seed = model, store, seed
        self._steps, self._size = window_steps(store, batch_size), pool_size(store, batch_size)
        self._room = room_for(store, self._size, certainly=batch_size)
        counts = store.length_counts()
        self._totals = Totals.of(counts.index.to_numpy(), counts.to_numpy())
        self._blank_words = np.zeros(counts.index[-1], np.int32)

    def order(self, chain: int, state: Any, step: int) -> Callable[[], Supply]:
        return partial(self._read, chain, step // self._steps)

    def _read(self, chain: int, number: int) -> Supply:
        rng = np.random.default_rng([self._seed, chain, number])
        rows, counts = self._draw(rng)
        tokens = training_batch(counts)
        # Repeats stand in for documents that were empty or found no room, at no cost in tokens.
        pool = np.resize(np.flatnonzero(tokens.lengths.cumsum() <= self._room), self._size)
        pool = pool[np.argsort(tokens.lengths[pool], kind="stable")]
        bands = np.arange(self._size, dtype=np.int32).reshape(-1, self._steps)
        documents = TrainingSet(
            tokens.take(pool)._replace(words=padded(tokens.words, self._room)),
            self._model.context(self._store.metadata.take(rows[pool])),
            frequencies(self._store.word_totals),
            self._blank_words,
            self._totals,
            schedule=rng.permuted(bands, axis=1).T,
        )
        return Supply(documents, (number + 1) * self._steps)

    def _draw(self, rng: np.random.Generator) -> tuple[np.ndarray, sparse.csr_array]:
        """Documents with words, shuffled: a few neighbours from each stretch of the corpus."""
        stretches, total = -(-self._size // _NEIGHBOURS), len(self._store)
        while True:
            starts = (np.arange(stretches) + rng.random(stretches)) * (total / stretches)
            rows = (starts.astype(np.int64)[:, None] + np.arange(_NEIGHBOURS)) % total
            rows = rng.permutation(rows.ravel())
            counts = self._store.counts(rows)
            if (worded := np.flatnonzero(np.diff(counts.indptr))).size:
                return rows[worded], counts[worded]
