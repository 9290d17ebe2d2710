"""Column names: the customary ones, and finding the one that a user means."""

import re
import unicodedata
from collections.abc import Collection, Sequence

import pandas as pd

from ppl_topics.corpus.options import Column, Layout
from ppl_topics.errors import InputError, one_of

TEXT = frozenset(
    {"text", "texts", "body", "content", "contents", "fulltext", "rawtext", "abstract", "article"}
    | {"document", "message", "comment", "review", "tweet", "sentence", "paragraph", "speech"}
    | {"post", "description", "response", "transcript", "tokens", "texte", "texto", "testo"}
    | {"abstractnote", "selftext"}
)
ID = frozenset({"id", "docid", "documentid", "docno", "uid", "uuid"})
DOCUMENT = ID | {"doc", "docs", "document", "docname", "file", "filename", "name"}
WORD = frozenset({"word", "words", "term", "terms", "token", "feature", "wordid", "termid"})
COUNT = frozenset({"count", "counts", "n", "freq", "frequency", "tf", "value"})

_LISTED = 12


def key(name: object) -> str:
    """A name without its case, spaces and punctuation, so that "Doc ID " meets "doc_id"."""
    return re.sub(r"[\s_.\-]+", "", unicodedata.normalize("NFKC", str(name))).casefold()


def is_unnamed(name: object) -> bool:
    """Whether this is what pandas or R calls a saved row index."""
    return key(name) in ("", "unnamed:0")


def has_text_name(cells: Sequence[str], layout: Layout) -> bool:
    wanted = {key(name) for name in layout.text_columns if not str(name).isdigit()} or TEXT
    return any(len(cell) < 1000 and key(cell) in wanted for cell in cells)


def is_plainly_header(cells: Sequence[str], layout: Layout) -> bool:
    """Whether a row names a text column, and holds nothing that looks like a document."""
    most_words = 4 if "text" in map(key, cells) else 2  # The other names can also be labels.
    is_brief = all(len(cell.split()) <= most_words for cell in cells)
    return has_text_name(cells, layout) and (is_brief or bool(layout.text_columns))


def find(table: pd.DataFrame, wanted: Column) -> int:
    """The position of the column with that name, or else that number counting from 1."""
    labels = [str(name) for name in table.columns]
    for simplify in (str, key):
        found = [i for i, label in enumerate(labels) if simplify(label) == simplify(wanted)]
        if len(found) > 1:
            numbers = " or ".join(str(position + 1) for position in found)
            raise InputError(f"Several columns are called {wanted!r}: give its number, {numbers}.")
        if found:
            return found[0]
    if re.fullmatch("[0-9]{1,9}", str(wanted)) and 1 <= int(wanted) <= len(labels):
        return int(wanted) - 1
    if len(labels) > 4 * _LISTED:
        raise InputError(f"There is no column {wanted!r} among {listed(labels)}.")
    return labels.index(one_of("column", str(wanted), labels))


def named(table: pd.DataFrame, customary: Collection[str]) -> list[int]:
    return [position for position, name in enumerate(table.columns) if key(name) in customary]


def listed(labels: Sequence[object]) -> str:
    shown = ", ".join(f"{str(label)[:60]!r}" for label in labels[:_LISTED])
    return shown + (f" and {len(labels) - _LISTED:,} more" if len(labels) > _LISTED else "")
