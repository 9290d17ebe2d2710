"""`(1 | column)` in `prevalence=`: each value of the column has its own pull on each topic."""

import dataclasses
import re
from dataclasses import dataclass
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd

from ppl_topics import ops
from ppl_topics.distributions.factors import log_rising
from ppl_topics.errors import InputError
from ppl_topics.models.coding import Categories, learn_categories
from ppl_topics.models.formulas import Table, read_column
from ppl_topics.models.hyperparameters import Pair, Params
from ppl_topics.ops import sharding

NEW = -1  # the code of a value that the fit has not seen
AXIS = "_level"  # ends the name of the axis along a column's values

_TERM = re.compile(r"(?:^|\+)\s*\(\s*1\s*\|\s*(?:`([^`]+)`|([\w.]+))\s*\)\s*(?=\+|$)")
_OTHER_BAR = re.compile(r"(?:^|[+*:-])\s*\([^()]*\|[^()]*\)")
_SMALLEST = 1e-15


def split_formula(formula: str) -> tuple[str, tuple[str, ...]]:
    """The formula without its `(1 | column)` terms, and their columns."""
    text = formula.strip().removeprefix("~").strip() if isinstance(formula, str) else ""
    columns = tuple(dict.fromkeys(quoted or plain for quoted, plain in _TERM.findall(text)))
    rest = _TERM.sub("", text).strip().removeprefix("+").strip()
    if other := _OTHER_BAR.search(re.sub(r"\w\(.*\)", "", rest)):
        raise InputError(
            f"prevalence takes a level for each value of a column, as in + (1 | author), and not "
            f"{other[0].strip()}. For slopes or nesting, add a column or write the prior as a "
            "function."
        )
    return ("" if rest == "1" else rest, columns) if columns else (formula, ())


@dataclass(frozen=True)
class Levels:
    """A value multiplies each topic's shape by its own Gamma draw, with mean 1.

    The multipliers' standard deviation, their spread, is learned, so a value with few documents
    stays near 1.
    """

    column: str
    known: Categories | None = None
    prior: Pair = (2.0, 2.0)  # the spread's Gamma

    @property
    def sites(self) -> tuple[str, str]:
        return f"{self._name}_spread", f"{self._name}_multipliers"

    @property
    def dim(self) -> str:
        return self._name + AXIS

    @property
    def _name(self) -> str:
        return self.column.replace("/", "_")

    @property
    def values(self) -> Categories:
        if self.known is None:
            raise InputError("A model with covariates needs a corpus: see model.for_corpus.")
        return self.known

    def for_corpus(self, metadata: Table) -> Self:
        column = read_column(metadata, self.column, f"(1 | {self.column})")
        if self.known and NEW not in self.codes(column):
            return self
        return dataclasses.replace(self, known=learn_categories(column, max(len(column), 2)))

    def codes(self, column: pd.Series) -> np.ndarray:
        codes, values = pd.factorize(column)
        found = [NEW if (code := self.values.code(x)) is None else code for x in values]
        return np.array([*found, NEW], np.float32)[codes]

    def sample_parameters(self, topics: int) -> Params:
        spread = numpyro.sample(self.sites[0], dist.Gamma(*self.prior))
        if not self.values.levels:  # as in a model that is shared without its documents
            return {self.sites[0]: spread}
        prior = dist.Gamma(spread**-2, spread**-2).expand([len(self.values.levels), topics])
        dims = self.dim, "topic"
        drawn = numpyro.sample(self.sites[1], prior.to_event(2), infer={"dims": dims})
        return dict(zip(self.sites, (spread, drawn), strict=True))

    def initial_parameters(self, topics: int) -> Params:
        start = jnp.float32(0.5), jnp.ones((len(self.values.levels), topics), jnp.float32)
        return dict(zip(self.sites, start, strict=True))

    def multipliers(self, params: Params, codes: jax.Array | np.ndarray) -> jax.Array:
        """(documents, topics). A new value has the mean, 1."""
        if not self.values.levels:
            return jnp.ones((len(codes), 1), jnp.float32)
        table = jnp.pad(params[self.sites[1]], ((0, 1), (0, 0)), constant_values=1)
        return table[codes.astype(jnp.int32)]

    def draw_parameters(
        self, key: jax.Array, params: Params, codes: jax.Array, tables: jax.Array, rates: jax.Array
    ) -> Params:
        """The spread with the multipliers integrated out, and then those.

        `rates` are the documents' shapes times their exposures, under the present multipliers.
        """
        (spread_key, own_key), before = ops.split(key), params[self.sites[1]]
        tables, rates = (
            sharding.total(
                jax.ops.segment_sum(jnp.float32(x), codes.astype(jnp.int32), len(before))
            )
            for x in (tables, rates)
        )
        rates /= before
        spread = draw_spread(spread_key, self.prior, params[self.sites[0]], tables, rates)
        drawn = draw_multipliers(own_key, spread**-2, tables, rates)
        return dict(zip(self.sites, (spread, drawn), strict=True))


def draw_spread(
    key: jax.Array, prior: Pair, current: jax.Array, tables: jax.Array, rates: jax.Array
) -> jax.Array:
    """A Metropolis step of random size, under the tables' negative binomial likelihood."""

    def terms(spread: jax.Array) -> jax.Array:
        shape = spread**-2
        return log_rising(shape, tables) - (shape + tables) * jnp.log1p(rates / shape)

    draws = ops.log_gamma(key, jnp.ones(4, jnp.float32))
    move = tables.size ** (-jnp.exp(-jnp.exp(draws[0])) / 2) * (draws[1] - draws[2]) / 2
    proposed = current * jnp.exp(move)
    gain = (
        (terms(proposed) - terms(current)).sum() + prior[0] * move - prior[1] * (proposed - current)
    )
    return jnp.where((-jnp.exp(draws[3]) < gain) & jnp.isfinite(gain), proposed, current)


def draw_multipliers(
    key: jax.Array, shape: jax.Array, tables: jax.Array, rates: jax.Array
) -> jax.Array:
    return jnp.maximum(jnp.exp(ops.log_gamma(key, shape + tables)) / (shape + rates), _SMALLEST)
