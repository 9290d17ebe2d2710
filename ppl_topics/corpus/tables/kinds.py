"""Decide whether a table holds text, wide counts or long counts, and read it as that."""

import re

import pandas as pd

from ppl_topics.corpus.documents import Documents, Reading
from ppl_topics.corpus.options import Layout, option
from ppl_topics.corpus.tables import cells, counts, names, texts, values
from ppl_topics.corpus.tables.grid import unnamed_columns
from ppl_topics.errors import InputError

KINDS = ("wide", "long")
_TOTAL = re.compile(r"(grand )?totals?:?|sum", re.IGNORECASE)


def table_documents(
    table: pd.DataFrame, layout: Layout, reading: Reading, *, is_typed: bool
) -> Documents:
    """`is_typed` says that the table's source has types of its own, which are to be kept."""
    if table.empty:
        raise InputError("The corpus is empty: the table has no rows of data.")
    if not is_typed:
        table = _without_totals(table, reading)
    kind = layout.format if layout.format in KINDS else _kind(table, layout, reading)
    if kind == "text":
        found = texts.read_texts(_with_mallet_names(table), layout, reading)
    else:
        reading.choices["table"] = f"{kind} counts"
        found = (counts.read_wide if kind == "wide" else counts.read_long)(table, layout, reading)
    if not is_typed and found.metadata is not None:
        found.metadata = values.typed(found.metadata, layout, reading)
    return found


def _kind(table: pd.DataFrame, layout: Layout, reading: Reading) -> str:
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
    longest = max(words.values(), default=0)
    if longest <= 1 or (longest < 3 and len(numeric) >= 3):
        return "wide" if len(numeric) > 1 or not others else "text"
    if len(numeric) < 20 or not counts.is_mostly_zeros(table.iloc[:200, numeric]):
        return "text"
    reading.doubts.append(
        "The table was read as counts, a column per word: to count its text instead, name that "
        f"column with {option('text')}."
    )
    return "wide"


def _with_mallet_names(table: pd.DataFrame) -> pd.DataFrame:
    if list(table.columns) != unnamed_columns(3) or table.iloc[:, 0].nunique() < len(table) / 2:
        return table
    first, second, third = (cells.mean_words(cells.sample(table.iloc[:, i])) for i in range(3))
    is_mallet = first <= 1 and second <= 2 and third > second
    return table.set_axis(["id", "label", "text"], axis=1) if is_mallet else table


def _without_totals(table: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    last = cells.filled(table.iloc[-1])
    if len(table) < 3 or len(last) < 2 or not _TOTAL.fullmatch(str(last[0])):
        return table
    if not all(map(cells.is_number, last[1:])) or not counts.ends_with_sums(table):
        return table
    reading.doubts.append(f"The last row, {last[0]!r}, adds up the others and was left out.")
    return table.iloc[:-1]
