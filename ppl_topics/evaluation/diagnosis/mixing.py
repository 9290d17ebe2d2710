"""Quantities that do not depend on how topics are numbered, and how well draws have mixed."""

import numpy as np
import pandas as pd
import xarray as xr

from ppl_topics.evaluation.topics.documents import can_read_training, spread_documents
from ppl_topics.families.registry import family_of
from ppl_topics.results.record import (
    Record,
    chain_draws,
    training_corpus,
)
from ppl_topics.runtime.family import DOCUMENT_BLOCK, thinned

MOST_R_HAT, FEWEST_EFFECTIVE = 1.05, 100
# The worst tenth of many documents is looser by chance alone.
MOST_DOCUMENT_R_HAT, FEWEST_DOCUMENT_EFFECTIVE, DOCUMENT_SHARE = 1.1, 50, 0.9
DOCUMENTS = "document_log_prob"
FEWEST_DRAWS = 10
SHORTEST_TRACE = 20
COUNTS = ("open_gates", "used_topics", "active_units")  # in the average document

_STATISTICS = ("token_log_prob", "token_bound", *COUNTS)
_PROBED_DRAWS = 100
_BATCHES = 10


def steps_after_warmup(record: Record) -> dict[str, np.ndarray]:
    """Every scalar that was recorded, as (chain, step)."""
    steps = record.idata["step_stats"].to_dataset()
    kept = ~steps["warmup"].values.astype(bool)
    return {str(name): values.values[:, kept].astype(float) for name, values in steps.items()}


def label_free(record: Record) -> xr.DataTree:
    """`posterior` has the scalars that vary, unthinned; `predictions` has some documents' fit."""
    sites = record.idata["posterior"].data_vars
    scalars = {
        name: (("chain", "draw"), values)
        for name, values in steps_after_warmup(record).items()
        if (name in _STATISTICS or name in sites) and (np.ptp(values) or values.shape[1] == 1)
    }
    groups = {"posterior": _numbered(xr.Dataset(scalars))}
    if can_read_training(record):
        groups["predictions"] = _numbered(_predictions(record))
    return xr.DataTree.from_dict(groups)


def _numbered(data: xr.Dataset) -> xr.Dataset:
    return data.assign_coords(
        {dim: np.arange(size) for dim, size in data.sizes.items() if dim != "document"}
    )


def _predictions(record: Record) -> xr.Dataset:
    """For some training documents, a token's mean log probability under each draw."""
    family, seed = family_of(record.model), record.settings["seed"]
    probe = spread_documents(training_corpus(record), DOCUMENT_BLOCK)
    chains, entries = thinned(chain_draws(record), _PROBED_DRAWS), probe.counts.tocoo()
    ((_, vectors),) = family.document_draws(chains, probe, seed)
    rng, log_probs = np.random.default_rng(seed), np.empty(vectors.shape[:3])
    predicted = np.zeros((len(chains), *probe.counts.shape), np.float32)
    for chain, draw in np.ndindex(log_probs.shape[:2]):
        params = {name: values[draw] for name, values in chains[chain].items()}
        words = family.topics.next_words(params, vectors[chain, draw], rng)
        terms = entries.data * np.log(np.maximum(words[entries.coords], 1e-30))
        log_probs[chain, draw] = np.bincount(entries.coords[0], terms) / probe.lengths
        predicted[chain] += words
    return xr.Dataset(
        {DOCUMENTS: (("chain", "draw", "document"), log_probs)},
        {"document": probe.ids.to_numpy()},
        {"agreement": shared_variation(np.sqrt(predicted))},
    )


def shared_variation(values: np.ndarray) -> float:
    """Of the variation in (chain, document, word) about each word's mean, the chains' common share.

    This is an intraclass correlation: 1 if the chains are the same, and 0 if they are unrelated.
    """
    if len(values) < 2:
        return np.nan
    common = values.mean(0)
    own = values.var(0, ddof=1).sum(dtype=float)
    total = common.var(0).sum(dtype=float) * len(common) + own * (1 - 1 / len(values))
    return float(max(1 - own / total, 0)) if total else 1.0


def measures(draws: np.ndarray) -> tuple[float, float, float]:
    """R-hat, bulk ESS and tail ESS of (chain, draw). One chain's halves stand for two chains."""
    from arviz_stats.base import array_stats  # slow to import

    if draws.shape[1] < FEWEST_DRAWS:
        return np.nan, np.nan, np.nan
    if not np.ptp(draws):
        return 1.0, draws.size, draws.size
    if len(draws) == 1:
        draws = draws[:, draws.shape[1] % 2 :].reshape(2, -1)
    with np.errstate(divide="ignore", invalid="ignore"):
        r_hat = float(array_stats.rhat(draws))
        bulk = float(array_stats.ess(draws, method="bulk"))
        tail = float(array_stats.ess(draws, method="tail", prob=(0.05, 0.95)))
    return np.inf if np.isnan(r_hat) else r_hat, bulk, tail


def summary_table(quantities: xr.DataTree, *, assessed: bool) -> pd.DataFrame:
    """The documents share one row, with the R-hat and ESS that nine in ten of them reach."""
    rows = {}
    if "predictions" in quantities.children:
        draws = np.asarray(quantities["predictions"][DOCUMENTS])
        r_hat, bulk, tail = np.transpose([measures(x) for x in np.moveaxis(draws, 2, 0)])
        worst = np.quantile(r_hat, DOCUMENT_SHARE, method="higher")
        bulk, tail = np.quantile([bulk, tail], 1 - DOCUMENT_SHARE, axis=1)
        passed = worst <= MOST_DOCUMENT_R_HAT and bulk >= FEWEST_DOCUMENT_EFFECTIVE
        rows[DOCUMENTS] = draws.mean(), draws.std((0, 1)).mean(), worst, bulk, tail, passed
    for name, values in quantities["posterior"].data_vars.items():
        found = measures(values.values)
        rows[str(name)] = values.values.mean(), values.values.std(), *found, is_mixed(*found[:2])
    names = ["mean", "sd", "r_hat", "ess_bulk", "ess_tail", "passed"]
    table = pd.DataFrame.from_dict(rows, "index", columns=names).rename_axis("quantity")
    if not assessed:
        table[names[1:5]] = np.nan
    return table.assign(passed=table["passed"].astype("boolean").where(table["r_hat"].notna()))


def is_mixed(r_hat: float, ess: float) -> bool:
    return bool(r_hat <= MOST_R_HAT and ess >= FEWEST_EFFECTIVE)


def fit_trace(quantities: xr.DataTree) -> np.ndarray | None:
    """(chain, draw): the best measure there is of the log probability of a training token."""
    if "token_log_prob" in quantities["posterior"]:
        return np.asarray(quantities["posterior"]["token_log_prob"])
    if "predictions" in quantities.children:
        return np.asarray(quantities["predictions"][DOCUMENTS]).mean(2)
    return None


def drift(trace: np.ndarray) -> tuple[float, float]:
    """The change in the chains' mean from the first half to the second, and its standard error.

    The noise is that of the second half's batch means about a line, so that neither a trend nor an
    early climb is mistaken for it. The trace must reach SHORTEST_TRACE.
    """
    first, second = np.array_split(trace.mean(0), 2)
    means = [batch.mean() for batch in np.array_split(second, _BATCHES)]
    line = np.polyval(np.polyfit(range(_BATCHES), means, 1), range(_BATCHES))
    noise = np.std(means - line, ddof=2)
    return float(second.mean() - first.mean()), float(noise * np.sqrt(2 / _BATCHES))
