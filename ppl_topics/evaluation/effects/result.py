"""The one type of result of `Fit.effects`, `Fit.groups` and `Fit.regress`."""

import html
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from ppl_topics.corpus.frames import as_pandas
from ppl_topics.errors import InputError, whole_number
from ppl_topics.evaluation.effects import marks
from ppl_topics.evaluation.effects.covariates import Covariates
from ppl_topics.evaluation.effects.grouping import Grouping, two_sides
from ppl_topics.evaluation.effects.least_squares import Coefficients
from ppl_topics.evaluation.effects.sampling import DOCUMENTS, IntervalOptions
from ppl_topics.evaluation.effects.unmixing import feasible
from ppl_topics.models.formulas import INTERCEPT

_ENDS = ["mean", "lower", "upper"]
_TERMS_SHOWN, _TOPICS_SHOWN, _DRAWS = 8, 4, 1000


class Predictors(NamedTuple):
    """The terms of a regression on topics."""

    outcome: str
    quantity: str  # what a coefficient changes, such as the outcome's log odds
    controls: str | None
    topics: tuple[int, ...]
    terms: tuple[str, ...]  # the topics' come first
    documents: int


class Effects:
    """Estimates with intervals, from `Fit.effects`, `Fit.groups` or `Fit.regress`.

    Attributes:
        scope: "population" or "documents": what the intervals are about.
        probability: What each interval holds.
        cluster: The column whose values the intervals take to have been sampled, if any.
        notes: What was chosen, what does not apply, and what is approximate.
    """

    def __init__(
        self,
        options: IntervalOptions,
        notes: tuple[str, ...],
        coefficients: Coefficients,
        terms: Covariates | Predictors,
        topics: pd.DataFrame,
        sums_to_one: bool,
    ) -> None:
        self.scope, self.probability = options.scope, options.probability
        self.cluster, self.notes = options.cluster, notes
        self._coefficients, self._terms = coefficients, terms
        self._marks, self._sums_to_one = topics, sums_to_one

    @property
    def formula(self) -> str:
        """The terms on the right-hand side."""
        if isinstance(terms := self._terms, Predictors):
            return " + ".join(filter(None, (*terms.terms[: len(terms.topics)], terms.controls)))
        return terms.design.formula

    @property
    def outcome(self) -> str | None:
        """What the topics predict. None if this is not from `Fit.regress`."""
        return self._terms.outcome if isinstance(self._terms, Predictors) else None

    @property
    def variables(self) -> tuple[str, ...]:
        """The metadata columns that the formula reads."""
        return tuple(self._covariates.design.columns)

    @property
    def topic_labels(self) -> pd.Series:
        """What plots call each topic."""
        return self._marks["label"]

    @property
    def by(self) -> str | None:
        """The column that made the groups. None if this is not from `Fit.groups`."""
        grouped = isinstance(self._terms, Covariates) and isinstance(self._terms.design, Grouping)
        return self.formula if grouped else None

    @property
    def sizes(self) -> pd.Series:
        """The number of documents in each group."""
        return pd.Series(np.bincount(self._groups.codes), self._groups.labels, name="documents")

    @property
    def shares(self) -> pd.Series:
        """Each group's share of the documents, or of their weights."""
        totals = np.bincount(self._groups.codes, self._covariates.weights)
        return pd.Series(totals / totals.sum(), self._groups.labels, name="share")

    @property
    def positions(self) -> pd.Series | None:
        """Each group's mean number, or date in years. None for categories."""
        positions, labels = self._groups.positions, self._groups.labels
        return None if positions is None else pd.Series(positions, labels, name="position")

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each topic and each term, or each group. From `regress`, one for each term.

        `mean`, `lower` and `upper` are the estimate and its interval: a term's effect on the
        proportion, or a group's mean proportion. `p_positive` is the chance that an effect is
        above zero. `chains` and `reproducible` are as in `Fit.topics`.
        """
        if isinstance(self._terms, Predictors):
            return self._regression_table(self._terms)
        terms = self._covariates.design.terms
        if self.by is None:
            summary = self._coefficients.summary(np.eye(len(terms)), self.probability)
            return self._tidy(pd.Index(terms, name="term"), summary, "Change in proportion")
        table = self._proportions(self.sizes.index, np.eye(len(terms)))
        table.insert(4, "documents", self.sizes.to_numpy().repeat(len(self._marks)))
        return table

    @cached_property
    def idata(self) -> xr.DataTree:
        """`posterior/prevalence` has draws of the groups' means, from Student's t."""
        draws = self._coefficients.draws(_DRAWS, seed=0)
        coords = {"group": np.array(self._groups.terms, object), "topic": self._marks.index}
        draws = feasible(draws, self._sums_to_one)[None]
        data = xr.Dataset({"prevalence": (("chain", "draw", "group", "topic"), draws)}, coords)
        return xr.DataTree.from_dict({"posterior": data})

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
        rows = frame.index.to_flat_index().rename("row")
        return self._proportions(rows, self._covariates.design.matrix(frame))

    def curve(
        self, column: str, by: str | None = None, *, points: int = 50, bounded: bool = True
    ) -> pd.DataFrame:
        """The expected proportions along one column, averaged over the documents' other columns.

        Args:
            column: A number or a date, which is followed over its range, or a category.
            by: Another column. Each level gets a curve over the range of its own documents. A
                number gets three curves: at its least, middle and greatest value.
            points: The most values of a number or a date.
            bounded: Keep estimates and intervals between 0 and 1, which a fitted curve can pass.

        Returns:
            A row for each value and topic: `mean`, `lower` and `upper`. With `by`, its values are
            the first level of the index, "group".

        Example:
            >>> fit.effects("party * bs(year, df=4)").curve("year", by="party")
        """
        grid = self._covariates.grid(column, by, points)
        settings = grid.rename(columns={"value": column, "group": by})
        rows = self._covariates.averaged(settings)
        if bounded:
            return self._proportions(grid, rows)
        summary = self._coefficients.summary(rows, self.probability)
        return self._tidy(grid, {name: summary[name] for name in _ENDS}, "Expected proportion")

    def contrast(self, first: Any, second: Any = None) -> pd.DataFrame:
        """Each topic's expected proportion on one side, less that on another.

        Args:
            first, second: Values for some columns, by name; the others keep each document's own
                value. For groups, a group or a list of groups whose documents are pooled, and by
                default `second` is all the others.

        Returns:
            A row for each topic: `mean`, `lower`, `upper`, and `p_positive`, the chance that the
            difference is above zero.

        Example:
            >>> fit.effects("party + bs(year, df=4)").contrast({"year": 2000}, {"year": 1960})
            >>> fit.groups("party").contrast("Democratic", "Republican")
        """
        if all(isinstance(side, Mapping) and side for side in (first, second)):
            sides = first, second
            left, right = (self._covariates.averaged(pd.DataFrame([x]))[0] for x in sides)
            names = [", ".join(f"{name} {value}" for name, value in x.items()) for x in sides]
            label = "Proportion at {} less that at {}".format(*names)
        elif self.by is not None:
            (name, left), (against, right) = two_sides(self.sizes.index, first, second)
            shares = self.shares.to_numpy()
            left, right = (x * shares / shares[x].sum() for x in (left, right))
            label = f"Proportion in {name} less that in {against}"
        else:
            raise InputError(
                'Give values by column, as in contrast({"year": 2000}, {"year": 1960}).'
            )
        return self._combination(left - right, label)

    def combine(self, weights: Any) -> pd.DataFrame:
        """Any linear combinations of the terms' effects, or of the groups' means.

        Args:
            weights: A row for each combination, and a column for each term or group of `table`.

        Returns:
            A row for each combination and topic, as from `contrast`.

        Example:
            >>> fit.groups("party").combine([[1, -1], [0.5, 0.5]])
        """
        rows, count = np.atleast_2d(np.asarray(weights, float)), len(self._coefficients.root)
        if rows.shape[1:] != (count,) or not rows.size or not np.isfinite(rows).all():
            raise InputError(f"Give rows of {count} numbers: one for each term or group.")
        summary = self._coefficients.summary(rows, self.probability)
        return self._tidy(pd.RangeIndex(len(rows), name="row"), summary, "Combination")

    def trend(self) -> pd.DataFrame:
        """The slope of a straight line through the groups' means, weighted by their sizes.

        Returns:
            A row for each topic, as from `contrast`: the change for one unit of the column, or for
            a year if that holds dates.

        Example:
            >>> fit.groups("year").trend()
        """
        if self.positions is None or self.positions.nunique() < 2:
            raise InputError("A trend needs two or more groups of numbers or dates.")
        shares = (self.positions.notna() * self.shares).to_numpy()
        positions = self.positions.fillna(0).to_numpy()
        centred = positions - np.average(positions, weights=shares)
        weights = shares * centred / (shares @ centred**2)
        return self._combination(weights, f"Slope of the proportion on {self.by}")

    def varying(self, count: int = 6) -> list[int]:
        """The topics whose proportion varies most between the groups.

        Args:
            count: How many.

        Returns:
            Their ids, with the most variable first.

        Example:
            >>> fit.groups("year").varying(3)
        """
        shares = self.shares.to_numpy()
        means = self.table["mean"].to_numpy().reshape(len(shares), -1)
        spread = shares @ np.square(means - shares @ means)
        order = np.argsort(-spread, kind="stable")[: whole_number("count", count)]
        return self._marks.index[order].tolist()

    @property
    def _covariates(self) -> Covariates:
        if isinstance(self._terms, Predictors):
            raise InputError("That is not for a regression on topics: use its table, or combine.")
        return self._terms

    @property
    def _groups(self) -> Grouping:
        if not isinstance(design := self._covariates.design, Grouping):
            raise InputError("That is for groups: use the result of fit.groups.")
        return design

    def _regression_table(self, predictors: Predictors) -> pd.DataFrame:
        terms = pd.Index(predictors.terms, name="term")
        summary = self._coefficients.summary(np.eye(len(terms)), self.probability)
        table = self._tidy(terms, summary, f"Change in {predictors.quantity}")
        topics = self._marks.loc[list(predictors.topics)].set_axis(terms[: len(predictors.topics)])
        table.insert(0, "name", topics["name"].reindex(terms, fill_value=""))
        table["reproducible"] = topics["reproducible"].astype("boolean")
        return table

    def _combination(self, weights: np.ndarray, label: str) -> pd.DataFrame:
        table = self.combine(weights).droplevel("row")
        table.attrs["label"] = label
        return table

    def _proportions(self, keys: pd.DataFrame | pd.Index, rows: np.ndarray) -> pd.DataFrame:
        """A straight line knows no bounds. A mean beyond one is moved to it with its interval."""
        summary = self._coefficients.summary(rows, self.probability)
        outside = np.abs(summary["mean"] - 0.5) > 0.5
        nearest = feasible(summary["mean"], self._sums_to_one)
        shift = outside.any(1, keepdims=True) * (nearest - summary["mean"])
        summary = {name: (summary[name] + shift).clip(0, 1) for name in _ENDS}
        moved = f"{outside.sum():,} estimates fell outside 0 to 1, and were moved to it."
        return self._tidy(keys, summary, "Expected proportion", *[moved] * bool(outside.any()))

    def _tidy(
        self, keys: pd.DataFrame | pd.Index, summary: dict[str, np.ndarray], label: str, *notes: str
    ) -> pd.DataFrame:
        keys = keys.to_frame(index=False) if isinstance(keys, pd.Index) else keys
        columns = {name: values.ravel() for name, values in summary.items()}
        if self.outcome is None:
            table = keys.merge(self._marks.reset_index(), how="cross").set_index([*keys, "topic"])
            table = table.assign(**columns)[["name", *summary, "chains", "reproducible"]]
        else:
            table = keys.assign(**columns).set_index([*keys])
        table.attrs = marks.for_plots(self._marks, label, " ".join((*self.notes, *notes)))
        table.attrs["probability"] = self.probability
        return table

    def _overview(self) -> tuple[str, pd.DataFrame]:
        whose = "these documents" if self.scope == DOCUMENTS else "their population"
        table, intervals = self.table, f"{100 * self.probability:g}% intervals"
        if isinstance(own := self._terms, Predictors):
            heading = f"Changes in {own.quantity} from {own.documents:,} documents"
            labels = {f"topic_{k}": f"topic_{self.topic_labels[k]}" for k in own.topics}
            return f"{heading}, with {intervals} for {whose}.", table[_ENDS].rename(index=labels)
        terms = own.design.terms
        if self.by is not None:
            means = table["mean"].to_numpy().reshape(len(terms), -1)
            shown = pd.DataFrame(means, self.sizes.index, self._marks.index)[self.varying()]
            heading = f"Proportions by {self.by} in {whose}, for the topics that vary most."
            return heading, shown.rename(columns=self.topic_labels)
        slopes, sizes = [x for x in terms if x != INTERCEPT] or terms, table["mean"].abs()
        rows = [
            (x, k) for x in slopes[:_TERMS_SHOWN] for k in sizes[x].nlargest(_TOPICS_SHOWN).index
        ]
        heading = (
            f"Effects of {self.formula} on proportions in {whose}, with {intervals}. "
            "These are the largest: see table for all."
        )
        shown = table.loc[rows, [*_ENDS, "reproducible"]]
        return heading, shown.rename(index=self.topic_labels, level="topic")

    def __repr__(self) -> str:
        heading, table = self._overview()
        shown = table.to_string(float_format="{:.3g}".format, max_rows=32, line_width=100)
        return "\n".join([heading, "", shown, "", *self.notes])

    def _repr_html_(self) -> str:
        heading, table = self._overview()
        first, *notes = (f"<p>{html.escape(text)}</p>" for text in (heading, *self.notes))
        return "".join([first, table.to_html(float_format="{:.3g}".format, max_rows=32), *notes])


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
