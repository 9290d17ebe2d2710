"""Decide whether a table holds text, wide counts or long counts, and read it as that."""

import dataclasses
import re
from collections import deque
from collections.abc import Iterator

import numpy as np
import pandas as pd

from ppl_topics.corpus.documents import Documents, Reading
from ppl_topics.corpus.options import Layout, option
from ppl_topics.corpus.tables import cells, counts, names, texts, values
from ppl_topics.corpus.tables.pieces import Table, unnamed_columns
from ppl_topics.corpus.workspace import Workspace
from ppl_topics.errors import InputError

KINDS = ("wide", "long")
_MALLET_COLUMNS = ["id", "label", "text"]
_TOTAL = re.compile(r"(grand )?totals?:?|sum", re.IGNORECASE)


def table_documents(
    table: Table, layout: Layout, reading: Reading, space: Workspace
) -> Iterator[Documents]:
    if next(iter(table), pd.DataFrame()).empty:
        raise InputError("The corpus is empty: the table has no rows of data.")
    table = without_totals(table, reading)
    kind = _kind_of(next(iter(table)), layout, reading)
    if kind == "text":
        return _texts(table, layout, reading)
    space.warn_whole("a table of counts")
    reading.choices["table"] = f"{kind} counts"
    read = counts.read_wide if kind == "wide" else counts.read_long
    found = read(table.whole(), layout, reading)
    if not table.is_typed and found.metadata is not None:
        found.metadata = values.typed(found.metadata, layout, reading)
    return iter([found])


def _texts(table: Table, layout: Layout, reading: Reading) -> Iterator[Documents]:
    overview = table.overview()
    if _is_mallet(overview, layout, reading):
        overview = overview.set_axis(_MALLET_COLUMNS, axis=1)
        table = table.changed(lambda piece: piece.set_axis(_MALLET_COLUMNS, axis=1))
        layout = dataclasses.replace(layout, ids="id")
    chosen = texts.text_positions(overview, layout, reading)
    id_position = table.id_column(layout, besides=chosen)
    if id_position is not None:
        reading.choices["id column"] = str(overview.columns[id_position]) or "the first"
    elif unusable := names.named(overview, names.ID):
        reading.doubts.append(
            f"Column {overview.columns[unusable[0]]!r} has blank or repeated values, so it is "
            f"metadata: {option('ids')} makes it the ids all the same."
        )
    others = [i for i in range(overview.shape[1]) if i not in (*chosen, id_position)]
    rest = table.changed(lambda piece: piece.iloc[:, others].reset_index(drop=True))
    as_tokens = any(any(map(texts.is_list, piece.iloc[:, chosen[0]])) for piece in table)
    as_tokens = as_tokens and not texts.are_passages(overview.iloc[:, chosen[0]])
    parts = zip(table, table.ids(id_position), rest.typed(layout, reading), strict=True)
    for piece, ids, metadata in parts:
        found = texts.table_texts(piece, chosen, as_tokens=as_tokens)
        yield dataclasses.replace(found, ids=ids, metadata=metadata)


def _kind_of(table: pd.DataFrame, layout: Layout, reading: Reading) -> str:
    if layout.format in KINDS:
        return layout.format
    if layout.text_columns:
        return "text"
    if layout.not_words or layout.transpose is not None:
        return "wide"
    if counts.is_long(table):
        return "long"
    if any(cells.mean_words(cells.sample(table.iloc[:, i])) for i in names.named(table, {"text"})):
        return "text"  # even if most of its texts are numbers
    numeric = counts.numeric_columns(table)
    others = sorted(set(range(table.shape[1])) - set(numeric))
    words = {i: cells.mean_words(cells.sample(table.iloc[:, i])) for i in others}
    # "document" heads ids as often as texts.
    has_text_name = any(
        i in words and (words[i] > 2 or names.key(table.columns[i]) != "document")
        for i in names.named(table, names.TEXT)
    )
    if has_text_name or not set(numeric) - set(names.named(table, names.ID)):
        return "text"
    labels = set(names.named(table, names.DOCUMENT - names.TEXT | {""}))
    longest = max((n for i, n in words.items() if i not in labels), default=0)
    used = [i for i in numeric if cells.sample(table.iloc[:, i])]
    zeros = counts.share_of_zeros(table.iloc[:200, used])
    if longest <= 1 or (longest < 3 and len(used) >= 3):
        if len(numeric) < 2 and others:
            return "text"
        # Nearly every table of word counts has zeros, and short labels if any. A survey need not.
        answers = max((n for i, n in words.items() if i and i not in labels), default=0)
        if not answers or (zeros > 0.1 and (answers <= 1 or len(used) >= 20)):
            if (answers > 1 or not zeros) and not layout.given() & {"vocabulary", "not_words"}:
                reading.doubts.append(
                    "The table was read as counts, a column for each word, though it has "
                    f"{'short texts' if zeros else 'no zeros'}: confirm that with "
                    f"{option('format', 'wide')}, or name a column with {option('text')}."
                )
            return "wide"
    elif len(used) < 3 or zeros <= 0.4:
        return "text"
    elif len(used) < 20:
        reading.doubts.append(
            "The table's text was counted: if its columns of numbers are word counts, pass "
            f"{option('format', 'wide')}."
        )
        return "text"
    worded = [table.columns[i] for i in sorted(words, key=lambda i: -words[i])[:5]]
    raise InputError(
        f"It is not clear where its documents are: name the column of text, such as "
        f"{names.listed(worded)}, with {option('text')}. If each column of numbers stands for a "
        f"word, pass {option('format', 'wide')}."
    )


def _is_mallet(table: pd.DataFrame, layout: Layout, reading: Reading) -> bool:
    if list(table.columns) != unnamed_columns(3) or layout.ids is not None:
        return False
    if any(str(name).startswith("column") for name in layout.text_columns):
        return False
    # MALLET's own files are tab-separated, and some repeat an id under another label.
    fewest_ids = len(table) / 2 if reading.choices.get("separator") == repr("\t") else len(table)
    first, second, third = (cells.mean_words(cells.sample(table.iloc[:, i])) for i in range(3))
    return (
        len(set(table.iloc[:, 0])) >= fewest_ids and first <= 1 and second <= 2 and third > second
    )


def without_totals(table: Table, reading: Reading) -> Table:
    if table.is_typed or (last := deque(table, maxlen=1)[0].iloc[-1:]).empty:
        return table
    label, *numbers = cells.filled(last.iloc[0]) or [""]
    if not (_TOTAL.fullmatch(str(label)) and numbers and all(map(cells.is_number, numbers))):
        return table
    summed = [position for position, cell in enumerate(last.iloc[0]) if cells.is_number(cell)][:20]

    def sums(piece: pd.DataFrame) -> np.ndarray:
        return np.array([pd.to_numeric(piece.iloc[:, i], errors="coerce").sum() for i in summed])

    if last.index[0] < 2 or not np.allclose(sum(map(sums, table)), 2 * sums(last)):
        return table
    reading.doubts.append(f"The last row, {label!r}, adds up the others and was left out.")
    return Table(lambda: filter(len, (x.drop(index=last.index, errors="ignore") for x in table)))
