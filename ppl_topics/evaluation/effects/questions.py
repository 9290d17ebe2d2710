"""A formula or a grouping, set up for least squares, and its answer."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ppl_topics.errors import InputError, whole_number
from ppl_topics.evaluation.effects import clusters, grouping, marks, pooling, sampling
from ppl_topics.evaluation.effects.covariates import Covariates
from ppl_topics.evaluation.effects.least_squares import Coefficients, LeastSquares
from ppl_topics.evaluation.effects.reading import Reader
from ppl_topics.evaluation.effects.result import Effects
from ppl_topics.evaluation.effects.sampling import POPULATION, IntervalOptions
from ppl_topics.models import formulas
from ppl_topics.runtime.simulation import positions_by_value

_FEWEST_SAMPLED = 20  # from each group that has them
_TERMS_NAMED = 5


class Question(NamedTuple):
    covariates: Covariates
    options: IntervalOptions
    least_squares: LeastSquares
    notes: tuple[str, ...]


class Study:
    """Puts questions to the same documents. Groups of fewer than `smallest` are pooled."""

    def __init__(
        self, reader: Reader, options: IntervalOptions, candidates: list[str], smallest: int = 1
    ) -> None:
        """`candidates` are the columns from which clusters may be chosen."""
        self.reader, self._options, self._smallest = reader, options, smallest
        self._candidates = candidates
        counted = reader.legible if options.weights is None else reader.legible * options.weights
        self.rows = np.flatnonzero(counted)
        if not len(self.rows):
            raise InputError("The documents hold no word that the fit knows: nothing to compare.")
        self.metadata = reader.corpus.metadata.rename(columns=str).reset_index(drop=True)

    def formula(self, formula: str) -> Question:
        design, frame, notes = self.design(formula, self.metadata.iloc[self.rows])
        options, rows = self.options_for(self.variables(design)), frame.index.to_numpy()
        return Question(
            Covariates(design, frame, options.weights_of(rows)),
            options,
            LeastSquares(options, rows, design.matrix(frame), np.ones(len(rows))),
            tuple(notes),
        )

    def design(
        self, formula: str, given: pd.DataFrame
    ) -> tuple[formulas.Design, pd.DataFrame, list[str]]:
        """Also the rows and columns that it reads, once small groups are pooled, and notes."""
        pools = self._smallest > 1
        frame = pooling.pooled_levels(formula, given, self._smallest) if pools else given
        design = formulas.learn_design(formula, frame)
        frame = frame[list(design.columns)]
        if pools:
            pooling.require_no_small_cell(design, frame, self._smallest)
        return design, frame, list(pooling.notes(frame, len(given), self._smallest))

    def require_no_small_class(self, outcome: np.ndarray) -> None:
        """Slopes would give away the topics of the few documents whose outcome stands out."""
        if len(outcome) - np.unique(outcome, return_counts=True)[1].max() < self._smallest:
            raise InputError(
                f"The outcome singles out fewer than {self._smallest} documents, which a report "
                "does not show: use fit.regress."
            )

    def groups(self, values: pd.Series, bins: Any = None, sample: int | None = None) -> Question:
        by, (every_key, measured) = grouping.name_of(values), grouping.binned(values, bins)
        keys, kept = pooling.pooled(every_key.iloc[self.rows], self._smallest)
        keys, rows = keys[kept], self.rows[kept]
        if not len(rows):
            raise InputError(f"There are fewer than {self._smallest} documents to compare.")
        if measured is not None:  # a pool has no place on the axis
            measured = measured.iloc[rows].mask(keys.isin([pooling.OTHER]))
        design = grouping.Grouping.of(by, keys, measured)
        codes, frame = design.codes, pd.DataFrame({by: design.labels[design.codes]})
        options = self.options_for({by: (values, len(design.labels))})
        notes = list(pooling.notes(frame, len(self.rows), self._smallest))
        if options.cluster == by and every_key.nunique() == values.nunique():
            options = replace(options, clusters=None)
            notes.append(f"Each interval is about the documents of one {by}, and not about others.")
        if lost := every_key.nunique(dropna=False) - every_key.iloc[self.rows].nunique(False):
            notes.append(f"{lost:,} groups have no document that counts, and are left out.")
        chosen = _stratified_sample(codes, sample, options.seed)
        if len(chosen) < len(rows):
            notes.append(
                f"A random sample of {len(chosen):,} of the {len(rows):,} documents was used, and "
                "the intervals allow for that."
            )
        taken = (np.bincount(codes[chosen]) / np.bincount(codes))[codes[chosen]]
        return Question(
            Covariates(design, frame, options.weights_of(rows)),
            options,
            LeastSquares(options, rows[chosen], sampling.members(codes[chosen]), taken),
            tuple(notes),
        )

    def variables(self, design: formulas.Design) -> dict[str, tuple[pd.Series, int]]:
        """As `options_for` takes them."""
        return {
            name: (self.metadata[name], len(design.levels(name)) if x == formulas.CATEGORY else 2)
            for name, x in design.columns.items()
        }

    def options_for(self, variables: dict[str, tuple[pd.Series, int]]) -> IntervalOptions:
        """With clusters that suit these variables, unless the user has settled that."""
        if not self._candidates or self._options.scope != POPULATION:
            return self._options
        fitted = self.reader.record.settings.get("cluster")
        chosen = clusters.chosen_clusters(self.metadata[self._candidates], variables, fitted)
        return replace(self._options, clusters=chosen)

    def answers(self, questions: Sequence[Question], *notes: str) -> list[Effects]:
        reader, found = self.reader, []
        readings = reader.read([question.least_squares.sums for question in questions])
        topics = marks.topic_marks(reader.record)
        for (covariates, options, solver, own), reading in zip(questions, readings, strict=True):
            coefficients = solver.coefficients(reader, reading)
            missing = _without_interval(coefficients)
            first, *rest = reader.notes(not missing.all())
            said = (
                *notes,
                first,
                *own,
                *options.notes(solver.sums.rows),
                *_lone_terms(covariates.design.terms, missing, options),
                *marks.doubt_notes(topics),
                *rest,
            )
            found.append(
                Effects(options, said, coefficients, covariates, topics, reader.sums_to_one)
            )
        return found


def _stratified_sample(codes: np.ndarray, size: int | None, seed: int) -> np.ndarray:
    """About `size` rows, with each group in proportion to its size.

    Rows are taken in one random order, so samples for different groupings mostly coincide.
    """
    if size is None:
        return np.arange(len(codes))
    share = whole_number("sample", size) / len(codes)
    order = np.random.default_rng(seed).permutation(len(codes))
    parts = [
        order[own[: max(round(share * len(own)), _FEWEST_SAMPLED)]]
        for _, own in positions_by_value(codes[order])
    ]
    return np.sort(np.concatenate(parts))


def _without_interval(coefficients: Coefficients) -> np.ndarray:
    return np.isnan(coefficients.summary(np.eye(len(coefficients.root)), 0.5)["lower"]).all(1)


def _lone_terms(
    terms: Sequence[str], missing: np.ndarray, options: IntervalOptions
) -> Iterator[str]:
    if options.scope == POPULATION and missing.any():
        lone = list(itertools.compress(terms, missing))
        named = ", ".join(lone[:_TERMS_NAMED]) + ", ..." * (len(lone) > _TERMS_NAMED)
        yield f"What rests on a single {options.unit} has no interval: {named}."
