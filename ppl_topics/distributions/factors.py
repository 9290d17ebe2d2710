"""Word counts whose mean is a product of two factors.

Both distributions keep the factors apart, so the density of sparse counts never needs a
documents x words array.
"""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jax.experimental.sparse import BCOO
from jax.scipy.special import gammaln, xlogy
from numpyro.distributions import Distribution, constraints

_ENTRIES_AT_ONCE = 1 << 15


def _sum_over_words(counts: Any, loadings: jax.Array, topic_word: jax.Array) -> jax.Array:
    """Σ_v x_nv log(mean_nv) - log(x_nv!), for each document."""
    if not isinstance(counts, BCOO):
        return (xlogy(counts * 1.0, loadings @ topic_word) - gammaln(counts + 1.0)).sum(-1)
    loadings, word_topic = jnp.asarray(loadings), jnp.asarray(topic_word).T
    means = jax.lax.map(
        lambda entry: loadings[entry[0]] @ word_topic[entry[1]],
        counts.indices,
        batch_size=_ENTRIES_AT_ONCE,
    )
    terms = xlogy(counts.data * 1.0, means) - gammaln(counts.data + 1.0)
    return jax.ops.segment_sum(terms, counts.indices[:, 0], counts.shape[0])


class PoissonFactors(Distribution):
    """counts[n, v] ~ Poisson(Σ_k intensity[n, k] topic_word[k, v]), with a document as an event."""

    arg_constraints: ClassVar[dict[str, Any]] = {
        "intensity": constraints.independent(constraints.nonnegative, 1),
        "topic_word": constraints.independent(constraints.nonnegative, 2),
    }
    support = constraints.independent(constraints.nonnegative_integer, 1)

    def __init__(self, intensity: Any, topic_word: Any) -> None:
        self.intensity, self.topic_word = intensity, topic_word
        super().__init__(jnp.shape(intensity)[:-1], jnp.shape(topic_word)[-1:])

    @property
    def mean(self) -> jax.Array:
        return jnp.matmul(self.intensity, self.topic_word)

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> jax.Array:
        return jax.random.poisson(key, self.mean, self.shape(sample_shape))

    def log_prob(self, value: Any) -> jax.Array:
        expected_length = jnp.matmul(self.intensity, jnp.sum(self.topic_word, -1))
        return _sum_over_words(value, self.intensity, self.topic_word) - expected_length


class MultinomialFactors(Distribution):
    """counts[n] ~ Multinomial(lengths[n], proportions[n] @ topic_word)."""

    arg_constraints: ClassVar[dict[str, Any]] = {
        "lengths": constraints.nonnegative_integer,
        "proportions": constraints.independent(constraints.nonnegative, 1),
        "topic_word": constraints.independent(constraints.nonnegative, 2),
    }
    support = constraints.independent(constraints.nonnegative_integer, 1)

    def __init__(self, lengths: Any, proportions: Any, topic_word: Any) -> None:
        self.lengths, self.proportions, self.topic_word = lengths, proportions, topic_word
        super().__init__(jnp.shape(proportions)[:-1], jnp.shape(topic_word)[-1:])

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> jax.Array:
        probabilities = jnp.matmul(self.proportions, self.topic_word)
        shape = self.shape(sample_shape)
        lengths = jnp.broadcast_to(self.lengths, shape[:-1])
        counts = jax.random.multinomial(key, lengths, jnp.broadcast_to(probabilities, shape))
        return counts.astype(int)

    def log_prob(self, value: Any) -> jax.Array:
        totals = value @ jnp.ones(value.shape[-1], value.dtype)
        words = _sum_over_words(value, self.proportions, self.topic_word)
        return jnp.where(totals == self.lengths, words + gammaln(self.lengths + 1.0), -jnp.inf)
