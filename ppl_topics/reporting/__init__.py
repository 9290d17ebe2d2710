"""Pictures of results."""

from ppl_topics.reporting.retrieval import plot_retrieval

__all__ = ["plot_retrieval"]
