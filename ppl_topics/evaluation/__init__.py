"""What is made of a fit: topics, diagnoses, scores, checks, effects, comparisons and retrieval."""

from ppl_topics.evaluation.checks.predictive import Check
from ppl_topics.evaluation.effects.result import Effects
from ppl_topics.evaluation.prediction.comparison import Comparison
from ppl_topics.evaluation.prediction.likelihood import (
    per_document_perplexity,
    per_token_perplexity,
)
from ppl_topics.evaluation.prediction.retrieval import nearest, precision_recall
from ppl_topics.evaluation.prediction.scoring import Score, unigram_score
from ppl_topics.samplers.ais import ais

Groups = Effects  # groups are effects with a term for each

__all__ = [
    "Check",
    "Comparison",
    "Effects",
    "Groups",
    "Score",
    "ais",
    "nearest",
    "per_document_perplexity",
    "per_token_perplexity",
    "precision_recall",
    "unigram_score",
]
