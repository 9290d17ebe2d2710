"""Gives tokens their topics."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import lax
from jax.scipy.special import gammaln

from ppl_topics.ops.batch import Allocation, Annealed, Batch, Gates, Urn
from ppl_topics.ops.constants import LEAST_CHANCE, LEAST_LOG_MASS, LEAST_MASS, NO_TOPIC, REPEAT
from ppl_topics.ops.reference.streams import row_keys, uniforms

_MOST_TOKENS, _MOST_WEIGHTS = 1 << 20, 1 << 27  # in a chunk; a token has a weight for each topic
_GROUP = 16  # topics


def _choose(uniform: jax.Array, weights: jax.Array) -> jax.Array:
    """In each row, an index in proportion to its weight. Never one of weight 0."""
    cumulative = jnp.cumsum(weights, 1)
    reached = (cumulative - weights <= uniform[:, None] * cumulative[:, -1:]) & (weights > 0)
    return jnp.where(reached, jnp.arange(weights.shape[1], dtype=jnp.int32), 0).max(1)


def _grouped(matrix: jax.Array) -> jax.Array:
    """(rows, groups, topics in a group)."""
    padded = jnp.pad(matrix, ((0, 0), (0, -matrix.shape[1] % _GROUP)))
    return padded.reshape(len(matrix), -1, _GROUP)


def _no_allocation(log_intensity: jax.Array, word_topic: jax.Array, tally: bool) -> Allocation:
    documents, topics = log_intensity.shape
    return Allocation(
        jnp.zeros((documents, topics), jnp.int32),
        jnp.zeros((len(word_topic) if tally else 0, topics), jnp.int32),
        jnp.zeros(documents, jnp.float32),
    )


def _crowding(log_intensity: jax.Array, repeats: jax.Array) -> jax.Array:
    """One over the sum of each document's Dirichlet parameters."""
    return jnp.exp(-jnp.maximum(repeats + jax.nn.logsumexp(log_intensity, 1), LEAST_LOG_MASS))


def _mention(
    uniform: jax.Array,
    chance: jax.Array,
    earlier: jax.Array,
    position: jax.Array,
    crowding: jax.Array,
) -> tuple[jax.Array, jax.Array]:
    """Whether each token is a first mention, and its log probability, after `earlier` like it."""
    grown = chance + earlier * crowding
    return uniform * grown <= chance, jnp.log(grown) - jnp.log1p(position * crowding)


def allocate(
    key: jax.Array,
    batch: Batch,
    log_intensity: jax.Array,
    word_topic: jax.Array,
    repeats: jax.Array | None,
    tally: bool,
) -> Allocation:
    """Takes the batch's tokens a chunk at a time, and reads no others from `batch.words`.

    A token chooses a group of topics and then one of those, so its weights are never all stored.
    """
    type Carry = tuple[jax.Array, Allocation]  # the token that began the last run of equal words
    documents, topics = log_intensity.shape
    chunk = max(1, min(len(batch.words), 256 * documents, _MOST_TOKENS, _MOST_WEIGHTS // topics))
    by_document, by_word = _grouped(jax.nn.softmax(log_intensity)), _grouped(word_topic)
    across = by_document.mT, by_word.mT  # neighbouring threads then read neighbouring numbers
    crowding = None if repeats is None else _crowding(log_intensity, repeats)
    keys, ends = row_keys(key, batch.streams), jnp.cumsum(batch.lengths)

    def share_chunk(index: jax.Array, carry: Carry) -> Carry:
        (began, result), token = carry, index * chunk + jnp.arange(chunk, dtype=jnp.int32)
        # Out of range past the last token.
        document = jnp.searchsorted(ends, token, side="right", method="scan_unrolled")
        position = token - (ends - batch.lengths)[document]
        word = batch.words[batch.starts[document] + position]
        first, second = uniforms(keys[document], position, 0)
        sums = (across[0][document] * across[1][word]).sum(1)
        group = _choose(first, sums)
        within = _choose(second, by_document[document, group] * by_word[word, group])
        topic, chance = group * _GROUP + within, sums.sum(1)
        counted, log_prob = document < documents, jnp.log(chance)
        if crowding is not None:
            again = (position > 0) & (word == batch.words[batch.starts[document] + position - 1])
            run = lax.cummax(jnp.where(again, began, token).astype(jnp.int32))
            given = chance, token - run, position, crowding[document]
            mention, log_prob = _mention(uniforms(keys[document], position, 1)[0], *given)
            began, counted = run[-1], counted & mention
        one = counted.astype(jnp.int32)
        return began, Allocation(
            result.topic_counts.at[document, topic].add(one, mode="drop"),
            result.word_counts.at[word, topic].add(one) if tally else result.word_counts,
            result.log_prob.at[document].add(log_prob, mode="drop"),
        )

    start = jnp.int32(0), _no_allocation(log_intensity, word_topic, tally)
    return lax.fori_loop(0, -(-ends[-1] // chunk), share_chunk, start)[1]


def allocate_and_revisit(
    key: jax.Array,
    batch: Batch,
    log_intensity: jax.Array,
    word_topic: jax.Array,
    repeats: jax.Array | None,
    urn: Urn,
    tally: bool,
) -> Allocation:
    """Takes one token of every document at a time, and keeps a topic for all of `batch.words`."""
    type Carry = tuple[jax.Array, jax.Array, Allocation]  # topics; equal words just before
    documents, longest = len(log_intensity), batch.lengths.max()
    rows, proportions = jnp.arange(documents), jax.nn.softmax(log_intensity)
    crowding = None if repeats is None else _crowding(log_intensity, repeats)
    keys = row_keys(key, batch.streams)

    def moved(result: Allocation, word: jax.Array, topic: jax.Array, by: jax.Array) -> Allocation:
        return result._replace(
            topic_counts=result.topic_counts.at[rows, topic].add(by),
            word_counts=result.word_counts.at[word, topic].add(by) if tally else result.word_counts,
        )

    def visit(first: bool, step: jax.Array, carry: Carry) -> Carry:
        (chosen, earlier, result), position = carry, step % longest
        real, token = position < batch.lengths, batch.starts + position
        word = batch.words[token]
        for_topic, for_mention = uniforms(keys, position, step // longest)
        if first:
            weights = proportions * word_topic[word]
            counted, log_prob = real, jnp.log(weights.sum(1))
            if crowding is not None:
                earlier = jnp.where(
                    (position > 0) & (word == batch.words[token - 1]), earlier + 1, 0
                )
                given = weights.sum(1), earlier, position, crowding
                mention, log_prob = _mention(for_mention, *given)
                counted = real & mention
            result = result._replace(log_prob=result.log_prob + jnp.where(real, log_prob, 0))
        else:
            counted = real & (chosen[token] != NO_TOPIC)
            result = moved(result, word, chosen[token], -counted.astype(jnp.int32))
            counts = result.topic_counts
            weights = jnp.where(counts > 0, urn.shape + counts, urn.entry) * word_topic[word]
        topic = _choose(for_topic, weights)
        if not first:  # with no weight anywhere, a token stays where it is
            topic = jnp.where(weights.sum(1) > 0, topic, chosen[token])
        chosen = chosen.at[jnp.where(counted, token, len(chosen))].set(topic, mode="drop")
        return chosen, earlier, moved(result, word, topic, counted.astype(jnp.int32))

    empty = _no_allocation(log_intensity, word_topic, tally)
    start = jnp.full_like(batch.words, NO_TOPIC), jnp.zeros_like(batch.lengths), empty
    carry = lax.fori_loop(0, longest, partial(visit, True), start)
    return lax.fori_loop(longest, longest * (1 + urn.passes), partial(visit, False), carry)[2]


def anneal_tokens(
    key: jax.Array,
    batch: Batch,
    topics: jax.Array,
    shapes: jax.Array,
    gates: Gates,
    word_ratios: jax.Array,
    background: jax.Array,
    crowding: jax.Array,
    betas: jax.Array,
) -> Annealed:
    """Takes one token of every document at a time, and raises its β while its topic is summed out.

    A topic is proposed as if the unused gates were independent, with log odds `gates.logits`. That
    is wrong by a known factor for a token that opens or shuts a gate, so such a move may be
    rejected. The weight is then that of a reverse move which rejects the same proposal.
    """
    rows, (old, new) = jnp.arange(len(shapes)), betas
    keys, longest = row_keys(key, batch.streams), batch.lengths.max()
    entry, closing = shapes * jax.nn.sigmoid(gates.logits), jax.nn.sigmoid(-gates.logits)

    def add(counts: jax.Array, topic: jax.Array, real: jax.Array, by: int) -> jax.Array:
        return counts.at[rows, topic].add(by * (real & (topic != NO_TOPIC)).astype(jnp.int32))

    def count(position: jax.Array, counts: jax.Array) -> jax.Array:
        return add(counts, topics[batch.starts + position], position < batch.lengths, 1)

    def visit(position: jax.Array, carry: tuple[jax.Array, Annealed]) -> tuple[jax.Array, Annealed]:
        earlier, (chosen, is_open, counts, mentions, log_gain) = carry
        luck = [x for turn in range(3) for x in uniforms(keys, position, turn)]
        real, token = position < batch.lengths, batch.starts + position
        word, last = batch.words[token], jnp.where(real, chosen[token], NO_TOPIC)
        counts = add(counts, last, real, -1)
        shuts = (last != NO_TOPIC) & (counts[rows, last] == 0) & (luck[0] < closing[rows, last])
        is_open = is_open.at[rows, last].set(is_open[rows, last] & ~shuts)

        earlier = jnp.where((position > 0) & (word == batch.words[token - 1]), earlier + 1, 0)
        repeat = crowding * earlier / background[word] + LEAST_CHANCE
        before, after = ((1 - x) * (1 + crowding * position) + x * repeat for x in (old, new))
        weights = jnp.where(counts > 0, shapes + counts, entry) * word_ratios[word]
        mass = (is_open * shapes + counts).sum(1)
        urn = weights.sum(1) / jnp.maximum(mass, LEAST_MASS)
        enters = real & (luck[1] * (after + new * urn) < new * urn)
        proposed = jnp.where(enters, _choose(luck[4], weights), NO_TOPIC)

        def log_correction(topic: jax.Array) -> jax.Array:
            shape = shapes[rows, topic]
            factor = gammaln(mass + 1) - gammaln(mass + 1 + shape) + shape * gates.log_reference
            return jnp.where((topic != NO_TOPIC) & ~is_open[rows, topic], factor, 0)

        def log_growth(topic: jax.Array) -> jax.Array:
            return jnp.log(jnp.where(topic == NO_TOPIC, after / before, new / old))

        log_odds = log_correction(proposed) - log_correction(last)
        rejected = luck[2] > jnp.exp(log_odds)
        gain = jnp.log((after + new * urn) / (before + old * urn))
        gain += jnp.where(rejected, log_growth(last) - log_growth(proposed), 0)
        topic = jnp.where(rejected, last, proposed)
        mention = (topic != NO_TOPIC) | (luck[3] * after <= 1 - new + new * LEAST_CHANCE)
        label = jnp.where(mention, topic, REPEAT)
        return earlier, Annealed(
            chosen.at[jnp.where(real, token, len(chosen))].set(label, mode="drop"),
            is_open.at[rows, topic].set(is_open[rows, topic] | (topic != NO_TOPIC)),
            add(counts, topic, real, 1),
            mentions + (real & mention),
            log_gain + jnp.where(real, gain, 0),
        )

    counts = lax.fori_loop(0, longest, count, jnp.zeros(shapes.shape, jnp.int32))
    none = jnp.zeros_like(batch.lengths)
    start = Annealed(topics, gates.open, counts, none, jnp.zeros(len(shapes), jnp.float32))
    return lax.fori_loop(0, longest, visit, (none, start))[1]
