"""Short, independent runs whose consensus starts the chains of any factor model.

A run factorises the counts by least squares, and then makes a few Gibbs sweeps of plain LDA from
there. Least squares has few local optima, and favours topics that rest on many documents. Each run
weights the documents at random, so that the consensus leans on none of them, and damps the counts,
so that no topic forms around one document's pet words.
"""

from collections import deque
from collections.abc import Generator
from concurrent.futures import Future, ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from ppl_topics import ops
from ppl_topics.corpus import AnyCorpus, Corpus
from ppl_topics.families.factor.keyword_start import widened
from ppl_topics.families.factor.sweep import default_revisits
from ppl_topics.models import TopicModel
from ppl_topics.runtime.batches import training_batch
from ppl_topics.runtime.consensus import FEWEST_RUNS
from ppl_topics.runtime.family import normalised, reading_key

_MOST_RUNS, _WANTED_RUNS = 64, 40
_MOST_COMPARED = 6000  # topics of all runs together, since every pair is compared
_MOST_TOPICS = 1024  # even the fewest runs of more would need gigabytes to compare
_RUN_COST = 32  # in sweeps of the cheapest model over the same documents
_MOST_TOKENS, _FEWEST_TOKENS_A_TOPIC = 1_000_000, 2000
_MOST_WORDS = 5000  # rarer words find their topics once the chains begin
_PROBED_DOCUMENTS = 200

_ITERATIONS, _BLOCK = 30, 64
_DAMPING = 0.25  # a word's counts are divided by its total to this power
_EVENNESS = 4  # the shape of the documents' Gamma weights
_SWEEPS = 10  # to settle, and as many again to average
_ALPHA, _SMOOTHING = 0.1, 0.12

f32 = np.float32


def explorer_for(
    model: TopicModel, corpus: AnyCorpus[Corpus], tokens: int, seed: int
) -> "ShortRuns | None":
    """As many runs as cost no more than sweeping `tokens` tokens; None if that is too few."""
    fewest = FEWEST_RUNS * _RUN_COST * _least_tokens(model, corpus.num_tokens)
    if tokens < fewest or not 2 <= model.topics <= _MOST_TOPICS:
        return None  # without reading the corpus
    rows = np.linspace(0, len(corpus) - 1, _PROBED_DOCUMENTS).astype(int)
    probe = corpus.counts_of(np.unique(rows))
    whole = int(corpus.num_tokens * (_damped(probe).sum() + 1) / (probe.sum() + 1))
    affordable = min(_MOST_TOKENS, tokens // (_WANTED_RUNS * _RUN_COST))
    size = min(whole, max(affordable, _least_tokens(model, whole)))
    comparable = max(_MOST_COMPARED // model.topics, FEWEST_RUNS)
    runs = min(tokens // (size * _RUN_COST), _MOST_RUNS, comparable)
    if runs < FEWEST_RUNS:
        return None
    return ShortRuns(model, corpus, runs, -(-len(corpus) * size // whole), seed)


def _least_tokens(model: TopicModel, tokens: int) -> int:
    return min(tokens, _FEWEST_TOKENS_A_TOPIC * model.topics)


def _damped(counts: sparse.csr_array) -> sparse.csr_array:
    """About as many as the words' first mentions."""
    data = 1 + np.log(counts.data).astype(np.int32)
    return sparse.csr_array((data, counts.indices, counts.indptr), counts.shape)


class ShortRuns:
    def __init__(
        self, model: TopicModel, corpus: AnyCorpus[Corpus], runs: int, documents: int, seed: int
    ) -> None:
        self.runs, self._documents, self._seed = runs, documents, seed
        self._model, self._corpus, self._totals = model, corpus, corpus.word_totals
        extra = model.keyword_prior(corpus.shape[1])
        prior = np.zeros((model.topics, corpus.shape[1])) if extra is None else np.asarray(extra)
        rank = np.where(prior.any(0), np.inf, self._totals)
        self.words = np.sort(np.argsort(-rank, kind="stable")[:_MOST_WORDS])
        self._keywords = (prior[:, self.words] * documents / len(corpus)).astype(f32)
        allowed = np.asarray(model.barring(np.ones(prior.shape, f32), 0))[:, self.words]
        self._prior = allowed * (self._keywords + f32(_SMOOTHING))

    def made_from(self, first: int) -> Generator[np.ndarray]:
        threads, coming = ops.thread_count(), deque[Future[np.ndarray]]()
        # A run has one thread, and then its rounding does not depend on how many there are.
        with threadpool_limits(1, "blas"), ThreadPoolExecutor(threads) as pool:
            for number in range(first, self.runs):
                coming.append(pool.submit(self.run, number, self._documents))
                if len(coming) == threads:
                    yield coming.popleft().result()
            yield from (run.result() for run in coming)

    def whole_topics(self, roots: np.ndarray) -> np.ndarray:
        topics = np.tile(normalised(self._totals + 0.01), (len(roots), 1))
        topics[:, self.words] = np.square(roots) * topics[0, self.words].sum()
        return normalised(np.asarray(self._model.barring(topics)))

    def run(self, number: int, size: int) -> np.ndarray:
        """Its documents are padded to `size` with empty ones."""
        rng = np.random.default_rng([self._seed, number, 1])
        rows = np.sort(rng.choice(len(self._corpus), self._documents, replace=False))
        counts = _damped(self._corpus.counts_of(rows)[:, self.words].sorted_indices())
        shares, topics = factorise(rng, counts, self._keywords > 0)
        if self._keywords.any():
            shares, topics = widened(rng, counts, self._keywords > 0, shares, topics)
        counts.resize(size, counts.shape[1])
        batch = training_batch(counts)
        shares = np.pad(shares, ((0, size - len(shares)), (0, 0)), constant_values=1)
        # Samples differ in length, and each new length would compile the sweep again.
        room = 1 << len(batch.words).bit_length()
        batch = batch._replace(words=np.pad(batch.words, (0, room - len(batch.words))))
        key = jax.random.fold_in(reading_key(self._seed), 2 + number)
        found = _swept(key, batch, np.log(shares), topics, self._prior)
        return np.sqrt(normalised(np.asarray(found))).astype(np.float16)


def factorise(
    rng: np.random.Generator, counts: sparse.csr_array, keywords: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Documents' shares and topics, by hierarchical alternating least squares from a random start.

    `keywords` marks, as (topics, words), the words that must lead each topic.
    """
    values = counts.astype(f32).log1p()
    by_word = (values.sum(0) + 1) ** -_DAMPING
    values = values * by_word
    weights = rng.gamma(_EVENNESS, 1 / _EVENNESS, counts.shape[0])
    by_document = np.sqrt(weights / (values.power(2).sum(1) + 1e-9))
    values = sparse.csr_array(values * by_document[:, None], dtype=f32)
    topics = rng.random(keywords.shape, f32) * ~keywords.any(1, keepdims=True) + f32(1e-3)
    loadings = np.zeros((len(topics), counts.shape[0]), f32)
    for _ in range(_ITERATIONS):
        topics = np.where(keywords, topics.max(1, keepdims=True) + f32(1e-2), topics)
        topics /= np.linalg.norm(topics, axis=1, keepdims=True)
        _improve(loadings, (values @ topics.T).T, topics)
        _improve(topics, (values.T @ loadings.T).T, loadings)
    topics /= by_word
    shares = normalised(loadings.T * topics.sum(1)) + f32(1e-3)
    return shares, normalised(topics) + f32(1e-6)


def _improve(factor: np.ndarray, target: np.ndarray, other: np.ndarray) -> None:
    """Each row in turn takes its best non-negative value, given the rest."""
    gram, target = other @ other.T, np.ascontiguousarray(target)
    for first in range(0, len(factor), _BLOCK):  # so that the other rows are read once for a block
        rows = slice(first, first + _BLOCK)
        before, after = slice(first), slice(rows.stop, None)
        left = (
            target[rows] - gram[rows, before] @ factor[before] - gram[rows, after] @ factor[after]
        )
        block, own = factor[rows], gram[rows, rows]
        for k, wanted in enumerate(left):
            block[k] = np.maximum(block[k] + (wanted - own[k] @ block) / own[k, k], 1e-9)


@jax.jit
def _swept(
    key: jax.Array, batch: ops.Batch, log_shares: jax.Array, topics: jax.Array, prior: jax.Array
) -> jax.Array:
    """Topics x words: the mean counts under LDA's Gibbs sampler, with the prior's added.

    A prior of 0 bars the word from the topic.
    """
    alpha = jnp.full(len(prior), _ALPHA, jnp.float32)
    # Without revisits the tokens move slowly, so they get four times the sweeps, as in SGNHT.
    urn, sweeps = (ops.Urn(alpha, alpha, 1), _SWEEPS) if default_revisits() else (None, 4 * _SWEEPS)

    def sweep(number: jax.Array, carry: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
        log_shares, topics, total = carry
        keys = jax.random.split(jax.random.fold_in(key, number), 3)
        found = ops.allocate(keys[0], batch, log_shares, topics.T, urn=urn)
        mass = jnp.where(prior > 0, found.word_counts.T + prior, 0)
        return (
            ops.log_gamma(keys[1], found.topic_counts + alpha, batch.streams),
            jnp.maximum(jax.nn.softmax(ops.log_gamma(keys[2], mass)), 1e-30),
            jnp.where(number < sweeps, 0, total + mass),
        )

    return jax.lax.fori_loop(0, 2 * sweeps, sweep, (log_shares, topics, jnp.zeros_like(prior)))[2]
