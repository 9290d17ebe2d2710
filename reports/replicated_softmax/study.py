"""The Replicated Softmax's table (Salakhutdinov and Hinton 2009), ours beside the published one."""

from typing import Any

import pandas as pd

from ppl_topics.runtime.effort import Effort
from reports.harness.data import Split
from reports.harness.fits import fit_task
from reports.harness.page import Page
from reports.harness.study import Study, main
from reports.harness.work import Task
from reports.replicated_softmax import corpora, measures, plan, plots, tables
from reports.replicated_softmax.plan import NEWSGROUPS, NIPS, Row


def tasks(study: Study) -> dict[str, Task]:
    splits = {NEWSGROUPS: corpora.newsgroups(study), NIPS: corpora.nips(study)}
    rows = [row for row in plan.ROWS if row.published or not study.toy]
    fits = {row.name: fit_task(study, splits[row.corpus], row.spec) for row in rows if row.spec}
    fits[plan.SMALL_RSM] = fit_task(study, splits[NEWSGROUPS], plan.SMALL_RSM_SPEC)
    return (
        {row.name: row_task(study, row, splits[row.corpus], fits.get(row.name)) for row in rows}
        | normaliser_tasks(study, fits)
        | retrieval_tasks(study, fits, splits[NEWSGROUPS])
    )


def row_task(study: Study, row: Row, split: Split, fitting: Task | None) -> Task:
    test = corpora.whole_documents(split, plan.DOCUMENTS)
    if fitting is None:
        return measures.unigram_task(split.train, test)
    return measures.likelihood_task(study, fitting, test, row.effort)


def normaliser_tasks(study: Study, fits: dict[str, Task]) -> dict[str, Task]:
    return {
        f"log Z, {name}, {annealing}": measures.normaliser_task(
            study, fits[name], lengths, Effort(annealing=annealing)
        )
        for name, lengths in plan.NORMALISED.items()
        for annealing in ("auto", "length", "per-length")
        if annealing != "auto" or name == plan.SMALL_RSM  # for which it enumerates
    }


def retrieval_tasks(study: Study, fits: dict[str, Task], split: Split) -> dict[str, Task]:
    parts = corpora.whole_documents(split, plan.QUERIES), split.train
    listed = {
        f"retrieval, {model}": measures.retrieval_task(study, fitting, *parts)
        for model in plan.RETRIEVERS
        if (fitting := fits.get(f"{NEWSGROUPS}: {model}"))
    }
    return listed | {"retrieval, tf-idf": measures.tf_idf_task(*parts)}


def publish(study: Study, page: Page, results: dict[str, Any]) -> None:
    whole = dict.fromkeys(["Published", "Ours", "±", "Flagged"], "{:,.0f}")
    paired = {"Against RSM-50": "{:+z.1%}", "± (paired)": "{:.1%}"}
    page.table("perplexity", tables.perplexities(results), whole | paired)
    page.figure("documents", plots.document_scatter(results))

    errors = dict.fromkeys(["Ours", "Our annealing alone", "Published"], "{:+z.2f}")
    others = {"Length": "{:,d}", "Its ESS": "{:.0f}", "Its perplexity": "{:+z.1%}"}
    page.table("normaliser", tables.normalisers(results), errors | others)

    curves = {
        name.removeprefix("retrieval, "): pd.DataFrame(curve)
        for name, curve in results.items()
        if name.startswith("retrieval, ")
    }
    precisions = tables.precisions(curves)
    page.table("retrieval", precisions, dict.fromkeys(precisions.columns[1:], "{:.3f}"))
    page.figure("retrieval", plots.retrieval(curves))


if __name__ == "__main__":
    main(__file__, tasks, publish)
