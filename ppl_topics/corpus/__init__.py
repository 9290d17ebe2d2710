"""Documents as word counts: reading, pruning, splitting and matching to a vocabulary."""

from ppl_topics.corpus.corpus import Corpus
from ppl_topics.corpus.matching import match_vocabulary
from ppl_topics.corpus.reading import read_corpus
from ppl_topics.corpus.text import TextSettings
from ppl_topics.corpus.writing import write_corpus

__all__ = ["Corpus", "TextSettings", "match_vocabulary", "read_corpus", "write_corpus"]
