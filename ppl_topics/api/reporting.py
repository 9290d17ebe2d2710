"""The method of a `Fit` that writes its report."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

from ppl_topics.api import checking, describing, effects
from ppl_topics.errors import InputError, whole_number
from ppl_topics.evaluation.effects.groups import Groups
from ppl_topics.files import PathLike, check_writable
from ppl_topics.results.record import Record, training_corpus

_WORDS = 20
_GROUP_EFFORT: dict[str, Any] = {"sample": 2000, "draws": 60}  # each column sweeps its own sample


def report(
    fit: Record,
    path: PathLike,
    *,
    groups: str | Iterable[str] | None = None,
    examples: int = 3,
    title: str = "Topic model report",
    overwrite: bool = False,
) -> Path:
    """Write one HTML file that works offline: the verdict, the topics, and every check.

    Args:
        groups: Metadata columns by which to compare the topics. By default, the first three
            that suit.
        examples: Typical documents to quote for each topic. With 0, the page holds no
            document's text or id.
    """
    # Matplotlib is slow to import, and most sessions write no report.
    from ppl_topics.reporting.pages.findings import PROBABILITY, Findings
    from ppl_topics.reporting.pages.fit_page import write_report

    check_writable(path, overwrite=overwrite)
    examples = whole_number("examples", examples, minimum=0)
    found = Findings(
        groups=_report_groups(fit, groups, PROBABILITY),  # first, since a name may be wrong
        diagnosis=describing.diagnose(fit),
        topics=describing.topics(fit, probability=PROBABILITY),
        words=describing.top_words(fit, _WORDS, probability=PROBABILITY),
        documents=_or_reason(lambda: describing.typical_documents(fit, examples))
        if examples
        else "",
        graph=describing.topic_graph(fit, probability=PROBABILITY),
        upper_units=describing.upper_units(fit, probability=PROBABILITY),
        tree=_or_reason(partial(describing.topic_tree, fit)),
        check=_or_reason(partial(checking.check, fit)),
    )
    return write_report(fit, found, path, title=title, overwrite=overwrite)


def _report_groups(
    fit: Record, columns: str | Iterable[str] | None, probability: float
) -> list[Groups] | str:
    from ppl_topics.reporting.pages.findings import grouping_columns

    def compare(names: Iterable[str]) -> list[Groups]:
        return [effects.groups(fit, x, probability=probability, **_GROUP_EFFORT) for x in names]

    if columns is None:
        return _or_reason(lambda: compare(grouping_columns(training_corpus(fit).metadata)))
    return compare([columns] if isinstance(columns, str) else columns)


def _or_reason[Result](analysis: Callable[[], Result]) -> Result | str:
    """A report goes on without an analysis that this fit cannot have, and says why."""
    try:
        return analysis()
    except InputError as error:
        return str(error)
