"""Ranks models by their held-out scores, through `arviz.compare`."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import xarray as xr

from ppl_topics.errors import DivergenceError, InputError
from ppl_topics.evaluation.effects.clusters import unit_codes
from ppl_topics.evaluation.prediction.held_out import WHOLE_DOCUMENT, Scores, leak_warning

_FROM_ARVIZ = ["rank", "elpd", "se", "elpd_diff", "dse", "p_worse", "weight", "diag_diff"]
_ERRORS = 2  # how many make a difference clear
_FEW_UNITS = 100


class Comparison(pd.DataFrame):
    """A row for each model, best first. `docs/comparing.md` explains the columns.

    The attributes belong to this object: a slice or a copy of it is a plain DataFrame.

    Attributes:
        measure: "completion" or "whole-document".
        per_document: Documents x models: the log probability of the scored tokens.
        tokens: How many tokens of each document were scored.
        per_chain: The `elpd` and `perplexity` of each chain on its own.
        notes: What to know before relying on the table.
        sampled: What the standard errors take as the sample, such as "documents".
        recommended: The best model. After a search, of the sizes whose topics recur, the smallest
            that is not clearly worse than the best of them.
    """

    _metadata: ClassVar[Any] = [
        "measure",
        "per_document",
        "tokens",
        "per_chain",
        "notes",
        "sampled",
        "_units",
    ]

    measure: str
    per_document: pd.DataFrame
    tokens: pd.Series
    per_chain: pd.DataFrame
    notes: tuple[str, ...]
    sampled: str
    _units: pd.DataFrame  # their scores

    @property
    def recommended(self) -> Any:
        if "topics" not in self:
            return self.index[0]
        return self._smallest_of(self.index[self["recurs"]] if "recurs" in self else self.index)

    def _smallest_of(self, names: pd.Index) -> Any:
        """Each is paired with the best of them, which need not be the best of all."""
        table, scored = self.loc[names], self._units
        gaps = scored[names].sub(scored[names[0]], axis=0)
        paired = table.assign(dse=np.sqrt(len(gaps) * gaps.var(ddof=0)), rank=range(len(table)))
        return table.loc[-gaps.sum() <= _ERRORS * total_error(paired), "topics"].idxmin()

    @property
    def conclusion(self) -> str:
        """Which model predicts best, and which are too close to tell from it, in words."""
        best, others = self.index[0], self.iloc[1:]
        text = f"{best} predicts best, with a {self.measure} perplexity of "
        text += f"{self['perplexity'].iloc[0]:,.1f}."
        if close := others.index[~others["clearly_worse"]].tolist():
            text += f" These documents and chains cannot tell it from {_listed(close)}."
        elif len(others):
            text += " Every other model is clearly worse."
        if (chosen := self.recommended) == best:
            return text
        if chosen == self._smallest_of(self.index):
            return f"{text} The smallest of those is {chosen}."
        shares, loss = self["reproducible"], self["perplexity"] / self["perplexity"].iloc[0] - 1
        return (
            f"{text} But {shares[best]:.0%} of the topics of {best} are reproducible, against "
            f"{shares[chosen]:.0%} at {chosen}, which is recommended: it gives up "
            f"{loss[chosen]:.1%} in perplexity."
        )


def rank(
    scores: Mapping[Any, Scores], tokens: pd.Series, measure: str, cluster: pd.Series | None = None
) -> Comparison:
    """`tokens` has each document's number of scored tokens, and `cluster` its sampled unit."""
    per_document = pd.DataFrame({name: s.log_prob for name, s in scores.items()}, tokens.index)
    scored, kind = tokens.to_numpy() > 0, "documents"
    units = per_document[scored]
    if cluster is not None:
        units, kind = units.groupby(unit_codes(cluster)[scored]).sum(), f"values of {cluster.name}"
    _check_scores(per_document, len(units), kind)
    table = _paired(units)
    per_chain = _per_chain(scores, tokens.sum())
    chains = per_chain.groupby("model", sort=False)["elpd"]
    table["perplexity"] = np.exp(-table["elpd"] / tokens.sum())
    table["chains"], table["chain_sd"] = chains.size(), chains.std()
    table["clearly_worse"] = -table["elpd_diff"] > _ERRORS * total_error(table)
    leaked = pd.Series({name: s.leaked.sum() for name, s in scores.items()})
    table["leaked"] = leaked.astype("Int64")
    if measure == WHOLE_DOCUMENT:
        table["flagged"] = pd.Series({name: s.flagged.sum() for name, s in scores.items()})
    table["diag_diff"] = table.pop("diag_diff")

    result = Comparison(table.rename_axis("model"))
    result.measure, result.tokens, result.per_chain = measure, tokens, per_chain
    result.per_document = per_document.rename_axis(columns="model")
    result.sampled, result._units = kind, units
    result.notes = (*doubts(table), *_notes(table, len(units), kind))
    return result


def total_error(table: pd.DataFrame) -> pd.Series:
    """Of `elpd_diff`: from the choice of documents, and from the chains that each fit ran."""
    from_chains = (table["chain_sd"] ** 2 / table["chains"]).fillna(0.0)
    return np.sqrt(table["dse"] ** 2 + from_chains + from_chains.iloc[0]) * (table["rank"] > 0)


def doubts(table: pd.DataFrame) -> Iterator[str]:
    """The notes that deserve a warning."""
    for name, count in table["leaked"].dropna().items():
        if count:
            yield leak_warning(count, name)
    if "flagged" in table:
        for name, count in table.loc[table["flagged"] > 0, "flagged"].items():
            yield (
                f"The annealing of {name} failed a check on {count:,} documents, so its score may "
                "be off by more than the errors shown: raise runs or effort."
            )


def _notes(table: pd.DataFrame, units: int, kind: str) -> Iterator[str]:
    if unknown := table.index[table["leaked"].isna()].tolist():
        yield f"No training documents are kept with {_listed(unknown)}, so leaks were not checked."
    if single := table.index[table["chains"] == 1].tolist():
        yield f"With one chain, chain_sd does not apply to {_listed(single)}."
    if table["chains"].nunique() > 1:
        yield (
            "Pooling chains improves predictions, and these fits have different numbers of them: "
            "per_chain compares single chains."
        )
    if kind != "documents":
        yield f"The standard errors take the {kind} as the sample, as the fit did."
    if units < _FEW_UNITS:
        yield f"With only {units:,} {kind} scored, the standard errors are rough."


def _check_scores(per_document: pd.DataFrame, units: int, kind: str) -> None:
    if units < 2:
        raise InputError(f"A standard error needs two or more {kind} with scored tokens.")
    if broken := per_document.columns[~np.isfinite(per_document).all()].tolist():
        raise DivergenceError(f"Some scores of {_listed(broken)} are not finite: fit again.")


def _paired(log_prob: pd.DataFrame) -> pd.DataFrame:
    import arviz_stats  # slow to import

    # Differences and weights are the same from each document's best score, and do not underflow.
    relative = log_prob.sub(log_prob.max(axis=1), axis=0)
    results = {name: _pointwise(values.to_numpy()) for name, values in relative.items()}
    table = arviz_stats.compare(results, method="stacking", round_to="none")[_FROM_ARVIZ]
    return table.assign(elpd=log_prob.sum(), se=np.sqrt(len(log_prob) * log_prob.var(ddof=0)))


def _pointwise(log_prob: np.ndarray) -> Any:
    from arviz_stats.utils import ELPDData

    return ELPDData(
        elpd=log_prob.sum(),
        se=np.sqrt(len(log_prob) * log_prob.var()),
        p=np.nan,
        n_samples=1,
        n_data_points=len(log_prob),
        scale="log",
        warning=False,
        good_k=np.nan,
        elpd_i=xr.DataArray(log_prob, dims="document"),
    )


def _per_chain(scores: Mapping[Any, Scores], tokens: int) -> pd.DataFrame:
    rows = [
        (name, chain, elpd, np.exp(-elpd / tokens))
        for name, found in scores.items()
        for chain, elpd in enumerate(found.by_chain.sum(0))
    ]
    return pd.DataFrame(rows, columns=["model", "chain", "elpd", "perplexity"])


def _listed(names: list[Any]) -> str:
    return ", ".join(map(str, names))
