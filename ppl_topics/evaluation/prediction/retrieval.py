"""Retrieval by the cosine of document vectors, from any model or none.

Queries go through in blocks, so queries x documents is never held whole.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ppl_topics.errors import InputError, whole_number

_ENTRIES_AT_ONCE = 1 << 21
_POINTS = 60


def nearest(queries: Any, documents: Any, count: int = 10) -> pd.DataFrame:
    """Find the documents most like each query, by the cosine of their vectors.

    Ties go to the earlier document. A vector of zeros has cosine 0 with everything.

    Args:
        queries: A row for each query: a table from `Fit.transform`, whose index gives the ids, or
            an array, dense or sparse.
        documents: The documents to search, in the same form and with the same columns.
        count: How many documents to list for each query.

    Returns:
        A table with the columns `query`, `rank` (from 1), `document` and `cosine`.

    Example:
        >>> pt.evaluation.nearest(fit.transform(test), fit.transform(train), count=5)
    """
    query_vectors, vectors = _unit_rows(queries, documents)
    count = min(whole_number("count", count), vectors.shape[0])
    found, cosines = [], []
    for _, block in _cosines(query_vectors, vectors):
        found.append(np.argsort(-block, axis=1, kind="stable")[:, :count].copy())
        cosines.append(np.take_along_axis(block, found[-1], axis=1))
    columns = {
        "query": _ids(queries, query_vectors).repeat(count),
        "rank": np.tile(np.arange(1, count + 1), query_vectors.shape[0]),
        "document": _ids(documents, vectors)[np.concatenate(found).ravel()],
        "cosine": np.concatenate(cosines).ravel(),
    }
    return pd.DataFrame(columns)


def precision_recall(
    queries: Any, documents: Any, query_labels: Any, document_labels: Any
) -> pd.DataFrame:
    """Measure how well a search by cosine finds documents that have the query's label.

    A retrieved document counts for the share of the query's labels that it has. Documents with
    equal cosines share their hits equally.

    Args:
        queries: A vector for each query, as for `nearest`.
        documents: A vector for each document to search.
        query_labels: For each query, one label, or a list or set of them.
        document_labels: The same for each document.

    Returns:
        The mean `precision` and `recall` over the queries, by the number of documents `retrieved`.
        A query that no document could satisfy is left out, and `attrs["queries"]` counts the rest.

    Example:
        >>> vectors = fit.transform(test), fit.transform(train)
        >>> labels = test.metadata["party"], train.metadata["party"]
        >>> pt.evaluation.precision_recall(*vectors, *labels)
    """
    query_vectors, vectors = _unit_rows(queries, documents)
    size = vectors.shape[0]
    wanted, held = _label_matrices(query_labels, query_vectors.shape[0], document_labels, size)
    answerable = np.flatnonzero(wanted @ held.sum(axis=0))
    if not len(answerable):
        raise InputError("No query shares a label with any document: check that the labels match.")
    wanted, cuts = wanted[answerable], np.unique(np.geomspace(1, size, _POINTS).round().astype(int))
    precision, recall = np.zeros((2, len(cuts)))
    for rows, block in _cosines(query_vectors[answerable], vectors):
        for cosines, relevance in zip(block, (wanted[rows] @ held.T).toarray(), strict=True):
            hits = _hits(cosines, relevance, cuts)
            precision += hits / cuts
            recall += hits / hits[-1]
    means = {"recall": recall / len(answerable), "precision": precision / len(answerable)}
    curve = pd.DataFrame(means, pd.Index(cuts, name="retrieved"))
    curve.attrs["queries"] = len(answerable)
    return curve


def _hits(cosines: np.ndarray, relevance: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    order = np.argsort(-cosines)
    ends = np.append(np.flatnonzero(np.diff(cosines[order])), len(order) - 1)  # of runs of ties
    return np.interp(cuts, np.append(0, ends + 1), np.append(0, relevance[order].cumsum()[ends]))


def _cosines(queries: Any, documents: Any) -> Iterator[tuple[slice, np.ndarray]]:
    step, columns = max(1, _ENTRIES_AT_ONCE // documents.shape[0]), documents.T
    columns = columns.tocsr() if sparse.issparse(columns) else columns
    for start in range(0, queries.shape[0], step):
        block = queries[start : start + step] @ columns
        block = block.toarray() if sparse.issparse(block) else block
        # Rounding keeps equal vectors tied, wherever in the product they fall.
        yield slice(start, start + step), block.round(12)


def _normalised(rows: Any, norm: str = "l2") -> Any:
    from sklearn.preprocessing import normalize  # slow to import

    return normalize(rows, norm)


def _unit_rows(queries: Any, documents: Any) -> tuple[Any, Any]:
    rows = []
    for name, vectors in {"queries": queries, "documents": documents}.items():
        try:
            given = sparse.csr_array(vectors) if sparse.issparse(vectors) else np.asarray(vectors)
            rows.append(_normalised(given.astype(float)))
        except (ValueError, TypeError) as error:
            raise InputError(
                f"{name} must be a table of finite numbers with a row per document, such as "
                f"fit.transform gives ({str(error).splitlines()[0]})"
            ) from error
    if rows[0].shape[1] != rows[1].shape[1]:
        raise InputError(
            f"The queries have {rows[0].shape[1]} columns and the documents {rows[1].shape[1]}: "
            "transform both with the same fit."
        )
    return rows[0], rows[1]


def _ids(given: Any, vectors: Any) -> pd.Index:
    return given.index if isinstance(given, pd.DataFrame) else pd.RangeIndex(vectors.shape[0])


def _label_matrices(
    query_labels: Any, queries: int, document_labels: Any, documents: int
) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Queries x labels, with rows that sum to 1; and documents x labels, with ones."""
    sets = _label_sets("query_labels", query_labels, queries)
    sets += _label_sets("document_labels", document_labels, documents)
    codes, labels = pd.factorize(pd.Series([label for row in sets for label in row], dtype=object))
    offsets = np.cumsum([0, *map(len, sets)])
    ones = sparse.csr_array((np.ones(len(codes)), codes, offsets), (len(sets), max(len(labels), 1)))
    return _normalised(ones[:queries], "l1"), ones[queries:]


def _label_sets(name: str, labels: Any, expected: int) -> list[list[Any]]:
    if not pd.api.types.is_list_like(labels) or getattr(labels, "ndim", 1) != 1:
        raise InputError(f"{name} must have one entry per document: a label, or a list of labels.")
    rows = [row if pd.api.types.is_list_like(row) else [row] for row in labels]
    if len(rows) != expected:
        raise InputError(f"{name} has {len(rows):,} entries for {expected:,} documents.")
    return [[label for label in dict.fromkeys(row) if not pd.isna(label)] for row in rows]
