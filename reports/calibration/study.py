"""Simulation-based calibration (Talts et al. 2018) of Gibbs, SGNHT and BCDF."""

from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import ppl_topics as pt
from ppl_topics.families.factor.methods.bcdf import BcdfMethod
from ppl_topics.families.factor.methods.gibbs import GibbsMethod, usable_methods
from ppl_topics.families.factor.methods.sgnht import SgnhtMethod
from ppl_topics.models import TopicModel
from ppl_topics.models.hyperparameters import LearnedBeta
from ppl_topics.runtime.method import Method
from reports.calibration import plots, ranks
from reports.calibration.replications import BrokenGibbs, Design, calibrate
from reports.harness.page import Page
from reports.harness.study import Study, main
from reports.harness.work import Task

LEVEL = 0.05  # for each method, over all its models and quantities
PRIORS = {"smoothing": (4, 8), "scale": (12, 4), "shape_concentration": (12, 8)}
MODELS = {
    "LDA": pt.models.lda(3, alpha=(3, 4), smoothing=PRIORS["smoothing"]),
    "PFA": pt.models.pfa(3, **PRIORS),
    "NB-FTM": pt.models.nb_ftm(3, **PRIORS),
    "DPFA-SBN": pt.models.dpfa((3, 2), **PRIORS),
    "DPFA-SBN-t": pt.models.dpfa((3, 2), weights="student-t", **PRIORS),
    "DPFA-RBM": pt.models.dpfa((3, 2), prior="rbm", **PRIORS),
    # As by default, but narrower. Its scales are smaller, so larger shapes keep up the lengths.
    "DPFA, learned scale": replace(
        pt.models.dpfa((3, 2), **PRIORS | {"shape_concentration": (12, 3)}),
        scale=LearnedBeta((12.0, 1.2)),
    ),
}
CONTROL = "Broken Gibbs"
METHODS = {
    "Gibbs": (GibbsMethod(), Design(200, warmup=500, stride=10, most_thinning=100)),
    "SGNHT": (SgnhtMethod(batch_size=8), Design(100, warmup=700, stride=20, most_thinning=80)),
    "BCDF": (BcdfMethod(batch_size=8), Design(200, warmup=20, stride=2, most_thinning=20)),
    CONTROL: (BrokenGibbs(), Design(200, warmup=500, stride=10, most_thinning=50)),
}
TOY = Design(40, warmup=40, stride=2, most_thinning=4, documents=16)


def tasks(study: Study) -> dict[str, Task]:
    return {
        f"{name}: {label}": calibration_task(model, method, TOY if study.toy else design)
        for name, (method, design) in METHODS.items()
        for label, model in MODELS.items()
        if method.name in usable_methods(model)
        and (label == "LDA" or not (study.toy or name == CONTROL))
    }


def calibration_task(model: TopicModel, method: Method, design: Design) -> Task:
    settings = {
        "model": model.settings(),
        "method": {"name": type(method).__name__, **asdict(method)},
        "calibration": design._asdict(),
    }
    return Task(settings, partial(calibrate, model, method, design))


def publish(study: Study, page: Page, results: dict[str, Any]) -> None:
    tests = all_tests(results)
    formats = dict.fromkeys(["Corpora", "Thinning"], "{:d}")
    formats |= {"Autocorrelation": "{:.2f}", "Smallest p": "{:.2g}"}
    page.table("uniformity", uniformity_table(tests), formats)
    page.table("coverage", coverage_table(tests), dict.fromkeys(tests["Quantity"], "{:.0%}"))
    page.figure("ranks", plots.rank_grid(tests, LEVEL))


def all_tests(results: dict[str, Any]) -> pd.DataFrame:
    """A row for each method, model and quantity. `p` has Bonferroni's correction, by method."""
    rows = [
        (*name.split(": "), quantity, np.array(counts), run["thinning"], run["autocorrelation"])
        for name, run in results.items()
        for quantity, counts in run["ranks"].items()
    ]
    columns = ["Method", "Model", "Quantity", "counts", "Thinning", "Autocorrelation"]
    tests = pd.DataFrame(rows, columns=columns)
    family = tests.groupby("Method")["Quantity"].transform("size")
    return tests.assign(
        p=(tests["counts"].map(ranks.p_value) * family).clip(upper=1),
        coverage=tests["counts"].map(ranks.coverage),
    )


def uniformity_table(tests: pd.DataFrame) -> pd.DataFrame:
    def cells(run: pd.DataFrame) -> pd.Series:
        first, rejected = run.iloc[0], run["Quantity"][run["p"] <= LEVEL]
        found = {"Corpora": first["counts"].sum(), **first[["Thinning", "Autocorrelation"]]}
        return pd.Series(found | {"Smallest p": run["p"].min(), "Not uniform": ", ".join(rejected)})

    return tests.groupby(["Method", "Model"], sort=False).apply(cells).reset_index()


def coverage_table(tests: pd.DataFrame) -> pd.DataFrame:
    wide = tests.pivot_table("coverage", ["Method", "Model"], "Quantity", sort=False)
    return wide.reset_index()


if __name__ == "__main__":
    main(__file__, tasks, publish)
