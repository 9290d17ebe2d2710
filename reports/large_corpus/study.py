"""The nine large-corpus rows of Gan et al. (2015), on a Wikipedia sample and, if given, RCV1-v2."""

from typing import Any, NamedTuple

import pandas as pd

from reports.harness.data import Split
from reports.harness.fits import Spec, completion_task, spec
from reports.harness.page import Page
from reports.harness.perplexities import change, perplexity, plot_changes
from reports.harness.study import Study, main
from reports.harness.work import Task


class Row(NamedTuple):
    model: str
    method: str
    size: str
    published_rcv1: int
    published_wikipedia: int
    spec: Spec

    @property
    def name(self) -> str:
        return f"{self.model} {self.method} {self.size}"


def sgnht(layers: list[int], **model: Any) -> Spec:
    """A pass and a half of the Wikipedia sample."""
    return spec("dpfa-1024-sgnht", layers=layers, num_warmup=350, num_samples=50, **model)


def bcdf(**model: Any) -> Spec:
    sweeps = {"first_warmup": 200, "local_warmup": 20, "local_samples": 5}
    return model, {"method": "bcdf", "batch_size": 10_000, "num_samples": 10, **sweeps}


BASE = [128, 64, 32]
ROWS = [
    Row("DPFA-SBN", "SGNHT", "1024-512-256", 964, 770, sgnht([1024, 512, 256])),
    Row("DPFA-SBN", "SGNHT", "512-256-128", 1073, 799, sgnht([512, 256, 128])),
    Row("DPFA-SBN", "SGNHT", "128-64-32", 1143, 876, sgnht(BASE)),
    Row("DPFA-RBM", "SGNHT", "128-64-32", 920, 942, sgnht(BASE, prior="rbm")),
    Row("DPFA-SBN", "BCDF", "128-64-32", 1149, 986, bcdf(name="dpfa", layers=BASE)),
    Row("LDA", "BCDF", "128", 1179, 1059, bcdf(name="lda", topics=128)),
    Row("NB-FTM", "BCDF", "128", 1155, 991, bcdf(name="nb_ftm", topics=128)),
    Row("RSM", "CD-5", "128", 1171, 1001, spec("rsm-cd5")),
    Row("nHDP", "SVB", "10-5-5", 1041, 932, spec("nhdp-svb", branching=[10, 5, 5])),
]
REFERENCE = ROWS[2].name
SWEEPS = 200  # for each test document


def splits(study: Study) -> dict[str, Split]:
    names = ["wikipedia", "rcv1"] if study.holds("rcv1") else ["wikipedia"]
    return {name: study.split(name) for name in names}


def tasks(study: Study) -> dict[str, Task]:
    return {
        f"{corpus} {row.name}": completion_task(study, split, row.spec, sweeps=SWEEPS)
        for corpus, split in splits(study).items()
        for row in ROWS
    }


def publish(study: Study, page: Page, results: dict[str, Any]) -> None:
    tables = {
        corpus: measured(split, {row.name: results[f"{corpus} {row.name}"] for row in ROWS})
        for corpus, split in splits(study).items()
    }
    ours = tables["wikipedia"]
    formats = {"Perplexity": "{:,.0f}", "±": "{:.0f}", "Fit, s": "{:,.0f}"}
    page.table("ours", ours, formats | {"Change": "{:+.1f}%", "Paired ±": "{:.1f}"})
    changes = ours.set_axis([row.name for row in ROWS]).sort_values("Change")
    page.figure("perplexity", plot_changes(changes["Change"], changes["Paired ±"]))

    rcv1 = tables["rcv1"]["Perplexity"] if "rcv1" in tables else "not measured"
    published = pd.DataFrame(
        {
            "Row": [row.name for row in ROWS],
            "Wikipedia, 10 million, published": [row.published_wikipedia for row in ROWS],
            "RCV1-v2, published": [row.published_rcv1 for row in ROWS],
            "RCV1-v2, ours": rcv1,
        }
    )
    page.table("published", published, dict.fromkeys(published.columns[1:], "{:,.0f}"))


def measured(split: Split, results: dict[str, Any]) -> pd.DataFrame:
    rows = [
        (
            *row[:3],
            *perplexity(split.scored, results[row.name]),
            *change(split.scored, [results[REFERENCE]], [results[row.name]]),
            results[row.name]["cpu_seconds"],
            "yes" if results[row.name]["warnings"] else "",
        )
        for row in ROWS
    ]
    names = ["Model", "Method", "Size", "Perplexity", "±", "Change", "Paired ±", "Fit, s", "Warned"]
    return pd.DataFrame(rows, columns=names)


if __name__ == "__main__":
    main(__file__, tasks, publish)
