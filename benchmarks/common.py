"""What the benchmark scripts share: the data, the command line and the printed result."""

import argparse
import json
import platform
import resource
import sys
from pathlib import Path
from typing import Any, NamedTuple

from scipy import sparse

import ppl_topics as pt
from ppl_topics import ops

SPECS = Path(__file__).parent.parent / "models"


class Split(NamedTuple):
    train: pt.Corpus
    observed: pt.Corpus
    scored: pt.Corpus


def parser(description: str | None) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument(
        "data",
        type=Path,
        help="a folder with train.npz, test_observed.npz, test_scored.npz and vocab.txt",
    )
    arguments.add_argument(
        "--validation",
        action="store_true",
        help="score documents held out of the training set, as all tuning must",
    )
    arguments.add_argument("--seed", type=int, default=0)
    return arguments


def load_split(folder: Path, *, validation: bool = False) -> Split:
    vocabulary = (folder / "vocab.txt").read_text(encoding="utf-8").splitlines()

    def read(name: str) -> pt.Corpus:
        return pt.Corpus(sparse.load_npz(folder / f"{name}.npz"), vocabulary)

    train = read("train")
    if not validation:
        return Split(train, read("test_observed"), read("test_scored"))
    train, held_out = train.split(min(0.1, 1000 / len(train)), seed=0)
    return Split(train, *held_out.split_tokens(0.2, seed=0))


def one_chain(fit: pt.Fit, chain: int) -> pt.Fit:
    return pt.Fit(fit.idata.isel(chain=[chain], missing_dims="ignore"))


def peak_gigabytes() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def report(**figures: Any) -> None:
    """Print one line of JSON, at once, so that a long script's results survive its end."""
    rounded = {name: round(x, 3) if isinstance(x, float) else x for name, x in figures.items()}
    machine = {"machine": platform.machine(), "threads": ops.thread_count()}
    print(json.dumps(rounded | machine), flush=True)
