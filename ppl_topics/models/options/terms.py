"""The ordinary terms of `prevalence=`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd

from ppl_topics import ops
from ppl_topics.corpus import AnyCorpus
from ppl_topics.errors import InputError
from ppl_topics.models import formulas
from ppl_topics.models.coding import within
from ppl_topics.models.formulas import Design, Table
from ppl_topics.models.hyperparameters import Params
from ppl_topics.models.options import regression

WEIGHTS = "prevalence_weights"
MOST_TERMS = 100

_EXAMPLES = 64
_FURTHEST = 3  # standardised units, so that a rare category does not get an absurdly wide prior
_LARGEST_SHIFT = 30  # keeps a shape finite, however far a new document is from the training ones


@dataclass(frozen=True)
class Terms:
    """A document's shape for topic k is r_k exp(x · β_k), where x is its centred row of terms."""

    formula: str
    learned: Design | None = None
    centre: tuple[float, ...] = ()
    spread: tuple[float, ...] = ()  # β's prior has a standard deviation of 1 / spread
    rows: tuple[tuple[float, ...], ...] = ()  # of some training documents, standardised

    sites = (WEIGHTS,)

    @property
    def design(self) -> Design:
        if self.learned is None:
            raise InputError("A model with covariates needs a corpus: see model.for_corpus.")
        return self.learned

    @property
    def names(self) -> tuple[str, ...]:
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
        return {"design": self.design.settings(), **numbers} if self.learned else {}

    def standardised(self, metadata: Table) -> np.ndarray:
        values = self.design.matrix(metadata)[:, 1:]
        # No training document is further out. A ratio or a product can be, with its parts in range.
        reach = _FURTHEST * np.array(self.spread)
        for i, (term, centre) in enumerate(zip(self.names, self.centre, strict=True)):
            values[:, i] = within(values[:, i], term, centre - reach[i], centre + reach[i])
        return ((values - self.centre) / self.spread).astype(np.float32)

    def known(self, metadata: pd.DataFrame) -> np.ndarray:
        """For new documents. One that lacks a covariate gets a row of NaN."""
        lacking = self.incomplete(metadata)[0]
        values = np.full((len(metadata), len(self.names)), np.nan, np.float32)
        if not lacking.all():
            values[~lacking] = self.standardised(metadata[~lacking])
        return values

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

    def sample_parameters(self, topics: int) -> Params:
        prior = dist.Normal(0.0, 1 / self.units).expand([len(self.names), topics]).to_event(2)
        return {WEIGHTS: numpyro.sample(WEIGHTS, prior, infer={"dims": ("term", "topic")})}

    def initial_parameters(self, topics: int) -> Params:
        return {WEIGHTS: jnp.zeros((len(self.names), topics), jnp.float32)}

    def multipliers(self, params: Params, covariates: jax.Array | np.ndarray) -> jax.Array:
        """(documents, topics): exp(x · β)."""
        shift = jnp.matmul(covariates, params[WEIGHTS] * self.units, precision="highest")
        return jnp.exp(jnp.clip(shift, -_LARGEST_SHIFT, _LARGEST_SHIFT))

    def scores(self, shape: jax.Array, data: regression.Data) -> jax.Array:
        """The gradient of the log likelihood for the weights. `shape` is r."""
        return self.units * ops.products(data.covariates, data.tables - shape * data.exposure)

    def draw_parameters(
        self,
        key: jax.Array,
        params: Params,
        shapes: regression.Shapes,
        data: regression.Data,
        hold: bool | jax.Array,
    ) -> tuple[Params, jax.Array]:
        """Also returns each topic's exposure under the new values."""
        weights = params[WEIGHTS]
        moved, accepted, exposure = regression.step(key, weights * self.units, shapes, data, hold)
        weights = jnp.where(accepted, moved / self.units, weights).astype(jnp.float32)
        return {WEIGHTS: weights}, exposure
