"""A scikit-learn transformer over `fit` and `Fit.transform`."""

import numbers
from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from ppl_topics import api
from ppl_topics.corpus import Corpus
from ppl_topics.errors import InputError, warn, whole_number
from ppl_topics.families.registry import from_settings, with_topics
from ppl_topics.models import Model


class TopicTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Turns word counts, as from `CountVectorizer`, into topic proportions.

    Args:
        n_components: The number of topics. DPFA gets one layer of half that size above them,
            unless `model_settings` has "layers", whose first size is then replaced. For nHDP
            it counts the whole tree, whose first level is sized to suit.
        model: The name of a constructor in `ppl_topics.models`.
        model_settings: That constructor's other arguments.
        bursty, keywords: As in `ppl_topics.models.dpfa`. Keywords need the counts as a DataFrame
            with a column for each word.
        method, start, num_chains, num_warmup, num_samples, thinning: As in `ppl_topics.fit`.
        random_state: The seed, or as elsewhere in scikit-learn a `RandomState` or None.

    Attributes:
        result_: The `Fit`. Its words are a DataFrame's column names, or else column numbers.
        components_: Topics x words. Each row sums to 1.

    Example:
        >>> proportions = pt.interop.TopicTransformer(8).fit_transform(corpus.counts)
    """

    def __init__(
        self,
        n_components: int = 10,
        *,
        model: str = "dpfa",
        model_settings: dict[str, Any] | None = None,
        bursty: bool = False,
        keywords: Mapping[str, Iterable[str]] | None = None,
        method: str | None = None,
        start: str | None = None,
        num_chains: int = 1,
        num_warmup: int | None = None,
        num_samples: int | None = None,
        thinning: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.n_components = n_components
        self.model = model
        self.model_settings = model_settings
        self.bursty = bursty
        self.keywords = keywords
        self.method = method
        self.start = start
        self.num_chains = num_chains
        self.num_warmup = num_warmup
        self.num_samples = num_samples
        self.thinning = thinning
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the model.

        Args:
            X: Counts, as documents x words.
            y: Not used.

        Returns:
            The transformer itself.

        Example:
            >>> transformer = pt.interop.TopicTransformer(8).fit(corpus.counts)
        """
        counts = self._checked(X, reset=True)
        self.result_ = api.fit(
            self._model(),
            Corpus(counts, getattr(self, "feature_names_in_", None)),
            self.method,
            start=self.start,
            num_chains=self.num_chains,
            num_warmup=self.num_warmup,
            num_samples=self.num_samples,
            thinning=self.thinning,
            seed=self._seed(),
            progress_bar=False,
        )
        self.components_ = self.result_.word_probabilities().to_numpy(copy=True)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Each document's topic proportions.

        Args:
            X: Counts, with the columns that `fit` had.

        Returns:
            Documents x topics. Each row sums to 1, except a Replicated Softmax's.

        Example:
            >>> transformer.transform(test.counts)
        """
        corpus = self._corpus(X)
        return self.result_.transform(corpus).to_numpy(copy=True)

    def score(self, X: Any, y: Any = None) -> float:
        """How well the rest of each document predicts a fixed fifth of it.

        Args:
            X: Counts, with the columns that `fit` had.
            y: Not used.

        Returns:
            Minus the log of the completion perplexity, so that higher is better.

        Example:
            >>> transformer.score(test.counts)
        """
        observed, scored = self._corpus(X).split_tokens(0.2, seed=0)
        return -float(np.log(self.result_.score(observed, scored).perplexity))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.positive_only = True
        tags.input_tags.categorical = True  # scikit-learn's only tag for "whole numbers".
        return tags

    @property
    def _n_features_out(self) -> int:
        return self.components_.shape[0]

    def _model(self) -> Model:
        if self.keywords and not hasattr(self, "feature_names_in_"):
            raise InputError(
                "keywords need to know the columns' words: give the counts as a DataFrame, with "
                "columns=vectorizer.get_feature_names_out()."
            )
        options = {"bursty": self.bursty, "keywords": self.keywords}
        settings = {**(self.model_settings or {}), "name": self.model}
        settings |= {name: value for name, value in options.items() if value}
        # In a tree, each topic of the first level brings its descendants.
        each = from_settings(with_topics(settings, 1)).topics if "branching" in settings else 1
        size = max(round(whole_number("n_components", self.n_components) / each), 1)
        if size * each != self.n_components:
            warn(
                f"This tree has {size * each} topics: with that branching, n_components must be a "
                f"multiple of {each} to be exact."
            )
        return from_settings(with_topics(settings, size))

    def _checked(self, X: Any, *, reset: bool) -> Any:
        counts = validate_data(self, X, accept_sparse="csr", reset=reset)
        check_non_negative(counts, type(self).__name__)
        return counts

    def _corpus(self, X: Any) -> Corpus:
        check_is_fitted(self, "result_")
        return Corpus(self._checked(X, reset=False), self.result_.vocabulary)

    def _seed(self) -> int:
        if isinstance(self.random_state, numbers.Integral):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31 - 1))
