import errno
import inspect
import subprocess
import sys

import pytest

import ppl_topics as pt
from ppl_topics.cli.options import COUNTING, LAYOUT


def test_help_imports_nothing_heavy():
    program = """
import sys
from ppl_topics.cli import main
for command in ("", "demo", "corpus", "fit", "report", "topics", "transform", "score", "compare"):
    assert main([*command.split(), "--help"]) == 0
sys.exit(", ".join({"jax", "numpy", "pandas", "sklearn"} & set(sys.modules)) or 0)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "--vocab" in done.stdout


def test_every_reader_option_has_a_flag():
    keywords = set(inspect.signature(pt.read_corpus).parameters) - {"source", "tokenizer"}
    assert set(LAYOUT | COUNTING) == keywords


def test_version(run):
    assert run("--version") == (0, f"ppl-topics {pt.__version__}\n", "")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("fot", "No such command"),
        ("fit a.csv", "--out"),
        ("fit a.csv --out a.nc --chains 0", "--chains"),
        ("corpus a.csv --txet body", "--text"),
        ("corpus a.csv", "Cannot read a.csv"),
        ("corpus a.csv --min-df few", "--min-df must be a number"),
        ("topics a.nc", "a.nc"),
    ],
)
def test_a_mistake_is_one_line_and_status_2(run, arguments, cause):
    outcome = run(*arguments.split())
    assert cause in outcome.mistake
    assert outcome.err.count("\n") == 1


@pytest.mark.parametrize(
    ("failure", "status", "message"),
    [
        (OSError(errno.ENOSPC, "No space left"), 1, "Error: No space left.\n"),
        (pt.DivergenceError("Chain 0 diverged."), 1, "Error: Chain 0 diverged.\n"),
        (KeyboardInterrupt(), 130, ""),
    ],
)
def test_other_endings_have_no_traceback(run, monkeypatch, failure, status, message):
    def fail(*_, **__):
        raise failure

    monkeypatch.setattr(pt, "read_corpus", fail)
    assert run("corpus", "a.csv") == (status, "", message)
