"""Mean proportions by group: their table, contrasts between groups, and trends."""

import html
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ppl_topics.errors import InputError, whole_number
from ppl_topics.evaluation.effects import marks
from ppl_topics.evaluation.effects.grouping import two_sides
from ppl_topics.evaluation.effects.sampling import DOCUMENTS
from ppl_topics.evaluation.intervals import tails


@dataclass(frozen=True, eq=False, repr=False)
class Groups:
    """The mean proportion of each topic in each group of documents.

    Attributes:
        idata: `posterior/prevalence`, by chain, draw, group and topic. Its coordinate `close`
            marks the chains that found a topic; the tables use only those.
        sizes: The number of documents in each group.
        positions: Each group's mean number, or date in years. None for categories.
        notes: What does not apply, and what is approximate.
    """

    idata: xr.DataTree
    by: str
    scope: str
    probability: float
    sizes: pd.Series
    positions: pd.Series | None
    notes: tuple[str, ...]

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each group and topic."""
        summary = self._summary(self._draws)
        for end in ("lower", "upper"):
            summary[end][~self._coordinate("has_interval")] = np.nan
        columns = {
            "name": self._coordinate("name"),
            **{name: summary[name] for name in ("mean", "lower", "upper")},
            "documents": self.sizes.to_numpy()[:, None],
            "chains": self._coordinate("chains"),
            "reproducible": self._coordinate("reproducible"),
        }
        shape = summary["mean"].shape
        index = pd.MultiIndex.from_product([self.sizes.index, self._topics])
        table = pd.DataFrame(
            {k: np.broadcast_to(x, shape).ravel() for k, x in columns.items()}, index
        )
        table.attrs = marks.for_plots(self._marks, "Proportion", " ".join(self.notes))
        return table

    def contrast(self, first: Any, second: Any = None) -> pd.DataFrame:
        """Each topic's proportion in one group, less that in another.

        Args:
            first, second: A group, or a list of groups whose documents are then pooled. By
                default `second` is all the others.

        Returns:
            A row for each topic: `mean`, `lower`, `upper`, and `p_positive`, the chance that the
            difference is above zero.

        Example:
            >>> fit.groups("party").contrast("Democratic", "Republican")
        """
        (name, left), (against, right) = two_sides(self.sizes.index, first, second)
        sizes, known = self.sizes.to_numpy(), self._coordinate("has_interval")
        weights = left * sizes / sizes[left].sum() - right * sizes / sizes[right].sum()
        label = f"Proportion in {name} less that in {against}"
        return self._combination(weights, known[left].any() and known[right].any(), label)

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
        placed = self.positions.notna().to_numpy()
        sizes, positions = placed * self.sizes.to_numpy(), self.positions.fillna(0).to_numpy()
        centred = positions - np.average(positions, weights=sizes)
        weights = sizes * centred / (sizes @ centred**2)
        known = self._coordinate("has_interval")[placed].any()
        return self._combination(weights, known, f"Slope of the proportion on {self.by}")

    def varying(self, count: int = 6) -> list[int]:
        """The topics whose proportion varies most between the groups.

        Args:
            count: How many.

        Returns:
            Their ids, with the most variable first.

        Example:
            >>> fit.groups("year").varying(3)
        """
        means = self.table["mean"].to_numpy().reshape(len(self.sizes), -1)
        centred = means - np.average(means, axis=0, weights=self.sizes)
        spread = np.average(centred**2, axis=0, weights=self.sizes)
        order = np.argsort(-spread, kind="stable")[: whole_number("count", count)]
        return self._topics[order].tolist()

    @property
    def topic_labels(self) -> pd.Series:
        """What plots call each topic."""
        return pd.Series(self._coordinate("label"), self._topics)

    @property
    def _marks(self) -> pd.DataFrame:
        names = "label", "chains", "reproducible", "doubted"
        return pd.DataFrame({name: self._coordinate(name) for name in names}, self._topics)

    @property
    def _draws(self) -> np.ndarray:
        return np.asarray(self.idata["posterior/prevalence"])

    @property
    def _topics(self) -> pd.Index:
        return pd.Index(self._coordinate("topic"), name="topic")

    def _coordinate(self, name: str) -> np.ndarray:
        return np.asarray(self.idata["posterior"][name])

    def _combination(self, weights: np.ndarray, has_interval: bool, label: str) -> pd.DataFrame:
        summary = self._summary(np.einsum("g,cdgk->cdk", weights, self._draws))
        table = pd.DataFrame({"name": self._coordinate("name"), **summary}, self._topics)
        if not has_interval:
            table[["lower", "upper", "p_positive"]] = np.nan
        table[["chains", "reproducible"]] = self._marks[["chains", "reproducible"]]
        table.attrs = marks.for_plots(self._marks, label, " ".join(self.notes))
        return table

    def _summary(self, draws: np.ndarray) -> dict[str, np.ndarray]:
        """`draws` is (chain, draw, ..., topic)."""
        columns = []
        for close, values in zip(
            self._coordinate("close").T, np.moveaxis(draws, -1, 0), strict=True
        ):
            pooled = np.concatenate(values[close])
            # Unlike the default, these quantiles cover what they claim with few draws too.
            ends = np.quantile(pooled, tails(self.probability), axis=0, method="weibull")
            columns.append([pooled.mean(0), *ends, (np.sign(pooled).mean(0) + 1) / 2])
        found = np.moveaxis(np.array(columns), 0, -1)
        return dict(zip(("mean", "lower", "upper", "p_positive"), found, strict=True))

    def _overview(self) -> tuple[str, pd.DataFrame]:
        means = self.table["mean"].to_numpy().reshape(len(self.sizes), -1)
        table = pd.DataFrame(means, self.sizes.index, self._topics)[self.varying()]
        whose = "these documents" if self.scope == DOCUMENTS else "their population"
        heading = f"Proportions by {self.by} in {whose}, for the topics that vary most."
        return heading, table.rename(columns=self.topic_labels)

    def __repr__(self) -> str:
        heading, table = self._overview()
        shown = table.to_string(float_format="{:.3f}".format, max_rows=30, line_width=100)
        return "\n".join([heading, "", shown, "", *self.notes]).rstrip()

    def _repr_html_(self) -> str:
        heading, table = self._overview()
        first, *notes = (f"<p>{html.escape(text)}</p>" for text in (heading, *self.notes))
        return "".join([first, table.to_html(float_format="{:.3f}".format, max_rows=30), *notes])
