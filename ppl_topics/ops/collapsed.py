"""The JAX version of allocation with an urn. It takes one token of every document at a time."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import lax, random

from ppl_topics.ops.batch import Allocation, Batch, Urn
from ppl_topics.ops.reference import _by_row


def allocate_and_revisit(
    key: jax.Array,
    batch: Batch,
    log_intensity: jax.Array,
    word_topic: jax.Array,
    urn: Urn,
    tally: bool,
) -> Allocation:
    type Carry = tuple[jax.Array, Allocation]
    (documents, topics), longest = log_intensity.shape, batch.lengths.max()
    rows, proportions = jnp.arange(documents), jax.nn.softmax(log_intensity)
    keys = jax.vmap(lambda ids: random.fold_in(random.fold_in(key, ids[0]), ids[1]))(batch.streams)

    def moved(result: Allocation, word: jax.Array, topic: jax.Array, by: jax.Array) -> Allocation:
        return result._replace(
            topic_counts=result.topic_counts.at[rows, topic].add(by),
            word_counts=result.word_counts.at[word, topic].add(by) if tally else result.word_counts,
        )

    def visit(first: bool, step: jax.Array, carry: Carry) -> Carry:
        (chosen, result), position = carry, step % longest
        real, token = position < batch.lengths, batch.starts + position
        word, one = batch.words[token], real.astype(jnp.int32)
        if first:
            weights = proportions * word_topic[word]
            log_prob = result.log_prob + jnp.where(real, jnp.log(weights.sum(1)), 0)
            result, log_weights = result._replace(log_prob=log_prob), jnp.log(weights)
        else:
            result = moved(result, word, chosen[token], -one)
            counts = result.topic_counts
            weights = jnp.where(counts > 0, urn.shape + counts, urn.entry)
            log_weights = jnp.log(weights) + jnp.log(word_topic[word])
        step_keys = jax.vmap(random.fold_in, (0, None))(keys, step)
        topic = jax.vmap(random.categorical)(step_keys, log_weights).astype(jnp.int32)
        if not first:  # with no weight anywhere, a token stays where it is
            topic = jnp.where(weights.sum(1) > 0, topic, chosen[token])
        chosen = chosen.at[jnp.where(real, token, len(chosen))].set(topic, mode="drop")
        return chosen, moved(result, word, topic, one)

    empty = Allocation(
        jnp.zeros((documents, topics), jnp.int32),
        jnp.zeros((len(word_topic) if tally else 0, topics), jnp.int32),
        jnp.zeros(documents, jnp.float32),
    )
    carry = lax.fori_loop(0, longest, partial(visit, True), (jnp.zeros_like(batch.words), empty))
    return lax.fori_loop(longest, longest * (1 + urn.passes), partial(visit, False), carry)[1]


def update_layer(
    key: jax.Array,
    streams: jax.Array,
    units: jax.Array,
    prior_logits: jax.Array,
    weights: jax.Array,
    below_logits: jax.Array,
    evidence: jax.Array,
) -> jax.Array:
    noise = _by_row(lambda key: random.logistic(key, units.shape[1:], jnp.float32), key, streams)
    if_off, if_on = jax.nn.log_sigmoid(-evidence), jax.nn.log_sigmoid(evidence)

    def log_likelihood(psi: jax.Array) -> jax.Array:
        return jnp.logaddexp(if_off, if_on + psi) - jax.nn.softplus(psi)

    def update(psi: jax.Array, unit: tuple[jax.Array, ...]) -> tuple[jax.Array, jax.Array]:
        old, prior_logit, weight, threshold = unit
        without = psi - old[:, None] * weight
        gain = (log_likelihood(without + weight) - log_likelihood(without)).sum(1)
        new = prior_logit + gain > threshold
        return without + new[:, None] * weight, new

    return lax.scan(update, below_logits, (units.T, prior_logits.T, weights.T, noise.T))[1].T
