"""Time and peak memory at 20 thousand, 200 thousand and 2 million documents.

    python benchmarks/scaling.py DATA/wikipedia SCRATCH [--only convert --format csv]

The largest corpus is the Wikipedia sample repeated. Each measurement has its own process. Stores
in SCRATCH, which needs 5 GB (8 GB for csv), are used again unless --only names convert.
The fits are one chain of DPFA 128-64-32, too short to use. Their times leave out compiling.
"""

import argparse
import itertools
import json
import multiprocessing
import os
import resource
import sys
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest import mock

import ppl_topics as pt  # Lazy, so that this process stays small: a child inherits its peak.

SIZES = (20_000, 200_000, 2_000_000)
SUFFIXES = {"lda-c": ".ldac", "csv": ".csv"}
LAYERS, BATCH_SIZE, MINIBATCHES, SWEEPS = (128, 64, 32), 2000, 40, 4
MOST_BYTES = 16e9


def write_source(data: Path, path: Path, size: int) -> None:
    sample = pt.read_corpus(data / "train.npz").take(slice(min(size, SIZES[1])))
    if path.suffix == ".ldac":
        pt.write_corpus(sample, path, overwrite=True)
        rows = path.read_text(encoding="utf-8").splitlines(keepends=True)
    else:
        words, counts = sample.vocabulary, sample.counts
        tokens = [words[word] for word in counts.indices.repeat(counts.data).tolist()]
        ends = itertools.pairwise([0, *sample.lengths.cumsum()])
        texts = [" ".join(tokens[start:stop]) for start, stop in ends]
        body = (f"d{n},{1990 + n % 30},{text}\n" for n, text in enumerate(itertools.cycle(texts)))
        rows, size = itertools.chain(["id,year,text\n"], body), size + 1
    with path.open("w", encoding="utf-8") as stream:
        repeated = itertools.cycle(rows) if isinstance(rows, list) else rows
        stream.writelines(itertools.islice(repeated, size))


def convert(source: Path, path: Path) -> dict[str, Any]:
    store_corpus = pt.store_corpus  # Imports it, before the clock starts.
    began = time.perf_counter()
    store = store_corpus(source, path, overwrite=True, stop_words=None)
    return {
        "seconds": time.perf_counter() - began,
        "tokens": store.num_tokens,
        "source_megabytes": source.stat().st_size // 10**6,
        "store_megabytes": path.stat().st_size // 10**6,
    }


def read(path: Path) -> dict[str, Any]:
    """Shuffled minibatches with nothing to compute, from a file that is not in the cache."""
    import jax

    from ppl_topics.runtime.feeds import WindowFeed

    feed = WindowFeed(pt.CorpusStore(path), BATCH_SIZE)
    state, step = SimpleNamespace(order_key=jax.random.key(0)), 0
    feed.order(0, state, step)  # compiles
    with path.open("rb") as file:
        if hasattr(os, "posix_fadvise"):
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    began = time.perf_counter()
    while step < MINIBATCHES:
        step = feed.order(0, state, step)().stop
    return {"documents_per_second": round(step * BATCH_SIZE / (time.perf_counter() - began))}


def fit(path: Path, method: str, steps: int, **options: Any) -> dict[str, Any]:
    from ppl_topics.fitting import chains
    from ppl_topics.fitting.driving import Driver
    from ppl_topics.runtime import memory

    marks: list[tuple[int, float]] = []
    free = min(memory.available_bytes(), MOST_BYTES)
    lengths = {"num_chains": 1, "num_warmup": steps - 2, "num_samples": 2, "hold_gates": 0}

    def mark(_: Driver, run: Any, status: Any) -> None:
        marks.append((run.position.steps, run.position.seconds))

    with (
        mock.patch.object(Driver, "_after_block", mark),
        mock.patch.object(memory, "available_bytes", return_value=free),
        warnings.catch_warnings(action="ignore", category=pt.TopicsWarning),
    ):
        model, store = pt.models.dpfa(LAYERS), pt.CorpusStore(path)
        try:
            pt.fit(model, store, method, progress_bar=False, **lengths, **options)
        except pt.InputError as refusal:
            return {"not_run": str(refusal)}
    (first, began), (last, ended) = marks[0], marks[-1]
    compilations = chains.run_block._cache_size()
    return {"seconds_per_step": (ended - began) / (last - first), "compilations": compilations}


def sgnht(path: Path) -> dict[str, Any]:
    return {"batch_size": BATCH_SIZE} | fit(path, "sgnht", MINIBATCHES, batch_size=BATCH_SIZE)


def gibbs(path: Path) -> dict[str, Any]:
    return fit(path, "gibbs", SWEEPS)


def with_peak(task: Callable[..., Any], *arguments: Any) -> dict[str, Any]:
    figures = task(*arguments) or {}
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    if "not_run" not in figures:
        figures["peak_gigabytes"] = peak * (1 if sys.platform == "darwin" else 1024) / 1e9
    return {name: round(x, 3) if isinstance(x, float) else x for name, x in figures.items()}


def apart(task: Callable[..., Any], *arguments: Any) -> dict[str, Any]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(with_peak, task, *arguments).result()


def main() -> None:
    measures = {"read": read, "sgnht": sgnht, "gibbs": gibbs}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with train.npz and vocab.txt")
    parser.add_argument("scratch", type=Path, help="a folder for the stores")
    parser.add_argument("--format", choices=SUFFIXES, default="lda-c")
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES)
    parser.add_argument("--only", nargs="+", choices=["convert", *measures], default=[*measures])
    given = parser.parse_args()
    given.scratch.mkdir(parents=True, exist_ok=True)

    for size in given.sizes:
        label = {"documents": size, "repeated": size > SIZES[1], "format": given.format}
        store = given.scratch / f"{given.format}-{size}.h5ad"
        if "convert" in given.only or not store.exists():
            source = store.with_suffix(SUFFIXES[given.format])
            apart(write_source, given.data, source, size)
            figures = apart(convert, source, store)
            print(json.dumps({"measure": "convert"} | label | figures), flush=True)
            source.unlink()
        for name in filter(measures.__contains__, given.only):
            print(json.dumps({"measure": name} | label | apart(measures[name], store)), flush=True)


if __name__ == "__main__":
    main()
