"""What LDA and the Poisson models can take on: covariates, keywords and repeated words.

Each is a piece of the NumPyro program. The first two learn something from the training corpus in
`for_corpus`, and a saved fit keeps that as their `coding`.
"""

import dataclasses
import difflib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd

from ppl_topics.corpus import AnyCorpus
from ppl_topics.corpus.matching import as_word
from ppl_topics.errors import InputError, positive_number, warn
from ppl_topics.models import formulas
from ppl_topics.models.coding import within
from ppl_topics.models.formulas import Design, Table
from ppl_topics.models.hyperparameters import Pair, Params

WEIGHTS = "prevalence_weights"
MOST_TERMS = 100
KEYWORD_STRENGTH = 0.05

_EXAMPLES = 64
_FURTHEST = 3  # standardised units, so that a rare category does not get an absurdly wide prior
_LARGEST_SHIFT = 30  # keeps a shape finite, however far a new document is from the training ones


@dataclass(frozen=True)
class Prevalence:
    """A document's shape for topic k is r_k exp(x · β_k), where x is its centred row of terms."""

    formula: str
    learned: Design | None = None
    centre: tuple[float, ...] = ()
    spread: tuple[float, ...] = ()  # β's prior has a standard deviation of 1 / spread
    rows: tuple[tuple[float, ...], ...] = ()  # of some training documents, standardised

    @property
    def design(self) -> Design:
        if self.learned is None:
            raise InputError("A model with covariates needs a corpus: see model.for_corpus.")
        return self.learned

    @property
    def terms(self) -> tuple[str, ...]:
        return self.design.terms[1:]  # the topics' shapes are the intercept

    @property
    def examples(self) -> np.ndarray:
        """(examples, terms): what stands in for the covariates of a document that has none."""
        return np.array(self.rows, np.float32)

    @property
    def units(self) -> np.ndarray:
        """(terms, 1): multiplying β by this standardises it."""
        return np.array(self.spread, np.float32)[:, None]

    def for_corpus(self, corpus: AnyCorpus) -> Self:
        if self.learned is not None:
            return self
        design = formulas.learn_design(self.formula, corpus.metadata)
        if design.terms[0] != formulas.INTERCEPT or not 1 <= len(design.terms) - 1 <= MOST_TERMS:
            raise InputError(
                f"prevalence must keep its intercept (no 0 or -1) and make 1 to {MOST_TERMS} "
                f"other terms; {self.formula!r} makes {len(design.terms):,} in all."
            )
        values = design.matrix(corpus.metadata)[:, 1:]
        values -= (centre := values.mean(0))
        values /= (spread := np.maximum(values.std(0), np.abs(values).max(0) / _FURTHEST))
        # Evenly through the sorted rows, so that categories come in their true proportions.
        places = (np.arange(count := min(_EXAMPLES, len(values))) + 0.5) * len(values) / count
        rows = values[np.lexsort(values.T[::-1])[places.astype(int)]].round(4).tolist()
        return self.restored(design.settings(), centre.tolist(), spread.tolist(), rows)

    def restored(self, design: Mapping[str, Any], centre: list, spread: list, rows: list) -> Self:
        learned = formulas.restore_design(design)
        if learned.formula != self.formula:  # the settings of a fit, with another formula
            return self
        numbers = [tuple(map(float, row)) for row in (centre, spread, *rows)]
        if not rows or {len(row) for row in numbers} != {len(learned.terms) - 1}:
            raise ValueError("its sizes do not fit the formula")
        return type(self)(self.formula, learned, numbers[0], numbers[1], tuple(numbers[2:]))

    def coding(self) -> dict[str, Any]:
        numbers = {"centre": self.centre, "spread": self.spread, "rows": self.rows}
        return {"prevalence": {"design": self.design.settings(), **numbers}} if self.learned else {}

    def standardised(self, metadata: Table) -> np.ndarray:
        values = self.design.matrix(metadata)[:, 1:]
        # No training document is further out. A ratio or a product can be, with its parts in range.
        reach = _FURTHEST * np.array(self.spread)
        for i, (term, centre) in enumerate(zip(self.terms, self.centre, strict=True)):
            values[:, i] = within(values[:, i], term, centre - reach[i], centre + reach[i])
        return ((values - self.centre) / self.spread).astype(np.float32)

    def incomplete(self, metadata: pd.DataFrame) -> tuple[np.ndarray, str]:
        """Which documents lack a covariate, and a note if any do."""
        present = {str(name): name for name in metadata.columns}
        gaps = {
            name: np.reshape(metadata[present[name]].isna(), (len(metadata), -1)).any(1)
            if name in present
            else np.ones(len(metadata), bool)
            for name in self.design.columns
        }
        lacking = " or ".join(repr(name) for name, rows in gaps.items() if rows.any())
        note = f"Documents without {lacking} are averaged over the training documents' covariates."
        return np.any(list(gaps.values()), axis=0), note if lacking else ""

    def sample_weights(self, topics: int) -> Params:
        prior = dist.Normal(0.0, 1 / self.units).expand([len(self.terms), topics]).to_event(2)
        return {WEIGHTS: numpyro.sample(WEIGHTS, prior, infer={"dims": ("term", "topic")})}

    def multipliers(self, params: Params, covariates: jax.Array | np.ndarray) -> jax.Array:
        """(documents, topics): exp(x · β)."""
        shift = jnp.matmul(covariates, params[WEIGHTS] * self.units, precision="highest")
        return jnp.exp(jnp.clip(shift, -_LARGEST_SHIFT, _LARGEST_SHIFT))


class Keyword(NamedTuple):
    topic: int
    word: str  # as the vocabulary spells it
    column: int
    tokens: int  # in the training corpus


@dataclass(frozen=True)
class Keywords:
    """The first topics' priors have extra counts on their keywords: `strength` for each token.

    If `exclusive`, a keyword is barred from the topics that do not list it. Otherwise a free topic
    may draw it away, and the part of the subject that goes with it.
    """

    given: tuple[tuple[str, tuple[str, ...]], ...]  # each topic's name and words
    strength: float
    exclusive: bool
    found: tuple[Keyword, ...] = ()

    @classmethod
    def parse(cls, given: object, strength: float, exclusive: bool, topics: int) -> Self:
        example = 'as in {"health": ["doctor", "hospital"]}'
        if not isinstance(given, Mapping):
            raise InputError(f"keywords must give each topic's name its words, {example}.")
        if len(given) > topics:
            raise InputError(
                f"keywords names {len(given)} topics, and the model has {topics}: give it at least "
                "that many, and a few more for whatever else the documents are about."
            )
        parsed = []
        for name, words in given.items():
            listed = tuple(words) if isinstance(words, Iterable) else ()
            texts = [x for x in (name, *listed) if isinstance(x, str) and x.strip()]
            if isinstance(words, str | Mapping) or not listed or len(texts) <= len(listed):
                raise InputError(
                    f"Each topic in keywords needs a name and a list of words, {example}; it has "
                    f"{name!r}: {words!r}."
                )
            ordered = sorted(listed) if isinstance(words, set | frozenset) else listed
            parsed.append((str(name), tuple(map(str, ordered))))
        return cls(tuple(parsed), positive_number("keyword_strength", strength), exclusive)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(name for name, _ in self.given)

    def for_corpus(self, corpus: AnyCorpus) -> Self:
        vocabulary = corpus.vocabulary
        if self.found and all(vocabulary[x.column :][:1] == (x.word,) for x in self.found):
            return self
        totals, found, absent, changed = corpus.word_totals, [], [], []
        columns = {word: column for column, word in enumerate(vocabulary) if totals[column]}
        for topic, (name, words) in enumerate(self.given):
            spelt = {text: as_word(text, vocabulary, corpus.text_settings) for text in words}
            kept = dict.fromkeys(word for word in spelt.values() if word and word in columns)
            lost = [_with_near(text, columns) for text, word in spelt.items() if word not in kept]
            if not kept:
                raise InputError(
                    f"The corpus has none of the keywords of {name!r}: {', '.join(lost)}. Choose "
                    "words from corpus.vocabulary; rare, very common and stop words are not in it."
                )
            found += [Keyword(topic, x, columns[x], int(totals[columns[x]])) for x in kept]
            absent += lost
            changed += [
                f"{text!r} as {word!r}"
                for text, word in spelt.items()
                if word in kept and word.casefold().split() != text.casefold().split()
            ]
        if self.exclusive and len({x.column for x in found}) == len(vocabulary):
            raise InputError("Every word of the corpus is a keyword: leave some for other topics.")
        if absent:
            message = f"The corpus lacks these keywords, which are left out: {', '.join(absent)}."
            warn(message)
        if changed:
            warn(f"These keywords are used as the corpus counts them: {', '.join(changed)}.")
        return dataclasses.replace(self, found=tuple(found))

    def restored(self, given: list, found: list) -> Self:
        if [(name, tuple(words)) for name, words in given] != list(self.given):
            return self  # the settings of a fit, with other keywords
        entries = tuple(Keyword(int(t), str(w), int(c), int(n)) for t, w, c, n in found)
        if not all(0 <= x.topic < len(given) and x.column >= 0 < x.tokens for x in entries):
            raise ValueError("its numbers do not fit the keywords")
        return dataclasses.replace(self, found=entries)

    def coding(self) -> dict[str, Any]:
        return {"keywords": {"given": self.given, "found": self.found}} if self.found else {}

    def entries(self, num_words: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each keyword's topic, column and extra count."""
        if not self.found or max(x.column for x in self.found) >= num_words:
            raise InputError("A model with keywords needs its corpus: see model.for_corpus.")
        topics, _, columns, tokens = map(np.array, zip(*self.found, strict=True))
        return topics, columns, (self.strength * tokens).astype(np.float32)

    def barred(self, topics: int, num_words: int) -> jax.Array:
        """(topics, words): True where a word is an exclusive keyword of other topics only."""
        owners, columns, _ = self.entries(num_words)
        everywhere = jnp.zeros((topics, num_words), bool).at[:, columns].set(self.exclusive)
        return everywhere.at[owners, columns].set(False)


def _with_near(text: str, vocabulary: Iterable[str]) -> str:
    if " " in text.strip():
        return f"{text!r} (to count it as one word, give it to read_corpus in phrases)"
    near = difflib.get_close_matches(text.lower(), vocabulary, n=3, cutoff=0.7)
    return repr(text) + (f" (did you mean {' or '.join(map(repr, near))}?)" if near else "")


@dataclass(frozen=True)
class Repeats:
    """Each document's burstiness u is Normal, with a mean and a precision that are learned.

    In a Poisson model u is the logit of ρ, and in LDA it is -log c: see `distributions.factors`.
    """

    mean: Pair  # the centre and standard deviation of its Normal prior
    precision: Pair = (3.0, 2.0)

    def sample_parameters(self) -> Params:
        priors = {"mean": dist.Normal(*self.mean), "precision": dist.Gamma(*self.precision)}
        return {f"burstiness_{x}": numpyro.sample(f"burstiness_{x}", priors[x]) for x in priors}

    def sample_burstiness(self, params: Params) -> jax.Array:
        prior = dist.Normal(params["burstiness_mean"], params["burstiness_precision"] ** -0.5)
        return jnp.asarray(numpyro.sample("burstiness", prior))
