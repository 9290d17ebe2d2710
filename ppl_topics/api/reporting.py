"""The method of a `Fit` that writes its report."""

from ppl_topics.api.checking import Checking
from ppl_topics.api.describing import Describing


class Reporting(Describing, Checking):
    pass
