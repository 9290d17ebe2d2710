"""What every table of effects says about its topics, besides the estimates."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ppl_topics.evaluation.topics.support import support_table
from ppl_topics.evaluation.topics.tables import listed, topic_labels
from ppl_topics.results.record import Record, array, topic_names


def topic_marks(record: Record) -> pd.DataFrame:
    """A topic is `doubted` if other runs speak against it, and not merely for want of any."""
    support = support_table(record)
    columns = {
        "name": topic_names(record),
        "label": topic_labels(record),
        "chains": array(record, "alignment/close").sum(0),
        "reproducible": support["reproducible"],
        "doubted": ~support["reproducible"] & support["support"].notna(),
    }
    return pd.DataFrame(columns)


def doubt_notes(marks: pd.DataFrame) -> Iterator[str]:
    if doubted := np.flatnonzero(marks["doubted"]).tolist():
        yield f"Another run may not find {listed(doubted)}, and no interval allows for that."
    elif not marks["reproducible"].all():
        yield "With one run to go by, no topic is known to be reproducible."


def for_plots(marks: pd.DataFrame, label: str, note: str) -> dict[str, object]:
    """A table's `attrs`."""
    doubted = np.flatnonzero(marks["doubted"]).tolist()
    return {"label": label, "topics": marks["label"].to_dict(), "doubted": doubted, "note": note}
