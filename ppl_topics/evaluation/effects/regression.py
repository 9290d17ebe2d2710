"""Least squares of each topic's proportion on a formula's terms."""

import html
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg

from ppl_topics.corpus.frames import as_pandas
from ppl_topics.errors import InputError, one_of, whole_number
from ppl_topics.evaluation.effects import marks, sampling
from ppl_topics.evaluation.effects.sampling import DOCUMENTS, MANY, Leverages, Question
from ppl_topics.evaluation.effects.unmixing import Reader, Reading, Sums, feasible
from ppl_topics.models import formulas
from ppl_topics.models.coding import Categories
from ppl_topics.results.record import array

_TERMS_NAMED, _TERMS_SHOWN, _TOPICS_SHOWN = 5, 8, 4


@dataclass(frozen=True, eq=False)
class Coefficients:
    """For the orthonormal basis of the design, in which rounding does no harm."""

    root: np.ndarray  # the design is the basis times this triangle
    means: np.ndarray  # (topic, term)
    posterior: np.ndarray  # (topic, term, term): the covariance over the fit's draws
    draws: np.ndarray  # (topic,): how many that rests on
    sampling: np.ndarray  # (topic, term, term): from the choice of units, or only of their words
    leverages: Leverages | None  # None if no units are taken to be sampled

    def summary(self, rows: np.ndarray, probability: float) -> dict[str, np.ndarray]:
        """Arrays of (row, topic), for these combinations of the terms."""
        rows, places = np.unique(rows, axis=0, return_inverse=True)
        own = linalg.solve_triangular(self.root, rows.T, trans="T").T
        if self.leverages is None:
            degrees = np.where(self.draws > 1, MANY, np.nan)
        else:
            degrees = self.leverages.degrees(own)[:, None]
        posterior, sampled = (
            np.stack([((own @ one) * own).sum(1).clip(0) for one in covariances], axis=1)
            for covariances in (self.posterior, self.sampling)
        )
        parts = [(posterior, np.maximum(self.draws - 1, 1)), (sampled, degrees)]
        summary = sampling.student_summary(own @ self.means.T, parts, probability)
        return {name: values[places.ravel()] for name, values in summary.items()}


@dataclass(frozen=True, eq=False, repr=False)
class Effects:
    """How each topic's proportion changes with the documents' covariates. See `Fit.effects`.

    Attributes:
        scope: "population" or "documents": what the intervals are about.
        probability: What each interval holds.
        notes: What does not apply, and what is approximate.
    """

    scope: str
    probability: float
    notes: tuple[str, ...]
    _design: formulas.Design
    _covariates: pd.DataFrame
    _coefficients: Coefficients
    _marks: pd.DataFrame
    _sums_to_one: bool

    @property
    def formula(self) -> str:
        return self._design.formula

    @property
    def variables(self) -> tuple[str, ...]:
        """The metadata columns that the formula reads."""
        return tuple(self._design.columns)

    @property
    def topic_labels(self) -> pd.Series:
        """What plots call each topic."""
        return self._marks["label"]

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each term and topic: the change in proportion for one unit of the term.

        `mean`, `lower` and `upper` are the estimate and its interval, and `p_positive` is the
        chance that the effect is above zero. `chains` and `reproducible` are as in `Fit.topics`.
        """
        terms = pd.DataFrame({"term": self._design.terms})
        summary = self._coefficients.summary(np.eye(len(terms)), self.probability)
        return self._tidy(terms, summary, "Change in proportion")

    def predict(self, frame: Any) -> pd.DataFrame:
        """The expected proportions of documents with these covariates.

        Args:
            frame: A data frame, or a dict of columns, with every column that the formula reads.

        Returns:
            A row for each of the frame's rows and each topic: `mean`, `lower` and `upper`. The
            interval is for the mean of such documents, not for a single one.

        Example:
            >>> effects = fit.effects("party + year")
            >>> effects.predict({"party": ["Democratic", "Republican"], "year": 2000})
        """
        frame = _as_frame(frame)
        rows = pd.DataFrame({"row": frame.index.to_flat_index()})
        return self._proportions(rows, self._design.matrix(frame))

    def curve(self, column: str, by: str | None = None, *, points: int = 50) -> pd.DataFrame:
        """The expected proportions along one column, averaged over the documents' other columns.

        Args:
            column: A number or a date, which is followed over its range, or a category.
            by: Another column. Each level gets a curve over the range of its own documents. A
                number gets three curves: at its least, middle and greatest value.
            points: The most values of a number or a date.

        Returns:
            A row for each value and topic: `mean`, `lower` and `upper`. With `by`, its values are
            the first level of the index, "group".

        Example:
            >>> fit.effects("party * bs(year, df=4)").curve("year", by="party")
        """
        if by == column:
            raise InputError("by must be another column than the one that the curve follows.")
        axes = {"value": self._values(column, whole_number("points", points, minimum=2))}
        axes = axes if by is None else {"group": self._values(by, 3)} | axes
        grid = pd.MultiIndex.from_product(list(axes.values()), names=list(axes)).to_frame(
            index=False
        )
        if by is not None and self._design.columns[by] == formulas.CATEGORY:
            grid = self._where_seen(grid, column, by)
        settings = grid.rename(columns={"value": column, "group": by})
        return self._proportions(grid, self._averaged(settings))

    def contrast(self, first: Mapping[str, Any], second: Mapping[str, Any]) -> pd.DataFrame:
        """The expected proportions at some covariates, less those at others.

        Use it where no single term says what you want, as with splines and interactions. Columns
        that you leave out keep each document's own value.

        Args:
            first, second: Values for some columns, by name.

        Returns:
            A row for each topic, with the columns of `table`.

        Example:
            >>> fit.effects("party + bs(year, df=4)").contrast({"year": 2000}, {"year": 1960})
        """
        sides = first, second
        if not all(isinstance(side, Mapping) and side for side in sides):
            raise InputError(
                'Give values by column, as in contrast({"year": 2000}, {"year": 1960}).'
            )
        left, right = (self._averaged(pd.DataFrame([side])) for side in sides)
        summary = self._coefficients.summary(left - right, self.probability)
        named = [", ".join(f"{name} {value}" for name, value in side.items()) for side in sides]
        label = f"Proportion at {named[0]} less that at {named[1]}"
        return self._tidy(pd.DataFrame({"row": [0]}), summary, label).droplevel(0)

    def _values(self, column: str, most: int) -> pd.Index:
        kind = self._design.columns[one_of("column of the formula", column, self.variables)]
        if kind == formulas.CATEGORY:
            return pd.Index(self._design.levels(column))
        values = self._measured(column)
        if values.nunique() <= most:
            return pd.Index(values.unique()).sort_values()
        spaced = pd.date_range if kind == formulas.DATE else np.linspace
        return pd.Index(spaced(values.min(), values.max(), most))

    def _measured(self, column: str) -> pd.Series:
        values = self._covariates[column].infer_objects()
        if self._design.columns[column] == formulas.DATE:
            return pd.Series(formulas.as_dates(values.astype(object)))
        return values

    def _where_seen(self, grid: pd.DataFrame, column: str, by: str) -> pd.DataFrame:
        """A spline that is a group's own goes wild beyond the group's documents."""
        if self._design.columns[column] == formulas.CATEGORY:
            return grid
        levels = Categories(self._design.levels(by))
        seen = self._measured(column).groupby(levels.codes(self._covariates[by]))
        ends = seen.agg(["min", "max"]).reindex(levels.codes(grid["group"])).set_axis(grid.index)
        inside = grid["value"].clip(ends["min"], ends["max"])
        return grid.assign(value=inside).drop_duplicates()

    def _averaged(self, settings: pd.DataFrame) -> np.ndarray:
        """The mean row of the design, if every document had each of these settings in turn."""
        for name in settings:
            one_of("column of the formula", name, self.variables)
        others = [name for name in self.variables if name not in settings]
        if not others:
            return self._design.matrix(settings)
        kinds = self._covariates.groupby(others, observed=True, sort=False).ngroup().to_numpy()
        _, first, counts = np.unique(kinds, return_index=True, return_counts=True)
        rest, found = self._covariates[others].iloc[first], []
        step = max(100_000 // len(rest), 1)
        for start in range(0, len(settings), step):
            rows = self._design.matrix(settings.iloc[start : start + step].merge(rest, how="cross"))
            found.append(counts @ rows.reshape(-1, len(rest), rows.shape[1]) / counts.sum())
        return np.concatenate(found)

    def _proportions(self, keys: pd.DataFrame, rows: np.ndarray) -> pd.DataFrame:
        """A straight line knows no bounds. A mean beyond one is moved to it with its interval."""
        summary = self._coefficients.summary(rows, self.probability)
        outside = np.abs(summary["mean"] - 0.5) > 0.5
        nearest = feasible(summary["mean"], self._sums_to_one)
        shift = outside.any(1, keepdims=True) * (nearest - summary["mean"])
        summary = {name: (summary[name] + shift).clip(0, 1) for name in ("mean", "lower", "upper")}
        moved = f"{outside.sum():,} estimates fell outside 0 to 1, and were moved to it."
        return self._tidy(keys, summary, "Expected proportion", *[moved] * bool(outside.any()))

    def _tidy(
        self, keys: pd.DataFrame, summary: dict[str, np.ndarray], label: str, *notes: str
    ) -> pd.DataFrame:
        table = keys.merge(self._marks.reset_index(), how="cross").set_index([*keys, "topic"])
        table = table.assign(**{name: values.ravel() for name, values in summary.items()})
        table = table[["name", *summary, "chains", "reproducible"]]
        table.attrs = marks.for_plots(self._marks, label, " ".join((*self.notes, *notes)))
        return table

    def _overview(self) -> tuple[str, pd.DataFrame]:
        table = self.table
        terms = [x for x in self._design.terms if x != formulas.INTERCEPT] or self._design.terms
        sizes = table["mean"].abs()
        rows = [
            (x, k) for x in terms[:_TERMS_SHOWN] for k in sizes[x].nlargest(_TOPICS_SHOWN).index
        ]
        shown = table.loc[rows, ["mean", "lower", "upper", "reproducible"]]
        whose = "these documents" if self.scope == DOCUMENTS else "their population"
        heading = (
            f"Effects of {self.formula} on proportions in {whose}, with "
            f"{100 * self.probability:g}% intervals. These are the largest: see table for all."
        )
        return heading, shown.rename(index=self.topic_labels, level="topic")

    def __repr__(self) -> str:
        heading, table = self._overview()
        return "\n".join(
            [heading, "", table.to_string(float_format="{:.3g}".format), "", *self.notes]
        )

    def _repr_html_(self) -> str:
        heading, table = self._overview()
        first, *notes = (f"<p>{html.escape(text)}</p>" for text in (heading, *self.notes))
        return "".join([first, table.to_html(float_format="{:.3g}".format), *notes])


class Regression:
    """Says which `sums` it needs, and makes the `result` from their reading."""

    def __init__(self, reader: Reader, question: Question, formula: str) -> None:
        self._reader, self._question = reader, question
        rows = np.flatnonzero(reader.legible)
        if not len(rows):
            raise InputError("The documents hold no word that the fit knows: nothing to regress.")
        if question.clusters is not None and not question.units(rows).any():
            raise InputError("All the documents are in one cluster: give a finer one, or none.")
        metadata = reader.corpus.metadata.iloc[rows].rename(columns=str)
        self._design = formulas.learn_design(formula, metadata)
        self._covariates = metadata[list(self._design.columns)]
        self._basis, self._root = np.linalg.qr(self._design.matrix(metadata))
        self.sums = Sums(rows, self._basis)

    def result(self, reading: Reading, *notes: str) -> Effects:
        reader, question = self._reader, self._question
        close = array(reader.record, "alignment/close")
        pooled = [np.concatenate(reading.draws[own, ..., k]) for k, own in enumerate(close.T)]
        centred = [draws - draws.mean(0) for draws in pooled]
        coefficients = Coefficients(
            self._root,
            np.array([draws.mean(0) for draws in pooled]),
            np.array([own.T @ own / max(len(own) - 1, 1) for own in centred]),
            np.array([len(draws) if reader.has_spread else 1 for draws in pooled]),
            *self._sampling(reading.documents),
        )
        terms = self._design.terms
        missing = np.isnan(coefficients.summary(np.eye(len(terms)), 0.5)["lower"]).all(1)
        topics, (first, *rest) = marks.topic_marks(reader.record), reader.notes(not missing.all())
        own = (
            *question.notes(self.sums.rows),
            *self._lone_terms(missing),
            *marks.doubt_notes(topics),
        )
        return Effects(
            question.scope,
            question.probability,
            (*notes, first, *own, *rest),
            self._design,
            self._covariates,
            coefficients,
            topics,
            reader.sums_to_one,
        )

    def _sampling(self, documents: np.ndarray) -> tuple[np.ndarray, Leverages | None]:
        rows, basis = self.sums.rows, self._basis
        if self._question.scope == DOCUMENTS:
            noise = self._reader.word_variances(rows)
            return np.array([(basis.T * own) @ basis for own in noise.T]), None
        residuals = documents - basis @ (basis.T @ documents)
        leverages, residuals = Leverages.of(basis, self._question.units(rows), residuals)
        return leverages.covariances(residuals), leverages.influential()

    def _lone_terms(self, missing: np.ndarray) -> Iterator[str]:
        if self._question.scope != DOCUMENTS and missing.any():
            terms = [self._design.terms[i] for i in np.flatnonzero(missing)]
            named = ", ".join(terms[:_TERMS_NAMED]) + ", ..." * (len(terms) > _TERMS_NAMED)
            yield f"A term that rests on a single {self._question.unit} has no interval: {named}."


def _as_frame(given: Any) -> pd.DataFrame:
    given = as_pandas(given)
    if isinstance(given, Mapping) and not any(map(pd.api.types.is_list_like, given.values())):
        given = [given]
    try:
        frame = pd.DataFrame(given)
    except (TypeError, ValueError) as error:
        raise InputError(f"Give a data frame, or a dict of columns ({error}).") from error
    if frame.empty:
        raise InputError('There is nothing to predict at: give rows, as in {"year": [1960, 2000]}.')
    return frame
