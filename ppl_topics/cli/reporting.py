"""`report`: a saved fit as one HTML page."""

from pathlib import Path
from typing import Annotated

from typer import Option

import ppl_topics as pt
from ppl_topics.cli import terminal
from ppl_topics.cli.effects import Cluster, NoCluster, Weights, cluster_option, topic_list
from ppl_topics.cli.options import FitFile, Overwrite
from ppl_topics.cli.paths import check_output


def report(
    fit_file: FitFile,
    out: Annotated[Path, Option(metavar="HTML", help="Where to write it.")] = Path("report.html"),
    group: Annotated[
        list[str] | None, Option(help="A metadata column to compare topics by. Repeatable.")
    ] = None,
    effects: Annotated[
        str | None,
        Option(metavar="FORMULA", help="Effects to show. By default, the model's own covariates."),
    ] = None,
    outcome: Annotated[
        str | None, Option(metavar="COLUMN", help="A metadata column to regress on the topics.")
    ] = None,
    predictors: Annotated[
        str | None, Option(help="For the outcome: topics, as in 0,3; by default all but one.")
    ] = None,
    controls: Annotated[
        str | None, Option(metavar="FORMULA", help="For the outcome: other columns to allow for.")
    ] = None,
    family: Annotated[str, Option(help="For the outcome: gaussian or bernoulli.")] = "gaussian",
    cluster: Cluster = None,
    no_cluster: NoCluster = False,
    weights: Weights = None,
    examples: Annotated[
        int, Option(min=0, help="Documents to quote for each topic, with their ids.")
    ] = 0,
    title: Annotated[str, Option(help="The page's heading.")] = "Topic model report",
    overwrite: Overwrite = False,
) -> None:
    """Diagnose and check a fit, and write one HTML file that works offline."""
    check_output(out, overwrite=overwrite, inputs=[fit_file])
    sampled = cluster_option(cluster, no_cluster)
    fit = pt.load(fit_file)
    terminal.tell(f"Diagnosing and checking {fit!r}.")
    fit.report(
        out,
        groups=group,
        effects=effects,
        outcome=outcome,
        predictors=topic_list(predictors),
        controls=controls,
        family=family,
        cluster=sampled,
        weights=weights,
        examples=examples,
        title=title,
        overwrite=overwrite,
    )
    terminal.tell(f"Wrote the report to {out}.")
    if not (group or effects):
        terminal.tell("It compares no groups: name a column with --group.")
    if not examples:
        terminal.tell("It quotes no document: ask for some with --examples 3.")
