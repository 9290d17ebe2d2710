"""What a page says of how a fit was made."""

import json
from collections.abc import Mapping
from typing import Any

from ppl_topics.families.registry import constructor_of
from ppl_topics.results.record import Record, has_training_data
from ppl_topics.runtime.consensus import INDEPENDENT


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
    return "\n".join(
        [
            "import ppl_topics as pt\n",
            _call(f"model = pt.models.{model.pop('name')}", [], model),
            _call("fit = pt.fit", ["model", "corpus"], settings),
        ]
    )


def _call(start: str, positional: list[str], keywords: Mapping[str, Any]) -> str:
    arguments = [*positional, *(f"{name}={value!r}" for name, value in keywords.items())]
    return f"{start}(\n" + "".join(f"    {argument},\n" for argument in arguments) + ")"


def run_facts(record: Record) -> dict[str, str]:
    attributes, facts = record.idata.attrs, {"Corpus": corpus_size(record)}
    if "steps_taken" in attributes:
        taken, planned = int(attributes["steps_taken"]), int(attributes["steps_planned"])
        stopped = f" of {planned:,}: it was stopped early" if taken < planned else ""
        facts["Steps in each chain"] = f"{taken:,}{stopped}"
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
