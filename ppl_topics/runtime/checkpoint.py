"""A run in progress as one `.npz` file, without pickles."""

import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from ppl_topics.corpus import AnyCorpus, Corpus
from ppl_topics.errors import InputError
from ppl_topics.files import atomic_write
from ppl_topics.runtime.run import Plan, Position, Run
from ppl_topics.runtime.states import from_arrays, to_arrays

FORMAT = "ppl-topics checkpoint"
FORMAT_VERSION = 1


def identity(plan: Plan, corpus: AnyCorpus[Corpus]) -> dict[str, Any]:
    """All that decides the draws. `num_samples` only says when to stop, so it may be raised."""
    found = {"corpus": corpus.fingerprint(plan.model.context)[:16], "model": plan.model.settings()}
    # A variational fit's thinning only repeats num_samples, which sets none of its step sizes.
    free = ("num_samples", "thinning") if plan.method.traits.variational else ("num_samples",)
    found |= {name: x for name, x in plan.settings().items() if name not in free}
    return json.loads(json.dumps(found))


def write_checkpoint(run: Run, corpus: AnyCorpus[Corpus], path: Path) -> None:
    position = run.position
    header = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "identity": identity(run.plan, corpus),
        "steps": position.steps,
        "seconds": position.seconds,
        "curve": run.curve,
    }
    arrays: dict[str, Any] = {"header": np.array(json.dumps(header))}
    arrays |= {f"draws.{name}": values for name, values in run.kept_draws().items()}
    arrays |= {f"traces.{name}": values for name, values in run.kept_traces().items()}
    arrays |= {f"intensity.{chain}": sums for chain, sums in enumerate(position.intensity_sums)}
    for chain, state in enumerate(position.states):
        arrays |= {f"state.{chain}.{name}": values for name, values in to_arrays(state).items()}
    with atomic_write(path, overwrite=True) as scratch, scratch.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def restore_checkpoint(run: Run, corpus: AnyCorpus[Corpus], path: Path) -> None:
    """Move a run that has just started to where the checkpoint left off."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            header = json.loads(arrays["header"].item())
            _check_header(header, run, identity(run.plan, corpus), path)
            _restore(run, header, arrays)
    except InputError:
        raise
    except (OSError, EOFError, ValueError, KeyError, TypeError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path} is not a ppl-topics checkpoint, or is damaged: give another name to start "
            "afresh."
        ) from error


def _check_header(header: dict[str, Any], run: Run, current: dict[str, Any], path: Path) -> None:
    if header["format"] != FORMAT:
        raise ValueError("another program's file")
    if header["format_version"] > FORMAT_VERSION:
        raise InputError(f"{path} comes from a later ppl-topics: upgrade to resume it.")
    for name, saved in header["identity"].items():
        if current.get(name) != saved:
            raise InputError(
                f"{path} is from a run whose {name} was {saved}, not {current.get(name)}: repeat "
                "that run's arguments, or give another name to start afresh."
            )
    if header["steps"] > run.plan.total_steps:
        needed = header["steps"] - run.plan.discarded_steps
        raise InputError(
            f"{path} is further on than this run: set num_samples to {needed} or more."
        )


def _restore(run: Run, header: dict[str, Any], arrays: Any) -> None:
    chains = range(run.plan.num_chains)
    states = [from_arrays(run.position.states[c], arrays, f"state.{c}.") for c in chains]
    sums = [arrays[f"intensity.{c}"] for c in chains if f"intensity.{c}" in arrays]
    run.position = Position(header["steps"], header["seconds"], tuple(states), tuple(sums))
    run.curve = header["curve"]
    for name, values in run.kept_draws().items():
        values[...] = arrays[f"draws.{name}"]
    for name, values in run.kept_traces().items():
        values[...] = arrays[f"traces.{name}"]
