"""A tree with a fixed number of children at each level, and sums and products over it.

Nodes are numbered level by level, with siblings adjacent; the root has no number. An array has its
nodes on the first axis, and may be NumPy's or JAX's.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import jax
import numpy as np

from ppl_topics.ops.batch import Array

ROOT = -1


@jax.tree_util.register_static
@dataclass(frozen=True)
class Tree:
    branching: tuple[int, ...]

    @property
    def levels(self) -> list[slice]:
        sizes = (math.prod(self.branching[: level + 1]) for level in range(len(self.branching)))
        ends = itertools.accumulate(sizes, initial=0)
        return list(itertools.starmap(slice, itertools.pairwise(ends)))

    @property
    def size(self) -> int:
        return self.levels[-1].stop

    @property
    def inner(self) -> int:
        """How many nodes have children. They come first."""
        return self.levels[-1].start

    @property
    def parents(self) -> np.ndarray:
        above = [np.array([ROOT]), *(np.arange(x.start, x.stop) for x in self.levels[:-1])]
        return np.concatenate(list(map(np.repeat, above, self.branching)), dtype=np.int32)

    def siblings(self, values: Array) -> list[Array]:
        """For each level, its values as (parents, children, ...)."""
        pairs = zip(self.levels, self.branching, strict=True)
        return [values[level].reshape(-1, width, *values.shape[1:]) for level, width in pairs]

    @staticmethod
    def joined(siblings: Sequence[Array]) -> Array:
        """The inverse of `siblings`."""
        xp = siblings[0].__array_namespace__()
        return xp.concatenate([level.reshape(-1, *level.shape[2:]) for level in siblings])

    def totals(self, values: Array) -> Array:
        """Each node's value plus those of all the nodes below it."""
        levels = self.siblings(values)
        for level in reversed(range(len(levels) - 1)):
            levels[level] = levels[level] + levels[level + 1].sum(1).reshape(levels[level].shape)
        return self.joined(levels)

    def among_siblings(self, weights: Array) -> Array:
        """Each node's share of its own and its siblings' weight."""
        return self.joined([x / x.sum(1, keepdims=True) for x in self.siblings(weights)])

    def walk(self, branches: Array, stops: Array) -> Array:
        """Where a walk from the root ends, given each node's chance among its siblings.

        `stops` is the chance of stopping at each inner node. A walk always stops at a leaf.
        """
        reached, *lower = self.siblings(branches)
        ends = []
        for level, chances in zip(self.levels, lower, strict=False):
            stop = stops[level].reshape(reached.shape)
            ends.append(reached * stop)
            reached = (reached * (1 - stop)).reshape(-1, 1, *chances.shape[2:]) * chances
        return self.joined([*ends, reached])
