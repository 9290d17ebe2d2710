import warnings

import pytest

from ppl_topics import TopicsWarning


@pytest.fixture(autouse=True)
def unexpected_guesses_fail():
    with warnings.catch_warnings(action="error", category=TopicsWarning):
        yield


@pytest.fixture
def saved(tmp_path):
    """Write text or bytes, exactly as given, and return the path."""

    def save(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save
