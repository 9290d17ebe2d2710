"""The JAX version of each primitive. It runs on any device, and is what the CPU kernels must match.

`primitives` documents the arguments.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax, random

from ppl_topics.ops.batch import Allocation, Batch

_MAX_TEMPORARY = 1 << 24  # elements in the largest array that a loop below makes
_LARGE_MEAN = 1000


def _row_keys(key: jax.Array, streams: jax.Array) -> jax.Array:
    return jax.vmap(lambda ids: random.fold_in(random.fold_in(key, ids[0]), ids[1]))(streams)


def _by_row(
    draw: Callable[..., jax.Array], key: jax.Array, streams: jax.Array, *rows: jax.Array
) -> jax.Array:
    return jax.vmap(draw)(_row_keys(key, streams), *rows)


def log_gamma(key: jax.Array, streams: jax.Array, shape: jax.Array) -> jax.Array:
    def draw(key: jax.Array, shape: jax.Array) -> jax.Array:
        return random.loggamma(key, shape, dtype=jnp.float32)

    return jnp.where(shape == 0, -jnp.inf, _by_row(draw, key, streams, shape + (shape == 0)))


def _propose_polya_gamma(key: jax.Array, c: jax.Array) -> tuple[jax.Array, jax.Array]:
    normal_key, uniform_key = random.split(key)
    half_square = random.normal(normal_key, c.shape, jnp.float32) ** 2 / 2 + 1e-12
    root, accept = random.uniform(uniform_key, (2, *c.shape), jnp.float32)
    smaller = 1 / (c + half_square + jnp.sqrt(half_square * (2 * c + half_square)))
    x = jnp.where(root * (1 + c * smaller) <= 1, smaller, 1 / (c * c * smaller))
    q = jnp.exp(-4 / x)
    near = 1 - 3 * q + 5 * q**3 - 7 * q**6 + 9 * q**10
    far = (jnp.pi * x / 2) ** 1.5 * jnp.exp(0.5 / x - jnp.pi**2 * x / 8)
    return x / 4, (x > 30) | (accept > jnp.where(x <= 2, near, far))


def polya_gamma(key: jax.Array, streams: jax.Array, tilt: jax.Array) -> jax.Array:
    """Rejection from an inverse Gaussian, exact to float32's resolution.

    With c = |tilt| / 2, the density of x = 4ω (Polson, Scott and Windle 2013) is proportional to
    InverseGaussian(x; 1/c, 1) times Σ (-1)^n (2n + 1) q^(n(n+1)/2), where q = exp(-4/x). By
    Jacobi's identity that sum is Π (1 - q^n)³, which lies in (0, 1), so it is the probability of
    accepting: sigmoid(|tilt|) on average. Above x = 2 the sum's dual form needs one term. What
    either form leaves out is below 1e-8 of it.
    """
    type State = tuple[jax.Array, jax.Array, jax.Array]

    def draw(key: jax.Array, c: jax.Array) -> jax.Array:
        def retry(state: State) -> State:
            key, omega, pending = state
            key, attempt = random.split(key)
            proposal, rejected = _propose_polya_gamma(attempt, c)
            return key, jnp.where(pending, proposal, omega), pending & rejected

        start = key, jnp.zeros_like(c), jnp.ones(c.shape, bool)
        return lax.while_loop(lambda state: state[2].any(), retry, start)[1]

    return _by_row(draw, key, streams, jnp.abs(tilt) / 2)


def poisson(key: jax.Array, streams: jax.Array, mean: jax.Array) -> jax.Array:
    """JAX's sampler loses accuracy in float32 as the mean grows, so large means use an expansion.

    It is a normal corrected for skew (Cornish and Fisher), whose error in probability is O(1/mean).
    """

    def draw(key: jax.Array, mean: jax.Array) -> jax.Array:
        small_key, large_key = random.split(key)
        small = mean < _LARGE_MEAN
        z = random.normal(large_key, mean.shape, jnp.float32)
        expansion = jnp.round(mean + jnp.sqrt(mean) * z + (z * z - 1) / 6)
        return jnp.where(small, random.poisson(small_key, jnp.where(small, mean, 0)), expansion)

    return _by_row(draw, key, streams, mean)


def tables(
    key: jax.Array, streams: jax.Array, customers: jax.Array, concentration: jax.Array
) -> jax.Array:
    """Fills a table at a time, so the loop is as long as the most tables, not the most customers.

    Each later customer avoids the first one's table with a probability drawn from Beta(r, 1).
    """
    type State = tuple[jax.Array, jax.Array, jax.Array]

    def draw(key: jax.Array, customers: jax.Array) -> jax.Array:
        def fill_table(state: State) -> State:
            key, waiting, opened = state
            key, stick_key, seat_key = random.split(key, 3)
            join = -jnp.expm1(-random.exponential(stick_key, waiting.shape) / concentration)
            others = jnp.maximum(waiting - 1, 0)
            joined = random.binomial(seat_key, others, jnp.nan_to_num(join, nan=1.0))
            return key, others - joined.astype(jnp.int32), opened + (waiting > 0)

        start = key, customers, jnp.zeros_like(customers)
        return lax.while_loop(lambda state: (state[1] > 0).any(), fill_table, start)[2]

    return _by_row(draw, key, streams, customers)


def allocate(
    key: jax.Array, batch: Batch, log_intensity: jax.Array, word_topic: jax.Array, tally: bool
) -> Allocation:
    documents, topics = log_intensity.shape
    chunk = max(1, min(len(batch.words), 256 * documents, _MAX_TEMPORARY // topics))
    proportions = jax.nn.softmax(log_intensity)
    keys, ends = _row_keys(key, batch.streams), jnp.cumsum(batch.lengths)

    def share_chunk(index: jax.Array, result: Allocation) -> Allocation:
        token = index * chunk + jnp.arange(chunk, dtype=jnp.int32)
        document = jnp.searchsorted(ends, token, side="right")  # out of range past the last token
        position = token - (ends - batch.lengths)[document]
        word = batch.words[batch.starts[document] + position]
        weights = proportions[document] * word_topic[word]
        token_keys = jax.vmap(random.fold_in)(keys[document], position)
        topic = jax.vmap(random.categorical)(token_keys, jnp.log(weights))
        real = (document < documents).astype(jnp.int32)
        return Allocation(
            result.topic_counts.at[document, topic].add(1, mode="drop"),
            result.word_counts.at[word, topic].add(real) if tally else result.word_counts,
            result.log_prob.at[document].add(jnp.log(weights.sum(1)), mode="drop"),
        )

    empty = Allocation(
        jnp.zeros((documents, topics), jnp.int32),
        jnp.zeros((len(word_topic) if tally else 0, topics), jnp.int32),
        jnp.zeros(documents, jnp.float32),
    )
    return lax.fori_loop(0, -(-ends[-1] // chunk), share_chunk, empty)


def sum_active(units: jax.Array, weights: jax.Array) -> jax.Array:
    return jnp.matmul(units.astype(jnp.float32), weights, precision="highest")


def bernoulli(key: jax.Array, streams: jax.Array, logits: jax.Array) -> jax.Array:
    return _by_row(random.bernoulli, key, streams, jax.nn.sigmoid(logits))


def update_layer(
    key: jax.Array,
    streams: jax.Array,
    units: jax.Array,
    prior_logits: jax.Array,
    weights: jax.Array,
    below: jax.Array,
    below_logits: jax.Array,
    omega: jax.Array,
) -> jax.Array:
    noise = _by_row(lambda key: random.logistic(key, units.shape[1:], jnp.float32), key, streams)
    kappa = below.astype(jnp.float32) - 0.5

    def update(psi: jax.Array, unit: tuple[jax.Array, ...]) -> tuple[jax.Array, jax.Array]:
        old, prior_logit, weight, threshold = unit
        without = psi - old[:, None] * weight
        evidence = (weight * (kappa - omega * without) - 0.5 * omega * weight**2).sum(1)
        new = prior_logit + evidence > threshold
        return without + new[:, None] * weight, new

    return lax.scan(update, below_logits, (units.T, prior_logits.T, weights.T, noise.T))[1].T


def weighted_gram(units: jax.Array, weights: jax.Array) -> jax.Array:
    inputs = units.astype(jnp.float32)

    def gram(weight: jax.Array) -> jax.Array:
        return jnp.matmul(inputs.T * weight, inputs, precision="highest")

    at_once = max(1, min(weights.shape[1], _MAX_TEMPORARY // inputs.size))
    return lax.map(gram, weights.T, batch_size=at_once)
