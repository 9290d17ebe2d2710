"""`effects`: how a saved fit's topics change with its documents' metadata."""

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
    from pandas import DataFrame

_PICTURES = (".png", ".svg", ".pdf")

Cluster = Annotated[
    str | None,
    Option(help="The column that says what was sampled, such as the author; by default chosen."),
]
NoCluster = Annotated[bool, Option("--no-cluster", help="Take the documents to be independent.")]
Weights = Annotated[str | None, Option(help="The column of survey weights.")]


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
    scope: Annotated[
        str, Option(help="What intervals are about: population or documents.")
    ] = "population",
    probability: Annotated[float, Option(help="What each interval holds.")] = 0.9,
    out: TableFile = None,
    digits: Digits = None,
    plot: Annotated[Path | None, Option(help="Draw it: .png, .svg or .pdf.")] = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Regress each topic's proportion on the documents' metadata, with intervals."""
    if by and not curve:
        raise InputError("--by divides a curve: add --curve with the column to follow.")
    if out:
        tables.check_suffix(out)
        check_output(out, overwrite=overwrite, inputs=[fit_file])
    if plot:
        one_of("kind of picture", plot.suffix.lower(), _PICTURES)
        check_output(plot, overwrite=overwrite, inputs=[fit_file])
    sampled = cluster_option(cluster, no_cluster)
    found = pt.load(fit_file).effects(
        formula, cluster=sampled, weights=weights, scope=scope, probability=probability
    )
    table = found.curve(curve, by) if curve else found.table
    if plot:
        figure = (
            pt.reporting.plot_curves(found, curve, by)
            if curve
            else pt.reporting.plot_effects(found)
        )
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
        terminal.show(*_lines(table))
    terminal.tell(table.attrs["note"])


def cluster_option(cluster: str | None, no_cluster: bool) -> str | bool | None:
    if cluster is not None and no_cluster:
        raise InputError("Give --cluster or --no-cluster, not both.")
    return False if no_cluster else cluster


def _lines(table: "DataFrame") -> list[str]:
    """A block for each term or value, with the largest first."""
    lines = []
    for keys, rows in table.groupby(table.index.names[:-1], sort=False):
        lines += ["", ", ".join(map(str, keys)), "      mean      lower      upper  topic"]
        for row in rows.sort_values("mean", ascending=False).reset_index().itertuples():
            mark = " (not reproducible)" * (row.topic in table.attrs["doubted"])
            numbers = " ".join(f"{x:>10.3g}" for x in (row.mean, row.lower, row.upper))
            lines.append(f"{numbers}  {table.attrs['topics'][row.topic]}{mark}")
    return lines[1:]
