"""The words that two groups of documents use differently inside one topic.

Each token is shared among the topics under every draw of its document's proportions. A word's rate
in a group is its share of the group's tokens in that topic, with a prior that is worth one token of
the word and is centred on the topic's own rate. This describes the fit; it is not a content model.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import sparse

from ppl_topics.corpus import Corpus
from ppl_topics.errors import InputError, whole_number
from ppl_topics.evaluation.effects import marks, sampling
from ppl_topics.evaluation.effects.sampling import DOCUMENTS, MANY, IntervalOptions
from ppl_topics.evaluation.intervals import interval_note
from ppl_topics.evaluation.topics.tables import word_probabilities
from ppl_topics.evaluation.topics.words import best
from ppl_topics.families.registry import family_of
from ppl_topics.models.hyperparameters import Params
from ppl_topics.results.halves import Halves, read_halves
from ppl_topics.results.record import Record, chain_draws, chain_weights, reference_chain
from ppl_topics.runtime.family import thinned


def word_contrast(
    record: Record,
    corpus: Corpus,
    sides: list[tuple[str, np.ndarray]],
    options: IntervalOptions,
    words: int,
    *notes: str,
) -> pd.DataFrame:
    """`sides` has the two groups' names, and which documents each holds."""
    if not family_of(record.model).topics.sums_to_one:
        raise InputError(
            "This model does not give each word to a topic, so it has no words within one: use "
            "effects or groups, or fit LDA or DPFA."
        )
    probabilities = word_probabilities(record).to_numpy()
    top = best(probabilities, whole_number("words", words))
    names, (first, second) = zip(*sides, strict=True)
    rows = np.flatnonzero(first | second)
    side, units = second[rows].astype(int), options.units(rows)
    tally, halves = _Tally(record, top, side), read_halves(record)
    tally.add(corpus.take(rows), options, halves)
    # A cell is a unit's documents in one of the groups.
    keys, cell = np.unique(2 * units + side, return_inverse=True)
    by_cell = sampling.members(cell).T
    used, totals = sparse.csc_array(by_cell @ sparse.vstack(tally.used)), by_cell @ tally.totals
    width, found = top.shape[1], []
    for topic, own in enumerate(top):
        draws = np.concatenate(tally.draws[tally.pooling[:, topic] > 0, :, :, topic])
        counts = used[:, topic * width : (topic + 1) * width].toarray()
        prior = 1 / np.maximum(probabilities[topic, own], 1e-12)
        logs = np.log((draws[..., :-1] + 1) / (draws[..., -1:] + prior))
        ratios, tokens = logs[:, 0] - logs[:, 1], draws[..., :-1].mean(0)
        if options.scope == DOCUMENTS:
            independent = tally.squares[:, topic] * (1 - np.exp(logs.mean(0))) / (tokens + 1) ** 2
            parts = [(independent.sum(0), np.array(MANY))]
        else:
            parts = _between_units(draws.mean(0), counts, totals[:, topic], keys)
        parts.append((tally.scale * ratios.var(0) + (1 / (tokens + 1) ** 2).sum(0), tally.degrees))
        summary = sampling.student_summary(ratios.mean(0), parts, options.probability)
        found.append(
            pd.DataFrame(summary | {"first_tokens": tokens[0], "second_tokens": tokens[1]})
        )

    topics = marks.topic_marks(record)
    spelled = np.array(record.vocabulary, object)[top.ravel()]
    table = pd.concat(found, ignore_index=True).assign(
        topic=topics.index.repeat(width), word=spelled
    )
    table = table.sort_values(["topic", "mean"], ascending=[True, False]).join(topics, on="topic")
    table = table.set_index(["topic", "word"])[["name", *found[0], "chains", "reproducible"]]
    lone = options.scope != DOCUMENTS and bool(np.bincount(keys % 2).min() < 2)
    own_notes = (
        *options.notes(rows),
        *_cautions(record, options, lone, tally.from_halves),
        *marks.doubt_notes(topics),
    )
    label = "Rate in {} over that in {}".format(*names)
    table.attrs = marks.for_plots(topics, label, " ".join((*notes, *own_notes)))
    table.attrs |= {"sides": list(names), "probability": options.probability}
    return table


class _Tally:
    """Expected tokens of each topic's `top` words, and of all its words."""

    draws: np.ndarray  # (chain, draw, side, topic, rank), with the total as a last rank

    def __init__(self, record: Record, top: np.ndarray, side: np.ndarray) -> None:
        self._record, self._side, self._shape = record, side, top.shape
        self._rank = np.full((len(record.vocabulary), len(top)), -1)
        self._rank[top, np.arange(len(top))[:, None]] = np.arange(top.shape[1])
        self.used: list[sparse.csr_array] = []  # blocks of (document, topic x rank), over all draws
        self.totals = np.zeros((len(side), len(top)))
        self.squares = np.zeros((2, *top.shape))  # their variance if words were independent

    def add(self, corpus: Corpus, options: IntervalOptions, halves: Halves | None) -> None:
        record, (topics, width), chains = self._record, self._shape, chain_draws(self._record)
        self.from_halves = halves is not None and options.scope != DOCUMENTS
        if halves is not None and self.from_halves:
            chains = [_with_topics(chains[reference_chain(record)], halves.means["topic_word"])]
            self.pooling, self.degrees = np.ones((1, topics)), np.array(halves.df)
            self.scale = halves.fraction / (1 - halves.fraction)
        else:
            chains = thinned(chains, max(-(-options.draws // len(chains)), 2))
            self.pooling, self.degrees, self.scale = chain_weights(record), np.array(MANY), 1.0
        stored = len(chains[0]["topic_word"])
        self.draws = np.zeros((len(chains), stored, 2, topics, width + 1))
        pooling = self.pooling / stored
        seed = record.settings["seed"] ^ options.seed % 2**31
        for rows, proportions in family_of(record.model).document_draws(chains, corpus, seed):
            counts, sides = corpus.counts[rows].tocoo(), self._side[rows]
            entry, topic = np.nonzero(self._rank[counts.col] >= 0)
            column = topic * width + self._rank[counts.col[entry], topic]
            place = sides[counts.row[entry]] * topics * width + column
            by_document, used = sampling.members(counts.row, len(sides)).T, np.zeros(len(entry))
            for chain, draw in np.ndindex(len(chains), stored):
                topic_word = np.asarray(chains[chain]["topic_word"][draw])
                tokens = proportions[chain, draw, counts.row] * topic_word.T[counts.col] + 1e-30
                tokens *= (counts.data / tokens.sum(1))[:, None]
                totals, own = by_document @ tokens, self.draws[chain, draw]
                sums = np.bincount(place, tokens[entry, topic], 2 * topics * width)
                own[..., :-1] += sums.reshape(2, topics, width)
                own[..., -1] += sampling.members(sides, 2).T @ totals
                used += pooling[chain, topic] * tokens[entry, topic]
                self.totals[rows] += pooling[chain] * totals
            squares = np.bincount(place, used**2 / counts.data[entry], self.squares.size)
            self.squares += squares.reshape(self.squares.shape)
            shape = len(sides), topics * width
            self.used.append(sparse.csr_array((used, (counts.row[entry], column)), shape=shape))


def _with_topics(chain: Params, by_half: np.ndarray) -> Params:
    """A draw for each half-sample: its topics, and the chain's other variables."""
    topics = by_half.reshape(-1, *by_half.shape[2:])
    draws = np.arange(len(topics)) % len(chain["topic_word"])
    return {name: topics if name == "topic_word" else own[draws] for name, own in chain.items()}


def _between_units(
    means: np.ndarray, counts: np.ndarray, totals: np.ndarray, keys: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray]]:
    """One topic's sampling variances. Words come in bursts, so those are from how units differ.

    `counts` and `totals` are by cell, and a cell's key is 2 x its unit + its side.
    """
    tokens, sizes, side = means[:, :-1], np.maximum(means[:, -1], 1e-30), keys % 2
    shares = totals / sizes[side]
    residuals = (counts - shares[:, None] * tokens[side]) / (tokens[side] + 1)
    scores = residuals * ((1 - 2 * side) * sampling.enlargement(shares))[:, None]
    # Each side's own variance weighs its degrees of freedom. Shared units make the total smaller.
    apart = np.array([np.square(scores[side == which]).sum(0) for which in (0, 1)]) + 1e-300
    together = np.square(sampling.members(keys // 2).T @ scores).sum(0)
    degrees = [
        sampling.degrees_of_mean(shares[side == which]) if (side == which).sum() > 1 else np.nan
        for which in (0, 1)
    ]
    return list(zip(apart * (together / apart.sum(0)), np.array(degrees), strict=True))


def _cautions(
    record: Record, options: IntervalOptions, lone: bool, from_halves: bool
) -> Iterator[str]:
    if lone:
        yield f"A group has one {options.unit}, which gives no interval for a population."
    elif record.point_estimate:
        yield "The fit is a point estimate, so the intervals leave out its own uncertainty."
    elif from_halves:
        yield "The intervals allow for how the topics would change in a new sample."
    elif note := interval_note(record):
        yield note
