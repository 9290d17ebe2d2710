"""What one fit makes of held-out documents: the scores that a comparison is built from."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from ppl_topics.corpus import Corpus
from ppl_topics.errors import one_of, whole_number
from ppl_topics.evaluation.prediction import likelihood, scoring
from ppl_topics.models.hyperparameters import Params
from ppl_topics.results.record import Record, chain_draws, has_training_data, training_corpus
from ppl_topics.runtime.effort import Effort

COMPLETION, WHOLE_DOCUMENT = MEASURES = ("completion", "whole-document")
_TELLING_LENGTH = 10  # shorter documents have the same words by chance


class Scores(NamedTuple):
    """A value for each document."""

    log_prob: np.ndarray  # from all the chains together
    by_chain: np.ndarray  # (documents, chains)
    flagged: np.ndarray  # the annealing failed a check
    leaked: np.ndarray  # 1 if it was trained on, 0 if not, and NaN if that is unknown


@dataclass(frozen=True)
class Measure:
    name: str
    sweeps: int
    effort: Effort = field(default_factory=Effort)

    def __post_init__(self) -> None:
        one_of("measure", self.name, MEASURES)
        whole_number("sweeps", self.sweeps)

    def scores(self, record: Record, observed: Corpus, scored: Corpus) -> Scores:
        """A whole document is both its `observed` and its `scored` part."""
        if self.name == WHOLE_DOCUMENT:
            tables = likelihood.by_chain(record, scored, self.effort)
            by_chain = np.column_stack([table["log_prob"] for table in tables])
            flagged = np.any([table["flagged"] for table in tables], axis=0)
            pooled = logsumexp(by_chain, axis=1) - np.log(len(tables))
            return Scores(pooled, by_chain, flagged, leaked(record, scored))
        pooled, by_chain = self._completion(record, observed, scored)
        in_training = leaked_parts(record, observed, scored)
        return Scores(pooled, by_chain, np.zeros(len(scored), bool), in_training)

    def _completion(
        self, record: Record, observed: Corpus, scored: Corpus
    ) -> tuple[np.ndarray, np.ndarray]:
        chains, seed = chain_draws(record), record.settings["seed"]

        def score(chains: list[Params], seed: int, sweeps: int) -> np.ndarray:
            predictions = scoring.predict(record.model, chains, observed, seed=seed, sweeps=sweeps)
            return scoring.completion_score(predictions, scored).per_document["log_prob"].to_numpy()

        pooled = score(chains, seed, self.sweeps)
        if len(chains) == 1:
            return pooled, pooled[:, None]
        share = -(-self.sweeps // len(chains))
        alone = [score([chain], seed ^ number, share) for number, chain in enumerate(chains)]
        return pooled, np.column_stack(alone)


def leaked(record: Record, *parts: Corpus) -> np.ndarray:
    """Whether a training document has the same counts as the sum of each document's parts."""
    if not has_training_data(record):
        return np.full(len(parts[0]), np.nan)
    train, lengths = training_corpus(record), sum(part.lengths for part in parts)
    known, given = _fingerprints(train), np.sum([_fingerprints(part) for part in parts], axis=0)
    same_id = _with_ids(given, parts[0]).isin(_with_ids(known, train))
    return (np.isin(given, known) & (lengths >= np.where(same_id, 1, _TELLING_LENGTH))) * 1.0


def leaked_parts(record: Record, observed: Corpus, scored: Corpus) -> np.ndarray:
    """Whether the fit was trained on each document, or on its observed part."""
    return np.maximum(leaked(record, observed), leaked(record, observed, scored))


def leak_warning(count: int, name: str) -> str:
    return (
        f"{count:,} of the test documents were in the training set of {name}, which "
        "flatters it: hold them out with corpus.split, and drop duplicates."
    )


def _fingerprints(corpus: Corpus) -> np.ndarray:
    """A hash that is linear in the counts, so that those of a document's parts add up."""
    keys = np.random.default_rng(0).integers(2**64, size=len(corpus.vocabulary), dtype=np.uint64)
    return corpus.counts.astype(np.uint64) @ keys


def _with_ids(fingerprints: np.ndarray, corpus: Corpus) -> pd.MultiIndex:
    return pd.MultiIndex.from_arrays([fingerprints, [str(label) for label in corpus.ids]])
