"""Each part of the default DPFA, switched on and off, on 20 Newsgroups."""

from typing import Any, NamedTuple

import pandas as pd

from reports.harness.fits import Spec, completion_task, spec
from reports.harness.page import Page
from reports.harness.perplexities import change, perplexity, plot_changes
from reports.harness.study import Study, main
from reports.harness.work import Task

DEFAULT = spec("dpfa-plain")
FITS: dict[str, Spec] = {
    "default": DEFAULT,
    "second seed": spec("dpfa-plain", seed=1),
    "independent gates": spec("dpfa-plain", layers=[128]),
    "no gates": ({"name": "pfa", "topics": 128}, DEFAULT[1]),
    "Student-t": spec("dpfa-plain", weights="student-t"),
    "fixed scale": spec("dpfa-plain", scale=0.5),
    "fixed smoothing": spec("dpfa-plain", smoothing=0.05),
}


class Switch(NamedTuple):
    part: str
    off: list[str]
    on: list[str]


SWITCHES = [
    Switch("Depth: 128-64-32 over independent gates", ["independent gates"], ["default"]),
    Switch("Gates: independent ones over none", ["no gates"], ["independent gates"]),
    Switch("Gates and depth together", ["no gates"], ["default"]),
    Switch("Student-t weights", ["default"], ["Student-t"]),
    Switch("Learned scale", ["fixed scale"], ["default"]),
    Switch("Learned smoothing", ["fixed smoothing"], ["default"]),
    Switch("A second chain, pooled", ["default"], ["default", "second seed"]),
    Switch("Nothing but another seed", ["default"], ["second seed"]),
]


def tasks(study: Study) -> dict[str, Task]:
    """The fits leave out the validation documents, so that `new_best` can choose among them."""
    split = study.newsgroups.without_validation
    return {name: completion_task(study, split, chosen) for name, chosen in FITS.items()}


def publish(study: Study, page: Page, results: dict[str, Any]) -> None:
    scored, rows = study.newsgroups.scored, []
    for part, *sides in SWITCHES:
        off, on = ([results[name] for name in side] for side in sides)
        values = [perplexity(scored, *side).value for side in (off, on)]
        seconds = [sum(result["cpu_seconds"] for result in side) for side in (off, on)]
        rows.append((part, *values, *change(scored, off, on), seconds[1] / seconds[0]))
    table = pd.DataFrame(rows, columns=["Part", "Off", "On", "Change", "±", "Time"])
    formats = {"Off": "{:.0f}", "On": "{:.0f}", "Change": "{:+.1f}%", "±": "{:.1f}"}
    page.table("switches", table, formats | {"Time": "×{:.1f}"})
    parts = table.set_index("Part")
    page.figure("switches", plot_changes(parts["Change"], parts["±"]))


if __name__ == "__main__":
    main(__file__, tasks, publish)
