"""Finding a suitable Python, and installing and importing the package."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def find_python(home):
    """As on a machine whose only Pythons on PATH are shims that refuse to run."""
    shims = home / "shims"
    shims.mkdir(exist_ok=True)
    for name in ("python3", "python3.12"):
        (shims / name).write_text("#!/bin/sh\nexit 127\n")
        (shims / name).chmod(0o755)
    (shims / "cat").symlink_to(shutil.which("cat"))
    command = [shutil.which("sh"), ROOT / "scripts" / "find-python"]
    environment = {"PATH": str(shims), "HOME": str(home)}
    return subprocess.run(command, env=environment, capture_output=True, text=True)


@pytest.mark.skipif(os.name != "posix", reason="needs a POSIX shell")
@pytest.mark.parametrize(
    "place", [".pyenv/versions/3.12.1/bin/python", "shims/python3.15", "shims/python3.21"]
)
def test_an_inactive_pyenv_version_or_a_later_python_is_found(tmp_path, place):
    python = tmp_path / place
    python.parent.mkdir(parents=True)
    python.write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    assert find_python(tmp_path).stdout.strip() == sys.executable


@pytest.mark.skipif(os.name != "posix", reason="needs a POSIX shell")
def test_without_a_python_it_says_how_to_get_one(tmp_path):
    result = find_python(tmp_path)
    assert (result.returncode, result.stdout) == (1, "")
    assert "pyenv install 3.12" in result.stderr


def test_numpyro_is_loaded_once_when_arviz_comes_first():
    script = "import arviz, ppl_topics.inference, numpyro; numpyro.infer.initialization"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_the_package_declares_every_library_that_it_imports():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = project["optional-dependencies"]
    requirements = project["dependencies"] + extras["parquet"] + extras["documents"]
    declared = {requirement.partition(">=")[0] for requirement in requirements}
    statement = re.compile(r"^ *(?:import (\w+)[\w.]*(?: as \w+)?$|from (\w+)[\w.]* import )", re.M)
    imported = {
        "".join(names)
        for path in (ROOT / "ppl_topics").rglob("*.py")
        for names in statement.findall(path.read_text("utf-8"))
    }
    libraries, suppliers = imported - sys.stdlib_module_names, packages_distributions()
    needed = {suppliers[name][0].lower().replace("_", "-") for name in libraries - {"ppl_topics"}}
    assert {"jax", "scikit-learn"} <= needed <= declared
