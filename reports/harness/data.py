"""The studies' corpora: read from a folder, downloaded, or made up for a toy run."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy import sparse

import ppl_topics as pt
from ppl_topics.errors import InputError

_VALIDATION_DOCUMENTS = 1000


@dataclass(frozen=True, eq=False)
class Split:
    """Training documents, and the observed and scored parts of the others."""

    name: str
    train: pt.Corpus
    observed: pt.Corpus
    scored: pt.Corpus

    @cached_property
    def digests(self) -> dict[str, str]:
        return {part: digest(getattr(self, part)) for part in ("train", "observed", "scored")}

    @cached_property
    def validation(self) -> "Split":
        """A split of the training documents alone, on which to choose settings."""
        share = min(0.1, _VALIDATION_DOCUMENTS / len(self.train))
        train, held_out = self.train.split(share, seed=0)
        return Split(f"{self.name} less validation", train, *held_out.split_tokens(0.2, seed=0))

    @property
    def without_validation(self) -> "Split":
        """The test documents, for fits that are also scored on `validation`."""
        return Split(self.validation.name, self.validation.train, self.observed, self.scored)

    def first(self, documents: int) -> "Split":
        """The same training set, with fewer documents to score."""
        parts = (part.take(slice(documents)) for part in (self.observed, self.scored))
        return Split(self.name, self.train, *parts)


def digest(corpus: pt.Corpus) -> str:
    """SHA-256 of the counts and words, which is the same whatever file they came from."""
    counts = corpus.counts.sorted_indices()
    hashed = hashlib.sha256("\n".join(corpus.vocabulary).encode())
    for values in (counts.indptr, counts.indices, counts.data):
        hashed.update(values.astype("<i8").tobytes())
    return hashed.hexdigest()


def read_counts(folder: Path, name: str) -> pt.Corpus:
    """`name`.npz, a SciPy matrix of documents x words, with the words in vocab.txt."""
    for path in (folder / f"{name}.npz", folder / "vocab.txt"):
        if not path.is_file():
            raise InputError(f"{path} is missing: the study's page says how to get its data.")
    vocabulary = (folder / "vocab.txt").read_text(encoding="utf-8").splitlines()
    return pt.Corpus(sparse.load_npz(folder / f"{name}.npz"), vocabulary)


def read_split(folder: Path) -> Split:
    parts = (read_counts(folder, name) for name in ("train", "test_observed", "test_scored"))
    return Split(folder.name, *parts)


def toy_split() -> Split:
    """Three disjoint topics, each of which labels the documents that it leads."""
    rng = np.random.default_rng(0)
    shares = rng.dirichlet([0.3] * 3, size=80)
    counts = rng.poisson(np.repeat(shares, 8, axis=1) * 3)
    words = [f"{letter}{number}" for letter in "abc" for number in range(8)]
    corpus = pt.Corpus(counts, words, metadata={"label": shares.argmax(1)})
    train, test = corpus.split(0.25, seed=0)
    return Split("toy", train, *test.split_tokens(0.2, seed=0))
