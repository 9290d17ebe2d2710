"""Would each topic be found again? The evidence is other runs that started independently.

After a consensus start those are the exploring runs. Otherwise they are the fit's other chains.
"""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ppl_topics.evaluation.topics.alignment import CLOSE, match_to
from ppl_topics.evaluation.topics.words import best
from ppl_topics.families.registry import family_of
from ppl_topics.results.record import (
    Record,
    array,
    chain_means,
    chain_weights,
    explored_runs,
    keyword_names,
    reference_chain,
    topic_index,
)
from ppl_topics.runtime.consensus import Exploration
from ppl_topics.runtime.family import normalised

SAME = 0.9  # the similarity at which two full runs have the same topic
SAME_IN_SHORT_RUNS = 0.8  # each of which is noisier
# Few runs agree with their own consensus too easily, so a larger share of them is needed.
RUNS_NEEDED, SUPPORT_NEEDED = 30, (0.5, 0.9)
# The short runs vouch for a topic's start. Unless nearly all do, it must have stayed near that.
NEAR_ITS_START, FULL_SUPPORT = 0.85, 0.95

_WORDS_SHOWN = 5
_SAME_WORDING = 0.75  # two parts of one topic are less alike than this


def add_support(record: Record, exploration: Exploration) -> None:
    """The exploring runs are too large to save, so the fit keeps what they say of its topics."""
    pooled = np.einsum("ck,ckv->kv", chain_weights(record), _profiles(record))
    words = [record.vocabulary[word] for word in exploration.words]
    roots = np.sqrt(normalised(pooled[:, exploration.words]))
    # The chains sharpen their topics, so the runs are held against the start of each topic.
    # One that has turned into another topic has no start, and stands for itself.
    centre = exploration.centre(len(keyword_names(record.model)))
    table = roots @ centre.T
    kept = (table.argmax(0)[table.argmax(1)] == range(len(roots))) & (table.max(1) >= CLOSE)
    roots[kept] = centre[table.argmax(1)[kept]]
    support, fates = _evidence(roots, exploration.runs, words, SAME_IN_SHORT_RUNS)
    columns = {"support": support, "fate": np.array(fates, object), "to_start": table.max(1)}
    record.idata["support"] = xr.Dataset(
        {name: ("topic", values) for name, values in columns.items()},
        {"topic": topic_index(record).to_numpy()},
        {"runs": len(exploration.runs)},
    )


def support_table(record: Record) -> pd.DataFrame:
    """A row per topic: `support`, `reproducible`, `merges_with`, `splits_into` and `otherwise`."""
    roots, reference = np.sqrt(_profiles(record)), reference_chain(record)
    others = list(np.delete(roots, reference, axis=0))
    support, fates = _evidence(roots[reference], others, record.vocabulary, SAME)
    reproducible = support == 1
    if explored_runs(record):
        # Chains with one start cannot vouch for a topic, but they can speak against it.
        matches = match_to(np.square(roots), reference, len(keyword_names(record.model)))
        alike = np.delete(matches.similarity, reference, axis=0)
        held = matches.close.all(0) & (alike.sum(0) >= SAME * len(alike))
        support = array(record, "support/support")
        saved = record.idata["support"].to_dataset()
        stayed = np.asarray(saved.get("to_start", 1)) >= NEAR_ITS_START
        needed = np.clip(RUNS_NEEDED / explored_runs(record), *SUPPORT_NEEDED)
        often = support >= np.where(stayed, needed, FULL_SUPPORT)
        fates = np.where(often, fates, array(record, "support/fate")).tolist()
        reproducible = held & often
    shares = (chain_weights(record) * array(record, "posterior/prevalence").mean(1)).sum(0)
    unused = family_of(record.model).topics.unused(shares)
    reproducible = reproducible & ~unused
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
    roots: np.ndarray, runs: Sequence[np.ndarray], words: Sequence[str], same: float
) -> tuple[np.ndarray, list[str]]:
    """The share of runs that have each topic, and as JSON what the rest most often make of it."""
    if not runs:
        return np.full(len(roots), np.nan), [json.dumps([[], []])] * len(roots)
    tables = np.array([roots @ run.T for run in runs])  # (run, topic, the run's topic)
    nearest, owner = tables.argmax(2), tables.argmax(1)
    found = (tables.max(2) >= same) & (np.take_along_axis(owner, nearest, 1) == range(len(roots)))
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
    return "In other runs its words are divided up differently."
