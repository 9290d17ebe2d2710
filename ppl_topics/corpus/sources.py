"""Recognise the Python objects that people hold documents in."""

from collections.abc import Iterable
from typing import Any

import pandas as pd
from scipy import sparse

from ppl_topics.corpus.corpus import Corpus
from ppl_topics.corpus.documents import Documents


def as_new_documents(source: Any) -> Documents:
    if isinstance(source, Documents):
        return source
    if isinstance(source, Corpus):
        found = Documents(
            ids=source.ids, metadata=source.metadata, text_settings=source.text_settings
        )
        if source.texts is None:
            found.counts, found.vocabulary = source.counts, source.vocabulary
        found.texts = source.texts
        return found
    if sparse.issparse(source) or getattr(source, "ndim", 1) == 2:
        return as_new_documents(Corpus(source))
    items: Iterable[Any] = [source] if isinstance(source, str) else source
    ids = source.index if isinstance(source, pd.Series) else None
    return Documents(texts=["" if pd.isna(text) else text for text in items], ids=ids)
