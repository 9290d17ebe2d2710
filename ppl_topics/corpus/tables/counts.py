"""Tables of counts: wide, with a column per word, and long, with a row per document and word."""

import unicodedata
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ppl_topics.corpus import checks
from ppl_topics.corpus.documents import Documents, Reading
from ppl_topics.corpus.options import Layout, as_columns, option
from ppl_topics.corpus.tables import cells, names, texts, values
from ppl_topics.corpus.tables.pieces import unnamed_columns
from ppl_topics.errors import InputError

_NOT_WORDS = {"year", "label", "class", "target", "total", "sum", "grandtotal", "length"} | names.ID


def numeric_columns(table: pd.DataFrame) -> list[int]:
    typed = [pd.api.types.is_numeric_dtype(dtype) for dtype in table.dtypes]
    if all(typed):
        return list(range(len(typed)))
    top = table.iloc[:15].to_numpy(object)

    def is_numeric(position: int) -> bool:
        sample = cells.filled(top[:, position]) or cells.sample(table.iloc[:, position])
        # A pivot table leaves a column blank for a word that never occurs.
        return cells.is_numeric(sample) if sample else len(typed) > 10

    return [position for position, known in enumerate(typed) if known or is_numeric(position)]


def share_of_zeros(table: pd.DataFrame) -> float:
    """A pivot table leaves them blank."""
    return (table.isin([0, "0", "0.0", ""]) | table.isna()).to_numpy().sum() / max(table.size, 1)


def read_wide(table: pd.DataFrame, layout: Layout, reading: Reading) -> Documents:
    numeric = numeric_columns(table)
    id_position = _row_labels(table, numeric, layout)
    excluded = {id_position, *(names.find(table, name) for name in as_columns(layout.not_words))}
    columns = [position for position in numeric if position not in excluded]
    if not columns:
        raise InputError(f"No column holds counts: name the text column with {option('text')}.")
    counts = _matrix(table.iloc[:, columns], layout, reading)
    labels = [str(table.columns[position]) for position in columns]
    is_unnamed = list(table.columns) == unnamed_columns(table.shape[1])
    ids, rest = texts.ids_and_rest(table, id_position, columns, reading)
    rows_are_words = ids is not None and names.key(ids.name) in names.WORD
    if rows_are_words if layout.transpose is None else layout.transpose:
        reading.choices["documents"] = "columns"
        return Documents(
            counts=counts.T,
            vocabulary=None if ids is None else list(map(str, ids)),
            ids=None if is_unnamed else values.as_ids(pd.Series(labels, name="")),
        )
    reading.choices["documents"] = "rows"
    if layout.not_words is None and (plain := _not_words(counts, labels, reading)):
        kept = [i for i in range(len(columns)) if i not in plain]
        counts, labels = counts[:, kept], [labels[i] for i in kept]
        ids, rest = texts.ids_and_rest(table, id_position, [columns[i] for i in kept], reading)
    if is_unnamed and layout.transpose is None and layout.vocabulary is None:
        reading.doubts.append(
            f"Rows were taken as documents: for the reverse, pass {option('transpose', True)}."
        )
    vocabulary = None if is_unnamed else labels
    return Documents(counts=counts, vocabulary=vocabulary, ids=ids, metadata=rest)


def _row_labels(table: pd.DataFrame, numeric: list[int], layout: Layout) -> int | None:
    if layout.ids is not None:
        return names.find(table, layout.ids)
    first = table.columns[0]
    # Only in first place can "id" or "doc" be told from the words that are spelt the same.
    is_named = names.is_unnamed(first) or names.key(first) in names.ID | {"doc", "document"}
    candidates = [0] if is_named and (0 not in numeric or not checks.is_labelled(table)) else []
    worded = sorted(set(range(table.shape[1])) - set(numeric))
    candidates += [i for i in names.named(table, names.ID) if i in worded] + worded[:1]
    return next((i for i in candidates if texts.identifies_rows(table.iloc[:, i])), None)


def _not_words(counts: sparse.csr_array, labels: list[str], reading: Reading) -> list[int]:
    """The columns that both name and size show to be no words, such as years and totals."""
    totals = counts.sum(axis=0)
    is_everywhere = np.bincount(counts.indices, minlength=len(labels)) == counts.shape[0]
    dominant = is_everywhere & (totals >= totals.sum() / 2)
    at_edge = np.isin(np.arange(len(labels)), [0, 1, len(labels) - 1])
    is_named = np.array([names.key(label) in _NOT_WORDS for label in labels])
    if plain := np.flatnonzero(dominant & is_named).tolist():
        reading.doubts.append(
            f"{names.listed([labels[i] for i in plain])} taken as metadata and not as a word: "
            f"{option('not_words')} says which columns are not words."
        )
        others = np.setdiff1d(np.arange(len(labels)), plain)
        more = _not_words(counts[:, others], [labels[i] for i in others], reading)
        return plain + others[more].tolist()
    dominant &= len(labels) > 3
    odd = [labels[i] for i in np.flatnonzero(dominant | (is_named & (at_edge | is_everywhere)))]
    if odd:
        reading.doubts.append(
            f"{names.listed(odd)} counted as word(s): name columns that are not words with "
            f"{option('not_words')}."
        )
    return []


def _matrix(table: pd.DataFrame, layout: Layout, reading: Reading) -> sparse.csr_array:
    if all(pd.api.types.is_numeric_dtype(dtype) for dtype in table.dtypes):
        return sparse.csr_array(checks.as_matrix(table))
    grid = table.to_numpy(object)
    try:
        codes, distinct = pd.factorize(grid.ravel(), use_na_sentinel=False)
    except (TypeError, UnicodeError) as error:
        raise InputError("A column of counts holds something other than numbers.") from error
    meanings = np.array([_count(cell, layout, reading) for cell in distinct])
    numbers = meanings[codes].reshape(grid.shape)
    if (is_faulty := ~(numbers >= 0) | (numbers != np.rint(numbers))).any():
        row, column = np.argwhere(is_faulty)[0]
        raise InputError(
            f"Counts are whole numbers, never negative, fractional or missing, but data row "
            f"{row + 1:,} has {grid[row, column]!r:.40} under {table.columns[column]!r}: mend it, "
            f"or see {option('text')}, {option('not_words')} and {option('decimal')}."
        )
    if any(isinstance(cell, str) and not cell for cell in distinct):
        reading.doubts.append("Blank cells were read as counts of zero.")
    return sparse.csr_array(numbers)


def _count(cell: Any, layout: Layout, reading: Reading) -> float:
    """The value of a cell, or NaN."""
    if not isinstance(cell, str):
        return float(cell) if cells.is_number(cell) and abs(cell) < 2**63 else np.nan
    if not cell:
        return 0.0
    return float(values.number(cell, layout, reading))


def is_long(table: pd.DataFrame) -> bool:
    if _long_columns_by_name(table):
        return True
    if table.shape[1] != 3:
        return False
    documents, words, counts = (cells.sample(table.iloc[:, position]) for position in range(3))
    repeats = len(set(map(str, table.iloc[:, 0]))) < len(table)
    if repeats and _could_be_numbered_triples(table):
        raise InputError(
            "Three columns of numbers could be document, word and count, or the counts of three "
            f"words: pass {option('format', 'long')} or {option('format', 'wide')}."
        )
    is_worded = not cells.is_numeric(words) and 0 < cells.mean_words(words) < 1.5
    is_text = names.key(table.columns[1]) in names.TEXT or cells.mean_words(documents) > 3
    return repeats and is_worded and cells.is_numeric(counts) and not is_text


def _could_be_numbered_triples(table: pd.DataFrame) -> bool:
    is_unnamed = list(table.columns) in (unnamed_columns(3), ["i", "j", "v"], ["i", "j", "x"])
    if not is_unnamed or len(numeric_columns(table)) < 3:
        return False
    return bool(pd.to_numeric(table.iloc[:, 2], errors="coerce").ne(0).all())


def _long_columns_by_name(table: pd.DataFrame) -> list[int] | None:
    roles = [names.named(table, role) for role in (names.DOCUMENT, names.WORD, names.COUNT)]
    if table.shape[1] > 8 or not all(len(found) == 1 for found in roles[1:]):
        return None
    word, count = roles[1][0], roles[2][0]
    rest = [i for i, name in enumerate(table.columns) if not names.is_unnamed(name)]
    rest = roles[0] or [position for position in rest if position not in (word, count)]
    return [rest[0], word, count] if len(rest) == 1 else None


def read_long(table: pd.DataFrame, layout: Layout, reading: Reading) -> Documents:
    """Documents come in order of first appearance and words in alphabetical order."""
    positions = _long_columns_by_name(table) or list(range(table.shape[1]))
    if len(positions) != 3:
        raise InputError("A long table needs three columns: document, word and count.")
    reading.choices["document, word, count"] = ", ".join(str(table.columns[i]) for i in positions)
    rows, ids = _coded(table.iloc[:, positions[0]], sort=False)
    columns, words = _coded(table.iloc[:, positions[1]], sort=True)
    counts = _matrix(table.iloc[:, positions[2:]], layout, reading).toarray().ravel()
    matrix = sparse.coo_array((counts, (rows, columns)), shape=(len(ids), len(words)))
    labels = values.as_ids(pd.Series(ids, name=table.columns[positions[0]], dtype=object))
    return Documents(counts=matrix, vocabulary=list(words), ids=labels)


def _coded(column: pd.Series, *, sort: bool) -> tuple[np.ndarray, np.ndarray]:
    spelt = (unicodedata.normalize("NFC", values.id_text(cell)) for cell in column.tolist())
    labels = np.array(list(spelt), object)
    if (is_blank := labels == "").any():
        raise InputError(
            f"Data row {is_blank.argmax() + 1:,} has nothing under {column.name!r}: fill it in. "
            'If pandas read the table, keep_default_na=False keeps the words "null" and "nan".'
        )
    return pd.factorize(labels, sort=sort)
