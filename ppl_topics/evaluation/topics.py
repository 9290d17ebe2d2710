"""Topics and document proportions, each averaged over the chains that found the topic."""

import numpy as np
import pandas as pd

from ppl_topics.corpus import Corpus
from ppl_topics.errors import InputError, whole_number
from ppl_topics.inference.families import family_of
from ppl_topics.results.record import (
    Record,
    array,
    chain_draws,
    chain_means,
    chain_weights,
    topic_index,
)


def _topic_words(record: Record) -> tuple[np.ndarray, np.ndarray]:
    """Topics x words: the probabilities, and the strengths that rank the words."""
    by_chain = family_of(record.model).topic_words(chain_means(record))
    probabilities, strengths = (np.einsum("ck,ckv->kv", chain_weights(record), x) for x in by_chain)
    return normalised(probabilities), strengths


def word_probabilities(record: Record) -> pd.DataFrame:
    words = pd.Index(record.vocabulary, name="word")
    return pd.DataFrame(_topic_words(record)[0], topic_index(record), words)


def topic_table(record: Record, words: int) -> pd.DataFrame:
    ranked = np.argsort(-_topic_words(record)[1], axis=1, kind="stable")
    top = ranked[:, : whole_number("words", words)]
    weights = chain_weights(record)
    prevalence = array(record, "posterior/prevalence").mean(1, dtype=float)
    columns = {
        **family_of(record.model).describe((weights * prevalence).sum(0)),
        "chains": (weights > 0).sum(0),
        "top_words": [[record.vocabulary[word] for word in row] for row in top],
    }
    return pd.DataFrame(columns, topic_index(record))


def document_vectors(record: Record, corpus: Corpus, sweeps: int, layer: int) -> pd.DataFrame:
    family, chains = family_of(record.model), chain_draws(record)
    if whole_number("layer", layer) > family.depth:
        raise InputError(f"layer must be at most {family.depth} for this model, not {layer}.")
    if layer == 1:
        seed = record.settings["seed"]
        vectors = family.transform(chains, chain_weights(record), corpus, seed, sweeps)
        return pd.DataFrame(vectors, corpus.ids, topic_index(record))
    # Upper units are not aligned across chains.
    reference = chains[int(record.idata["alignment"].attrs["reference_chain"])]
    vectors = family.layer([reference], corpus, layer)
    return pd.DataFrame(vectors, corpus.ids).rename_axis(columns=f"unit_{layer}")


def normalised(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum(-1, keepdims=True)
