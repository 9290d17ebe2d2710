"""The JAX version of each primitive. It runs on any device, and is what the CPU kernels must match.

`primitives` documents the arguments. The code is shaped for a GPU: whole arrays at a time, and
temporaries no larger than the inputs or `_MAX_TEMPORARY`. A loop whose length depends on the data
makes the host wait for a flag on every turn, so a sweep has only two kinds, of few turns:
in `tables`, and over the chunks of tokens in `allocate`, whose documents may share their tokens.
"""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from jax import lax, random
from jax.scipy.special import gammaln

from ppl_topics.ops.batch import Allocation, Annealed, Batch, Gates, Urn
from ppl_topics.ops.constants import LEAST_CHANCE, LEAST_LOG_MASS, LEAST_MASS, NO_TOPIC, REPEAT

_MAX_TEMPORARY = 1 << 24  # elements in the largest array that a loop below makes
_ATTEMPTS_PER_CHECK = 4
_LARGE_MEAN = 1000
# All are rejected with a chance below 2^-24, which is the resolution of the uniforms themselves.
_GAMMA_ATTEMPTS, _POLYA_GAMMA_ATTEMPTS = 6, 25


def split(key: jax.Array, count: int) -> list[jax.Array]:
    return list(random.split(key, count))


def _row_keys(key: jax.Array, streams: jax.Array) -> jax.Array:
    return jax.vmap(lambda ids: random.fold_in(random.fold_in(key, ids[0]), ids[1]))(streams)


def _by_row(
    draw: Callable[..., jax.Array], key: jax.Array, streams: jax.Array, *rows: jax.Array
) -> jax.Array:
    return jax.vmap(draw)(_row_keys(key, streams), *rows)


def _until_done[Rows](
    attempt: Callable[[jax.Array, Rows], Rows],
    pending: Callable[[Rows], jax.Array],
    keys: jax.Array,
    start: Rows,
) -> Rows:
    """Repeat `attempt(key, row)` on all rows until no element is pending.

    It must leave finished elements alone, or a row's draws would depend on its company.
    """

    def once(_: jax.Array, state: tuple[jax.Array, Rows]) -> tuple[jax.Array, Rows]:
        number, rows = state
        fresh = jax.vmap(random.fold_in, (0, None))(keys, number)
        return number + 1, jax.vmap(attempt)(fresh, rows)

    several = partial(lax.fori_loop, 0, _ATTEMPTS_PER_CHECK, once)
    return lax.while_loop(lambda state: pending(state[1]).any(), several, (jnp.uint32(0), start))[1]


def _rejection(
    propose: Callable[[jax.Array, jax.Array], tuple[jax.Array, jax.Array]],
    keys: jax.Array,
    parameter: jax.Array,
    typical: jax.Array,
    attempts: int,
) -> jax.Array:
    """Each element's last proposal that is not rejected, or else its `typical` value."""

    def attempt(number: jax.Array, values: jax.Array) -> jax.Array:
        fresh = jax.vmap(random.fold_in, (0, None))(keys, number)
        proposal, rejected = jax.vmap(propose)(fresh, parameter)
        return jnp.where(rejected, values, proposal)

    return lax.fori_loop(0, attempts, attempt, typical)


def _propose_log_gamma(key: jax.Array, shape: jax.Array) -> tuple[jax.Array, jax.Array]:
    normal_key, exponential_key = random.split(key)
    accept, shrink = random.exponential(exponential_key, (2, *shape.shape), jnp.float32)
    d = shape + (shape < 1) - 1 / 3
    t = random.normal(normal_key, shape.shape, jnp.float32) / jnp.sqrt(9 * d)
    log_ratio = 3 * d * (jnp.log1p(t) - t + t**2 / 2 - t**3 / 3)
    draw = jnp.log(d) + 3 * jnp.log1p(t) - jnp.where(shape < 1, shrink / shape, 0)
    return jnp.where(shape == 0, -jnp.inf, draw), (t <= -1) | (-accept > log_ratio)


def log_gamma(key: jax.Array, streams: jax.Array, shape: jax.Array) -> jax.Array:
    """Marsaglia and Tsang's d (1 + t)³. Below 1, Gamma(a) is Gamma(a + 1) U^(1/a).

    JAX's own sampler nests two loops, and keeps a key for every element.
    """
    typical = jnp.log(shape + 0.5) - 1 / shape
    return _rejection(_propose_log_gamma, _row_keys(key, streams), shape, typical, _GAMMA_ATTEMPTS)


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
    keys, c = _row_keys(key, streams), jnp.abs(tilt) / 2
    return _rejection(_propose_polya_gamma, keys, c, 0.25 / (1 + c), _POLYA_GAMMA_ATTEMPTS)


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
    """Skips along the queue, so the loop is about as long as the most tables.

    With i seated, a customer opens a table with probability r / (r + i). That only falls, so a
    geometric gap at the present rate finds a candidate, who is kept with the ratio of the rates.
    """

    def skip(key: jax.Array, row: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
        seated, opened, everyone, weight = row
        wait, keep = random.uniform(key, (2, *seated.shape), jnp.float32)
        gap = jnp.floor(-jnp.log1p(-wait) / jnp.log1p(weight / seated))
        found = gap < everyone - seated
        opened += found & (keep * gap <= (1 - keep) * (weight + seated))
        seated = jnp.where(found, seated + gap.astype(jnp.int32) + 1, everyone)
        return seated, opened, everyone, weight

    first = jnp.clip(customers, 0, 1)
    weight = jnp.broadcast_to(concentration, customers.shape)
    start: tuple[jax.Array, ...] = first, first, customers, weight
    return _until_done(skip, lambda rows: rows[0] < rows[2], _row_keys(key, streams), start)[1]


def _choose(key: jax.Array, weights: jax.Array) -> jax.Array:
    """An index in proportion to its weight, from one random number. Never one of weight 0."""
    cumulative = jnp.cumsum(weights)
    target = random.uniform(key, (), jnp.float32) * cumulative[-1]
    reached = (cumulative - weights <= target) & (weights > 0)
    return jnp.where(reached, jnp.arange(len(weights), dtype=jnp.int32), 0).max()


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
    keys: jax.Array, chance: jax.Array, earlier: jax.Array, position: jax.Array, crowding: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Whether each token is a first mention, and its log probability, after `earlier` like it."""
    grown = chance + earlier * crowding
    uniform = jax.vmap(lambda key: 1 - random.uniform(random.fold_in(key, 1), (), "float32"))(keys)
    return uniform * grown <= chance, jnp.log(grown) - jnp.log1p(position * crowding)


def allocate(
    key: jax.Array,
    batch: Batch,
    log_intensity: jax.Array,
    word_topic: jax.Array,
    repeats: jax.Array | None,
    tally: bool,
) -> Allocation:
    """Takes the batch's tokens a chunk at a time, and reads no others from `batch.words`."""
    type Carry = tuple[jax.Array, Allocation]  # the token that began the last run of equal words
    documents, topics = log_intensity.shape
    chunk = max(1, min(len(batch.words), 256 * documents, _MAX_TEMPORARY // topics))
    proportions = jax.nn.softmax(log_intensity)
    crowding = None if repeats is None else _crowding(log_intensity, repeats)
    keys, ends = _row_keys(key, batch.streams), jnp.cumsum(batch.lengths)

    def share_chunk(index: jax.Array, carry: Carry) -> Carry:
        (began, result), token = carry, index * chunk + jnp.arange(chunk, dtype=jnp.int32)
        document = jnp.searchsorted(ends, token, side="right")  # out of range past the last token
        position = token - (ends - batch.lengths)[document]
        word = batch.words[batch.starts[document] + position]
        weights = proportions[document] * word_topic[word]
        token_keys = jax.vmap(random.fold_in)(keys[document], position)
        topic = jax.vmap(_choose)(token_keys, weights)
        counted, log_prob = document < documents, jnp.log(weights.sum(1))
        if crowding is not None:
            again = (position > 0) & (word == batch.words[batch.starts[document] + position - 1])
            run = lax.cummax(jnp.where(again, began, token).astype(jnp.int32))
            given = weights.sum(1), token - run, position, crowding[document]
            mention, log_prob = _mention(token_keys, *given)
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
    keys = _row_keys(key, batch.streams)

    def moved(result: Allocation, word: jax.Array, topic: jax.Array, by: jax.Array) -> Allocation:
        return result._replace(
            topic_counts=result.topic_counts.at[rows, topic].add(by),
            word_counts=result.word_counts.at[word, topic].add(by) if tally else result.word_counts,
        )

    def visit(first: bool, step: jax.Array, carry: Carry) -> Carry:
        (chosen, earlier, result), position = carry, step % longest
        real, token = position < batch.lengths, batch.starts + position
        word, step_keys = batch.words[token], jax.vmap(random.fold_in, (0, None))(keys, step)
        if first:
            weights = proportions * word_topic[word]
            counted, log_prob = real, jnp.log(weights.sum(1))
            if crowding is not None:
                earlier = jnp.where(
                    (position > 0) & (word == batch.words[token - 1]), earlier + 1, 0
                )
                mention, log_prob = _mention(step_keys, weights.sum(1), earlier, position, crowding)
                counted = real & mention
            result = result._replace(log_prob=result.log_prob + jnp.where(real, log_prob, 0))
        else:
            counted = real & (chosen[token] != NO_TOPIC)
            result = moved(result, word, chosen[token], -counted.astype(jnp.int32))
            counts = result.topic_counts
            weights = jnp.where(counts > 0, urn.shape + counts, urn.entry) * word_topic[word]
        topic = jax.vmap(_choose)(step_keys, weights)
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
    keys, longest = _row_keys(key, batch.streams), batch.lengths.max()
    entry, closing = shapes * jax.nn.sigmoid(gates.logits), jax.nn.sigmoid(-gates.logits)

    def add(counts: jax.Array, topic: jax.Array, real: jax.Array, by: int) -> jax.Array:
        return counts.at[rows, topic].add(by * (real & (topic != NO_TOPIC)).astype(jnp.int32))

    def count(position: jax.Array, counts: jax.Array) -> jax.Array:
        return add(counts, topics[batch.starts + position], position < batch.lengths, 1)

    def visit(position: jax.Array, carry: tuple[jax.Array, Annealed]) -> tuple[jax.Array, Annealed]:
        earlier, (chosen, is_open, counts, mentions, log_gain) = carry
        own = jax.vmap(lambda key: random.split(random.fold_in(key, position)))(keys)
        uniforms = jax.vmap(lambda key: random.uniform(key, (4,), jnp.float32))(own[:, 0]).T
        real, token = position < batch.lengths, batch.starts + position
        word, last = batch.words[token], jnp.where(real, chosen[token], NO_TOPIC)
        counts = add(counts, last, real, -1)
        shuts = (last != NO_TOPIC) & (counts[rows, last] == 0) & (uniforms[0] < closing[rows, last])
        is_open = is_open.at[rows, last].set(is_open[rows, last] & ~shuts)

        earlier = jnp.where((position > 0) & (word == batch.words[token - 1]), earlier + 1, 0)
        repeat = crowding * earlier / background[word] + LEAST_CHANCE
        before, after = ((1 - x) * (1 + crowding * position) + x * repeat for x in (old, new))
        weights = jnp.where(counts > 0, shapes + counts, entry) * word_ratios[word]
        mass = (is_open * shapes + counts).sum(1)
        urn = weights.sum(1) / jnp.maximum(mass, LEAST_MASS)
        enters = real & (uniforms[1] * (after + new * urn) < new * urn)
        proposed = jnp.where(enters, jax.vmap(_choose)(own[:, 1], weights), NO_TOPIC)

        def log_correction(topic: jax.Array) -> jax.Array:
            shape = shapes[rows, topic]
            factor = gammaln(mass + 1) - gammaln(mass + 1 + shape) + shape * gates.log_reference
            return jnp.where((topic != NO_TOPIC) & ~is_open[rows, topic], factor, 0)

        def log_growth(topic: jax.Array) -> jax.Array:
            return jnp.log(jnp.where(topic == NO_TOPIC, after / before, new / old))

        log_odds = log_correction(proposed) - log_correction(last)
        rejected = uniforms[2] > jnp.exp(log_odds)
        gain = jnp.log((after + new * urn) / (before + old * urn))
        gain += jnp.where(rejected, log_growth(last) - log_growth(proposed), 0)
        topic = jnp.where(rejected, last, proposed)
        mention = (topic != NO_TOPIC) | (uniforms[3] * after <= 1 - new + new * LEAST_CHANCE)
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


def products(left: jax.Array, right: jax.Array) -> jax.Array:
    return jnp.matmul(left.T, right, precision="highest")


def weighted_gram(units: jax.Array, weights: jax.Array) -> jax.Array:
    """Fills the result in place, a few columns at a time. The last few may be done twice."""
    inputs, columns = units.astype(jnp.float32), weights.shape[1]
    size = inputs.shape[1]
    at_once = max(1, min(columns, _MAX_TEMPORARY // (size * max(inputs.shape))))

    def fill(block: jax.Array, grams: jax.Array) -> jax.Array:
        first = jnp.minimum(block * at_once, columns - at_once)
        scaled = lax.dynamic_slice_in_dim(weights, first, at_once, 1).T[:, None] * inputs.T
        part = jnp.matmul(scaled, inputs, precision="highest")
        return lax.dynamic_update_slice_in_dim(grams, part, first, 0)

    empty = jnp.zeros((columns, size, size), jnp.float32)
    return lax.fori_loop(0, -(-columns // at_once), fill, empty)
