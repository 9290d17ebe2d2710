from pathlib import Path

import pytest

import ppl_topics as pt
from ppl_topics.cli import fitting
from ppl_topics.families.registry import from_settings


@pytest.mark.filterwarnings("ignore:.*are stuck")
def test_the_published_spec_goes_through_every_command(run, posts, pytestconfig):
    spec = pytestconfig.rootpath / "models" / "rsm-cd5.toml"
    flags = "--topics 3 --chains 2 --warmup 100 --samples 100 --no-progress --json"
    summary = run("fit", posts, "--spec", spec, "--out", "rsm.nc", *flags.split()).json
    assert (summary["model"]["hidden"], summary["inference"]["method"]) == (3, "cd")
    assert pt.load("rsm.nc").point_estimate
    assert len(run("topics", "rsm.nc").out.split("\n\n")[0].splitlines()) == 4
    assert len(run("transform", "rsm.nc", posts, "--json").json) == 20
    score = run("score", "rsm.nc", posts, "--json").json
    assert score["perplexity"] < 0.7 * score["unigram_perplexity"]
    assert run("report", "rsm.nc").status == 0
    assert "Not assessed" in Path("report.html").read_text("utf-8")


def test_layers_make_a_deep_network():
    settings = fitting.with_size({"name": "rsm"}, None, "8-4")
    assert from_settings(settings) == pt.models.rsm((8, 4))
