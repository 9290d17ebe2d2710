"""The method of a `Fit` that writes its report."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

from ppl_topics.api import checking, describing
from ppl_topics.api import effects as asking
from ppl_topics.errors import InputError, whole_number
from ppl_topics.evaluation.checks.keywords import keyword_support
from ppl_topics.evaluation.effects.result import Effects
from ppl_topics.files import PathLike, check_writable
from ppl_topics.models.options.sharing import SMALLEST_GROUP
from ppl_topics.results.record import Record

_WORDS = 20


def report(
    fit: Record,
    path: PathLike,
    *,
    groups: str | Iterable[str] | None = None,
    effects: str | None = None,
    outcome: str | None = None,
    predictors: Iterable[int | str] | None = None,
    controls: str | None = None,
    family: str = "gaussian",
    cluster: str | bool | None = None,
    weights: str | None = None,
    examples: int = 0,
    title: str = "Topic model report",
    overwrite: bool = False,
) -> Path:
    """Write one HTML file that works offline: the verdict, the topics, and every check.

    The page is made to be sent on. It shows only the columns that you name, here or in the model's
    formula, pools groups of fewer than five documents, and holds no document's text or id unless
    `examples` asks.

    Args:
        path: Where to write the page.
        groups: Metadata columns by which to compare the topics.
        effects: A formula whose effects to show, as in "party + bs(year, df=4)". By default the
            model's own `prevalence`, if it has one.
        outcome: A column to regress on the topics.
        predictors, controls, family: For the outcome: as `topics`, `controls` and `family` in
            `regress`.
        cluster: The column whose values were sampled, such as the author, as in `effects`.
        weights: The column of survey weights.
        examples: Typical documents to quote for each topic, each with its id and up to
            20,000 characters of its text.
        title: The page's heading.
        overwrite: Replace the file if it exists.

    Returns:
        The path of the page.

    Example:
        >>> fit.report("report.html", groups=["party", "year"], examples=3)
        >>> fit.report("effects.html", effects="party + year", cluster="president")
        >>> fit.report("years.html", outcome="year", predictors=[0, 3], controls="party")
    """
    # Jinja and NetworkX are slow to import, and most sessions write no report.
    from ppl_topics.reporting.pages import findings
    from ppl_topics.reporting.pages.findings import PROBABILITY
    from ppl_topics.reporting.pages.fit_page import write_report

    check_writable(path, overwrite=overwrite)
    examples = whole_number("examples", examples, minimum=0)
    if not isinstance(cluster, str | None) and cluster is not False:
        raise InputError('cluster must be the name of a metadata column, as in cluster="author".')
    if not isinstance(weights, str | None) or not isinstance(outcome, str | None):
        raise InputError("weights and outcome must be names of metadata columns.")
    if outcome is None and (predictors is not None or controls or family != "gaussian"):
        raise InputError("predictors, controls and family are for an outcome: name one.")
    named = [groups] if isinstance(groups, str) else list(() if groups is None else groups)
    if (cluster or weights) and not (named or effects or outcome or fit.model.formula):
        raise InputError("cluster and weights need groups, an outcome or effects: give a formula.")
    sampled: dict[str, Any] = {"cluster": cluster, "weights": weights}
    options = {
        "groups": sampled | {"sample": findings.group_sample(fit)},
        "effects": sampled,
        "regress": {"topics": predictors, "controls": controls, "family": family} | sampled,
    }
    # These come first, since a name may be wrong.
    ask = partial(asking.together, fit, named, smallest=SMALLEST_GROUP, **options["groups"])
    compared, regressed, no_effects = _groups_and_effects(ask, effects, fit.model.formula)
    regress = partial(asking.regress_for_report, fit, smallest=SMALLEST_GROUP, **options["regress"])
    found = findings.Findings(
        groups=compared,
        effects=regressed,
        no_effects=no_effects,
        regression=None if outcome is None else regress(outcome=outcome),
        options=options,
        keywords=_or_reason(lambda: findings.without_small_groups(keyword_support(fit))),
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
    ask: Callable[[str | None], tuple[list[Effects], Effects | None]],
    formula: str | None,
    own_formula: str | None,
) -> tuple[list[Effects], Effects | None, str]:
    """What was asked for must work. The model's own formula may give a reason instead."""
    if formula is not None or own_formula is None:
        return *ask(formula), ""
    try:
        return *ask(own_formula), ""
    except InputError as error:
        return *ask(None), f"The effects of the model's own formula are not shown. {error}"


def _or_reason[Result](analysis: Callable[[], Result]) -> Result | str:
    """A report goes on without an analysis that this fit cannot have, and says why."""
    try:
        return analysis()
    except InputError as error:
        return str(error)
