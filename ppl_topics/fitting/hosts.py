"""All that the loop does otherwise on several hosts, as it is on one. See `distributed`."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import jax

from ppl_topics.corpus import AnyCorpus, Corpus
from ppl_topics.files import PathLike
from ppl_topics.fitting.checkpoint import Checkpoint, CheckpointFile
from ppl_topics.runtime.feeds import Feed, WholeFeed
from ppl_topics.runtime.memory import streamed
from ppl_topics.runtime.run import Plan, Run


class Hosts:
    def largest(self, value: float) -> float:
        """Of every host's value. Whatever depends on a clock goes through this."""
        return value

    def feed(self, plan: Plan, corpus: AnyCorpus[Corpus]) -> Feed:
        if store := streamed(plan, corpus):
            return plan.method.feed(plan.model, store, plan.seed)
        return WholeFeed(jax.device_put(plan.method.prepare(plan.model, corpus.load())))

    def checkpoint(self, path: PathLike, identity: dict[str, Any]) -> Checkpoint:
        return CheckpointFile(path, identity)

    def interruptible(self) -> AbstractContextManager[None]:
        """SIGTERM, by which a cluster or a container stops a job, acts as Ctrl-C in this block."""
        return handling(signal.SIGTERM, signal.default_int_handler)

    def check_agreement(self, run: Run) -> None:
        """Called after each block."""

    def local(self, run: Run) -> Run:
        """A view of the run with its globals on one device."""
        return run

    def gathered(self, run: Run, corpus: AnyCorpus) -> Run:
        """A view of the run as if it had been on one device."""
        return run


@contextmanager
def handling(number: signal.Signals, handler: Callable[..., Any]) -> Iterator[None]:
    """Leaves alone a signal that the user handles or ignores, and any thread but the main one."""
    before = signal.getsignal(number)
    on_main_thread = threading.current_thread() is threading.main_thread()
    if not on_main_thread or before not in (signal.SIG_DFL, signal.default_int_handler):
        yield
        return
    signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, before)
