"""Other libraries' LDA at 128 topics, behind one interface for `peers.py`.

Each function yields, at several lengths of training: a label, the seconds spent fitting, and each
observed document's word probabilities, from the library's own inference. Settings are the library's
defaults, apart from the topics, the threads, the seed and the length.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

import ppl_topics as pt
from ppl_topics import ops

TOPICS = 128

type Curve = Iterator[tuple[str, float, np.ndarray]]


def tokens(corpus: pt.Corpus) -> list[list[str]]:
    words = np.array(corpus.vocabulary, object)
    return [words[np.repeat(row.indices, row.data)].tolist() for row in corpus.counts]


def in_order(topics: np.ndarray, words: Sequence[str], corpus: pt.Corpus) -> np.ndarray:
    """A word that the library never saw has no probability."""
    column = {word: index for index, word in enumerate(words)}
    return np.pad(topics, ((0, 0), (0, 1)))[:, [column.get(x, -1) for x in corpus.vocabulary]]


def _seconds(work: Callable[..., Any], *args: Any, **kwargs: Any) -> float:
    began = time.perf_counter()
    work(*args, **kwargs)
    return time.perf_counter() - began


def topica(train: pt.Corpus, observed: pt.Corpus, seed: int) -> Curve:
    import topica

    documents, new = tokens(train), tokens(observed)
    for sweeps in (300, 1000):  # it cannot take a fit further
        model = topica.LDA(TOPICS, seed=seed, num_threads=ops.thread_count())
        seconds = _seconds(model.fit, documents, iters=sweeps, progress=False)
        topics = in_order(np.asarray(model.topic_word), model.vocabulary, train)
        yield f"{sweeps} sweeps", seconds, np.asarray(model.transform(new, seed=seed)) @ topics


def tomotopy(train: pt.Corpus, observed: pt.Corpus, seed: int) -> Curve:
    import tomotopy

    model, seconds, workers = tomotopy.LDAModel(k=TOPICS, seed=seed), 0.0, ops.thread_count()
    for words in tokens(train):
        model.add_doc(words)
    for sweeps in (100, 300, 1000):
        seconds += _seconds(model.train, sweeps - model.global_step, workers=workers)
        new = [model.make_doc(words) for words in tokens(observed) if words]
        shares = np.tile(model.alpha / model.alpha.sum(), (len(observed), 1))
        shares[observed.lengths > 0] = model.infer(new, workers=workers)[0]
        topics = np.stack([model.get_topic_word_dist(k) for k in range(TOPICS)])
        yield f"{sweeps} sweeps", seconds, shares @ in_order(topics, model.used_vocabs, train)


def scikit_learn(train: pt.Corpus, observed: pt.Corpus, seed: int) -> Curve:
    from sklearn.decomposition import LatentDirichletAllocation

    for passes in (2, 5):
        model = LatentDirichletAllocation(
            TOPICS, max_iter=passes, n_jobs=ops.thread_count(), random_state=seed
        )
        seconds = _seconds(model.fit, train.counts)
        topics = model.components_ / model.components_.sum(1, keepdims=True)
        yield f"{passes} passes", seconds, model.transform(observed.counts) @ topics


def gensim(train: pt.Corpus, observed: pt.Corpus, seed: int) -> Curve:
    from gensim.matutils import Sparse2Corpus
    from gensim.models import LdaModel

    documents, new = (
        list(Sparse2Corpus(x.counts, documents_columns=False)) for x in (train, observed)
    )
    for passes in (1, 2):
        words = dict(enumerate(train.vocabulary))
        model = LdaModel(num_topics=TOPICS, id2word=words, passes=passes, random_state=seed)
        seconds = _seconds(model.update, documents)
        yield f"{passes} passes", seconds, model.inference(new)[0] @ model.get_topics()


PEERS = {"topica": topica, "tomotopy": tomotopy, "scikit-learn": scikit_learn, "gensim": gensim}
