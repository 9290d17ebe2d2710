"""Decide whether a table holds text, wide counts or long counts, and read it as that."""

import dataclasses
import re

import pandas as pd

from ppl_topics.corpus.documents import Documents, Reading
from ppl_topics.corpus.options import Layout, option
from ppl_topics.corpus.tables import cells, counts, names, texts, values
from ppl_topics.corpus.tables.grid import unnamed_columns
from ppl_topics.errors import InputError

KINDS = ("wide", "long")
MALLET_COLUMNS = ["id", "label", "text"]
_TOTAL = re.compile(r"(grand )?totals?:?|sum", re.IGNORECASE)


def table_documents(
    table: pd.DataFrame, layout: Layout, reading: Reading, *, is_typed: bool
) -> Documents:
    """`is_typed` says that the table's source has types of its own, which are to be kept."""
    if table.empty:
        raise InputError("The corpus is empty: the table has no rows of data.")
    if not is_typed:
        table = without_totals(table, reading)
    kind = kind_of(table, layout, reading)
    if kind == "text" and is_mallet(table, layout, reading):
        table = table.set_axis(MALLET_COLUMNS, axis=1)
        layout = dataclasses.replace(layout, ids="id")
    if kind == "text":
        found = texts.read_texts(table, layout, reading)
    else:
        reading.choices["table"] = f"{kind} counts"
        found = (counts.read_wide if kind == "wide" else counts.read_long)(table, layout, reading)
    if not is_typed and found.metadata is not None:
        found.metadata = values.typed(found.metadata, layout, reading)
    return found


def kind_of(table: pd.DataFrame, layout: Layout, reading: Reading) -> str:
    if layout.format in KINDS:
        return layout.format
    if layout.text_columns:
        return "text"
    if layout.not_words or layout.transpose is not None:
        return "wide"
    if counts.is_long(table):
        return "long"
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
    if longest <= 1 or (longest < 3 and len(numeric) >= 3):
        return "wide" if len(numeric) > 1 or not others else "text"
    if len(numeric) < 3 or not counts.is_mostly_zeros(table.iloc[:200, numeric]):
        return "text"
    if len(numeric) < 20:
        reading.doubts.append(
            "The table's text was counted: if its columns of numbers are word counts, pass "
            f"{option('format', 'wide')}."
        )
        return "text"
    reading.doubts.append(
        "The table was read as counts, a column per word: to count its text instead, name that "
        f"column with {option('text')}."
    )
    return "wide"


def is_mallet(table: pd.DataFrame, layout: Layout, reading: Reading) -> bool:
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


def totals_label(table: pd.DataFrame) -> str | None:
    """The label of the last row, if it looks like a row of totals."""
    last = cells.filled(table.iloc[-1])
    is_labelled = len(last) >= 2 and _TOTAL.fullmatch(str(last[0]))
    return last[0] if is_labelled and all(map(cells.is_number, last[1:])) else None


def without_totals(table: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    if len(table) < 3 or not (label := totals_label(table)) or not counts.ends_with_sums(table):
        return table
    reading.doubts.append(f"The last row, {label!r}, adds up the others and was left out.")
    return table.iloc[:-1]
