"""The study's two corpora, both with the paper's round(log(1 + count))."""

from pathlib import Path

import numpy as np
from scipy import io, sparse

import ppl_topics as pt
from ppl_topics.errors import InputError
from reports.harness.data import Split, read_counts, toy_split
from reports.harness.study import Study

NIPS_TEST_DOCUMENTS = 50


def newsgroups(study: Study) -> Split:
    """With labels, which the harness's copy lacks."""
    if study.toy:
        return toy_split()
    source = study.folder("20news") if study.holds("20news") else None
    return Split("20news", *pt.datasets.twenty_newsgroups(source))


def nips(study: Study) -> Split:
    if study.toy:
        return toy_split()
    papers = read_nips(study.folder("nips")).log_counts()
    test = papers.take(slice(-NIPS_TEST_DOCUMENTS, None))
    return Split("nips", papers.take(slice(-NIPS_TEST_DOCUMENTS)), *test.split_tokens(0.2))


def read_nips(folder: Path) -> pt.Corpus:
    """From counts.npz and vocab.txt, or else from the Matlab Topic Modeling Toolbox's files."""
    if (folder / "counts.npz").is_file():
        return read_counts(folder, "counts")
    # Each token's document and word, numbered from 1.
    documents, words = (_variable(folder / "bagofwords_nips.mat", name) for name in ("DS", "WS"))
    vocabulary = _variable(folder / "words_nips.mat", "WO").astype(str)
    entries = np.ones(len(words), int), (documents.astype(int) - 1, words.astype(int) - 1)
    return pt.Corpus(sparse.coo_array(entries, (int(documents.max()), len(vocabulary))), vocabulary)


def _variable(path: Path, name: str) -> np.ndarray:
    if not path.is_file():
        raise InputError(f"{path} is missing: the study's page says how to get it.")
    try:
        return io.loadmat(path, squeeze_me=True, spmatrix=False, variable_names=[name])[name]
    except (KeyError, ValueError, io.matlab.MatReadError) as error:
        raise InputError(f"{path} has no Matlab variable {name}: download it again.") from error


def whole_documents(split: Split, most: int) -> pt.Corpus:
    """Test documents with both their parts, in a fixed random order: the first `most` of them."""
    part = split.observed
    test = pt.Corpus(
        part.counts + split.scored.counts,
        part.vocabulary,
        part.metadata,
        text_settings=part.text_settings,
    )
    return test.take(np.random.default_rng(0).permutation(np.flatnonzero(test.lengths))[:most])
