"""The thin top layer: the functions that fit, load and compare, and the `Fit` that they share."""

from ppl_topics.api.checking import prior_check
from ppl_topics.api.comparing import compare
from ppl_topics.api.fitted import Fit, load
from ppl_topics.api.fitting import fit, refit
from ppl_topics.api.selecting import cross_validate, search_sizes
from ppl_topics.api.specs import fit_spec
from ppl_topics.evaluation.topics.matches import match_topics

__all__ = [
    "Fit",
    "compare",
    "cross_validate",
    "fit",
    "fit_spec",
    "load",
    "match_topics",
    "prior_check",
    "refit",
    "search_sizes",
]
