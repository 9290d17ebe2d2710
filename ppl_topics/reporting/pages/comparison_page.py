"""The report of a comparison between fits."""

from collections.abc import Mapping
from pathlib import Path

from ppl_topics.errors import InputError
from ppl_topics.evaluation.diagnosis.verdict import diagnose
from ppl_topics.evaluation.prediction.comparison import Comparison
from ppl_topics.files import PathLike, check_writable
from ppl_topics.reporting.comparison import plot_comparison, plot_document_scores
from ppl_topics.reporting.pages import recipe
from ppl_topics.reporting.pages.pictures import draw
from ppl_topics.reporting.pages.rendering import write_page
from ppl_topics.results.record import Record

_MOST_SCATTER_PLOTS = 4


def write_comparison(
    comparison: Comparison,
    path: PathLike,
    fits: Mapping[str, Record] | None = None,
    *,
    title: str = "Model comparison",
    overwrite: bool = False,
) -> Path:
    """Write a result of `compare`, `cross_validate` or `search_sizes` as one offline HTML file.

    With the `fits` that were compared, the page also diagnoses each, and says how it was made.
    """
    if not isinstance(comparison, Comparison):
        raise InputError("Give the whole result of pt.compare, not a part or a copy of it.")
    if fits is not None and set(fits) != set(comparison.index):
        raise InputError(f"fits must have the comparison's names: {list(comparison.index)}.")
    check_writable(path, overwrite=overwrite)
    best, *others = comparison.index
    return write_page(
        "comparison.html",
        path,
        overwrite=overwrite,
        title=title,
        comparison=comparison,
        recipe=recipe,
        fits=fits or {},
        diagnoses={name: diagnose(fit, ais=False) for name, fit in (fits or {}).items()},
        differences=draw(plot_comparison, comparison),
        scatters={
            other: draw(plot_document_scores, comparison, best, other)
            for other in others[:_MOST_SCATTER_PLOTS]
        },
    )
