"""DPFA's table for 20 Newsgroups (Gan et al. 2015), ours beside the published one."""

import itertools
from typing import Any, NamedTuple

import pandas as pd

import ppl_topics as pt
from ppl_topics.api.specs import overridden
from reports.harness.fits import CURVE_DOCUMENTS, Spec, completion_task, load_fit, spec
from reports.harness.page import Page
from reports.harness.perplexities import perplexity
from reports.harness.study import Study, main
from reports.harness.work import Task
from reports.newsgroups import plots

LENGTHS = {
    "Gibbs": {"num_warmup": 600, "num_samples": 400},
    "SGNHT": {"num_warmup": 700, "num_samples": 500},
    "BCDF": {"local_warmup": 300, "local_samples": 100},
}


class Row(NamedTuple):
    model: str
    method: str
    size: str
    published: int
    spec: Spec
    curve_every: int = 0

    @property
    def name(self) -> str:
        return f"{self.model} {self.method} {self.size}"


def gibbs(name: str, **overrides: Any) -> Spec:
    """The specs have the published 3,500 sweeps, which this sampler does not need."""
    return spec(name, **LENGTHS["Gibbs"], **overrides)


DEEP, SHALLOW, TWO = "128-64-32", "128-64", {"layers": [128, 64]}
ROWS = [
    Row("DPFA-SBN-t", "Gibbs", DEEP, 827, gibbs("dpfa-sbn-t-gibbs")),
    Row("DPFA-SBN", "Gibbs", DEEP, 846, gibbs("dpfa-sbn-gibbs"), curve_every=50),
    Row("DPFA-SBN", "SGNHT", DEEP, 846, spec("dpfa-sbn-sgnht"), curve_every=75),
    Row("DPFA-RBM", "SGNHT", DEEP, 896, spec("dpfa-rbm-sgnht")),
    Row("DPFA-SBN", "BCDF", DEEP, 905, spec("dpfa-sbn-bcdf", num_samples=20), curve_every=1),
    Row("DPFA-SBN", "Gibbs", SHALLOW, 851, gibbs("dpfa-sbn-gibbs", **TWO)),
    Row("DPFA-SBN", "SGNHT", SHALLOW, 850, spec("dpfa-sbn-sgnht", **TWO)),
    Row("DPFA-RBM", "SGNHT", SHALLOW, 893, spec("dpfa-rbm-sgnht", **TWO)),
    Row("DPFA-SBN", "BCDF", SHALLOW, 896, spec("dpfa-sbn-bcdf", num_samples=20, **TWO)),
    Row("LDA", "Gibbs", "128", 893, gibbs("lda-gibbs")),
    Row("NB-FTM", "Gibbs", "128", 887, gibbs("nb-ftm-gibbs")),
    Row("RSM", "CD-5", "128", 877, spec("rsm-cd5")),
    Row("nHDP", "SVB", "10-10-5", 889, spec("nhdp-svb")),
]
DESCRIBED = ROWS[0].name
TIMED = [row for row in ROWS if row.curve_every]
SHORTENINGS = (8, 4, 2)
BATCH_SIZES = (50, 100, 400, 1600)
DOCUMENTS_SEEN = 120_000  # by each fit of the batch-size comparison
TOPICS_LISTED = 18


def tasks(study: Study) -> dict[str, Task]:
    split = study.newsgroups
    listed = {
        row.name: completion_task(study, split, row.spec, curve_every=row.curve_every)
        for row in ROWS
    }
    few = split.first(CURVE_DOCUMENTS)
    for row, times in itertools.product(TIMED, SHORTENINGS):
        shorter = {name: length // times for name, length in LENGTHS[row.method].items()}
        shortened = overridden(*row.spec, shorter)
        listed[f"{row.method} / {times}"] = completion_task(study, few, shortened)
    for size in BATCH_SIZES:
        steps = DOCUMENTS_SEEN // size // 3
        sized = spec("dpfa-sbn-sgnht", batch_size=size, num_warmup=2 * steps, num_samples=steps)
        listed[f"batch {size}"] = completion_task(study, few, sized)
    return listed


def publish(study: Study, page: Page, results: dict[str, Any]) -> None:
    split = study.newsgroups
    whole = {"Published": "{:d}", "Ours": "{:.0f}", "±": "{:.0f}", "Fit, s": "{:.0f}"}
    formats = whole | {"Difference": "{:+.1%}"}
    page.table("perplexity", perplexity_table(split.scored, results), formats)

    few = split.first(CURVE_DOCUMENTS).scored
    finished = {row.method: finished_fits(few, results, row) for row in TIMED}
    monitored = {row.method: results[row.name]["curve"] for row in TIMED}
    page.figure("time", plots.against_time(finished, monitored))
    batches = batch_table(few, results)
    numbers = ["Batch", "Steps", "Perplexity", "±", "Fit, s"]
    page.table("batches", batches, dict.fromkeys(numbers, "{:,.0f}"))
    page.figure("batches", plots.against_batch_size(batches))

    fit = load_fit(study, tasks(study)[DESCRIBED].needs[0])
    graph = fit.topic_graph()
    page.table("topics", topic_table(fit, graph), {"Topic": "{:d}", "Tokens": "{:.1%}"})
    page.figure("topic-graph", pt.reporting.plot_topic_graph(graph))


def perplexity_table(scored: pt.Corpus, results: dict[str, Any]) -> pd.DataFrame:
    def cells(row: Row) -> dict[str, Any]:
        result = results[row.name]
        ours = perplexity(scored, result)
        return {
            "Model": row.model,
            "Method": row.method,
            "Size": row.size,
            "Published": row.published,
            "Ours": ours.value,
            "±": ours.error,
            "Difference": ours.value / row.published - 1,
            "Fit, s": fitting_seconds(result),
            "Warned": "yes" if result["warnings"] else "",
        }

    return pd.DataFrame(map(cells, ROWS))


def fitting_seconds(result: dict[str, Any]) -> float:
    """Less the scoring that a curve adds."""
    return result["curve"]["seconds"][-1] if "curve" in result else result["cpu_seconds"]


def finished_fits(few: pt.Corpus, results: dict[str, Any], row: Row) -> dict[str, list[float]]:
    """The row's own fit scored every test document, of which these are the first."""
    fits = [*(results[f"{row.method} / {times}"] for times in SHORTENINGS), results[row.name]]
    firsts = [{"probability": fit["probability"][: few.counts.nnz]} for fit in fits]
    return {
        "seconds": [fitting_seconds(fit) for fit in fits],
        "perplexity": [perplexity(few, first).value for first in firsts],
    }


def batch_table(scored: pt.Corpus, results: dict[str, Any]) -> pd.DataFrame:
    found = {size: results[f"batch {size}"] for size in BATCH_SIZES}
    rows = [
        (size, DOCUMENTS_SEEN // size, *perplexity(scored, result), result["cpu_seconds"])
        for size, result in found.items()
    ]
    return pd.DataFrame(rows, columns=["Batch", "Steps", "Perplexity", "±", "Fit, s"])


def topic_table(fit: pt.Fit, graph: Any) -> pd.DataFrame:
    """The largest topics of the graph's largest clusters."""
    clusters = pd.Series(dict(graph.nodes.data("cluster")))
    topics = fit.topics(words=8).assign(cluster=clusters).sort_values("prevalence", ascending=False)
    linked = topics[topics["cluster"] >= 0] if (clusters >= 0).any() else topics
    shown = linked.groupby("cluster").head(2).sort_values("cluster", kind="stable")
    shown = shown.head(TOPICS_LISTED).reset_index()
    shown["words"] = shown["top_words"].map(" ".join)
    names = {"cluster": "Cluster", "topic": "Topic", "prevalence": "Tokens", "words": "Top words"}
    return shown[list(names)].rename(columns=names)


if __name__ == "__main__":
    main(__file__, tasks, publish)
