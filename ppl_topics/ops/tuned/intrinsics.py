"""Single machine operations that Numba does not expose."""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as _intrinsic

# No fast-math anywhere: a value must not depend on the vector lane that happened to compute it.
# These functions cannot be called from Python, since building that entry is slow to compile.
_OPTIONS: Any = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
internal: Callable[..., Any] = numba.njit(**_OPTIONS)
inline: Callable[..., Any] = numba.njit(forceinline=True, **_OPTIONS)
# For a function that allocates nothing: it then counts no references to its arrays.
unowned: Callable[..., Any] = numba.njit(forceinline=True, **_OPTIONS | {"_nrt": False})
intrinsic: Callable[..., Any] = _intrinsic(prefer_literal=True)

_WORD = ir.IntType(64)


def call_llvm(builder: Any, name: str, result_type: Any, arguments: list[Any]) -> Any:
    signature = ir.FunctionType(result_type, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def element_address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    """The address of a contiguous array's element, by flat index, unchecked."""
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [index])


@intrinsic
def pointer(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], cgutils.voidptr_t)

    return types.voidptr(types.int64), generate


@intrinsic
def symbol_address(_: Any, name: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        symbol = builder.module.globals.get(name.literal_value)
        symbol = symbol or ir.GlobalVariable(builder.module, _WORD, name.literal_value)
        return builder.ptrtoint(symbol, _WORD)

    return types.int64(name), generate


@intrinsic
def call_address(_: Any, address: Any, arguments: Any) -> Any:
    """Call a C function whose arguments are words or pointers; an array passes its data."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        words = [
            builder.ptrtoint(element_address(context, builder, kind, value, _WORD(0)), _WORD)
            if isinstance(kind, types.Array)
            else context.cast(builder, value, kind, types.int64)
            for kind, value in zip(arguments, cgutils.unpack_tuple(builder, values[1]), strict=True)
        ]
        function_type = ir.FunctionType(_WORD, [_WORD] * len(words))
        return builder.call(builder.inttoptr(values[0], function_type.as_pointer()), words)

    return types.int64(types.int64, arguments), generate


@intrinsic
def atomic_add(_: Any, array: Any, index: Any, amount: Any) -> Any:
    """Add to an integer array at a flat index, and return what was there."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = element_address(context, builder, array, values[0], values[1])
        return builder.atomic_rmw("add", address, values[2], "seq_cst")

    return array.dtype(array, types.int64, array.dtype), generate


@intrinsic
def atomic_load(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = element_address(context, builder, array, values[0], values[1])
        return builder.load_atomic(address, "seq_cst", align=8)

    return types.int64(array, types.int64), generate


@intrinsic
def prefetch(_: Any, array: Any, index: Any, to_write: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = builder.bitcast(
            element_address(context, builder, array, values[0], values[1]), cgutils.voidptr_t
        )
        into_every_cache = [ir.IntType(32)(int(flag)) for flag in (to_write.literal_value, 3, 1)]
        call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), [address, *into_every_cache])
        return context.get_dummy_value()

    return types.none(array, types.int64, to_write), generate


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return call_llvm(builder, "llvm.fmuladd.f32", ir.FloatType(), list(values))

    return types.float32(types.float32, types.float32, types.float32), generate


@intrinsic
def bits_of(_: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], ir.IntType(32))

    return types.int32(types.float32), generate


@intrinsic
def from_bits(_: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], ir.FloatType())

    return types.float32(types.int32), generate


@intrinsic
def lowest_set_bit(_: Any, mask: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], ir.IntType(1)(1))

    return types.int64(types.int64), generate


@intrinsic
def when(_: Any, condition: Any, value: Any) -> Any:
    """An integer `value` or 0, without the branch that the compiler would make and mispredict."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        chosen = builder.select(values[0], values[1], _WORD(0))
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return types.int64(types.boolean, types.int64), generate
