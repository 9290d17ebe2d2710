"""A chain's state as named NumPy arrays, for saving."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np


def _is_key(leaf: jax.Array) -> bool:
    return jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")


def to_arrays(state: Any) -> dict[str, np.ndarray]:
    return {
        _name(path): np.asarray(jax.random.key_data(leaf) if _is_key(leaf) else leaf)
        for path, leaf in jax.tree.leaves_with_path(state)
    }


def from_arrays[State](template: State, arrays: Mapping[str, Any], prefix: str = "") -> State:
    def restore(path: Any, leaf: jax.Array) -> jax.Array:
        saved = jnp.asarray(arrays[prefix + _name(path)])
        if _is_key(leaf):
            return jax.random.wrap_key_data(saved, impl=jax.random.key_impl(leaf))
        return jnp.asarray(saved.reshape(leaf.shape), leaf.dtype)

    return jax.tree.map_with_path(restore, template)
