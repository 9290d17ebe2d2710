"""Completion perplexity against fitting time, for us and four LDA libraries, at 128 topics.

Every one of our fits runs in a new process, so its time includes compiling by JAX. The kernels that
Numba compiles once on a machine are cached.
"""

import json
import multiprocessing
import os
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any
from unittest import mock

import pandas as pd
from common import Split, load_split, parser, report
from peer_models import PEERS, TOPICS

import ppl_topics as pt
from ppl_topics.evaluation.prediction.scoring import completion_score
from ppl_topics.reporting import style

MODELS = {"DPFA": pt.models.dpfa((TOPICS, 64, 32)), "PFA": pt.models.pfa(TOPICS)}
RUNS = [("DPFA", 1, sweeps) for sweeps in (60, 90, 120, 150, 180)]  # model, chains, sweeps
RUNS += [("DPFA", 4, 150), ("PFA", 1, 60), ("PFA", 1, 120)]
BEST_IN_PRINT = 752  # Cong et al. (2017), on 20 Newsgroups
SCORING_SWEEPS = 100  # as many as topica and tomotopy give a new document


def fit_ours(name: str, chains: int, sweeps: int, split: Split, seed: int) -> dict[str, Any]:
    lengths = {"num_warmup": sweeps - sweeps // 3, "num_samples": sweeps // 3, "num_chains": chains}
    options: dict[str, Any] = {"seed": seed, "start": "independent", "half_samples": 0}
    began = time.perf_counter()
    fit = pt.fit(MODELS[name], split.train, progress_bar=False, **options, **lengths)
    seconds = time.perf_counter() - began
    score = fit.score(split.observed, split.scored, sweeps=SCORING_SWEEPS)
    return {
        "name": f"ppl-topics {name}" + (f", {chains} chains" if chains > 1 else ""),
        "length": f"{sweeps} sweeps",
        "seconds": seconds,
        "perplexity": score.perplexity,
    }


def in_new_process(*arguments: Any) -> dict[str, Any]:
    uncached = {"JAX_ENABLE_COMPILATION_CACHE": "false"}
    spawn = multiprocessing.get_context("spawn")
    with mock.patch.dict(os.environ, uncached), ProcessPoolExecutor(1, spawn) as process:
        return process.submit(fit_ours, *arguments).result()


def measure(split: Split, seed: int) -> Iterator[dict[str, Any]]:
    for name, curve in PEERS.items():
        for length, seconds, rates in curve(split.train, split.observed, seed):
            predicted = [(slice(None), rates / rates.sum(1, keepdims=True))]
            perplexity = completion_score(predicted, split.scored).perplexity
            yield {"name": name, "length": length, "seconds": seconds, "perplexity": perplexity}
    few = split.train.take(range(20))
    pt.fit(MODELS["DPFA"], few, num_warmup=1, num_samples=1, progress_bar=False)  # fills the cache
    for run in RUNS:
        yield in_new_process(*run, split, seed)


def plot(results: pd.DataFrame, path: Path) -> None:
    ax = style.axes(None, (7.6, 4.2))
    for marker, (name, points) in zip("osD^vXP", results.groupby("name", sort=False), strict=True):
        ax.plot("seconds", "perplexity", data=points, marker=marker, label=name)
    ax.set(xlabel="Fitting time, compiling included (s)", xlim=(0, None))
    ax.set(ylabel="Completion perplexity (lower is better)")
    ax.figure.legend(loc="outside right upper", frameon=False)
    ax.figure.savefig(path, dpi=110)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--out", type=Path, default=Path("peers.png"), help="the plot")
    arguments.add_argument("--redraw", type=Path, help="plot this earlier output, and stop")
    given = arguments.parse_args()
    if given.redraw:
        lines = map(json.loads, given.redraw.read_text().splitlines())
        return plot(pd.DataFrame([line for line in lines if "length" in line]), given.out)

    rows = []
    for row in measure(load_split(given.data, validation=given.validation), given.seed):
        report(**row)
        rows.append(row)
    results = pd.DataFrame(rows)
    goal = results[results["name"] == "topica"].iloc[-1]
    for perplexity in (goal["perplexity"], BEST_IN_PRINT):
        as_good = results[results["perplexity"] <= perplexity]
        for name, seconds in as_good.groupby("name")["seconds"].min().items():
            report(name=name, to_reach=perplexity, time_over_topica=seconds / goal["seconds"])
    return plot(results, given.out)


if __name__ == "__main__":
    main()
