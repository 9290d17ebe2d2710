"""Which topics use each word, for the page's search."""

import unicodedata
import zlib

import numpy as np
import pandas as pd
import regex

from ppl_topics.evaluation.topics.tables import word_probabilities
from ppl_topics.models.options.sharing import SMALLEST_GROUP
from ppl_topics.results.record import Record, has_training_data, training_counts

_MOST_TOPICS, _LEAST_SHARE = 4, 0.1
_IGNORED = regex.compile(r"[\u0300-\u036f]|[^\p{L}\p{M}\p{N}]")  # as `wordsOf` in search.js


def index(record: Record, prevalence: pd.Series | None) -> list[list[str | int]]:
    """For each word: its key, and its main topics, each with its percentage of the word's uses.

    A word of a few documents may be a name. Its key is a checksum, so that a reader can look it up
    but cannot read it off the page.
    """
    uses = word_probabilities(record).mul(1 if prevalence is None else prevalence, axis=0)
    shares = (uses / uses.sum().clip(lower=1e-300)).to_numpy().T
    leading = np.argsort(-shares, axis=1, kind="stable")[:, :_MOST_TOPICS]
    documents: np.ndarray = np.zeros(len(shares), np.intp)
    if has_training_data(record):
        documents = np.bincount(training_counts(record).indices, minlength=len(shares))
    entries = []
    for word, count, own, topics in zip(record.vocabulary, documents, shares, leading, strict=True):
        key = _IGNORED.sub("", unicodedata.normalize("NFKD", word).lower())
        main = [k for k in topics if k == topics[0] or own[k] >= _LEAST_SHARE]
        entry = [key if count >= SMALLEST_GROUP else zlib.crc32(key.encode())]
        entries.append(entry + [int(x) for k in main for x in (k, round(100 * own[k]))])
    return entries
