"""The methods of a `Fit` that say what it found, and how far to trust that."""

import pandas as pd

from ppl_topics.api.matching import Matching
from ppl_topics.evaluation import topics


class Describing(Matching):
    def topics(self, words: int = 10) -> pd.DataFrame:
        """A row per topic: its share of the tokens, how many chains found it, and its top words.

        For a Replicated Softmax, `prevalence` is the share of documents in which a unit is on.
        """
        return topics.topic_table(self, words)

    def word_probabilities(self) -> pd.DataFrame:
        """Topics x words. A topic is averaged over the chains that found it."""
        return topics.word_probabilities(self)
