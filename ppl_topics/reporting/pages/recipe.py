"""What a page says of how a fit was made."""

import json
from collections.abc import Mapping
from typing import Any

from ppl_topics.families.registry import constructor_of
from ppl_topics.results.record import Record, has_training_data
from ppl_topics.runtime.consensus import INDEPENDENT

_CHANGING_DRAWS = ("explored less", "restarted", "extended", "updated")


def model_name(record: Record) -> str:
    return constructor_of(record.model.settings()).title


def model_settings(record: Record) -> dict[str, Any]:
    """Less the coding of its covariates, which is long, and is learned again from the corpus."""
    return {name: x for name, x in record.model.settings().items() if name != "coding"}


def code(record: Record) -> str:
    """Python that fits the same model in the same way, given the training `corpus`."""
    model = model_settings(record)
    settings = record.settings
    settings.setdefault("start", INDEPENDENT)  # older fits had no other start
    wrapper = record.model.wrapper
    return "\n".join(
        [
            "import ppl_topics as pt\n",
            _call(f"model = pt.models.{model.pop('name')}", [], model),
            *[f"model = ...  # your own program round that model: {wrapper}"] * bool(wrapper),
            _call("fit = pt.fit", ["model", "corpus"], settings),
        ]
    )


def history(record: Record) -> list[dict[str, Any]]:
    """How the run departed from its plan: each `event`, its `step`, and `by` what it stopped."""
    attributes = record.idata.attrs
    if "history" in attributes:
        return json.loads(attributes["history"])
    # Earlier releases noted less.
    stages = json.loads(attributes.get("extended_from", "[]"))
    events = [{"event": "extended", "step": x["num_warmup"] + x["num_samples"]} for x in stages]
    taken, by = int(attributes.get("steps_taken", 0)), attributes.get("stopped_by")
    if by or taken < attributes.get("steps_planned", 0):
        events.append({"event": "stopped", "step": taken, "by": by or "interrupt"})
    return events


def gives_same_draws(record: Record) -> bool:
    """Whether `code`, which is one unbroken run, is known to."""
    differing = {*_CHANGING_DRAWS, *["stopped"] * record.point_estimate}  # its step sizes change
    known = "history" in record.idata.attrs
    return known and not any(x["event"] in differing for x in history(record))


def question(method: str, subject: str, options: Mapping[str, Any]) -> str:
    """The call of a fit's method that gives a part of the page."""
    given = (f", {name}={value!r}" for name, value in options.items() if value is not None)
    return f"fit.{method}({subject!r}{''.join(given)})"


def _call(start: str, positional: list[str], keywords: Mapping[str, Any]) -> str:
    arguments = [*positional, *(f"{name}={value!r}" for name, value in keywords.items())]
    return f"{start}(\n" + "".join(f"    {argument},\n" for argument in arguments) + ")"


def run_facts(record: Record) -> dict[str, str]:
    attributes, facts = record.idata.attrs, {"Corpus": corpus_size(record)}
    if "steps_taken" in attributes:
        facts["Steps in each chain"] = f"{int(attributes['steps_taken']):,}"
        facts["Time"] = f"{float(attributes['sampling_seconds']):,.1f} s"
    facts["Text"] = "; ".join(counting(record))
    facts["Versions"] = ", ".join(f"{name} {number}" for name, number in versions(record).items())
    facts["Kernels"] = str(attributes.get("backend", ""))
    return {name: fact for name, fact in facts.items() if fact}


def versions(record: Record) -> dict[str, str]:
    return json.loads(record.idata.attrs.get("library_versions", "{}"))


def counting(record: Record) -> list[str]:
    return (
        record.text_settings.describe() if record.text_settings else ["given as counts or tokens"]
    )


def corpus_size(record: Record) -> str:
    words = f"a vocabulary of {len(record.vocabulary):,} words"
    if not has_training_data(record):
        return words
    data = record.idata["training_data"]
    kept = data.sizes["document"]
    if whole := data.attrs.get("sampled_from"):
        return f"{whole:,} documents (of which the fit keeps {kept:,}) and {words}"
    return f"{kept:,} documents, {int(data['word_count'].sum()):,} tokens and {words}"
