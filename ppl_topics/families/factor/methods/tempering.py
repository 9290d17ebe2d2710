"""SGNHT's warm-up, in which long steps become short ones.

Steps that suit the posterior of a large corpus are far too short to reach it from the start. So at
first the thermostats take a minibatch for the whole corpus, whose posterior is wide and soon
crossed. Its weight then grows to the true one.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

_FIRST_RATE = 0.2
_FIRST_FLOOR = 0.25  # of a word's mean mass in the topic, or of what one token adds if that is less
_CHANGING = 0.85  # the share of warm-up after which nothing changes
_WINDOW = 3  # the steps whose counts are kept, over those that the topics remember


class Stage(NamedTuple):
    weight: jax.Array  # how many minibatches one stands for, in the thermostats' gradients
    rate: jax.Array  # at which the topics forget
    window: jax.Array  # the steps whose counts the hyperparameters are drawn from: a pass at most
    floor: jax.Array  # (topics, 1): the least smoothing while the topics form
    batches: int  # in the corpus: the weight of a minibatch's counts for the topics, throughout


def stage(step: jax.Array, warmup: jax.Array, batches: int, log_mass: jax.Array) -> Stage:
    """In the end the weight is the corpus's `batches`, and there is no floor.

    The topics then remember a third of a pass, or a twelfth of the warm-up if that is less.
    """
    progress = jnp.minimum((step + 1) / (_CHANGING * warmup + 1), 1) ** 2
    last = jnp.minimum(jnp.maximum(_WINDOW / batches, 12 / (warmup + 1)), _FIRST_RATE)
    slowing = (last / _FIRST_RATE) ** progress
    rate, mean_mass = _FIRST_RATE * slowing, jnp.exp(log_mass).mean(1, keepdims=True)
    floor = _FIRST_FLOOR * jnp.minimum(mean_mass, _FIRST_RATE * batches)
    window = jnp.minimum(batches, _WINDOW / rate)
    return Stage(batches**progress, rate, window, floor * slowing * (1 - progress**8), batches)
