"""Float32 functions without branches or library calls, so that they work on vectors."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ppl_topics.ops.tuned.formulas import (
    Value,
    bits_of,
    floor,
    formula,
    from_bits,
    multiply_add,
    sqrt,
    to_float,
    to_whole,
    where,
)

f32 = np.float32
ZERO, ONE = f32(0), f32(1)

_LOG_TWO = math.log(2)
_LOG_TWO_HIGH = 355 / 512  # few bits, so that its product with an exponent is exact
_ROOT_HALF_BITS = int(f32(math.sqrt(0.5)).view(np.int32))

# Taylor series, highest power first, cut where the next term is below float32's resolution.
_EXP = [1 / math.factorial(n) for n in range(7, -1, -1)]
_ATANH = [2 / n for n in range(9, 0, -2)]
_SINE = [(-1) ** (n // 2) / math.factorial(n) for n in range(11, 0, -2)]


def polynomial(coefficients: Sequence[float], x: Value) -> Value:
    value: Any = coefficients[0]
    for coefficient in coefficients[1:]:
        value = multiply_add(value, x, coefficient)
    return value


@formula
def exp(x: Value) -> Value:
    """Zero below -87, and capped near float32's largest value."""
    capped = where(x > 88, 88, x)
    capped = where(capped > -87, capped, -87)
    exponent = floor(multiply_add(capped, 1 / _LOG_TWO, 0.5))
    rest = multiply_add(-exponent, _LOG_TWO_HIGH, capped)
    rest = multiply_add(-exponent, _LOG_TWO - _LOG_TWO_HIGH, rest)
    return where(x > -87, polynomial(_EXP, rest) * from_bits(to_whole(exponent) + 127 << 23), 0)


@formula
def log(x: Value) -> Value:
    """For positive normal numbers."""
    exponent = (bits_of(x) + ((127 << 23) - _ROOT_HALF_BITS) >> 23) - 127
    mantissa = from_bits(bits_of(x) - (exponent << 23))
    ratio = (mantissa - 1) / (mantissa + 1)
    return multiply_add(to_float(exponent), _LOG_TWO, ratio * polynomial(_ATANH, ratio * ratio))


@formula
def normal(radial: Value, angular: Value) -> Value:
    """A standard normal from two uniforms (Box and Muller)."""
    angle = math.pi * (angular - 0.5)
    return sqrt(-2 * log(radial)) * angle * polynomial(_SINE, angle * angle)
