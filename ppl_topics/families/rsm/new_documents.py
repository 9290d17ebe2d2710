"""What a fitted Replicated Softmax says about new documents: features, next words and labels.

Documents go through in blocks of one size, with random streams keyed by their content, so a
document's result does not depend on the others or on its position.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ppl_topics import ops
from ppl_topics.corpus import Corpus
from ppl_topics.distributions.replicated_softmax import Layer
from ppl_topics.families.rsm.stack import layer_above
from ppl_topics.models.hyperparameters import TINY, Params
from ppl_topics.models.replicated_softmax import RSM, features, label_logits, layer_of
from ppl_topics.ops.softmax_units import flip_units, softmax_tables
from ppl_topics.runtime.batches import content_batch

_BLOCK = 128


class Block(NamedTuple):
    inputs: Any  # (_BLOCK, units): W x + D a
    covariates: Any  # (_BLOCK, covariates)


def in_double(params: Params) -> Layer:
    return Layer(*(np.asarray(x, float) for x in layer_of(params)))


def covariates(model: RSM, corpus: Corpus) -> np.ndarray:
    """A new document's label is never read."""
    return model.context(corpus.metadata) if model.covariates else np.zeros((len(corpus), 0), "f")


def _slices(corpus: Corpus) -> Iterator[slice]:
    for start in range(0, len(corpus), _BLOCK):
        yield slice(start, min(start + _BLOCK, len(corpus)))


def _padded(rows: np.ndarray) -> np.ndarray:
    return np.pad(rows, ((0, _BLOCK - len(rows)), (0, 0)))


def _block(layer: Layer, corpus: Corpus, given: np.ndarray, rows: slice) -> Block:
    inputs = layer.inputs(corpus.counts[rows], corpus.lengths[rows]).astype(np.float32)
    return Block(_padded(inputs), _padded(given[rows]))


def mean_features(model: RSM, draws: Sequence[Params], corpus: Corpus, level: int) -> np.ndarray:
    """Documents x units: the probability that each unit of that layer is on."""
    return _mean_over_draws(partial(_features, level=level), model, draws, corpus)


def label_probabilities(model: RSM, draws: Sequence[Params], corpus: Corpus) -> np.ndarray:
    means = _mean_over_draws(_labels, model, draws, corpus)
    return means / means.sum(1, keepdims=True)


def _mean_over_draws(
    function: Callable[..., jax.Array], model: RSM, draws: Sequence[Params], corpus: Corpus
) -> np.ndarray:
    given, total = covariates(model, corpus), np.zeros(())
    for params in draws:
        layer, on_device = in_double(params), jax.device_put(params)
        parts = [
            function(model, on_device, _block(layer, corpus, given, r)) for r in _slices(corpus)
        ]
        total = total + np.concatenate(parts, dtype=float)[: len(corpus)]
    return total / len(draws)


@partial(jax.jit, static_argnames="level")
def _features(model: RSM, params: Params, block: Block, level: int) -> jax.Array:
    activity = features(model, params, *block)
    for above in range(2, level + 1):
        activity = layer_above(params, above, activity)
    return activity


@jax.jit
def _labels(model: RSM, params: Params, block: Block) -> jax.Array:
    return jax.nn.softmax(label_logits(params, block.inputs))


def word_rates(
    key: jax.Array, model: RSM, draws: Sequence[Params], corpus: Corpus, samples: int
) -> Iterator[tuple[slice, np.ndarray]]:
    """softmax(b + h W), summed over `samples` states h given the document, for each draw."""
    given, streams = covariates(model, corpus), content_batch(corpus.counts).streams
    keys, on_device = jax.random.split(key, len(draws)), jax.device_put(list(draws))
    layers = [in_double(params) for params in draws]
    for rows in _slices(corpus):
        total, own = np.zeros((_BLOCK, len(corpus.vocabulary))), _padded(streams[rows])
        for draw_key, params, layer in zip(keys, on_device, layers, strict=True):
            block = _block(layer, corpus, given, rows)
            total += np.asarray(_word_rates(draw_key, model, params, block, own, samples))
        yield rows, total[: rows.stop - rows.start] + TINY


@jax.jit
def _word_rates(
    key: jax.Array, model: RSM, params: Params, block: Block, streams: jax.Array, samples: int
) -> jax.Array:
    tables = softmax_tables(params["weights"], params["word_bias"])

    def add_sample(number: jax.Array, total: jax.Array) -> jax.Array:
        label_key, unit_key = jax.random.split(jax.random.fold_in(key, number))
        context = block.covariates
        if model.label:
            logits = label_logits(params, block.inputs)
            gumbel = -ops.log_gamma(label_key, jnp.ones_like(logits), streams)
            context = jax.nn.one_hot((logits + gumbel).argmax(1), logits.shape[1])
        units = ops.bernoulli(unit_key, block.inputs + model.shift(params, context), streams)
        return total + flip_units(key, tables, units, 0.0, 0.0, sweeps=0).probabilities

    empty = jnp.zeros((_BLOCK, len(tables.word_bias)), jnp.float32)
    return jax.lax.fori_loop(0, samples, add_sample, empty)[:, : len(params["word_bias"])]
