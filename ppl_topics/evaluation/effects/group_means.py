"""From a reading of the documents to draws of each group's mean proportions."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse, stats

from ppl_topics.errors import InputError, whole_number
from ppl_topics.evaluation.effects import marks, sampling
from ppl_topics.evaluation.effects.grouping import Grouping
from ppl_topics.evaluation.effects.groups import Groups
from ppl_topics.evaluation.effects.sampling import POPULATION, Question
from ppl_topics.evaluation.effects.unmixing import Reader, Reading, Sums, feasible
from ppl_topics.results.record import array
from ppl_topics.runtime.simulation import positions_by_value

_FEWEST_SAMPLED = 20  # from each group that has them


class GroupMeans:
    """Says which `sums` it needs, and makes the `result` from their reading."""

    def __init__(
        self, reader: Reader, question: Question, grouping: Grouping, sample: int | None
    ) -> None:
        self._reader, self._question, self._grouping = reader, question, grouping
        self._rng = np.random.default_rng(question.seed)
        codes, legible = grouping.codes, reader.legible
        if not legible.any():
            raise InputError("The documents hold no word that the fit knows: nothing to compare.")
        self._blank = np.bincount(codes, legible) == 0
        candidates = np.flatnonzero(legible | self._blank[codes])
        rows = candidates[stratified_sample(self._rng, codes[candidates], sample)]
        self._codes, sizes = codes[rows], np.bincount(codes[rows])
        self._taken = sizes / np.bincount(codes[candidates])
        self.sums = Sums(rows, sparse.csr_array(sampling.members(self._codes) / sizes))

    def result(self, reading: Reading, *notes: str) -> Groups:
        draws, has_interval = self._draws(reading)
        reader, question = self._reader, self._question
        by, codes, labels, positions = self._grouping
        topics = marks.topic_marks(reader.record)
        coords = {
            "chain": np.arange(draws.shape[0]),
            "draw": np.arange(draws.shape[1]),
            "group": np.array([str(label) for label in labels], object),
            "topic": topics.index.to_numpy(),
            **{name: ("topic", column.to_numpy()) for name, column in topics.items()},
            "close": (("chain", "topic"), array(reader.record, "alignment/close")),
            "has_interval": ("group", has_interval),
        }
        data = xr.Dataset({"prevalence": (("chain", "draw", "group", "topic"), draws)}, coords)
        first, *rest = reader.notes(bool(has_interval.any()))
        return Groups(
            xr.DataTree.from_dict({"posterior": data}),
            by,
            question.scope,
            question.probability,
            pd.Series(np.bincount(codes), labels, name="documents"),
            None if positions is None else pd.Series(positions, labels, name="position"),
            (*notes, first, *self._notes(has_interval), *marks.doubt_notes(topics), *rest),
        )

    def _draws(self, reading: Reading) -> tuple[np.ndarray, np.ndarray]:
        """(chain, draw, group, topic), and whether they give each group an interval."""
        reader, (chains, stored) = self._reader, reading.draws.shape[:2]
        unseen = (
            np.ones_like(self._taken) if self._question.scope == POPULATION else 1 - self._taken
        )
        noisy = (unseen < 1) & (reader.unmixes and reader.has_spread)
        repeats = max(self._question.draws // (chains * stored), 1) if (unseen + noisy).any() else 1
        draws = reading.draws.repeat(repeats, 1)
        draws[:, :, self._blank] = reader.prevalence
        centres = draws.mean(1, keepdims=True)
        spread = draws - centres
        has_interval = np.full(len(unseen), reader.has_spread)
        for group, deviations in self._sampling_error(
            reading.documents, unseen > 0, draws.shape[:2]
        ):
            has_interval[group] = deviations is not None
            if deviations is not None:
                spread[:, :, group] += np.sqrt(unseen[group]) * _centred(deviations)
        for group, own in positions_by_value(self._codes):
            if noisy[group]:
                values, axes = np.linalg.eigh(reader.word_covariance(self.sums.rows[own]))
                root = np.sqrt((1 - unseen[group]) * values.clip(0))[:, None] * axes.T
                spread[:, :, group] += _centred(self._rng.normal(size=draws[:, :, 0].shape) @ root)
        # An estimate below zero is moved first, or its interval could shrink to nothing.
        draws = feasible(feasible(centres, reader.sums_to_one) + spread, reader.sums_to_one)
        return draws, has_interval & ~self._blank

    def _sampling_error(
        self, documents: np.ndarray, wanted: np.ndarray, shape: tuple[int, int]
    ) -> Iterator[tuple[int, np.ndarray | None]]:
        """Student's t draws with the sandwich variance; None for a group of one unit.

        A cluster has one multiplier in all its groups, so what they share cancels in a contrast.
        """
        units, count = self._question.units(self.sums.rows), shape[0] * shape[1]
        levels = self._rng.permutation(np.arange(0.5, count) / count).reshape(*shape, 1)
        clustered = self._question.clusters is not None
        shared = self._rng.standard_normal((*shape, units.max() + 1 if clustered else 0))
        for group, own in positions_by_value(self._codes):
            if not wanted[group]:
                continue
            present, codes, sizes = np.unique(units[own], return_inverse=True, return_counts=True)
            if len(present) == 1:
                yield group, None
                continue
            shares, residuals = sizes / len(own), documents[own] - documents[own].mean(0)
            scores = sampling.members(codes).T @ residuals * sampling.enlargement(shares)[:, None]
            if clustered:
                normal = shared[..., present] @ scores
            else:  # the same distribution, without a multiplier for every document
                root = np.linalg.qr(scores, mode="r")
                normal = self._rng.standard_normal((*shape, len(root))) @ root
            degrees = sampling.degrees_of_mean(shares)
            yield group, normal / len(own) * np.sqrt(degrees / stats.chi2.ppf(levels, degrees))

    def _notes(self, has_interval: np.ndarray) -> Iterator[str]:
        question, rows = self._question, self.sums.rows
        if (self._taken < 1).any():
            yield (
                f"A random sample of {len(rows):,} of the {len(self._grouping.codes):,} documents "
                "was used, and the intervals allow for that."
            )
        yield from question.notes(rows)
        if question.scope == POPULATION and (lone := (~has_interval & ~self._blank).sum()):
            yield f"{lone:,} groups have one {question.unit}, and so no interval for a population."
        if blank := self._blank.sum():
            yield f"{blank:,} groups have no words, and show the fit's own prevalence."


def stratified_sample(rng: np.random.Generator, codes: np.ndarray, size: int | None) -> np.ndarray:
    """About `size` rows, with each group in proportion to its size.

    Rows are taken in one random order, so samples for different groupings mostly coincide.
    """
    if size is None:
        return np.arange(len(codes))
    share, order = whole_number("sample", size) / len(codes), rng.permutation(len(codes))
    parts = [
        order[own[: max(round(share * len(own)), _FEWEST_SAMPLED)]]
        for _, own in positions_by_value(codes[order])
    ]
    return np.sort(np.concatenate(parts))


def _centred(noise: np.ndarray) -> np.ndarray:
    """So that simulated noise widens an interval without moving the estimate."""
    count = noise.shape[0] * noise.shape[1]
    return (noise - noise.mean((0, 1))) * np.sqrt(count / max(count - 1, 1))
