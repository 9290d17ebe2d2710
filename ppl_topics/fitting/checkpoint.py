"""A run in progress as one `.npz` file, without pickles."""

import dataclasses
import json
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from ppl_topics.corpus import AnyCorpus, Corpus
from ppl_topics.errors import InputError
from ppl_topics.files import PathLike, atomic_write, check_writable
from ppl_topics.results.record import Record, array
from ppl_topics.runtime.consensus import INDEPENDENT, Exploration
from ppl_topics.runtime.packing import SITE, PackedDraws
from ppl_topics.runtime.run import Plan, Position, Run, Split
from ppl_topics.runtime.states import from_arrays, to_arrays

FORMAT = "ppl-topics checkpoint"
FORMAT_VERSION = 3

_PACKED = ("packed.", "counted.")  # the prefixes of truncated draws, and of counted ones
# What a file without these keys means.
_UNRECORDED = {"start": INDEPENDENT, "earlier fit": None, "cluster": None}


class Checkpoint(Protocol):
    path: Path

    def restore(self, run: Run) -> bool:
        """Move a run that has just begun to where the checkpoint left off, if there is one."""

    def save(self, run: Run) -> None: ...


class CheckpointFile:
    def __init__(self, path: PathLike, identity: dict[str, Any]) -> None:
        self.path, self._identity = check_writable(path, overwrite=True), identity

    def restore(self, run: Run) -> bool:
        if found := self.path.exists():
            restore_checkpoint(run, self._identity, self.path)
        return found

    def save(self, run: Run) -> None:
        write_checkpoint(run, self._identity, self.path)


def run_identity(
    plan: Plan, corpus: AnyCorpus[Corpus], earlier: Record | None = None
) -> dict[str, Any]:
    """All that decides the chains. `num_samples` only says when to stop, so it may be raised."""
    found = {"corpus": corpus.fingerprint(plan.model.context)[:16], "model": plan.model.settings()}
    # A point estimate's thinning repeats num_samples, which sets its step sizes.
    free = {
        "num_samples",
        "half_samples",
        *([] if plan.method.estimate == "point" else ["thinning"]),
    }
    found |= {name: x for name, x in plan.settings().items() if name not in free}
    if earlier:
        last = array(earlier, "posterior/prevalence")[0, -1].max()
        found["earlier fit"] = f"{earlier.idata.attrs['steps_taken']} steps ending at {last:.8f}"
    return json.loads(json.dumps(found))


def with_earlier_defaults(plan: Plan, path: PathLike) -> Plan:
    """A call that began a checkpoint before version 3 resumes it, though its defaults changed."""
    path = Path(path).expanduser()
    with suppress(Exception):  # no file yet, or one that `restore_checkpoint` will refuse
        with np.load(min(path.glob("*.npz")) if path.is_dir() else path) as arrays:
            header = json.loads(arrays["header"].item())
        if header["format_version"] < 3:
            saved = header["identity"] | header
            lengths = plan.left_open & {"num_warmup", "num_samples"} & saved.keys()
            plan = dataclasses.replace(plan, **{name: saved[name] for name in lengths})
            scale = saved["model"].get("scale")
            if plan.model.settings().get("scale") == "learned" and scale == [3, 3]:
                model = dataclasses.replace(plan.model, scale=(3.0, 3.0))
                plan = dataclasses.replace(plan, model=model)
    return plan


def write_checkpoint(run: Run, identity: dict[str, Any], path: Path) -> None:
    plan, position, draws = run.plan, run.position, run.kept_draws()
    draws = draws if run.num_draws else {name: np.asarray(x) for name, x in draws.items()}
    packed: tuple[dict[str, Any], ...]
    packed = draws.pop(SITE).parts() if isinstance(draws.get(SITE), PackedDraws) else ({}, {})
    arrays: dict[str, Any] = {f"draws.{name}": values for name, values in draws.items()}
    for kind, parts in zip(_PACKED, packed, strict=True):
        arrays |= {kind + name: values for name, values in parts.items()}
    arrays |= {f"traces.{name}": values for name, values in run.kept_traces().items()}
    arrays |= {f"intensity.{chain}": sums for chain, sums in enumerate(position.intensity_sums)}
    if run.exploration:
        arrays |= {"explored.words": run.exploration.words, "explored.runs": run.exploration.runs}
    for chain, state in enumerate(position.states):
        arrays |= {f"state.{chain}.{name}": values for name, values in to_arrays(state).items()}
    for number, split in enumerate(run.splits):
        arrays |= {f"split.{number}.{name}": values for name, values in split.means.items()}
    header = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "identity": identity | {"start": plan.start, "thinning": plan.thinning},
        "arrays": list(arrays),
        "steps": position.steps,
        "seconds": position.seconds,
        "curve": run.curve,
        "history": run.history,
        "splits": [(split.step, split.chain) for split in run.splits],
        "late_warmup": plan.late_warmup,
        "num_samples": plan.num_samples,
        "most_draws": plan.most_draws,
    }
    with atomic_write(path, overwrite=True) as scratch, scratch.open("wb") as file:
        np.savez(file, allow_pickle=False, header=np.array(json.dumps(header)), **arrays)


def restore_checkpoint(run: Run, identity: dict[str, Any], path: Path) -> None:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            # Each member of the archive has a CRC-32, and the header lists the members.
            if arrays.zip.testzip():
                raise ValueError("a checksum fails")
            header = json.loads(arrays["header"].item())
            if header["format"] != FORMAT or not set(header.get("arrays", ())) <= set(arrays):
                raise ValueError("another program's file, or part of one")
            if header["format_version"] > FORMAT_VERSION:
                raise InputError(f"{path} comes from a later ppl-topics: upgrade to resume it.")
            _check_identity(header["identity"], identity, run.plan, path)
            run.plan, wanted = _plans(header, run.plan, path)
            _read_arrays(run, header, arrays)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # zipfile alone has five kinds for a damaged archive
        raise InputError(
            f"{path} is not a ppl-topics checkpoint, or is damaged: give another name to start "
            "afresh."
        ) from error
    run.follow(wanted)


def _check_identity(saved: dict[str, Any], own: dict[str, Any], plan: Plan, path: Path) -> None:
    saved, own = _UNRECORDED | saved, _UNRECORDED | own
    free = ({"thinning"} - own.keys()) | ({"start"} & plan.left_open)
    for name, value in saved.items():
        if name not in free and own.get(name) != value:
            raise InputError(
                f"{path} is from a run whose {name} was {value}, not {own.get(name)}: repeat "
                "that run's arguments, or give another name to start afresh."
            )


def _plans(header: dict[str, Any], plan: Plan, path: Path) -> tuple[Plan, Plan]:
    """The plan that the file's draws were kept under, and the one to go on with."""
    steps, identity = header["steps"], _UNRECORDED | header["identity"]
    plan = dataclasses.replace(
        plan, start=identity["start"], late_warmup=header.get("late_warmup", 0)
    )
    saved = dataclasses.replace(
        plan,
        num_samples=header.get("num_samples", steps - plan.discarded_steps),
        thinning=plan.thinning if plan.point_estimate else identity["thinning"],
        most_draws=header.get("most_draws"),
    )
    if "end" in plan.left_open and saved.num_samples >= plan.num_samples:
        return saved, saved
    if steps > plan.total_steps:
        raise InputError(
            f"{path} is further on than this run: raise num_samples by {steps - plan.total_steps} "
            "or more."
        )
    if plan.thinning % saved.thinning == 0 or not plan.draws_after(steps):
        kept = plan.draws_after(steps)  # more than the plan's room, if the file's thinning was set
        most_draws = plan.most_draws and max(plan.most_draws, kept)
        return saved, dataclasses.replace(plan, most_draws=most_draws)
    if not plan.left_open & {"thinning", "end"}:
        raise InputError(
            f"{path} is from a run whose thinning was {saved.thinning}, not {plan.thinning}: leave "
            f"thinning out, or make it a multiple of {saved.thinning}."
        )
    return saved, saved.lengthened(plan.num_samples)


def _read_arrays(run: Run, header: dict[str, Any], arrays: Any) -> None:
    chains, steps = range(run.plan.num_chains), header["steps"]
    states = [from_arrays(run.position.states[c], arrays, f"state.{c}.") for c in chains]
    sums = [arrays[f"intensity.{c}"] for c in chains if f"intensity.{c}" in arrays]
    run.position = Position(steps, header["seconds"], tuple(states), tuple(sums))
    run.curve, run.history = header["curve"], header.get("history", [])
    if "history" not in header and run.plan.late_warmup:
        run.history.append({"event": "restarted", "step": run.plan.discarded_steps})
    if "explored.runs" in arrays:
        run.exploration = Exploration(arrays["explored.words"], tuple(arrays["explored.runs"]))
    parts = [_under(prefix, arrays) for prefix in _PACKED]
    run.splits = tuple(
        Split(step, chain, _under(f"split.{number}.", arrays))
        for number, (step, chain) in enumerate(header.get("splits", ()))
    )
    for name, room in run.draws.items():
        saved = (
            PackedDraws.from_parts(*parts)
            if any(parts) and name == SITE
            else arrays[f"draws.{name}"]
        )
        if saved.shape != (len(room), run.num_draws, *room.shape[2:]):
            raise ValueError(f"the draws of {name} have another shape")
        run.draws[name] = saved
    unknown = np.full((len(chains), steps), np.nan, np.float32)  # a trace newer than the file
    run.traces = {name: arrays.get(f"traces.{name}", unknown) for name in run.traces}


def _under(prefix: str, arrays: Any) -> dict[str, np.ndarray]:
    return {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}
