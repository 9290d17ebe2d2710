"""The methods of a `Fit` that test it against the data: predictive checks, and groups."""

from ppl_topics.api.matching import Matching


class Checking(Matching):
    pass
