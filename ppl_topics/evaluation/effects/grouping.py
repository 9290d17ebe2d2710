"""Sorts documents into groups by a column: its categories, or bins of its numbers or dates."""

import itertools
import numbers
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api import types

from ppl_topics.corpus import Corpus
from ppl_topics.corpus.frames import aligned, as_pandas
from ppl_topics.errors import InputError, one_of, whole_number
from ppl_topics.models.coding import as_dates, as_years
from ppl_topics.models.formulas import CATEGORY

MISSING = "(missing)"
MOST_GROUPS = 200
_MOST_UNBINNED, _USUAL_BINS, _LABELS_SHOWN = 20, 12, 12
_EPOCH, _YEAR = pd.Timestamp("1970-01-01"), pd.Timedelta(days=365.2425)


@dataclass(frozen=True, eq=False)
class Grouping:
    """A design like that of a formula, whose terms are the groups' means."""

    by: str
    codes: np.ndarray  # each document's group
    labels: pd.Index
    positions: np.ndarray | None  # each group's mean number, or date in years

    @classmethod
    def of(cls, by: str, keys: pd.Series, measured: pd.Series | None) -> Self:
        codes, labels = categories(keys)
        if len(labels) > MOST_GROUPS:
            raise InputError(
                f"That makes {len(labels):,} groups, and at most {MOST_GROUPS} can be compared: "
                "use wider bins, or merge the rare values."
            )
        positions = None if measured is None else measured.groupby(codes).mean().to_numpy()
        return cls(by, codes, labels, positions)

    @property
    def formula(self) -> str:
        return self.by

    @property
    def terms(self) -> tuple[str, ...]:
        return tuple(map(str, self.labels))

    @property
    def columns(self) -> dict[str, str]:
        return {self.by: CATEGORY}

    def levels(self, column: str) -> tuple[Any, ...]:
        return tuple(self.labels)

    def matrix(self, metadata: pd.DataFrame) -> np.ndarray:
        labels, values = self.labels.tolist(), _named_column(metadata, self.by, "by")
        return np.array([_chosen(labels, [value]) for value in values], float)


def column(corpus: Corpus, given: Any, argument: str) -> pd.Series:
    """A value for each document, from the name of a metadata column or from the values."""
    given = as_pandas(given)
    if isinstance(given, str) or not types.is_list_like(given):
        return _named_column(corpus.metadata, given, argument).reset_index(drop=True)
    return aligned(given, corpus.ids, argument)


def _named_column(metadata: pd.DataFrame, name: Any, argument: str) -> pd.Series:
    if metadata.columns.empty:
        raise InputError(
            f"These documents have no metadata, so {argument}={name!r} names nothing: give "
            "documents that have the column, or a value for each document."
        )
    names = [str(label) for label in metadata.columns]
    return metadata.iloc[:, names.index(one_of("metadata column", str(name), names))]


def name_of(values: pd.Series) -> str:
    return "group" if values.name is None else str(values.name)


def binned(values: pd.Series, bins: Any) -> tuple[pd.Series, pd.Series | None]:
    """Each document's group, and its number, or date in years, if it has one."""
    values = values.infer_objects()
    if values.dtype.kind == "m":  # as in a formula
        values = values / pd.Timedelta(days=1)
    if (dates := as_dates(values)) is not None:
        return _date_keys(dates, bins), _years(dates)
    if types.is_any_real_numeric_dtype(values):
        measured = pd.Series(values.to_numpy(float, na_value=np.nan))
        measured = measured.where(np.isfinite(measured))
        return _number_keys(measured, bins), measured
    if bins is not None:
        raise InputError(
            "bins is for numbers and dates, and these values are neither: leave it out."
        )
    categories(values)  # which refuses what cannot be a label
    return values, None


def group_by(values: pd.Series, bins: Any) -> Grouping:
    return Grouping.of(name_of(values), *binned(values, bins))


def categories(values: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Codes and their labels, in order. Missing values form the last category."""
    try:
        codes, found = pd.factorize(values, sort=True)
    except TypeError as error:
        raise InputError(f"Give each document one plain value to group by ({error}).") from error
    labels = found.tolist()
    if (codes < 0).any():
        labels += [] if MISSING in labels else [MISSING]
        codes = np.where(codes < 0, labels.index(MISSING), codes)
    return codes, pd.Index(labels, name="group", tupleize_cols=False)


def two_sides(labels: pd.Index, first: Any, second: Any) -> list[tuple[str, np.ndarray]]:
    """Each side's name, and which groups it holds. By default `second` is all the others."""
    left = _chosen(labels.tolist(), first)
    right = ~left if second is None else _chosen(labels.tolist(), second)
    if (left & right).any() or not right.any():
        raise InputError("A contrast needs two sides with no group in common.")
    against = "the other groups" if second is None else ", ".join(map(str, _several(second)))
    return [(", ".join(map(str, _several(first))), left), (against, right)]


def _several(groups: Any) -> list[Any]:
    return list(groups) if isinstance(groups, list | set | range) else [groups]


def _chosen(labels: list[Any], groups: Any) -> np.ndarray:
    wanted = _several(groups)
    unknown = [group for group in wanted if group not in labels] if wanted else [groups]
    if unknown:
        shown = ", ".join(map(repr, labels[:_LABELS_SHOWN]))
        more = ", ... (see the sizes of fit.groups)" if len(labels) > _LABELS_SHOWN else ""
        raise InputError(f"There is no group {unknown[0]!r}: choose from {shown}{more}.")
    return np.array([label in wanted for label in labels])


def _years(dates: pd.Series) -> pd.Series:
    return pd.Series(as_years(dates), dates.index)


def _date_keys(dates: pd.Series, bins: Any) -> pd.Series:
    if bins is None:
        for frequency in "DMQY":
            if dates.dt.to_period(frequency).nunique() <= _MOST_UNBINNED:
                return _periods(dates, frequency)
        return _number_keys(dates.dt.year.astype(float), None)
    if isinstance(bins, str):
        return _periods(dates, bins)
    if types.is_list_like(bins):
        given = as_dates(pd.Series(list(bins)))
        if given is None:
            raise InputError(
                'The edges for dates must be dates, as in ["2020-01-01", "2021-01-01"].'
            )
        bins = _years(given)
    years = _years(dates)

    def day(year: float) -> str:
        return (
            _EPOCH + pd.Timedelta(seconds=round((year - 1970) * _YEAR.total_seconds()))
        ).strftime("%Y-%m-%d")

    return _cut(years, _edges(years, bins), lambda low, high, _: f"{day(low)} to {day(high)}")


def _periods(dates: pd.Series, frequency: str) -> pd.Series:
    one_of("frequency for bins", frequency, ["h", "D", "W", "M", "Q", "Y"])
    return dates.dt.to_period(frequency).astype("category").cat.rename_categories(str)


def _number_keys(values: pd.Series, bins: Any) -> pd.Series:
    whole = bool((values.dropna() % 1 == 0).all()) and not values.abs().max() > 2**53
    if values.nunique() <= (_MOST_UNBINNED if bins is None else 1):
        return values.astype("Int64") if whole else values

    def label(low: float, high: float, last: bool) -> str:
        if not whole:
            return f"{low:.10g} to {high:.10g}"
        first, end = int(np.ceil(low)), int(np.floor(high) if last else np.ceil(high) - 1)
        return str(first) if first == end else f"{first} to {end}"

    edges = _round_edges(values, whole) if bins is None else _edges(values, bins)
    return _cut(values, edges, label)


def _round_edges(values: pd.Series, whole: bool) -> np.ndarray:
    """A width of 1, 2 or 5 times a power of ten."""
    least = (values.max() - values.min()) / _USUAL_BINS
    widths = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(least))
    width = widths[widths >= least][0]
    edges = width * np.arange(values.min() // width, values.max() // width + 2)
    edges[0] = min(edges[0], values.min())  # rounding may have put it above
    edges[-1] = values.max() if whole else max(edges[-1], values.max())
    return edges


def _edges(values: pd.Series, bins: Any) -> np.ndarray:
    if not types.is_list_like(bins):
        count = min(whole_number("bins", bins), 100 * MOST_GROUPS)
        return np.linspace(values.min(), values.max(), count + 1)
    finite = all(isinstance(edge, numbers.Real) and np.isfinite(float(edge)) for edge in bins)
    edges = np.array(list(bins) if finite else [], float)
    if len(edges) < 2 or (np.diff(edges) <= 0).any():
        raise InputError("bins must be a count, or two or more finite edges in rising order.")
    if outside := ((values < edges[0]) | (values > edges[-1])).sum():
        raise InputError(f"{outside:,} documents fall outside the edges in bins: widen them.")
    return edges


def _cut(
    values: pd.Series, edges: np.ndarray, label: Callable[[float, float, bool], str]
) -> pd.Series:
    """A bin holds its lower edge, and the last one its upper edge too. Namesakes are merged."""
    last = len(edges) - 2
    names = [label(*ends, i == last) for i, ends in enumerate(itertools.pairwise(edges))]
    named = pd.Series(np.array(names, object)[np.searchsorted(edges[1:-1], values, side="right")])
    return named.where(values.notna()).astype(pd.CategoricalDtype(list(dict.fromkeys(names))))
