"""`demo`: the whole path from text to a held-out score, on the bundled corpus."""

import itertools
import shlex
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import ppl_topics as pt
from ppl_topics.cli import results, terminal
from ppl_topics.cli.options import AsJson, Overwrite
from ppl_topics.errors import InputError
from ppl_topics.files import check_writable

LAYERS = (16, 8)
SAMPLING: dict[str, Any] = {"num_chains": 4, "num_warmup": 600, "num_samples": 200, "thinning": 5}


def demo(
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the fit.")] = Path("demo"),
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Find the topics of State of the Union addresses, in about a minute."""
    path = _fit_path(out.expanduser(), overwrite=overwrite)
    train, test = pt.datasets.state_of_the_union().split(0.2, seed=0)
    terminal.tell(
        f"Fitting {LAYERS[0]} topics (DPFA, {SAMPLING['num_chains']} chains) to {len(train):,} "
        f"paragraphs of State of the Union addresses, and holding out {len(test):,}."
    )
    fit = pt.fit(pt.models.dpfa(LAYERS), train, seed=0, **SAMPLING)
    fit.save(path, overwrite=overwrite)
    score = results.score_summary(fit, *test.split_tokens(0.2, seed=0))
    if as_json:
        terminal.show_json(results.fit_summary(fit, path) | score)
        return
    terminal.show(*results.topic_lines(fit, words=8), "", *results.score_lines(score), "")
    terminal.show(
        f"Saved the fit to {path}. To apply it to your own text:",
        f"  ppl-topics transform {shlex.quote(str(path))} YOUR_FILE --out topics.csv",
    )


def _fit_path(folder: Path, *, overwrite: bool) -> Path:
    """fit.nc, or if that is taken fit-2.nc and so on, so that a second run replaces nothing."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}.") from error
    names = itertools.chain(["fit.nc"], (f"fit-{number}.nc" for number in itertools.count(2)))
    free = next(name for name in names if overwrite or not (folder / name).exists())
    return check_writable(folder / free, overwrite=overwrite)
