"""What the Poisson models, LDA and nHDP share: topics, and the way a program is called."""

import functools
from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax.experimental.sparse import BCOO
from numpyro import handlers

from ppl_topics.corpus import AnyCorpus, Corpus
from ppl_topics.errors import InputError, whole_number
from ppl_topics.models.hyperparameters import TINY, Hyperparameter, Params, sample_gamma
from ppl_topics.models.priors import GatePrior
from ppl_topics.models.tracing import Sites


class GlobalSite(NamedTuple):
    shape: tuple[int, ...]
    dims: tuple[str, ...]
    support: Any


class MixtureModel(ABC):
    """A NumPyro program whose documents mix topics.

    Subclasses are frozen dataclasses, and static under `jit`.

    `model(corpus)` observes the corpus at the site "counts". Under `Predictive` the counts are
    simulated, in the shape of the corpus or of `num_documents` and `num_words`.
    """

    conditions_on_length: ClassVar[bool] = True
    reads_metadata = False  # whether a document cannot be read without its metadata

    topics: int
    smoothing: Hyperparameter  # η

    def __call__(
        self,
        corpus: Any = None,
        *,
        num_documents: int | None = None,
        num_words: int | None = None,
        lengths: Any = 100,
    ) -> Any:
        """`lengths` is for simulating without a corpus from a model that does not predict them."""
        counts = None
        if corpus is not None:
            corpus = as_corpus(corpus)
            (num_documents, num_words), lengths = corpus.counts.shape, corpus.lengths
            if numpyro.get_mask() is not False:  # Predictive masks the whole program
                counts = sparse_counts(corpus)
        elif num_documents is None or num_words is None:
            raise InputError("Give the model a corpus, or both num_documents and num_words.")
        params = self.sample_globals(whole_number("num_words", num_words))
        with numpyro.plate("document", whole_number("num_documents", num_documents)):
            return numpyro.sample("counts", self.sample_locals(params, lengths), obs=counts)

    @abstractmethod
    def sample_globals(self, num_words: int) -> Params: ...

    @abstractmethod
    def sample_locals(self, params: Params, lengths: Any) -> dist.Distribution:
        """The sites of each document. Returns the distribution of its counts."""

    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """What `from_settings` needs to make this model again."""

    def for_corpus(self, corpus: AnyCorpus) -> Self:
        """The model with whatever it learns from a corpus's metadata; these read none."""
        return self

    def context(self, metadata: Any) -> np.ndarray:
        """(documents, columns): the metadata that the model reads, as numbers."""
        return np.zeros((len(metadata), 0), np.float32)

    def coordinates(self) -> dict[str, list[str]]:
        return {}

    def _sample_topic_word(self, num_words: int) -> Any:
        smoothing = jnp.maximum(sample_gamma("smoothing", self.smoothing), TINY)
        topic = dist.Dirichlet(jnp.full(num_words, smoothing))
        with numpyro.plate("topic", self.topics):
            return numpyro.sample("topic_word", topic, infer={"dims": ("topic", "word")})


class TopicModel(MixtureModel):
    """LDA or a Poisson model: one that the document sweep serves."""

    gates: GatePrior
    scale: Hyperparameter  # p

    @abstractmethod
    def topic_shape(self, params: Params) -> jax.Array:
        """r, or LDA's α: (topics,)."""

    @abstractmethod
    def shape_prior(self) -> tuple[Hyperparameter, float] | None:
        """The concentration and rate of `topic_shape`'s Gamma prior; None if it is fixed."""

    def _sample_topic_shape(self, concentration: Any, rate: float) -> Any:
        with numpyro.plate("topic", self.topics):
            shape = dist.Gamma(concentration, rate)
            return numpyro.sample("topic_shape", shape, infer={"dims": ("topic",)})


@functools.lru_cache(maxsize=32)
def global_sites(model: Any, num_words: int) -> dict[str, GlobalSite]:
    """The sites outside the plate of documents, traced without allocating them."""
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


def sparse_counts(corpus: Corpus) -> BCOO:
    entries = corpus.counts.tocoo()
    indices: Any = np.stack(entries.coords, axis=1, dtype=np.int32)
    return BCOO((entries.data, indices), shape=entries.shape, unique_indices=True)
