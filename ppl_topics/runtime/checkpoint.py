"""A run in progress as one `.npz` file, without pickles."""

import dataclasses
import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from ppl_topics.corpus import AnyCorpus, Corpus
from ppl_topics.errors import InputError
from ppl_topics.files import atomic_write
from ppl_topics.runtime.consensus import INDEPENDENT, Exploration
from ppl_topics.runtime.packing import SITE, PackedDraws, with_room
from ppl_topics.runtime.run import Plan, Position, Run
from ppl_topics.runtime.states import from_arrays, to_arrays

FORMAT = "ppl-topics checkpoint"
FORMAT_VERSION = 2  # only a file with packed draws needs it; the others are written as version 1


def identity(plan: Plan, corpus: AnyCorpus[Corpus]) -> dict[str, Any]:
    """All that decides the draws. `num_samples` only says when to stop, so it may be raised."""
    found = {"corpus": corpus.fingerprint(plan.model.context)[:16], "model": plan.model.settings()}
    # A variational fit's thinning only repeats num_samples, which sets none of its step sizes.
    free = ("num_samples", "thinning") if plan.method.traits.variational else ("num_samples",)
    found |= {name: x for name, x in plan.settings().items() if name not in free}
    return json.loads(json.dumps(found | {"num_warmup": plan.num_warmup}))


def write_checkpoint(run: Run, corpus: AnyCorpus[Corpus], path: Path) -> None:
    position, draws = run.position, run.kept_draws()
    packed = draws.pop(SITE).parts() if isinstance(draws.get(SITE), PackedDraws) else {}
    header = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION if packed else 1,
        "identity": identity(run.plan, corpus),
        "steps": position.steps,
        "seconds": position.seconds,
        "curve": run.curve,
        "late_warmup": run.plan.late_warmup,
        "num_samples": run.plan.num_samples,
    }
    arrays: dict[str, Any] = {"header": np.array(json.dumps(header))}
    arrays |= {f"draws.{name}": values for name, values in draws.items()}
    arrays |= {f"packed.{name}": values for name, values in packed.items()}
    arrays |= {f"traces.{name}": values for name, values in run.kept_traces().items()}
    arrays |= {f"intensity.{chain}": sums for chain, sums in enumerate(position.intensity_sums)}
    if run.exploration:
        arrays |= {"explored.words": run.exploration.words, "explored.runs": run.exploration.runs}
    for chain, state in enumerate(position.states):
        arrays |= {f"state.{chain}.{name}": values for name, values in to_arrays(state).items()}
    with atomic_write(path, overwrite=True) as scratch, scratch.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def restore_checkpoint(run: Run, corpus: AnyCorpus[Corpus], path: Path) -> None:
    """Move a run that has just started to where the checkpoint left off."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            header = json.loads(arrays["header"].item())
            saved, wanted = _plans(header, run.plan, corpus, path)
            run.follow(saved)
            _restore(run, header, arrays)
            if wanted != saved:
                run.follow(wanted)
    except InputError:
        raise
    except (OSError, EOFError, ValueError, KeyError, TypeError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path} is not a ppl-topics checkpoint, or is damaged: give another name to start "
            "afresh."
        ) from error


def _plans(header: dict[str, Any], plan: Plan, corpus: AnyCorpus, path: Path) -> tuple[Plan, Plan]:
    """The plan that the file's draws were kept under, and the one to go on with."""
    if header["format"] != FORMAT:
        raise ValueError("another program's file")
    if header["format_version"] > FORMAT_VERSION:
        raise InputError(f"{path} comes from a later ppl-topics: upgrade to resume it.")
    earlier = {"start": INDEPENDENT} | header["identity"]
    if "start" in plan.free:
        plan = dataclasses.replace(plan, start=earlier["start"])
    current = {"start": plan.start} | identity(plan, corpus)
    thinning = plan.thinning if plan.method.traits.point_estimate else earlier.pop("thinning")
    for name, value in earlier.items():
        if current.get(name) != value:
            raise InputError(
                f"{path} is from a run whose {name} was {value}, not {current.get(name)}: repeat "
                "that run's arguments, or give another name to start afresh."
            )
    plan = dataclasses.replace(plan, late_warmup=header.get("late_warmup", 0))
    if "num_samples" in plan.free:
        planned = header.get("num_samples", header["steps"] - plan.discarded_steps)
        plan = dataclasses.replace(plan, num_samples=max(plan.num_samples, planned))
    if header["steps"] > plan.total_steps:
        needed = header["steps"] - plan.discarded_steps
        raise InputError(
            f"{path} is further on than this run: set num_samples to {needed} or more."
        )
    saved = dataclasses.replace(plan, thinning=thinning)
    kept = saved.draws_after(header["steps"])
    if not kept or plan.thinning == thinning:
        return plan, plan
    if plan.free & {"thinning", "num_samples"}:
        return saved, saved.lengthened(plan.num_samples, kept)
    if plan.thinning % thinning:
        raise InputError(
            f"{path} is from a run whose thinning was {thinning}, not {plan.thinning}: leave "
            f"thinning out, or make it a multiple of {thinning}."
        )
    return saved, plan


def _restore(run: Run, header: dict[str, Any], arrays: Any) -> None:
    chains = range(run.plan.num_chains)
    states = [from_arrays(run.position.states[c], arrays, f"state.{c}.") for c in chains]
    sums = [arrays[f"intensity.{c}"] for c in chains if f"intensity.{c}" in arrays]
    run.position = Position(header["steps"], header["seconds"], tuple(states), tuple(sums))
    run.curve = header["curve"]
    if "explored.runs" in arrays:
        run.exploration = Exploration(arrays["explored.words"], tuple(arrays["explored.runs"]))
    parts = {name.removeprefix("packed."): arrays[name] for name in arrays if "packed." in name}
    for name, room in run.draws.items():
        saved = PackedDraws(**parts) if parts and name == SITE else arrays[f"draws.{name}"]
        if saved.shape != (len(room), run.num_draws, *room.shape[2:]):
            raise ValueError(f"the draws of {name} have another shape")
        run.draws[name] = with_room(name, saved, room.shape[1])
    for name, values in run.kept_traces().items():
        values[...] = arrays.get(f"traces.{name}", np.nan)  # it may be newer than the file
