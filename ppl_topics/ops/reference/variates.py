"""Draws from the standard distributions, one for each cell of a matrix."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax, random

from ppl_topics.ops.reference.streams import cell_uniforms, normal, row_keys

_LARGE_MEAN = 1000
# All are rejected with a chance below 2^-24, which is the resolution of the uniforms themselves.
_GAMMA_ATTEMPTS, _POLYA_GAMMA_ATTEMPTS = 6, 25
_MOST_PROPOSALS = 1 << 21  # at a time: a small array makes all its attempts in one turn
_SKIPS_PER_CHECK = 4

type Proposal = tuple[jax.Array, jax.Array]  # values, and which are rejected


def _rejection(
    propose: Callable[..., Proposal], keys: jax.Array, typical: jax.Array, attempts: int
) -> jax.Array:
    """Each cell's last proposal that is not rejected, or else its `typical` value."""
    type Numbered = tuple[jax.Array, jax.Array]  # an attempt's number, or -1; its value
    room = max(_MOST_PROPOSALS // max(typical.size, 1), 1)
    together = max(n for n in range(1, attempts + 1) if attempts % n == 0 and n <= room)

    def later(one: Numbered, other: Numbered) -> Numbered:
        return jnp.maximum(one[0], other[0]), jnp.where(one[0] > other[0], one[1], other[1])

    def attempt(values: jax.Array, numbers: jax.Array) -> tuple[jax.Array, None]:
        proposals, rejected = propose(*cell_uniforms(keys, values, numbers))
        numbered = jnp.where(rejected, -1, numbers), proposals
        number, last = lax.reduce(numbered, (jnp.int32(-1), jnp.float32(0)), later, [0])
        return jnp.where(number < 0, values, last), None

    turns = jnp.arange(attempts, dtype=jnp.int32).reshape(-1, together, 1, 1)
    return lax.scan(attempt, typical, turns)[0]


def log_gamma(key: jax.Array, streams: jax.Array, shape: jax.Array) -> jax.Array:
    """Marsaglia and Tsang's d (1 + t)³. Below 1, Gamma(a) is Gamma(a + 1) U^(1/a).

    JAX's own sampler nests two loops, and keeps a key for every element.
    """
    keys, d = row_keys(key, streams), shape + (shape < 1) - 1 / 3

    def propose(place: jax.Array, accept: jax.Array) -> Proposal:
        t = normal(place) * lax.rsqrt(9 * d)
        log_ratio = 3 * d * (jnp.log1p(t) - t + t**2 / 2 - t**3 / 3)
        return t, (t <= -1) | (jnp.log(accept) > log_ratio)

    t = _rejection(propose, keys, jnp.zeros_like(d), _GAMMA_ATTEMPTS)
    shrink = jnp.log(cell_uniforms(keys, shape, _GAMMA_ATTEMPTS)[0]) / shape
    return jnp.log(d) + 3 * jnp.log1p(t) + jnp.where(shape < 1, shrink, 0)


def polya_gamma(key: jax.Array, streams: jax.Array, tilt: jax.Array) -> jax.Array:
    """Rejection from an inverse Gaussian, exact to float32's resolution.

    With c = |tilt| / 2, the density of x = 4ω (Polson, Scott and Windle 2013) is proportional to
    InverseGaussian(x; 1/c, 1) times Σ (-1)^n (2n + 1) q^(n(n+1)/2), where q = exp(-4/x). By
    Jacobi's identity that sum is Π (1 - q^n)³, which lies in (0, 1), so it is the probability of
    accepting: sigmoid(|tilt|) on average. Above x = 2 the sum's dual form needs one term. What
    either form leaves out is below 1e-8 of it.
    """
    c = jnp.abs(tilt) / 2

    def propose(place: jax.Array, root: jax.Array) -> Proposal:
        half_square = normal(place) ** 2 / 2
        smaller = 1 / (c + half_square + jnp.sqrt(half_square * (2 * c + half_square)))
        scaled = root * (1 + c * smaller)  # under 1 for the smaller root; what is left accepts
        x = jnp.where(scaled <= 1, smaller, 1 / (c * c * smaller))
        accept = jnp.where(scaled <= 1, scaled, (scaled - 1) / (c * smaller))
        q, arc = jnp.exp(-4 / x), jnp.pi * x / 2
        near = 1 - 3 * q + 5 * q**3 - 7 * q**6 + 9 * q**10
        far = arc * jnp.sqrt(arc) * jnp.exp(0.5 / x - jnp.pi * arc / 4)
        return x / 4, (x > 30) | (accept > jnp.where(x <= 2, near, far))

    return _rejection(propose, row_keys(key, streams), 0.25 / (1 + c), _POLYA_GAMMA_ATTEMPTS)


def bernoulli(key: jax.Array, streams: jax.Array, logits: jax.Array) -> jax.Array:
    return cell_uniforms(row_keys(key, streams), logits, 0)[0] < jax.nn.sigmoid(logits)


def poisson(key: jax.Array, streams: jax.Array, mean: jax.Array) -> jax.Array:
    """JAX's sampler loses accuracy in float32 as the mean grows, so large means use an expansion.

    It is a normal corrected for skew (Cornish and Fisher), whose error in probability is O(1/mean).
    """

    def draw(key: jax.Array, mean: jax.Array) -> jax.Array:
        small_key, large_key = random.split(random.wrap_key_data(key, impl="threefry2x32"))
        small = mean < _LARGE_MEAN
        z = random.normal(large_key, mean.shape, jnp.float32)
        expansion = jnp.round(mean + jnp.sqrt(mean) * z + (z * z - 1) / 6)
        return jnp.where(small, random.poisson(small_key, jnp.where(small, mean, 0)), expansion)

    return jax.vmap(draw)(row_keys(key, streams), mean)


def tables(
    key: jax.Array, streams: jax.Array, customers: jax.Array, concentration: jax.Array
) -> jax.Array:
    """Skips along the queue, so the loop is about as long as the most tables.

    With i seated, a customer opens a table with probability r / (r + i). That only falls, so a
    geometric gap at the present rate finds a candidate, who is kept with the ratio of the rates.
    """
    type Carry = tuple[jax.Array, jax.Array, jax.Array]
    keys = row_keys(key, streams)

    def skip(_: jax.Array, carry: Carry) -> Carry:
        turn, seated, opened = carry
        wait, keep = cell_uniforms(keys, customers, turn)
        gap = jnp.floor(-jnp.log(wait) / jnp.log1p(concentration / seated))
        found = gap < customers - seated
        opened += found & (keep * gap <= (1 - keep) * (concentration + seated))
        return turn + 1, jnp.where(found, seated + gap.astype(jnp.int32) + 1, customers), opened

    def several(carry: Carry) -> Carry:
        return lax.fori_loop(0, _SKIPS_PER_CHECK, skip, carry, unroll=True)

    first = jnp.clip(customers, 0, 1)
    start = jnp.uint32(0), first, first
    return lax.while_loop(lambda carry: (carry[1] < customers).any(), several, start)[2]
