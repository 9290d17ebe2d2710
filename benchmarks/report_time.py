"""What a report costs, in a new process, so with its imports and compiling.

    report_time.py DATA             beside the fit: four chains of DPFA on 20 Newsgroups
    report_time.py --against FOLDER beside another checkout's report of its own demo

The targets are a fifth of the fit's time, 3 GB of memory and 5 MB of HTML; and for the demo, half
the processor time of release 0.1.0.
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
from unittest import mock

import pandas as pd
from common import SPECS, load_split, peak_gigabytes, report

import ppl_topics as pt
from ppl_topics.cli.demo import demo
from ppl_topics.files import check_writable

HERE = Path(__file__).resolve().parent
OPTIONS = "report-options.json"


def fit_newsgroups(path: str, data: str, seed: int) -> None:
    train = load_split(Path(data)).train
    labels = pd.read_csv(Path(data, "train_labels.csv"))
    corpus = pt.Corpus(train.counts, train.vocabulary, labels)
    pt.fit_spec(SPECS / "dpfa.toml", corpus, num_chains=4, seed=seed).save(path)


def fit_demo(folder: str) -> None:
    """Runs the demo up to its report, and keeps the arguments that it would give that."""

    def keep(fit: pt.Fit, page: Path, **options: Any) -> None:
        Path(folder, OPTIONS).write_text(json.dumps(options))

    with mock.patch.object(pt.Fit, "report", keep):
        demo(Path(folder), overwrite=True)


def write(path: str, page: str, options: dict[str, Any]) -> dict[str, Any]:
    fit = pt.load(path)
    began, used = time.perf_counter(), time.process_time()
    fit.report(page, **options)
    return {
        "fit": repr(fit),
        "fit_seconds": float(fit.idata.attrs["sampling_seconds"]),
        "report_seconds": time.perf_counter() - began,
        "report_cpu_seconds": time.process_time() - used,
        "peak_gigabytes": peak_gigabytes(),
        "megabytes": Path(page).stat().st_size / 1e6,
    }


def in_new_process(checkout: Path, task: Any, *arguments: Any) -> Any:
    """Runs a function of this file on the package in `checkout`, with no compiled code to reuse."""
    call = f"import json, report_time; print(json.dumps(report_time.{task.__name__}{arguments!r}))"
    environment = os.environ | {"PYTHONPATH": f"{checkout.resolve()}{os.pathsep}{HERE}"}
    environment.pop("JAX_COMPILATION_CACHE_DIR", None)
    command = [sys.executable, "-P", "-c", call]
    output = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout
    return json.loads(output.splitlines()[-1])


def beside_the_fit(data: Path, path: Path, page: Path, seed: int) -> None:
    if not path.exists():
        in_new_process(HERE.parent, fit_newsgroups, str(path), str(data), seed)
    began = time.perf_counter()
    figures = in_new_process(HERE.parent, write, str(path), str(page), {})
    seconds = time.perf_counter() - began
    report(**figures, seconds=seconds, ratio=seconds / figures["fit_seconds"])


def demo_report(checkout: Path, folder: Path) -> dict[str, Any]:
    if not (folder / OPTIONS).exists():
        in_new_process(checkout, fit_demo, str(folder))
    options = json.loads((folder / OPTIONS).read_text())
    paths = str(folder / "fit.nc"), str(folder / "report.html")
    return in_new_process(checkout, write, *paths, options)


def beside_a_checkout(other: Path, work: Path) -> None:
    before, now = demo_report(other, work / "before"), demo_report(HERE.parent, work / "now")
    report(
        fit=now["fit"],
        cpu_seconds_before=before["report_cpu_seconds"],
        cpu_seconds=now["report_cpu_seconds"],
        ratio=now["report_cpu_seconds"] / before["report_cpu_seconds"],
        wall_ratio=now["report_seconds"] / before["report_seconds"],
        megabytes=now["megabytes"],
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    mode = parser.add_mutually_exclusive_group(required=True)
    mode.add_argument(
        "data", nargs="?", type=Path, help="a folder with train.npz, train_labels.csv and vocab.txt"
    )
    mode.add_argument("--against", type=Path, help="a folder that holds another ppl_topics")
    parser.add_argument("--fit", type=Path, help="with DATA: save the fit here, or use it")
    parser.add_argument("--report", type=Path, help="with DATA: keep the report here")
    parser.add_argument(
        "--work", type=Path, help="with --against: keep the demos here, or use them"
    )
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if arguments.against and not (arguments.against / "ppl_topics").is_dir():
        parser.error(f"{arguments.against} has no folder ppl_topics")
    with tempfile.TemporaryDirectory() as folder:
        if arguments.against:
            beside_a_checkout(arguments.against, arguments.work or Path(folder))
            return
        path = arguments.fit or Path(folder, "fit.nc")
        page = arguments.report or Path(folder, "report.html")
        check_writable(page, overwrite=False)
        if not path.exists():
            check_writable(path, overwrite=False)
        beside_the_fit(arguments.data, path, page, arguments.seed)


if __name__ == "__main__":
    main()
