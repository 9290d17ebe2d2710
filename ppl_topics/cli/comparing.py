"""`compare`: score saved fits on the same held-out documents."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import ppl_topics as pt
from ppl_topics.cli import tables, terminal
from ppl_topics.cli.options import AsJson, Overwrite, with_reader_options
from ppl_topics.cli.paths import check_output, read_for_fit
from ppl_topics.errors import InputError

if TYPE_CHECKING:
    from ppl_topics.evaluation.prediction.comparison import Comparison


@with_reader_options(counts_words=False)
def compare(
    fit_files: Annotated[list[Path], Argument(metavar="FIT.nc...", help="Two or more fits.")],
    test: Annotated[Path, Option(metavar="FILE", help="Documents that no fit has seen.")],
    scored: Annotated[
        Path | None, Option(help="The words to predict, if --test holds only the observed ones.")
    ] = None,
    measure: Annotated[str, Option(help="completion, or whole-document.")] = "completion",
    seed: Annotated[int, Option(min=0, help="Chooses the tokens to hold out.")] = 0,
    out: Annotated[Path | None, Option(metavar="HTML", help="Also write a report.")] = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
    *,
    reader: dict[str, Any],
) -> None:
    """Find which fit predicts held-out documents best, and whether the difference is real."""
    paths = _named(fit_files)
    if out:
        check_output(out, overwrite=overwrite, inputs=[*fit_files, test, scored, *reader.values()])
    fits = {name: pt.load(path) for name, path in paths.items()}
    first = next(iter(fits.values()))
    parts = [read_for_fit(file, reader, first) for file in (test, scored) if file]
    comparison = pt.compare(fits, *parts, measure=measure, seed=seed)
    if as_json:
        terminal.show_json(_summary(comparison))
    else:
        terminal.show(*_lines(comparison), "", comparison.conclusion, *comparison.notes)
    if out:
        pt.reporting.write_comparison(comparison, out, fits, overwrite=overwrite)
        terminal.tell(f"Wrote the report to {out}.")


def _named(paths: list[Path]) -> dict[str, Path]:
    """Each fit goes by its file's name, or by its whole path if two names are the same."""
    if len(paths) < 2:
        raise InputError("Give at least two fits to compare. For one, use: ppl-topics score")
    if len(set(map(os.path.realpath, paths))) < len(paths):
        raise InputError("The same fit is given twice: give each once.")
    by_stem = {path.stem: path for path in paths}
    return by_stem if len(by_stem) == len(paths) else {str(path): path for path in paths}


def _summary(comparison: "Comparison") -> dict[str, Any]:
    return {
        "measure": comparison.measure,
        "documents": len(comparison.tokens),
        "tokens": int(comparison.tokens.sum()),
        "conclusion": comparison.conclusion,
        "notes": list(comparison.notes),
        "models": tables.records(comparison.reset_index()),
    }


def _lines(comparison: "Comparison") -> list[str]:
    lines = ["perplexity  difference  its error  between chains  weight  fit"]
    for row in tables.records(comparison.reset_index()):
        spread = "-" if row["chain_sd"] is None else f"{row['chain_sd']:.1f}"
        lines.append(
            f"{row['perplexity']:>10.1f}  {row['elpd_diff']:>10.1f}  {row['dse']:>9.1f}  "
            f"{spread:>14}  {row['weight']:>6.2f}  {row['model']}"
        )
    return lines
