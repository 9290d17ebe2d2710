"""From a fit, documents and a grouping to draws of each group's prevalences."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from ppl_topics.corpus import Corpus
from ppl_topics.errors import InputError, one_of, whole_number
from ppl_topics.evaluation.effects.group_means import Bootstrap, GroupSums
from ppl_topics.evaluation.effects.grouping import Grouping
from ppl_topics.evaluation.effects.groups import DOCUMENTS, POPULATION, SCOPES, Groups
from ppl_topics.evaluation.intervals import check_probability, interval_note
from ppl_topics.evaluation.topics.tables import topic_labels
from ppl_topics.families.registry import family_of
from ppl_topics.results.record import Record, array, chain_draws, topic_index, topic_names
from ppl_topics.runtime.family import thinned
from ppl_topics.runtime.simulation import positions_by_value

_FEWEST_SAMPLED = 20  # from each group that has them
_FEWEST_TO_ADJUST = 30


@dataclass(frozen=True, eq=False)
class Design:
    """What to estimate, and from how much. `Fit.groups` explains the fields."""

    grouping: Grouping
    clusters: np.ndarray | None
    scope: str
    sample: int | None
    draws: int
    probability: float
    adjust: bool
    seed: int

    def __post_init__(self) -> None:
        one_of("scope", self.scope, SCOPES)
        whole_number("draws", self.draws, minimum=2)
        whole_number("seed", self.seed, minimum=0)
        check_probability(self.probability)
        if self.sample is not None:
            whole_number("sample", self.sample)
        if self.clusters is not None and self.scope == DOCUMENTS:
            raise InputError('cluster says how a population was sampled: add scope="population".')


def by_group(record: Record, corpus: Corpus, design: Design, by: str, *notes: str) -> Groups:
    rng, family = np.random.default_rng(design.seed), family_of(record.model)
    chains = chain_draws(record)
    chains = thinned(chains, max(-(-design.draws // len(chains)), 2))
    rows = stratified_sample(rng, design.grouping.codes, design.sample)
    seed = record.settings["seed"] ^ design.seed % 2**31
    blocks = family.document_draws(chains, corpus.take(rows), seed)
    shape = len(chains), len(next(iter(chains[0].values()))), record.model.topics
    draws, has_interval, found = estimate(
        rng, blocks, shape, design, rows, corpus.lengths[rows], family.topics.sums_to_one
    )
    labels, positions = design.grouping.labels, design.grouping.positions
    return Groups(
        _tree(record, draws, labels, has_interval),
        by,
        design.scope,
        design.probability,
        pd.Series(np.bincount(design.grouping.codes), labels, name="documents"),
        None if positions is None else pd.Series(positions, labels, name="position"),
        tuple(filter(None, (*notes, *found, _fit_note(record, bool(has_interval.any()))))),
    )


def stratified_sample(rng: np.random.Generator, codes: np.ndarray, size: int | None) -> np.ndarray:
    """About `size` rows, group after group, with each group in proportion to its size."""
    share = 1.0 if size is None else size / len(codes)
    parts = [
        np.sort(rng.permutation(rows)[: max(round(share * len(rows)), _FEWEST_SAMPLED)])
        for _, rows in positions_by_value(codes)
    ]
    return np.concatenate(parts)


def estimate(
    rng: np.random.Generator,
    blocks: Iterable[tuple[slice, np.ndarray]],
    shape: tuple[int, int, int],
    design: Design,
    rows: np.ndarray,
    lengths: np.ndarray,
    sums_to_one: bool,
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """(chain, draw, group, topic) draws, whether they give each group an interval, and notes.

    `blocks` has draws for the documents at `rows`, and `shape` is their (chains, draws, topics).
    """
    (chains, stored, topics), codes = shape, design.grouping.codes[rows]
    taken = np.bincount(codes) / np.bincount(design.grouping.codes)
    unseen = np.ones_like(taken) if design.scope == POPULATION else 1 - taken
    repeats = max(design.draws // (chains * stored), 1) if unseen.any() else 1
    clusters = None if design.clusters is None else design.clusters[rows]
    sums = GroupSums(codes, 1 / taken[codes], shape)
    bootstrap = Bootstrap(rng, codes, clusters, (chains, stored * repeats, topics))
    for block in blocks:
        sums.add(*block)
        if unseen.any():
            bootstrap.add(*block)

    wanted = design.adjust and sums_to_one
    adjusted = wanted and stored > 1 and len(rows) >= max(_FEWEST_TO_ADJUST, 2 * topics)
    draws = (sums.unshrunk(lengths) if adjusted else sums.means()).repeat(repeats, 1)
    if unseen.any():
        draws += np.sqrt(unseen)[:, None] * bootstrap.deviations(sums.means().repeat(repeats, 1))
    draws = draws.clip(0, 1)
    if sums_to_one:
        draws /= draws.sum(-1, keepdims=True)
    has_interval = np.where(unseen > 0, bootstrap.units > 1, stored > 1)
    notes = [*_shrinkage_notes(sums_to_one, wanted, adjusted)]
    notes += _sampling_notes(design, len(rows), int((bootstrap.units < 2).sum()))
    return draws, has_interval, notes


def _shrinkage_notes(sums_to_one: bool, wanted: bool, adjusted: bool) -> Iterator[str]:
    if not sums_to_one:
        yield "Prevalence here is the mean probability that a unit is on, so it does not sum to 1."
    elif adjusted:
        yield "The model's pull towards the common mean is undone, to first order."
    else:
        reason = ", and there are too few documents or draws to undo that" if wanted else ""
        yield f"The model pulls groups towards the common mean{reason}: differences are too small."


def _sampling_notes(design: Design, used: int, lone: int) -> Iterator[str]:
    if used < len(design.grouping.codes):
        yield (
            f"A random sample of {used:,} of the {len(design.grouping.codes):,} documents was "
            "used, and the intervals allow for that."
        )
    if design.scope == POPULATION:
        unit = "document" if design.clusters is None else "cluster"
        yield f"The intervals take the {unit}s to be independent draws from a population."
        if lone:
            yield f"{lone:,} groups have one {unit}, which gives no interval for a population."


def _fit_note(record: Record, has_intervals: bool) -> str:
    if record.point_estimate and has_intervals:
        return "The fit is a point estimate, so the intervals leave out its own uncertainty."
    return interval_note(record)


def _tree(
    record: Record, draws: np.ndarray, labels: pd.Index, has_interval: np.ndarray
) -> xr.DataTree:
    coords = {
        "chain": np.arange(draws.shape[0]),
        "draw": np.arange(draws.shape[1]),
        "group": np.array([str(label) for label in labels], object),
        "topic": topic_index(record).to_numpy(),
        "name": ("topic", topic_names(record).to_numpy(object)),
        "label": ("topic", topic_labels(record).to_numpy(object)),
        "close": (("chain", "topic"), array(record, "alignment/close")),
        "has_interval": ("group", has_interval),
    }
    data = xr.Dataset({"prevalence": (("chain", "draw", "group", "topic"), draws)}, coords)
    return xr.DataTree.from_dict({"posterior": data})
