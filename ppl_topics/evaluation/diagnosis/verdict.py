"""Whether to trust a fit: a verdict in plain words, and the evidence for it."""

import html
import textwrap
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from ppl_topics.errors import positive_number
from ppl_topics.evaluation.diagnosis import mixing, trust_checks
from ppl_topics.evaluation.diagnosis.agreement import agreement
from ppl_topics.evaluation.diagnosis.next_steps import QUOTABLE, next_step
from ppl_topics.evaluation.diagnosis.own_error import error_ratios
from ppl_topics.evaluation.diagnosis.trust_checks import FAILED, PASSED, Finding
from ppl_topics.evaluation.intervals import noted
from ppl_topics.evaluation.topics.support import MIN_SUPPORT, support_table
from ppl_topics.results.halves import read_halves
from ppl_topics.results.record import Record

MAX_ERROR = 0.5  # an error of this size beside the sampling error widens an interval by 12%

_ESSENTIAL = ("length", "settled", "thermostats", "divergences", "predictions")
_USABLE = (*QUOTABLE, "predictions agree")
_FOR_STABILITY = ("chain error", "topic drift")
_FOR_CONVERGENCE = ("label-free mixing", "topics found", "topics mixed")

_QUESTIONS = {
    "length": "Are there enough draws to judge?",
    "settled": "Have the chains stopped drifting?",
    "thermostats": "Are the sampler's steps small enough?",
    "divergences": "Could NUTS follow the posterior of your own sites?",
    "predictions": "Do the chains predict alike?",
    "chain error": "Do the chains differ by much less than samples do?",
    "topic drift": "Do the topics move by much less than samples differ?",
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
    "stable": "The chains' own error is small beside the change that a new sample of documents "
    "would make, so estimates and their population intervals may be quoted.",
    "predictions agree": "The chains predict alike and are no longer changing much, so predictions "
    "and scores can be used. Intervals are rough.",
    "not converged": "Do not rely on this fit yet.",
}
_USES = {  # what can be used, and what cannot
    "converged": ("Predictions, estimates and intervals", ""),
    "stable": (
        "Predictions, estimates and population intervals",
        'Intervals with scope="documents" are too narrow, because the chains have not mixed',
    ),
    "predictions agree": (
        "Predictions and scores",
        "Intervals are only rough, because the chains' own error has not been shown to be small",
    ),
    "not converged": ("", "Do not quote its topics, scores or intervals yet"),
    "not assessed": (
        "Scores on held-out documents",
        "Nothing shows that the run was long enough, so do not quote intervals",
    ),
}
_POINT_USES = (
    "Scores on held-out documents, and the topics as one description of these documents,",
    "The topics have no intervals. Those for the metadata leave out the topics' own uncertainty, "
    "so they are too narrow",
)
_NO_HALVES = "The fit has no half-samples, so its intervals do not allow for a new sample."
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
        verdict: "converged", "stable", "predictions agree", "not converged" or "not assessed".
        advice: Why, and what to do next.
        checks: A row per check: its `status`, a `detail` in words, and the `question` asked.
        summary: R-hat and ESS of the quantities that do not depend on the topics' order.
        topics: A row per topic: which chains found it, how well it mixed among them, and their
            `chain_error` and `drift` as shares of its sampling error.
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


def diagnose(
    record: Record,
    *,
    ais: bool = True,
    max_error: float = MAX_ERROR,
    min_support: float = MIN_SUPPORT,
) -> Diagnosis:
    most = positive_number("max_error", max_error)
    reason, quantities = trust_checks.why_no_mixing(record), mixing.label_free(record)
    summary = noted(mixing.summary_table(quantities, assessed=not reason), reason)
    found = agreement(record, assessed=not reason)
    support, used = support_table(record, min_support), found.topics["status"] != "unused"
    halves = read_halves(record) if record.idata["posterior"].sizes["draw"] > 1 else None
    ratios = error_ratios(record, halves) if halves else np.full((2, len(used)), np.nan)
    found.topics["chain_error"], found.topics["drift"] = ratios
    error, drift = ratios[:, used]
    checks = {
        "length": trust_checks.length(record),
        "settled": trust_checks.settled(record, quantities),
        "thermostats": trust_checks.thermostats(record),
        "divergences": trust_checks.divergences(record),
        "predictions": trust_checks.predictions(record, quantities, summary),
        "chain error": trust_checks.chain_error(error, most),
        "topic drift": trust_checks.topic_drift(drift, most),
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
    step = next_step(
        record, verdict, [name for name, check in checks.items() if check.status == FAILED]
    )
    reasons = _reasons(record, verdict, checks, found.topics["r_hat"][used].dropna())
    advice = "\n".join(filter(None, [*reasons, step.why, step.call]))
    uses = _uses(record, verdict, support["reproducible"][used])
    return Diagnosis(verdict, advice, table, summary, *found, quantities, *uses, *step)


def _verdict(record: Record, status: dict[str, str]) -> str:
    if record.point_estimate:
        return "not assessed"
    if any(status[name] == FAILED for name in _ESSENTIAL):
        return "not converged"
    if status["predictions"] != PASSED:
        return "not assessed"
    for verdict, needed in [("converged", _FOR_CONVERGENCE), ("stable", _FOR_STABILITY)]:
        if all(status[name] == PASSED for name in needed):
            return verdict
    return "predictions agree"


def _reasons(
    record: Record, verdict: str, checks: dict[str, Finding], r_hat: pd.Series
) -> list[str]:
    told = [name for name, check in checks.items() if check.status == FAILED]
    if verdict == "not converged":  # nothing finer is worth acting on yet
        finer = (*_FOR_STABILITY, *_FOR_CONVERGENCE, "reproducible topics")
        told = [name for name in told if name not in finer]
    elif checks["reproducible topics"].status == PASSED:
        told.append("reproducible topics")
    if verdict == "stable":
        told = [*_FOR_STABILITY, *(name for name in told if name not in _FOR_CONVERGENCE)]
    if verdict == "predictions agree":  # say how closely
        told = ["predictions", *told]
    spent = record.idata.attrs.get("stopped_by") == "max_seconds"
    return [
        _OPENINGS.get(verdict) or _why_not_assessed(record),
        "The run ended because its time was spent." if spent else "",
        *(f"{checks[name].detail} {checks[name].remedy}".strip() for name in told),
        _worst_topic(verdict, r_hat),
        _NO_HALVES if verdict in _USABLE and not read_halves(record) else "",
        record.approximation,
    ]


def _worst_topic(verdict: str, r_hat: pd.Series) -> str:
    if r_hat.empty:
        return ""
    largest = f"The largest R-hat of a topic is {r_hat.max():.2f} (topic {r_hat.idxmax()})."
    unmixed = (
        " The chains have not mixed, and on real text a longer run seldom cures that, so intervals "
        'with scope="documents" are too narrow.'
    )
    return largest + unmixed * (verdict == "stable")


def _uses(record: Record, verdict: str, reproducible: pd.Series) -> tuple[str, str]:
    can, cannot = _POINT_USES if record.point_estimate else _USES[verdict]
    if verdict not in _USABLE:
        return f"{can or 'Nothing in this fit'} can be used{'' if can else ' yet'}.", f"{cannot}."
    marked, doubtful = int(reproducible.sum()), int((~reproducible).sum())
    again = trust_checks.repetition(record)
    can += f" can be used, and {again} should give {marked} of the {len(reproducible)} topics."
    limits = [
        cannot,
        f"{doubtful} of the topics may not be found again" if doubtful else "",
        "" if read_halves(record) else "the topics' intervals do not allow for a new sample",
    ]
    said = "; ".join(filter(None, limits)) or "no check can rule out topics that every chain missed"
    return can, f"{said[0].upper()}{said[1:]}."


def _why_not_assessed(record: Record) -> str:
    if record.point_estimate:
        return _POINT_ESTIMATE
    return _ONE_CHAIN if record.idata["posterior"].sizes["chain"] == 1 else _NO_DOCUMENTS
