"""What the options learn of single documents or authors, and so keep out of a shared model."""

import json

import numpy as np

from ppl_topics.models.options.levels import AXIS

SMALLEST_GROUP = 5  # documents behind anything that is shared: a row of covariates, or a mean


def is_private_axis(name: object) -> bool:
    return str(name).endswith(AXIS)


def settings_to_share(settings: str, count: int) -> str:
    """Without the values of a `(1 | column)`, and with its example covariates pooled."""
    parsed = json.loads(settings)
    prevalence = (parsed.get("coding") or {}).get("prevalence")
    if not isinstance(prevalence, dict):
        return settings
    if "rows" in prevalence:
        prevalence["rows"] = pooled_rows(np.array(prevalence["rows"]), count).tolist()
    if "levels" in prevalence:
        prevalence["levels"] = {column: [] for column in prevalence["levels"]}
    return json.dumps(parsed)


def pooled_rows(rows: np.ndarray, out_of: int) -> np.ndarray:
    """Each row that few documents share becomes the mean of a group of its neighbours.

    The rows are evenly spaced among `out_of` sorted ones, so a repeat stands for all between.
    """
    _, kind, repeats = np.unique(rows, axis=0, return_inverse=True, return_counts=True)
    sharing = np.maximum(repeats, (repeats - 1) * out_of // len(rows))[kind.ravel()]
    left, pooled = np.flatnonzero(sharing < SMALLEST_GROUP), rows.copy()
    if len(left) < SMALLEST_GROUP and len(common := np.delete(rows, left, 0)):
        pooled[left] = common[np.square(rows[left, None] - common).sum(2).argmin(1)]
        return pooled
    while len(left):  # microaggregation, from the outside in
        outermost = rows[left[np.square(rows[left] - rows[left].mean(0)).sum(1).argmax()]]
        left = left[np.square(rows[left] - outermost).sum(1).argsort(kind="stable")]
        size = SMALLEST_GROUP if len(left) >= 2 * SMALLEST_GROUP else len(left)
        pooled[left[:size]], left = rows[left[:size]].mean(0).round(4), left[size:]
    return pooled
