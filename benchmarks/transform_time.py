"""CPU time to `transform` one document, with a vocabulary of 50,000 words against one of 5,000.

Each fit has the default number of stored draws. The calls alternate between the fits, and the
first, which compiles, is left out. Fits are kept in --work.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
from common import report

import ppl_topics as pt

SIZES = (5_000, 50_000)
LETTERS = str.maketrans("0123456789", "bcdfghjklm")


def texts(words: int) -> list[str]:
    """Every word occurs, and each text has 50 more by Zipf's law."""
    rng, frequencies = np.random.default_rng(0), 1 / np.arange(10, words + 10)
    usual = rng.choice(words, (500, 50), p=frequencies / frequencies.sum())
    numbers = np.hstack([usual, rng.permutation(words).reshape(len(usual), -1)])
    return [" ".join(f"word{number}" for number in row).translate(LETTERS) for row in numbers]


def fitted(words: int, work: Path) -> pt.Fit:
    if not (path := work / f"transform-{words}.nc").exists():
        corpus = pt.read_corpus(texts(words), min_df=1, max_words=words)
        lengths = {"num_warmup": 5, "num_samples": 100, "progress_bar": False}
        pt.fit(pt.models.dpfa((32, 16)), corpus, **lengths).save(path)
    return pt.load(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True, help="a folder for the fits")
    parser.add_argument("--repeats", type=int, default=9)
    given = parser.parse_args()
    given.work.mkdir(exist_ok=True)
    warnings.simplefilter("ignore", pt.TopicsWarning)
    fits = [fitted(words, given.work) for words in SIZES]
    assert tuple(len(fit.vocabulary) for fit in fits) == SIZES
    seconds = np.empty((given.repeats + 1, len(fits)))
    for repeat, text in enumerate(texts(SIZES[0])[: len(seconds)]):
        for number, fit in enumerate(fits):
            began = time.process_time()
            fit.transform([text])
            seconds[repeat, number] = time.process_time() - began
    small, large = np.median(seconds[1:], axis=0).tolist()
    report(small_seconds=small, large_seconds=large, ratio=large / small)


if __name__ == "__main__":
    main()
