"""What diagnosis and the report cost beside the fit: four chains of DPFA on 20 Newsgroups.

The targets are under a fifth of the fit's time, 3 GB of memory and 10 MB of HTML. The report runs
in a new process, so its time includes imports, loading and compiling, and its memory is its own.
"""

import argparse
import multiprocessing
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import pandas as pd
from common import SPECS, load_split, peak_gigabytes, report

import ppl_topics as pt
from ppl_topics.files import check_writable


def fit_and_save(data: Path, path: Path, seed: int) -> None:
    train = load_split(data).train
    labels = pd.read_csv(data / "train_labels.csv")
    corpus = pt.Corpus(train.counts, train.vocabulary, labels)
    pt.fit_spec(SPECS / "dpfa.toml", corpus, num_chains=4, seed=seed).save(path)


def diagnose_and_report(path: Path, page: Path) -> dict[str, Any]:
    fit = pt.load(path)
    began = time.perf_counter()
    verdict = fit.diagnose().verdict
    diagnosed = time.perf_counter()
    fit.report(page, title="20 Newsgroups")
    return {
        "fit": repr(fit),
        "verdict": verdict,
        "fit_seconds": float(fit.idata.attrs["sampling_seconds"]),
        "diagnosis_seconds": diagnosed - began,
        "report_seconds": time.perf_counter() - diagnosed,  # it makes a diagnosis of its own
        "peak_gigabytes": peak_gigabytes(),
        "megabytes": page.stat().st_size / 1e6,
    }


def in_new_process(task: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(task, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, help="a folder with train.npz, train_labels.csv and vocab.txt"
    )
    parser.add_argument("--fit", type=Path, help="save the fit here; if it exists, use it")
    parser.add_argument("--report", type=Path, help="keep the report here")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = arguments.fit or Path(folder, "fit.nc")
        page = arguments.report or Path(folder, "report.html")
        check_writable(page, overwrite=False)
        if not path.exists():
            check_writable(path, overwrite=False)
            in_new_process(fit_and_save, arguments.data, path, arguments.seed)
        began = time.perf_counter()
        figures = in_new_process(diagnose_and_report, path, page)
        seconds = time.perf_counter() - began
    report(**figures, seconds=seconds, ratio=seconds / figures["fit_seconds"])


if __name__ == "__main__":
    main()
