"""`prevalence=`: covariates on which the documents' use of the topics depends."""

import dataclasses
import functools
import operator
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

from ppl_topics.corpus import AnyCorpus
from ppl_topics.errors import InputError, warn
from ppl_topics.models.coding import Categories
from ppl_topics.models.formulas import Table, formula_columns, read_column
from ppl_topics.models.hyperparameters import Params
from ppl_topics.models.options import regression
from ppl_topics.models.options.base import Option
from ppl_topics.models.options.levels import NEW, Levels, split_formula
from ppl_topics.models.options.terms import Terms
from ppl_topics.ops import sharding
from ppl_topics.ops.batch import Array


@dataclass(frozen=True)
class Prevalence(Option):
    """Each part multiplies a document's shapes. Its covariates are a code for each of `levels`,
    and then its standardised `terms`.
    """

    formula: str
    terms: Terms | None
    levels: tuple[Levels, ...] = ()

    argument = "prevalence"

    @classmethod
    def parse(cls, formula: str) -> Self:
        rest, columns = split_formula(formula)
        has_terms = bool(rest) or not columns
        if has_terms and not formula_columns(rest):
            raise InputError(f"prevalence={formula!r} names no column: leave it out.")
        return cls(formula, Terms(rest) if has_terms else None, tuple(map(Levels, columns)))

    @property
    def _parts(self) -> tuple[Levels | Terms, ...]:
        return (*self.levels, self.terms) if self.terms else self.levels

    @property
    def sites(self) -> tuple[str, ...]:
        return tuple(name for part in self._parts for name in part.sites)

    def refusal(self, method: str) -> str:
        if self.levels and method != "gibbs":
            return f"(1 | {self.levels[0].column})"
        return super().refusal(method)

    def settings(self) -> dict[str, Any]:
        return {"prevalence": self.formula}

    def description(self) -> str:
        levels = (
            f" Each value of {x.column} multiplied the topics' prior weights by Gamma-distributed "
            "random effects, whose spread was learned."
            for x in self.levels
        )
        return (
            f"A document's expected topic proportions depended on the covariates {self.formula}, "
            f"through a log-linear prior (after Mimno and McCallum 2008).{''.join(levels)}"
        )

    def coordinates(self) -> dict[str, list[str]]:
        levels = {x.dim: list(map(str, x.values.levels)) for x in self.levels}
        return levels | ({"term": list(self.terms.names)} if self.terms else {})

    def for_corpus(self, corpus: AnyCorpus) -> Self:
        levels = tuple(x.for_corpus(corpus.metadata) for x in self.levels)
        return type(self)(self.formula, self.terms and self.terms.for_corpus(corpus), levels)

    def coding(self) -> dict[str, Any]:
        levels = {x.column: x.known.setting() for x in self.levels if x.known}
        return (self.terms.coding() if self.terms else {}) | ({"levels": levels} if levels else {})

    def restored(self, levels: Mapping[str, list] | None = None, **terms: Any) -> Self:
        known = {name: Categories(tuple(values)) for name, values in (levels or {}).items()}
        return type(self)(
            self.formula,
            self.terms.restored(**terms) if self.terms and terms else self.terms,
            tuple(dataclasses.replace(x, known=known.get(x.column)) for x in self.levels),
        )

    @property
    def examples(self) -> np.ndarray:
        """What stands in for the covariates of a document that has none."""
        rows = self.terms.examples if self.terms else np.zeros((1, 0), np.float32)
        return np.pad(rows, ((0, 0), (len(self.levels), 0)), constant_values=NEW)

    def covariates(self, metadata: Table) -> np.ndarray:
        """In training, where every document must have them."""
        codes = [x.codes(read_column(metadata, x.column, self.formula)) for x in self.levels]
        return np.column_stack(codes + ([self.terms.standardised(metadata)] if self.terms else []))

    def known(self, metadata: pd.DataFrame) -> np.ndarray:
        """For new documents, with a warning of what they lack. A lacking term makes a row NaN."""
        if note := self.note_on(metadata):
            warn(note)
        terms = [self.terms.known(metadata)] if self.terms else []
        values = np.column_stack([*self._codes(metadata), *terms])
        return np.where(np.isnan(values).any(1, keepdims=True), np.float32(np.nan), values)

    def note_on(self, metadata: pd.DataFrame) -> str:
        notes = [
            f"Documents whose {levels.column!r} is new or missing get the average level."
            for levels, codes in zip(self.levels, self._codes(metadata), strict=True)
            if NEW in codes
        ]
        notes.append(self.terms.incomplete(metadata)[1] if self.terms else "")
        return " ".join(filter(None, notes))

    def _codes(self, metadata: pd.DataFrame) -> Iterator[np.ndarray]:
        named = metadata.rename(columns=str)
        return (x.codes(named.get(x.column, pd.Series([None] * len(named)))) for x in self.levels)

    def sample_parameters(self, topics: int) -> Params:
        return functools.reduce(operator.or_, (x.sample_parameters(topics) for x in self._parts))

    def initial_parameters(self, topics: int) -> Params:
        return functools.reduce(operator.or_, (x.initial_parameters(topics) for x in self._parts))

    def multipliers(self, params: Params, covariates: Array) -> jax.Array:
        """(documents, topics)."""
        parts = [x.multipliers(params, covariates[:, i]) for i, x in enumerate(self.levels)]
        if self.terms:
            parts.append(self.terms.multipliers(params, covariates[:, len(self.levels) :]))
        return functools.reduce(operator.mul, parts)

    def draw_parameters(
        self,
        key: jax.Array,
        params: Params,
        shapes: regression.Shapes,
        data: regression.Data,
        hold: bool | jax.Array,
    ) -> tuple[Params, jax.Array]:
        """Also returns each topic's exposure under the new values."""
        (covariates, tables, exposure), drawn = data, dict[str, Any]()
        for number, levels in enumerate(self.levels):
            codes, own_key = covariates[:, number], jax.random.fold_in(key, 3 + number)
            moved = levels.draw_parameters(own_key, params, codes, tables, shapes.values * exposure)
            drawn |= {name: jnp.where(hold, params[name], x) for name, x in moved.items()}
            exposure *= levels.multipliers(drawn, codes) / levels.multipliers(params, codes)
        if not self.terms:
            return drawn, sharding.total(exposure.sum(0))
        data = regression.Data(covariates[:, len(self.levels) :], tables, exposure)
        weights, total = self.terms.draw_parameters(key, params, shapes, data, hold)
        return drawn | weights, total
