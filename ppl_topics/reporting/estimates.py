"""What the plots of groups and of effects share: points with intervals, and marked topics."""

import textwrap
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from ppl_topics.errors import InputError, whole_number
from ppl_topics.reporting import style

type Attrs = Mapping[Hashable, Any]  # of a table of groups or effects


def topic_ids(topics: Any, count: int) -> list[int]:
    given = (
        list(topics) if isinstance(topics, Iterable) and not isinstance(topics, str) else [topics]
    )
    chosen = [whole_number("A topic", k, minimum=0) for k in given]
    if not chosen or max(chosen) >= count:
        raise InputError(f"topics must be ids from 0 to {count - 1}.")
    return chosen


def topic_label(attrs: Attrs, topic: int, width: int = 34) -> str:
    doubted = topic in attrs.get("doubted", ())
    return short(attrs.get("topics", {}).get(topic, topic), width) + " †" * doubted


def footnote(attrs: Attrs, topics: Iterable[int]) -> str:
    return "† Another run may not find this topic." * bool({*topics} & {*attrs.get("doubted", ())})


def caption(figure: Figure, text: str, note: str) -> None:
    wrapped = textwrap.fill(text, int(11 * figure.get_figwidth()))
    figure.supxlabel(f"{wrapped}\n{note}".strip(), fontsize="medium")


def bars(ax: Axes, table: pd.DataFrame, labels: list[str]) -> None:
    rows = np.arange(len(table))
    ax.hlines(rows, table["lower"], table["upper"], color=style.COLOURS[0], linewidth=2)
    ax.plot(table["mean"], rows, "o", markersize=5)
    ax.set_yticks(rows, labels)
    ax.set_ylim(len(rows) - 0.5, -0.5)
    ax.locator_params(axis="x", nbins=5)


def changes(ax: Axes, table: pd.DataFrame, attrs: Attrs) -> None:
    """A row for each topic, in percentage points."""
    ax.axvline(0, color=style.GREY, linewidth=1)
    bars(ax, table, [topic_label(attrs, topic) for topic in table.index])
    hollow = np.flatnonzero(table.index.isin(attrs.get("doubted", ())))
    ax.plot(table["mean"].iloc[hollow], hollow, "o", color="white", markersize=2.5)
    ax.xaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:.3g}"))


def percent() -> FuncFormatter:
    return FuncFormatter(lambda share, _: f"{100 * share:.3g}%")


def short(label: Any, width: int = 26) -> str:
    text = " ".join(str(label).split())
    return text if len(text) <= width else f"{text[: width - 1]}…"
