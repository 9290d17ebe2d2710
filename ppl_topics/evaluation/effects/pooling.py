"""Pools small groups, so that a report shows no estimate that is about a few people."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ppl_topics.errors import InputError
from ppl_topics.evaluation.effects.sampling import members
from ppl_topics.models import formulas

OTHER = "(other)"


def pooled(values: pd.Series, smallest: int) -> tuple[pd.Series, np.ndarray]:
    """With rare values as `OTHER`. Also which rows to keep: a pool that is too small is not."""
    codes = pd.factorize(values, use_na_sentinel=False)[0]
    rare = np.bincount(codes)[codes] < smallest
    if rare.sum() < smallest:
        return values, ~rare
    kinds = values.astype("category")
    kinds = kinds.cat.set_categories(dict.fromkeys([*kinds.cat.categories, OTHER]).keys())
    return kinds.mask(rare, OTHER).cat.remove_unused_categories(), np.ones(len(values), bool)


def pooled_levels(formula: str, frame: pd.DataFrame, smallest: int) -> pd.DataFrame:
    """The rows to keep, with the rare levels of each of the formula's categories pooled."""
    for name in _categories(formulas.learn_design(formula, frame)):
        values, kept = pooled(frame[name], smallest)
        if not kept.all():  # which may make a level of another column rare
            return pooled_levels(formula, frame[kept], smallest)
        frame = frame.assign(**{name: values})
    return frame


def require_no_small_cell(design: formulas.Design, frame: pd.DataFrame, smallest: int) -> None:
    """An interaction can single out a few documents, though each of its levels is common."""
    matrix = design.matrix(frame)
    exposed = (np.count_nonzero(matrix, axis=0) < smallest).any()
    if names := _categories(design):
        cells = frame.groupby(names, observed=True).ngroup().to_numpy()
        fitted = np.square(members(cells).T @ np.linalg.qr(matrix)[0]).sum(1)
        sizes = np.bincount(cells)
        exposed |= (np.isclose(fitted, sizes) & (sizes < smallest)).any()
    if exposed:
        raise InputError(
            f"{design.formula!r} singles out fewer than {smallest} documents, which a report "
            "does not show: merge rare levels, drop the interaction, or use fit.effects."
        )


def notes(frame: pd.DataFrame, given: int, smallest: int) -> Iterator[str]:
    """`frame` is what became of `given` documents."""
    if smallest > 1 and frame.isin([OTHER]).any(axis=None):
        yield f"Groups of fewer than {smallest} documents are pooled as {OTHER}."
    if left := given - len(frame):
        yield f"{left:,} documents are left out, since their groups hold fewer than {smallest}."


def _categories(design: formulas.Design) -> list[str]:
    return [name for name, kind in design.columns.items() if kind == formulas.CATEGORY]
