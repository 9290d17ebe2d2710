"""Gibbs and SGNHT with their steps run on every device at once.

Each device sweeps its own documents, `sharding.total` adds up the statistics, and all devices then
draw the same globals from the same key. So the statistics are all that travels.
"""

import dataclasses
from typing import Any, ClassVar

import jax

from ppl_topics.distributed.placement import (
    BY_DOCUMENT,
    EVERYWHERE,
    Placement,
    collect,
    on_every_device,
    spread,
)
from ppl_topics.distributed.shards import Shard
from ppl_topics.errors import InputError
from ppl_topics.families.factor.methods.gibbs import GibbsMethod, GibbsState
from ppl_topics.families.factor.methods.sgnht import SgnhtMethod
from ppl_topics.runtime.method import Method
from ppl_topics.runtime.minibatches import steps_per_pass


class Sharded(Method):
    """Goes in front of a method's class, whose options and name it keeps."""

    counters: ClassVar[tuple[str, ...]] = ()

    def placement(self, documents: int, devices: int) -> Placement:
        return Placement.even(documents, devices)

    def specs(self, state: Any) -> Any:
        """Which parts of a state are split by document."""
        return EVERYWHERE

    def spread(self, state: Any) -> Any:
        return spread(state, self.specs(state))

    def device_step(self, state: Any, shard: Any) -> Any:
        return super().step(state, shard)  # type: ignore[safe-super]

    def init(self, key: jax.Array, model: Any, shape: tuple[int, int], num_warmup: int) -> Any:
        return self.spread(super().init(key, model, shape, num_warmup))  # type: ignore[safe-super]

    def step(self, state: Any, shard: Any) -> Any:
        specs = self.specs(state)
        return on_every_device(self.device_step, (specs, BY_DOCUMENT), specs)(state, shard)

    def with_topics(self, state: Any, topic_word: Any, tokens: int) -> Any:
        own = super().with_topics(collect(state), topic_word, tokens)
        return self.spread(own)


class ShardedGibbs(Sharded, GibbsMethod):  # type: ignore[misc]  # a shard knows its padding
    def specs(self, state: Any) -> Any:
        return state._make(EVERYWHERE for _ in state)._replace(local=BY_DOCUMENT)

    def device_step(self, state: GibbsState, shard: Shard) -> GibbsState:
        return GibbsMethod.step(self, state, shard.batch, shard.present)

    def init(self, key: jax.Array, model: Any, shape: tuple[int, int], num_warmup: int) -> Any:
        rows = self.placement(shape[0], jax.device_count()).host_rows
        return super().init(key, model, (rows, shape[1]), num_warmup)

    def document_intensity(self, state: GibbsState) -> jax.Array:
        return on_every_device(super().document_intensity, (self.specs(state),), BY_DOCUMENT)(state)


class ShardedSgnht(Sharded, SgnhtMethod):
    def placement(self, documents: int, devices: int) -> Placement:
        """A row of the minibatch always comes from one run of documents: keep each run whole."""
        return Placement.even(documents, devices, steps_per_pass(documents, self.batch_size))


_SHARDED: dict[type, Any] = {GibbsMethod: ShardedGibbs, SgnhtMethod: ShardedSgnht}


def sharded(method: Any, model: Any) -> Sharded:
    if type(method) not in _SHARDED:
        raise InputError(
            f"{model.settings()['name']} by {method.name} runs on one device only: use pt.fit. "
            'Several devices serve method="gibbs" and "sgnht", for LDA and the Poisson models.'
        )
    if model.upstream:
        raise InputError("A prior or a program of your own runs on one device only: use pt.fit.")
    if not model.gates.normalised and method.prior_chains == "cd":
        raise InputError(
            'prior_chains="cd" starts from the whole minibatch, which no device has: use '
            '"persistent".'
        )
    return _SHARDED[type(method)](**dataclasses.asdict(method))
