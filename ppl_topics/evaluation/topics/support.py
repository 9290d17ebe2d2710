"""Would a new sample of documents give each topic? If not, what becomes of it?

The chance comes from the half-samples. Independent runs on the same documents show the other ways
to divide the words: the exploring runs after a consensus start, and otherwise the other chains.
"""

import json
import numbers
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import ndtr

from ppl_topics.errors import InputError
from ppl_topics.evaluation.topics.alignment import CLOSE
from ppl_topics.evaluation.topics.words import best
from ppl_topics.families.registry import family_of
from ppl_topics.results.halves import FRESH_SIMILARITY, Halves, read_halves
from ppl_topics.results.record import (
    Record,
    array,
    chain_means,
    chain_weights,
    explored_runs,
    reference_chain,
    topic_index,
)
from ppl_topics.runtime.consensus import Exploration
from ppl_topics.runtime.family import normalised

SAME = 0.8  # the similarity at which two fits have the same topic
MIN_SUPPORT = 0.8

# The median of a topic's distance to a new sample's over its `distance_in_halves`, and the standard
# deviation of that ratio's log. `benchmarks/new_samples.py --calibrate` estimates them.
DISTANCE_RATIO, DISTANCE_SPREAD = 0.69, 0.22

_WORDS_SHOWN = 5
_SAME_WORDING = 0.75  # two parts of one topic are less alike than this


def add_support(record: Record, exploration: Exploration) -> None:
    """The exploring runs are too large to save, so the fit keeps what they say of its topics."""
    pooled = np.einsum("ck,ckv->kv", chain_weights(record), _profiles(record))
    words = [record.vocabulary[word] for word in exploration.words]
    roots = np.sqrt(normalised(pooled[:, exploration.words]))
    # The chains sharpen their topics, so the runs are held against the start of each topic.
    # One that has turned into another topic has no start, and stands for itself.
    centre = exploration.centre(len(record.model.topic_names))
    table = roots @ centre.T
    kept = (table.argmax(0)[table.argmax(1)] == range(len(roots))) & (table.max(1) >= CLOSE)
    roots[kept] = centre[table.argmax(1)[kept]]
    support, fates = _evidence(roots, exploration.runs, words)
    columns = {"support": support, "fate": np.array(fates, object)}
    record.idata["support"] = xr.Dataset(
        {name: ("topic", values) for name, values in columns.items()},
        {"topic": topic_index(record).to_numpy()},
        {"runs": len(exploration.runs)},
    )


def distance_in_halves(halves: Halves) -> np.ndarray:
    """How far each topic moves, as 1 - similarity, between documents that have nothing in common.

    It is the geometric mean of two measures. That between a split's two chains shows the noise in
    the topic's words. That to fresh runs shows whether the words can be divided in another way.
    """
    roots = np.sqrt(halves.means["topic_word"])
    between_chains = 1 - (roots[:, 0] * roots[:, 1]).sum(-1, dtype=float).mean(0)
    fresh = 1 - halves.means[FRESH_SIMILARITY].mean((0, 1))
    return np.sqrt(np.maximum(between_chains * fresh, 1e-18))


def chance_of_recurring(
    distance: np.ndarray, ratio: float = DISTANCE_RATIO, spread: float = DISTANCE_SPREAD
) -> np.ndarray:
    return ndtr(np.log((1 - SAME) / (ratio * distance)) / spread)


def support_note(record: Record) -> str:
    if read_halves(record):
        return ""
    return (
        "Without half-samples, support is only the share of other runs on the same documents that "
        "found the topic."
    )


def support_table(record: Record, min_support: float = MIN_SUPPORT) -> pd.DataFrame:
    """A row per topic: `support`, `reproducible`, `merges_with`, `splits_into` and `otherwise`."""
    if not isinstance(min_support, numbers.Real) or not 0 <= min_support <= 1:
        raise InputError(f"min_support must be a chance from 0 to 1, not {min_support!r}.")
    if explored_runs(record):
        support, fates = array(record, "support/support"), array(record, "support/fate").tolist()
    else:
        roots, reference = np.sqrt(_profiles(record)), reference_chain(record)
        others = list(np.delete(roots, reference, axis=0))
        support, fates = _evidence(roots[reference], others, record.vocabulary)
    shares = (chain_weights(record) * array(record, "posterior/prevalence").mean(1)).sum(0)
    unused = family_of(record.model).topics.unused(shares)  # alike in every sample, but no topic
    if halves := read_halves(record):
        support = np.where(unused, 0, chance_of_recurring(distance_in_halves(halves)))
    reproducible = (support >= min_support) & ~unused
    parts: list[Any] = [
        ([], []) if fine else json.loads(x) for fine, x in zip(reproducible, fates, strict=True)
    ]
    columns = {
        "support": support,
        "reproducible": reproducible,
        "merges_with": [merged for merged, _ in parts],
        "splits_into": [split for _, split in parts],
        "otherwise": [
            "" if fine else _in_words(share, idle, *part)
            for fine, share, idle, part in zip(reproducible, support, unused, parts, strict=True)
        ],
    }
    return pd.DataFrame(columns, topic_index(record))


def _profiles(record: Record) -> np.ndarray:
    return family_of(record.model).topics.profiles(chain_means(record))


def _evidence(
    roots: np.ndarray, runs: Sequence[np.ndarray], words: Sequence[str]
) -> tuple[np.ndarray, list[str]]:
    """The share of runs that have each topic, and as JSON what the rest most often make of it."""
    if not runs:
        return np.full(len(roots), np.nan), [json.dumps([[], []])] * len(roots)
    tables = np.array([roots @ run.T for run in runs])  # (run, topic, the run's topic)
    nearest, owner = tables.argmax(2), tables.argmax(1)
    found = (tables.max(2) >= SAME) & (np.take_along_axis(owner, nearest, 1) == range(len(roots)))
    fates = []
    for topic in range(len(roots)):
        merges: Counter[int] = Counter()
        splits = []
        for run in np.flatnonzero(~found[:, topic]).tolist():
            own = np.flatnonzero(owner[run] == topic)
            parts = runs[run][own[np.argsort(-tables[run, topic, own])[:2]]].astype(float)
            sharing = np.flatnonzero(nearest[run] == nearest[run, topic])
            if len(parts) == 2 and parts[0] @ parts[1] < _SAME_WORDING:
                splits.append((roots[topic] @ np.sqrt(np.square(parts).mean(0)), parts))
            elif partners := [int(other) for other in sharing if other != topic]:
                merges[max(partners, key=tables[run, :, nearest[run, topic]].__getitem__)] += 1
        fates.append(json.dumps(_commonest(merges, splits, (~found[:, topic]).sum(), words)))
    return found.mean(0), fates


def _commonest(
    merges: Counter[int], splits: list[tuple[float, np.ndarray]], missed: int, words: Sequence[str]
) -> tuple[list[int], list[list[str]]]:
    """What happens in under a quarter of the runs that miss the topic is not told."""
    if 4 * max(merges.total(), len(splits)) < max(missed, 1):
        return [], []
    if merges.total() >= len(splits):
        (partner, most), *rest = merges.most_common(2)
        return [partner, *(other for other, count in rest if 2 * count >= most)], []
    _, parts = max(splits, key=lambda split: split[0])  # those that add up to it best
    return [], [[words[word] for word in top] for top in best(parts, _WORDS_SHOWN)]


def _in_words(support: float, unused: bool, merged: list[int], split: list[list[str]]) -> str:
    if unused:
        return "It plays almost no part in this fit."
    if np.isnan(support):
        return "There is no other run to compare it with."
    if merged:
        return f"In other runs it merges with topic {' or '.join(map(str, merged))}."
    if split:
        first, second = (", ".join(words) for words in split)
        return f"In other runs it splits into ({first}) and ({second})."
    return "Another sample or run may divide up its words differently."
