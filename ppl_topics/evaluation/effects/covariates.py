"""The documents' covariates, and the rows of the design at which to predict."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ppl_topics.errors import InputError, one_of, whole_number
from ppl_topics.evaluation.effects.grouping import Grouping
from ppl_topics.models import formulas
from ppl_topics.models.coding import Categories


@dataclass(frozen=True, eq=False)
class Covariates:
    design: formulas.Design | Grouping
    frame: pd.DataFrame  # the columns that the design reads
    weights: np.ndarray  # of the frame's rows

    def grid(self, column: str, by: str | None, points: int) -> pd.DataFrame:
        """The points of a curve: "value", after "group" if there is a `by`."""
        if by == column:
            raise InputError("by must be another column than the one that the curve follows.")
        axes = {"value": self._values(column, whole_number("points", points, minimum=2))}
        axes = axes if by is None else {"group": self._values(by, 3)} | axes
        product = pd.MultiIndex.from_product(list(axes.values()), names=list(axes))
        grid = product.to_frame(index=False)
        if by is not None and self.design.columns[by] == formulas.CATEGORY:
            return self._where_seen(grid, column, by)
        return grid

    def averaged(self, settings: pd.DataFrame) -> np.ndarray:
        """The mean row of the design, if every document had each of these settings in turn."""
        for name in settings:
            self._kind(str(name))
        if isinstance(self.design, Grouping):
            return self.design.matrix(settings)
        # Only the terms that hold these columns change, so the rest are worked out once.
        linked = self.design.linked(map(str, settings))
        others = [name for name in self.design.columns if name in linked - set(settings)]
        kinds = np.zeros(len(self.frame), int)
        if others:
            kinds = self.frame.groupby(others, observed=True, sort=False).ngroup().to_numpy()
        shares = np.bincount(kinds, self.weights) / self.weights.sum()
        rest = self.frame[others].iloc[np.unique(kinds, return_index=True)[1]]
        found, step = np.tile(self._mean_row, (len(settings), 1)), max(100_000 // len(rest), 1)
        for start in range(0, len(settings), step):
            part = self.design.part(settings.iloc[start : start + step].merge(rest, how="cross"))
            rows = part.to_numpy().reshape(-1, len(rest), part.shape[1])
            places = pd.Index(self.design.terms).get_indexer(part.columns)
            found[start : start + step, places] = shares @ rows
        return found

    @cached_property
    def _mean_row(self) -> np.ndarray:
        return np.average(self.design.matrix(self.frame), axis=0, weights=self.weights)

    def _kind(self, column: str) -> str:
        kinds = self.design.columns
        return kinds[one_of("column of the formula", column, tuple(kinds))]

    def _values(self, column: str, most: int) -> pd.Index:
        kind = self._kind(column)
        if kind == formulas.CATEGORY:
            return pd.Index(self.design.levels(column))
        values = self._measured(column)
        if values.nunique() <= most:
            return pd.Index(values.unique()).sort_values()
        spaced = pd.date_range if kind == formulas.DATE else np.linspace
        return pd.Index(spaced(values.min(), values.max(), most))

    def _measured(self, column: str) -> pd.Series:
        assert isinstance(self.design, formulas.Design)  # groups are categories
        return self.design.measured(self.frame, column)

    def _where_seen(self, grid: pd.DataFrame, column: str, by: str) -> pd.DataFrame:
        """A spline that is a group's own goes wild beyond the group's documents."""
        if self._kind(column) == formulas.CATEGORY:
            return grid
        levels = Categories(self.design.levels(by))
        seen = self._measured(column).groupby(levels.codes(self.frame[by]))
        ends = seen.agg(["min", "max"]).reindex(levels.codes(grid["group"])).set_axis(grid.index)
        inside = grid["value"].clip(ends["min"], ends["max"])
        return grid.assign(value=inside).drop_duplicates()
