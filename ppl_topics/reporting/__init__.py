"""Pictures of results, and the HTML reports."""

from ppl_topics.reporting.checks import plot_check
from ppl_topics.reporting.comparison import plot_comparison, plot_document_scores, plot_sizes
from ppl_topics.reporting.diagnosis import plot_agreement, plot_traces
from ppl_topics.reporting.groups import plot_contrast, plot_group_map, plot_groups
from ppl_topics.reporting.hierarchy import plot_topic_tree
from ppl_topics.reporting.pages.comparison_page import write_comparison
from ppl_topics.reporting.relations import plot_topic_graph, plot_upper_units
from ppl_topics.reporting.retrieval import plot_retrieval
from ppl_topics.reporting.topics import plot_document, plot_topics, plot_words

__all__ = [
    "plot_agreement",
    "plot_check",
    "plot_comparison",
    "plot_contrast",
    "plot_document",
    "plot_document_scores",
    "plot_group_map",
    "plot_groups",
    "plot_retrieval",
    "plot_sizes",
    "plot_topic_graph",
    "plot_topic_tree",
    "plot_topics",
    "plot_traces",
    "plot_upper_units",
    "plot_words",
    "write_comparison",
]
