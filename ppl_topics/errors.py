"""The error for a user's mistake, the warning for a doubtful result, and checks that raise it."""

import difflib
import functools
import math
import numbers
import os
import warnings
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

_PACKAGE = f"{Path(__file__).parent}{os.sep}"


class InputError(ValueError):
    """The data, file or setting cannot be used. The message names the cause and the fix."""


class DivergenceError(RuntimeError):
    """A chain left the range of finite numbers. The message names the site and the step."""


class OutOfMemoryError(MemoryError):
    """The message names the call that ran out of memory, and the fix."""


class TopicsWarning(UserWarning):
    """The call succeeded, but there is something to know before using its result."""


def warn(message: str) -> None:
    """A `TopicsWarning`, shown at the user's line however deep in the package it arises."""
    warnings.warn(message, TopicsWarning, skip_file_prefixes=(_PACKAGE,))


def explains_memory[F: Callable[..., Any]](fix: str) -> Callable[[F], F]:
    """Running out of memory in the function, in NumPy or in JAX, names it and says what to do."""

    def decorate(function: Any) -> Any:
        @functools.wraps(function)
        def explained(*arguments: Any, **options: Any) -> Any:
            try:
                return function(*arguments, **options)
            except OutOfMemoryError:
                raise
            except (MemoryError, RuntimeError) as error:
                if not (isinstance(error, MemoryError) or "RESOURCE_EXHAUSTED" in str(error)):
                    raise
                message = f"Out of memory in {function.__name__}: {fix}."
                raise OutOfMemoryError(message) from error

        return explained

    return decorate


def whole_number(name: str, value: object, minimum: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < minimum:
        raise InputError(f"{name} must be a whole number of at least {minimum}, not {value!r}.")
    return int(value)


def positive_number(name: str, value: object) -> float:
    if (
        isinstance(value, bool)
        or not isinstance(value, numbers.Real)
        or not 0 < float(value) < math.inf
    ):
        raise InputError(f"{name} must be a positive number, not {value!r}.")
    return float(value)


def one_of(name: str, value: object, choices: Collection[str]) -> str:
    if isinstance(value, str) and value in choices:
        return value
    nearest = difflib.get_close_matches(str(value).lower(), choices, n=1)
    hint = f" (did you mean {nearest[0]!r}?)" if nearest else ""
    raise InputError(f"Unknown {name} {value!r}{hint}: choose from {', '.join(choices)}.")
