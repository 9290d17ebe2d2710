"""A corpus as HTML, for notebooks. Everything that came from the user is escaped."""

from collections.abc import Sequence
from html import escape

import numpy as np
import pandas as pd
from scipy import sparse

_ROWS, _COLUMNS, _WORDS, _CHARACTERS = 5, 8, 12, 120
# MathJax, which would read text between two $ as mathematics, skips these classes.
_NO_MATHS = "tex2jax_ignore mathjax_ignore"


def corpus_html(
    counts: sparse.csr_array, words: Sequence[str], table: pd.DataFrame, texts: Sequence[str] | None
) -> str:
    """Its size, its commonest words, and its first documents with their `table` of metadata."""

    def commonest(totals: np.ndarray) -> str:
        return ", ".join(words[w] for w in np.argsort(-totals, kind="stable")[:_WORDS] if totals[w])

    lengths = counts.sum(axis=1)
    facts = [
        f"<b>Corpus</b>: {len(table):,} documents, {len(words):,} words, {lengths.sum():,} tokens",
        f"Tokens in a document: median {np.median(lengths):,.0f}, longest {lengths.max():,}; "
        f"{(lengths == 0).sum():,} empty",
        f"Commonest words: {escape(commonest(counts.sum(axis=0)))}",
    ]
    rows = [_row("th", ["id", *table.columns[:_COLUMNS], "tokens", "text" if texts else "words"])]
    for n, values in enumerate(table.iloc[:_ROWS, :_COLUMNS].itertuples(name=None)):
        content = texts[n] if texts else commonest(counts[[n]].sum(axis=0))
        rows.append(_row("td", [*values, lengths[n], content]))
    body = f"<p>{'<br>'.join(facts)}</p><table>{''.join(rows)}</table>"
    return f'<div class="{_NO_MATHS}">{body}</div>'


def _row(tag: str, values: list[object]) -> str:
    short = (text[:_CHARACTERS] + "…" * (len(text) > _CHARACTERS) for text in map(str, values))
    cells = (f'<{tag} style="text-align: left">{escape(text)}</{tag}>' for text in short)
    return f"<tr>{''.join(cells)}</tr>"
