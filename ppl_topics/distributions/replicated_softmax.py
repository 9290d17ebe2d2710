"""The Replicated Softmax (Salakhutdinov and Hinton 2009), as a distribution over word counts.

For counts x of length D and binary units h, -E(x, h) = b·x + h·(W x + D a). Summing the words out
leaves p(h | D) ∝ exp(D g(h)), where g(h) = a·h + logsumexp(b + h W) is called h's score here.
"""

from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import gammaln
from numpyro.distributions import Distribution, constraints

from ppl_topics.errors import InputError
from ppl_topics.ops.softmax_units import flip_units, softmax_tables

MAX_EXACT_UNITS = 12  # each gradient visits every state of the units
_STATES_AT_ONCE = 256
_SAMPLING_SWEEPS = 200


class Layer(NamedTuple):
    weights: Any  # (units, words): W
    word_bias: Any  # (words,): b
    hidden_bias: Any  # (units,): a, for each token

    def inputs(self, counts: Any, lengths: Any) -> Any:
        """W x + D a: the log odds of each unit given a document."""
        return counts @ self.weights.T + lengths[..., None] * self.hidden_bias

    def word_logits(self, units: Any) -> Any:
        return self.word_bias + units @ self.weights

    def score(self, units: jax.Array) -> jax.Array:
        return units @ self.hidden_bias + jax.nn.logsumexp(self.word_logits(units), -1)

    def one_word_states(self) -> tuple[Any, Any]:
        """For each word, the state that a long run of it would give, and a floor on its score.

        These lead to the narrow modes, which real documents and random starts both miss.
        """
        inputs = self.weights.T + self.hidden_bias
        return inputs > 0, self.word_bias + (inputs * (inputs > 0)).sum(1)

    def free_energy(self, counts: Any, lengths: Any, shift: Any = 0.0) -> jax.Array:
        """-log Σ_h exp(-E). `shift` is added to the units' log odds."""
        units = jax.nn.softplus(self.inputs(counts, lengths) + shift).sum(-1)
        return -(counts @ self.word_bias) - units


def all_states(units: int) -> np.ndarray:
    """(2^units, units) bool; unit j is bit j of the row number."""
    return (np.arange(1 << units)[:, None] >> np.arange(units) & 1).astype(bool)


class ReplicatedSoftmax(Distribution):
    """A document's counts given its length, normalised by visiting every state of the units.

    `shift` is added to each document's unit log odds, and is not scaled by its length. With over 12
    units `log_prob` is refused, and `sample` is approximate: Gibbs sweeps, annealed along length.
    """

    arg_constraints: ClassVar[dict[str, Any]] = {
        "weights": constraints.real_matrix,
        "word_bias": constraints.real_vector,
        "hidden_bias": constraints.real_vector,
        "lengths": constraints.nonnegative_integer,
        "shift": constraints.real_vector,
    }
    support = constraints.independent(constraints.nonnegative_integer, 1)

    def __init__(
        self, weights: Any, word_bias: Any, hidden_bias: Any, lengths: Any, shift: Any = None
    ) -> None:
        units = jnp.shape(hidden_bias)[-1]
        self.weights, self.word_bias, self.hidden_bias = weights, word_bias, hidden_bias
        self.lengths = lengths
        self.shift = jnp.zeros(units) if shift is None else shift
        batch_shape = jnp.broadcast_shapes(jnp.shape(lengths), jnp.shape(self.shift)[:-1])
        super().__init__(batch_shape, jnp.shape(word_bias)[-1:])

    @property
    def layer(self) -> Layer:
        return Layer(*map(jnp.asarray, (self.weights, self.word_bias, self.hidden_bias)))

    def _states(self) -> tuple[jax.Array, jax.Array]:
        """Every state, and its unnormalised log probability in each document."""
        layer = self.layer
        if len(layer.hidden_bias) > MAX_EXACT_UNITS:
            raise InputError(
                f"The exact normaliser needs at most {MAX_EXACT_UNITS} units, not "
                f"{len(layer.hidden_bias)}: use pt.fit, and then fit.log_likelihood."
            )
        states = jnp.asarray(all_states(len(layer.hidden_bias)), layer.weights.dtype)
        scores = jax.lax.map(layer.score, states, batch_size=_STATES_AT_ONCE)
        return states, jnp.asarray(self.lengths)[..., None] * scores + self.shift @ states.T

    def log_normaliser(self) -> jax.Array:
        return jax.nn.logsumexp(self._states()[1], -1)

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> jax.Array:
        unit_key, word_key = jax.random.split(key)
        shape = sample_shape + self.batch_shape
        if jnp.shape(self.hidden_bias)[-1] > MAX_EXACT_UNITS:
            units = self._annealed_units(unit_key, shape)
        else:
            states, logits = self._states()
            units = states[jax.random.categorical(unit_key, logits, shape=shape)]
        probabilities = jax.nn.softmax(self.layer.word_logits(units))
        lengths = jnp.broadcast_to(self.lengths, shape)
        return jax.random.multinomial(word_key, lengths, probabilities).astype(int)

    def _annealed_units(self, key: jax.Array, shape: tuple[int, ...]) -> jax.Array:
        layer, size = self.layer, jnp.shape(self.hidden_bias)[-1]
        tables = softmax_tables(layer.weights, layer.word_bias)
        lengths = jnp.broadcast_to(self.lengths, shape).ravel()
        shift = jnp.broadcast_to(self.shift, (*shape, size)).reshape(-1, size)

        def sweep(number: jax.Array, units: jax.Array) -> jax.Array:
            now = (1.0 + lengths) ** jnp.minimum(2 * number / _SAMPLING_SWEEPS, 1) - 1
            bias = now[:, None] * layer.hidden_bias + shift
            return flip_units(jax.random.fold_in(key, number), tables, units, bias, now).units

        units = jax.lax.fori_loop(0, _SAMPLING_SWEEPS, sweep, jnp.zeros(shift.shape, bool))
        return units.reshape(*shape, size)

    def log_prob(self, value: Any) -> jax.Array:
        lengths = jnp.asarray(self.lengths)
        energy = self.layer.free_energy(value, lengths, self.shift)
        log_prob = log_orderings(value, lengths) - energy - self.log_normaliser()
        return jnp.where(value @ jnp.ones(value.shape[-1], int) == lengths, log_prob, -jnp.inf)


def log_orderings(counts: Any, lengths: jax.Array) -> jax.Array:
    """The multinomial coefficient of dense or BCOO counts."""
    if hasattr(counts, "indices"):
        rows = counts.indices[:, 0]
        repeats = jax.ops.segment_sum(gammaln(counts.data + 1.0), rows, counts.shape[0])
    else:
        repeats = gammaln(counts + 1.0).sum(-1)
    return gammaln(lengths + 1.0) - repeats
