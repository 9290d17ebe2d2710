"""How the documents were sampled: in which clusters, and with which survey weights."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from ppl_topics.corpus import Corpus
from ppl_topics.errors import InputError
from ppl_topics.evaluation.effects import grouping
from ppl_topics.evaluation.effects.sampling import Clusters

LONGEST_SCALE = 7  # points of a rating, whose labels are often a column of their own
_COINCIDENCE = 1e-3  # the chance below which a constant term is not put down to luck


def named_clusters(corpus: Corpus, cluster: Any) -> Clusters:
    if cluster is True:
        raise InputError('cluster must name a column, as in cluster="author", or be False.')
    values = grouping.column(corpus, cluster, "cluster")
    if missing := values.isna().sum():
        raise InputError(
            f"cluster is missing for {missing:,} of {len(values):,} documents: fill it in, with a "
            "value of its own for each document that stands alone."
        )
    return Clusters(grouping.categories(values)[0], cluster if isinstance(cluster, str) else None)


def chosen_clusters(
    metadata: pd.DataFrame, variables: Mapping[str, tuple[pd.Series, int]], fitted: str | None
) -> Clusters | None:
    """The largest units to which a variable belongs, or those by which the fit was sampled.

    `variables` has each one's values, and the number of coefficients that it takes with the
    intercept. The reason names a column, and none of its values, since a report shows it.
    """
    coded = {name: (unit_codes(values), size) for name, (values, size) in variables.items()}
    found = list(_candidates(metadata, coded, fitted))
    return min(found, key=lambda clusters: clusters.codes.max(), default=None)


def _candidates(
    metadata: pd.DataFrame, variables: dict[str, tuple[np.ndarray, int]], fitted: str | None
) -> Iterator[Clusters]:
    for label, values in metadata.items():
        name = str(label)
        if not (name == fitted or _may_name_units(values)):
            continue
        codes = unit_codes(values)
        count = codes.max() + 1
        if count == len(codes):
            continue
        first = np.unique(codes, return_index=True)[1][codes]
        within = {x: own for x, (own, _) in variables.items() if (own[first] == own).all()}
        # Where the terms give each unit a mean of its own, the question is about those units.
        if name == fitted and count > max((variables[x][1] for x in within), default=1):
            reason = "the fit was sampled so"
        elif count <= LONGEST_SCALE and within and count == _count(*within.values()):
            continue  # it only spells the variables another way
        elif owned := [
            x
            for x, own in within.items()
            if x != name and count >= 2 * variables[x][1] and not _by_luck(own, count)
        ]:
            reason = f"{owned[0]} is constant within its values"
        else:
            continue
        yield Clusters(
            codes, name, f"Documents are clustered by {name}, since {reason} (see cluster)."
        )


def _may_name_units(values: pd.Series) -> bool:
    """Measurements and lists of tags do not."""
    if types.is_float_dtype(values):
        return bool((values.dropna() % 1 == 0).all())
    return values.dtype != object or bool(values.map(types.is_hashable).all())


def unit_codes(values: pd.Series) -> np.ndarray:
    """A document without a value stands alone."""
    codes, found = pd.factorize(values)
    return np.where(codes < 0, len(found) + np.cumsum(codes < 0) - 1, codes)


def _count(*columns: np.ndarray) -> int:
    """Of the combinations that occur."""
    return len(pd.MultiIndex.from_arrays(columns).unique())


def _by_luck(variable: np.ndarray, clusters: int) -> bool:
    """Would shuffled values also agree within every cluster, as in a column of near-unique ids?"""
    agreeing = np.square(np.bincount(variable) / len(variable)).sum()
    return bool((len(variable) - clusters) * np.log(agreeing) > np.log(_COINCIDENCE))


def survey_weights(corpus: Corpus, weights: Any) -> np.ndarray | None:
    if weights is None:
        return None
    values = grouping.column(corpus, weights, "weights").infer_objects()
    if missing := values.isna().sum():
        raise InputError(
            f"weights is missing for {missing:,} of {len(values):,} documents: fill it in, with 0 "
            "for a document that should not count."
        )
    if not types.is_any_real_numeric_dtype(values) and not types.is_bool_dtype(values):
        raise InputError(f"weights must be numbers, not values such as {values.iloc[0]!r}.")
    numbers = values.to_numpy(float)
    if wrong := np.sum((numbers < 0) | np.isinf(numbers)):
        raise InputError(
            f"weights is negative or infinite for {wrong:,} of {len(values):,} documents: if that "
            "codes a missing weight, make it 0."
        )
    if not numbers.any():
        raise InputError("All the weights are 0: at least one must be above it.")
    return numbers / numbers.max()
