"""`demo`: the whole path from text to a report, on the bundled corpus."""

import itertools
import shlex
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import ppl_topics as pt
from ppl_topics.cli import results, terminal
from ppl_topics.cli.options import AsJson, Overwrite
from ppl_topics.cli.paths import save_fit
from ppl_topics.errors import InputError
from ppl_topics.files import check_writable, documents_path

LAYERS = (16, 8)
REPORT: dict[str, Any] = {
    "groups": ("party", "year"),
    "effects": "party + bs(year, df=4)",
    "cluster": "president",
    "examples": 3,
    "title": "State of the Union addresses",
}
# Paragraphs come by the address, and there is one a year. A party belongs to a president.
SAMPLING: dict[str, Any] = {"cluster": "year"}


def demo(
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the results.")] = Path("demo"),
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Find the topics of State of the Union addresses, and write a report on them."""
    from ppl_topics.api.streaming import score_summary

    path, page = _free_paths(out.expanduser(), overwrite=overwrite)
    # Every paragraph, since the model describes the lengths and knows of no cut.
    train, test = pt.datasets.state_of_the_union(min_words=1).split(0.2, seed=0)
    terminal.tell(
        f"Fitting {LAYERS[0]} topics (DPFA with repeated words) to {len(train):,} paragraphs of "
        f"State of the Union addresses, and holding out {len(test):,}."
    )
    fit = pt.fit(pt.models.dpfa(LAYERS, bursty=True), train, seed=0, **SAMPLING)
    save_fit(fit, path, overwrite=overwrite)
    observed, scored = test.split_tokens(0.2, seed=0)
    wordy = observed.lengths > 0  # "Thank you." leaves nothing to go by
    score = score_summary(fit, [(observed.take(wordy), scored.take(wordy))])
    if not as_json:
        terminal.show(*results.topic_lines(fit, words=8), "", *results.score_lines(score), "")
    terminal.tell("Diagnosing the fit, checking the model, and comparing years and parties.")
    fit.report(page, overwrite=overwrite, **REPORT)
    if as_json:
        terminal.show_json(results.fit_summary(fit, path) | score | {"report": str(page)})
        return
    terminal.show(
        "To apply the fit to your own text:",
        f"  ppl-topics transform {shlex.quote(str(path))} YOUR_FILE --out topics.csv",
        "The report says how far to trust these topics. Open it in a browser:",
        f"  {page.resolve().as_uri()}",
    )


def _free_paths(folder: Path, *, overwrite: bool) -> list[Path]:
    """fit.nc and report.html, or else fit-2.nc and so on, so that a second run replaces nothing."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}.") from error
    endings = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
    pairs = ([folder / f"fit{end}.nc", folder / f"report{end}.html"] for end in endings)
    groups = ([fit, page, documents_path(fit)] for fit, page in pairs)
    free = next(paths for paths in groups if overwrite or not any(map(Path.exists, paths)))
    return [check_writable(path, overwrite=overwrite) for path in free][:2]
