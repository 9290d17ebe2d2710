"""The notebooks run, and what they have stored is fit to publish."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbformat import v4

ROOT = Path(__file__).parents[1]
SCRIPT = ROOT / "scripts" / "run_notebooks.py"
NOTEBOOKS = sorted(ROOT.glob("reports/*.ipynb"))


def code_cells(path):
    return [cell for cell in nbformat.read(path, as_version=4).cells if cell.cell_type == "code"]


@pytest.mark.slow
def test_all_run_at_a_toy_size():
    done = subprocess.run([sys.executable, SCRIPT, "--quick"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-4000:]
    assert done.stdout.count("Ran ") == len(NOTEBOOKS) > 0


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_stored_outputs_are_from_one_whole_run(path):
    cells = code_cells(path)
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert not re.search(r"site-packages|/tmp/|/home/|━", path.read_text(encoding="utf-8"))


def test_the_picture_in_the_readme_is_the_one_that_the_notebook_holds():
    script, notebook = runpy.run_path(SCRIPT), ROOT / "reports" / "workflow.ipynb"
    stored = nbformat.read(notebook, as_version=4)
    script["clean"](stored, [])
    ((path, content),) = script["pictures"](stored).items()
    assert path.read_bytes() == content


def test_the_new_prior_takes_under_60_lines():
    cells = code_cells(ROOT / "reports" / "own-prior.ipynb")
    (source,) = (cell.source for cell in cells if "CustomPrior" in cell.source)
    assert len(source.splitlines()) < 60


def test_cleaning_drops_progress_and_paths_but_not_warnings():
    cell = v4.new_code_cell()
    cell.outputs = [
        v4.new_output("stream", name="stderr", text="gibbs ━━ 50%\r"),
        v4.new_output("display_data", {"text/plain": "gibbs ━━ 100%"}),
        v4.new_output("stream", name="stderr", text="gibbs ━━\nTopicsWarning: Too short.\n"),
        v4.new_output("stream", name="stdout", text=f"{ROOT / 'fit.nc'}"),
    ]
    runpy.run_path(SCRIPT)["clean"](v4.new_notebook(cells=[cell]), [str(ROOT)])
    assert [output.text for output in cell.outputs] == ["TopicsWarning: Too short.\n", "fit.nc"]
