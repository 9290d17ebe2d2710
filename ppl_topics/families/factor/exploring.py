"""Short, independent runs of a plain LDA, whose consensus starts the chains of any factor model.

Each run reads its own random part of the documents, so the consensus leans on none of them.
"""

import jax
import jax.numpy as jnp
import numpy as np
from scipy import sparse

from ppl_topics import ops
from ppl_topics.corpus import AnyCorpus, Corpus
from ppl_topics.models import TopicModel
from ppl_topics.runtime.batches import training_batch
from ppl_topics.runtime.consensus import FEWEST_RUNS
from ppl_topics.runtime.family import normalised, reading_key

_MOST_RUNS, _WANTED_RUNS = 48, 16
_SWEEPS, _FEWEST_SWEEPS, _SWEEPS_AT_ONCE = 160, 40, 10
_AVERAGED = 0.25  # the last part of a run
_SHARE = 0.7  # of the documents, in each run
_MOST_TOKENS, _FEWEST_TOKENS_A_TOPIC = 1_000_000, 2000
_MOST_WORDS = 5000  # rarer words find their topics once the chains begin
_COST = 0.5  # of a sweep here, as a share of the cheapest model's
_ALPHA = 0.15, 0.12
_SMOOTHING = 0.3, 0.12


def explorer_for(
    model: TopicModel, corpus: AnyCorpus[Corpus], tokens: int, seed: int
) -> "ShortRuns | None":
    """As many runs as cost no more than sweeping `tokens` tokens; None if that is too few."""
    budget, whole = tokens / _COST, _SHARE * corpus.num_tokens
    fewest = min(whole, _FEWEST_TOKENS_A_TOPIC * model.topics)
    size = min(whole, max(min(_MOST_TOKENS, budget / (_WANTED_RUNS * _SWEEPS)), fewest))
    runs = int(np.clip(budget // (size * _SWEEPS), FEWEST_RUNS, _MOST_RUNS))
    sweeps = min(_SWEEPS, int(budget / (size * runs)) // _SWEEPS_AT_ONCE * _SWEEPS_AT_ONCE)
    if sweeps < _FEWEST_SWEEPS or model.topics < 2:
        return None
    documents = max(round(len(corpus) * size / corpus.num_tokens), 1)
    return ShortRuns(model, corpus, runs, sweeps, documents, seed)


class ShortRuns:
    def __init__(
        self,
        model: TopicModel,
        corpus: AnyCorpus[Corpus],
        runs: int,
        sweeps: int,
        documents: int,
        seed: int,
    ) -> None:
        self.runs, self._sweeps, self._documents, self._seed = runs, sweeps, documents, seed
        self._model, self._corpus, self._totals = model, corpus, corpus.word_totals
        prior = getattr(model, "keyword_prior", lambda _: None)(corpus.shape[1])
        prior = np.zeros((model.topics, corpus.shape[1])) if prior is None else np.asarray(prior)
        rank = np.where(prior.any(0), np.inf, self._totals)
        self.words = np.sort(np.argsort(-rank, kind="stable")[:_MOST_WORDS])
        self._keywords = (prior[:, self.words] * documents / len(corpus)).astype(np.float32)
        # One size for every run, so that the sweep compiles once.
        self._room = int(1.3 * corpus.num_tokens * documents / len(corpus)) + 100

    def run(self, number: int) -> np.ndarray:
        rng = np.random.default_rng([self._seed, number, 1])
        rows = np.sort(rng.choice(len(self._corpus), self._documents, replace=False))
        batch = jax.device_put(self._batch(self._corpus.counts_of(rows)[:, self.words]))
        key, topics = jax.random.fold_in(reading_key(self._seed), 2 + number), self._model.topics
        seeded = normalised(self._keywords.T + 1e-30) * self._keywords.any(0)[:, None]
        first = (seeded * self._totals[self.words, None]).astype(np.int32)
        counts, total = (np.zeros((len(rows), topics), np.int32), first), np.zeros(first.T.shape)
        for done in range(0, self._sweeps, _SWEEPS_AT_ONCE):
            cooled = min(done / ((1 - _AVERAGED) * self._sweeps), 1)
            alpha, smoothing = (hot * (cold / hot) ** cooled for hot, cold in (_ALPHA, _SMOOTHING))
            prior = self._keywords + np.float32(smoothing)
            counts, words = _sweeps(key, done, batch, counts, np.float32(alpha), prior)
            total = total * (cooled == 1) + np.asarray(words).T
        mean = total / (_AVERAGED * self._sweeps) + self._keywords + 0.05
        return np.sqrt(normalised(mean)).astype(np.float16)

    def whole_topics(self, roots: np.ndarray) -> np.ndarray:
        topics = np.tile(normalised(self._totals + 0.01), (len(roots), 1))
        topics[:, self.words] = np.square(roots) * topics[0, self.words].sum()
        return topics

    def _batch(self, counts: sparse.csr_array) -> ops.Batch:
        if getattr(self._model, "bursty", False):  # about as many as its first mentions
            counts.data = 1 + np.log(counts.data).astype(np.int32)
        counts.sort_indices()
        batch = training_batch(counts)
        starts = np.minimum(batch.starts, self._room - 1)
        lengths = np.minimum(batch.lengths, self._room - 1 - starts)
        words = np.pad(batch.words, (0, self._room))[: self._room]
        return batch._replace(words=words, starts=starts, lengths=lengths)


@jax.jit
def _sweeps(
    key: jax.Array,
    done: int,
    batch: ops.Batch,
    counts: tuple[jax.Array, jax.Array],
    alpha: jax.Array,
    prior: jax.Array,
) -> tuple[tuple[jax.Array, jax.Array], jax.Array]:
    """The counts by document and by word after some more sweeps, and the latter's sum."""
    shape = jnp.full(len(prior), alpha)

    def sweep(number: jax.Array, carry: tuple) -> tuple:
        (by_document, by_word), total = carry
        keys = jax.random.split(jax.random.fold_in(key, done + number), 3)
        log_intensity = ops.log_gamma(keys[0], by_document + alpha, batch.streams)
        topics = jax.nn.softmax(ops.log_gamma(keys[1], by_word.T + prior))
        urn = ops.Urn(shape, shape, 1)
        found = ops.allocate(keys[2], batch, log_intensity, jnp.maximum(topics.T, 1e-30), urn=urn)
        return (found.topic_counts, found.word_counts), total + found.word_counts

    return jax.lax.fori_loop(0, _SWEEPS_AT_ONCE, sweep, (counts, jnp.zeros_like(counts[1])))
