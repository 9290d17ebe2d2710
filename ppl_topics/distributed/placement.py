"""Which documents each device holds, and how arrays get there and back.

Each device has a run of neighbouring documents, all runs of one length. Empty documents pad the
end of the corpus to fill them.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, PartitionSpec

from ppl_topics.distributed.hosts import exchange
from ppl_topics.ops.sharding import AXIS, at_hand

EVERYWHERE, BY_DOCUMENT = PartitionSpec(), PartitionSpec(AXIS)


def mesh() -> Mesh:
    return Mesh(np.array(sorted(jax.devices(), key=lambda d: (d.process_index, d.id))), (AXIS,))


def on_every_device(function: Callable[..., Any], given: Any, returned: Any) -> Callable[..., Any]:
    # JAX cannot tell which results of the CPU kernels are the same on all devices.
    return jax.shard_map(function, mesh=mesh(), in_specs=given, out_specs=returned, check_vma=False)


class Placement(NamedTuple):
    documents: int
    rows: int  # on each device, padding included

    @classmethod
    def even(cls, documents: int, devices: int, unit: int = 1) -> "Placement":
        """No run of `unit` documents is split between devices."""
        return cls(documents, -(-documents // (unit * devices)) * unit)

    @property
    def host_rows(self) -> int:
        return self.rows * jax.local_device_count()

    @property
    def own(self) -> slice:
        """This host's documents."""
        first = self.host_rows * jax.process_index()
        return slice(min(first, self.documents), min(first + self.host_rows, self.documents))


def spread(tree: Any, specs: Any) -> Any:
    """Arrays over all devices, from each host's own part or copy of them."""
    return multihost_utils.host_local_array_to_global_array(tree, mesh(), specs)


def collect(tree: Any) -> Any:
    """The reverse of `spread`."""
    return jax.tree.map(lambda x: first_copy(x) if x.is_fully_replicated else at_hand(x), tree)


def first_copy(tree: Any) -> Any:
    """What this host's first device holds, without copying it."""
    return jax.tree.map(lambda x: x.addressable_data(0), tree)


def gather_rows(own: np.ndarray) -> np.ndarray:
    """All hosts' rows, in order. They may have different numbers of them."""
    sizes = exchange(len(own))
    parts = multihost_utils.process_allgather(np.pad(own, ((0, max(sizes) - len(own)), (0, 0))))
    return np.concatenate([part[:size] for part, size in zip(parts, sizes, strict=True)])
