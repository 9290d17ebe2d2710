"""From a formula and a table of metadata to a design matrix, the same way for any later rows.

Formulaic codes the categories and interactions, and supplies the splines. It would also run each
factor as Python. So factors are worked out here instead, from their syntax trees, by an
interpreter that knows only columns, arithmetic and a few functions.
"""

import ast
import inspect
import itertools
import json
import math
import operator
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd

from ppl_topics.errors import InputError, one_of, warn
from ppl_topics.models import coding, formula_syntax
from ppl_topics.models.coding import (
    CATEGORY,
    DATE,
    NUMBER,
    Categories,
    Level,
    as_dates,
    as_years,
    learn_categories,
)
from ppl_topics.models.formula_syntax import MOST_TERMS, refuse

INTERCEPT = "Intercept"

_DEFAULTS = {  # where ours differ from formulaic's
    "bs": {"extrapolation": "clip"},
    "cr": {"constraints": "center"},
    "cc": {"constraints": "center"},
}
_BOUNDS = ("lower_bound", "upper_bound")
_LARGEST_BASIS = 50
_COLLINEAR = 1e-7  # of a term's own size: what is left of it once the earlier terms are taken out

type Value = Any  # a literal, an array, a categorical Series, or the columns of a basis


class Table(Protocol):
    """A DataFrame, or the metadata of a store."""

    @property
    def columns(self) -> pd.Index: ...

    def __len__(self) -> int: ...

    def __getitem__(self, name: Any, /) -> Any: ...


@dataclass(frozen=True)
class Design:
    """A formula, with all that it learned from the rows that it was made on."""

    formula: str
    terms: tuple[str, ...]
    _learned: str  # JSON: the columns' kinds and ranges, the categories' levels, the splines' knots

    @property
    def columns(self) -> dict[str, str]:
        """Each column that it reads: "category", "number" or "date"."""
        learned = json.loads(self._learned)
        kinds = learned["kinds"] | dict.fromkeys(learned["recoded"], CATEGORY)
        return {name: kind if kind in (CATEGORY, DATE) else NUMBER for name, kind in kinds.items()}

    def levels(self, column: str) -> tuple[Level, ...]:
        """A category's levels, with the reference first."""
        learned = json.loads(self._learned)
        return tuple(learned["levels"][learned["recoded"].get(column, column)])

    def measured(self, metadata: Table, column: str) -> pd.Series:
        """A column of numbers or dates, in a form that `matrix` takes. A duration is in days."""
        kind = json.loads(self._learned)["kinds"][column]
        values = read_column(metadata, column, self.formula)
        if kind == DATE and (dates := as_dates(values.astype(object))) is not None:
            return dates
        if (kind == NUMBER and pd.api.types.is_numeric_dtype(values)) or kind == coding.BOOLEAN:
            return values
        return pd.Series(coding.as_numbers(values, kind), name=column)

    def matrix(self, metadata: Table) -> np.ndarray:
        """(rows, terms), in the columns' own units. A date counts in years, a duration in days.

        Each value is read as the fitted column was, or refused. One beyond the fitted range is
        held at its edge, with a warning.
        """
        learned = {"ranges": {}} | json.loads(self._learned, object_hook=_as_it_was)
        table = _Interpreter(self.formula, metadata, learned, learning=False).table()
        if tuple(table.columns) != self.terms:
            raise InputError(f"The saved terms are not those of {self.formula!r}: fit again.")
        return table.to_numpy(float, copy=True)

    def linked(self, columns: Iterable[str]) -> set[str]:
        """These columns, and all that share a term with one of them, however indirectly."""
        reads, found = formula_syntax.parse(self.formula).reads, set(columns)
        if () not in reads:  # one of the categories then stands in for the intercept
            return set(self.columns)
        while more := {x for own in reads.values() if own & found for x in own} - found:
            found |= more
        return found

    def part(self, metadata: pd.DataFrame) -> pd.DataFrame:
        """The columns of `matrix` that read only these metadata, which must be `linked`."""
        learned = {"ranges": {}} | json.loads(self._learned, object_hook=_as_it_was)
        reads, given = formula_syntax.parse(self.formula).reads, set(metadata)
        terms = [term for term, own in reads.items() if own <= given]
        return _Interpreter(self.formula, metadata, learned, learning=False).table(terms)

    def settings(self) -> dict[str, Any]:
        return {"formula": self.formula, "terms": list(self.terms), "learned": self._learned}


def restore_design(settings: Mapping[str, Any]) -> Design:
    formula_columns(settings["formula"])
    return Design(settings["formula"], tuple(settings["terms"]), str(settings["learned"]))


def learn_design(formula: str, metadata: Table) -> Design:
    """The design of these rows, or an error that says why the formula does not suit them."""
    formula_columns(formula)
    for cause in formula_syntax.parse(formula).misleading:
        refuse(formula, cause)
    learned: dict[str, dict] = {x: {} for x in ("kinds", "ranges", "levels", "recoded", "states")}
    table = _Interpreter(formula, metadata, learned, learning=True).table()
    _require_independent(table)
    saved = json.dumps(learned, default=lambda array: array.tolist())
    return Design(formula, tuple(table.columns), saved)


def formula_columns(formula: str) -> tuple[str, ...]:
    """The columns that a formula reads. It is refused if it holds anything but allowed syntax."""
    if not isinstance(formula, str) or not formula.strip():
        raise InputError(f'A formula is text, as in "party + bs(year, df=4)", not {formula!r}.')
    trees = formula_syntax.parse(formula).trees.values()
    return tuple(dict.fromkeys(name for tree in trees for name in formula_syntax.columns_in(tree)))


@dataclass
class _Interpreter:
    """Works a formula out on some rows. While `learning`, it fills `learned` in from them.

    Columns are `held` within their fitted ranges, except under a comparison, a category or a
    cycle: those mean as much for any value.
    """

    formula: str
    metadata: Table
    learned: dict[str, dict]
    learning: bool

    def table(self, only: list[tuple[str, ...]] | None = None) -> pd.DataFrame:
        from formulaic import SimpleFormula
        from formulaic.parser.types import Factor, Term

        syntax = formula_syntax.parse(self.formula)
        wanted = syntax.terms if only is None else only
        needed = dict.fromkeys(name for term in wanted for name in term)
        factors = {name: self._factor(name, syntax.trees[name]) for name in needed}
        if self.learning:
            self._require_sensible(syntax, factors)
        terms = [
            Term(
                [Factor(x, eval_method="lookup") for x in names]
                or [Factor("1", eval_method="literal")]
            )
            for names in wanted
        ]
        rows = pd.DataFrame(index=pd.RangeIndex(len(self.metadata)))
        found = SimpleFormula(terms).get_model_matrix(rows, context=factors, na_action="ignore")
        table = pd.DataFrame(found.to_numpy(float), columns=list(found.columns))
        for term, bad in (~np.isfinite(table)).sum().items():
            if bad:
                refuse(self.formula, f"{term} is not a finite number for {bad:,} documents")
        return table

    def _require_sensible(self, syntax: formula_syntax.Syntax, factors: dict[str, Value]) -> None:
        for name, values in factors.items():
            if not _width(values):
                refuse(self.formula, f"{name} makes no terms")
            if name in syntax.nesting and type(values) is np.ndarray and len(np.unique(values)) > 2:
                cause = f"outside a function, / nests terms within a category, and {name} is a"
                refuse(self.formula, f"{cause} number. For a ratio, write I(a / b)")
        if not 0 < _num_columns(syntax.terms, factors) <= MOST_TERMS:
            cause = f"it must make 1 to {MOST_TERMS} terms"
            refuse(self.formula, f"{cause}. Merge rare categories, or drop an interaction")

    def _factor(self, name: str, tree: ast.expr) -> Value:
        try:
            with np.errstate(all="ignore"):
                value = self._value(tree, held=True)
        except InputError:
            raise
        except (TypeError, ValueError, ArithmeticError, LookupError) as error:
            refuse(self.formula, f"{name} fails ({str(error).rstrip('.')})")
        return value * 1.0 if type(value) is np.ndarray else value

    def _value(self, node: ast.expr, held: bool) -> Value:
        match node:
            case ast.Name(name):
                return self._column(name, held)
            case ast.Constant(str() as text):
                return text
            case ast.Constant(int() | float() as number):
                return np.float64(number)
            case ast.Call():
                return self._call(node, held)
        function, parts = formula_syntax.operation(node)
        if isinstance(node, ast.Compare):
            left, right = self._compared(*parts), self._compared(*parts[::-1])
            if function in (operator.eq, operator.ne):
                return np.asarray(function(left, right))
            return function(self._plain(parts[0], left), self._plain(parts[1], right))
        return function(*(self._numbers(part, held and function is not np.mod) for part in parts))

    def _compared(self, node: ast.expr, other: ast.expr) -> Value:
        """One side of a comparison. A constant is read as the column on the other side is."""
        if not (isinstance(node, ast.Constant) and isinstance(other, ast.Name)):
            return self._value(node, held=False)
        constant = pd.Series([node.value], name=other.id)
        if (kind := self._kind(other.id)) != CATEGORY:
            return coding.as_numbers(constant, kind if isinstance(node.value, str) else NUMBER)[0]
        levels = Categories(tuple(self._column(other.id, held=False).cat.categories))
        if not self.learning and levels.code(node.value) is None:
            return node.value
        return levels.levels[levels.codes(constant)[0]]

    def _numbers(self, node: ast.expr, held: bool) -> Value:
        return self._plain(node, self._value(node, held))

    def _plain(self, node: ast.expr, value: Value) -> Value:
        if not isinstance(value, np.ndarray | np.generic):
            refuse(self.formula, f"{ast.unparse(node)} does not hold plain numbers or dates")
        return value.astype(float)

    def _call(self, call: ast.Call, held: bool) -> Value:
        name, key, first = formula_syntax.function(call), ast.unparse(call), call.args[0]
        extra, named = formula_syntax.arguments(call)
        if name in formula_syntax.FITTED:
            values = self._numbers(first, held and name != "cc")
            return self._fitted(name, key, values, _by_name(name, extra, named))
        if name == "C":
            if isinstance(first, ast.Name):
                self.learned["recoded"][first.id] = key
                self._kind(first.id)
                return self._category(key, self._read(first.id), *extra, **named)
            column = pd.Series(self._value(first, held=False), name=key)
            return self._category(key, column, *extra, **named)
        if extra or named:
            bases = ". For another base, use log2 or log10" * (name == "log")
            refuse(self.formula, f"{name} takes one argument{bases}")
        if name == "I":
            return self._value(first, held)
        return getattr(np, name)(self._numbers(first, held))

    def _fitted(self, name: str, key: str, values: np.ndarray, given: dict[str, Any]) -> Value:
        from formulaic.transforms import TRANSFORMS

        sizes = given.get("df"), given.get("degree"), np.size(given.get("knots", ()))
        if not all(size is None or size in range(_LARGEST_BASIS + 1) for size in sizes):
            cause = "df and degree are whole numbers. They and the knots can be at most"
            refuse(self.formula, f"{cause} {_LARGEST_BASIS}")
        for place in given.keys() & {"knots", *_BOUNDS}:
            if given[place] is not None:  # formulaic takes no dates, and bs() leaves knots unsorted
                places = np.sort(as_years(pd.Series(given[place], name=place), any_number=True))
                given[place] = places.tolist() if place == "knots" else places.item()
        state = self.learned["states"].setdefault(key, {})
        if self.learning and not state:
            _prepare_basis(name, key, values, given, state)
        elif name in ("bs", "cr") and not given.keys() & {"extrapolation", *_BOUNDS}:
            values = coding.within(values, key, *(state[bound] for bound in _BOUNDS))
        function: Any = TRANSFORMS[name]
        basis = function(values, **_DEFAULTS.get(name, {}) | given, _state=state)
        if self.learning and name == "bs":
            _require_inner_knots(state, given.get("degree", 3))
        return basis

    def _read(self, name: str) -> pd.Series:
        return read_column(self.metadata, name, self.formula)

    def _kind(self, name: str) -> str:
        kinds = self.learned["kinds"]
        return kinds.get(name) or kinds.setdefault(name, coding.kind_of(self._read(name)))

    def _column(self, name: str, held: bool) -> Value:
        if (kind := self._kind(name)) == CATEGORY:
            return self._category(name, self._read(name))
        values, ranges = coding.as_numbers(self._read(name), kind), self.learned["ranges"]
        if self.learning and values.size:
            ranges[name] = values.min(), values.max()
        if held and name in ranges:
            return coding.within(values, f"Column {name!r}", *ranges[name])
        return values

    def _category(
        self, key: str, column: pd.Series, contrasts: Level | None = None, levels: Any = None
    ) -> pd.Series:
        """`contrasts` is the reference level."""
        if key not in self.learned["levels"]:
            found = list(_levels(column) if levels is None else levels)
            if contrasts is not None:
                names = [str(level) for level in found]
                one_of(f"level of {column.name!r}", str(contrasts), names)
                found.insert(0, found.pop(names.index(str(contrasts))))
            self.learned["levels"][key] = found
        known = self.learned["levels"][key]
        return pd.Series(pd.Categorical.from_codes(Categories(tuple(known)).codes(column), known))


def read_column(metadata: Table, name: str, formula: str) -> pd.Series:
    present = [str(column) for column in metadata.columns]
    if not present:
        raise InputError(
            f"The formula needs the column {name!r}, and the documents have no metadata."
        )
    if name not in present:
        for whole in present:
            if name in whole and whole in formula and not whole.isidentifier():
                refuse(formula, f"there is no column {name!r}. Write `{whole}`, in backticks")
    if present.count(one_of("metadata column", name, present)) > 1:
        raise InputError(f"Several metadata columns are called {name!r}: rename them.")
    column = metadata[metadata.columns[present.index(name)]]
    if (missing := column.isna()).any():
        raise InputError(
            f"Column {name!r} is missing for {missing.sum():,} of {len(column):,} documents "
            f"(the first is {column.index[missing][:1].tolist()[0]!r}): fill it in, or leave "
            "those documents out with corpus.take."
        )
    return column.reset_index(drop=True).infer_objects().rename(name)


def _levels(column: pd.Series) -> list[Level]:
    if (count := column.nunique()) == 1:
        raise InputError(f"Column {column.name!r} is constant, so it says nothing: leave it out.")
    if count > MOST_TERMS or (count > 20 and count > len(column) / 2):
        numbers = pd.to_numeric(column.astype(object), errors="coerce")
        advice = "leave it out if it holds ids, or merge its rare values"
        if 0.5 < numbers.notna().mean() < 1:
            advice = f"if it holds numbers, correct values like {column[numbers.isna()].iloc[0]!r}"
        raise InputError(
            f"Column {column.name!r} has {count:,} different values among {len(column):,} "
            f"documents, too many for a category: {advice}. Write dates as in 2024-05-31."
        )
    levels = learn_categories(column).levels
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return list(levels)
    in_order = pd.Series(column.cat.remove_unused_categories().cat.categories)
    return [levels[code] for code in dict.fromkeys(Categories(levels).codes(in_order))]


def _by_name(function: str, extra: list[Value], named: dict[str, Value]) -> dict[str, Value]:
    """The arguments of one of formulaic's functions, after the first."""
    from formulaic.transforms import TRANSFORMS

    parameters = inspect.signature(TRANSFORMS[function]).parameters
    known = [x for x in list(parameters)[1:] if not x.startswith("_") and x != "cyclic"]
    if len(extra) > len(known) or not named.keys() <= set(known[len(extra) :]):
        raise TypeError(f"{function} takes {', '.join(['a column', *known])}")
    return dict(zip(known, extra, strict=False)) | named


def _prepare_basis(
    name: str, key: str, values: np.ndarray, given: dict[str, Any], state: dict[str, Any]
) -> None:
    """Refuses what formulaic would get wrong in silence, and gives a cycle its ends."""
    distinct = np.unique(values)
    if not np.isfinite(distinct).all():
        raise ValueError("its argument is not a finite number for every document")
    size = given.get("df", given.get("degree"))
    if (size is not None and not size < len(distinct)) or given.get("df") == 0:
        raise ValueError(f"{len(distinct)} different values allow 1 to {len(distinct) - 1} terms")
    if name in ("cr", "cc") and size == 1:
        raise ValueError("it needs df of at least 2")
    if name != "cc":
        return
    if len(set(given.get("knots") or ())) == 1:  # formulaic's curve is then not a periodic spline
        raise ValueError("a cycle needs at least two knots")
    ends = [given.get(bound) for bound in _BOUNDS]
    advice = "Give lower_bound and upper_bound one whole cycle apart, as 0 and 12 for months."
    if ends == [None, None]:
        # The last value is a step before the first, not the same as it.
        step = np.diff(distinct).min()
        state.update(lower_bound=distinct[0] - step / 2, upper_bound=distinct[-1] + step / 2)
        warn(f"{key} takes its cycle from the data, as {np.ptp(distinct) + step:g} long. {advice}")
    elif None in ends:
        raise ValueError("give both lower_bound and upper_bound")
    elif ends == [distinct[0], distinct[-1]]:
        warn(f"{key} treats {ends[0]:g} and {ends[1]:g} as the same. If they are not: {advice}")


def _require_inner_knots(state: dict[str, Any], degree: int) -> None:
    lower, upper = (state[bound] for bound in _BOUNDS)
    for knot in state["knots"][degree + 1 : -degree - 1]:
        if not lower < knot < upper:
            raise ValueError(
                f"the knot {knot:g} is not between {lower:g} and {upper:g}: give knots inside "
                "that range, or a smaller df"
            )


def _width(values: Value) -> int:
    if isinstance(values, pd.Series):
        return len(values.cat.categories) - 1
    return len(values) if isinstance(values, dict) else math.prod(np.shape(values)[1:])


def _num_columns(terms: list[tuple[str, ...]], factors: dict[str, Value]) -> float:
    """A term also spans each one that leaves some of its categories out."""
    spanned: set[frozenset[str]] = set()
    for term in terms:
        choices = [(x, "") if isinstance(factors[x], pd.Series) else (x,) for x in term]
        if math.prod(map(len, choices)) > MOST_TERMS:
            return math.inf
        spanned.update(frozenset(names) - {""} for names in itertools.product(*choices))
    return sum(math.prod(_width(factors[name]) for name in names) for names in spanned)


def _require_independent(table: pd.DataFrame) -> None:
    values, terms = table.to_numpy(), list(table.columns)
    if len(terms) > len(values):
        raise InputError(
            f"{len(values):,} documents are too few for {len(terms)} terms: drop some."
        )
    if INTERCEPT in terms:
        for term, spread in zip(terms, np.ptp(values, axis=0), strict=True):
            if term != INTERCEPT and not spread:
                raise InputError(
                    f"The term {term} is constant in these documents, so it says nothing: leave "
                    "it out. An interaction is constant if no document has that combination."
                )
        values = values - values.mean(0) * (table.columns != INTERCEPT)
    root = np.linalg.qr(values / np.maximum(np.linalg.norm(values, axis=0), 1e-300), mode="r")
    for last in np.flatnonzero(np.abs(root.diagonal()) < _COLLINEAR)[:1]:
        shares = np.linalg.lstsq(root[:last, :last], root[:last, last])[0]
        others = [terms[i] for i in np.flatnonzero(np.abs(shares) > 1e-5)]
        shown = ", ".join(others[:6]) + ", ..." * (len(others) > 6)
        raise InputError(
            f"The term {terms[last]} is collinear with {shown or 'zero'}, so their effects cannot "
            "be told apart: leave one of them out."
        )


def _as_it_was(saved: dict[str, Any]) -> dict[Any, Any]:
    """JSON has turned `cr`'s array into a list, and the degrees that key `poly`'s into text."""
    if "cyclic" in saved and isinstance(saved.get("constraints"), list):
        return saved | {"constraints": np.array(saved["constraints"])}
    if saved.keys() == {"alpha", "norms2"} and isinstance(saved["alpha"], dict):
        return {name: {int(k): x for k, x in part.items()} for name, part in saved.items()}
    return saved
