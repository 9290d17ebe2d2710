"""Simulates corpora from a prior or a posterior, and keeps their statistics in ArviZ's groups."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import xarray as xr

from ppl_topics.corpus import Corpus
from ppl_topics.errors import InputError, whole_number
from ppl_topics.evaluation.checks import text_statistics
from ppl_topics.evaluation.checks.predictive import Check
from ppl_topics.evaluation.checks.text_statistics import (
    BY_DOCUMENT,
    CURVES,
    TOP_WORDS,
    Summariser,
    has_whole_tail,
)
from ppl_topics.evaluation.topics import words as ranking
from ppl_topics.evaluation.topics.tables import word_strengths
from ppl_topics.families.registry import family_of
from ppl_topics.models import Model
from ppl_topics.models.hyperparameters import Params
from ppl_topics.results.record import (
    Record,
    array,
    chain_draws,
    has_training_data,
    sample_note,
    topic_names,
    training_counts,
)
from ppl_topics.runtime.abilities import Simulates, require
from ppl_topics.runtime.simulation import Replica

REPLICATES = 100
_FEWEST_REPLICATES = 10
_UNSMOOTHED_REPLICATES = 16
_SAMPLED_TOKENS, _SAMPLED_DOCUMENTS = 150_000, (50, 2000)


def prior_check(
    model: Model, corpus: Corpus, replicates: int, sample: int | None, seed: int
) -> Check:
    whole_tail = has_whole_tail(corpus.counts)
    rng, corpus, notes = _start(corpus, replicates, sample, seed)
    simulator, words = require(family_of(model), Simulates).simulator(rough=True), corpus.shape[1]
    replicas = (
        next(simulator.replicas(rng, simulator.prior_draw(rng, words), corpus, 1))
        for _ in range(replicates)
    )
    found = _statistics("prior", corpus, replicas, chains=1, top_words=None, whole_tail=whole_tail)
    return Check(*found, (*notes, *filter(None, [simulator.approximation])))


def posterior_check(
    record: Record, corpus: Corpus, replicates: int, sample: int | None, seed: int, *notes: str
) -> Check:
    rng, corpus, sampled = _start(corpus, replicates, sample, seed)
    simulator = require(family_of(record.model), Simulates).simulator()
    chains, top_words = chain_draws(record), ranking.best(word_strengths(record), TOP_WORDS)

    def replicas(chains: list[Params], count: int) -> Iterator[Replica]:
        for params, share in _shares(chains, count, simulator.affordable_draws):
            yield from simulator.replicas(rng, params, corpus, share)

    known = has_training_data(record) and not sample_note(record)
    whole_tail = known and has_whole_tail(training_counts(record))
    plain = replicas(chains, replicates)
    found = _statistics("posterior", corpus, plain, len(chains), top_words, whole_tail)
    unsmoothed = {}
    if has_training_data(record) and "topic_word" in chains[0]:
        summariser = Summariser(corpus.lengths, len(corpus.vocabulary), top_words)
        sharp = replicas(_without_smoothing(record, chains), _UNSMOOTHED_REPLICATES)
        rows = [summariser.of_words(counts) for counts, _ in sharp]
        unsmoothed = {name: np.mean([row[name] for row in rows], 0) for name in rows[0]}
        del unsmoothed["words_used"]  # which is there to test the smoothing
    said = *notes, *sampled, simulator.approximation, _draws_note(record)
    said += (record.model.note_on(corpus),)
    bursty = not record.model.independent_tokens
    return Check(*found, tuple(filter(None, said)), topic_names(record), bursty, unsmoothed)


def _without_smoothing(record: Record, chains: list[Params]) -> list[Params]:
    """Some of each chain's draws, less the words to which a topic gives under two training tokens.

    The topics' prior alone can put one token anywhere. It takes all words alike, which never suits
    a pruned vocabulary, and so blurs the topics enough for a check to notice.
    """
    data = record.idata["training_data"]
    documents = data.attrs.get("sampled_from") or data.sizes["document"]
    tokens = documents * float(data["word_count"].sum()) / data.sizes["document"]
    by_chain = np.maximum(tokens * array(record, "posterior/prevalence"), 1)
    sharpened = []
    for chain, sizes in zip(chains, by_chain, strict=True):
        step = -(-len(sizes) * len(chains) // _UNSMOOTHED_REPLICATES)
        some = {name: values[::step] for name, values in chain.items()}
        words = np.asarray(some["topic_word"])
        kept = words * (words >= np.minimum(2 / sizes[::step, :, None], words.max(-1)[..., None]))
        sharpened.append(some | {"topic_word": kept / kept.sum(-1, keepdims=True)})
    return sharpened


def _start(
    corpus: Corpus, replicates: int, sample: int | None, seed: int
) -> tuple[np.random.Generator, Corpus, tuple[str, ...]]:
    """The random numbers, the documents to check, and a note if those are a sample."""
    whole_number("replicates", replicates, minimum=_FEWEST_REPLICATES)
    rng = np.random.default_rng(whole_number("seed", seed, minimum=0))
    notes: tuple[str, ...] = ()
    if sample is None:
        affordable = _SAMPLED_TOKENS / max(corpus.lengths.mean(), 1)
        sample = int(np.clip(affordable, *_SAMPLED_DOCUMENTS))
    if whole_number("sample", sample, minimum=2) < len(corpus):
        notes = (f"A random sample of {sample:,} of the {len(corpus):,} documents was checked.",)
        corpus = corpus.take(np.sort(rng.choice(len(corpus), sample, replace=False)))
    if not corpus.lengths.any():
        raise InputError("The documents to check hold no word of the vocabulary.")
    return rng, corpus, notes


def _shares(chains: list[Params], replicates: int, draws: int) -> Iterator[tuple[Params, int]]:
    """Evenly spaced draws, chain after chain, each with its number of replicas.

    A point estimate comes up several times, so that an approximate simulator's error shows.
    """
    each = -(-replicates // len(chains))
    parts = np.array_split(np.arange(each), min(each, -(-draws // len(chains))))
    for chain in chains:
        stored = len(next(iter(chain.values())))
        for number, part in enumerate(parts, 1):
            draw = (number * stored - 1) // len(parts)
            yield {name: values[draw] for name, values in chain.items()}, len(part)


def _draws_note(record: Record) -> str:
    if record.point_estimate:
        return "The replicas come from a point estimate, so their spread is too small."
    if record.approximation:
        return "The draws are approximate, so a misfit may be the method's."
    return ""


def _statistics(
    kind: str,
    corpus: Corpus,
    replicas: Iterable[Replica],
    chains: int,
    top_words: np.ndarray | None,
    whole_tail: bool,
) -> tuple[xr.DataTree, dict[str, Any]]:
    """ArviZ's groups, which must match, and the observed statistics that are not predicted."""
    summariser = Summariser(corpus.lengths, len(corpus.vocabulary), top_words)
    rows, frequencies = [], []
    for counts, lengths in replicas:
        predicted = {} if lengths is None else text_statistics.of_lengths(lengths)
        rows.append(predicted | summariser.of_words(counts))
        frequencies.append(text_statistics.word_frequencies(counts))
    replicated = {name: np.array([row[name] for row in rows], float) for name in rows[0]}
    observed = text_statistics.of_lengths(corpus.lengths) | summariser.of_words(corpus.counts)
    if not whole_tail:
        del replicated["words_used"]
    coords = summariser.coordinates()
    if top_words is not None:  # a prior treats all words alike, so it expects no frequencies
        observed["frequency_error"], replicated["frequency_error"] = summariser.frequency_errors(
            text_statistics.word_frequencies(corpus.counts), np.array(frequencies)
        )
        coords["topic"] = np.arange(len(top_words))
    coords |= {"chain": np.arange(chains), "draw": np.arange(len(rows) // chains)}
    by_chain = {name: x.reshape(chains, -1, *x.shape[1:]) for name, x in replicated.items()}
    matched = {name: observed.pop(name) for name in replicated}
    groups = {
        "observed_data": _dataset(matched, (), coords).assign_coords(summariser.coordinates()),
        f"{kind}_predictive": _dataset(by_chain, ("chain", "draw"), coords),
    }
    return xr.DataTree.from_dict(groups), observed


def _dataset(values: dict[str, Any], sample_dims: tuple[str, ...], coords: Any) -> xr.Dataset:
    """ArviZ's predictive plots need an axis of observations, so a number has one of length 1."""
    data = xr.Dataset()
    for name, given in values.items():
        dim = "document" if name in BY_DOCUMENT else CURVES.get(name, "corpus")
        array = np.asarray(given, np.int64 if name in BY_DOCUMENT else float)
        data[name] = (*sample_dims, dim), array[..., None] if dim == "corpus" else array
    return data.assign_coords({dim: coords[dim] for dim in data.dims if dim in coords})
