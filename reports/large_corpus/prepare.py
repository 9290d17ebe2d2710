"""Makes a corpus's folder for this study: 1,000 test documents, and the rest for training."""

import argparse
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer

import ppl_topics as pt
from ppl_topics.errors import InputError
from ppl_topics.files import atomic_write

SHORTEST = 10  # tokens
_ARTICLE = re.compile(r"^<doc [^\n]*>\n(.*?)^</doc>", re.DOTALL | re.MULTILINE)


def articles(folder: Path) -> Iterator[str]:
    """From the files wiki_00, wiki_01, ... that WikiExtractor writes."""
    paths = sorted(folder.rglob("wiki_*"))
    if not paths:
        raise InputError(f"{folder} holds no file named wiki_*: give the folder above AA, AB, ...")
    for path in paths:
        yield from _ARTICLE.findall(path.read_text(encoding="utf-8", errors="replace"))


def read(source: Path, vocabulary: Path) -> pt.Corpus:
    if not source.is_dir():
        return pt.read_corpus(source, vocabulary=vocabulary)
    words = list(dict.fromkeys(vocabulary.read_text(encoding="utf-8").lower().split()))
    counter = CountVectorizer(token_pattern="[a-z]+", vocabulary=words)
    return pt.Corpus(counter.transform(articles(source)), words)


def write_split(corpus: pt.Corpus, folder: Path, test_documents: int) -> None:
    order = np.random.default_rng(0).permutation(np.flatnonzero(corpus.lengths >= SHORTEST))
    print(f"{len(order):,} of {len(corpus):,} documents have {SHORTEST} tokens or more.")
    if not 0 < test_documents < len(order):
        raise InputError(f"--test must be from 1 to {len(order) - 1:,}, not {test_documents:,}.")
    observed, scored = corpus.take(order[:test_documents]).split_tokens(0.2, seed=0)
    parts = {"train": corpus.take(order[test_documents:])}
    folder.mkdir(parents=True, exist_ok=True)
    for name, part in (parts | {"test_observed": observed, "test_scored": scored}).items():
        with atomic_write(folder / f"{name}.npz", overwrite=False) as path, path.open("wb") as file:
            sparse.save_npz(file, part.counts)
    with atomic_write(folder / "vocab.txt", overwrite=False) as path:
        path.write_text("".join(f"{word}\n" for word in corpus.vocabulary), encoding="utf-8")


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="a folder of articles, or a file of counts")
    parser.add_argument("vocabulary", type=Path, help="a word on each line")
    parser.add_argument("out", type=Path, help="DATA/wikipedia or DATA/rcv1")
    parser.add_argument("--test", type=int, default=1000, help="the number of test documents")
    given = parser.parse_args(argv)
    try:
        write_split(read(given.source, given.vocabulary), given.out, given.test)
    except (InputError, OSError) as error:
        parser.exit(2, f"{error}\n")


if __name__ == "__main__":
    main()
