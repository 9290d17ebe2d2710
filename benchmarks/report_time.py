"""What a report costs, in a new process, so with its imports and compiling.

The fit is four chains of DPFA on 20 Newsgroups. The targets are a fifth of its time, 3 GB of memory
and 5 MB of HTML.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import pandas as pd
from common import SPECS, load_split, peak_gigabytes, report

import ppl_topics as pt
from ppl_topics.files import check_writable
from ppl_topics.results.record import training_corpus

HERE = Path(__file__).resolve().parent


def fit_newsgroups(path: str, data: str, seed: int) -> None:
    train = load_split(Path(data)).train
    labels = pd.read_csv(Path(data, "train_labels.csv"))
    corpus = pt.Corpus(train.counts, train.vocabulary, labels)
    pt.fit_spec(SPECS / "dpfa-default.toml", corpus, seed=seed).save(path)


def write(path: str, page: str) -> dict[str, Any]:
    fit = pt.load(path)
    groups = list(training_corpus(fit).metadata)
    began, used = time.perf_counter(), time.process_time()
    fit.report(page, groups=groups, examples=3)
    return {
        "fit": repr(fit),
        "fit_seconds": float(fit.idata.attrs["sampling_seconds"]),
        "report_seconds": time.perf_counter() - began,
        "report_cpu_seconds": time.process_time() - used,
        "peak_gigabytes": peak_gigabytes(),
        "megabytes": Path(page).stat().st_size / 1e6,
    }


def in_new_process(task: Any, *arguments: Any) -> Any:
    """Runs a function of this file, with no compiled code to reuse."""
    call = f"import json, report_time; print(json.dumps(report_time.{task.__name__}{arguments!r}))"
    environment = os.environ | {"PYTHONPATH": f"{HERE.parent}{os.pathsep}{HERE}"}
    environment.pop("JAX_COMPILATION_CACHE_DIR", None)
    command = [sys.executable, "-P", "-c", call]
    output = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout
    return json.loads(output.splitlines()[-1])


def beside_the_fit(data: Path, path: Path, page: Path, seed: int) -> None:
    if not path.exists():
        in_new_process(fit_newsgroups, str(path), str(data), seed)
    began = time.perf_counter()
    figures = in_new_process(write, str(path), str(page))
    seconds = time.perf_counter() - began
    report(**figures, seconds=seconds, ratio=seconds / figures["fit_seconds"])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="has train.npz, train_labels.csv and vocab.txt")
    parser.add_argument("--fit", type=Path, help="save the fit here, or use it")
    parser.add_argument("--report", type=Path, help="keep the report here")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = arguments.fit or Path(folder, "fit.nc")
        page = arguments.report or Path(folder, "report.html")
        check_writable(page, overwrite=False)
        if not path.exists():
            check_writable(path, overwrite=False)
        beside_the_fit(arguments.data, path, page, arguments.seed)


if __name__ == "__main__":
    main()
