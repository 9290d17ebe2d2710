"""A minibatch's estimate of the gradient of the log posterior.

It is the data's statistics less the model's. Every method shares the first; they differ in how
they estimate the second, the gradient of log Z.
"""

import jax
import jax.numpy as jnp

from ppl_topics.families.rsm.minibatches import DenseBatch, TrainingSet
from ppl_topics.families.rsm.stack import stack_gradient
from ppl_topics.models.hyperparameters import Params
from ppl_topics.models.replicated_softmax import RSM, features, label_logits, layer_of


def data_statistics(
    model: RSM, params: Params, batch: DenseBatch, label_weight: float = 0.0
) -> Params:
    """The gradient of -Σ free energy, plus `label_weight` times that of Σ log p(label | words)."""

    def objective(params: Params) -> jax.Array:
        total = -model.free_energy(params, *batch).sum()
        if model.label and label_weight:
            logits = label_logits(params, layer_of(params).inputs(batch.counts, batch.lengths))
            total += label_weight * (batch.context * jax.nn.log_softmax(logits)).sum()
        return total

    return jax.grad(objective)(params)


def posterior_gradient(
    key: jax.Array,
    model: RSM,
    params: Params,
    documents: TrainingSet,
    batch: DenseBatch,
    model_statistics: Params,
    label_weight: float = 0.0,
) -> tuple[Params, jax.Array]:
    """The gradient for the whole corpus, and each unit's mean activity in the batch."""
    inputs = layer_of(params).inputs(batch.counts, batch.lengths)
    activity = features(model, params, inputs, batch.context)
    statistics = data_statistics(model, params, batch, label_weight)
    statistics |= stack_gradient(key, params, activity, len(model.layers))
    batches = documents.totals.documents / len(batch.lengths)
    gradient = {
        name: batches * (statistics[name] - model_statistics.get(name, 0)) - params[name] / scale**2
        for name, (scale, _) in model.priors(len(documents.frequencies)).items()
    }
    return gradient, activity.mean(0)


def centre(gradient: Params, activity: jax.Array, frequencies: jax.Array) -> Params:
    """The gradient for weights that join (h - activity) to (x - D frequencies).

    The model is the same (Montavon and Müller 2012), but a weight no longer doubles as a bias, so
    the problem is far better conditioned.
    """
    weights = gradient["weights"] - jnp.outer(activity, gradient["word_bias"])
    return gradient | {"weights": weights - jnp.outer(gradient["hidden_bias"], frequencies)}


def uncentre(update: Params, activity: jax.Array, frequencies: jax.Array) -> Params:
    """A step in the centred parameters, as a step in the model's own."""
    return update | {
        "word_bias": update["word_bias"] - activity @ update["weights"],
        "hidden_bias": update["hidden_bias"] - update["weights"] @ frequencies,
    }
