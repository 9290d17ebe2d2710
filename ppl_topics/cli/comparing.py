"""`compare` and `sizes`: score several fits on the same held-out documents."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import ppl_topics as pt
from ppl_topics.cli import fitting, tables, terminal
from ppl_topics.cli.options import AsJson, File, LogCounts, Overwrite, with_reader_options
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


@with_reader_options(counts_words=True)
def sizes(
    file: File,
    tried: Annotated[
        list[str], Argument(metavar="SIZE...", help="Numbers of topics, or layers such as 32-16.")
    ],
    spec: Annotated[Path | None, Option(help="A TOML configuration. Flags override it.")] = None,
    model: Annotated[str | None, Option(help="Such as lda or rsm; by default dpfa.")] = None,
    min_reproducible: Annotated[
        float, Option(min=0, max=1, help="The share of a recommended size's topics that recur.")
    ] = 0.8,
    folds: Annotated[int, Option(min=1, help="Cross-validate; with 1, hold out a fifth.")] = 1,
    cluster: Annotated[
        str | None, Option(help="The column that says what was sampled, such as the author.")
    ] = None,
    chains: Annotated[int | None, Option(min=1, help="The number of chains.")] = None,
    warmup: Annotated[int | None, Option(min=0, help="Steps to discard.")] = None,
    samples: Annotated[int | None, Option(min=1, help="Steps after warm-up.")] = None,
    seed: Annotated[int | None, Option(min=0, help="Fixes the result; by default 0.")] = None,
    checkpoint: Annotated[
        Path | None, Option(metavar="FOLDER", help="Keep finished sizes here, to resume or add.")
    ] = None,
    log_counts: LogCounts = False,
    progress: Annotated[bool, Option(help="Show a progress bar.")] = True,
    out: Annotated[Path | None, Option(metavar="HTML", help="Also write a report.")] = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
    *,
    reader: dict[str, Any],
) -> None:
    """Try several numbers of topics, and recommend one that predicts well and recurs."""
    from ppl_topics.families.registry import from_settings

    if out:
        check_output(out, overwrite=overwrite, inputs=[file, spec, checkpoint, *reader.values()])
    settings, arguments = fitting.configuration(spec, model)
    arguments |= fitting.given_flags(
        num_chains=chains, num_warmup=warmup, num_samples=samples, seed=seed
    )
    arguments |= fitting.given_flags(cluster=cluster, checkpoint=checkpoint, progress_bar=progress)
    models = {}
    for size in (size for listed in tried for size in listed.split(",")):
        if not re.fullmatch(r"[0-9]{1,9}(-[0-9]{1,9})*", size):
            raise InputError(f"Give sizes as in 10 20 40, or layers as in 32-16, not {size!r}.")
        topics, layers = (None, size) if "-" in size else (int(size), None)
        models[size] = from_settings(fitting.with_size(settings, topics, layers))
    corpus = fitting.training_documents(file, reader, log_counts=log_counts)
    found = pt.search_sizes(
        models.__getitem__,
        models,
        corpus,
        folds=folds,
        min_reproducible=min_reproducible,
        **arguments,
    )
    if as_json:
        terminal.show_json(_summary(found) | {"recommended": found.recommended})
    else:
        terminal.show(*_size_lines(found), "", found.conclusion, *found.notes)
    if out:
        pt.reporting.write_comparison(found, out, overwrite=overwrite)
        terminal.tell(f"Wrote the report to {out}.")


def _size_lines(found: "Comparison") -> list[str]:
    lines = ["      size  perplexity  reproducible"]
    for row in tables.records(found.sort_values("topics").reset_index()):
        share = "-" if row["reproducible"] is None else f"{row['reproducible']:.0%}"
        mark = "  recommended" * (row["model"] == found.recommended)
        lines.append(f"{row['model']:>10}  {row['perplexity']:>10.1f}  {share:>12}{mark}")
    return lines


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
