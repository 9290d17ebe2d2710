"""What a page says of how a fit was made."""

import json
from collections.abc import Mapping
from typing import Any

from ppl_topics.corpus import TextSettings
from ppl_topics.families.registry import constructor_of
from ppl_topics.results.record import Record, has_training_data


def model_name(record: Record) -> str:
    return constructor_of(record.model.settings()).title


def code(record: Record) -> str:
    """Python that fits the same model in the same way, given the training `corpus`."""
    model = record.model.settings()
    return "\n".join(
        [
            "import ppl_topics as pt\n",
            _call(f"model = pt.models.{model.pop('name')}", [], model),
            _call("fit = pt.fit", ["model", "corpus"], record.settings),
        ]
    )


def _call(start: str, positional: list[str], keywords: Mapping[str, Any]) -> str:
    arguments = [*positional, *(f"{name}={value!r}" for name, value in keywords.items())]
    return f"{start}(\n" + "".join(f"    {argument},\n" for argument in arguments) + ")"


def run_facts(record: Record) -> dict[str, str]:
    attributes, facts = record.idata.attrs, {"Corpus": _corpus_size(record)}
    if "steps_taken" in attributes:
        taken, planned = int(attributes["steps_taken"]), int(attributes["steps_planned"])
        stopped = f" of {planned:,}: it was stopped early" if taken < planned else ""
        facts["Steps in each chain"] = f"{taken:,}{stopped}"
        facts["Time"] = f"{float(attributes['sampling_seconds']):,.1f} s"
    facts |= _counting(record.text_settings)
    versions = json.loads(attributes.get("library_versions", "{}"))
    facts["Versions"] = ", ".join(f"{name} {version}" for name, version in versions.items())
    facts["Kernels"] = str(attributes.get("backend", ""))
    return {name: fact for name, fact in facts.items() if fact}


def _corpus_size(record: Record) -> str:
    words = f"{len(record.vocabulary):,} words"
    if not has_training_data(record):
        return words
    data = record.idata["training_data"]
    kept = data.sizes["document"]
    if whole := data.attrs.get("sampled_from"):
        return f"{whole:,} documents, of which the fit keeps a sample of {kept:,}; {words}"
    return f"{kept:,} documents, {words}, {int(data['word_count'].sum()):,} tokens"


def _counting(settings: TextSettings | None) -> dict[str, str]:
    logged = {"Counts": "round(log(1 + count))"} if settings and settings.log_counts else {}
    if not settings or not settings.from_text:
        return {"Text": "given as counts or tokens"} | logged
    rule = f"the pattern {settings.token_pattern}" if settings.token_pattern else "the usual rules"
    steps = [
        "lower-cased" if settings.lowercase else "case kept",
        f"split by {'a custom tokenizer' if settings.custom_tokenizer else rule}",
        f"{len(settings.stop_words):,} stop words removed",
        "single words" if settings.ngrams == 1 else f"runs of up to {settings.ngrams} words",
    ]
    return {"Text": "; ".join(steps)} | logged
