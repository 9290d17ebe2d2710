"""What is to be run, and everything that a run has produced so far."""

import dataclasses
import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ppl_topics.errors import InputError, TopicsWarning, whole_number
from ppl_topics.runtime.method import Filters, Method, documents_per_step

_DEFAULT_DRAWS = 100


@dataclass(frozen=True)
class Plan:
    model: Any
    method: Method
    shape: tuple[int, int]  # documents, words
    num_chains: int
    num_warmup: int
    num_samples: int
    thinning: int
    seed: int

    @classmethod
    def checked(
        cls,
        model: Any,
        method: Method,
        shape: tuple[int, int],
        *,
        num_chains: int | None,
        num_warmup: int | None,
        num_samples: int | None,
        thinning: int | None,
        seed: int,
    ) -> "Plan":
        num_chains = method.traits.chains if num_chains is None else num_chains
        num_warmup = method.traits.warmup if num_warmup is None else num_warmup
        num_samples = method.traits.samples if num_samples is None else num_samples
        num_samples = whole_number("num_samples", num_samples)
        if method.traits.point_estimate:
            if thinning not in (None, num_samples):
                message = f"thinning is ignored: {method.name} keeps only its final estimate."
                warnings.warn(message, TopicsWarning, stacklevel=4)
            thinning = num_samples
        if thinning is None:
            thinning = -(-num_samples // _DEFAULT_DRAWS)
        if whole_number("thinning", thinning) > num_samples:
            raise InputError(
                f"thinning={thinning} would keep none of the num_samples={num_samples} "
                f"{method.traits.unit}: lower it, or raise num_samples."
            )
        if whole_number("seed", seed, minimum=0) >= 2**32:
            raise InputError(f"seed must be below 2**32, not {seed}.")
        return cls(
            model,
            method,
            shape,
            whole_number("num_chains", num_chains),
            whole_number("num_warmup", num_warmup, minimum=0),
            num_samples,
            int(thinning),
            int(seed),
        )

    @property
    def discarded_steps(self) -> int:
        lead_in = self.method.lead_in(self.shape[0]) if isinstance(self.method, Filters) else 0
        return lead_in + self.num_warmup

    @property
    def total_steps(self) -> int:
        return self.discarded_steps + self.num_samples

    def documents_seen(self, steps: int) -> int:
        if isinstance(self.method, Filters):
            return self.method.documents_seen(steps, self.shape[0])
        return steps * documents_per_step(self.method, self.shape[0])

    def draws_after(self, steps: int) -> int:
        if self.method.traits.point_estimate:
            return int(steps > self.discarded_steps)
        return max(steps - self.discarded_steps, 0) // self.thinning

    def step_of_draw(self, draw: int) -> int:
        """How many steps have been taken when draw number `draw` (from 0) is kept."""
        return self.discarded_steps + (draw + 1) * self.thinning

    def settings(self) -> dict[str, Any]:
        """The arguments of `fit` that reproduce the run."""
        lengths = ("num_chains", "num_warmup", "num_samples", "thinning", "seed")
        options = dataclasses.asdict(self.method)  # type: ignore[call-overload]
        return {
            "method": self.method.name,
            **{name: getattr(self, name) for name in lengths},
            **options,
        }


@dataclass(frozen=True)
class Position:
    """Where the chains stand. It is replaced whole, so Ctrl-C never leaves it half updated."""

    steps: int
    seconds: float  # spent sampling, compiling included
    states: tuple[Any, ...]
    intensity_sums: tuple[np.ndarray, ...] = ()  # over kept draws, if the method has them


@dataclass
class Run:
    """The arrays are allocated whole, and are valid as far as `position` says."""

    plan: Plan
    position: Position
    draws: dict[str, np.ndarray]  # (chain, draw, ...)
    traces: dict[str, np.ndarray]  # (chain, step)
    curve: list[dict[str, float]] = field(default_factory=list)  # held-out scores along the way

    @property
    def num_draws(self) -> int:
        return self.plan.draws_after(self.position.steps)

    def kept_draws(self) -> dict[str, np.ndarray]:
        return {name: values[:, : self.num_draws] for name, values in self.draws.items()}

    def kept_traces(self) -> dict[str, np.ndarray]:
        return {name: values[:, : self.position.steps] for name, values in self.traces.items()}
