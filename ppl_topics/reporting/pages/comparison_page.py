"""The report of a comparison between fits."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from ppl_topics.errors import InputError
from ppl_topics.evaluation.diagnosis.verdict import diagnose
from ppl_topics.evaluation.prediction.comparison import Comparison, total_error
from ppl_topics.files import PathLike, check_writable
from ppl_topics.reporting.pages import figures, methods, recipe
from ppl_topics.reporting.pages.rendering import rows, write_page
from ppl_topics.results.record import Record


def write_comparison(
    comparison: Comparison,
    path: PathLike,
    fits: Mapping[str, Record] | None = None,
    *,
    title: str = "Model comparison",
    overwrite: bool = False,
) -> Path:
    """Write a result of `compare`, `cross_validate` or `search_sizes` as one offline HTML file.

    Args:
        comparison: The whole result, not a slice or a copy of it.
        path: Where to write the page.
        fits: The fits that were compared, under the same names. With them, the page also
            diagnoses each, and says how it was made.
        title: The page's heading.
        overwrite: Replace the file if it exists.

    Returns:
        The path of the page.

    Example:
        >>> fits = {"dpfa": fit, "lda": other}
        >>> pt.reporting.write_comparison(pt.compare(fits, test), "comparison.html", fits)
    """
    if not isinstance(comparison, Comparison):
        raise InputError("Give the whole result of pt.compare, not a part or a copy of it.")
    if fits is not None and set(fits) != set(comparison.index):
        raise InputError(f"fits must have the comparison's names: {list(comparison.index)}.")
    check_writable(path, overwrite=overwrite)
    best, *others = comparison.index
    fits = fits or {}
    table = pd.DataFrame(comparison).assign(total_error=total_error(comparison))
    drawn = {"scores": figures.scores(comparison)} | {
        f"documents-{place}": figures.document_scores(comparison, best, other)
        for place, other in enumerate(others)
    }
    if "topics" in comparison:
        drawn["sizes"] = figures.sizes(comparison)
    return write_page(
        "comparison.html",
        path,
        {"figures": drawn},
        overwrite=overwrite,
        title=title,
        comparison=comparison,
        table=rows(table),
        most_documents=figures.MOST_DOCUMENTS,
        recipe=recipe,
        methods=methods.describe_comparison(comparison, fits),
        fits=fits,
        diagnoses={name: diagnose(fit, ais=False) for name, fit in fits.items()},
    )
