"""Binary RBMs stacked on the features, which make a deep belief network.

Training is greedy (Hinton, Osindero and Teh 2006): each layer models the one below and sends no
gradient down to it. The layers learn side by side rather than in turn, so a fit is a single run.
"""

import jax
import jax.numpy as jnp

from ppl_topics.models.hyperparameters import Params


def layer_above(params: Params, level: int, below: jax.Array) -> jax.Array:
    return jax.nn.sigmoid(below @ params[f"weights_{level}"] + params[f"hidden_bias_{level}"])


def stack_gradient(key: jax.Array, params: Params, features: jax.Array, depth: int) -> Params:
    """One-step contrastive divergence for every layer above the first, summed over the batch."""
    gradient = {}
    for level in range(2, depth + 1):
        above = layer_above(params, level, features)
        units = jax.random.bernoulli(jax.random.fold_in(key, level), above).astype(jnp.float32)
        logits = units @ params[f"weights_{level}"].T + params[f"visible_bias_{level}"]
        # Probabilities, as the features are. Draws would vary more, which shrinks the weights.
        echo = jax.nn.sigmoid(logits)
        echo_above = layer_above(params, level, echo)
        gradient[f"weights_{level}"] = features.T @ above - echo.T @ echo_above
        gradient[f"visible_bias_{level}"] = (features - echo).sum(0)
        gradient[f"hidden_bias_{level}"] = (above - echo_above).sum(0)
        features = above
    return gradient
