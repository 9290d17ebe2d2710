"""Arithmetic without branches, written once for single numbers and for `Lanes` of them.

A function marked `@formula` is traced, as JAX would trace it, straight into its caller's machine
code. Numba then has no function to compile for it, which shortens a machine's first run. Whole
numbers are unsigned, and wrap around.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import lower_builtin, models, register_model

from ppl_topics.ops.tuned.intrinsics import call_llvm

_FLOAT, _INT, _BIT = ir.FloatType(), ir.IntType(32), ir.IntType(1)
_NUMBA_TYPES = {
    _FLOAT: types.float32,
    ir.DoubleType(): types.float64,
    _BIT: types.boolean,
    _INT: types.uint32,
    ir.IntType(64): types.uint64,
}


class Lanes(types.Type):
    """A short vector that stays in registers. LLVM maps any width onto the processor's own."""

    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(name=f"Lanes({dtype}, {width})")

    def __reduce__(self) -> Any:
        return Lanes, (self.dtype, self.width)


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.width))


def spread(builder: Any, scalar: Any, width: int) -> Any:
    """The same number in every lane."""
    empty = ir.Constant(ir.VectorType(scalar.type, width), None)
    first = builder.insert_element(empty, scalar, _INT(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(_INT, width), None))


def _operator(for_floats: str | None, for_integers: str | None, swap: bool = False) -> Any:
    def apply(self: "Value", other: Any) -> "Value":
        a, b = _alike(other, self) if swap else _alike(self, other)
        name = for_floats if self.is_float else for_integers
        return Value(self.builder, getattr(self.builder, str(name))(a, b))

    return apply


def _comparison(sign: str) -> Any:
    def apply(self: "Value", other: Any) -> "Value":
        builder = self.builder
        compare = builder.fcmp_ordered if self.is_float else builder.icmp_unsigned
        return Value(builder, compare(sign, *_alike(self, other)))

    return apply


class Value:
    """What a formula computes with. A Python number takes the type of the value that it meets."""

    def __init__(self, builder: Any, llvm: Any) -> None:
        self.builder, self.llvm = builder, llvm
        self.width = getattr(llvm.type, "count", 0)  # 0 for a single number
        self.element = getattr(llvm.type, "element", llvm.type)
        self.is_float = not isinstance(self.element, ir.IntType)

    __add__ = __radd__ = _operator("fadd", "add")
    __mul__ = __rmul__ = _operator("fmul", "mul")
    __sub__, __rsub__ = _operator("fsub", "sub"), _operator("fsub", "sub", swap=True)
    __truediv__, __rtruediv__ = _operator("fdiv", None), _operator("fdiv", None, swap=True)
    __and__, __or__, __xor__ = (_operator(None, name) for name in ("and_", "or_", "xor"))
    __lshift__, __rshift__ = _operator(None, "shl"), _operator(None, "lshr")
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("<", "<=", ">", ">="))

    def __neg__(self) -> "Value":
        return Value(self.builder, self.builder.fneg(self.llvm))

    def __abs__(self) -> "Value":
        return _call("fabs", self)

    def __bool__(self) -> bool:
        raise TypeError("a formula cannot branch: use where")

    def cast(self, instruction: str, element: Any) -> "Value":
        kind = ir.VectorType(element, self.width) if self.width else element
        return Value(self.builder, getattr(self.builder, instruction)(self.llvm, kind))


def _alike(*operands: Any, width: int = 0) -> list[Any]:
    values = [x for x in operands if isinstance(x, Value)]
    builder, element = values[0].builder, values[0].element
    width, number = max(width, *(x.width for x in values)), float if values[0].is_float else int
    each = [x if isinstance(x, Value) else Value(builder, element(number(x))) for x in operands]
    return [x.llvm if x.width == width else spread(builder, x.llvm, width) for x in each]


def _call(name: str, *operands: Any) -> Value:
    builder, arguments = (
        next(x for x in operands if isinstance(x, Value)).builder,
        _alike(*operands),
    )
    result = Value(builder, arguments[0])
    suffix = f"v{result.width}f32" if result.width else "f32"
    return Value(builder, call_llvm(builder, f"llvm.{name}.{suffix}", result.llvm.type, arguments))


def _numba_type(result: Any) -> Any:
    if isinstance(result, tuple):
        return types.Tuple([_numba_type(x) for x in result])
    dtype = _NUMBA_TYPES[result.element]
    return Lanes(dtype, result.width) if result.width else dtype


def formula(function: Callable[..., Any]) -> Callable[..., Any]:
    """Let kernels call `function`. Other formulas call it as the Python function that it is."""

    class Typing(AbstractTemplate):
        key = function

        def generic(self, given: Any, _: Any) -> Any:
            given = [types.unliteral(x) for x in given]
            kinds = map(cpu_target.target_context.get_value_type, given)
            trial = ir.Function(ir.Module(), ir.FunctionType(ir.VoidType(), kinds), "trial")
            builder = ir.IRBuilder(trial.append_basic_block())
            return signature(
                _numba_type(function(*(Value(builder, x) for x in trial.args))), *given
            )

    infer_global(function, types.Function(Typing))

    @lower_builtin(function, types.VarArg(types.Any))
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        result = function(*(Value(builder, x) for x in values))
        if isinstance(result, tuple):
            parts = [x.llvm for x in result]
            return context.make_tuple(builder, _numba_type(result), parts)
        return result.llvm

    return function


@formula
def where(condition: Value, yes: Any, no: Any) -> Value:
    yes, no = _alike(yes, no, width=condition.width)
    chosen = condition.builder.select(condition.llvm, yes, no)
    # Or the compiler may make a branch of it, which the processor would mispredict.
    chosen.set_metadata("unpredictable", condition.builder.module.add_metadata([]))
    return Value(condition.builder, chosen)


@formula
def multiply_add(a: Any, b: Any, c: Any) -> Value:
    return _call("fmuladd", a, b, c)


def floor(x: Value) -> Value:
    return _call("floor", x)


def sqrt(x: Value) -> Value:
    return _call("sqrt", x)


def bits_of(x: Value) -> Value:
    return x.cast("bitcast", _INT)


def from_bits(bits: Value) -> Value:
    return bits.cast("bitcast", _FLOAT)


def low_half(bits: Value) -> Value:
    return bits.cast("trunc", _INT)


def to_float(whole: Value) -> Value:
    """Reads the highest bit as a sign."""
    return whole.cast("sitofp", _FLOAT)


def to_whole(x: Value) -> Value:
    return x.cast("fptosi", _INT)
