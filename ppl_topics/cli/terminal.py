"""Results to standard output, and everything else to standard error.

All of it is plain `print`, so nothing in a user's text can be taken for markup.
"""

import io
import json
import re
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from ppl_topics.cli import compile_cache
from ppl_topics.errors import TopicsWarning

# Control characters, line separators, and overrides of the writing direction.
_UNPRINTABLE = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """One line that cannot steer a terminal: control characters become escapes such as \\x1b."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def show(*lines: str) -> None:
    print(*map(printable, lines), sep="\n", flush=True)


def show_json(value: Any) -> None:
    print(json.dumps(value, allow_nan=False), flush=True)


def show_json_list(parts: Iterable[list[Any]]) -> None:
    """One list, of which only a part is held at a time."""
    opening = "["
    for part in filter(None, parts):
        print(opening + json.dumps(part, allow_nan=False)[1:-1], end="")
        opening = ", "
    print("[]" if opening == "[" else "]", flush=True)


def tell(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)


def _show_warning(message: str) -> None:
    if not compile_cache.remove_damaged(message):
        tell(f"Warning: {message}")


@contextmanager
def plain_output() -> Iterator[None]:
    """Warnings become one line each, and a word that the terminal cannot encode is escaped."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings(action="default", category=TopicsWarning):
        warnings.showwarning = lambda message, *_, **__: _show_warning(str(message))
        yield
