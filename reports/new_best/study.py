"""Chooses a DPFA for 20 Newsgroups on validation documents, and confirms it on the test set."""

from typing import Any

import pandas as pd

import ppl_topics as pt
from ppl_topics.reporting.style import GREY, axes
from reports.harness.data import Split
from reports.harness.fits import Spec, completion_task, spec
from reports.harness.page import Page
from reports.harness.perplexities import change, perplexity
from reports.harness.study import Study, main
from reports.harness.work import Task

BEST_IN_PRINT = 752
CHOSEN, SEEDS = "dpfa-20news", range(4)
# Each is also tried on the other corpora, with the default layers.
CHANGES: dict[str, dict[str, Any]] = {
    "500 + 300 sweeps": {},
    "The same, without revisits": {"revisits": 0},
    "200 + 600 sweeps": {"num_warmup": 200, "num_samples": 600},
}
CANDIDATES: dict[str, Spec] = {name: spec("dpfa-plain", **x) for name, x in CHANGES.items()} | {
    "500 + 300, Student-t weights": spec("dpfa-plain", weights="student-t"),
    "500 + 300, smoothing fixed at 0.05": spec("dpfa-plain", smoothing=0.05),
    "500 + 300, three revisits": spec("dpfa-plain", revisits=3),
    "200 + 1,800 sweeps": spec(CHOSEN),
}
WIKIPEDIA_ARTICLES = 6000


def other_corpora(study: Study) -> dict[str, Split]:
    """Neither touches a test set."""
    if study.toy:
        return dict.fromkeys(["Bundled", "Wikipedia"], study.newsgroups.validation)
    corpora = {
        "Bundled": pt.datasets.state_of_the_union(),
        "Wikipedia": study.split("wikipedia").train.take(slice(WIKIPEDIA_ARTICLES)),
    }
    parts = {name: corpus.split(0.2, seed=0) for name, corpus in corpora.items()}
    return {
        name: Split(name, train, *rest.split_tokens(0.2, seed=0))
        for name, (train, rest) in parts.items()
    }


def tasks(study: Study) -> dict[str, Task]:
    split = study.newsgroups
    listed = {
        f"choose {n}": completion_task(study, split.validation, x) for n, x in CANDIDATES.items()
    }
    for seed in SEEDS:
        listed[f"seed {seed}"] = completion_task(study, split, spec(CHOSEN, seed=seed))
    for corpus, other in other_corpora(study).items():
        for name, changed in CHANGES.items():
            smaller = spec("dpfa-plain", layers=[64, 32], **changed)
            listed[f"{corpus} {name}"] = completion_task(study, other, smaller)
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
    others = {
        corpus: against_baseline(other, {name: results[f"{corpus} {name}"] for name in CHANGES})
        for corpus, other in other_corpora(study).items()
    }
    page.table("others", pd.concat(others, names=["Corpus"]).reset_index("Corpus"), formats)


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
