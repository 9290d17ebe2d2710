"""The study's two curves."""

from typing import Any

import pandas as pd
from matplotlib import pyplot

from ppl_topics.reporting.style import DASHES, axes

type Curves = dict[str, dict[str, list[float]]]


def against_time(finished: Curves, monitored: Curves) -> Any:
    figure, panels = pyplot.subplots(1, 2, figsize=(9, 3.8), sharey=True, layout="constrained")
    titled = {"Finished fits of four lengths": finished, "The latest draw of one run": monitored}
    for panel, (title, curves) in zip(panels, titled.items(), strict=True):
        ax = axes(panel)
        for (method, curve), dashes in zip(curves.items(), DASHES, strict=False):
            ax.plot(curve["seconds"], curve["perplexity"], dashes, marker=".", label=method)
        ax.set(title=title, xlabel="Processor seconds of fitting")
        ax.set_xlim(left=0)
    panels[0].set_ylabel("Completion perplexity")
    panels[0].legend(title="DPFA-SBN 128-64-32", frameon=False)
    return figure


def against_batch_size(table: pd.DataFrame) -> Any:
    ax = axes(None, size=(5.2, 3.4))
    ax.errorbar(table["Batch"], table["Perplexity"], table["±"], marker="o", capsize=3)
    ax.set(xscale="log", xlabel="Documents in a batch", ylabel="Completion perplexity")
    ax.set_xticks(table["Batch"], [f"{size:,}" for size in table["Batch"]])
    ax.minorticks_off()
    return ax.figure
