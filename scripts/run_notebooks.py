"""Runs notebooks, and stores their outputs without progress bars or this machine's paths.

A cell whose metadata names a "picture" also has its plot written to that file.
With --quick they run at a toy size and nothing is stored: that is how the tests check them.
"""

import argparse
import base64
import os
import re
import sys
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbformat import NotebookNode, v4

from ppl_topics.files import atomic_write

ROOT = Path(__file__).resolve().parents[1]

_FRESH_START = """\
%reset -f
import gc, warnings
gc.set_threshold(100_000)
warnings.resetwarnings()
warnings.simplefilter("ignore", DeprecationWarning)
warnings.filterwarnings("ignore", message=".*ipywidgets")
warnings.formatwarning = lambda message, kind, *_, **__: f"{kind.__name__}: {message}\\n"
del gc, warnings
"""
# Compiling is most of a toy run's time.
_QUICK = {"PPL_TOPICS_QUICK": "1", "JAX_DISABLE_MOST_OPTIMIZATIONS": "1"}
_PROGRESS = re.compile(r"\s*|.*━.*", re.DOTALL)  # as Rich displays a bar in a notebook
_WARNING = re.compile(r"\w*Warning: .*\n")


def execute(notebooks: list[NotebookNode], *, quick: bool) -> list[str]:
    """Fills in the outputs, and returns the folders that they must not name.

    One kernel runs them all, so that they share compiled code. It works in a scratch folder.
    """
    cells = [cell for book in notebooks for cell in (v4.new_code_cell(_FRESH_START), *book.cells)]
    joined = v4.new_notebook()
    joined.cells = cells  # passing them above would renumber ids that two notebooks share
    environment = {
        name: value
        for name, value in os.environ.items()
        if name not in ("MPLBACKEND", "PPL_TOPICS_QUICK")  # the first would hide the plots
    }
    with tempfile.TemporaryDirectory() as scratch:
        client = NotebookClient(joined, timeout=None, record_timing=False, store_widget_state=False)
        client.execute(cwd=scratch, env=environment | (_QUICK if quick else {}))
    return [scratch, sys.prefix, str(ROOT)]


def clean(notebook: NotebookNode, folders: list[str]) -> None:
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    for number, cell in enumerate(code, start=1):
        cell.metadata = {name: x for name, x in cell.metadata.items() if name == "picture"}
        cell.execution_count = number
        cell.outputs = [output for output in cell.outputs if _keep(output, folders)]
        for output in cell.outputs:
            if "execution_count" in output:
                output.execution_count = number


def _keep(output: NotebookNode, folders: list[str]) -> bool:
    """Cleans one output. Of standard error, where progress goes, only the warnings are kept."""
    if output.get("name") == "stderr":
        output.text = "".join(_WARNING.findall(output.text))
    texts = output.get("data", output)
    if _PROGRESS.fullmatch(texts.get("text/plain", "-")):
        return False
    for kind in [kind for kind in texts if kind.startswith("text")]:
        for folder in folders:
            texts[kind] = texts[kind].replace(folder + os.sep, "")
    return output.get("text") != ""


def pictures(notebook: NotebookNode) -> dict[Path, bytes]:
    """The plots that other pages show."""
    return {
        ROOT / cell.metadata["picture"]: base64.b64decode(output.data["image/png"])
        for cell in notebook.cells
        if "picture" in cell.metadata
        for output in cell.outputs
        if "image/png" in output.get("data", ())
    }


def store(notebook: NotebookNode, path: Path) -> None:
    with atomic_write(path, overwrite=True) as scratch:
        nbformat.write(notebook, scratch)
    for picture, content in pictures(notebook).items():
        with atomic_write(picture, overwrite=True) as scratch:
            scratch.write_bytes(content)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, help="by default, all those in reports/")
    parser.add_argument("--quick", action="store_true")
    arguments = parser.parse_args()
    paths = arguments.paths or sorted(ROOT.glob("reports/*.ipynb"))
    notebooks = [nbformat.read(path, as_version=4) for path in paths]
    folders = execute(notebooks, quick=arguments.quick)
    for path, notebook in zip(paths, notebooks, strict=True):
        if not arguments.quick:
            clean(notebook, folders)
            store(notebook, path)
        print(f"Ran {path.name}")


if __name__ == "__main__":
    main()
