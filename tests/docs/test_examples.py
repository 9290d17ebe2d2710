"""Every Python block runs, in order, with the others of its page."""

from pathlib import Path
from unittest import mock

import pytest
from matplotlib import pyplot

import ppl_topics as pt
from ppl_topics.corpus.formats.registry import FORMATS
from ppl_topics.families import registry
from tests.docs import stand_ins
from tests.docs.pages import PAGES, PYTHON, ROOT, blocks

SHRUNKEN = [page for page in PAGES if blocks(PAGES[page], PYTHON) and page != "README.md"]

pytestmark = pytest.mark.filterwarnings("ignore::ppl_topics.TopicsWarning")


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("pooch.retrieve", lambda *_, **__: pytest.fail("an example downloads"))
    yield
    pyplot.close("all")


def run(page, names, text=None):
    for code in blocks(text or PAGES[page], PYTHON):
        exec(compile(code, ROOT / page, "exec"), names)
    return names


@pytest.mark.slow
def test_the_readme_runs_as_it_stands(capsys):
    names = run("README.md", {})
    assert any("tax" in words for words in names["fit"].topics()["top_words"])
    assert pt.load("fit.nc").settings == names["fit"].settings
    assert names["mcmc"].get_samples()["topic_word"].shape == (20, 16, 2000)
    assert names["simulated"]["counts"].shape == (5, 20, 50)
    assert "Verdict: stable" in capsys.readouterr().out


def run_example(name):
    path = ROOT / "examples" / name
    names = {}
    exec(compile(path.read_text(encoding="utf-8"), path, "exec"), names)
    return names


def test_the_example_of_a_gate_prior_learns_its_chance():
    chance = run_example("gate_prior.py")["fit"].idata["posterior"]["chance"]
    assert 0.4 < chance.mean() < 0.7


def test_the_example_of_a_reader_adds_a_format():
    with mock.patch.dict(FORMATS):
        run_example("reader.py")
        assert "war" in pt.read_corpus("speech.txt", format="paragraphs").texts[1]


def test_the_example_of_a_family_gets_the_whole_workflow(monkeypatch):
    monkeypatch.setattr(registry, "FAMILIES", list(registry.FAMILIES))
    fit = run_example("family.py")["fit"]
    assert fit.diagnose().verdict == "converged"
    assert "Mixture of unigrams" in Path("unigrams.html").read_text()
    for lacking in (fit.check, fit.topic_tree, fit.log_normaliser):
        with pytest.raises(pt.InputError, match="This model"):
            lacking()


@pytest.mark.parametrize("page", SHRUNKEN)
def test_the_page_runs_with_small_fits(page, monkeypatch):
    names = stand_ins.install(monkeypatch)
    if "CorpusStore(" in PAGES[page] and "store_corpus(" not in PAGES[page]:
        pt.store_corpus(names["corpus"], "posts.h5ad")
    run(page, names)


@pytest.mark.parametrize(
    ("code", "error", "message"),
    [
        ("fit.topicks()", AttributeError, "topicks"),
        ("fit.topics()['top_word']", KeyError, "top_word"),
        ("pt.fit(pt.models.dpfa(layer=3), train)", TypeError, "layer"),
        ("pt.fit(model, train, chains=2)", pt.InputError, "option 'chains'"),
        ("pt.fit(pt.models.rsm(9), train, 'gibbs')", pt.InputError, "gibbs"),
        ("pt.fit(model, train, num_samples=0)", pt.InputError, "num_samples"),
        ("pt.fit_spec('models/none.toml', train)", pt.InputError, "Cannot read the spec"),
        ("pt.distributed.connect(hots=2)", TypeError, "hots"),
        ("pt.datasets.twenty_newsgroups(folder='.')", TypeError, "folder"),
    ],
)
def test_a_broken_example_fails(code, error, message, monkeypatch):
    names = stand_ins.install(monkeypatch)
    with pytest.raises(error, match=message):
        run("broken.md", names, f"Some words.\n\n```python\n{code}\n```\n")
