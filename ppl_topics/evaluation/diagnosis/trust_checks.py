"""The checks behind a verdict. Each says what it found, and if it failed, what to do."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from ppl_topics.evaluation.diagnosis import mixing
from ppl_topics.evaluation.diagnosis.agreement import Agreement
from ppl_topics.evaluation.topics.documents import can_read_training
from ppl_topics.evaluation.topics.tables import listed
from ppl_topics.families.registry import family_of
from ppl_topics.results.halves import read_halves
from ppl_topics.results.record import Record, array, chain_draws, training_corpus
from ppl_topics.runtime.abilities import HasNormaliser
from ppl_topics.runtime.family import reading_key
from ppl_topics.samplers.thermostat_checks import recorded_problems

PASSED, FAILED, NOT_APPLICABLE = "passed", "failed", "not applicable"

FEWEST_DRAWS, FEWEST_STEPS = 20, 100  # in a chain, after warm-up
MOST_DRIFT, MOST_GAP = 0.01, 0.03  # nats a token, so about 1% and 3% of perplexity
MOST_COUNT_DRIFT = 0.03  # as a share of the count
LEAST_AGREEMENT = 0.5  # more in common than not
_STANDARD_ERRORS = 3
_IDS_SHOWN = 10

_TWO_CHAINS = "This needs two chains or more."
_NO_DOCUMENTS = "This needs the training documents, and any metadata that the model reads."
_NO_TREND = "There is too little of a trace to show a trend."


class Finding(NamedTuple):
    status: str
    detail: str
    remedy: str = ""


def _judged(passed: bool, detail: str, remedy: str) -> Finding:
    return Finding(PASSED, detail) if passed else Finding(FAILED, detail, remedy)


def why_no_mixing(record: Record) -> str:
    """Why R-hat and ESS do not apply; empty if they do."""
    if record.point_estimate:
        return "R-hat and ESS do not apply to a point estimate."
    if "stream_state" in record.idata.children:
        return "R-hat and ESS do not apply: each chain's draws are given its own frozen statistics."
    return ""


def length(record: Record) -> Finding:
    if record.point_estimate:
        return Finding(NOT_APPLICABLE, "A point estimate has no draws.")
    draws = record.idata["posterior"].sizes["draw"]
    steps = int((~array(record, "step_stats/warmup").astype(bool)).sum())
    stopped = record.idata.attrs["steps_taken"] < record.idata.attrs["steps_planned"]
    detail = f"Each chain has {draws:,} draws from {steps:,} steps after warm-up"
    fewest_steps = FEWEST_DRAWS if why_no_mixing(record) else FEWEST_STEPS
    return _judged(
        draws >= FEWEST_DRAWS and steps >= fewest_steps,
        detail + (", since the run was stopped early." if stopped else "."),
        f"Judging a fit takes at least {FEWEST_DRAWS} draws from {fewest_steps} steps.",
    )


def settled(record: Record, quantities: xr.DataTree) -> Finding:
    if record.variational:
        return _bound_settled(mixing.steps_after_warmup(record)["token_bound"])
    trace = mixing.fit_trace(quantities)
    if why_no_mixing(record):
        return Finding(NOT_APPLICABLE, "This method does not run a Markov chain to equilibrium.")
    if trace is None or trace.shape[1] < mixing.SHORTEST_TRACE:
        return Finding(NOT_APPLICABLE, _NO_TREND)
    scalars = {str(name): x.values for name, x in quantities["posterior"].data_vars.items()}
    return _traces_settled(trace, scalars)


def drifting(traces: dict[str, np.ndarray]) -> bool:
    """Whether a fit with these (chain, step) traces after warm-up would fail `settled`."""
    scalars = {name: values.astype(float) for name, values in traces.items()}
    return _traces_settled(scalars["token_log_prob"], scalars).status == FAILED


def _traces_settled(log_prob: np.ndarray, scalars: dict[str, np.ndarray]) -> Finding:
    change, error = mixing.drift(log_prob)
    detail = (
        "From the first half of the draws to the second, perplexity on the training documents "
        f"{_moved(math.expm1(-change))}"
    )
    moving = _moving_counts(scalars)
    return _judged(
        abs(change) <= max(MOST_DRIFT, _STANDARD_ERRORS * error) and not moving,
        "; ".join([detail, *moving]) + ".",
        "The chains are still on their way.",
    )


def _bound_settled(trace: np.ndarray) -> Finding:
    if trace.shape[1] < mixing.SHORTEST_TRACE:
        return Finding(NOT_APPLICABLE, _NO_TREND)
    change, error = mixing.drift(trace)
    return _judged(
        abs(change) <= max(MOST_DRIFT, _STANDARD_ERRORS * error),
        "From the first half of the steps after warm-up to the second, the variational bound on "
        f"training perplexity {_moved(math.expm1(-change))}.",
        "The optimiser is still on its way. Raise num_warmup, and pass held_out to see whether "
        "that predicts any better.",
    )


def _moving_counts(scalars: dict[str, np.ndarray]) -> list[str]:
    """Documents can go on shedding topics long after the fit to their words has levelled off."""
    found = []
    for name, trace in scalars.items():
        if name in mixing.COUNTS and np.ptp(trace):
            change, error = np.array(mixing.drift(trace)) / trace.mean()
            if abs(change) > max(MOST_COUNT_DRIFT, _STANDARD_ERRORS * error):
                found.append(f"{name} {_moved(change)}")
    return found


def _moved(share: float) -> str:
    return f"{'rose' if share > 0 else 'fell'} by {abs(share):.1%}"


def predictions(record: Record, quantities: xr.DataTree, summary: pd.DataFrame) -> Finding:
    """Chains in different modes never pass R-hat, yet they can predict alike for all purposes."""
    trace = mixing.fit_trace(quantities)
    if record.idata["posterior"].sizes["chain"] < 2:
        return Finding(NOT_APPLICABLE, _TWO_CHAINS)
    if trace is None or "predictions" not in quantities.children:
        return Finding(NOT_APPLICABLE, _NO_DOCUMENTS)
    gap, shared = np.ptp(trace.mean(1)), quantities["predictions"].attrs["agreement"]
    only_noise = summary["passed"].fillna(False).all()
    return _judged(
        only_noise or (gap <= MOST_GAP and shared >= LEAST_AGREEMENT),
        f"The worst chain's perplexity on the training documents (chain {trace.mean(1).argmin()}) "
        f"is {math.expm1(gap):.1%} above the best's, and the chains share {shared:.0%} of the "
        "variation in the words that they predict for each document.",
        f"To count as alike they need under {MOST_GAP:.0%} and over {LEAST_AGREEMENT:.0%}.",
    )


def chain_error(ratios: np.ndarray, most: float) -> Finding:
    return _small_beside_sampling(ratios, most, "the chains' Monte Carlo error")


def topic_drift(ratios: np.ndarray, most: float) -> Finding:
    return _small_beside_sampling(ratios, most, "the drift from the earlier draws to the later")


def _small_beside_sampling(ratios: np.ndarray, most: float, what: str) -> Finding:
    """Each interval includes its own topic's Monte Carlo error, so the median topic is judged."""
    if np.isnan(typical := float(np.median(ratios))):
        return Finding(NOT_APPLICABLE, "This needs half-samples, which a default Gibbs fit makes.")
    return _judged(
        typical <= most,
        f"For the median topic, {what} is {typical:.2f} times the sampling error.",
        f"It should be at most {most:g}.",
    )


def label_free(record: Record, summary: pd.DataFrame) -> Finding:
    if reason := why_no_mixing(record):
        return Finding(NOT_APPLICABLE, reason)
    if summary["passed"].isna().all():
        return Finding(NOT_APPLICABLE, "There are too few draws for R-hat and ESS.")
    passed = summary["passed"].fillna(False)
    return _judged(
        passed.all(),
        f"The chains agree on {passed.sum()} of the {len(passed)} quantities that do not depend on "
        "how topics are numbered: R-hat is at most "
        f"{summary['r_hat'].max():.2f} ({summary['r_hat'].idxmax()}), and bulk ESS at least "
        f"{summary['ess_bulk'].min():,.0f}.",
        "So the draws are not a fair sample of one posterior.",
    )


def topics_found(found: Agreement) -> Finding:
    if len(found.similarity) < 2:
        return Finding(NOT_APPLICABLE, _TWO_CHAINS)
    used = found.topics[found.topics["status"] != "unused"]
    partial, others = used.index[used["status"] == "some chains"], len(found.unmatched)
    detail = f"Every chain found {len(used) - len(partial)} of the {len(used)} topics in use."
    if len(partial):
        detail += f" Only some found {listed(partial, _IDS_SHOWN)}."
    if others:
        detail += f" Other chains found {others} more that have no id (see unmatched)."
    return _judged(
        not len(partial) and not others,
        detail,
        "Each of those is one of several ways to divide the same words.",
    )


def repetition(record: Record) -> str:
    """What the fit's `support` is about."""
    return "a new sample" if read_halves(record) else "a rerun on these documents"


def reproducible(record: Record, support: pd.DataFrame, found: Agreement) -> Finding:
    """The one check that chains with a common start cannot pass by having it."""
    if support["support"].isna().all():
        return Finding(NOT_APPLICABLE, _TWO_CHAINS)
    used = support[found.topics["status"] != "unused"]
    doubtful = used.index[~used["reproducible"]]
    return _judged(
        not len(doubtful),
        f"{repetition(record).capitalize()} can be expected to give "
        f"{len(used) - len(doubtful)} of the {len(used)} topics in use.",
        f"It may not give {listed(doubtful, _IDS_SHOWN)}: fit.topics() says what becomes of each.",
    )


def topics_mixed(record: Record, found: Agreement) -> Finding:
    if reason := why_no_mixing(record):
        return Finding(NOT_APPLICABLE, reason)
    shared = found.topics[found.topics["status"].isin(["mixed", "slow", "one chain"])]
    shared = shared.dropna(subset="r_hat")
    if shared.empty:
        return Finding(NOT_APPLICABLE, "No topic is in every chain with enough draws to judge.")
    mixed = sum(map(mixing.is_mixed, shared["r_hat"], shared["ess_bulk"]))
    return _judged(
        mixed == len(shared),
        f"Of the {len(shared)} topics that every chain found, {mixed} mixed well (R-hat at most "
        f"{mixing.MOST_R_HAT}, and ESS at least {mixing.FEWEST_EFFECTIVE}).",
        "The others' sizes and word probabilities are less sure than any one chain suggests.",
    )


def thermostats(record: Record) -> Finding:
    sizes = {str(site): math.prod(x.shape[2:]) for site, x in record.idata["posterior"].items()}
    integrator = record.settings.get("integrator", "splitting")
    problems = recorded_problems(sizes, mixing.steps_after_warmup(record), integrator)
    if problems is None:
        return Finding(NOT_APPLICABLE, "This method has no thermostats.")
    fine = "The thermostats' temperature, drift and friction are all in range."
    return Finding(FAILED, " ".join(problems)) if problems else Finding(PASSED, fine)


def divergences(record: Record) -> Finding:
    if (diverged := mixing.steps_after_warmup(record).get("diverging")) is None:
        return Finding(NOT_APPLICABLE, "No site is sampled by NUTS.")
    return _judged(
        not diverged.any(),
        f"After warm-up, {int(diverged.sum()):,} of NUTS's trajectories diverged.",
        "So the draws of your own sites may be biased. Write each as a scale times a standard "
        "Normal, standardise the covariates, or tighten the priors.",
    )


def stuck_units(record: Record, found: Agreement) -> Finding:
    stuck = (
        family_of(record.model).topics.describe(found.topics["prevalence"].to_numpy()).get("stuck")
    )
    if stuck is None:
        return Finding(NOT_APPLICABLE, "Only a Replicated Softmax's units can stick.")
    if not stuck.any():
        return Finding(PASSED, "No unit is on, or off, in nearly every document.")
    return Finding(
        FAILED,
        "These are on, or off, in nearly every document: "
        f"{listed(found.topics.index[stuck], _IDS_SHOWN)}.",
        "They carry no information: use fewer units, or a lower learning_rate.",
    )


def annealing(record: Record, wanted: bool) -> Finding:
    if not wanted or not can_read_training(record):
        return Finding(NOT_APPLICABLE, _NO_DOCUMENTS if wanted else "Not run, since ais is False.")
    key, chains = reading_key(record.settings["seed"]), chain_draws(record)
    family, trials = family_of(record.model), None
    if isinstance(family, HasNormaliser):
        trials = family.trial_normalisers(key, chains, lambda: training_corpus(record))
    if trials is None:
        return Finding(NOT_APPLICABLE, "This model has no normaliser to estimate.")
    flagged = int(trials["flagged"].sum())
    return _judged(
        not flagged,
        f"{len(trials) - flagged} of {len(trials)} trial values of log Z passed their checks, with "
        f"standard errors up to {trials['std_error'].max():.2g}.",
        "Whole-document likelihoods may be wrong: raise effort in log_likelihood, and read its "
        "flagged column. Completion scores do not need log Z.",
    )
