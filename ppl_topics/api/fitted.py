"""The result of a fit, and what can be asked of it."""

from typing import Any

import numpy as np
import pandas as pd

from ppl_topics.api import streaming
from ppl_topics.api.matching import warn_of_unknown_words
from ppl_topics.api.reporting import Reporting
from ppl_topics.api.updating import check_update, take_further
from ppl_topics.corpus import Corpus, CorpusStore
from ppl_topics.errors import InputError, whole_number
from ppl_topics.evaluation.prediction import likelihood, retrieval, scoring
from ppl_topics.evaluation.topics import tables
from ppl_topics.families.factor.new_documents import SWEEPS
from ppl_topics.families.registry import family_of
from ppl_topics.files import PathLike
from ppl_topics.models.base import global_sites
from ppl_topics.models.priors.custom import UndefinedPrior
from ppl_topics.results.record import chain_draws
from ppl_topics.results.storage import read_tree, write_tree
from ppl_topics.runtime.effort import Effort


class Fit(Reporting):
    """A fitted topic model. `idata` is its ArviZ DataTree.

    New documents may be a Corpus, a CorpusStore, texts, or anything else that `read_corpus` takes
    in memory. They are matched to the fit by word. A document's result is the same on every call,
    whatever comes with it. `sweeps` is the work spent on each one, shared among the chains; more
    lowers the noise.
    """

    def transform(self, documents: Any, *, sweeps: int = SWEEPS, layer: int = 1) -> pd.DataFrame:
        """Documents x topics: the share of each document's further words that a topic would get.

        A Replicated Softmax gives the probability that each unit is on, so its rows do not sum to
        1. `layer` reaches the higher units of a deep belief network.
        """
        if isinstance(documents, CorpusStore):
            return pd.concat(streaming.vectors(self, documents, sweeps, layer))
        return tables.document_vectors(self, self._observed(documents), sweeps, layer)

    def nearest(self, queries: Any, documents: Any, count: int = 10) -> pd.DataFrame:
        """The `count` documents most like each query, by the cosine of the top layer's vectors."""
        depth = family_of(self.model).depth
        vectors = (self.transform(part, layer=depth) for part in (queries, documents))
        return retrieval.nearest(next(vectors), next(vectors), whole_number("count", count))

    def predict_labels(self, documents: Any) -> pd.DataFrame:
        """Documents x classes: p(label | words), for a Replicated Softmax with a `label`."""
        return family_of(self.model).labels(chain_draws(self), self._observed(documents))

    def predict_words(self, observed: Any, *, sweeps: int = SWEEPS) -> np.ndarray:
        """Documents x words: the probability of each document's next word, from all chains."""
        corpus = self._observed(observed)
        result = np.empty(corpus.counts.shape)
        for rows, probabilities in self._predict(corpus, sweeps):
            result[rows] = probabilities
        return result

    def score(self, observed: Any, scored: Any, *, sweeps: int = SWEEPS) -> scoring.Score:
        """How well the `observed` part of each document predicts its `scored` part."""
        if isinstance(observed, CorpusStore) or isinstance(scored, CorpusStore):
            pieces = streaming.scores(self, streaming.paired(self, observed, scored), sweeps)
            return scoring.Score(pd.concat(score.per_document for _, score in pieces))
        observed, scored = self._observed(observed), self._matched(scored)
        scoring.check_parts(observed, scored)
        warn_of_unknown_words(scored, "scored tokens")
        return scoring.completion_score(self._predict(observed, sweeps), scored)

    def log_likelihood(
        self,
        documents: Any,
        *,
        draws: int | None = None,
        runs: int | None = None,
        effort: float = 1.0,
        annealing: str = "auto",
    ) -> pd.DataFrame:
        """The log probability of each document's word sequence given its length, for any model.

        The columns are `log_prob`, its `std_error`, `tokens`, and `flagged` where a check failed.
        For nHDP a run is a particle filter, and `effort` multiplies its particles.

        Args:
            draws: The most stored draws to average over.
            runs: Annealing runs behind each estimate.
            effort: Multiplies the number of steps in a run.
            annealing: For a Replicated Softmax: "length"; "per-length", the published method; or
                "auto", which enumerates up to 20 units and anneals along length above that.
        """
        work, corpus = Effort(draws, runs, effort, annealing), self._matched(documents)
        warn_of_unknown_words(corpus)
        return likelihood.log_likelihood(self, corpus, work)

    def log_normaliser(
        self,
        lengths: Any = None,
        *,
        draws: int | None = None,
        runs: int | None = None,
        effort: float = 1.0,
        annealing: str = "auto",
    ) -> pd.DataFrame:
        """log Z and its checks: of a Replicated Softmax at each length, or of DPFA's RBM prior.

        `lengths` defaults to the training documents'. The rest is as in `log_likelihood`.
        """
        return likelihood.log_normaliser(self, lengths, Effort(draws, runs, effort, annealing))

    def update(self, new_documents: Any, *, progress_bar: bool = True) -> "Fit":
        """A new fit that has streamed these documents too. For `method="bcdf"` only.

        Topics keep their ids, and the vocabulary stays as it is. A document that was streamed
        before is counted again. A store must have been counted as the fit's own corpus was.
        """
        is_store = isinstance(new_documents, CorpusStore)
        new = new_documents if is_store else self._matched(new_documents)
        check_update(self, new)
        if not is_store:
            warn_of_unknown_words(new)
        return Fit(take_further(self, new, progress_bar), self.text_settings)

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write one netCDF file. If that fails, whatever was at `path` is left as it was."""
        write_tree(self.idata, path, overwrite=overwrite)

    def __repr__(self) -> str:
        sizes = self.idata["posterior"].sizes
        kind = " (point estimate)" if self.point_estimate else " (approximate)"
        kind = " (variational)" if self.variational else kind
        return (
            f"<Fit: {self.model.settings()['name']} by {self.settings['method']}"
            f"{kind if self.approximation else ''}, {sizes['topic']:,} topics, "
            f"{sizes['word']:,} words, {sizes['chain']} chains x {sizes['draw']:,} draws>"
        )

    def _predict(self, observed: Corpus, sweeps: int) -> scoring.Predictions:
        seed = self.settings["seed"]
        return scoring.predict(self.model, chain_draws(self), observed, seed=seed, sweeps=sweeps)


def load(path: PathLike) -> Fit:
    """Open a file written by `Fit.save`."""
    tree = read_tree(path)
    try:
        fit = Fit(tree)
        sites = global_sites(fit.model, len(fit.vocabulary))
    except UndefinedPrior:
        raise
    except (ValueError, TypeError, KeyError) as error:
        raise InputError(
            f"The settings in {path} cannot be read ({error}): if a later ppl-topics wrote it, "
            "upgrade."
        ) from error
    if missing := [name for name in sites if name not in tree["posterior"]]:
        names = ", ".join(f"posterior/{name}" for name in missing)
        raise InputError(f"{path} lacks {names}: use the file as Fit.save wrote it.")
    return fit
