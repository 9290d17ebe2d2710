"""From each document's log probability, and each length's log Z, to the page's figures."""

from typing import Any

import numpy as np
import pandas as pd

from reports.harness.perplexities import Estimate
from reports.replicated_softmax import plan

RECALLS = (0.001, 0.01, 0.1, 0.5)

type Result = dict[str, Any]  # a table's columns


def losses(result: Result) -> np.ndarray:
    """Each document's log perplexity."""
    return -np.divide(result["log_prob"], result["tokens"])


def perplexity(result: Result) -> Estimate:
    """The paper's mean over documents. The error is from the choice of documents."""
    return _exp_mean(losses(result))


def change(before: Result, after: Result) -> Estimate:
    """As a share of the perplexity. Both sides score the same documents, so the error is paired."""
    ratio = _exp_mean(losses(after) - losses(before))
    return Estimate(ratio.value - 1, ratio.error)


def _exp_mean(values: np.ndarray) -> Estimate:
    value = float(np.exp(values.mean()))
    return Estimate(value, value * values.std(ddof=1) / len(values) ** 0.5)


def perplexities(results: dict[str, Result]) -> pd.DataFrame:
    def cells(row: plan.Row) -> dict[str, Any]:
        own, rsm = results[row.name], results[f"{row.corpus}: RSM-50"]
        found = {"Corpus": row.corpus, "Model": row.model, "Published": row.published}
        found["Ours"], found["±"] = perplexity(own)
        paired = (None, None) if own is rsm else change(rsm, own)
        found["Against RSM-50"], found["± (paired)"] = paired
        return found | {"Flagged": _flags(own)}

    return pd.DataFrame(cells(row) for row in plan.ROWS if row.name in results)


def _flags(result: Result) -> int | None:
    return sum(result["flagged"]) if "flagged" in result else None


def normalisers(results: dict[str, Result]) -> pd.DataFrame:
    """Errors in log Z. Where it is not exact, the reference is our own estimate."""

    def rows(name: str, lengths: list[int]) -> pd.DataFrame:
        is_exact = name == plan.SMALL_RSM
        best, ours, published = (
            pd.DataFrame(results[f"log Z, {name}, {annealing}"])
            for annealing in ("auto" if is_exact else "length", "length", "per-length")
        )
        error = published["annealed"] - best["log_z"]
        columns = {
            "Model": name.split(": ")[1],
            "Against": "exact" if is_exact else "ours",
            "Length": lengths,
            "Ours": ours["log_z"] - best["log_z"] if is_exact else np.nan,
            "Our annealing alone": ours["annealed"] - best["log_z"],
            "Published": error,
            "Its ESS": published["ess"],
            "Its perplexity": np.expm1(error / lengths),
        }
        return pd.DataFrame(columns)

    return pd.concat([rows(*item) for item in plan.NORMALISED.items()])


def precisions(curves: dict[str, pd.DataFrame]) -> pd.DataFrame:
    def at_recalls(curve: pd.DataFrame) -> dict[str, float]:
        found = np.interp(RECALLS, curve["recall"], curve["precision"])
        return {f"{100 * recall:g}%": x for recall, x in zip(RECALLS, found, strict=True)}

    return pd.DataFrame({"Vectors": name, **at_recalls(curve)} for name, curve in curves.items())
