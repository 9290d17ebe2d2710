import os
import warnings
from pathlib import Path
from unittest import mock

import jax
import pytest
from jax.experimental.compilation_cache import compilation_cache

from ppl_topics.cli import compile_cache, launching, terminal

SETTING = "JAX_COMPILATION_CACHE_DIR"


@pytest.fixture
def folder_chosen(monkeypatch):
    def launch(cache, **environment):
        monkeypatch.setattr(compile_cache, "user_cache_path", lambda *_, **__: cache)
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


def test_a_damaged_entry_is_replaced_in_silence(tmp_path, capsys):
    def compile_afresh():
        with terminal.plain_output():
            warnings.simplefilter("always")
            assert jax.jit(lambda x: x + 1)(1) == 2

    settings = {
        "jax_compilation_cache_dir": str(tmp_path),
        "jax_persistent_cache_min_compile_time_secs": 0,
    }
    before = {name: getattr(jax.config, name) for name in settings}
    try:
        for name, value in settings.items():
            jax.config.update(name, value)
        compilation_cache.reset_cache()
        compile_afresh()
        (entry,) = tmp_path.glob("*lambda*-cache")
        entry.write_bytes(cut := entry.read_bytes()[:50])
        compile_afresh()
    finally:
        for name, value in before.items():
            jax.config.update(name, value)
        compilation_cache.reset_cache()
    assert len(entry.read_bytes()) > len(cut)
    assert not capsys.readouterr().err
