"""A restricted Boltzmann machine over binary units."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jax.scipy.special import logsumexp
from numpyro.distributions import Distribution, constraints

MOST_ENUMERATED = 16
_SAMPLING_SWEEPS = 500


class RestrictedBoltzmann(Distribution):
    """p(v, h) ∝ exp(visible_bias·v + hidden_bias·h + v·weights h). An event is v and then h.

    With at most 16 units on one of the sides (`is_exact`), that side is enumerated: `log_prob` is
    normalised and `sample` is exact. Otherwise **`log_prob` is unnormalised**, and `sample` is
    approximate: the end of 500 block Gibbs sweeps from a random state.
    """

    arg_constraints: ClassVar[dict[str, Any]] = {
        "visible_bias": constraints.real_vector,
        "hidden_bias": constraints.real_vector,
        "weights": constraints.real_matrix,
    }
    support = constraints.independent(constraints.boolean, 1)

    def __init__(self, visible_bias: Any, hidden_bias: Any, weights: Any) -> None:
        self.visible_bias, self.hidden_bias, self.weights = visible_bias, hidden_bias, weights
        super().__init__((), (sum(jnp.shape(weights)),))

    @property
    def is_exact(self) -> bool:
        return min(jnp.shape(self.weights)) <= MOST_ENUMERATED

    def unnormalised_log_prob(self, value: Any) -> jax.Array:
        visible, hidden = jnp.split(jnp.asarray(value), [len(self.visible_bias)], axis=-1)
        return hidden @ self.hidden_bias + (visible * self._visible_logits(hidden)).sum(-1)

    def log_prob(self, value: Any) -> jax.Array:
        log_normaliser = logsumexp(self._enumerate()[1]) if self.is_exact else 0.0
        return self.unnormalised_log_prob(value) - log_normaliser

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> jax.Array:
        start_key, key = jax.random.split(key)
        if not self.is_exact:
            hidden = jax.random.bernoulli(start_key, 0.5, (*sample_shape, len(self.hidden_bias)))
            keys = jax.random.split(key, _SAMPLING_SWEEPS + 1)
            hidden = jax.lax.scan(lambda h, key: (self._gibbs(key, h), None), hidden, keys[1:])[0]
            visible = _draw(keys[0], self._visible_logits(hidden))
        elif self._hidden_is_smaller:
            hidden = self._sample_smaller_side(start_key, sample_shape)
            visible = _draw(key, self._visible_logits(hidden))
        else:
            visible = self._sample_smaller_side(start_key, sample_shape)
            hidden = _draw(key, self._hidden_logits(visible))
        return jnp.concatenate([visible, hidden], axis=-1).astype(int)

    @property
    def _hidden_is_smaller(self) -> bool:
        return len(self.hidden_bias) <= len(self.visible_bias)

    def _visible_logits(self, hidden: jax.Array) -> jax.Array:
        return self.visible_bias + hidden @ self.weights.T

    def _hidden_logits(self, visible: jax.Array) -> jax.Array:
        return self.hidden_bias + visible @ self.weights

    def _gibbs(self, key: jax.Array, hidden: jax.Array) -> jax.Array:
        down, up = jax.random.split(key)
        return _draw(up, self._hidden_logits(_draw(down, self._visible_logits(hidden))))

    def _enumerate(self) -> tuple[jax.Array, jax.Array]:
        """Each state of the smaller side, and its log weight with the other side summed out."""
        bias = self.hidden_bias if self._hidden_is_smaller else self.visible_bias
        other_logits = self._visible_logits if self._hidden_is_smaller else self._hidden_logits
        states = (jnp.arange(2 ** len(bias))[:, None] >> jnp.arange(len(bias))) & 1
        return states, states @ bias + jax.nn.softplus(other_logits(states)).sum(-1)

    def _sample_smaller_side(self, key: jax.Array, shape: tuple[int, ...]) -> jax.Array:
        states, log_weights = self._enumerate()
        return states[jax.random.choice(key, len(states), shape, p=jax.nn.softmax(log_weights))]


def _draw(key: jax.Array, logits: jax.Array) -> jax.Array:
    return jax.random.bernoulli(key, jax.nn.sigmoid(logits))
