"""A table with a column of text: find it, and the column of ids."""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import pandas as pd

from ppl_topics.corpus.checks import is_labelled, storable
from ppl_topics.corpus.documents import Documents, Reading
from ppl_topics.corpus.options import Layout, option
from ppl_topics.corpus.tables import cells, dates, names, values
from ppl_topics.errors import InputError

_DOMINANCE = 3  # A column is obviously the text if it has this many times the words of any other.


def text_positions(table: pd.DataFrame, layout: Layout, reading: Reading) -> list[int]:
    chosen = [names.find(table, name) for name in layout.text_columns]
    chosen = chosen or [_obvious_text(table, reading)]
    reading.choices["text column"] = ", ".join(str(table.columns[i]) for i in chosen)
    return chosen


def table_texts(table: pd.DataFrame, chosen: list[int], *, as_tokens: bool = False) -> Documents:
    if as_tokens and len(chosen) == 1:
        return as_documents(table.iloc[:, chosen[0]], as_tokens=True)
    parts = (map(_passages, table.iloc[:, position]) for position in chosen)
    return Documents(texts=["\n\n".join(texts) for texts in zip(*parts, strict=True)])


def are_passages(column: pd.Series) -> bool:
    """Whether its lists hold paragraphs or titles, as web services give them, and not tokens."""
    sample = cells.sample(column)
    items = [item for cell in sample if is_list(cell) for item in cell]
    return cells.mean_words(items) > 3 or any(isinstance(x, dict) and "text" in x for x in items)


def _passages(cell: Any) -> str:
    if isinstance(cell, dict) and "text" in cell:  # Telegram's links and bold words
        return _passages(cell["text"])
    return "\n\n".join(map(_passages, cell)) if is_list(cell) else _as_text(cell)


def as_documents(items: Iterable[Any], *, as_tokens: bool = False) -> Documents:
    """Texts, or lists of tokens. A missing one is an empty document."""
    items = list(items)
    if not (as_tokens or any(map(is_list, items))):
        return Documents(texts=[_as_text(item) for item in items])
    return Documents(tokens=[_as_tokens(item) for item in items])


def is_list(item: object) -> bool:
    return isinstance(item, list | tuple | np.ndarray)


def _as_text(item: object) -> str:
    if isinstance(item, str):
        return str(item)
    if cells.is_missing(item):
        return ""
    if isinstance(item, bytes):
        try:
            return item.decode()
        except UnicodeDecodeError as error:
            raise InputError("A document is bytes that are not UTF-8: decode it first.") from error
    if not pd.api.types.is_scalar(item):
        raise InputError(f"A document must be text or a list of words, not {item!r:.60}.")
    return str(item)


def _as_tokens(item: Any) -> list[str]:
    if cells.is_missing(item) or (isinstance(item, str) and not item):
        return []
    if not is_list(item) or not all(isinstance(token, str) for token in item):
        raise InputError(f"Some documents are lists of words, but one is {item!r:.60}.")
    return [storable(str(token)) for token in item if token]


def _obvious_text(table: pd.DataFrame, reading: Reading) -> int:
    samples = [cells.sample(table.iloc[:, position]) for position in range(table.shape[1])]
    words = [0 if _are_dates(sample) else cells.mean_words(sample) for sample in samples]
    position = _by_name(table, samples, words)
    if position is None:
        position = int(np.argmax(words))
        rival = max((n for i, n in enumerate(words) if i != position), default=0)
        # Labels and names have a word or so however short the texts are.
        if words[position] <= rival or (rival > 1.5 and words[position] < _DOMINANCE * rival):
            raise InputError(
                f"No column is obviously the text: choose by name or number from "
                f"{names.listed(list(table.columns))} with {option('text')}."
            )
    if names.key(table.columns[position]) != "text":
        _report_other_prose(table, words, position, reading)
    return position


def _are_dates(sample: list[Any]) -> bool:
    return all(isinstance(cell, str) and dates.respelt(cell) for cell in sample)


def _by_name(table: pd.DataFrame, samples: list[list[Any]], words: list[float]) -> int | None:
    if len(exact := names.named(table, {"text"})) == 1:
        return exact[0]
    # In a list of references, the authors' addresses or the works cited may be longer.
    is_references = names.named(table, {"title", "articletitle", "documenttitle", "ti"})
    abstracts = [i for i in names.named(table, {"abstract", "abstractnote", "ab"}) if words[i] > 3]
    if is_references and len(abstracts) == 1 and not names.named(table, {"fulltext", "body"}):
        return abstracts[0]
    customary = [i for i in names.named(table, names.TEXT) if not cells.is_numeric(samples[i])]
    if len(customary) == 1 and words[customary[0]] >= max(words):
        return customary[0]
    return None


def _report_other_prose(
    table: pd.DataFrame, words: list[float], chosen: int, reading: Reading
) -> None:
    others = [table.columns[i] for i, n in enumerate(words) if n >= 3 and i != chosen]
    if others:
        reading.doubts.append(
            f"The text was taken from {table.columns[chosen]!r} and not {names.listed(others)}: "
            f"{option('text')} chooses another column, or several."
        )


def likely_ids(table: pd.DataFrame, besides: Collection[int]) -> list[int]:
    saved_index = [0] if names.is_unnamed(table.columns[0]) else []
    return [i for i in [*names.named(table, names.ID), *saved_index] if i not in besides]


def identifies_rows(column: pd.Series) -> bool:
    labels = set(map(values.id_text, column))
    return len(labels) == len(column) and "" not in labels


def ids_and_rest(
    table: pd.DataFrame, id_position: int | None, used: Collection[int], reading: Reading
) -> tuple[pd.Index | None, pd.DataFrame]:
    """The ids, and the columns that remain as metadata, by position."""
    taken = {*used, id_position}
    rest = table.iloc[:, [i for i in range(table.shape[1]) if i not in taken]]
    if id_position is None:
        return table.index if is_labelled(table) else None, rest.reset_index(drop=True)
    reading.choices["id column"] = str(table.columns[id_position]) or "the first"
    return values.as_ids(table.iloc[:, id_position]), rest.reset_index(drop=True)
