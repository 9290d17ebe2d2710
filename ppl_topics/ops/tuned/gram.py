"""Weighted Gram matrices of binary units, from the pairs that are on together.

For a block of 64 documents, each unit is one bit mask. A pair of units adds up the weights of the
documents in both masks, WIDTH matrices at a time, in registers.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ppl_topics.ops.tuned import bridge, lanes
from ppl_topics.ops.tuned.elementary import ZERO
from ppl_topics.ops.tuned.intrinsics import keep_loops, lowest_set_bit, put, unowned, zeros

WIDTH = 64
_BLOCK = 64
_PIECES = 8  # the work is cut by shape alone, so that rounding does not depend on the threads


@unowned
def _add_block(masks: Any, block: Any, sums: Any) -> None:
    keep_loops()
    pair = 0
    for a in range(len(masks)):
        for b in range(a + 1):
            both = masks[a] & masks[b]
            if both != 0:
                running = lanes.fill(ZERO, WIDTH)
                while both != 0:
                    document = lowest_set_bit(both)
                    running = lanes.add(running, lanes.load(block, document * WIDTH, WIDTH))
                    both &= both - 1
                lanes.store(sums, pair, lanes.add(running, lanes.load(sums, pair, WIDTH)))
            pair += WIDTH


@bridge.Kernel
def _weighted_gram(frame: int, start: int, stop: int) -> int:
    units, weights = bridge.bit_matrix(frame, 0), bridge.float_matrix(frame, 1)
    out = bridge.float_matrix(frame, 2)
    documents, stride = weights.shape
    strips = stride // WIDTH
    shards = len(out) // strips
    masks = zeros(units.shape[1], np.int64)
    block = zeros(_BLOCK * WIDTH, np.float32)
    for piece in range(start, stop):
        shard, column = piece // strips, piece % strips * WIDTH
        sums = out[piece]
        for pair in range(0, len(sums), WIDTH):
            lanes.store(sums, pair, lanes.fill(ZERO, WIDTH))
        end = documents * (shard + 1) // shards
        for first in range(documents * shard // shards, end, _BLOCK):
            for unit in range(len(masks)):
                put(masks, unit, 0)
            for i in range(min(_BLOCK, end - first)):
                bits = units[first + i]
                for unit in range(len(masks)):
                    masks[unit] |= np.int64(bits[unit]) << i
                row = lanes.load(weights, (first + i) * stride + column, WIDTH)
                lanes.store(block, i * WIDTH, row)
            _add_block(masks, block, sums)
    return bridge.DONE


def weighted_gram(units: jax.Array, weights: jax.Array) -> jax.Array:
    """A unit that is mostly on is counted where it is off, which leaves far fewer pairs."""
    common = 2 * units.sum(0) > len(units)
    rare = jnp.pad(units != common, ((0, 0), (0, 1)), constant_values=True)
    gram = _sparse_gram(rare, weights)
    # A unit is sign * rare + shift, and the last column of `rare` is the constant.
    sign, shift = jnp.where(common, jnp.float32(-1), 1), common.astype(jnp.float32)
    mixed = (sign * gram[:, -1, :-1])[:, :, None] * shift
    constant = jnp.outer(shift, shift) * gram[:, -1:, -1:]
    return jnp.outer(sign, sign) * gram[:, :-1, :-1] + (constant + (mixed + mixed.mT))


def _sparse_gram(units: jax.Array, weights: jax.Array) -> jax.Array:
    (documents, size), matrices = units.shape, weights.shape[1]
    padded = lanes.pad_columns(weights, WIDTH)
    strips, pairs = padded.shape[1] // WIDTH, size * (size + 1) // 2
    shards = max(1, min(_PIECES // strips, documents // (4 * _BLOCK)))
    (pieces,) = _weighted_gram(
        [units, padded],
        [jax.ShapeDtypeStruct((shards * strips, pairs * WIDTH), jnp.float32)],
        items=shards * strips,
        chunk=1,
    )
    triangles = pieces.reshape(shards, strips, pairs, WIDTH).sum(0)
    triangles = triangles.transpose(0, 2, 1).reshape(-1, pairs)[:matrices]
    index = np.arange(size)
    high, low = np.maximum.outer(index, index), np.minimum.outer(index, index)
    return triangles[:, high * (high + 1) // 2 + low]
