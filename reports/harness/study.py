"""A study lists its tasks, and then publishes their results. This is its command line."""

import argparse
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

import ppl_topics as pt
from ppl_topics.errors import InputError
from reports.harness.data import Split, read_split, toy_split
from reports.harness.manifest import manifest
from reports.harness.page import Page
from reports.harness.work import Task, Work


@dataclass(frozen=True)
class Study:
    data: Path | None
    work: Work
    toy: bool

    @cached_property
    def newsgroups(self) -> Split:
        folder = self.folder("20news") if self.holds("20news") else None
        if self.toy or (folder and (folder / "train.npz").exists()):
            return self.split("20news")
        # As plain counts, like those from a folder: they must not be logged a second time.
        parts = pt.datasets.twenty_newsgroups(folder)
        return Split("20news", *(pt.Corpus(x.counts, x.vocabulary, x.metadata) for x in parts))

    def holds(self, name: str) -> bool:
        return self.data is not None and (self.data / name).is_dir()

    def folder(self, name: str) -> Path:
        if self.data is None or not self.holds(name):
            raise InputError(f"Give --data a folder that holds {name}/: see the study's page.")
        return self.data / name

    def split(self, name: str) -> Split:
        return toy_split() if self.toy else read_split(self.folder(name))


type Tasks = Callable[[Study], Mapping[str, Task]]
type Publish = Callable[[Study, Page, dict[str, Any]], None]  # given each task's result, by name


def main(script: str, tasks: Tasks, publish: Publish, argv: Sequence[str] | None = None) -> None:
    folder = Path(script).parent
    parser = _parser(folder)
    given = parser.parse_args(argv)
    if given.toy and given.out is None:
        parser.error("A toy run needs --out, so that it does not replace the real results.")
    try:
        given.work.mkdir(parents=True, exist_ok=True)
        study = Study(given.data, Work(given.work), given.toy)
        listed = tasks(study)
        if _run(study.work, listed, given.only):
            page, out = Page(folder / "README.md"), given.out or folder
            publish(study, page, {name: study.work.result(task) for name, task in listed.items()})
            out.mkdir(parents=True, exist_ok=True)
            page.write(out, manifest(study.work, listed))
            print(out / "README.md")
    except (InputError, OSError) as error:
        parser.exit(2, f"{error}\n")


def _run(work: Work, tasks: Mapping[str, Task], only: list[str] | None) -> bool:
    """Whether every task is now done."""
    chosen = [name for name in tasks if any(fnmatchcase(name, x) for x in only or ["*"])]
    if not chosen:
        raise InputError(f"--only matches no task: choose from {'; '.join(tasks)}.")
    for name in chosen:
        if not work.is_done(tasks[name]):
            print(f"Running {name}", file=sys.stderr, flush=True)
            work.record(tasks[name])
    if left := [name for name, task in tasks.items() if not work.is_done(task)]:
        print(f"The page waits for: {'; '.join(left)}", file=sys.stderr)
    return not left


def _parser(folder: Path) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=f"python -m reports.{folder.name}.study",
        description=f"Run the study's unfinished tasks, and rewrite reports/{folder.name}/.",
    )
    parser.add_argument("--data", type=Path, help="a folder of corpora: see the study's page")
    parser.add_argument(
        "--work",
        type=Path,
        default=user_cache_path("ppl-topics-studies"),
        help="where finished fits are kept; give a new folder to start afresh",
    )
    parser.add_argument("--out", type=Path, help="write the page and its results here instead")
    parser.add_argument("--only", nargs="+", metavar="PATTERN", help="run only these tasks")
    parser.add_argument("--toy", action="store_true", help="tiny fits of a made-up corpus")
    return parser
