"""Persistent chains on the units, tempered along length.

p(h | D) ∝ exp(D g(h)), so a length is an inverse temperature. The chains stand on a ladder of
lengths from 1 to the longest document's, and neighbours swap states: the short end mixes freely
and feeds the long end. A document's expectation is interpolated between its two nearest rungs.
A scout that ends above a ladder's top state replaces it.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from ppl_topics.distributions.replicated_softmax import Layer
from ppl_topics.families.rsm.methods import scouts as scouting
from ppl_topics.families.rsm.minibatches import DenseBatch, TrainingSet
from ppl_topics.models.hyperparameters import Params
from ppl_topics.models.replicated_softmax import RSM, layer_of
from ppl_topics.ops.softmax_units import Flipped, flip_units, softmax_tables

# A chain's covariates change about once in this many updates, so it is nearly always settled.
_COVARIATE_LIFETIME = 25
_MARGIN = 0.7  # nats a token
_MOST_BARRED = 0.1  # of the statistics
_LOWEST_TOP = 256  # scouts are only fair to a rung so long that its best state dominates it


class Chains(NamedTuple):
    """A row for each chain. Those of one ladder are adjacent, shortest first."""

    units: jax.Array  # (chains, units) bool
    context: jax.Array  # (chains, context)
    scouts: scouting.Scouts


class Settings(NamedTuple):
    rungs: int
    sweeps: int
    barrier: float


def rung_lengths(documents: TrainingSet, rungs: int) -> jax.Array:
    top = max(len(documents.blank_words), _LOWEST_TOP)
    return jnp.geomspace(1.0, top, rungs, dtype=jnp.float32)


def shares(ladder: jax.Array, lengths: jax.Array) -> jax.Array:
    """(documents, rungs): the weights of linear interpolation in log length."""
    position = jnp.log(lengths) / jnp.log(ladder[-1]) * (len(ladder) - 1)
    return jnp.maximum(1 - jnp.abs(position[:, None] - jnp.arange(len(ladder))), 0)


def start(key: jax.Array, model: RSM, ladders: int, rungs: int, scouts: int) -> Chains:
    return Chains(
        jax.random.bernoulli(key, 0.5, (ladders * rungs, model.topics)),
        jnp.zeros((ladders * rungs, len(model.context_names)), jnp.float32),
        scouting.start(ladders * scouts, model.topics),
    )


def model_statistics(
    key: jax.Array,
    model: RSM,
    params: Params,
    chains: Chains,
    documents: TrainingSet,
    batch: DenseBatch,
    settings: Settings,
    update: jax.Array,
) -> tuple[Params, Chains, jax.Array]:
    """The gradient of the batch's Σ log Z, the moved chains, and the share of swaps accepted."""
    context_key, flip_key, swap_key, scout_key = jax.random.split(key, 4)
    layer, rungs = layer_of(params), settings.rungs
    ladder, ladders = rung_lengths(documents, rungs), len(chains.units) // rungs
    lengths, tables = jnp.tile(ladder, ladders), softmax_tables(layer.weights, layer.word_bias)

    context = _redraw_context(context_key, model, params, chains, documents, lengths, rungs)
    shift = model.shift(params, context)
    bias = lengths[:, None] * layer.hidden_bias + shift
    flipped = flip_units(flip_key, tables, chains.units, bias, lengths, settings.sweeps)
    units = flipped.units.astype(jnp.float32)
    scores = units @ layer.hidden_bias + flipped.log_total

    nearness = jnp.tile(shares(ladder, batch.lengths), ladders) / ladders
    statistics, tokens = (
        _statistics(model, flipped, context, batch, nearness),
        batch.lengths @ nearness,
    )
    if settings.barrier:
        typical = tokens @ scores / tokens.sum()
        statistics = _with_barrier(statistics, layer, typical, settings.barrier)

    fixed_shift = jnp.zeros_like(units) if model.label else shift  # a label moves with its units
    source = _swaps(swap_key, lengths, scores, units, fixed_shift, rungs, update)
    chains = Chains(
        flipped.units[source], context[source] if model.label else context, chains.scouts
    )
    if len(chains.scouts.units):
        top = ladder[-1]
        scouts, found = scouting.climb(scout_key, layer, tables, chains.scouts, batch, top, update)
        chains = _promote(
            chains._replace(scouts=scouts), top * scores[source], top * found, shift, rungs
        )
    return statistics, chains, jnp.mean(source != jnp.arange(len(source)), dtype=jnp.float32)


def _statistics(
    model: RSM, flipped: Flipped, context: jax.Array, batch: DenseBatch, nearness: jax.Array
) -> Params:
    """`nearness` is each chain's share in each document."""
    units = flipped.units.astype(jnp.float32)
    words = flipped.probabilities[:, : batch.counts.shape[1]]
    tokens, count = batch.lengths @ nearness, nearness.sum(0)
    statistics = {
        "weights": (tokens[:, None] * units).T @ words,
        "word_bias": tokens @ words,
        "hidden_bias": tokens @ units,
    }
    if model.context_names:
        # The chains' contexts differ by chance from the batch's. Centring the units cancels most of
        # that noise, and changes nothing on average.
        weighted, mean = count[:, None] * context, count @ units / count.sum()
        total = weighted.sum(0) if model.label else batch.context.sum(0)
        statistics["context_weights"] = weighted.T @ (units - mean) + jnp.outer(total, mean)
        statistics |= {"label_bias": total} if model.label else {}
    return statistics


def _with_barrier(statistics: Params, layer: Layer, typical: jax.Array, barrier: float) -> Params:
    """Each word whose own state nears the `typical` score takes that share of the statistics.

    Many units can make such a mode for hundreds of words at once, more than chains could hold.
    """
    states, floors = layer.one_word_states()
    shares = barrier * (floors > typical - _MARGIN)
    shares /= jnp.maximum(shares.sum() / _MOST_BARRED, 1)
    tokens = shares * statistics["word_bias"].sum()
    own = {"weights": states.T * tokens, "word_bias": tokens, "hidden_bias": tokens @ states}
    return statistics | {name: (1 - shares.sum()) * statistics[name] + own[name] for name in own}


def _promote(
    chains: Chains, own: jax.Array, scouted: jax.Array, shift: jax.Array, rungs: int
) -> Chains:
    """Each ladder's top takes its best scout's state if that is higher, by length times score."""
    tops, ladders = slice(rungs - 1, None, rungs), len(own) // rungs
    rivals = chains.scouts.units.reshape(ladders, -1, chains.units.shape[1])
    states = jnp.concatenate([chains.units[tops, None], rivals], axis=1)
    heights = jnp.concatenate([own[tops, None], scouted.reshape(ladders, -1)], axis=1)
    best = (heights + (states * shift[tops, None]).sum(-1)).argmax(1)
    return chains._replace(units=chains.units.at[tops].set(states[jnp.arange(ladders), best]))


def _swaps(
    key: jax.Array,
    lengths: jax.Array,
    scores: jax.Array,
    units: jax.Array,
    shift: jax.Array,
    rungs: int,
    parity: jax.Array,
) -> jax.Array:
    """Whose state each chain takes. Alternate pairings move a state steadily one way."""
    own = jnp.arange(len(lengths))
    step = jnp.where((own % rungs + parity) % 2 == 0, 1, -1)
    other = own + jnp.clip(own % rungs + step, 0, rungs - 1) - own % rungs
    gain = (lengths - lengths[other]) * (scores[other] - scores)
    gain += ((shift - shift[other]) * (units[other] - units)).sum(1)
    accepted = gain > -jax.random.exponential(key, gain.shape)
    return jnp.where(accepted[jnp.minimum(own, other)], other, own)


def _redraw_context(
    key: jax.Array,
    model: RSM,
    params: Params,
    chains: Chains,
    documents: TrainingSet,
    lengths: jax.Array,
    rungs: int,
) -> jax.Array:
    if model.label:
        return draw_labels(key, params, chains.units)
    if not model.covariates:
        return chains.context
    due_key, row_key = jax.random.split(key)
    due = jax.random.bernoulli(due_key, 1 / _COVARIATE_LIFETIME, (len(lengths), 1))
    return jnp.where(due, _typical_context(row_key, documents, lengths, rungs), chains.context)


def draw_labels(key: jax.Array, params: Params, units: jax.Array) -> jax.Array:
    logits = params["label_bias"] + units @ params["context_weights"].T
    return jax.nn.one_hot(jax.random.categorical(key, logits), logits.shape[1], dtype=jnp.float32)


def _typical_context(
    key: jax.Array, documents: TrainingSet, lengths: jax.Array, rungs: int
) -> jax.Array:
    """For each chain, the context of a random document within one rung of its length."""
    ratio = lengths[rungs - 1] ** (1 / (rungs - 1))
    limits = lengths * jnp.stack([1 / ratio, ratio])[:, None]
    first, last = jnp.searchsorted(documents.tokens.lengths, limits)
    rows = jax.random.randint(key, lengths.shape, first, last)
    return documents.context[jnp.minimum(rows, len(documents.context) - 1)]
