"""`effects` and `regress`: how a saved fit's topics go with its documents' metadata."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import ppl_topics as pt
from ppl_topics.cli import tables, terminal
from ppl_topics.cli.applying import Digits, TableFile
from ppl_topics.cli.options import AsJson, FitFile, Overwrite
from ppl_topics.cli.paths import check_output
from ppl_topics.errors import InputError, one_of
from ppl_topics.files import atomic_write

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame, Series

_PICTURES = (".png", ".svg", ".pdf")
_HEADING = "      mean      lower      upper"

Cluster = Annotated[
    str | None,
    Option(help="The column that says what was sampled, such as the author; by default chosen."),
]
NoCluster = Annotated[bool, Option("--no-cluster", help="Take the documents to be independent.")]
Weights = Annotated[str | None, Option(help="The column of survey weights.")]
Scope = Annotated[str, Option(help="What intervals are about: population or documents.")]
Probability = Annotated[float, Option(help="What each interval holds.")]
Picture = Annotated[Path | None, Option(help="Draw it: .png, .svg or .pdf.")]


def effects(
    fit_file: FitFile,
    formula: Annotated[
        str | None,
        Argument(help='Metadata columns, as in "party + year"; by default the model\'s.'),
    ] = None,
    cluster: Cluster = None,
    no_cluster: NoCluster = False,
    weights: Weights = None,
    curve: Annotated[
        str | None, Option(help="Give the expected proportions along this column, not the terms.")
    ] = None,
    by: Annotated[str | None, Option(help="With --curve: one for each value of this.")] = None,
    scope: Scope = "population",
    probability: Probability = 0.9,
    out: TableFile = None,
    digits: Digits = None,
    plot: Picture = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Regress each topic's proportion on the documents' metadata, with intervals."""
    if by and not curve:
        raise InputError("--by divides a curve: add --curve with the column to follow.")
    _check_outputs(fit_file, out, plot, overwrite)
    sampled = cluster_option(cluster, no_cluster)
    found = pt.load(fit_file).effects(
        formula, cluster=sampled, weights=weights, scope=scope, probability=probability
    )
    if curve:
        table, draw = found.curve(curve, by), partial(pt.reporting.plot_curves, found, curve, by)
    else:
        table, draw = found.table, partial(pt.reporting.plot_effects, found)
    _deliver(table, _lines(table), draw, out, digits, plot, overwrite, as_json)


def regress(
    fit_file: FitFile,
    outcome: Annotated[str, Argument(help="The metadata column to predict.")],
    topics: Annotated[
        str | None, Option(help="Their ids or names, as in 0,3; by default all but the largest.")
    ] = None,
    controls: Annotated[str | None, Option(help='Metadata columns, as in "age + party".')] = None,
    family: Annotated[
        str, Option(help="gaussian, or bernoulli for the log odds of a binary outcome.")
    ] = "gaussian",
    cluster: Cluster = None,
    no_cluster: NoCluster = False,
    weights: Weights = None,
    scope: Scope = "population",
    probability: Probability = 0.9,
    out: TableFile = None,
    digits: Digits = None,
    plot: Picture = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Regress an outcome, such as a vote or a rating, on the topics' proportions."""
    _check_outputs(fit_file, out, plot, overwrite)
    sampled = cluster_option(cluster, no_cluster)
    found = pt.load(fit_file).regress(
        outcome,
        topics=topic_list(topics),
        controls=controls,
        family=family,
        cluster=sampled,
        weights=weights,
        scope=scope,
        probability=probability,
    )
    labels = {f"topic_{k}": f"topic {label}" for k, label in found.topic_labels.items()}
    lines = [f"{_numbers(row)}  {labels.get(str(x), x)}" for x, row in found.table.iterrows()]
    lines = [found.table.attrs["label"], f"{_HEADING}  term", *lines]
    draw = partial(pt.reporting.plot_effects, found)
    _deliver(found.table, lines, draw, out, digits, plot, overwrite, as_json)


def topic_list(text: str | None) -> list[int | str] | None:
    if text is None:
        return None
    return [int(x) if x.isdecimal() else x for x in map(str.strip, text.split(","))]


def _check_outputs(fit_file: Path, out: Path | None, plot: Path | None, overwrite: bool) -> None:
    if out:
        tables.check_suffix(out)
        check_output(out, overwrite=overwrite, inputs=[fit_file])
    if plot:
        one_of("kind of picture", plot.suffix.lower(), _PICTURES)
        check_output(plot, overwrite=overwrite, inputs=[fit_file])


def _deliver(
    table: "DataFrame",
    lines: list[str],
    draw: "Callable[[], Figure]",
    out: Path | None,
    digits: int | None,
    plot: Path | None,
    overwrite: bool,
    as_json: bool,
) -> None:
    if plot:
        figure = draw()
        with atomic_write(plot, overwrite=overwrite) as scratch:
            figure.savefig(scratch, format=plot.suffix[1:].lower(), dpi=200)
        terminal.tell(f"Wrote the picture to {plot}.")
    flat = table.reset_index()
    flat = flat.astype(dict.fromkeys(flat.select_dtypes("datetime"), str))
    if out:
        tables.write(flat, out, overwrite=overwrite, digits=digits)
    if as_json:
        terminal.show_json(tables.records(flat))
    elif not out and not plot:
        terminal.show(*lines)
    terminal.tell(table.attrs["note"])


def cluster_option(cluster: str | None, no_cluster: bool) -> str | bool | None:
    if cluster is not None and no_cluster:
        raise InputError("Give --cluster or --no-cluster, not both.")
    return False if no_cluster else cluster


def _lines(table: "DataFrame") -> list[str]:
    """A block for each term or value, with the largest first."""
    lines = []
    for keys, rows in table.groupby(table.index.names[:-1], sort=False):
        lines += ["", ", ".join(map(str, keys)), f"{_HEADING}  topic"]
        ranked = rows.sort_values("mean", ascending=False).reset_index()
        for _, row in ranked.iterrows():
            mark = " (not reproducible)" * (row["topic"] in table.attrs["doubted"])
            lines.append(f"{_numbers(row)}  {table.attrs['topics'][row['topic']]}{mark}")
    return lines[1:]


def _numbers(row: "Series") -> str:
    return " ".join(f"{row[name]:>10.3g}" for name in ("mean", "lower", "upper"))
