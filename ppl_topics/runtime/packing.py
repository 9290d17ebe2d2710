"""Draws of the topics over a large vocabulary, in a tenth of the memory.

Nearly all of a topic's words are rare in it. A packed draw keeps the probabilities of each topic's
likeliest words. The other words share what is left, each in proportion to its mean over the chain's
draws that left it out. So a chain's mean of every word stays as it was, to within that rescaling.
"""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

SITE = "topic_word"
KEPT_WORDS = 2_000
MOST_WHOLE_WORDS, MOST_WHOLE_BYTES = 15_000, 250_000_000

_FEWEST_DRAWS = 8  # in a chain; the means take the room of two


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class PackedDraws:
    """Stands for an array of (chain, draw, topic, word), or of one chain's (draw, topic, word).

    Choosing a chain or a slice of draws gives packed draws. Any other index gives an array.
    """

    words: np.ndarray  # (chain, draw, topic, rank), in the vocabulary's order
    values: np.ndarray  # their probabilities
    scale: np.ndarray  # (chain, draw, topic): the multiple of `rest` that makes a topic add up to 1
    rest: np.ndarray  # (chain, topic, word)
    left_out: np.ndarray  # (chain, topic, word): how many draws `rest` is the mean of

    @classmethod
    def blank(cls, shape: tuple[int, ...], kept: int) -> "PackedDraws":
        (chains, _, topics, words), ranks = shape, (*shape[:3], kept)
        return cls(
            np.zeros(ranks, np.min_scalar_type(words - 1)),
            np.zeros(ranks, np.float32),
            np.zeros(shape[:3], np.float32),
            np.zeros((chains, topics, words), np.float32),
            np.zeros((chains, topics, words), np.int32),
        )

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.scale.shape, self.rest.shape[-1])

    def __len__(self) -> int:
        return len(self.scale)

    def parts(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def copy(self) -> "PackedDraws":
        return jax.tree.map(np.copy, self)

    def __setitem__(self, place: tuple[int, int], draw: Any) -> None:
        """Keep a chain's draw. That changes `rest`, so `rescale` before reading."""
        draw, kept = np.asarray(draw), self.words.shape[-1]
        words = np.sort(np.argpartition(draw, -kept)[:, -kept:])
        self.words[place], self.values[place] = words, np.take_along_axis(draw, words, 1)
        lacking = np.ones(draw.shape, bool)
        np.put_along_axis(lacking, words, False, 1)
        rest, left_out = self.rest[place[0]], self.left_out[place[0]]
        left_out += lacking
        rest += lacking * (draw - rest) / np.maximum(left_out, 1, dtype=np.float32)

    def rescale(self) -> None:
        for chain, rest in enumerate(self.rest):
            total = rest.sum(1, dtype=float)
            for draw, words in enumerate(self.words[chain]):
                shared = total - np.take_along_axis(rest, words, 1).sum(1, dtype=float)
                left = np.maximum(1 - self.values[chain, draw].sum(1, dtype=float), 0)
                self.scale[chain, draw] = np.divide(left, shared, 0 * left, where=shared > 1e-9)

    def reorder_topics(self, chain: int, order: np.ndarray) -> None:
        for name, part in self[chain].parts().items():
            part[...] = part.take(order, axis=0 if name in ("rest", "left_out") else 1)

    def __getitem__(self, key: Any) -> Any:
        first, *others = key if isinstance(key, tuple) else (key,)
        if len(self.shape) == 4:
            chains = jax.tree.map(lambda part: part[first], self)
            if not others:
                return chains
            return chains._draws(*others) if isinstance(first, slice) else chains[tuple(others)]
        if first is Ellipsis:
            return self._entries((..., *others))
        if isinstance(first, slice):
            return self._draws(first)._entries(tuple(others)) if others else self._draws(first)
        return self._whole(first)[tuple(others)] if others else self._whole(first)

    def _draws(self, chosen: slice) -> "PackedDraws":
        place = (*[slice(None)] * (len(self.shape) - 3), chosen)
        by_draw = self.words[place], self.values[place], self.scale[place]
        return PackedDraws(*by_draw, self.rest, self.left_out)

    def _whole(self, draw: Any) -> Any:
        whole, words = self.rest * self.scale[draw][:, None], self.words[draw]
        if isinstance(whole, jax.Array):
            return jnp.put_along_axis(
                whole, words.astype(int), self.values[draw], 1, inplace=False, mode="clip"
            )
        np.put_along_axis(whole, words, self.values[draw], 1)
        return whole

    def _entries(self, key: tuple) -> np.ndarray:
        """Every draw at an index of (topic, word), without making any draw whole."""
        grid = np.broadcast_arrays(*np.indices(self.rest.shape, sparse=True))
        topic, word = (axis[key] for axis in grid)
        size = self.rest.size
        starts = np.arange(0, size, self.shape[-1], dtype=np.min_scalar_type(size))
        wanted = np.ravel(starts[topic] + word).astype(starts.dtype)
        found = np.ascontiguousarray(self.scale[:, topic] * self.rest[topic, word])
        by_draw = found.reshape(len(self), -1)
        for row, words, values in zip(by_draw, self.words, self.values, strict=True):
            kept = (starts[:, None] + words).ravel()
            at = kept[:-1].searchsorted(wanted)
            hits = np.flatnonzero(kept.take(at) == wanted)
            row[hits] = values.take(at[hits])
        return found

    def mean(self, axis: int, dtype: Any = np.float32) -> np.ndarray:
        """Over the draws, which `axis` must name."""
        if axis != len(self.shape) - 3:
            return np.asarray(self).mean(axis, dtype)
        if len(self.shape) == 4:
            return np.stack([self[chain].mean(0, dtype) for chain in range(len(self))])
        total = self.rest * self.scale.sum(0, dtype=float)[:, None]
        for topic, rest in enumerate(self.rest):
            words = self.words[:, topic]
            excess = self.values[:, topic] - self.scale[:, topic, None] * rest[words]
            total[topic] += np.bincount(words.ravel(), excess.ravel(), len(rest))
        return (total.clip(min=0) / len(self)).astype(dtype)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        whole = np.empty(self.shape, dtype or np.float32)
        for place in np.ndindex(self.shape[:-2]):
            whole[place] = self[place]
        return whole


def is_packed(name: str, shape: tuple[int, ...]) -> bool:
    """Whether to pack a site's draws of (chain, draw, ...)."""
    large = 4 * math.prod(shape) > MOST_WHOLE_BYTES
    return name == SITE and large and shape[-1] > MOST_WHOLE_WORDS and shape[1] >= _FEWEST_DRAWS


def stored_bytes(name: str, shape: tuple[int, ...]) -> int:
    if not is_packed(name, shape):
        return 4 * math.prod(shape)
    chains, draws, topics, words = shape
    return 8 * chains * topics * (draws * KEPT_WORDS + words)


def blank_draws(name: str, shape: tuple[int, ...]) -> Any:
    if is_packed(name, shape):
        return PackedDraws.blank(shape, KEPT_WORDS)
    return np.zeros(shape, np.float32)


def with_room(name: str, draws: Any, size: int) -> Any:
    """A copy with room for `size` draws in a chain. Packed draws cannot be made exact again."""
    shape, count = (len(draws), size, *draws.shape[2:]), draws.shape[1]
    if isinstance(draws, PackedDraws) and count:
        longer = PackedDraws.blank(shape, draws.words.shape[-1])
        for target, source in zip(*map(jax.tree.leaves, (longer[:, :count], draws)), strict=True):
            target[...] = source
        return longer
    longer = blank_draws(name, shape)
    for place in np.ndindex(draws.shape[:2]):
        longer[place] = draws[place]
    return longer
