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
from ppl_topics.evaluation.effects.sampling import MANY, IntervalOptions
from ppl_topics.evaluation.intervals import interval_note
from ppl_topics.evaluation.topics.tables import word_probabilities
from ppl_topics.evaluation.topics.words import best
from ppl_topics.families.registry import family_of
from ppl_topics.results.record import Record, array, chain_draws, chain_weights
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
    tally = _Tally(record, top, side)
    tally.add(corpus.take(rows), options)
    # A cell is a unit's documents in one of the groups.
    keys, cell = np.unique(2 * units + side, return_inverse=True)
    by_cell = sampling.members(cell).T
    used, totals = sparse.csc_array(by_cell @ sparse.vstack(tally.used)), by_cell @ tally.totals
    close, width, found = array(record, "alignment/close"), top.shape[1], []
    for topic, own in enumerate(top):
        draws = np.concatenate(tally.draws[close[:, topic], :, :, topic])
        counts = used[:, topic * width : (topic + 1) * width].toarray()
        prior = 1 / np.maximum(probabilities[topic, own], 1e-12)
        found.append(_compare(draws, prior, counts, totals[:, topic], keys, options.probability))

    topics = marks.topic_marks(record)
    spelled = np.array(record.vocabulary, object)[top.ravel()]
    table = pd.concat(found, ignore_index=True).assign(
        topic=topics.index.repeat(width), word=spelled
    )
    table = table.sort_values(["topic", "mean"], ascending=[True, False]).join(topics, on="topic")
    table = table.set_index(["topic", "word"])[["name", *found[0], "chains", "reproducible"]]
    lone = bool(np.bincount(keys % 2).min() < 2)
    own_notes = (
        *options.notes(rows),
        *_cautions(record, options, lone),
        *marks.doubt_notes(topics),
    )
    label = "Rate in {} over that in {}".format(*names)
    table.attrs = marks.for_plots(topics, label, " ".join((*notes, *own_notes)))
    table.attrs["sides"] = list(names)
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

    def add(self, corpus: Corpus, options: IntervalOptions) -> None:
        record, (topics, width), chains = self._record, self._shape, chain_draws(self._record)
        chains = thinned(chains, max(-(-options.draws // len(chains)), 2))
        stored = len(chains[0]["topic_word"])
        self.draws = np.zeros((len(chains), stored, 2, topics, width + 1))
        pooling = chain_weights(record) / stored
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
            shape = len(sides), topics * width
            self.used.append(sparse.csr_array((used, (counts.row[entry], column)), shape=shape))


def _compare(
    draws: np.ndarray,
    prior: np.ndarray,
    counts: np.ndarray,
    totals: np.ndarray,
    keys: np.ndarray,
    probability: float,
) -> pd.DataFrame:
    """One topic. `counts` and `totals` are by cell, and a cell's key is 2 x its unit + its side.

    Words come in bursts, so the variance is from how the units differ, and not from the counts.
    """
    logs = np.log((draws[..., :-1] + 1) / (draws[..., -1:] + prior))
    ratios, tokens, side = logs[:, 0] - logs[:, 1], draws[..., :-1].mean(0), keys % 2
    sizes = np.maximum(draws[..., -1].mean(0), 1e-30)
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
    parts = list(zip(apart * (together / apart.sum(0)), np.array(degrees), strict=True))
    parts.append((ratios.var(0) + (1 / (tokens + 1) ** 2).sum(0), np.array(MANY)))
    summary = sampling.student_summary(ratios.mean(0), parts, probability)
    return pd.DataFrame(summary | {"first_tokens": tokens[0], "second_tokens": tokens[1]})


def _cautions(record: Record, options: IntervalOptions, lone: bool) -> Iterator[str]:
    if lone:
        yield f"A group has one {options.unit}, which gives no interval for a population."
    elif record.point_estimate:
        yield "The fit is a point estimate, so the intervals leave out its own uncertainty."
    elif note := interval_note(record):
        yield note
