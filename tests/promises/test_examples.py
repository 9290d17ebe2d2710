"""A program that follows the last release's docs keeps working.

scripts/record_release.py recorded their examples. They run with the small fits of tests/docs.
"""

import re
from pathlib import Path
from unittest import mock

import pytest
from matplotlib import pyplot

import ppl_topics as pt
from ppl_topics.corpus.formats.registry import FORMATS
from ppl_topics.families import registry
from tests.docs import stand_ins
from tests.docs.commands import problems
from tests.docs.pages import PAGES, PYTHON, blocks

pytestmark = pytest.mark.filterwarnings("ignore::ppl_topics.TopicsWarning")

EXTENDING = "docs/extending.md"
RECORDED = (Path(__file__).parents[1] / "fixtures" / "release-examples.txt").read_text("utf-8")
RELEASED = dict(re.findall(r"^# PAGE (\S+)\n(.*?)(?=^# PAGE |\Z)", RECORDED, re.M | re.S))
STILL_SHOWN = {code.strip() for text in PAGES.values() for code in blocks(text, PYTHON)}


def to_run(page):
    """Up to the last example that today's docs do not run as it is."""
    found = [code.strip() for code in blocks(RELEASED[page], PYTHON)]
    while found and found[-1] in STILL_SHOWN:
        found.pop()
    return found


def run(page, names):
    for code in to_run(page):
        exec(compile(code, page, "exec"), names)


@pytest.mark.parametrize("page", [page for page in RELEASED if page != EXTENDING and to_run(page)])
def test_a_pages_examples_still_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = stand_ins.install(monkeypatch)
    if page == "docs/hosts.md":
        pt.store_corpus(names["corpus"], "posts.h5ad")
    run(page, names)
    pyplot.close("all")


@pytest.mark.slow
def test_the_guide_to_extending_runs_as_it_stood(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(registry, "FAMILIES", list(registry.FAMILIES))
    with mock.patch.dict(FORMATS):
        run(EXTENDING, {})
    assert "Mixture of unigrams" in Path("unigrams.html").read_text("utf-8")


def test_the_commands_still_take_their_flags():
    assert RECORDED.count("ppl-topics ") > 20
    assert list(problems(RECORDED)) == []
