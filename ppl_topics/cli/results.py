"""Fits and scores, as lines for a reader and as values for JSON."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from ppl_topics.cli import tables

if TYPE_CHECKING:
    import pandas as pd

    from ppl_topics.api import Fit


def topic_lines(fit: "Fit", words: int = 10) -> list[str]:
    """The most prevalent topic first."""
    chains = fit.idata["posterior"].sizes["chain"]
    table = fit.topics(words).sort_values("prevalence", ascending=False, kind="stable")
    lines = ["topic  share  chains  top words"]
    for topic in table.itertuples():
        found_in, about = f"{topic.chains}/{chains}", _about(topic)
        lines.append(f"{topic.Index:>5} {topic.prevalence:>6.1%}  {found_in:>6}  {about}")
    if table["support"].notna().all():
        doubtful = table[~table["reproducible"]].sort_index()
        again = "A new sample" if "half_samples" in fit.idata.children else "A rerun"
        lines += ["", f"{again} should give {len(table) - len(doubtful)} of these topics again."]
        lines += [f"Not topic {topic}. {why}" for topic, why in doubtful["otherwise"].items()]
    return lines


def match_lines(matches: "pd.DataFrame") -> list[str]:
    lines = ["topic  match  similarity  top words | those of its match"]
    for topic in matches.itertuples():
        found = f"{topic.match:>6} {topic.similarity:>11.2f}" if topic.match_words else "  none"
        lines.append(
            f"{topic.Index:>5} {found:<18}  {_about(topic)} | {' '.join(topic.match_words)}"
        )
    return [*lines, *filter(None, [matches.attrs["note"]])]


def tree_lines(fit: "Fit", words: int = 10) -> list[str]:
    """Unused branches are counted, and not listed."""
    table, lines = fit.topic_tree(words), ["topic  share  branch  top words"]
    for topic in table[~table["unused"]].itertuples():
        shares = f"{topic.prevalence:>6.1%} {topic.branch_prevalence:>7.1%}"
        lines.append(f"{topic.Index:>5} {shares}{'  ' * topic.level}{_about(topic)}")
    unused = table["unused"].sum()
    return [*lines, f"Unused, and not shown: {unused:,} topics."] if unused else lines


def _about(topic: Any) -> str:
    words = (", " if any(" " in word for word in topic.top_words) else " ").join(topic.top_words)
    return f"{topic.name}: {words}" if topic.name else words


def topic_records(fit: "Fit", words: int = 10) -> list[dict[str, Any]]:
    return tables.records(fit.topics(words).reset_index())


def fit_summary(fit: "Fit", path: Path) -> dict[str, Any]:
    return {
        "out": str(path),
        "model": fit.model.settings(),
        "inference": fit.settings,
        "topics": topic_records(fit),
    }


def score_lines(summary: dict[str, Any]) -> list[str]:
    return [
        f"Held-out perplexity: {summary['perplexity']:.1f} (lower is better)",
        f"Unigram perplexity:  {summary['unigram_perplexity']:.1f} (word frequencies alone)",
        f"Scored on {summary['tokens']:,} tokens of {summary['documents']:,} documents.",
    ]
