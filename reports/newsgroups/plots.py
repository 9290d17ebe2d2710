"""The study's two curves."""

from typing import Any

import pandas as pd

from ppl_topics.reporting.style import DASHES, axes


def against_time(curves: dict[str, dict[str, list[float]]]) -> Any:
    ax = axes(None)
    for (method, curve), dashes in zip(curves.items(), DASHES, strict=False):
        ax.plot(curve["seconds"], curve["perplexity"], dashes, marker=".", label=method)
    ax.set(xlabel="Processor seconds of fitting", ylabel="Completion perplexity of the latest draw")
    ax.set_xlim(left=0)
    ax.legend(title="DPFA-SBN 128-64-32", frameon=False)
    return ax.figure


def against_batch_size(table: pd.DataFrame) -> Any:
    ax = axes(None, size=(5.2, 3.4))
    ax.errorbar(table["Batch"], table["Perplexity"], table["±"], marker="o", capsize=3)
    ax.set(xscale="log", xlabel="Documents in a batch", ylabel="Completion perplexity")
    ax.set_xticks(table["Batch"], [f"{size:,}" for size in table["Batch"]])
    ax.minorticks_off()
    return ax.figure
