"""Contrastive divergence (Hinton 2002): block Gibbs steps that start from the data."""

import jax
import jax.numpy as jnp

from ppl_topics.families.rsm.methods.ladder import draw_labels
from ppl_topics.families.rsm.minibatches import DenseBatch, TrainingSet, draw_counts
from ppl_topics.models.hyperparameters import Params
from ppl_topics.models.replicated_softmax import RSM, label_logits, layer_of


def reconstruct(
    key: jax.Array,
    model: RSM,
    params: Params,
    documents: TrainingSet,
    batch: DenseBatch,
    steps: jax.Array | int,
) -> DenseBatch:
    """Documents of the batch's lengths, `steps` Gibbs steps away from it."""
    layer, (label_key, key) = layer_of(params), jax.random.split(key)

    def gibbs_step(number: jax.Array, batch: DenseBatch) -> DenseBatch:
        unit_key, word_key, label_key = jax.random.split(jax.random.fold_in(key, number), 3)
        logits = layer.inputs(batch.counts, batch.lengths) + model.shift(params, batch.context)
        units = jax.random.bernoulli(unit_key, jax.nn.sigmoid(logits)).astype(jnp.float32)
        counts = draw_counts(
            word_key, layer.word_logits(units), batch.lengths, documents.blank_words
        )
        context = draw_labels(label_key, params, units) if model.label else batch.context
        return DenseBatch(counts, batch.lengths, context)

    if model.label:
        logits = label_logits(params, layer.inputs(batch.counts, batch.lengths))
        guess = jax.nn.one_hot(jax.random.categorical(label_key, logits), logits.shape[1])
        known = batch.context.any(1, keepdims=True)
        batch = batch._replace(context=jnp.where(known, batch.context, guess.astype(jnp.float32)))
    return jax.lax.fori_loop(0, steps, gibbs_step, batch)
