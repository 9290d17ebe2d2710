"""From a formula's text to its terms, and a syntax tree for each factor. Nothing is run."""

import ast
import functools
import operator
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np

from ppl_topics.errors import InputError

MOST_TERMS = 300
FITTED = ("bs", "cr", "cc", "poly", "center", "scale")  # formulaic's; they learn from the rows
FUNCTIONS = (*FITTED, "log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "I", "C")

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
_IN_PLACE_OF_R = {
    "factor": "C(x)",
    "relevel": "C(x, Treatment('level'))",
    "ns": "cr(x, df=4)",
    "s": "bs(x, df=10)",
}
_LONGEST, _MOST_PAIRS = 2000, 20_000
_STRING_OR_NAME_OR_CARET = re.compile(r"""("[^"]*"|'[^']*')|`([^`]*)`|\^""")
_TOO_MANY = f"it has too many interactions: the limit is {MOST_TERMS} terms"


@dataclass
class Syntax:
    formula: str
    terms: list[tuple[str, ...]] = field(default_factory=list)  # () is the intercept
    trees: dict[str, ast.expr] = field(default_factory=dict)  # by the factor's name
    nesting: set[str] = field(default_factory=set)  # the factors on the left of a /
    # Parts that do not mean what they seem to. A saved design keeps the meaning it was fitted with.
    misleading: list[str] = field(default_factory=list)

    @functools.cached_property
    def reads(self) -> dict[tuple[str, ...], set[str]]:
        """The columns of each term."""
        return {
            own: {x for name in own for x in columns_in(self.trees[name])} for own in self.terms
        }


@functools.lru_cache(maxsize=32)
def parse(formula: str) -> Syntax:
    from formulaic.errors import FormulaicError  # importing it is slow, and most fits need none

    if len(formula) > _LONGEST:
        refuse(formula, f"it is longer than {_LONGEST:,} characters")
    try:
        syntax = _Parser(Syntax(formula)).parsed()
    except InputError:
        raise
    except (FormulaicError, SyntaxError, ValueError, IndexError, RecursionError) as error:
        cause = str(error).partition("\n")[0].removesuffix(" (<unknown>, line 1)").rstrip(".")
        refuse(
            formula,
            f"{cause}. Put a column's name in `backticks` if it has spaces or signs, and "
            "arithmetic or a comparison inside I()",
        )
    for name, tree in syntax.trees.items():
        if not columns_in(tree):
            refuse(formula, f"{name} reads no column. For arithmetic, write I(2 * x)")
        syntax.misleading += _unbracketed(tree)
    return syntax


@dataclass
class _Parser:
    """Formulaic's algebra of terms, one operator at a time, so that each step is bounded.

    It sees each factor as a plain alias, and so never reads the code inside one.
    """

    syntax: Syntax
    factors: dict[str, ast.expr] = field(default_factory=dict)

    def parsed(self) -> Syntax:
        from formulaic.parser import DefaultFormulaParser
        from formulaic.parser.algos.tokenize import tokenize

        tokens = list(tokenize(self.syntax.formula.strip().removeprefix("~")))
        if any(x.kind is x.Kind.OPERATOR and set(x.token) & set("~|") for x in tokens):
            cause = "give only the terms, without ~ or |: the topics are the outcome"
            refuse(self.syntax.formula, cause)
        root = DefaultFormulaParser().get_ast(" ".join(map(self._aliased, tokens)))
        terms = sorted(dict.fromkeys(map(self._names, self._expanded(root))), key=len)
        self.syntax.terms = terms
        self.syntax.trees = {x: self.factors.get(x, ast.Constant(x)) for t in terms for x in t}
        return self.syntax

    def _aliased(self, token: Any) -> str:
        if token.token == ".":
            refuse(self.syntax.formula, "name each column, in place of the dot")
        tree: ast.expr
        if token.kind is token.Kind.NAME:
            name, tree = token.token, ast.Name(token.token)
        elif token.kind is token.Kind.PYTHON:
            name, tree = _factor(token.token)
        else:
            return "%in%" if token.token == "in" else token.token
        self.factors.setdefault(name, tree)
        return f"_{list(self.factors).index(name)}"

    def _names(self, term: Any) -> tuple[str, ...]:
        names, written = list(self.factors), [x.expr for x in term.factors if x.expr != "1"]
        return tuple(names[int(x[1:])] if x.startswith("_") else x for x in written)

    def _expanded(self, node: Any) -> list[Any]:
        from formulaic.parser.types import OrderedSet, Token

        if isinstance(node, Token):
            return list(node.to_terms())
        symbol, sides = node.operator.symbol, [self._expanded(side) for side in node.args]
        if symbol in ("**", "^"):
            return self._power(*sides)
        if symbol not in "+-" and not 0 < len(sides[0]) * len(sides[1]) <= _MOST_PAIRS:
            refuse(self.syntax.formula, _TOO_MANY if all(sides) else f"a side of {symbol} is empty")
        terms = self._bounded(node.operator.to_terms(*map(OrderedSet, sides)))
        if symbol in ("*", ":") and set(terms) <= {*sides[0], *sides[1]}:
            self._no_square(sides[1])
        elif symbol == "/":
            self.syntax.nesting.update(name for term in sides[0] for name in self._names(term))
        elif symbol == "-" and set(sides[-1]).isdisjoint(sides[0] if len(sides) > 1 else ()):
            self.syntax.misleading += [
                f"- takes a term out, and there is no term {':'.join(names)}. For a difference, "
                "write I(a - b). Put a column's name in `backticks` if it has a hyphen"
                for names in map(self._names, sides[-1])
                if names
            ]
        return terms

    def _power(self, base: list[Any], exponent: list[Any]) -> list[Any]:
        order = "+".join(map(str, exponent))
        if not order.isdecimal() or not int(order):
            cause = "outside a function, ^ gives an order of interactions. Write a power as I(x^2)"
            refuse(self.syntax.formula, cause)
        terms = base
        for _ in range(min(int(order), len(base)) - 1):
            terms = self._bounded(dict.fromkeys(a * b for a in terms for b in base))
        if int(order) > 1 and len(terms) == len(base):
            self._no_square(base, order)
        return terms

    def _bounded(self, terms: Any) -> list[Any]:
        if len(terms) > MOST_TERMS:
            refuse(self.syntax.formula, _TOO_MANY)
        return list(terms)

    def _no_square(self, terms: list[Any], order: str = "2") -> None:
        self.syntax.misleading += [
            f"outside a function, ^ and * make interactions, and {name} has none with itself. For "
            f"a power, write I({name}^{order}) or poly({name}, {order})"
            for term in terms[:1]
            for name in self._names(term)[:1]
        ]


def _factor(code: str) -> tuple[str, ast.expr]:
    """A factor's name, with even spacing, and its tree."""
    quoted: dict[str, str] = {}

    def as_python(found: re.Match[str]) -> str:
        if found[2] is None:
            return found[1] or "**"  # before parsing, since Python's ^ binds less tightly than R's
        quoted[alias := f"_quoted_{len(quoted)}_"] = found[2]
        return alias

    tree = ast.parse(_STRING_OR_NAME_OR_CARET.sub(as_python, code).strip(), mode="eval").body
    name = re.sub(r"_quoted_\d+_", lambda x: f"`{quoted.get(x[0])}`", ast.unparse(tree))
    return name, _Names(quoted).visit(tree)


@dataclass
class _Names(ast.NodeTransformer):
    """Reads names as R does: a dot is part of one, and TRUE is a constant."""

    quoted: dict[str, str]

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node.id in ("TRUE", "FALSE"):
            return ast.Constant(node.id == "TRUE")
        return ast.Name(self.quoted.get(node.id, node.id))

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        owner = self.visit(node.value)
        return ast.Name(f"{owner.id}.{node.attr}") if isinstance(owner, ast.Name) else node


def _unbracketed(tree: ast.expr) -> Iterator[str]:
    """Python works out & and | before a comparison, and R after it."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Compare) and any(
            isinstance(side, ast.BinOp) and isinstance(side.op, ast.BitAnd | ast.BitOr)
            for side in (node.left, *node.comparators)
        ):
            yield "beside & or |, put each comparison in brackets, as in I((a > 1) & (b < 2))"


def columns_in(node: ast.expr) -> list[str]:
    """Also checks that every part of the tree is allowed."""
    match node:
        case ast.Name(name):
            return [name]
        case ast.Constant(int() | float() | str()):
            return []
        case ast.Call(_, [first, *_]):
            function(node), arguments(node)
            return columns_in(first)
    return [name for part in operation(node)[1] for name in columns_in(part)]


def operation(node: ast.expr) -> tuple[Callable[..., Any], list[ast.expr]]:
    match node:
        case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)], [operand]
        case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)], [left, right]
        case ast.Compare(left, [test], [right]) if type(test) in _OPERATORS:
            return _OPERATORS[type(test)], [left, right]
        case ast.Compare(_, [_, _, *_]) | ast.BoolOp():
            _forbid(node, "I((a > 1) & (b < 2)), with each comparison in brackets")
    _forbid(node)


def function(call: ast.Call) -> str:
    name = ast.unparse(call.func).removeprefix("np.")
    return name if name in FUNCTIONS else _forbid(call.func, _IN_PLACE_OF_R.get(name))


def arguments(call: ast.Call) -> tuple[list[Any], dict[str, Any]]:
    """Those after the first, which must be written out."""
    if any(not word.arg or word.arg.startswith("_") for word in call.keywords):
        _forbid(call)
    named = {str(word.arg): _literal(word.value) for word in call.keywords}
    return [_literal(node) for node in call.args[1:]], named


def _literal(node: ast.expr) -> Any:
    match node:
        case ast.Call(ast.Name("c"), values, []):
            return [_literal(value) for value in values]
        case ast.Name("T" | "F" as letter):
            return letter == "T"
        case ast.Call(ast.Name("contr.treatment" | "Treatment"), [base], []) | ast.Call(
            ast.Name("contr.treatment" | "Treatment"), [], [ast.keyword("base" | "reference", base)]
        ):
            node = base
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        _forbid(node)


def _forbid(node: ast.expr, instead: str | None = None) -> NoReturn:
    allowed = (
        "It may use columns, arithmetic, comparisons and the functions "
        f"{', '.join(FUNCTIONS)}: for anything else, add a column."
    )
    advice = f"Write {instead}." if instead else allowed
    raise InputError(f"A formula cannot use {ast.unparse(node)[:80]}. {advice}")


def refuse(formula: str, cause: str) -> NoReturn:
    raise InputError(f"The formula {formula[:200]!r} cannot be used: {cause}.")
