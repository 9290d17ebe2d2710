"""`store_corpus`: from anything that `read_corpus` reads to a store."""

from typing import Any

from ppl_topics.corpus.corpus import Corpus
from ppl_topics.corpus.reading import read_corpus
from ppl_topics.corpus.stores.store import CorpusStore
from ppl_topics.corpus.stores.writer import writing
from ppl_topics.files import PathLike, atomic_write


def store_corpus(
    source: Any,
    path: PathLike,
    *,
    overwrite: bool = False,
    log_counts: bool = False,
    **options: Any,
) -> CorpusStore:
    """Write documents to a store. The options are those of `read_corpus`."""
    with atomic_write(path, overwrite=overwrite) as scratch, writing(scratch) as writer:
        as_it_is = isinstance(source, Corpus) and not options
        corpus = source if as_it_is else read_corpus(source, **options)
        corpus = corpus.log_counts() if log_counts else corpus
        writer.add_documents(len(corpus), corpus.ids, corpus.metadata, corpus.texts)
        writer.finish([corpus.counts], corpus.counts.nnz, corpus.vocabulary, corpus.text_settings)
    store = CorpusStore(path)
    store.reading, store.text_settings = corpus.reading, corpus.text_settings
    return store
