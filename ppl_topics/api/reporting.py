"""The method of a `Fit` that writes its report."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from ppl_topics.api import checking, describing
from ppl_topics.api import effects as asking
from ppl_topics.errors import InputError, whole_number
from ppl_topics.evaluation.checks.keywords import keyword_support
from ppl_topics.evaluation.effects.result import Effects
from ppl_topics.files import PathLike, check_writable
from ppl_topics.results.record import Record

_WORDS = 20


def report(
    fit: Record,
    path: PathLike,
    *,
    groups: str | Iterable[str] | None = None,
    effects: str | None = None,
    cluster: str | bool | None = None,
    examples: int = 0,
    title: str = "Topic model report",
    overwrite: bool = False,
) -> Path:
    """Write one HTML file that works offline: the verdict, the topics, and every check.

    The page is made to be sent on. It shows only the columns that you name, here or in the model's
    formula, and holds no document's text or id unless `examples` asks.

    Args:
        path: Where to write the page.
        groups: Metadata columns by which to compare the topics.
        effects: A formula whose effects to show, as in "party + bs(year, df=4)". By default the
            model's own `prevalence`, if it has one.
        cluster: The column whose values were sampled, such as the author, as in `effects`.
        examples: Typical documents to quote for each topic, each with its id and up to
            20,000 characters of its text.
        title: The page's heading.
        overwrite: Replace the file if it exists.

    Returns:
        The path of the page.

    Example:
        >>> fit.report("report.html", groups=["party", "year"], examples=3)
        >>> fit.report("effects.html", effects="party + year", cluster="president")
    """
    # Jinja and NetworkX are slow to import, and most sessions write no report.
    from ppl_topics.reporting.pages.findings import PROBABILITY, Findings, without_small_groups
    from ppl_topics.reporting.pages.fit_page import write_report

    check_writable(path, overwrite=overwrite)
    examples = whole_number("examples", examples, minimum=0)
    compared, regressed = _groups_and_effects(fit, groups, effects, cluster)  # a name may be wrong
    found = Findings(
        groups=compared,
        effects=regressed,
        keywords=_or_reason(lambda: without_small_groups(keyword_support(fit))),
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


def _groups_and_effects(
    fit: Record,
    columns: str | Iterable[str] | None,
    formula: str | None,
    cluster: str | bool | None,
) -> tuple[list[Effects] | str, Effects | None]:
    """What was asked for by name must work. The rest may give a reason instead."""
    from ppl_topics.reporting.pages.findings import SMALLEST_GROUP, group_options

    if cluster is not None and cluster is not False and not isinstance(cluster, str):
        raise InputError('cluster must be the name of a metadata column, as in cluster="author".')
    named = [columns] if isinstance(columns, str) else list(() if columns is None else columns)
    ask = partial(
        asking.together, fit, named, cluster=cluster, smallest=SMALLEST_GROUP, **group_options(fit)
    )
    try:
        return ask(asking.own_formula(fit) if formula is None else formula)
    except InputError as error:
        if formula is not None or (cluster and not named):
            raise
        return ask(None) if named else (str(error), None)


def _or_reason[Result](analysis: Callable[[], Result]) -> Result | str:
    """A report goes on without an analysis that this fit cannot have, and says why."""
    try:
        return analysis()
    except InputError as error:
        return str(error)
