"""What the Poisson models, LDA and nHDP share: topics, and the way a program is called."""

import dataclasses
import functools
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax.experimental.sparse import BCOO
from jax.typing import ArrayLike
from numpyro import handlers

from ppl_topics.corpus import AnyCorpus, Corpus
from ppl_topics.errors import InputError, warn, whole_number
from ppl_topics.models import document_shapes
from ppl_topics.models.custom import Custom, with_customs
from ppl_topics.models.formulas import Table
from ppl_topics.models.hyperparameters import (
    TINY,
    Hyperparameter,
    LearnedBeta,
    Params,
    sample_scalar,
)
from ppl_topics.models.options import Keywords, Option, Prevalence, Repeats
from ppl_topics.models.priors import GatePrior
from ppl_topics.models.program import GlobalSite, Program
from ppl_topics.models.tracing import Sites
from ppl_topics.models.upstream import SHAPES, WORD_PRIOR, Upstream
from ppl_topics.ops.batch import Array

_OWN_SHAPES = "/own_shapes"  # in the program's `params`: the result of `shape_function`


class MixtureModel(Program, ABC):
    """A NumPyro program whose documents mix topics.

    Subclasses are frozen dataclasses, and static under `jit`.

    `model(corpus)` observes the corpus at the site "counts". Under `Predictive` the counts are
    simulated, in the shape of the corpus or of `num_documents` and `num_words`.
    """

    conditions_on_length: ClassVar[bool] = True
    reads_metadata = False  # whether a document cannot be read without its metadata

    topics: int
    smoothing: Hyperparameter | Custom  # η

    def __call__(
        self,
        corpus: Any = None,
        *,
        num_documents: int | None = None,
        num_words: int | None = None,
        lengths: Any = 100,
    ) -> Any:
        """`lengths` is for simulating without a corpus from a model that does not predict them."""
        model, counts = self, None
        if corpus is not None:
            model = self.for_corpus(corpus := as_corpus(corpus))
            (num_documents, num_words), lengths = corpus.counts.shape, corpus.lengths
            if numpyro.get_mask() is not False:  # Predictive masks the whole program
                counts = sparse_counts(corpus)
        elif num_documents is None or num_words is None:
            raise InputError("Give the model a corpus, or both num_documents and num_words.")
        documents = whole_number("num_documents", num_documents)
        model = with_customs(model, lambda custom: custom.resolved(corpus))
        params = model.sample_globals(whole_number("num_words", num_words))
        with numpyro.plate("document", documents), _needing_locals():
            words = model.sample_locals(params | model._given(corpus, documents), lengths)
            return numpyro.sample("counts", words, obs=counts, infer={"model": model})

    @abstractmethod
    def sample_globals(self, num_words: int) -> Params: ...

    @abstractmethod
    def sample_locals(self, params: Params, lengths: Any) -> dist.Distribution:
        """The sites of each document. Returns the distribution of its counts."""

    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """What `from_settings` needs to make this model again."""

    def for_corpus(self, corpus: AnyCorpus) -> Self:
        """The model with whatever it learns from its training corpus."""
        return self

    def context(self, metadata: Table) -> np.ndarray:
        """(documents, columns): the metadata that the model reads, as numbers."""
        return np.zeros((len(metadata), 0), np.float32)

    def coordinates(self) -> dict[str, list[str]]:
        return {}

    def keyword_prior(self, num_words: int) -> jax.Array | None:
        """(topics, words): the counts that keywords add to the topics' prior, if there are any."""
        return None

    def topic_prior(self, smoothing: ArrayLike, num_words: int) -> ArrayLike:
        """The topics' Dirichlet parameters, but for `barring`. They broadcast to the topics."""
        extra = self.keyword_prior(num_words)
        return smoothing if extra is None else extra + smoothing

    def barring(self, values: ArrayLike, nothing: float = TINY) -> ArrayLike:
        """(topics, words), with `nothing` for the words that a topic may not use."""
        return values

    def _given(self, corpus: Corpus | None, documents: int) -> Params:
        """What `sample_locals` needs of the documents, beyond their lengths."""
        return {}

    def _sample_topic_word(self, num_words: int) -> ArrayLike:
        if isinstance(self.smoothing, Custom) and not self.smoothing.is_distribution:
            smoothing = self.smoothing.array((self.topics, num_words), "topics, words")
        else:
            smoothing = jnp.full(num_words, sample_scalar("smoothing", self.smoothing))
        prior = self.topic_prior(jnp.maximum(smoothing, TINY), num_words)
        topic = dist.Dirichlet(self.barring(prior))
        with numpyro.plate("topic", self.topics):
            return numpyro.sample("topic_word", topic, infer={"dims": ("topic", "word")})


@dataclass(frozen=True, kw_only=True)
class _Options:
    prevalence: Prevalence | None = None
    keywords: Keywords | None = None
    repeats: Repeats | None = None
    upstream: Upstream | None = None  # in a fit of a program that a user has changed


class TopicModel(MixtureModel, _Options):
    """LDA or a Poisson model: one that the document sweep serves."""

    shape_site: ClassVar[str]  # the documents' site whose concentration is their shapes

    gates: GatePrior
    scale: Hyperparameter | LearnedBeta  # p

    def __call__(self, corpus: Any = None, **sizes: Any) -> Any:
        if not self.upstream:
            return super().__call__(corpus, **sizes)
        code = self.upstream.required()  # it needs a corpus, so the default is the training one
        return code.program(code.corpus if corpus is None else as_corpus(corpus))

    def sample_globals(self, num_words: int) -> Params:
        if self.upstream:
            return self.upstream.required().sample_globals()
        return self._sample_globals(num_words)

    @abstractmethod
    def _sample_globals(self, num_words: int) -> Params: ...

    @property
    @abstractmethod
    def shape_setting(self) -> Hyperparameter | Custom | None:
        """What the user gave for r or α itself."""

    @property
    def shape_function(self) -> Custom | None:
        """That setting, if it is a function or an array, and so no site."""
        given = self.shape_setting
        return given if isinstance(given, Custom) and not given.is_distribution else None

    def draws(self, name: str) -> bool:
        """Whether that stock site keeps its own conditional."""
        return not self.upstream or name not in self.upstream.taken

    def gate_sites(self) -> set[str]:
        return set(jax.eval_shape(lambda: self.gates.initial_parameters(jax.random.key(0))))

    def derived(self, params: Params) -> Params:
        """With the two arrays for the training documents, where they are the program's own."""
        if not self.upstream:
            return params
        result = self.upstream.required().evaluate(params)
        params = params | {WORD_PRIOR: jnp.float32(result.word_prior)}
        return params | ({SHAPES: jnp.float32(result.shapes)} if self.shape_function else {})

    def for_documents(self, corpus: Corpus, draws: Params) -> Params:
        """One draw or several, with the shapes of these documents if a function gives them."""
        if self.upstream and self.shape_function:
            return document_shapes.with_shapes(self.upstream, corpus, draws)
        return draws

    @property
    def shapes_by_row(self) -> bool:
        """If so, a document's one covariate is its row in `params[SHAPES]`."""
        return bool(self.upstream and self.upstream.by_document)

    @property
    def wrapper(self) -> str:
        return self.upstream.wrapper if self.upstream else ""

    @property
    def lacks_code(self) -> bool:
        return bool(self.upstream and not self.upstream.code)

    @property
    def can_read_documents(self) -> bool:
        return not (self.lacks_code and self.shape_function)

    @property
    def pinned_topics(self) -> int:
        return self.upstream.pinned if self.upstream else super().pinned_topics

    def scale_prior(self, params: Params) -> Any:
        """p if it is fixed, or else the (a, b) of its Beta prior."""
        if isinstance(self.scale, LearnedBeta):
            return tuple(params[name] for name in self.scale.sites)
        return self.scale

    def topic_shape(self, params: Params) -> jax.Array:
        """r, or LDA's α: (topics,). With covariates, that of a document at their mean."""
        if SHAPES in params:
            return jnp.atleast_2d(params[SHAPES])[: document_shapes.EXAMPLES].mean(0)
        if isinstance(self.shape_setting, float):
            return jnp.full(self.topics, self.shape_setting, jnp.float32)
        return params[_OWN_SHAPES if self.shape_function else "topic_shape"]

    @abstractmethod
    def shape_prior(self) -> tuple[Hyperparameter | Custom, float] | None:
        """The concentration and rate of `topic_shape`'s Gamma prior; None if it has no such."""

    def document_shapes(self, params: Params, covariates: Array) -> jax.Array:
        """(documents, topics) from standardised covariates, or (topics,) if the model has none."""
        if self.shapes_by_row:
            return jnp.asarray(params[SHAPES])[covariates[:, 0].astype(jnp.int32)]
        if self.prevalence is None:
            return self.topic_shape(params)
        multipliers = self.prevalence.multipliers(params, covariates)
        return jnp.maximum(self.topic_shape(params) * multipliers, TINY)

    @property
    def options(self) -> tuple[Option, ...]:
        """Those in use."""
        return tuple(filter(None, (self.prevalence, self.keywords, self.repeats)))

    @property
    def independent_tokens(self) -> bool:
        return self.repeats is None

    @property
    def formula(self) -> str | None:
        terms = self.prevalence and self.prevalence.terms
        return terms.formula if terms else None

    @property
    def topic_names(self) -> tuple[str, ...]:
        return tuple(name for option in self.options for name in option.topic_names)

    def description(self) -> list[str]:
        return [part.description() for part in (*self.options, self.upstream) if part]

    def keyword_prior(self, num_words: int) -> jax.Array | None:
        if self.keywords is None:
            return None
        topics, columns, counts = self.keywords.entries(num_words)
        return jnp.zeros((self.topics, num_words), jnp.float32).at[topics, columns].set(counts)

    def barring(self, values: ArrayLike, nothing: float = TINY) -> ArrayLike:
        if self.keywords is None:
            return values
        return jnp.where(self.keywords.barred(self.topics, jnp.shape(values)[1]), nothing, values)

    def for_corpus(self, corpus: AnyCorpus) -> Self:
        return dataclasses.replace(
            self,
            prevalence=self.prevalence and self.prevalence.for_corpus(corpus),
            keywords=self.keywords and self.keywords.for_corpus(corpus),
        )

    def context(self, metadata: Table) -> np.ndarray:
        known = self.covariates(metadata)
        return super().context(metadata) if known is None else known

    def covariates(self, metadata: Table) -> np.ndarray | None:
        """For `Batch.covariates` in training, where every document must have them."""
        if self.prevalence and not self.shapes_by_row:
            return self.prevalence.covariates(metadata)
        return None

    def known_covariates(self, corpus: Corpus) -> np.ndarray | None:
        """For new documents. One that lacks them gets a row of NaN."""
        if self.upstream and self.shapes_by_row:
            rows, note = document_shapes.covariates(self.upstream, corpus)
            if note:
                warn(note)
            return rows
        return self.prevalence.known(corpus.metadata) if self.prevalence else None

    @property
    def examples(self) -> np.ndarray | None:
        """The rows of covariates that stand in for a row of NaN, if the model has covariates."""
        if self.shapes_by_row:
            return np.arange(document_shapes.EXAMPLES, dtype=np.float32)[:, None]
        return self.prevalence.examples if self.prevalence else None

    def note_on(self, corpus: Corpus) -> str:
        if self.upstream and self.shapes_by_row:
            return document_shapes.covariates(self.upstream, corpus)[1]
        return self.prevalence.note_on(corpus.metadata) if self.prevalence else ""

    def coordinates(self) -> dict[str, list[str]]:
        return _merged(option.coordinates() for option in self.options)

    def option_settings(self) -> dict[str, Any]:
        """Only those in use, so that a model without them has the settings that it always had."""
        coding = {x.argument: learned for x in self.options if (learned := x.coding())}
        coding |= {"program": self.upstream.coding()} if self.upstream else {}
        return _merged(x.settings() for x in self.options) | ({"coding": coding} if coding else {})

    def _given(self, corpus: Corpus | None, documents: int) -> Params:
        given: Params = {"covariates": None if corpus is None else self.covariates(corpus.metadata)}
        if corpus is None and (examples := self.examples) is not None:
            given["covariates"] = examples[np.arange(documents) * len(examples) // documents]
        if own := self.shape_function:
            given[_OWN_SHAPES] = own.array((documents, self.topics), "documents, topics")
        return given

    def _sample_options(self) -> Params:
        return _merged(option.sample_parameters(self.topics) for option in self.options)

    def _sample_given_shape(self) -> Params:
        """The site "topic_shape", if `shape_setting` is a prior."""
        if isinstance(given := self.shape_setting, tuple):
            return {"topic_shape": self._sample_topic_shape(*given)}
        if isinstance(given, Custom) and given.is_distribution:
            return {"topic_shape": given.site("topic_shape", (self.topics,), ("topic",))}
        return {}

    def _sample_topic_shape(self, concentration: ArrayLike, rate: float) -> ArrayLike:
        with numpyro.plate("topic", self.topics):
            shape = dist.Gamma(concentration, rate)
            return numpyro.sample("topic_shape", shape, infer={"dims": ("topic",)})


def _merged(parts: Iterable[dict[str, Any]]) -> dict[str, Any]:
    return {name: value for part in parts for name, value in part.items()}


@contextmanager
def _needing_locals() -> Iterator[None]:
    """NumPyro's own error, when it has neither a value for a site nor a key, names no cause."""
    try:
        yield
    except (AssertionError, TypeError, ValueError) as error:
        with warnings.catch_warnings(action="ignore"):
            if isinstance(error, InputError) or numpyro.prng_key() is not None:
                raise
        raise InputError(
            "The program needs a value for each document's own sites, and the samples of Gibbs "
            "and pt.fit hold only the global ones. For documents' likelihoods with those "
            "integrated out, use pt.fit(model, corpus).log_likelihood(documents)."
        ) from error


@functools.lru_cache(maxsize=32)
def global_sites(model: Any, num_words: int) -> dict[str, GlobalSite]:
    """The sites outside the plate of documents, traced without allocating them."""
    if getattr(model, "upstream", None):
        return model.upstream.sites
    found = {}

    def placeholder(site: dict[str, Any]) -> jax.Array | None:
        if site["type"] == "param":
            shape, dims = np.shape(site["args"][0]), site["kwargs"].get("dims", ())
            found[site["name"]] = GlobalSite(shape, dims, dist.constraints.real)
        if site["type"] != "sample":
            return None
        shape, dims = site["fn"].shape(), site["infer"].get("dims", ())
        found[site["name"]] = GlobalSite(shape, dims, site["fn"].support)
        return jnp.ones(shape)

    program = handlers.substitute(model.sample_globals, substitute_fn=placeholder)
    jax.eval_shape(handlers.block(lambda: program(num_words)))
    return found


def read_smoothing(sites: Sites) -> Hyperparameter:
    if "smoothing" in sites:
        return sites.prior("smoothing", dist.Gamma)
    return sites.constant("topic_word", dist.Dirichlet, "concentration")


def as_corpus(documents: Any) -> Corpus:
    return documents if isinstance(documents, Corpus) else Corpus(documents)


@jax.tree_util.register_pytree_node_class
class SparseCounts(BCOO):
    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        """Without this NumPy, and so `arviz.from_numpyro`, would read one entry at a time."""
        return np.asarray(self.todense(), dtype)


def sparse_counts(corpus: Corpus) -> BCOO:
    entries = corpus.counts.tocoo()
    indices: Any = np.stack(entries.coords, axis=1, dtype=np.int32)
    return SparseCounts((entries.data, indices), shape=entries.shape, unique_indices=True)
