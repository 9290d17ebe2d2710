"""Moves `Lanes` to and from arrays, and works across them. `formulas` works lane by lane.

Indices are flat and unchecked. The compiler's own vectors suit only long loops, and a document's
topics are few.
"""

import sys
from typing import Any

import jax
import jax.numpy as jnp
from llvmlite import ir
from numba import types
from numba.core import cgutils

from ppl_topics.ops.tuned.formulas import Lanes, Value, formula, spread, where
from ppl_topics.ops.tuned.intrinsics import call_llvm, element_address, intrinsic

WIDTH = 16  # floats in a cache line

_RUN = 8  # lanes that most processors can reorder at once
_INDEX, _WORD = ir.IntType(32), ir.IntType(64)


def pad_columns(array: jax.Array, width: int) -> jax.Array:
    return jnp.pad(array.astype(jnp.float32), ((0, 0), (0, -array.shape[1] % width)))


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    """Pick lanes by index; an index past the last lane gives zero."""
    mask = ir.Constant(ir.VectorType(_INDEX, len(order)), order)
    return builder.shuffle_vector(vector, ir.Constant(vector.type, None), mask)


def _address(context: Any, builder: Any, array: Any, values: Any, lanes: Lanes) -> Any:
    address = element_address(context, builder, array, values[0], values[1])
    return builder.bitcast(address, context.get_value_type(lanes).as_pointer())


@intrinsic
def load(_: Any, array: Any, index: Any, width: Any) -> Any:
    lanes = Lanes(array.dtype, width.literal_value)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, values, lanes), align=1)

    return lanes(array, types.int64, width), generate


@intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, array, values, lanes), align=1)
        return context.get_dummy_value()

    return types.none(array, types.int64, lanes), generate


@intrinsic
def gather(_: Any, array: Any, origin: Any, places: Any, index: Any, width: Any) -> Any:
    """array[origin + places[index:]]. Separate loads beat many processors' own gather."""
    lanes = Lanes(array.dtype, width.literal_value)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        base = element_address(context, builder, array, values[0], values[1])
        first = element_address(context, builder, places, values[2], values[3])
        vector = ir.Constant(context.get_value_type(lanes), None)
        for lane in map(_INDEX, range(lanes.width)):
            place = builder.zext(builder.load(builder.gep(first, [lane])), _WORD)
            vector = builder.insert_element(vector, builder.load(builder.gep(base, [place])), lane)
        return vector

    return lanes(array, types.int64, places, types.int64, width), generate


def _first(builder: Any, count: Any, width: int) -> Any:
    """A mask of the first `count` lanes."""
    numbers = ir.Constant(ir.VectorType(_INDEX, width), list(range(width)))
    return builder.icmp_signed("<", numbers, spread(builder, builder.trunc(count, _INDEX), width))


def _whole_or_part(builder: Any, count: Any, lanes: Lanes) -> Any:
    """Only a row's end takes a mask, which on many processors costs a branch for every lane."""
    return builder.if_else(builder.icmp_signed(">=", count, _WORD(lanes.width)))


def _masked(action: str, lanes: Lanes) -> str:
    letter = "f" if isinstance(lanes.dtype, types.Float) else "i"
    return f"llvm.masked.{action}.v{lanes.width}{letter}{lanes.dtype.bitwidth}.p0"


@intrinsic
def load_part(_: Any, array: Any, index: Any, count: Any, rest: Any) -> Any:
    """At most `count` elements, for the end of a row. The other lanes come from `rest`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, array, values, rest)
        result = cgutils.alloca_once(builder, values[3].type)
        with _whole_or_part(builder, values[2], rest) as (whole, part):
            with whole:
                builder.store(builder.load(address, align=1), result)
            with part:
                arguments = [address, _INDEX(1), _first(builder, values[2], rest.width), values[3]]
                loaded = call_llvm(builder, _masked("load", rest), values[3].type, arguments)
                builder.store(loaded, result)
        return builder.load(result)

    return rest(array, types.int64, types.int64, rest), generate


def _store_part(context: Any, builder: Any, array: Any, lanes: Lanes, values: Any) -> Any:
    address = _address(context, builder, array, values, lanes)
    with _whole_or_part(builder, values[2], lanes) as (whole, part):
        with whole:
            builder.store(values[3], address, align=1)
        with part:
            arguments = [values[3], address, _INDEX(1), _first(builder, values[2], lanes.width)]
            call_llvm(builder, _masked("store", lanes), ir.VoidType(), arguments)
    return context.get_dummy_value()


@intrinsic
def store_part(_: Any, array: Any, index: Any, count: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _store_part(context, builder, array, lanes, values)

    return types.none(array, types.int64, types.int64, lanes), generate


@intrinsic
def fill(_: Any, value: Any, width: Any) -> Any:
    lanes = Lanes(value, width.literal_value)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return spread(builder, values[0], lanes.width)

    return lanes(value, width), generate


@intrinsic
def counting(_: Any, first: Any, width: Any) -> Any:
    """`first`, and the whole numbers after it."""
    lanes = Lanes(first, width.literal_value)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        numbers = ir.Constant(context.get_value_type(lanes), list(range(lanes.width)))
        return builder.add(spread(builder, values[0], lanes.width), numbers)

    return lanes(first, width), generate


@formula
def add(a: Value, b: Value) -> Value:
    return a + b


@formula
def multiply(a: Value, b: Value) -> Value:
    return a * b


@formula
def larger(a: Value, b: Value) -> Value:
    return where(a > b, a, b)


def _fold(builder: Any, vector: Any, combine: Any) -> Any:
    width = vector.type.count
    while width > 1:
        width //= 2
        halves = (_shuffle(builder, vector, list(range(x, x + width))) for x in (0, width))
        vector = combine(*halves)
    return builder.extract_element(vector, _INDEX(0))


@formula
def total(lanes: Value) -> Value:
    return Value(lanes.builder, _fold(lanes.builder, lanes.llvm, lanes.builder.fadd))


@formula
def largest(lanes: Value) -> Value:
    def combine(*halves: Any) -> Any:
        return larger(*(Value(lanes.builder, x) for x in halves)).llvm

    return Value(lanes.builder, _fold(lanes.builder, lanes.llvm, combine))


@intrinsic
def products(_: Any, lanes: Any) -> Any:
    """The product of each WIDTH lanes in turn, in float64 for its range."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector, run = builder.fpext(values[0], ir.VectorType(ir.DoubleType(), lanes.width)), WIDTH
        while run > 1:
            run //= 2
            low = [i for i in range(vector.type.count) if i // run % 2 == 0]
            high = [i + run for i in low]
            vector = builder.fmul(_shuffle(builder, vector, low), _shuffle(builder, vector, high))
        return vector

    return Lanes(types.float64, lanes.width // WIDTH)(lanes), generate


@formula
def running_total(lanes: Value) -> Value:
    """Each run adds the total of the run before it. Few of these shuffles cross a register."""
    builder, vector, run = lanes.builder, lanes.llvm, 1
    while run < lanes.width:
        order = [i // run * run - 1 if i & run else lanes.width for i in range(lanes.width)]
        vector = builder.fadd(vector, _shuffle(builder, vector, order))
        run *= 2
    return Value(builder, vector)


def _orders(module: Any) -> Any:
    """For each byte, the positions of its set bits, packed a byte each into one word."""
    if (table := module.globals.get("ppl_topics_orders")) is None:
        places = ([i for i in range(_RUN) if bits >> i & 1] for bits in range(1 << _RUN))
        words = [int.from_bytes(bytes(own), sys.byteorder) for own in places]
        orders = ir.Constant(ir.ArrayType(_WORD, len(words)), words)
        table = cgutils.global_constant(module, "ppl_topics_orders", orders)
    return table


@intrinsic
def store_kept(_: Any, array: Any, index: Any, lanes: Any, kept: Any) -> Any:
    """The lanes that are `kept`, side by side. Other lanes fill up to a whole vector after them.

    LLVM's own compress is slow without AVX-512, and there it aborts on floats.
    """
    run = Lanes(lanes.dtype, _RUN)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        place, byte = values[1], ir.IntType(_RUN)
        for first in range(0, lanes.width, _RUN):
            part, truths = (_shuffle(builder, x, [*range(first, first + _RUN)]) for x in values[2:])
            bits = builder.zext(builder.bitcast(truths, byte), _WORD)
            word = builder.load(builder.gep(_orders(builder.module), [_WORD(0), bits]))
            order = builder.bitcast(word, ir.VectorType(byte, _RUN))
            order, moved = builder.zext(order, ir.VectorType(_INDEX, _RUN)), part
            for lane in map(_INDEX, range(_RUN)):  # the compiler makes one instruction of this
                source = builder.extract_element(part, builder.extract_element(order, lane))
                moved = builder.insert_element(moved, source, lane)
            builder.store(moved, _address(context, builder, array, (values[0], place), run), 1)
            place = builder.add(place, builder.ctpop(bits))
        return context.get_dummy_value()

    return types.none(array, types.int64, lanes, kept), generate


@formula
def above(a: Value, b: Value) -> Value:
    return a > b


@intrinsic
def mask(_: Any, truths: Any) -> Any:
    """A bit for each lane that is true, with the first lane lowest."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(truths.width)), _WORD)

    return types.int64(truths), generate


@intrinsic
def store_truths(_: Any, array: Any, index: Any, count: Any, truths: Any) -> Any:
    """At most `count` of them, as bytes."""
    lanes = Lanes(types.uint8, truths.width)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        as_bytes = builder.zext(values[3], context.get_value_type(lanes))
        return _store_part(context, builder, array, lanes, [*values[:3], as_bytes])

    return types.none(array, types.int64, types.int64, truths), generate
