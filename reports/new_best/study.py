"""Chooses a DPFA for 20 Newsgroups on validation documents, and confirms it on the test set."""

from typing import Any

import pandas as pd

from ppl_topics.reporting.style import GREY, axes
from reports.harness.data import Split
from reports.harness.fits import Spec, completion_task, spec
from reports.harness.page import Page
from reports.harness.perplexities import change, perplexity
from reports.harness.study import Study, main
from reports.harness.work import Task

BEST_IN_PRINT = 752
CHOSEN, SEEDS = "dpfa-20news", range(2)
CANDIDATES: dict[str, Spec] = {
    "500 + 300 sweeps": spec("dpfa-plain"),
    "200 + 600 sweeps": spec("dpfa-plain", num_warmup=200, num_samples=600),
    "200 + 1,800 sweeps": spec(CHOSEN),
}


def tasks(study: Study) -> dict[str, Task]:
    split = study.newsgroups
    listed = {
        f"choose {n}": completion_task(study, split.validation, x) for n, x in CANDIDATES.items()
    }
    for seed in SEEDS:
        listed[f"seed {seed}"] = completion_task(study, split, spec(CHOSEN, seed=seed))
    return listed


def publish(study: Study, page: Page, results: dict[str, Any]) -> None:
    split, chains = study.newsgroups, [results[f"seed {seed}"] for seed in SEEDS]
    fits = {f"One chain, seed {seed}": [chain] for seed, chain in zip(SEEDS, chains, strict=True)}
    fits |= {f"{count} chains pooled": chains[:count] for count in range(2, len(chains) + 1)}
    rows = [
        (name, *perplexity(split.scored, *pool), sum(chain["cpu_seconds"] for chain in pool))
        for name, pool in fits.items()
    ]
    test = pd.DataFrame(rows, columns=["Fit", "Perplexity", "±", "Fit, s"])
    page.table("test", test, {"Perplexity": "{:.1f}", "±": "{:.1f}", "Fit, s": "{:,.0f}"})
    page.figure("test", plot(test))

    formats = {"Perplexity": "{:,.0f}", "Change": "{:+.1f}%", "±": "{:.1f}", "Fit, s": "{:.0f}"}
    choices = {name: results[f"choose {name}"] for name in CANDIDATES}
    page.table("validation", against_baseline(split.validation, choices), formats)


def against_baseline(split: Split, results: dict[str, Any]) -> pd.DataFrame:
    """The baseline is the first."""
    scored, baseline = split.scored, list(results.values())[:1]
    rows = [
        (name, perplexity(scored, x).value, *change(scored, baseline, [x]), x["cpu_seconds"])
        for name, x in results.items()
    ]
    return pd.DataFrame(rows, columns=["Setting", "Perplexity", "Change", "±", "Fit, s"])


def plot(table: pd.DataFrame) -> Any:
    ax = axes(None, size=(6.4, 3.0))
    ax.plot(table["Perplexity"], table["Fit"], "o")
    ax.axvline(BEST_IN_PRINT, color=GREY, linestyle="--", label="Best found in print")
    ax.invert_yaxis()
    ax.set_xlabel("Completion perplexity on the test documents")
    ax.legend(loc="lower right", bbox_to_anchor=(0.95, 0), frameon=False)
    return ax.figure


if __name__ == "__main__":
    main(__file__, tasks, publish)
