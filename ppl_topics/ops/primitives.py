"""The primitives under the document sweep. Shapes and types are settled here, for both versions.

A random primitive takes `streams`, a pair of uint32 for each row. A row's draws depend on the key,
its stream and its own inputs, and on nothing else: not its position, nor the number of threads.
Only with hundreds of topics does `allocate` choose its method by the number of rows.
"""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike, DTypeLike

from ppl_topics.ops.backend import current
from ppl_topics.ops.batch import Allocation, Annealed, Batch, Gates, Urn, numbered_streams
from ppl_topics.ops.constants import LEAST_LOG_MASS, NO_TOPIC


def _typed(array: ArrayLike, dtype: DTypeLike, shape: tuple[int, ...] | None = None) -> jax.Array:
    typed = jnp.asarray(array, dtype)
    return typed if shape is None else jnp.broadcast_to(typed, shape)


def _typed_batch(batch: Batch) -> Batch:
    documents = len(batch.lengths)
    return Batch(
        _typed(batch.words, jnp.int32),
        _typed(batch.starts, jnp.int32, (documents,)),
        _typed(batch.lengths, jnp.int32),
        _typed(batch.streams, jnp.uint32, (documents, 2)),
    )


def _shared_or_own(array: ArrayLike, rows: int, columns: int) -> jax.Array:
    """One row that serves all, or a row for each."""
    return _typed(array, jnp.float32, (rows if jnp.ndim(array) > 1 else 1, columns))


def _as_rows(array: jax.Array, streams: jax.Array | None) -> tuple[jax.Array, jax.Array]:
    rows = array.reshape(-1, array.shape[-1] if array.ndim else 1)
    if streams is None:
        return numbered_streams(len(rows)), rows
    return _typed(streams, jnp.uint32, (len(rows), 2)), rows


def split(key: jax.Array, count: int = 2) -> list[jax.Array]:
    """The keys of `jax.random.split`, for use under `jit`, where this compiles much sooner."""
    return current().split(key, count)


def log_gamma(key: jax.Array, shape: ArrayLike, streams: jax.Array | None = None) -> jax.Array:
    """The logarithm of Gamma(shape, 1) draws, which does not underflow.

    Args:
        key: A JAX random key.
        shape: The shape parameter of each draw. A shape of 0 gives -inf.
        streams: A random stream for each row. By default the rows are numbered.

    Returns:
        A float32 array, with a draw for each element of `shape`.

    Example:
        >>> import jax
        >>> log_draws = pt.ops.log_gamma(jax.random.key(0), [[0.001, 2.0]])
    """
    given = _typed(shape, jnp.float32)
    return current().log_gamma(key, *_as_rows(given, streams)).reshape(given.shape)


def polya_gamma(key: jax.Array, tilt: ArrayLike, streams: jax.Array | None = None) -> jax.Array:
    """PG(1, tilt) draws."""
    given = _typed(tilt, jnp.float32)
    return current().polya_gamma(key, *_as_rows(given, streams)).reshape(given.shape)


def bernoulli(key: jax.Array, logits: ArrayLike, streams: jax.Array | None = None) -> jax.Array:
    """True with probability sigmoid(logits).

    Args:
        key: A JAX random key.
        logits: The log odds of each draw. They may be infinite.
        streams: A random stream for each row. By default the rows are numbered.

    Returns:
        A boolean array, with a draw for each element of `logits`.

    Example:
        >>> import jax
        >>> gates = pt.ops.bernoulli(jax.random.key(0), [[-2.0, 0.5]])
    """
    given = _typed(logits, jnp.float32)
    return current().bernoulli(key, *_as_rows(given, streams)).reshape(given.shape)


def poisson(key: jax.Array, mean: ArrayLike, streams: jax.Array | None = None) -> jax.Array:
    """Poisson draws, as float32 because a mean may be past the range of int32."""
    given = _typed(mean, jnp.float32)
    return current().poisson(key, *_as_rows(given, streams)).reshape(given.shape)


def tables(
    key: jax.Array, customers: ArrayLike, concentration: ArrayLike, streams: jax.Array | None = None
) -> jax.Array:
    """CRT(customers, concentration) draws. A concentration is shared, a column's, or a cell's."""
    given = _typed(customers, jnp.int32)
    streams, rows = _as_rows(given, streams)
    if jnp.ndim(concentration) > 1:
        concentration = _typed(concentration, jnp.float32, given.shape).reshape(rows.shape)
    weights = _shared_or_own(concentration, *rows.shape)
    return current().tables(key, streams, rows, weights).reshape(given.shape)


def allocate(
    key: jax.Array,
    batch: Batch,
    log_intensity: jax.Array,
    word_topic: jax.Array,
    *,
    urn: Urn | None = None,
    tally: bool = True,
    repeats: ArrayLike | None = None,
) -> Allocation:
    """Give each token a topic, in proportion to exp(log_intensity[n, k]) * word_topic[v, k].

    With an `urn`, each token in turn is then redrawn with its weights in place of the intensities.
    Without `tally`, `word_counts` has no rows.

    `repeats` is each document's log scale for repeated words. Word v then has the parameter
    a_v = exp(repeats) Σ_k exp(log_intensity_k) word_topic_vk. A run of x equal words makes
    CRT(x, a_v) first mentions, and only those get topics and are counted. `log_prob` is the
    Dirichlet-multinomial probability of the word sequence, which takes each topic to sum to 1.
    """
    documents, topics = len(batch.lengths), word_topic.shape[1]
    batch = _typed_batch(batch)
    log_intensity = _typed(log_intensity, jnp.float32, (documents, topics))
    word_topic = _typed(word_topic, jnp.float32)
    scales = None if repeats is None else _typed(repeats, jnp.float32, (documents,))
    if urn is None:
        return current().allocate(key, batch, log_intensity, word_topic, scales, tally)
    urn = Urn(
        _shared_or_own(urn.shape, documents, topics),
        _shared_or_own(urn.entry, documents, topics),
        _typed(urn.passes, jnp.int32, ()),
    )
    return current().allocate_and_revisit(key, batch, log_intensity, word_topic, scales, urn, tally)


def anneal_tokens(
    key: jax.Array,
    batch: Batch,
    topics: jax.Array,
    shapes: jax.Array,
    *,
    word_ratios: jax.Array,
    background: jax.Array,
    betas: ArrayLike,
    gates: Gates | None = None,
    log_mass: jax.Array | None = None,
) -> Annealed:
    """Raise each token's β in turn from `betas[0]` to `betas[1]`, and redraw its topic.

    At β, a token's word comes from the `background` with probability 1 - β, and otherwise from the
    topics of an urn with Dirichlet parameters `shapes`. `word_ratios` is (words, topics): the
    topics over the background. `topics` is the last pass's, and documents must not share tokens.
    With `gates`, a token may open a gate as it enters a topic, and shut one that it leaves empty.

    With `log_mass`, the log of c, a token with i before it is a repeat with odds i to c. Its
    word is then that of a random earlier token, or again the background's.
    """
    documents, (words, size) = len(batch.lengths), word_ratios.shape
    crowding = 0 if log_mass is None else jnp.exp(-jnp.maximum(log_mass, LEAST_LOG_MASS / 2))
    betas = _typed(betas, jnp.float32, (2,))
    if gates is None:
        gates = Gates(jnp.bool_(True), jnp.float32(jnp.inf), jnp.float32(0))
    else:  # at either end, some moves of a gate have no reverse, and the weight would be biased
        at_an_end, held = (
            (betas[0] == 0) | (betas[1] == 1),
            jnp.where(gates.open, jnp.inf, -jnp.inf),
        )
        gates = gates._replace(logits=jnp.where(at_an_end, held, gates.logits))
    return current().anneal_tokens(
        key,
        _typed_batch(batch),
        jnp.maximum(_typed(topics, jnp.int32, batch.words.shape), NO_TOPIC),
        _typed(shapes, jnp.float32, (documents, size)),
        Gates(
            _typed(gates.open, bool, (documents, size)),
            _typed(gates.logits, jnp.float32, (documents, size)),
            _typed(gates.log_reference, jnp.float32, (documents,)),
        ),
        _typed(word_ratios, jnp.float32),
        _typed(background, jnp.float32, (words,)),
        _typed(crowding, jnp.float32, (documents,)),
        betas,
    )


def sum_active(units: jax.Array, weights: jax.Array) -> jax.Array:
    """`units @ weights` for binary units."""
    shape = units.shape[1], weights.shape[1]
    return current().sum_active(_typed(units, bool), _typed(weights, jnp.float32, shape))


def update_layer(
    key: jax.Array,
    streams: jax.Array,
    units: jax.Array,
    prior_logits: jax.Array,
    *,
    weights: jax.Array,
    below_logits: jax.Array,
    evidence: jax.Array,
) -> jax.Array:
    """Redraw each unit of a belief net's layer in turn, with the layer below summed out.

    `weights` is (below, units), and `below_logits` is ψ under the current `units`. `evidence` is
    the log likelihood ratio for each unit below being on: ±inf if its state is known.
    """
    lower, upper = (len(units), weights.shape[0]), (len(units), weights.shape[1])
    return current().update_layer(
        key,
        _typed(streams, jnp.uint32, (len(units), 2)),
        _typed(units, bool, upper),
        _typed(prior_logits, jnp.float32, upper),
        _typed(weights, jnp.float32),
        _typed(below_logits, jnp.float32, lower),
        _typed(evidence, jnp.float32, lower),
    )


def products(left: jax.Array, right: jax.Array) -> jax.Array:
    """`left.T @ right`, for many rows. On a CPU it is quickest if `left` is narrow or sparse."""
    shape = len(left), right.shape[1]
    return current().products(_typed(left, jnp.float32), _typed(right, jnp.float32, shape))


def weighted_gram(units: jax.Array, weights: jax.Array) -> jax.Array:
    """For each column j of `weights`, the matrix Σ_n weights[n, j] units[n] units[n]ᵀ."""
    shape = len(units), weights.shape[1]
    return current().weighted_gram(_typed(units, bool), _typed(weights, jnp.float32, shape))
