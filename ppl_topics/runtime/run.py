"""What is to be run, and everything that a run has produced so far."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ppl_topics.errors import InputError, one_of, warn, whole_number
from ppl_topics.runtime.consensus import CONSENSUS, INDEPENDENT, STARTS, Exploration
from ppl_topics.runtime.method import Method
from ppl_topics.runtime.packing import SITE, keyword_offsets, with_room

ARGUMENTS = (  # those of `fit` that make a plan, beside the method's own
    *("num_chains", "num_warmup", "num_samples", "thinning", "seed"),
    *("start", "cluster", "half_samples"),
)
FEWEST_SPLITS = 4

_MOST_SPLITS, _STEPS_FOR_A_SPLIT = 8, 250  # of all chains together
_DEFAULT_DRAWS = 100
_MOST_FIRST_THINNING = 10


@dataclass(frozen=True)
class Plan:
    model: Any
    method: Method
    shape: tuple[int, int]  # documents, words
    num_chains: int
    num_warmup: int  # as asked for
    num_samples: int
    thinning: int
    seed: int
    start: str = INDEPENDENT
    cluster: str | None = None
    half_samples: int | None = None
    most_draws: int | None = None  # the thinning doubles whenever a chain would keep more
    late_warmup: int = 0  # steps that the run went on to discard
    left_open: frozenset[str] = frozenset()  # settings for a checkpoint or the run to decide

    @classmethod
    def checked(
        cls,
        model: Any,
        method: Method,
        shape: tuple[int, int],
        *,
        num_chains: int | None = None,
        num_warmup: int | None = None,
        num_samples: int | None = None,
        thinning: int | None = None,
        seed: int = 0,
        start: str | None = None,
        cluster: str | None = None,
        half_samples: int | None = None,
    ) -> "Plan":
        given = {"num_warmup": num_warmup, "num_samples": num_samples, "thinning": thinning}
        left_open = {name for name, x in (given | {"start": start}).items() if x is None}
        if not isinstance(cluster, str | None):
            raise InputError("cluster must be the name of a metadata column.")
        if half_samples is not None and (
            half_samples := whole_number("half_samples", half_samples, 0)
        ):
            whole_number("half_samples, unless it is 0,", half_samples, minimum=2)
            if not method.extendable:
                raise InputError(f"{method.name} cannot make half_samples: use Gibbs.")
        start = one_of("start", method.starts[0] if start is None else start, STARTS)
        if start not in method.starts:
            raise InputError(
                f'start="consensus" is for LDA and the Poisson models by Gibbs or SGNHT, and this '
                f"is {model.settings()['name']} by {method.name}: leave it out."
            )
        num_chains = method.lengths.chains if num_chains is None else num_chains
        num_warmup = method.lengths.warmup if num_warmup is None else num_warmup
        num_samples = method.lengths.samples if num_samples is None else num_samples
        num_samples, most_draws = whole_number("num_samples", num_samples), None
        if method.estimate != "draws":
            if thinning not in (None, num_samples):
                warn(f"thinning is ignored: {method.name} keeps only its final estimate.")
            thinning = num_samples
        if thinning is None:
            thinning, most_draws = _first_thinning(num_samples, _DEFAULT_DRAWS), _DEFAULT_DRAWS
        if whole_number("thinning", thinning) > num_samples:
            raise InputError(
                f"thinning={thinning} would keep none of the num_samples={num_samples} "
                f"{method.unit}: lower it, or raise num_samples."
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
            cluster,
            half_samples,
            most_draws,
            left_open=frozenset(left_open),
        )

    @property
    def point_estimate(self) -> bool:
        return self.method.estimate != "draws"

    @property
    def filtering_steps(self) -> int:
        return self.method.filtering_steps(self.shape[0])

    @property
    def counts_topics(self) -> bool:
        return self.method.counts_topics(self.model, self.shape[1])

    @property
    def discarded_steps(self) -> int:
        return self.filtering_steps + self.num_warmup + self.late_warmup

    @property
    def total_steps(self) -> int:
        return self.discarded_steps + self.num_samples

    @property
    def room(self) -> int:
        """The draws that a chain keeps at this thinning."""
        draws = self.draws_after(self.total_steps)
        return min(draws, self.most_draws or draws)

    @property
    def must_thin(self) -> bool:
        """Whether the room will fill before the end."""
        return self.room < self.draws_after(self.total_steps)

    @property
    def splits(self) -> int:
        """How often the documents are halved: by default in step with the chains' own work."""
        if self.half_samples is not None:
            return self.half_samples
        splits = max(self.num_chains, 2) * self.total_steps // _STEPS_FOR_A_SPLIT
        return (
            min(splits, _MOST_SPLITS) if self.method.extendable and splits >= FEWEST_SPLITS else 0
        )

    def draws_after(self, steps: int) -> int:
        if self.point_estimate:
            return int(steps > self.discarded_steps)
        return max(steps - self.discarded_steps, 0) // self.thinning

    def step_of_draw(self, draw: int) -> int:
        """How many steps have been taken when draw number `draw` (from 0) is kept."""
        return self.discarded_steps + (draw + 1) * self.thinning

    def lengthened(self, num_samples: int) -> "Plan":
        """The draws do not grow with the run, unless they are fewer than the default."""
        most_draws = max(self.room, self.most_draws or _DEFAULT_DRAWS)
        return dataclasses.replace(self, num_samples=num_samples, most_draws=most_draws)

    def restarted(self, discarded: int, num_samples: int) -> "Plan":
        """With a warm-up that now lasts for `discarded` steps."""
        late, plan = discarded - self.discarded_steps, self.lengthened(num_samples)
        thinning = _first_thinning(num_samples, plan.most_draws or _DEFAULT_DRAWS)
        return dataclasses.replace(plan, late_warmup=self.late_warmup + late, thinning=thinning)

    def settings(self) -> dict[str, Any]:
        """As arguments of `fit`."""
        lengths = ("num_chains", "num_warmup", "num_samples", "thinning", "seed")
        halving = {"cluster": self.cluster, "half_samples": self.half_samples}
        options = dataclasses.asdict(self.method)  # type: ignore[call-overload]
        return {
            "method": self.method.name,
            **{name: getattr(self, name) for name in lengths},
            "num_warmup": self.num_warmup + self.late_warmup,
            **({"start": self.start} if CONSENSUS in self.method.starts else {}),
            **{name: x for name, x in halving.items() if x is not None},
            **options,
        }


def _first_thinning(num_samples: int, most_draws: int) -> int:
    """Small, since a run may be cut short, and such that doubling it ends near `most_draws`."""
    thinning = -(-num_samples // most_draws)
    while thinning > _MOST_FIRST_THINNING:
        thinning = -(-thinning // 2)
    return thinning


@dataclass(frozen=True)
class Position:
    """Where the chains stand. It is replaced whole, so Ctrl-C never leaves it half updated."""

    steps: int
    seconds: float  # spent sampling, compiling included
    states: tuple[Any, ...]
    intensity_sums: tuple[np.ndarray, ...] = ()  # over kept draws, if the method has them


class Split(NamedTuple):
    """The chains of two complementary half-samples."""

    step: int  # at which they left the main chains
    chain: int  # in whose order their topics are
    means: dict[str, np.ndarray]  # (2, ...) for each variable of a draw


@dataclass
class Run:
    """The arrays have room for more, and are valid as far as `position` says."""

    plan: Plan
    position: Position
    draws: dict[str, Any]  # arrays of (chain, draw, ...), or PackedDraws
    traces: dict[str, np.ndarray]  # (chain, step)
    curve: list[dict[str, float]] = field(default_factory=list)  # held-out scores along the way
    exploration: Exploration | None = None
    splits: tuple[Split, ...] = ()
    history: list[dict[str, Any]] = field(default_factory=list)  # how it departed from its plan
    stopped_by: str = ""  # "interrupt", "max_seconds" or a verdict

    @property
    def num_draws(self) -> int:
        return self.plan.draws_after(self.position.steps)

    def note(self, event: str) -> None:
        self.history.append({"event": event, "step": self.position.steps})

    def follow(self, plan: Plan) -> None:
        """Go on under other lengths, keeping the draws so far that `plan` would have kept."""
        same_warmup, steps = plan.discarded_steps == self.plan.discarded_steps, self.position.steps
        stride = plan.thinning // self.plan.thinning if same_warmup and self.num_draws else 0
        chosen = slice(stride - 1, None, stride) if stride else slice(0)
        offsets = keyword_offsets(plan.model, plan.shape[1]) if plan.counts_topics else None
        draws = {
            name: with_room(values[:, chosen], plan.room, offsets if name == SITE else None)
            for name, values in self.kept_draws().items()
        }
        to_come = (0, 0), (0, min(plan.total_steps, plan.step_of_draw(plan.room)) - steps)
        traces = {name: np.pad(x, to_come) for name, x in self.kept_traces().items()}
        position = (
            self.position if stride else dataclasses.replace(self.position, intensity_sums=())
        )
        vars(self).update(plan=plan, position=position, draws=draws, traces=traces)

    def with_states(self, change: Callable[[Any], Any]) -> "Run":
        """A view of the run that shares all but its states."""
        states = tuple(map(change, self.position.states))
        return dataclasses.replace(self, position=dataclasses.replace(self.position, states=states))

    def kept_draws(self) -> dict[str, Any]:
        return {name: values[:, : self.num_draws] for name, values in self.draws.items()}

    def kept_traces(self) -> dict[str, np.ndarray]:
        return {name: values[:, : self.position.steps] for name, values in self.traces.items()}

    def traces_after_warmup(self) -> dict[str, np.ndarray]:
        return {name: x[:, self.plan.discarded_steps :] for name, x in self.kept_traces().items()}
