"""Three small documents in the forms that the tests share."""

import warnings
from unittest import mock

import numpy as np
import pandas as pd

import ppl_topics as pt
from ppl_topics.corpus import workspace

TEXTS = ["Cats chase mice, then cats sleep", "Café owners brew strong coffee", "NA null nan here"]
BAGS = [
    {"cats": 2, "chase": 1, "mice": 1, "sleep": 1},
    {"café": 1, "owners": 1, "brew": 1, "strong": 1, "coffee": 1},
    {"na": 1, "null": 1, "nan": 1},
]
CSV = f'id,year,text\n001,1990,"{TEXTS[0]}"\n002,1991,{TEXTS[1]}\n003,1992,{TEXTS[2]}\n'

LONG_ID = 1_500_000_000_000_000_001  # A float cannot hold it.

WORDS = ("apple", "NA", "null", "pear")
COUNTS = np.array([[1, 0, 0, 2], [0, 0, 0, 0], [0, 3, 5, 0]])
VOCABULARY = "\n".join(WORDS) + "\n"
MATRIX_MARKET = "%%MatrixMarket matrix coordinate real general\n% note\n3 4 4\n"
MATRIX_MARKET += "1 1 1\n1 4 2.0\n3 2 3\n3 3 5\n"
UCI = "3\n4\n4\n1 1 1\n1 4 2.0\n3 2 3\n3 3 5\n"
LDAC = "2 3:2.0 0:1\n0\n2 1:3 2:5\n"
SVMLIGHT = "# note\n1 4:2.0 1:1\n-1\n1 qid:7 2:3 3:5 # note\n"
WIDE = "doc,apple,NA,null,pear\nd1,1,0,0,2.0\nd2,0,0,0,0\nd3,0,3,5,0\n"
LONG = "document,word,count\nd1,apple,1\nd1,pear,2.0\nd2,pear,0\nd3,NA,3\nd3,null,4\nd3,null,1\n"


def bags(corpus):
    return [
        {corpus.vocabulary[column]: int(row[column]) for column in np.flatnonzero(row)}
        for row in corpus.counts.toarray()
    ]


def listed(table):
    return {name: [None if pd.isna(x) else x for x in table[name].tolist()] for name in table}


def read_and_stored(path, **options):
    """The corpus, after checking that a store made in tiny pieces holds the same."""
    corpus = pt.read_corpus(path, **options)
    with mock.patch.object(workspace, "PIECE_BYTES", 15), warnings.catch_warnings(action="ignore"):
        stored = pt.store_corpus(path, path.with_name("a.h5ad"), overwrite=True, **options).load()
    assert (stored.texts, list(stored.ids)) == (corpus.texts, list(corpus.ids))
    assert listed(stored.metadata) == listed(corpus.metadata)
    assert [x.kind for x in stored.metadata.dtypes] == [x.kind for x in corpus.metadata.dtypes]
    return corpus


COUNT_BAGS = [{"apple": 1, "pear": 2}, {}, {"NA": 3, "null": 5}]
