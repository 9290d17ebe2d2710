import os
from pathlib import Path
from unittest import mock

import pytest

from ppl_topics.cli import launching

SETTING = "JAX_COMPILATION_CACHE_DIR"


@pytest.fixture
def folder_chosen(monkeypatch):
    def launch(cache, **environment):
        monkeypatch.setattr(launching, "user_cache_path", lambda *_, **__: cache)
        monkeypatch.setattr(launching, "main", lambda: os.environ.get(SETTING))
        monkeypatch.setattr(launching, "gc", mock.Mock())
        with mock.patch.dict(os.environ, environment, clear=True):
            return launching.launch()

    return launch


def test_compiled_code_is_kept_in_the_users_cache(folder_chosen, tmp_path):
    folder = Path(folder_chosen(tmp_path / "new"))
    assert folder.is_dir()
    assert folder.parent == tmp_path / "new"


def test_the_users_own_setting_comes_first(folder_chosen, tmp_path):
    assert folder_chosen(tmp_path, **{SETTING: "mine"}) == "mine"
    assert not any(tmp_path.iterdir())


def test_a_cache_that_cannot_be_made_does_not_stop_the_command(folder_chosen, tmp_path):
    (tmp_path / "file").touch()
    assert folder_chosen(tmp_path / "file") is None
