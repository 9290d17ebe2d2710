"""The loop's `Hosts`, for documents that are spread over every device of every host."""

import dataclasses
import signal
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np

from ppl_topics.corpus import AnyCorpus, Corpus
from ppl_topics.distributed.checkpoints import CheckpointFolder
from ppl_topics.distributed.hosts import HostError, exchange, together
from ppl_topics.distributed.methods import sharded
from ppl_topics.distributed.placement import first_copy, gather_rows
from ppl_topics.distributed.shards import make_shard, read_batches
from ppl_topics.files import PathLike
from ppl_topics.fitting.hosts import Hosts, handling
from ppl_topics.results.tree import carried_rows
from ppl_topics.runtime.feeds import Feed, WholeFeed
from ppl_topics.runtime.run import Plan, Run


class Team(Hosts):
    def __init__(self, plan: Plan) -> None:
        self._method, spread_method = plan.method, sharded(plan.method, plan.model)
        self.plan = dataclasses.replace(plan, method=spread_method)
        self.placement = spread_method.placement(plan.shape[0], jax.device_count())
        self._interrupted = False

    def largest(self, value: float) -> float:
        return max(exchange(value))

    def feed(self, plan: Plan, corpus: AnyCorpus[Corpus]) -> Feed:
        with together():
            batches = read_batches(corpus, self.placement, plan.model.covariates)
        return WholeFeed(make_shard(batches, len(corpus)))

    def checkpoint(self, path: PathLike, identity: dict[str, Any]) -> CheckpointFolder:
        return CheckpointFolder(path, identity)

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """A signal is only noted, so that the hosts can stop at one step. A second one kills."""

        def note(number: int, _: object) -> None:
            self._interrupted = True
            signal.signal(number, signal.SIG_DFL)

        with handling(signal.SIGINT, note), handling(signal.SIGTERM, note):
            yield

    def check_agreement(self, run: Run) -> None:
        report = self._interrupted, _fingerprint(self.local(run))
        interruptions, fingerprints = zip(*exchange(report), strict=True)
        if len(set(fingerprints)) > 1:
            raise HostError(
                f"By step {run.position.steps:,} the hosts have drawn different globals, so they "
                "do not round alike: use one kind of processor, and the same library versions."
            )
        if any(interruptions):
            raise KeyboardInterrupt

    def local(self, run: Run) -> Run:
        plan = dataclasses.replace(run.plan, method=self._method)
        return dataclasses.replace(run.with_states(first_copy), plan=plan)

    def gathered(self, run: Run, corpus: AnyCorpus) -> Run:
        """With the proportions of the documents that the fit will carry."""
        own, rows, run = self.placement.own, carried_rows(corpus, run.plan.seed), self.local(run)
        held = rows[(own.start <= rows) & (rows < own.stop)] - own.start
        sums = tuple(gather_rows(chain[held]) for chain in run.position.intensity_sums)
        run.position = dataclasses.replace(run.position, intensity_sums=sums)
        return run


def _fingerprint(run: Run) -> int:
    checksum = 0
    for site in jax.tree.leaves([state.z for state in run.position.states]):
        checksum = zlib.crc32(np.asarray(site).tobytes(), checksum)
    return checksum
