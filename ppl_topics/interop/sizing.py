"""One number for the size of any model, as other tools and the command line expect."""

from collections.abc import Mapping
from typing import Any

from ppl_topics.errors import whole_number

# The setting that holds a model's sizes.
LAYERED = {"dpfa": "layers", "rsm": "hidden", "nhdp": "branching"}


def with_topics(settings: Mapping[str, Any], topics: int) -> dict[str, Any]:
    """Upper layers are kept if they were given. By default DPFA has one of half the size."""
    topics = whole_number("The number of topics", topics)
    name = settings.get("name")
    if name not in LAYERED:
        return {**settings, "topics": topics}
    layers = settings.get(LAYERED[name], [topics, max(topics // 2, 1)] if name == "dpfa" else [])
    upper = layers[1:] if isinstance(layers, list | tuple) else []
    return {**settings, LAYERED[name]: [topics, *upper]}
