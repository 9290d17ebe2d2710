"""Processor time and peak memory of stems and phrases, on copies of the bundled addresses.

    python benchmarks/preparing.py [--copies 1 10] [--store]

Each read runs in a new process. Copies add tokens but no new words.
"""

import argparse
import json
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd

import ppl_topics as pt

OPTIONS = [{}, {"stem": "english"}, {"phrases": True}, {"stem": "english", "phrases": True}]


def write(path: Path, copies: int) -> None:
    texts = pt.datasets.state_of_the_union().texts
    pd.DataFrame({"text": texts * copies}).to_csv(path, index=False)


def read(path: Path, options: dict[str, object], to_store: bool) -> dict[str, float]:
    pt.read_corpus(["imports everything"])
    began = time.process_time()
    if to_store:
        corpus = pt.store_corpus(path, path.with_suffix(".h5ad"), overwrite=True, **options)
    else:
        corpus = pt.read_corpus(path, **options)
    seconds = time.process_time() - began
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {
        "documents": len(corpus),
        "file_megabytes": round(path.stat().st_size / 1e6, 1),
        "phrases_found": len(corpus.text_settings.phrases),
        "seconds": round(seconds, 1),
        "peak_megabytes": round(peak * (1 if sys.platform == "darwin" else 1024) / 1e6),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--copies", type=int, nargs="+", default=[1, 10])
    parser.add_argument("--store", action="store_true", help="make a store, with both options")
    given = parser.parse_args()
    fresh = multiprocessing.get_context("spawn")
    with (
        ProcessPoolExecutor(1, fresh, max_tasks_per_child=1) as processes,
        tempfile.TemporaryDirectory() as folder,
    ):
        path = Path(folder, "addresses.csv")
        for copies in given.copies:
            processes.submit(write, path, copies).result()
            for options in OPTIONS[-1:] if given.store else OPTIONS:
                figures = processes.submit(read, path, options, given.store).result()
                print(json.dumps({"copies": copies} | options | figures), flush=True)


if __name__ == "__main__":
    main()
