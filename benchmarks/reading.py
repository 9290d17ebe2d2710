"""Time and peak memory of `read_corpus` on a corpus, and on ten copies of it end to end.

    python benchmarks/reading.py DATA/wikipedia [--format lda-c]

Each read runs in a new process. Ten copies of the Wikipedia sample take 2 GB of scratch disk.
"""

import argparse
import json
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy import sparse

import ppl_topics as pt

NAMES = {"npz": "a.npz", "matrix-market": "a.mtx", "lda-c": "a.ldac", "csv": "a.csv"}


def write(data: Path, path: Path, copies: int) -> None:
    corpus = pt.read_corpus(data / "train.npz")
    if path.suffix == ".csv":
        rows = text_rows(corpus)
        with path.open("w", encoding="utf-8") as stream:
            stream.writelines(["label,text\n", *[rows] * copies])
    elif path.suffix == ".ldac":
        pt.write_corpus(corpus, path)
        path.write_bytes(path.read_bytes() * copies)
    elif path.suffix == ".npz":
        sparse.save_npz(path, sparse.vstack([corpus.counts] * copies), compressed=False)
        path.with_name("vocab.txt").write_bytes((data / "vocab.txt").read_bytes())
    else:
        pt.write_corpus(pt.Corpus(sparse.vstack([corpus.counts] * copies), corpus.vocabulary), path)


def text_rows(corpus: pt.Corpus) -> str:
    tokens = np.array(corpus.vocabulary, object)[corpus.counts.indices.repeat(corpus.counts.data)]
    ends = pairwise([0, *corpus.lengths.cumsum()])
    return "".join(f"article,{' '.join(tokens[start:stop])}\n" for start, stop in ends)


def read(path: Path) -> dict[str, float]:
    read_corpus = pt.read_corpus  # Imports it, before the clock starts.
    began = time.perf_counter()
    corpus = read_corpus(path, stop_words=None)
    seconds = time.perf_counter() - began
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {
        "documents": len(corpus),
        "tokens": int(corpus.lengths.sum()),
        "file_megabytes": round(path.stat().st_size / 1e6),
        "seconds": round(seconds, 1),
        "peak_gigabytes": round(peak * (1 if sys.platform == "darwin" else 1024) / 1e9, 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with train.npz and vocab.txt")
    parser.add_argument("--format", choices=NAMES, action="append", help="by default, all")
    given = parser.parse_args()
    fresh = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, fresh, max_tasks_per_child=1) as processes:
        for name in given.format or NAMES:
            for copies in (1, 10):
                with tempfile.TemporaryDirectory() as folder:
                    path = Path(folder, NAMES[name])
                    processes.submit(write, given.data, path, copies).result()
                    figures = processes.submit(read, path).result()
                print(json.dumps({"format": name, "copies": copies} | figures), flush=True)


if __name__ == "__main__":
    main()
