"""Single machine operations that Numba does not expose."""

import functools
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as _intrinsic


def _compiler(**options: Any) -> Callable[..., Any]:
    """No fast-math anywhere: a value must not depend on the vector lane that computed it.

    The functions cannot be called from Python, since building that entry is slow to compile.
    """
    options |= {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}

    def decorate(function: Callable[..., Any]) -> Any:
        compiled: Any = numba.njit(**options)(function)
        find = compiled.get_call_template
        # Numba would compile it again for every constant that it is called with.
        compiled.get_call_template = lambda given, named: find(
            [*map(types.unliteral, given)], named
        )
        return compiled

    return decorate


internal, inline = _compiler(), _compiler(forceinline=True)
# For a function that allocates nothing: it then counts no references to its arrays.
unowned = _compiler(forceinline=True, _nrt=False)
intrinsic: Callable[..., Any] = _intrinsic(prefer_literal=True)

_WORD, _CACHE_LINE = ir.IntType(64), 64


def call_llvm(builder: Any, name: str, result_type: Any, arguments: list[Any]) -> Any:
    signature = ir.FunctionType(result_type, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def element_address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    """The address of a contiguous array's element, by flat index, unchecked."""
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [index])


def make_array(
    context: Any, builder: Any, kind: Any, address: Any, shape: list[Any], owner: Any = None
) -> Any:
    """A contiguous array at an address. Numba's own ways to make one are slow to compile."""
    array, strides = context.make_array(kind)(context, builder), [_WORD(kind.dtype.bitwidth // 8)]
    for size in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], size))
    data = builder.inttoptr(address, array.data.type)
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=owner
    )
    return array._getvalue()


@intrinsic
def view(_: Any, address: Any, size: Any, dtype: Any) -> Any:
    kind = types.Array(dtype.instance_type, 1, "C")

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return make_array(context, builder, kind, values[0], [values[1]])

    return kind(types.int64, types.int64, dtype), generate


def _new_array(shape: Any, dtype: Any, zeroed: bool) -> Any:
    rank = len(shape) if isinstance(shape, types.BaseTuple) else 1
    kind = types.Array(dtype.instance_type, rank, "C")

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sizes = cgutils.unpack_tuple(builder, values[0]) if rank > 1 else [values[0]]
        size = functools.reduce(builder.mul, sizes, _WORD(kind.dtype.bitwidth // 8))
        owner = context.nrt.meminfo_alloc_aligned(builder, size, _CACHE_LINE)
        data = context.nrt.meminfo_data(builder, owner)
        if zeroed:
            cgutils.memset(builder, data, size, 0)
        return make_array(context, builder, kind, builder.ptrtoint(data, _WORD), sizes, owner)

    return kind(types.UniTuple(types.int64, rank) if rank > 1 else types.int64, dtype), generate


@intrinsic
def zeros(_: Any, shape: Any, dtype: Any) -> Any:
    """Like `np.zeros`, but it starts a cache line, so that no vector straddles two."""
    return _new_array(shape, dtype, zeroed=True)


@intrinsic
def empty(_: Any, shape: Any, dtype: Any) -> Any:
    """Likewise for `np.empty`."""
    return _new_array(shape, dtype, zeroed=False)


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
def keep_loops(_: Any) -> Any:
    """Leave this function's loops as written. Unrolled, short ones run and compile more slowly."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.function.attributes.add("optsize")
        return context.get_dummy_value()

    return types.none(), generate


@intrinsic
def at(_: Any, array: Any, index: Any) -> Any:
    """An element by flat index. Numba's own indexing allows for negative ones, at a cost."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(element_address(context, builder, array, values[0], values[1]))

    return array.dtype(array, types.int64), generate


@intrinsic
def put(_: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], element_address(context, builder, array, values[0], values[1]))
        return context.get_dummy_value()

    return types.none(array, types.int64, array.dtype), generate


@intrinsic
def lowest_set_bit(_: Any, mask: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], ir.IntType(1)(1))

    return types.int64(types.int64), generate


@intrinsic
def count_bits(_: Any, mask: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.ctpop(values[0])

    return types.int64(types.int64), generate


@intrinsic
def when(_: Any, condition: Any, value: Any) -> Any:
    """An integer `value` or 0, without the branch that the compiler would make and mispredict."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        chosen = builder.select(values[0], values[1], _WORD(0))
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return types.int64(types.boolean, types.int64), generate
