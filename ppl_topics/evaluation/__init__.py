"""Aligning chains, summarising topics, and scoring held-out documents."""

from ppl_topics.evaluation.scoring import Score, unigram_score

__all__ = ["Score", "unigram_score"]
