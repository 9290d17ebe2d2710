"""A corpus as HTML, for notebooks. Everything that came from the user is escaped."""

from html import escape
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from ppl_topics.corpus.corpus import Corpus

_ROWS, _COLUMNS, _WORDS, _CHARACTERS = 5, 8, 12, 120
# MathJax, which would read text between two $ as mathematics, skips these classes.
_NO_MATHS = "tex2jax_ignore mathjax_ignore"


def corpus_html(corpus: "Corpus") -> str:
    """Its size, its commonest words, and its first documents with their metadata."""
    facts = [
        f"<b>Corpus</b>: {len(corpus):,} documents, {len(corpus.vocabulary):,} words, "
        f"{corpus.lengths.sum():,} tokens"
    ]
    if len(corpus):
        facts.append(
            f"Tokens in a document: median {np.median(corpus.lengths):,.0f}, longest "
            f"{corpus.lengths.max():,}; {(corpus.lengths == 0).sum():,} empty"
        )
        facts.append(f"Commonest words: {escape(_commonest(corpus, corpus.counts.sum(axis=0)))}")
    return f'<div class="{_NO_MATHS}"><p>{"<br>".join(facts)}</p>{_first_documents(corpus)}</div>'


def _commonest(corpus: "Corpus", counts: np.ndarray) -> str:
    order = np.argsort(-counts, kind="stable")[:_WORDS]
    return ", ".join(corpus.vocabulary[word] for word in order if counts[word])


def _first_documents(corpus: "Corpus") -> str:
    shown = range(min(len(corpus), _ROWS))
    metadata = corpus.metadata.iloc[:_ROWS, :_COLUMNS]
    if corpus.texts is None:
        kind, contents = "words", [_commonest(corpus, corpus.counts[[n]].sum(0)) for n in shown]
    else:
        kind, contents = "text", [corpus.texts[n] for n in shown]
    rows = [_row("th", ["id", *metadata.columns, "tokens", kind])]
    rows += [
        _row("td", [corpus.ids[n], *_values(metadata, n), corpus.lengths[n], contents[n]])
        for n in shown
    ]
    return f"<table>{''.join(rows)}</table>"


def _values(metadata: pd.DataFrame, row: int) -> list[object]:
    return [column.iloc[row] for _, column in metadata.items()]  # a row would make ints floats


def _row(tag: str, values: list[object]) -> str:
    texts = (str(value) for value in values)
    short = (text[:_CHARACTERS] + "…" * (len(text) > _CHARACTERS) for text in texts)
    cells = (f'<{tag} style="text-align: left">{escape(text)}</{tag}>' for text in short)
    return f"<tr>{''.join(cells)}</tr>"
