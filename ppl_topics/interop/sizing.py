"""One number for the size of any model, as other tools and the command line expect."""

from collections.abc import Mapping
from typing import Any

from ppl_topics.errors import whole_number


def with_topics(settings: Mapping[str, Any], topics: int) -> dict[str, Any]:
    """DPFA keeps the upper layers that it was given, and by default has one of half the size."""
    topics = whole_number("The number of topics", topics)
    if settings.get("name") != "dpfa":
        return {**settings, "topics": topics}
    layers = settings.get("layers", [topics, max(topics // 2, 1)])
    upper = layers[1:] if isinstance(layers, list | tuple) else []
    return {**settings, "layers": [topics, *upper]}
