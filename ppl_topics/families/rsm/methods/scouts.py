"""A search, alongside training, for the best state of the units.

A narrow mode can be missed by the chains at every length, and then it grows unchecked. Scouts climb
towards such modes from documents, from single words and from modes that they found before.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from ppl_topics.distributions.replicated_softmax import Layer
from ppl_topics.families.rsm.minibatches import DenseBatch
from ppl_topics.ops.softmax_units import SoftmaxTables, flip_units

_LIFETIME = 4  # updates, of one sweep each
_REMEMBERED = 64
_NEW = 0.15  # a find is new if it differs from every remembered state in this share of its units


class Scouts(NamedTuple):
    units: jax.Array  # (scouts, units) bool
    found: jax.Array  # (_REMEMBERED, units) bool: distinct modes
    found_at: jax.Array  # (_REMEMBERED,): the update at which each was last the best


def start(count: int, units: int) -> Scouts:
    found = jnp.zeros((_REMEMBERED, units), bool)
    return Scouts(jnp.zeros((count, units), bool), found, jnp.zeros(_REMEMBERED, jnp.int32))


def climb(
    key: jax.Array,
    layer: Layer,
    tables: SoftmaxTables,
    scouts: Scouts,
    batch: DenseBatch,
    length: jax.Array,
    update: jax.Array,
) -> tuple[Scouts, jax.Array]:
    """The scouts after one more sweep at `length`, and their scores."""
    start_key, flip_key = jax.random.split(key)
    units = jax.lax.cond(
        update % _LIFETIME == 0,
        lambda: _starts(start_key, layer, tables, scouts, batch),
        lambda: scouts.units,
    )
    moved = flip_units(flip_key, tables, units, length * layer.hidden_bias, length)
    scores = moved.units @ layer.hidden_bias + moved.log_total
    return _remember(
        scouts._replace(units=moved.units), moved.units[scores.argmax()], update
    ), scores


def _starts(
    key: jax.Array, layer: Layer, tables: SoftmaxTables, scouts: Scouts, batch: DenseBatch
) -> jax.Array:
    """In turn: the best documents, the best remembered modes, promising words, any documents."""
    word_key, row_key = jax.random.split(key)
    count = len(scouts.units)
    each = (-(-count // 4),)

    def best(states: jax.Array) -> jax.Array:
        scores = states @ layer.hidden_bias + flip_units(key, tables, states, 0, 0, 0).log_total
        return states[jnp.resize(jnp.argsort(-scores), each)]

    by_document = layer.inputs(batch.counts, batch.lengths) > 0
    by_word, floors = layer.one_word_states()
    words = jax.random.choice(word_key, len(floors), each, p=jax.nn.softmax(floors))
    rows = jax.random.randint(row_key, each, 0, len(by_document))
    kinds = best(by_document), best(scouts.found), by_word[words], by_document[rows]
    return jnp.stack(kinds, axis=1).reshape(-1, by_word.shape[1])[:count]


def _remember(scouts: Scouts, state: jax.Array, update: jax.Array) -> Scouts:
    """The state replaces an earlier version of itself, or else the stalest one."""
    distances = (scouts.found != state).mean(1)
    slot = jnp.where(distances.min() < _NEW, distances.argmin(), scouts.found_at.argmin())
    return Scouts(
        scouts.units, scouts.found.at[slot].set(state), scouts.found_at.at[slot].set(update)
    )
