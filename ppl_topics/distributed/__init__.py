"""Gibbs and SGNHT over several devices and hosts. See `docs/fitting.md`."""

from ppl_topics.distributed.connecting import connect
from ppl_topics.distributed.fitting import fit
from ppl_topics.distributed.hosts import HostError

__all__ = ["HostError", "connect", "fit"]
