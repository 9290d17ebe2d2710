"""How much work to spend on a likelihood, and on which draws."""

from collections.abc import Sequence
from dataclasses import dataclass

from ppl_topics.errors import positive_number, whole_number
from ppl_topics.models.hyperparameters import Params


@dataclass(frozen=True)
class Effort:
    """None leaves the choice to the model."""

    draws: int | None = None
    runs: int | None = None
    steps: float = 1.0  # a multiple of the usual number
    annealing: str = "auto"
    at_mean: bool = False  # each chain's mean stands in for its draws

    def __post_init__(self) -> None:
        if self.draws is not None:
            whole_number("draws", self.draws)
        if self.runs is not None:
            whole_number("runs", self.runs, minimum=2)
        positive_number("effort", self.steps)


def spread_draws(chains: Sequence[Params], most: int) -> list[Params]:
    """At most that many draws, evenly spaced through all the chains, and ending with the last."""
    stored = len(next(iter(chains[0].values())))
    total = len(chains) * stored
    count = min(most, total)
    positions = [number * total // count - 1 for number in range(1, count + 1)]
    return [{name: x[i % stored] for name, x in chains[i // stored].items()} for i in positions]
