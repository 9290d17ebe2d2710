"""What is to be run, and everything that a run has produced so far."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ppl_topics.errors import InputError, one_of, warn, whole_number
from ppl_topics.runtime.consensus import CONSENSUS, INDEPENDENT, STARTS, Exploration
from ppl_topics.runtime.method import Filters, Method, TakesTopics, documents_per_step
from ppl_topics.runtime.packing import PackedDraws, with_room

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
    start: str = INDEPENDENT
    late_warmup: int = 0  # steps that a longer run went on to discard
    free: frozenset[str] = frozenset()  # settings left open, for a checkpoint or the run to decide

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
        start: str | None = None,
    ) -> "Plan":
        free = {name for name, x in [("thinning", thinning), ("start", start)] if x is None}
        if num_warmup is None and num_samples is None:
            free.add("length")
        start = one_of("start", method.traits.start if start is None else start, STARTS)
        if start == CONSENSUS and not isinstance(method, TakesTopics):
            raise InputError(
                f'start="consensus" is for LDA and the Poisson models by Gibbs or SGNHT, and this '
                f"is {model.settings()['name']} by {method.name}: leave it out."
            )
        num_chains = method.traits.chains if num_chains is None else num_chains
        num_warmup = method.traits.warmup if num_warmup is None else num_warmup
        num_samples = method.traits.samples if num_samples is None else num_samples
        num_samples = whole_number("num_samples", num_samples)
        if method.traits.point_estimate:
            if thinning not in (None, num_samples):
                message = f"thinning is ignored: {method.name} keeps only its final estimate."
                warn(message)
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
            start,
            free=frozenset(free),
        )

    @property
    def discarded_steps(self) -> int:
        lead_in = self.method.lead_in(self.shape[0]) if isinstance(self.method, Filters) else 0
        return lead_in + self.num_warmup + self.late_warmup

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

    def lengthened(self, num_samples: int, most_draws: int = 0) -> "Plan":
        """Thinned by a multiple of its own thinning, so that the draws do not grow with the run."""
        multiple = -(-(num_samples // self.thinning) // max(most_draws, _DEFAULT_DRAWS))
        return dataclasses.replace(
            self, num_samples=num_samples, thinning=self.thinning * max(multiple, 1)
        )

    def restarted(self, discarded: int, num_samples: int, most_draws: int = 0) -> "Plan":
        """With a warm-up that now lasts for `discarded` steps."""
        late = self.late_warmup + discarded - self.discarded_steps
        fresh = dataclasses.replace(self, late_warmup=late, thinning=1)
        return fresh.lengthened(num_samples, most_draws)

    def settings(self) -> dict[str, Any]:
        """The arguments of `fit` that reproduce the run."""
        lengths = ("num_chains", "num_warmup", "num_samples", "thinning", "seed")
        options = dataclasses.asdict(self.method)  # type: ignore[call-overload]
        return {
            "method": self.method.name,
            **{name: getattr(self, name) for name in lengths},
            "num_warmup": self.num_warmup + self.late_warmup,
            **({"start": self.start} if isinstance(self.method, TakesTopics) else {}),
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
    draws: dict[str, Any]  # arrays of (chain, draw, ...), or PackedDraws
    traces: dict[str, np.ndarray]  # (chain, step)
    curve: list[dict[str, float]] = field(default_factory=list)  # held-out scores along the way
    exploration: Exploration | None = None

    @property
    def num_draws(self) -> int:
        return self.plan.draws_after(self.position.steps)

    def follow(self, plan: Plan) -> None:
        """Go on under other lengths, keeping the draws so far that `plan` would have kept."""
        same_warmup, steps = plan.discarded_steps == self.plan.discarded_steps, self.position.steps
        stride = plan.thinning // self.plan.thinning if same_warmup and self.num_draws else 0
        chosen = slice(stride - 1, None, stride) if stride else slice(0)
        draws = {
            name: with_room(name, x[:, chosen], plan.draws_after(plan.total_steps))
            for name, x in self.kept_draws().items()
        }
        to_come = (0, 0), (0, plan.total_steps - steps)
        traces = {name: np.pad(x, to_come) for name, x in self.kept_traces().items()}
        position = (
            self.position if stride else dataclasses.replace(self.position, intensity_sums=())
        )
        self.plan, self.position, self.draws, self.traces = plan, position, draws, traces

    def kept_draws(self) -> dict[str, Any]:
        kept = {name: values[:, : self.num_draws] for name, values in self.draws.items()}
        for values in kept.values():
            if isinstance(values, PackedDraws):
                values.rescale()
        return kept

    def kept_traces(self) -> dict[str, np.ndarray]:
        return {name: values[:, : self.position.steps] for name, values in self.traces.items()}

    def traces_after_warmup(self) -> dict[str, np.ndarray]:
        return {name: x[:, self.plan.discarded_steps :] for name, x in self.kept_traces().items()}
