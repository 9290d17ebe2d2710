"""A short float32 vector that stays in registers, for loops that the compiler will not vectorise.

LLVM maps any width onto the processor's own vectors. Indices are flat and unchecked, so arrays are
contiguous and padded to a multiple of the width.
"""

from typing import Any

import jax
import jax.numpy as jnp
from llvmlite import ir
from numba import types
from numba.extending import models, register_model

from ppl_topics.ops.tuned.intrinsics import call_llvm, element_address, intrinsic

_INDEX = ir.IntType(32)


class Lanes(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        self.llvm = ir.VectorType(ir.FloatType(), width)
        super().__init__(name=f"Lanes({width})")

    def __reduce__(self) -> Any:
        return Lanes, (self.width,)


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, lanes.llvm)


def pad_columns(array: jax.Array, width: int) -> jax.Array:
    return jnp.pad(array.astype(jnp.float32), ((0, 0), (0, -array.shape[1] % width)))


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    """Pick lanes by index; an index past the last lane gives zero."""
    mask = ir.Constant(ir.VectorType(_INDEX, len(order)), order)
    return builder.shuffle_vector(vector, ir.Constant(vector.type, None), mask)


@intrinsic
def load(_: Any, array: Any, index: Any, width: Any) -> Any:
    lanes = Lanes(width.literal_value)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = element_address(context, builder, array, values[0], values[1])
        return builder.load(builder.bitcast(address, lanes.llvm.as_pointer()), align=4)

    return lanes(array, types.int64, width), generate


@intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = element_address(context, builder, array, values[0], values[1])
        builder.store(values[2], builder.bitcast(address, lanes.llvm.as_pointer()), align=4)
        return context.get_dummy_value()

    return types.none(array, types.int64, lanes), generate


@intrinsic
def fill(_: Any, value: Any, width: Any) -> Any:
    lanes = Lanes(width.literal_value)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = builder.insert_element(ir.Constant(lanes.llvm, None), values[0], _INDEX(0))
        return _shuffle(builder, first, [0] * lanes.width)

    return lanes(types.float32, width), generate


def _lane_by_lane(instruction: str) -> Any:
    def typed(_: Any, a: Any, b: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return getattr(builder, instruction)(*values)

        return a(a, a), generate

    return intrinsic(typed)


def _across_lanes(instruction: str) -> Any:
    def typed(_: Any, lanes: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            vector, width = values[0], lanes.width
            while width > 1:
                width //= 2
                low = _shuffle(builder, vector, list(range(width)))
                high = _shuffle(builder, vector, list(range(width, 2 * width)))
                vector = getattr(builder, instruction)(low, high)
            return builder.extract_element(vector, _INDEX(0))

        return types.float32(lanes), generate

    return intrinsic(typed)


add, multiply, divide = map(_lane_by_lane, ("fadd", "fmul", "fdiv"))
total, product = map(_across_lanes, ("fadd", "fmul"))


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return call_llvm(builder, f"llvm.fmuladd.v{a.width}f32", a.llvm, list(values))

    return a(a, a, a), generate


@intrinsic
def running_total(_: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector, shift = values[0], 1
        while shift < lanes.width:
            order = [lanes.width] * shift + list(range(lanes.width - shift))
            vector = builder.fadd(vector, _shuffle(builder, vector, order))
            shift *= 2
        return vector

    return lanes(lanes), generate


@intrinsic
def last(_: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.extract_element(values[0], _INDEX(lanes.width - 1))

    return types.float32(lanes), generate


@intrinsic
def count_at_most(_: Any, a: Any, b: Any) -> Any:
    """In how many lanes a <= b."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        mask = builder.bitcast(builder.fcmp_ordered("<=", *values), ir.IntType(a.width))
        return builder.ctpop(builder.zext(mask, ir.IntType(64)))

    return types.int64(a, a), generate
