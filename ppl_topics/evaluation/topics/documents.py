"""What is in a document, with its uncertainty, and which documents are typical of a topic."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from ppl_topics.corpus import Corpus
from ppl_topics.errors import InputError, whole_number
from ppl_topics.evaluation.intervals import (
    POPULATION,
    check_probability,
    halves_for,
    interval_note,
    noted,
    pooled_interval,
    tails,
)
from ppl_topics.evaluation.topics import tables
from ppl_topics.families.registry import family_of
from ppl_topics.results.annotations import GROUPS
from ppl_topics.results.halves import Halves
from ppl_topics.results.record import (
    Record,
    array,
    chain_draws,
    chain_weights,
    has_training_data,
    sample_note,
    topic_index,
    topic_names,
    training_corpus,
)
from ppl_topics.runtime.family import normalised, thinned, thinned_positions
from ppl_topics.runtime.quotas import available_bytes

_MOST_RANKED = 2048  # of the training documents, when their proportions must be inferred
_RANKING_SWEEPS = 40
_BYTES_IN_A_ROW = 80
_NEAR_COPY = 0.8  # the share of the longer document's tokens that the other has too
_MOST_COMPARED = 20  # of a topic's first documents, with the rest


def can_read_training(record: Record) -> bool:
    return record.model.can_read_documents and _holds_training(record)


def _holds_training(record: Record) -> bool:
    """Whether the fit holds all that its model needs of the training documents."""
    if record.model.reads_metadata and GROUPS["metadata"] not in record.idata.children:
        return False
    return has_training_data(record)


def can_refit(record: Record) -> bool:
    """Whether it holds them all, and not a sample."""
    return _holds_training(record) and "sampled_from" not in record.idata["training_data"].attrs


def _blocks(
    record: Record, corpus: Corpus, draws: int, sweeps: int
) -> Iterator[tuple[slice, np.ndarray]]:
    chains = thinned(chain_draws(record), whole_number("draws", draws))
    seed, sweeps = record.settings["seed"], whole_number("sweeps", sweeps)
    return family_of(record.model).document_draws(chains, corpus, seed, sweeps)


def _check_room(needed: int, fix: str) -> None:
    if needed > (free := available_bytes()):
        raise InputError(
            f"The result needs about {needed / 1e9:,.1f} GB of memory and {free / 1e9:,.1f} GB is "
            f"free: {fix}."
        )


def draw_array(record: Record, corpus: Corpus, draws: int, sweeps: int) -> xr.DataArray:
    blocks, sizes = _blocks(record, corpus, draws, sweeps), record.idata["posterior"].sizes
    kept = thinned_positions(sizes["draw"], draws)
    shape = sizes["chain"], len(kept), len(corpus), sizes["topic"]
    _check_room(4 * int(np.prod(shape)), "lower draws, give fewer documents, or use proportions")
    values = np.empty(shape, np.float32)
    for rows, block in blocks:
        values[:, :, rows] = block
    coords = {
        "chain": array(record, "posterior/chain"),
        "draw": array(record, "posterior/draw")[kept],
        "document": corpus.ids.to_numpy(),
        "topic": array(record, "posterior/topic"),
        "name": ("topic", topic_names(record).to_numpy(object)),
        "close": (("chain", "topic"), array(record, "alignment/close")),
    }
    dims, attrs = ("chain", "draw", "document", "topic"), {"note": interval_note(record)}
    return xr.DataArray(values, coords, dims, "proportions", attrs)


def proportion_table(
    record: Record,
    corpus: Corpus,
    probability: float,
    draws: int,
    sweeps: int,
    scope: str = POPULATION,
) -> pd.DataFrame:
    check_probability(probability)
    blocks = _blocks(record, corpus, whole_number("draws", draws, minimum=2), sweeps)
    names = topic_names(record)
    _check_room(_BYTES_IN_A_ROW * len(corpus) * len(names), "give fewer documents at a time")
    summaries = np.empty((3, len(corpus), len(names)))
    for rows, block in blocks:
        summaries[:, rows] = _summarised(record, block, probability)
    if halves := halves_for(record, scope):
        for rows, block in _under_halves(record, halves, corpus, draws, sweeps):
            lower, upper = np.quantile(block[0], tails(probability), axis=0)
            summaries[1, rows] = np.minimum(summaries[1, rows], lower)
            summaries[2, rows] = np.maximum(summaries[2, rows], upper)
    columns = {
        "name": np.tile(names.to_numpy(object), len(corpus)),
        **dict(zip(("mean", "lower", "upper"), summaries.reshape(3, -1), strict=True)),
        "chains": np.tile(array(record, "alignment/close").sum(0), len(corpus)),
    }
    index = pd.MultiIndex.from_product([corpus.ids.rename("document"), topic_index(record)])
    return noted(pd.DataFrame(columns, index), interval_note(record, scope))


def _under_halves(
    record: Record, halves: Halves, corpus: Corpus, draws: int, sweeps: int
) -> Iterator[tuple[slice, np.ndarray]]:
    """The documents' draws under the topics that other samples would give."""
    repeats = -(-draws // (2 * len(halves.means["prevalence"])))
    chain = {name: values.repeat(repeats, axis=0) for name, values in halves.as_draws().items()}
    return family_of(record.model).document_draws([chain], corpus, record.settings["seed"], sweeps)


def _summarised(record: Record, draws: np.ndarray, probability: float) -> np.ndarray:
    mean = np.einsum("ck,cnk->nk", chain_weights(record), draws.mean(1, dtype=float))
    interval = pooled_interval(draws, array(record, "alignment/close")[:, None], probability)
    # Topics are averaged over different chains, so the total can stray from 1.
    total = mean.sum(1, keepdims=True) if family_of(record.model).topics.sums_to_one else 1
    return np.minimum(np.concatenate([mean[None], interval]) / total, 1)


def typical_documents(record: Record, count: int, corpus: Corpus | None) -> pd.DataFrame:
    count = whole_number("count", count)
    if corpus is None:
        corpus, vectors, note = _training_vectors(record)
    else:
        vectors, note = _inferred(record, corpus), ""
    if not corpus.lengths.any():
        raise InputError("The documents hold no word that the fit knows: none can be typical.")
    top = _most_typical(record, corpus, vectors, count)
    texts = np.array(corpus.texts or [""] * len(corpus), object)
    columns = {
        "document": corpus.ids.to_numpy()[top],
        "proportion": np.take_along_axis(vectors.T, top, 1),
        "tokens": corpus.lengths[top],
        "text": texts[top],
    }
    no_text = "" if corpus.texts else "There is no text to show: only the documents' counts."
    return noted(tables.ranked_table(record, columns), note, no_text)


def _inferred(record: Record, corpus: Corpus) -> np.ndarray:
    return tables.document_vectors(record, corpus, _RANKING_SWEEPS, 1).to_numpy()


def _training_vectors(record: Record) -> tuple[Corpus, np.ndarray, str]:
    corpus, note = training_corpus(record), sample_note(record)
    if "documents" in record.idata.children:
        by_chain = array(record, "documents/proportions")
        if by_chain.shape[1] == len(corpus):
            pooled = np.einsum("ck,cnk->nk", chain_weights(record), by_chain)
            return corpus, normalised(pooled), note
    if len(corpus) > _MOST_RANKED:
        corpus = spread_documents(corpus, _MOST_RANKED)
        note = f"Chosen among {len(corpus):,} of the training documents: pass documents for others."
    return corpus, _inferred(record, corpus), note


def _most_typical(record: Record, corpus: Corpus, vectors: np.ndarray, count: int) -> np.ndarray:
    """(topic, rank). The words' mean strength breaks ties, as when a unit is on for certain."""
    rows = np.flatnonzero(corpus.lengths)
    strength = corpus.counts[rows] @ tables.word_strengths(record).T / corpus.lengths[rows, None]
    orders = np.lexsort((-strength.T, -vectors[rows].T.round(4)))
    counts = corpus.counts[rows]
    # Equal counts, and for all practical purposes only those, have equal random projections.
    marks = counts.astype(np.int64) @ np.random.default_rng(0).integers(2**40, size=counts.shape[1])
    firsts = (order[~pd.Index(marks[order]).duplicated()] for order in orders)
    return rows[np.array([order[_varied(counts, order, count)] for order in firsts])]


def _varied(counts: sparse.csr_array, order: np.ndarray, count: int) -> np.ndarray:
    """The first places in `order`, passing over near copies, as of a form letter, while it can."""
    size = count
    while True:
        pool = counts[order[: (size := 4 * size)]]
        lengths, is_copy, place = pool.sum(1), np.zeros(pool.shape[0], bool), -1
        for _ in range(min(count, _MOST_COMPARED)):
            if not len(later := np.flatnonzero(~is_copy[place + 1 :])):
                break
            place += 1 + later[0]
            shared = pool.copy()
            shared.data = np.minimum(pool.data, pool[[place]].toarray()[0, pool.indices])
            is_near = shared.sum(1) >= _NEAR_COPY * np.maximum(lengths, lengths[place])
            is_copy[place + 1 :] |= is_near[place + 1 :]
        if (~is_copy).sum() >= count or size >= len(order):
            return np.sort(np.argsort(is_copy, kind="stable")[:count])


def spread_documents(corpus: Corpus, most: int) -> Corpus:
    """At most that many of the documents that have words, evenly spaced."""
    rows = np.flatnonzero(corpus.lengths)
    return corpus.take(rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int)])
