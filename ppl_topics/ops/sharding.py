"""The two places where a method or the loop meets documents spread over several devices.

On one device both do nothing. `ppl_topics.distributed` does the spreading.
"""

import jax
import numpy as np

AXIS = "documents"


def total[T](statistics: T) -> T:
    """Sums over this device's documents become sums over all of them."""
    spread = AXIS in jax.sharding.get_abstract_mesh().manual_axes
    return jax.lax.psum(statistics, AXIS) if spread else statistics


def at_hand(array: jax.Array) -> np.ndarray:
    """The rows of an array that this process holds."""
    if array.is_fully_addressable or array.is_fully_replicated:
        return np.asarray(array)
    shards = sorted(array.addressable_shards, key=lambda shard: shard.index[0].start)
    return np.concatenate([shard.data for shard in shards])
