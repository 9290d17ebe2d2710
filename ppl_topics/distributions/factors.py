"""Word counts whose mean is a product of two factors.

The distributions keep the factors apart, so the density of sparse counts never needs a
documents x words array.
"""

from collections.abc import Callable
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jax.experimental.sparse import BCOO
from jax.scipy.special import gammaln, xlogy
from numpyro.distributions import Distribution, constraints

_ENTRIES_AT_ONCE = 1 << 15
_STIRLING_FROM = 20
_SMALLEST = 1e-30


def log_rising(start: jax.Array, count: jax.Array) -> jax.Array:
    """log of Γ(start + count) / (Γ(start) start^count), which stays accurate for a large start."""
    small, large = jnp.clip(start, _SMALLEST, _STIRLING_FROM), jnp.maximum(start, _STIRLING_FROM)
    exact = gammaln(small + count) - gammaln(small) - count * jnp.log(small)
    series = (large + count - 0.5) * jnp.log1p(count / large) - count
    series -= count / (12 * large * (large + count))
    return jnp.where(start < _STIRLING_FROM, exact, series)


def _log_rising_factorial(count: jax.Array, start: jax.Array) -> jax.Array:
    return log_rising(start, count) + xlogy(count, start)


def _sum_over_words(
    counts: jax.Array | BCOO,
    loadings: jax.Array,
    topic_word: jax.Array,
    term: Callable[[jax.Array, jax.Array], jax.Array] = xlogy,
) -> jax.Array:
    """Σ_v term(x_nv, mean_nv) - log(x_nv!), for each document. A count of 0 must add nothing."""
    if not isinstance(counts, BCOO):
        return (term(counts * 1.0, loadings @ topic_word) - gammaln(counts + 1.0)).sum(-1)
    loadings, word_topic = jnp.asarray(loadings), jnp.asarray(topic_word).T
    means = jax.lax.map(
        lambda entry: loadings[entry[0]] @ word_topic[entry[1]],
        counts.indices,
        batch_size=_ENTRIES_AT_ONCE,
    )
    terms = term(counts.data * 1.0, means) - gammaln(counts.data + 1.0)
    return jax.ops.segment_sum(terms, counts.indices[:, 0], counts.shape[0])


def _lengths(counts: jax.Array | BCOO) -> jax.Array:
    return counts @ jnp.ones(counts.shape[-1], jnp.int32)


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
        totals = _lengths(value)
        words = _sum_over_words(value, self.proportions, self.topic_word)
        return jnp.where(totals == self.lengths, words + gammaln(self.lengths + 1.0), -jnp.inf)


class BurstyPoissonFactors(PoissonFactors):
    """`PoissonFactors` draws first mentions, and each stands for Logarithmic(ρ) tokens.

    With ρ = sigmoid(burstiness) and w = -log(1 - ρ), a count is NegativeBinomial(rate / w, ρ).
    """

    arg_constraints: ClassVar = PoissonFactors.arg_constraints | {"burstiness": constraints.real}

    def __init__(self, intensity: Any, topic_word: Any, burstiness: Any) -> None:
        self.burstiness = burstiness
        super().__init__(intensity, topic_word)

    @property
    def _loadings(self) -> jax.Array:
        return self.intensity / jax.nn.softplus(self.burstiness)[..., None]

    @property
    def mean(self) -> jax.Array:
        return self._loadings @ self.topic_word * jnp.exp(self.burstiness)[..., None]

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> jax.Array:
        (gamma_key, count_key), shape = jax.random.split(key), self.shape(sample_shape)
        weights = jnp.maximum(self._loadings @ self.topic_word, _SMALLEST)
        rates = jax.random.gamma(gamma_key, weights, shape) * jnp.exp(self.burstiness)[..., None]
        return jax.random.poisson(count_key, rates, shape)

    def log_prob(self, value: Any) -> jax.Array:
        words = _sum_over_words(value, self._loadings, self.topic_word, _log_rising_factorial)
        expected_mentions = jnp.matmul(self.intensity, jnp.sum(self.topic_word, -1))
        return words + _lengths(value) * jax.nn.log_sigmoid(self.burstiness) - expected_mentions


class BurstyMultinomialFactors(MultinomialFactors):
    """DirichletMultinomial(lengths[n], c proportions[n] @ topic_word), c = exp(-burstiness[n])."""

    arg_constraints: ClassVar = MultinomialFactors.arg_constraints | {
        "burstiness": constraints.real
    }

    def __init__(self, lengths: Any, proportions: Any, topic_word: Any, burstiness: Any) -> None:
        self.burstiness = burstiness
        super().__init__(lengths, proportions, topic_word)

    @property
    def _loadings(self) -> jax.Array:
        return self.proportions * jnp.exp(-self.burstiness)[..., None]

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> jax.Array:
        (word_key, count_key), shape = jax.random.split(key), self.shape(sample_shape)
        weights = jnp.maximum(self._loadings @ self.topic_word, _SMALLEST)
        own = jax.random.dirichlet(word_key, weights, shape[:-1])
        lengths = jnp.broadcast_to(self.lengths, shape[:-1])
        return jax.random.multinomial(count_key, lengths, own).astype(int)

    def log_prob(self, value: Any) -> jax.Array:
        words = _sum_over_words(value, self._loadings, self.topic_word, _log_rising_factorial)
        words -= _log_rising_factorial(self.lengths * 1.0, jnp.exp(-self.burstiness))
        log_prob = words + gammaln(self.lengths + 1.0)
        return jnp.where(_lengths(value) == self.lengths, log_prob, -jnp.inf)
