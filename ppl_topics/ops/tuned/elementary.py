"""Float32 functions without branches or library calls, so that loops over them vectorise."""

import math
from typing import Any

import numpy as np

from ppl_topics.ops.tuned.intrinsics import bits_of, from_bits, inline, multiply_add

f32 = np.float32
ZERO, HALF, ONE, TWO = f32(0), f32(0.5), f32(1), f32(2)

_LOG_TWO = f32(math.log(2))
_LOG_TWO_HIGH = f32(355 / 512)  # few bits, so that its product with an exponent is exact
_LOG_TWO_LOW = f32(math.log(2) - 355 / 512)
_ROOT_HALF_BITS = int(f32(math.sqrt(0.5)).view(np.int32))

# Taylor series, highest power first, cut where the next term is below float32's resolution.
_EXP = tuple(f32(1 / math.factorial(n)) for n in range(7, -1, -1))
_ATANH = tuple(f32(2 / n) for n in range(9, 0, -2))
_SINE = tuple(f32((-1) ** (n // 2) / math.factorial(n)) for n in range(11, 0, -2))


@inline
def polynomial(coefficients: Any, x: Any) -> Any:
    value = coefficients[0]
    for power in range(1, len(coefficients)):
        value = multiply_add(value, x, coefficients[power])
    return value


@inline
def exp(x: Any) -> Any:
    """Zero below -87, and capped near float32's largest value."""
    capped = f32(88) if x > f32(88) else x
    capped = capped if capped > f32(-87) else f32(-87)
    exponent = np.floor(multiply_add(capped, ONE / _LOG_TWO, HALF))
    rest = multiply_add(-exponent, _LOG_TWO_LOW, multiply_add(-exponent, _LOG_TWO_HIGH, capped))
    value = polynomial(_EXP, rest) * from_bits((np.int32(exponent) + 127) << 23)
    return value if x > f32(-87) else ZERO


@inline
def log(x: Any) -> Any:
    """For positive normal numbers."""
    exponent = np.int32(np.int32(bits_of(x) - _ROOT_HALF_BITS) >> 23)
    mantissa = from_bits(bits_of(x) - (exponent << 23))
    ratio = (mantissa - ONE) / (mantissa + ONE)
    return multiply_add(f32(exponent), _LOG_TWO, ratio * polynomial(_ATANH, ratio * ratio))


@inline
def normal(radial: Any, angular: Any) -> Any:
    """A standard normal from two uniforms (Box and Muller)."""
    angle = f32(math.pi) * (angular - HALF)
    return np.sqrt(-TWO * log(radial)) * angle * polynomial(_SINE, angle * angle)
