"""`bursty=True`: each document's burstiness u, and its prior.

The rest of the sweep runs on first mentions in place of tokens.
"""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist

from ppl_topics import ops
from ppl_topics.distributions.factors import log_rising
from ppl_topics.models.hyperparameters import TINY, Pair, Params
from ppl_topics.models.options.base import Option

_WIDE_STEP = 0.7  # lets a long document, whose own steps are short, leave a poor start


@dataclass(frozen=True)
class Repeats(Option):
    """Each document's u is Normal, with a mean and a precision that are learned."""

    mean: Pair  # the centre and standard deviation of its Normal prior
    precision: Pair = (3.0, 2.0)

    argument = "bursty"

    @abstractmethod
    def log_likelihood(self, u: jax.Array, lengths: jax.Array, mentions: jax.Array) -> jax.Array:
        """Of u, given a document's length D and its number of first mentions M."""

    @abstractmethod
    def log_concentration(
        self, log_intensity: jax.Array, scale_logit: jax.Array, u: jax.Array
    ) -> jax.Array:
        """What turns the sweep's intensities, which lack the factor p, into the urn's weights."""

    @abstractmethod
    def next_word_weights(
        self, intensity: jax.Array, u: jax.Array, lengths: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        """The weight of each topic, and of each token so far, in the rates of one more word."""

    def settings(self) -> dict[str, Any]:
        return {"bursty": True}

    def description(self) -> str:
        return (
            "Repeats of a word within a document were modelled apart from its first mentions, to "
            "allow for burstiness (Doyle and Elkan 2009)."
        )

    def sample_parameters(self, topics: int) -> Params:
        priors = {"mean": dist.Normal(*self.mean), "precision": dist.Gamma(*self.precision)}
        return {f"burstiness_{x}": numpyro.sample(f"burstiness_{x}", priors[x]) for x in priors}

    def initial_parameters(self, topics: int) -> Params:
        start = {"mean": self.mean[0], "precision": self.precision[0] / self.precision[1]}
        return {f"burstiness_{name}": jnp.float32(x) for name, x in start.items()}

    def prior(self, params: Params) -> dist.Normal:
        return dist.Normal(params["burstiness_mean"], params["burstiness_precision"] ** -0.5)

    def sample_burstiness(self, params: Params) -> jax.Array:
        return jnp.asarray(numpyro.sample("burstiness", self.prior(params)))

    def draw_burstiness(
        self,
        key: jax.Array,
        params: Params,
        batch: ops.Batch,
        mentions: jax.Array,
        current: jax.Array,
    ) -> jax.Array:
        """Three random-walk steps. The last two are sized by what the document says about u."""
        mean, precision = params["burstiness_mean"], params["burstiness_precision"]
        lengths, mentions = batch.lengths.astype(jnp.float32), mentions.astype(jnp.float32)

        def log_density(value: jax.Array) -> jax.Array:
            return (
                self.log_likelihood(value, lengths, mentions) - precision * (value - mean) ** 2 / 2
            )

        # The difference of two log Gamma(a) draws is symmetric, with a variance near 2 / a.
        narrow = (precision + mentions * (lengths - mentions) / jnp.maximum(lengths, 1)) / 3 + 0.5
        wide, one = jnp.full_like(narrow, 2 / _WIDE_STEP**2), jnp.ones_like(narrow)
        shapes = jnp.stack([wide, wide, one, *[narrow, narrow, one] * 2], axis=1)
        draws = ops.log_gamma(key, shapes, batch.streams).T.reshape(3, 3, -1)

        def step(carry: jax.Array, noise: jax.Array) -> tuple[jax.Array, None]:
            proposed = carry[0] + noise[0] - noise[1]
            height = log_density(proposed)
            accepted = (-jnp.exp(noise[2]) < height - carry[1]) & jnp.isfinite(height)
            return jnp.where(accepted, jnp.stack([proposed, height]), carry), None

        return jax.lax.scan(step, jnp.stack([current, log_density(current)]), draws)[0][0]

    def moments(self, u: jax.Array) -> jax.Array:
        """(documents, 3): the sums of these columns are what `draw_parameters` needs."""
        return jnp.stack([jnp.ones_like(u), u, u**2], axis=1)

    def draw_parameters(self, key: jax.Array, params: Params, sums: jax.Array) -> Params:
        """The mean given the precision, and then the precision."""
        mean_key, precision_key = ops.split(key)
        (documents, total, squares), (centre, deviation) = sums, self.mean
        certainty = deviation**-2 + documents * params["burstiness_precision"]
        mean = (centre * deviation**-2 + total * params["burstiness_precision"]) / certainty
        mean += jax.random.normal(mean_key, (), jnp.float32) / jnp.sqrt(certainty)
        scatter = jnp.maximum(squares - 2 * mean * total + documents * mean**2, 0)
        draw = jnp.exp(ops.log_gamma(precision_key, self.precision[0] + documents / 2))
        precision = jnp.maximum(draw / (self.precision[1] + scatter / 2), TINY)
        return {"burstiness_mean": mean, "burstiness_precision": precision}


@dataclass(frozen=True)
class PoissonRepeats(Repeats):
    """ρ = sigmoid(u) and w = -log(1 - ρ): see `BurstyPoissonFactors`."""

    mean: Pair = (0.0, 1.0)

    def log_likelihood(self, u: jax.Array, lengths: jax.Array, mentions: jax.Array) -> jax.Array:
        return lengths * jax.nn.log_sigmoid(u) - mentions * jnp.log(jax.nn.softplus(u))

    def log_concentration(
        self, log_intensity: jax.Array, scale_logit: jax.Array, u: jax.Array
    ) -> jax.Array:
        return jax.nn.log_sigmoid(scale_logit) - jnp.log(jax.nn.softplus(u))

    def next_word_weights(
        self, intensity: jax.Array, u: jax.Array, lengths: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        each = jax.nn.sigmoid(u)[:, None]
        return each * intensity / jax.nn.softplus(u)[:, None], each


@dataclass(frozen=True)
class DirichletRepeats(Repeats):
    """For LDA, with c = exp(-u): see `BurstyMultinomialFactors`."""

    mean: Pair = (-5.0, 2.0)

    def log_likelihood(self, u: jax.Array, lengths: jax.Array, mentions: jax.Array) -> jax.Array:
        return (lengths - mentions) * u - log_rising(jnp.exp(-u), lengths)

    def log_concentration(
        self, log_intensity: jax.Array, scale_logit: jax.Array, u: jax.Array
    ) -> jax.Array:
        return -u - jax.nn.logsumexp(log_intensity, axis=1)

    def next_word_weights(
        self, intensity: jax.Array, u: jax.Array, lengths: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        concentration = jnp.exp(-u)[:, None]
        each = 1 / (concentration + lengths[:, None])
        return each * concentration * intensity / intensity.sum(1, keepdims=True), each
