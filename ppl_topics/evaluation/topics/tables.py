"""Topics and document proportions, each averaged over the chains that found the topic."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ppl_topics.corpus import Corpus
from ppl_topics.corpus.checks import storable
from ppl_topics.errors import InputError, one_of, whole_number
from ppl_topics.evaluation.intervals import (
    POPULATION,
    SHARE,
    halves_for,
    interval_note,
    noted,
    pooled_interval,
    population_interval,
)
from ppl_topics.evaluation.topics import words as ranking
from ppl_topics.evaluation.topics.support import MIN_SUPPORT, support_note, support_table
from ppl_topics.families.registry import family_of
from ppl_topics.results import annotations, packed
from ppl_topics.results.halves import Halves
from ppl_topics.results.record import (
    Record,
    array,
    chain_draws,
    chain_means,
    chain_weights,
    has_training_data,
    missing_documents,
    reference_chain,
    sample_note,
    topic_index,
    topic_names,
    training_counts,
)
from ppl_topics.runtime.abilities import HasLayers, depth, require
from ppl_topics.runtime.family import normalised

JUDGED_WORDS = 10  # behind coherence and exclusivity, however many are shown


def _topic_words(record: Record) -> tuple[np.ndarray, np.ndarray]:
    """Topics x words: the probabilities, and the strengths that rank the words."""
    by_chain = family_of(record.model).topics.words(chain_means(record))
    probabilities, strengths = (np.einsum("ck,ckv->kv", chain_weights(record), x) for x in by_chain)
    return normalised(probabilities), strengths


def word_strengths(record: Record) -> np.ndarray:
    return _topic_words(record)[1]


def own_words(record: Record) -> np.ndarray:
    """Topics x words: the distribution of the words that are owed to each topic."""
    return family_of(record.model).topics.own_words(*_topic_words(record))


def word_probabilities(record: Record) -> pd.DataFrame:
    words = pd.Index(record.vocabulary, name="word")
    return pd.DataFrame(_topic_words(record)[0], topic_index(record), words)


def prevalence_columns(record: Record) -> dict[str, np.ndarray]:
    by_chain = array(record, "posterior/prevalence").mean(1, dtype=float)
    return family_of(record.model).topics.describe((chain_weights(record) * by_chain).sum(0))


def spelled(record: Record, top: np.ndarray) -> list[list[str]]:
    return [[record.vocabulary[word] for word in row] for row in top]


def _scores(record: Record) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    probabilities, strengths = _topic_words(record)
    own = family_of(record.model).topics.own_words(probabilities, strengths)
    return probabilities, {
        "probability": strengths,
        "frex": ranking.frex(own),
        "relevance": ranking.relevance(own, prevalence_columns(record)["prevalence"]),
    }


def topic_table(
    record: Record,
    words: int,
    probability: float = 0.9,
    scope: str = POPULATION,
    min_support: float = MIN_SUPPORT,
) -> pd.DataFrame:
    count, (probabilities, scores) = whole_number("words", words), _scores(record)
    top = {by: spelled(record, ranking.best(score, count)) for by, score in scores.items()}
    judged = ranking.best(scores["probability"], JUDGED_WORDS)
    own = family_of(record.model).topics.own_words(probabilities, scores["probability"])
    first = prevalence_columns(record)
    lower, upper = _prevalence_interval(record, first["prevalence"], probability, scope)
    counted = has_training_data(record)
    columns = {
        **first,
        "chains": array(record, "alignment/close").sum(0),
        "top_words": top["probability"],
        "name": topic_names(record),
        "lower": lower,
        "upper": upper,
        "coherence": ranking.coherence(training_counts(record), judged) if counted else np.nan,
        "exclusivity": np.take_along_axis(ranking.exclusivity(own), judged, 1).mean(1),
        "stability": stability(array(record, "alignment/similarity"), reference_chain(record)),
        "frex_words": top["frex"],
        "relevant_words": top["relevance"],
    }
    table = pd.DataFrame(columns, topic_index(record)).join(support_table(record, min_support))
    table.attrs["probability"] = probability
    return noted(
        table,
        interval_note(record, scope),
        support_note(record),
        "Stability needs two chains." if record.idata["posterior"].sizes["chain"] == 1 else "",
        sample_note(record) if counted else f"No coherence. {missing_documents(record)}",
    )


def _prevalence_interval(
    record: Record, estimate: np.ndarray, probability: float, scope: str
) -> np.ndarray:
    draws = array(record, "posterior/prevalence").astype(float)
    if halves := halves_for(record, scope):
        by_half = halves.means["prevalence"]
        return population_interval(estimate, draws, halves, by_half, probability, SHARE)
    # A chain that lacks the topic counts with its stand-in, or doubt would narrow the interval.
    lower, upper = pooled_interval(draws, np.ones_like(draws[:, 0], bool), probability)
    return np.array([np.minimum(lower, estimate), np.maximum(upper, estimate)])


def stability(similarity: np.ndarray, reference: int) -> np.ndarray:
    """The mean similarity of the other chains' matches, from (chain, topic)."""
    others = np.delete(similarity, reference, axis=0)
    return others.mean(0) if len(others) else np.full(similarity.shape[1], np.nan)


def word_table(
    record: Record, words: int, by: str, probability: float, scope: str = POPULATION
) -> pd.DataFrame:
    probabilities, scores = _scores(record)
    score = scores[one_of("ranking", by, scores)]
    top, close = ranking.best(score, whole_number("words", words)), array(record, "alignment/close")
    own_order = np.broadcast_to(np.arange(len(top)), close.shape)
    draws, estimate = word_draws(record, own_order, top), np.take_along_axis(probabilities, top, 1)
    if halves := halves_for(record, scope):
        by_half = half_words(halves, top)
        lower, upper = population_interval(estimate, draws, halves, by_half, probability, SHARE)
    else:
        lower, upper = pooled_interval(draws, close[..., None], probability)
    columns = {
        "word": np.array(record.vocabulary, object)[top],
        "probability": estimate,
        "lower": lower,
        "upper": upper,
        "score": np.take_along_axis(score, top, 1),
    }
    return noted(
        ranked_table(record, columns), interval_note(record, scope), packed.note(record.idata)
    )


def word_draws(record: Record, order: np.ndarray, top: np.ndarray) -> np.ndarray:
    """(chain, draw, topic, rank): probabilities of the `top` words, with each chain in `order`."""
    family, prevalence = family_of(record.model), array(record, "posterior/prevalence")
    return np.stack(
        [
            family.topics.words(chain | {"prevalence": shares})[0][:, own[:, None], top]
            for chain, shares, own in zip(chain_draws(record), prevalence, order, strict=True)
        ]
    )


def half_words(halves: Halves, top: np.ndarray) -> np.ndarray:
    """(split, 2, topic, rank): probabilities of the `top` words in the half-samples."""
    return np.take_along_axis(halves.means["topic_word"], top[None, None], -1)


def ranked_table(record: Record, columns: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """A row for each topic and rank, from arrays of (topic, rank)."""
    ranks = pd.RangeIndex(1, 1 + next(iter(columns.values())).shape[1], name="rank")
    index = pd.MultiIndex.from_product([topic_index(record), ranks])
    names = topic_names(record).to_numpy().repeat(len(ranks))
    return pd.DataFrame({"name": names} | {key: x.ravel() for key, x in columns.items()}, index)


def topic_labels(record: Record, words: int = 3) -> pd.Series:
    """Each topic's id, and then its name or else its top words."""
    top = spelled(record, ranking.best(word_strengths(record), words))
    labels = [
        f"{topic} {name or ', '.join(own)}"
        for (topic, name), own in zip(topic_names(record).items(), top, strict=True)
    ]
    return pd.Series(labels, topic_index(record), name="label")


def listed(topics: Sequence[int] | pd.Index, most: int = 8) -> str:
    """Some topics' ids, for a sentence."""
    more = f" and {len(topics) - most:,} more" if len(topics) > most else ""
    return f"topic{'s' * (len(topics) > 1)} {', '.join(map(str, topics[:most]))}{more}"


def check_topic(record: Record, topic: Any) -> int:
    """The id of a topic that is given by id or by name."""
    names = annotations.names(record.idata)
    if isinstance(topic, str) and topic and topic in names:
        return names.index(topic)
    if isinstance(topic, bool) or not isinstance(topic, int | np.integer):
        raise InputError(f"No topic is called {topic!r}: give an id, 0 to {len(names) - 1}.")
    if not 0 <= topic < len(names):
        raise InputError(f"There is no topic {topic}: the ids run from 0 to {len(names) - 1}.")
    return int(topic)


def rename(record: Record, new: Mapping[Any, str] | Sequence[str] | pd.Series) -> None:
    names = annotations.names(record.idata)
    if isinstance(new, list | tuple) and len(new) == len(names):
        new = dict(enumerate(new))
    if not isinstance(new, Mapping | pd.Series):
        raise InputError(f'Give names by id, as in {{0: "Taxes"}}, or a list of all {len(names)}.')
    for topic, name in new.items():
        if not isinstance(name, str):
            raise InputError(f'A name must be text ("" removes one), not {name!r}.')
        names[check_topic(record, topic)] = storable(name)
    if repeated := [name for name in names if name and names.count(name) > 1]:
        raise InputError(f"Two topics would be called {repeated[0]!r}: give each its own name.")
    annotations.set_names(record.idata, names)


def document_vectors(record: Record, corpus: Corpus, sweeps: int, layer: int) -> pd.DataFrame:
    family, chains = family_of(record.model), chain_draws(record)
    if whole_number("layer", layer) > depth(family):
        raise InputError(f"layer must be at most {depth(family)} for this model, not {layer}.")
    if layer == 1:
        seed = record.settings["seed"]
        vectors = family.transform(chains, chain_weights(record), corpus, seed, sweeps)
        return pd.DataFrame(vectors, corpus.ids, topic_index(record))
    # Upper units are not aligned across chains.
    vectors = require(family, HasLayers).layer([chains[reference_chain(record)]], corpus, layer)
    return pd.DataFrame(vectors, corpus.ids).rename_axis(columns=f"unit_{layer}")
