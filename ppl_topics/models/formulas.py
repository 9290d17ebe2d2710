"""From a formula and a table of metadata to a design matrix, the same way for any later rows.

Formulaic parses the formula, codes the categories and interactions, and supplies the splines. It
would also run each factor as Python. So factors are worked out here instead, from their syntax
trees, by an interpreter that knows only columns, arithmetic and `FUNCTIONS`.
"""

import ast
import functools
import json
import math
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn, Protocol

import numpy as np
import pandas as pd
from pandas.api import types

from ppl_topics.errors import InputError, one_of, warn
from ppl_topics.models.coding import Categories, Level, finite_numbers, learn_categories

if TYPE_CHECKING:  # importing it is slow, and most fits have no formula
    from formulaic.parser.types import Term

INTERCEPT = "Intercept"
MOST_TERMS = 300
CATEGORY, NUMBER, DATE = "category", "number", "date"

_PLAIN = ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs")
_FITTED: dict[str, dict[str, str]] = {  # formulaic's, with our defaults
    "bs": {"extrapolation": "clip"},
    "cr": {"constraints": "center"},
    "cc": {"constraints": "center"},
    "poly": {},
    "center": {},
    "scale": {},
}
FUNCTIONS = (*_FITTED, *_PLAIN, "I", "C")
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.float_power,
    ast.BitAnd: np.logical_and,
    ast.BitOr: np.logical_or,
    ast.USub: np.negative,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}
_LONGEST, _MOST_EXPANDED, _LARGEST_BASIS = 2000, 20_000, 50
_COLLINEAR = 1e-7  # of a term's own size: what is left of it once the earlier terms are taken out
_EPOCH, _YEAR = pd.Timestamp("1970-01-01"), pd.Timedelta(days=365.2425)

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
    _learned: str  # JSON: the columns' kinds, the categories' levels, the splines' knots

    @property
    def columns(self) -> dict[str, str]:
        """Each column that it reads: "category", "number" or "date"."""
        learned = json.loads(self._learned)
        recoded = learned["recoded"]
        return {name: CATEGORY if name in recoded else x for name, x in learned["kinds"].items()}

    def levels(self, column: str) -> tuple[Level, ...]:
        """A category's levels, with the reference first."""
        learned = json.loads(self._learned)
        return tuple(learned["levels"][learned["recoded"].get(column, column)])

    def matrix(self, metadata: Table) -> np.ndarray:
        """(rows, terms), in the columns' own units. A date counts in years."""
        learned = json.loads(self._learned, object_hook=_as_it_was)
        table = _Interpreter(self.formula, metadata, learned).table()
        if tuple(table.columns) != self.terms:
            raise InputError(f"The saved terms are not those of {self.formula!r}: fit again.")
        return table.to_numpy(float, copy=True)

    def settings(self) -> dict[str, Any]:
        return {"formula": self.formula, "terms": list(self.terms), "learned": self._learned}


def restore_design(settings: Mapping[str, Any]) -> Design:
    formula_columns(settings["formula"])
    return Design(settings["formula"], tuple(settings["terms"]), str(settings["learned"]))


def learn_design(formula: str, metadata: Table) -> Design:
    """The design of these rows, or an error that says why the formula does not suit them."""
    learned: dict[str, dict] = {"kinds": {}, "levels": {}, "recoded": {}, "states": {}}
    formula_columns(formula)
    table = _Interpreter(formula, metadata, learned).table()
    _require_independent(table)
    saved = json.dumps(learned, default=lambda array: array.tolist())
    return Design(formula, tuple(table.columns), saved)


def formula_columns(formula: str) -> tuple[str, ...]:
    """The columns that a formula reads. It is refused if it holds anything but allowed syntax."""
    if not isinstance(formula, str) or not formula.strip():
        raise InputError(f'A formula is text, as in "party + bs(year, df=4)", not {formula!r}.')
    trees = _parsed(formula)[1].values()
    return tuple(dict.fromkeys(name for tree in trees for name in _columns_in(tree)))


def as_dates(values: pd.Series) -> pd.Series | None:
    """On their own clock, without a zone. Text counts only in the ISO form, as in 2024-05-31."""
    if isinstance(values.dtype, pd.PeriodDtype):
        return values.dt.to_timestamp()
    if types.is_datetime64_any_dtype(values):
        return values.dt.tz_localize(None)
    if isinstance(values.dtype, pd.CategoricalDtype) or types.is_numeric_dtype(values):
        return None
    text = values.dropna().astype(str)
    if text.empty or not text.str.match(r"\d{4}-\d\d(-\d\d([T ].*)?)?$").all():
        return None
    clock = text.str.replace(r"(?<=:\d\d)(\.\d+)? ?(Z|[+-]\d\d:?\d\d)$", "", regex=True)
    dates = pd.to_datetime(clock, format="ISO8601", errors="coerce")
    return None if dates.isna().any() else dates.reindex(values.index)


def as_years(values: pd.Series) -> np.ndarray:
    """Dates as years, such as 2009.25. Numbers are taken to be years already."""
    if (dates := as_dates(values.astype(object) if values.dtype == "category" else values)) is None:
        return finite_numbers(values)
    return 1970 + (dates - _EPOCH).dt.total_seconds().to_numpy(float) / _YEAR.total_seconds()


@functools.lru_cache(maxsize=32)
def _parsed(formula: str) -> tuple[list["Term"], dict[str, ast.expr]]:
    """The terms, with every factor turned into a name to look up, and each factor's syntax tree."""
    from formulaic import Formula, SimpleFormula
    from formulaic.errors import FormulaicError
    from formulaic.parser.types import Factor, Term

    try:
        _require_small(formula)
        parsed = Formula(formula.strip().removeprefix("~"))
        if not isinstance(parsed, SimpleFormula):
            _refuse(formula, "give only the terms, without ~ or |: the topics are the outcome")
        factors = [factor for term in parsed for factor in term.factors if factor.expr != "1"]
        trees = {factor.expr: _tree(factor.expr, factor.eval_method.value) for factor in factors}
    except InputError:
        raise
    except (FormulaicError, SyntaxError, ValueError, IndexError, RecursionError) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        _refuse(formula, f"{cause}. Put a column's name in `backticks` if it has spaces or signs")
    for tree in trees.values():
        if not _columns_in(tree):
            _refuse(formula, f"{ast.unparse(tree)} reads no column")
    looked_up = {name: Factor(name, eval_method="lookup") for name in trees}
    return [Term(looked_up.get(f.expr, f) for f in term.factors) for term in parsed], trees


def _require_small(formula: str) -> None:
    """Each * can double the terms, and a power multiplies them, so bound them before expanding."""
    from formulaic.parser.algos.tokenize import tokenize

    tokens = [token.token for token in tokenize(formula[:_LONGEST])]
    size = len(tokens) * 2.0 ** min(tokens.count("*"), 64)
    for before, token in zip(tokens, [*tokens[1:], ""], strict=True):
        if before in ("**", "^"):
            size *= (len(tokens) / 2) ** (int(token) - 1) if token in ("1", "2", "3") else math.inf
    if len(formula) > _LONGEST or size > _MOST_EXPANDED:
        _refuse(formula, "it is too long or has too many interactions. For a power, write I(x**4)")


def _tree(factor: str, kind: str) -> ast.expr:
    if kind == "lookup":
        return ast.Name(factor)
    quoted = {f"_quoted_{i}_": name for i, name in enumerate(re.findall("`([^`]*)`", factor))}
    aliases = iter(quoted)
    tree = ast.parse(re.sub("`[^`]*`", lambda _: next(aliases), factor), mode="eval").body
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = quoted.get(node.id, node.id)
    return tree


def _columns_in(node: ast.expr) -> list[str]:
    """Also checks that the interpreter knows every part of the tree."""
    match node:
        case ast.Name(name):
            return [name]
        case ast.Constant(int() | float() | str()):
            return []
        case ast.Call(_, [first, *_]):
            _function(node), _arguments(node)
            return _columns_in(first)
    return [name for part in _operation(node)[1] for name in _columns_in(part)]


def _operation(node: ast.expr) -> tuple[Callable[..., Value], list[ast.expr]]:
    match node:
        case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)], [operand]
        case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)], [left, right]
        case ast.Compare(left, [test], [right]) if type(test) in _OPERATORS:
            return _OPERATORS[type(test)], [left, right]
    _forbid(node)


def _function(call: ast.Call) -> str:
    name = ast.unparse(call.func).removeprefix("np.")
    return name if name in FUNCTIONS else _forbid(call.func)


def _arguments(call: ast.Call) -> tuple[list[Value], dict[str, Value]]:
    """Those after the first, which must be written out."""

    def literal(node: ast.expr) -> Value:
        match node:
            case ast.Call(name, [base], []) | ast.Call(name, [], [ast.keyword("base", base)]) if (
                ast.unparse(name) in ("contr.treatment", "Treatment")
            ):
                node = base
        try:
            return ast.literal_eval(node)
        except (ValueError, TypeError):
            _forbid(node)

    if any(not word.arg or word.arg.startswith("_") for word in call.keywords):
        _forbid(call)
    named = {str(word.arg): literal(word.value) for word in call.keywords}
    return [literal(node) for node in call.args[1:]], named


def _forbid(node: ast.expr) -> NoReturn:
    raise InputError(
        f"A formula cannot use {ast.unparse(node)[:80]}. It may use columns, arithmetic, "
        f"comparisons and the functions {', '.join(FUNCTIONS)}: for anything else, add a column."
    )


def _refuse(formula: str, cause: str) -> NoReturn:
    raise InputError(f"The formula {formula[:200]!r} cannot be used: {cause}.")


@dataclass
class _Interpreter:
    """Works a formula out on some rows. What `learned` lacks is learned from them."""

    formula: str
    metadata: Table
    learned: dict[str, dict]

    def table(self) -> pd.DataFrame:
        from formulaic import SimpleFormula

        terms, trees = _parsed(self.formula)
        factors = {name: self._factor(name, tree) for name, tree in trees.items()}
        sizes = {name: _width(values) for name, values in factors.items()}
        size = sum(math.prod(sizes.get(f.expr, 1) for f in term.factors) for term in terms)
        if not 0 < size <= MOST_TERMS:
            cause = f"it makes {size:,} terms, and the limit is 1 to {MOST_TERMS}"
            _refuse(self.formula, f"{cause}. Merge rare categories, or drop an interaction")
        rows = pd.DataFrame(index=pd.RangeIndex(len(self.metadata)))
        found = SimpleFormula(terms).get_model_matrix(rows, context=factors, na_action="ignore")
        table = pd.DataFrame(found.to_numpy(float), columns=list(found.columns))
        for term, bad in (~np.isfinite(table)).sum().items():
            if bad:
                _refuse(self.formula, f"{term} is not a finite number for {bad:,} documents")
        return table

    def _factor(self, name: str, tree: ast.expr) -> Value:
        try:
            with np.errstate(all="ignore"):
                value = self._value(tree)
        except InputError:
            raise
        except (TypeError, ValueError, ArithmeticError, LookupError) as error:
            _refuse(self.formula, f"{name} fails ({str(error).rstrip('.')})")
        return value * 1.0 if type(value) is np.ndarray else value

    def _value(self, node: ast.expr) -> Value:
        match node:
            case ast.Name(name):
                return self._column(name)
            case ast.Constant(str() as text):
                return text
            case ast.Constant(int() | float() as number):
                return np.float64(number)
            case ast.Call():
                return self._call(node)
        function, parts = _operation(node)
        if function in (operator.eq, operator.ne):
            return np.asarray(function(*map(self._value, parts)))
        return function(*map(self._numbers, parts))

    def _numbers(self, node: ast.expr) -> Value:
        if not isinstance(value := self._value(node), np.ndarray | np.generic):
            _refuse(self.formula, f"{ast.unparse(node)} does not hold plain numbers or dates")
        return value.astype(float)

    def _call(self, call: ast.Call) -> Value:
        from formulaic.transforms import TRANSFORMS

        name, key, first = _function(call), ast.unparse(call), call.args[0]
        extra, named = _arguments(call)
        if name == "C":
            if isinstance(first, ast.Name):
                self.learned["recoded"][first.id] = key
                self.learned["kinds"].setdefault(first.id, _kind(self._read(first.id)))
                return self._category(key, self._read(first.id), *extra, **named)
            return self._category(key, pd.Series(self._value(first), name=key), *extra, **named)
        if name not in _FITTED:
            if extra or named:
                _refuse(self.formula, f"{name} takes one argument")
            return self._value(first) if name == "I" else getattr(np, name)(self._numbers(first))
        sizes = [
            *extra,
            named.get("df", 0),
            named.get("degree", 0),
            np.size(named.get("knots", ())),
        ]
        if any(np.size(x) > _LARGEST_BASIS or np.max(x or 0) > _LARGEST_BASIS for x in sizes):
            _refuse(self.formula, f"df, degree and knots can be at most {_LARGEST_BASIS}")
        values, state = self._numbers(first), self.learned["states"].setdefault(key, {})
        if name == "bs" and state:
            _warn_beyond(key, values, state["lower_bound"], state["upper_bound"])
        function: Any = TRANSFORMS[name]
        return function(values, *extra, **_FITTED[name] | named, _state=state)

    def _read(self, name: str) -> pd.Series:
        present = [str(column) for column in self.metadata.columns]
        if not present:
            raise InputError(
                f"The formula needs the column {name!r}, and the documents have no metadata."
            )
        if present.count(one_of("metadata column", name, present)) > 1:
            raise InputError(f"Several metadata columns are called {name!r}: rename them.")
        column = self.metadata[self.metadata.columns[present.index(name)]]
        if (missing := column.isna()).any():
            raise InputError(
                f"Column {name!r} is missing for {missing.sum():,} of {len(column):,} documents "
                f"(the first is {column.index[missing][:1].tolist()[0]!r}): fill it in, or leave "
                "those documents out with corpus.take."
            )
        return column.reset_index(drop=True).infer_objects().rename(name)

    def _column(self, name: str) -> Value:
        column, kinds = self._read(name), self.learned["kinds"]
        kind = kinds.get(name) or kinds.setdefault(name, _kind(column))
        if kind == CATEGORY:
            return self._category(name, column)
        return as_years(column) if kind == DATE else finite_numbers(column)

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


def _kind(column: pd.Series) -> str:
    if types.is_numeric_dtype(column):
        return NUMBER
    return CATEGORY if as_dates(column) is None else DATE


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


def _width(values: Value) -> int:
    if isinstance(values, pd.Series):
        return len(values.cat.categories) - 1
    return len(values) if isinstance(values, dict) else math.prod(np.shape(values)[1:])


def _warn_beyond(key: str, values: np.ndarray, lower: float, upper: float) -> None:
    if values.size and (values.min() < lower or values.max() > upper):
        message = f"{key} was fitted from {lower:g} to {upper:g}, and holds its end values beyond."
        warn(message)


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
