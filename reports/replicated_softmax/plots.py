"""The paper's two pictures."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import pyplot
from matplotlib.ticker import LogLocator

import ppl_topics as pt
from ppl_topics.reporting.style import GREY, axes
from reports.replicated_softmax.plan import NEWSGROUPS, NIPS
from reports.replicated_softmax.tables import Result, losses


def document_scatter(results: dict[str, Result]) -> Any:
    figure, grid = pyplot.subplots(2, 2, figsize=(8, 7.6), layout="constrained")
    for row, corpus in zip(grid, (NEWSGROUPS, NIPS), strict=True):
        rsm = np.exp(losses(results[f"{corpus}: RSM-50"]))
        for ax, model in zip(map(axes, row), ("LDA-50", "LDA-200"), strict=True):
            lda = np.exp(losses(results[f"{corpus}: {model}"]))
            ends = 0.93 * min(rsm.min(), lda.min()), 1.07 * max(rsm.max(), lda.max())
            ax.plot(ends, ends, color=GREY, linewidth=1, zorder=0)
            ax.scatter(lda, rsm, s=10, alpha=0.6, linewidths=0)
            ax.set(xscale="log", yscale="log", xlim=ends, ylim=ends, aspect="equal")
            ax.set(xlabel=f"Perplexity under {model}", ylabel="Perplexity under RSM-50")
            ax.set_title(f"{corpus}: RSM is lower on {np.mean(rsm < lda):.0%}", fontsize=11)
            for axis in (ax.xaxis, ax.yaxis):
                axis.set_major_locator(LogLocator(subs=(1, 2, 3, 4, 6)))
                axis.set_major_formatter("{x:.0f}")
            ax.minorticks_off()
    return figure


def retrieval(curves: dict[str, pd.DataFrame]) -> Any:
    return pt.reporting.plot_retrieval(curves, axes(None))
