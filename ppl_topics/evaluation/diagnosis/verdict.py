"""Whether to trust a fit: a verdict in plain words, and the evidence for it."""

import html
import textwrap
from dataclasses import dataclass

import pandas as pd
import xarray as xr

from ppl_topics.evaluation.diagnosis import mixing, trust_checks
from ppl_topics.evaluation.diagnosis.agreement import agreement
from ppl_topics.evaluation.diagnosis.next_steps import next_step
from ppl_topics.evaluation.diagnosis.trust_checks import FAILED, PASSED, Finding
from ppl_topics.evaluation.intervals import noted
from ppl_topics.evaluation.topics.support import support_table
from ppl_topics.results.record import Record, explored_runs

_ESSENTIAL = ("length", "settled", "thermostats", "predictions")
_USABLE = ("converged", "predictions agree")
_FOR_CONVERGENCE = ("label-free mixing", "topics found", "topics mixed")

_QUESTIONS = {
    "length": "Are there enough draws to judge?",
    "settled": "Have the chains stopped drifting?",
    "thermostats": "Are the sampler's steps small enough?",
    "predictions": "Do the chains predict alike?",
    "label-free mixing": "Do the chains agree on the fit as a whole?",
    "topics found": "Do the chains have the same topics?",
    "topics mixed": "Have the draws mixed, given these topics?",
    "reproducible topics": "Would these topics be found again?",
    "stuck units": "Does every unit carry information?",
    "annealing": "Can the normalising constant be estimated?",
}
_OPENINGS = {
    "converged": "The chains have the same topics and mixed well, so estimates and intervals can "
    "be used. No check can rule out a mode that every chain missed.",
    "predictions agree": "The chains predict alike and are no longer changing much, so predictions "
    "and scores can be used. They have not been shown to sample one posterior.",
    "not converged": "Do not rely on this fit yet.",
}
_USES = {  # what can be used, and what cannot
    "converged": ("Predictions, estimates and intervals", ""),
    "predictions agree": (
        "Predictions and scores",
        "Intervals are only rough, because the chains have not mixed",
    ),
    "not converged": ("", "Do not quote its topics, scores or intervals yet"),
    "not assessed": (
        "Scores on held-out documents",
        "Nothing shows that the run was long enough, so do not quote intervals",
    ),
}
_COMMON_START = (
    "The chains started from one set of topics, so their agreement says only whether the draws "
    "have mixed given these topics, and intervals are conditional on them."
)
_POINT_ESTIMATE = (
    "This fit has no draws, so convergence cannot be assessed. Judge it by its score on held-out "
    "documents, and compare the topics of two or more chains."
)
_ONE_CHAIN = (
    "One chain cannot show whether another would find the same topics, and its intervals are too "
    "narrow."
)
_NO_DOCUMENTS = "Without its training documents, the chains' predictions cannot be compared."


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis:
    """What `Fit.diagnose` found. `docs/trust.md` gives the rules.

    Attributes:
        verdict: "converged", "predictions agree", "not converged" or "not assessed".
        advice: Why, and what to do next.
        checks: A row per check: its `status`, a `detail` in words, and the `question` asked.
        summary: R-hat and ESS of the quantities that do not depend on the topics' order.
        topics: A row per topic: which chains found it, and how well it mixed among them.
        unmatched: Topics that some chain found, but that have no id because the reference did not.
        similarity: Chains x topics: of each chain's match to the reference chain's topic.
        idata: The draws behind `summary`, for ArviZ.
        usable: A sentence on what can be used.
        unusable: A sentence on what cannot.
        why_next: What to do next, in words; empty if nothing.
        next_step: That step as one call on `fit`; empty if there is none.
        next_command: Its form in a shell, if it has one.
    """

    verdict: str
    advice: str
    checks: pd.DataFrame
    summary: pd.DataFrame
    topics: pd.DataFrame
    unmatched: pd.DataFrame
    similarity: pd.DataFrame
    idata: xr.DataTree
    usable: str = ""
    unusable: str = ""
    why_next: str = ""
    next_step: str = ""
    next_command: str = ""

    def __repr__(self) -> str:
        paragraphs = (
            text if text == self.next_step else textwrap.fill(text, 88)
            for text in self.advice.splitlines()
        )
        return "\n\n".join([f"Verdict: {self.verdict}", *paragraphs])

    def _repr_html_(self) -> str:
        return as_html(
            f"<p><strong>Verdict: {html.escape(self.verdict)}</strong></p>",
            *(f"<p>{html.escape(text)}</p>" for text in self.advice.splitlines()),
            "<details><summary>Checks and the quantities behind them</summary>",
            self.checks,
            self.summary,
            "</details><details><summary>Topics</summary>",
            self.topics,
            "</details>",
        )


def as_html(*parts: str | pd.DataFrame) -> str:
    """Markup as it is, and tables escaped. The classes keep MathJax away from a word's $."""
    body = "".join(part if isinstance(part, str) else _table_html(part) for part in parts)
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def _table_html(table: pd.DataFrame) -> str:
    cells = table.map(lambda cell: ", ".join(cell) if isinstance(cell, list) else cell)
    with pd.option_context("display.max_colwidth", None):
        return cells.to_html(escape=True, float_format="{:.3f}".format, na_rep="", border=0)


def diagnose(record: Record, *, ais: bool = True) -> Diagnosis:
    reason, quantities = trust_checks.why_no_mixing(record), mixing.label_free(record)
    summary = noted(mixing.summary_table(quantities, assessed=not reason), reason)
    found = agreement(record, assessed=not reason)
    support = support_table(record)
    checks = {
        "length": trust_checks.length(record),
        "settled": trust_checks.settled(record, quantities),
        "thermostats": trust_checks.thermostats(record),
        "predictions": trust_checks.predictions(record, quantities, summary),
        "label-free mixing": trust_checks.label_free(record, summary),
        "topics found": trust_checks.topics_found(found),
        "topics mixed": trust_checks.topics_mixed(record, found),
        "reproducible topics": trust_checks.reproducible(record, support, found),
        "stuck units": trust_checks.stuck_units(record, found),
        "annealing": trust_checks.annealing(record, ais),
    }
    verdict = _verdict(record, {name: check.status for name, check in checks.items()})
    table = pd.DataFrame(checks.values(), pd.Index(checks, name="check"))[["status", "detail"]]
    noted(found.topics, reason)
    table["question"] = pd.Series(_QUESTIONS)
    step = next_step(record, [name for name, check in checks.items() if check.status == FAILED])
    advice = "\n".join(filter(None, [*_reasons(record, verdict, checks), step.why, step.call]))
    uses = _uses(record, verdict, support["reproducible"][found.topics["status"] != "unused"])
    return Diagnosis(verdict, advice, table, summary, *found, quantities, *uses, *step)


def _verdict(record: Record, status: dict[str, str]) -> str:
    if record.point_estimate:
        return "not assessed"
    if any(status[name] == FAILED for name in _ESSENTIAL):
        return "not converged"
    if status["predictions"] != PASSED:
        return "not assessed"
    converged = all(status[name] == PASSED for name in _FOR_CONVERGENCE)
    return "converged" if converged else "predictions agree"


def _reasons(record: Record, verdict: str, checks: dict[str, Finding]) -> list[str]:
    told = [name for name, check in checks.items() if check.status == FAILED]
    if verdict == "not converged":  # nothing finer is worth acting on yet
        told = [name for name in told if name not in (*_FOR_CONVERGENCE, "reproducible topics")]
    elif checks["reproducible topics"].status == PASSED:
        told.append("reproducible topics")
    if verdict == "predictions agree":  # say how closely
        told = ["predictions", *told]
    spent = record.idata.attrs.get("stopped_by") == "max_seconds"
    return [
        _OPENINGS.get(verdict) or _why_not_assessed(record),
        "The run ended because its time was spent." if spent else "",
        _COMMON_START if explored_runs(record) and verdict in _USABLE else "",
        *(f"{checks[name].detail} {checks[name].remedy}".strip() for name in told),
        record.approximation,
    ]


def _uses(record: Record, verdict: str, reproducible: pd.Series) -> tuple[str, str]:
    can, cannot = _USES[verdict]
    if verdict not in _USABLE:
        return f"{can or 'Nothing in this fit'} can be used{'' if can else ' yet'}.", f"{cannot}."
    stable, doubtful = int(reproducible.sum()), int((~reproducible).sum())
    can += (
        f" can be used, and a rerun should find {stable} of the {len(reproducible)} topics again."
    )
    limits = [
        cannot,
        f"{doubtful} of the topics may not be found again" if doubtful else "",
        "no interval allows for other ways to divide the words" if explored_runs(record) else "",
    ]
    said = "; ".join(filter(None, limits)) or "no check can rule out topics that every chain missed"
    return can, f"{said[0].upper()}{said[1:]}."


def _why_not_assessed(record: Record) -> str:
    if record.point_estimate:
        return _POINT_ESTIMATE
    return _ONE_CHAIN if record.idata["posterior"].sizes["chain"] == 1 else _NO_DOCUMENTS
