"""A chain's state as named NumPy arrays, for checkpoints and for a stream that can be updated.

An array's key is the path to it, as in "local.units.0" or "z.topic_word". Saved files outlive the
classes that wrote them, so a key never changes:

- A new field needs nothing here. Older files lack it, and it then keeps its starting value. Give it
  a name that is not in `REQUIRED_KEYS`.
- A renamed field needs a line in `RENAMED_FIELDS`.
"""

from collections.abc import Mapping

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import GetAttrKey, KeyPath, keystr
from jax.typing import ArrayLike

from ppl_topics.errors import InputError

# What format version 1 calls the fields. A file has each of these that its state has. The fields
# "stats" and "totals" are left out: they only monitor a run, and may gain entries.
REQUIRED_KEYS = frozenset().union(
    ("z", "prevalence", "i", "rng_key", "order_key", "num_warmup", "num_samples"),
    ("local", "topic_counts", "units", "scale_logit", "hold_until"),  # Gibbs
    ("running", "word_counts", "tables", "exposure", "documents"),  # BCDF and SVB
    ("gate_moments", "gate_scores", "gram", "cross"),
    ("dynamics", "position", "momentum", "thermostat"),  # SGNHT
    ("readings", "temperature", "drift", "friction"),
    ("log_mass", "recent_words", "recent_tables", "simulated"),
    ("adam", "count", "mu", "nu", "chains", "context"),  # the Replicated Softmax
    ("scouts", "found", "found_at", "centre", "first_step", "first_draw"),
)
RENAMED_FIELDS: dict[str, str] = {}  # from a field's present name to its key


def to_arrays(state: object) -> dict[str, np.ndarray]:
    return {
        _key(path): np.asarray(jax.random.key_data(leaf) if _is_random_key(leaf) else leaf)
        for path, leaf in jax.tree.leaves_with_path(state)
    }


def from_arrays[State](template: State, arrays: Mapping[str, ArrayLike], prefix: str = "") -> State:
    """The saved state. `template` gives the shapes, and any field newer than the file."""
    _check_keys(template, {key.removeprefix(prefix) for key in arrays if key.startswith(prefix)})

    def restore(path: KeyPath, leaf: jax.Array) -> jax.Array:
        if prefix + _key(path) not in arrays:
            return leaf
        saved = jnp.asarray(arrays[prefix + _key(path)])
        if _is_random_key(leaf):
            return jax.random.wrap_key_data(saved, impl=jax.random.key_impl(leaf))
        return jnp.asarray(saved.reshape(leaf.shape), leaf.dtype)

    return jax.tree.map_with_path(restore, template)


def _check_keys(template: object, saved: set[str]) -> None:
    wanted = {_key(path): path for path, _ in jax.tree.leaves_with_path(template)}
    lacking, unread = sorted(wanted.keys() - saved), sorted(saved - wanted.keys())
    if lacking and unread:  # a field under another name, which must not start again from nothing
        raise InputError(
            f"The saved state has {unread[0]}, which this ppl-topics does not know, and lacks "
            f"{lacking[0]}: go on with the version that wrote it."
        )
    for key in lacking:
        fields = (_key((part,)) for part in wanted[key] if isinstance(part, GetAttrKey))
        if REQUIRED_KEYS.issuperset(fields):
            raise InputError(f"The saved state lacks {key}: use the file as it was written.")


def _key(path: KeyPath) -> str:
    return ".".join(
        RENAMED_FIELDS.get(part.name, part.name)
        if isinstance(part, GetAttrKey)
        else keystr((part,), simple=True)
        for part in path
    )


def _is_random_key(leaf: jax.Array) -> bool:
    return jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)
