"""Topics and document proportions, each averaged over the chains that found the topic."""

import numpy as np
import pandas as pd

from ppl_topics.corpus import Corpus
from ppl_topics.errors import whole_number
from ppl_topics.inference.new_documents import infer
from ppl_topics.results.record import Record, array, chain_draws, chain_weights, topic_index


def word_probabilities(record: Record) -> pd.DataFrame:
    means = array(record, "posterior/topic_word").mean(1, dtype=float)
    return pd.DataFrame(
        normalised(np.einsum("ck,ckv->kv", chain_weights(record), means)),
        topic_index(record),
        pd.Index(record.vocabulary, name="word"),
    )


def topic_table(record: Record, words: int) -> pd.DataFrame:
    ranked = np.argsort(-word_probabilities(record).to_numpy(), axis=1, kind="stable")
    top = ranked[:, : whole_number("words", words)]
    weights = chain_weights(record)
    prevalence = array(record, "posterior/prevalence").mean(1, dtype=float)
    columns = {
        "prevalence": normalised((weights * prevalence).sum(0)),
        "chains": (weights > 0).sum(0),
        "top_words": [[record.vocabulary[word] for word in row] for row in top],
    }
    return pd.DataFrame(columns, topic_index(record))


def proportions(record: Record, corpus: Corpus, sweeps: int) -> pd.DataFrame:
    weights, result = chain_weights(record), np.empty((len(corpus), record.model.topics))
    chains, seed = chain_draws(record), record.settings["seed"]
    for block in infer(
        record.model, chains, corpus.counts, seed=seed, sweeps=sweeps, with_words=False
    ):
        result[block.rows] = normalised((weights[:, None] * normalised(block.intensity)).sum(0))
    return pd.DataFrame(result, corpus.ids, topic_index(record))


def normalised(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum(-1, keepdims=True)
