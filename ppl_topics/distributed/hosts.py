"""How the hosts agree with each other, and stop together.

Every host must make the same calls in the same order, or the others wait for it for ever.
"""

import atexit
import json
import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np
from jax.experimental.multihost_utils import process_allgather

from ppl_topics.errors import DivergenceError, InputError

_MESSAGE_BYTES = 4096  # one size, so one compiled program
_LONGEST_COMPLAINT = 300  # characters, which JSON may spell with 12 bytes each
_PARTING_SECONDS = 2


class HostError(RuntimeError):
    """The hosts cannot go on together."""


def exchange(value: Any) -> list[Any]:
    """Every host's value, in order. It must be small, and fit for JSON."""
    message = np.frombuffer(json.dumps(value).encode().ljust(_MESSAGE_BYTES), np.uint8)
    return [json.loads(row.tobytes()) for row in process_allgather(message)]


@contextmanager
def together() -> Iterator[None]:
    """A mistake that one host finds in this block is raised on all. It may not use `exchange`."""
    try:
        yield
    except InputError as error:
        exchange(str(error)[:_LONGEST_COMPLAINT])
        raise
    for host, complaint in enumerate(exchange(None)):
        if complaint is not None:
            raise InputError(f"On host {host}: {complaint}")


def require_same(settings: dict[str, Any]) -> None:
    for name in sorted({name for names in exchange(list(settings)) for name in names}):
        first, *others = exchange(str(settings.get(name))[:_LONGEST_COMPLAINT])
        for host, value in enumerate(others, start=1):
            if value != first:
                raise InputError(
                    f"The hosts differ in {name}: {first} on host 0, and {value} on host {host}. "
                    "Start them all in the same way."
                )


@contextmanager
def watching_for_loss() -> Iterator[None]:
    """Turns a broken connection into a HostError."""
    try:
        yield
    except (InputError, DivergenceError, HostError):  # these are raised on every host
        raise
    except Exception as error:
        if jax.process_count() == 1:
            raise
        atexit.register(_leave)
        if not re.search("Gloo|NCCL", str(error)):
            raise
        raise HostError(
            f"Host {jax.process_index()} lost contact with another host, and has stopped. Start "
            "them all again in the same way: a run with a checkpoint goes on from there."
        ) from error


def _leave() -> None:
    """Exit before JAX's own farewell, which waits five minutes for the others and then crashes."""
    sys.stdout.flush()
    sys.stderr.flush()
    if jax.process_index() == 0:
        time.sleep(_PARTING_SECONDS)  # its exit aborts the others, who should speak first
    os._exit(1)
