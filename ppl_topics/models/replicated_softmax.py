"""The Replicated Softmax as a NumPyro program, with the three extensions that its paper names.

A label or a row of covariates is a document's *context*. It adds `context @ context_weights` to
the log odds of the units, whatever the length. A label is modelled; covariates are given.
"""

import dataclasses
import itertools
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd

from ppl_topics.corpus import AnyCorpus, Corpus
from ppl_topics.distributions.replicated_softmax import MAX_EXACT_UNITS, Layer, ReplicatedSoftmax
from ppl_topics.errors import InputError, warn, whole_number
from ppl_topics.models import coding
from ppl_topics.models.base import as_corpus, sparse_counts
from ppl_topics.models.hyperparameters import Params
from ppl_topics.models.program import Program

_WORD_BIAS_SCALE = 10.0
_CONTEXT_SCALE = 3.0


@jax.tree_util.register_static
@dataclass(frozen=True)
class RSM(Program):
    layers: tuple[int, ...]  # the hidden units, then any binary RBMs stacked on them
    weight_scale: float
    label: str | None = None
    covariates: tuple[str, ...] = ()
    codings: tuple[tuple[str, coding.Coding], ...] = ()

    @property
    def topics(self) -> int:
        return self.layers[0]

    @property
    def reads_metadata(self) -> bool:
        return bool(self.covariates)

    @property
    def classes(self) -> tuple[coding.Level, ...]:
        return self._classes.levels if self.label else ()

    @property
    def _classes(self) -> Any:
        return dict(self.codings)[self.label or ""]

    @property
    def context_names(self) -> list[str]:
        if self.label:
            return [str(level) for level in self.classes]
        codings = dict(self.codings)
        return [name for column in self.covariates for name in codings[column].names(column)]

    def coordinates(self) -> dict[str, list[str]]:
        """The labels along the sites' axes, where they are not numbers or words."""
        names = self.context_names
        return {"label" if self.label else "covariate": names} if names else {}

    def __call__(
        self,
        corpus: Any = None,
        *,
        num_documents: int | None = None,
        num_words: int | None = None,
        lengths: Any = 100,
    ) -> Any:
        """Called as the other models are. Without a corpus, `lengths` are the documents' own."""
        if corpus is not None:
            corpus = as_corpus(corpus)
            return self.for_corpus(corpus)._program(corpus, corpus.counts.shape, corpus.lengths)
        if num_documents is None or num_words is None:
            raise InputError("Give the model a corpus, or both num_documents and num_words.")
        if self.label or self.covariates:
            raise InputError("This model reads metadata: give it a corpus that has those columns.")
        shape = whole_number("num_documents", num_documents), whole_number("num_words", num_words)
        return self._program(None, shape, lengths)

    def _program(self, corpus: Corpus | None, shape: tuple[int, int], lengths: Any) -> Any:
        params = self.sample_globals(shape[1])
        observing = corpus is not None and numpyro.get_mask() is not False  # Predictive masks
        counts = sparse_counts(corpus) if corpus is not None and observing else None
        metadata = pd.DataFrame(index=range(shape[0])) if corpus is None else corpus.metadata
        context, lengths = self.context(metadata), jnp.broadcast_to(lengths, shape[:1])
        with numpyro.plate("document", shape[0]):
            if observing and (self.topics > MAX_EXACT_UNITS or len(self.layers) > 1):
                warn(_UNNORMALISED)
                return numpyro.factor(
                    "free_energy", -self.free_energy(params, counts, lengths, context)
                )
            if self.label:
                context = self._sample_label(params, lengths, context if observing else None)
            words = ReplicatedSoftmax(*layer_of(params), lengths, self.shift(params, context))
            return numpyro.sample("counts", words, obs=counts)

    def _sample_label(self, params: Params, lengths: jax.Array, context: Any) -> Any:
        """p(label | D), so that with p(words | label, D) the program is the joint model."""
        if context is not None and not context.any(1).all():
            raise InputError(
                f"Column {self.label!r} has gaps, which pt.fit sums over but the program itself "
                "cannot: drop the unlabelled documents."
            )
        words = ReplicatedSoftmax(*layer_of(params), lengths[:, None], params["context_weights"])
        prior = dist.Categorical(logits=params["label_bias"] + words.log_normaliser())
        label = numpyro.sample("label", prior, obs=None if context is None else context.argmax(1))
        return jax.nn.one_hot(label, len(self.classes))

    def priors(self, num_words: int) -> dict[str, tuple[float, dict[str, int]]]:
        """Every site is Normal(0, scale): its scale, and the name and size of each axis."""
        topic, word = {"topic": self.topics}, {"word": num_words}
        sites = {
            "weights": (self.weight_scale, topic | word),
            "word_bias": (_WORD_BIAS_SCALE, word),
            "hidden_bias": (1.0, topic),
        }
        if self.label or self.covariates:
            context = {"label" if self.label else "covariate": len(self.context_names)}
            sites["context_weights"] = (_CONTEXT_SCALE, context | topic)
            if self.label:
                sites["label_bias"] = (_WORD_BIAS_SCALE, context)
        dims = [topic, *({f"unit_{i}": size} for i, size in enumerate(self.layers[1:], 2))]
        for level, (below, above) in enumerate(itertools.pairwise(dims), 2):
            sites[f"weights_{level}"] = (1.0, below | above)
            sites[f"visible_bias_{level}"] = (_CONTEXT_SCALE, below)
            sites[f"hidden_bias_{level}"] = (_CONTEXT_SCALE, above)
        return sites

    def sample_globals(self, num_words: int) -> Params:
        return {
            name: numpyro.sample(
                name,
                dist.Normal(0.0, scale).expand(tuple(axes.values())).to_event(len(axes)),
                infer={"dims": tuple(axes)},
            )
            for name, (scale, axes) in self.priors(num_words).items()
        }

    def shift(self, params: Params, context: Any) -> Any:
        if "context_weights" not in params:
            return jnp.zeros((len(context), self.topics), jnp.float32)
        return context @ params["context_weights"]

    def free_energy(self, params: Params, counts: Any, lengths: Any, context: Any) -> jax.Array:
        """Of each document with its context. A missing label is summed over."""
        layer = layer_of(params)
        if not self.label:
            return layer.free_energy(counts, lengths, self.shift(params, context))
        possible = (context > 0) | ~(context > 0).any(1, keepdims=True)
        logits = label_logits(params, layer.inputs(counts, lengths))
        return -(counts @ layer.word_bias) - jax.nn.logsumexp(logits, 1, where=possible)

    def context(self, metadata: pd.DataFrame) -> np.ndarray:
        """(documents, context): the label one-hot, or zeros if it is missing; or the covariates."""
        columns = [
            dict(self.codings)[name].encode(
                coding.find_column(metadata, name, complete=not self.label)
            )
            for name in ([self.label] if self.label else self.covariates)
        ]
        return np.concatenate([np.zeros((len(metadata), 0)), *columns], axis=1, dtype=np.float32)

    def for_corpus(self, corpus: AnyCorpus) -> "RSM":
        """The model with a coding, learned from the corpus, for each column that lacks one."""
        codings = dict(self.codings)
        learn = coding.learn_categories if self.label else coding.learn_coding
        for name in [self.label] if self.label else self.covariates:
            if name not in codings:
                column = coding.find_column(corpus.metadata, name, complete=not self.label)
                codings[name] = learn(column)
        return dataclasses.replace(self, codings=tuple(codings.items()))

    def settings(self) -> dict[str, Any]:
        hidden = self.layers if len(self.layers) > 1 else self.topics
        optional = {
            "label": self.label,
            "covariates": self.covariates,
            "coding": {name: found.setting() for name, found in self.codings},
        }
        given = {name: value for name, value in optional.items() if value}
        return {"name": "rsm", "hidden": hidden, "weight_scale": self.weight_scale, **given}


_UNNORMALISED = (
    f"With over {MAX_EXACT_UNITS} units, or stacked layers, this program holds the free energy "
    "without its normaliser, so a general kernel such as NUTS would not sample the posterior: use "
    "pt.fit."
)


def layer_of(params: Params) -> Layer:
    return Layer(params["weights"], params["word_bias"], params["hidden_bias"])


def label_logits(params: Params, inputs: jax.Array) -> jax.Array:
    """(documents, classes): log p(label | words), up to each row's constant, from W x + D a."""
    shifted = inputs[:, None] + params["context_weights"]
    return params["label_bias"] + jax.nn.softplus(shifted).sum(-1)


def features(model: RSM, params: Params, inputs: jax.Array, context: Any) -> jax.Array:
    """p(h = 1 | words, covariates), from W x + D a. A label is never read: it is summed over."""
    if not model.label:
        return jax.nn.sigmoid(inputs + model.shift(params, context))
    by_class = jax.nn.sigmoid(inputs[:, None] + params["context_weights"])
    return (jax.nn.softmax(label_logits(params, inputs))[..., None] * by_class).sum(1)
