"""The tasks that most studies share: fit a spec, and score it on held-out documents."""

import inspect
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np

import ppl_topics as pt
from ppl_topics.api.specs import overridden, read_spec
from ppl_topics.errors import TopicsWarning
from ppl_topics.families.registry import choose_method, from_settings
from ppl_topics.runtime.family import SWEEPS
from reports.harness.data import Split
from reports.harness.study import Study
from reports.harness.work import Task

SPECS = Path(__file__).parents[2] / "models"
CURVE_DOCUMENTS = 1000

type Spec = tuple[dict[str, Any], dict[str, Any]]  # the model's settings, and the fit's arguments

# Few distinct shapes mean few compilations.
_TOY_SIZES = {"layers": [4, 2], "topics": 4, "hidden": 4, "branching": [2, 2]}
# Chains start apart, as in the papers. Half-samples would add to the time, and not to the score.
_FOR_PREDICTION: dict[str, Any] = {"start": "independent", "half_samples": 0}
_COMMON_ARGUMENTS = inspect.signature(pt.fit).parameters


def spec(name: str, **overrides: Any) -> Spec:
    """A file of models/, without .toml."""
    return overridden(*read_spec(SPECS / f"{name}.toml"), overrides)


def fit_task(study: Study, split: Split, configuration: Spec, curve_every: int = 0) -> Task:
    """One chain, unless the spec has more. A curve follows the first held-out documents."""
    model, arguments = _toy(*configuration) if study.toy else configuration
    arguments = {"num_chains": 1, "seed": 0} | arguments
    data = {"name": split.name, "sha256": split.digests["train"]}
    settings = {"model": model, "fit": arguments, "data": data}
    monitor = {}
    if curve_every:
        few = split.first(CURVE_DOCUMENTS)
        settings["curve"] = {"every": curve_every, "sha256": few.digests["scored"]}
        monitor = {"held_out": (few.observed, few.scored), "score_every": curve_every}

    def compute() -> dict[str, Any]:
        processor, wall = time.process_time(), time.perf_counter()
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", TopicsWarning)
            fit = pt.fit(
                from_settings(model),
                split.train,
                **_FOR_PREDICTION | arguments,
                **monitor,
                progress_bar=False,
            )
        seconds = time.process_time() - processor
        busy = seconds / (time.perf_counter() - wall)
        said = [str(x.message) for x in caught if issubclass(x.category, TopicsWarning)]
        if any(message.startswith("Interrupted") for message in said):
            raise KeyboardInterrupt  # a shortened fit must not be kept as the finished one
        fit.save(study.work.path(task, ".nc"), overwrite=True)
        return {"cpu_seconds": seconds, "warnings": said, **_curve(fit, busy)}

    task = Task(settings, compute)
    return task


def load_fit(study: Study, task: Task) -> pt.Fit:
    study.work.record(task)
    return pt.load(study.work.path(task, ".nc"))


def completion_task(
    study: Study, split: Split, configuration: Spec, *, sweeps: int = SWEEPS, curve_every: int = 0
) -> Task:
    """The fit's result, with the `probability` that it gives to each scored entry."""
    fitting, sweeps = fit_task(study, split, configuration, curve_every), 4 if study.toy else sweeps
    data = {"name": split.name, "sha256": [split.digests["observed"], split.digests["scored"]]}

    def compute() -> dict[str, Any]:
        predicted = load_fit(study, fitting).predict_words(split.observed, sweeps=sweeps)
        probability = predicted[split.scored.counts.tocoo().coords]
        return study.work.result(fitting) | {"probability": probability}

    return Task({"fit": fitting.key, "sweeps": sweeps, "data": data}, compute, needs=(fitting,))


def _toy(model: dict[str, Any], arguments: dict[str, Any]) -> Spec:
    """The real settings are checked, and then cut down to the kind of model and the method."""
    options = {name: x for name, x in arguments.items() if name not in _COMMON_ARGUMENTS}
    choose_method(from_settings(model), arguments.get("method"), options)
    sizes = {name: size for name, size in _TOY_SIZES.items() if name in model}
    kind = {name: x for name, x in model.items() if name in ("name", "prior")}
    kept = {name: x for name, x in arguments.items() if name in ("method", "seed")}
    return kind | sizes, kept | {"num_warmup": 6, "num_samples": 1}


def _curve(fit: pt.Fit, busy: float) -> dict[str, Any]:
    """`busy` turns wall time into processor time, which other work on the machine leaves alone."""
    if "held_out" not in fit.idata.children:
        return {}
    curve = fit.idata["held_out"].to_dataset().to_dataframe().reset_index()
    curve["seconds"] *= busy
    return {"curve": {name: np.asarray(column) for name, column in curve.items()}}
