"""From a file to a Corpus."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd
from scipy import sparse

from ppl_topics.corpus.corpus import Corpus
from ppl_topics.corpus.pruning import Pruning, prune
from ppl_topics.corpus.stop_lists import stop_list
from ppl_topics.corpus.text import TextSettings, count_terms
from ppl_topics.files import PathLike


def read_corpus(
    source: PathLike,
    *,
    text: str = "text",
    vocabulary: Any = None,
    stop_words: Iterable[str] | None = None,
    min_df: float | None = None,
    max_df: float | None = None,
    max_words: int | None = None,
) -> Corpus:
    """Read a CSV file with a text column, or a SciPy .npz file with a vocabulary file."""
    path = Path(source)
    if path.suffix == ".npz":
        words = Path(vocabulary or path.with_name("vocab.txt")).read_text("utf-8").splitlines()
        return Corpus(sparse.load_npz(path), words)
    table = pd.read_csv(path, keep_default_na=False)
    texts = list(table.pop(text))
    stop_words = stop_list("english") if stop_words is None else stop_words
    settings = TextSettings(stop_words=tuple(stop_words))
    counts, terms = count_terms(map(settings.words, texts), settings)
    rules = Pruning(min_df, max_df, max_words).with_text_defaults(len(texts))
    keep, _ = prune(counts, terms, settings.stop_words, rules)
    kept = [term for term, wanted in zip(terms, keep, strict=True) if wanted]
    return Corpus(counts[:, keep], kept, table, texts=texts, text_settings=settings)
