"""Documents as word counts: reading, pruning, splitting, storing and matching to a vocabulary."""

from ppl_topics.corpus.corpus import Corpus, as_any_corpus
from ppl_topics.corpus.matching import match_vocabulary
from ppl_topics.corpus.protocol import AnyCorpus
from ppl_topics.corpus.reading import read_corpus
from ppl_topics.corpus.stores.converting import store_corpus
from ppl_topics.corpus.stores.store import CorpusStore, is_store
from ppl_topics.corpus.text import TextSettings
from ppl_topics.corpus.writing import write_corpus

__all__ = [
    "AnyCorpus",
    "Corpus",
    "CorpusStore",
    "TextSettings",
    "as_any_corpus",
    "is_store",
    "match_vocabulary",
    "read_corpus",
    "store_corpus",
    "write_corpus",
]
