"""SGNHT's warm-up, in which long steps become short ones.

Steps that suit the posterior of a large corpus are far too short to reach it from the start. So at
first they are those that would suit a few documents, and that weight then grows to the true one.
The noise stays that of the whole corpus. With a few documents' noise, a belief net would wander
off to a draw from its prior, and the later steps would be too short to bring it back.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

FIRST_DOCUMENTS = 64
_FIRST_HASTE = 3.0
_FIRST_RATE = 0.2
_FIRST_FLOOR = 0.25  # of a word's mean mass in the topic, or of what one token adds if that is less
_CHANGING = 0.85  # the share of warm-up after which nothing changes
_WINDOW = 3  # the steps whose counts are kept, over those that the topics remember


class Stage(NamedTuple):
    cooling: jax.Array  # the factor on the force and the noise's variance that offsets long steps
    haste: jax.Array  # lengthens the steps of the gates' prior, of which unused gates say little
    rate: jax.Array  # at which the topics forget
    window: jax.Array  # the steps whose counts the hyperparameters are drawn from: a pass at most
    floor: jax.Array  # (topics, 1): the least smoothing while the topics form
    batches: int  # in the corpus: the weight of a minibatch's counts

    @property
    def weight(self) -> jax.Array:
        """The number of minibatches whose posterior the thermostats' steps would suit."""
        return self.cooling * self.batches


def stage(
    step: jax.Array, warmup: jax.Array, batches: int, rows: int, log_mass: jax.Array
) -> Stage:
    """In the end the weight is the corpus's `batches`, and there is no floor.

    The topics then remember a third of a pass, or a twelfth of the warm-up if that is less.
    """
    progress = jnp.minimum((step + 1) / (_CHANGING * warmup + 1), 1) ** 2
    last = jnp.minimum(jnp.maximum(_WINDOW / batches, 12 / (warmup + 1)), _FIRST_RATE)
    slowing = (last / _FIRST_RATE) ** progress
    rate, mean_mass = _FIRST_RATE * slowing, jnp.exp(log_mass).mean(1, keepdims=True)
    floor = _FIRST_FLOOR * jnp.minimum(mean_mass, _FIRST_RATE * batches)
    window = jnp.minimum(batches, _WINDOW / rate)
    cooling = min(FIRST_DOCUMENTS / (batches * rows), 1) ** (1 - progress)
    haste = _FIRST_HASTE ** (1 - progress)
    return Stage(cooling, haste, rate, window, floor * slowing * (1 - progress**8), batches)
