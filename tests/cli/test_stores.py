from pathlib import Path

import pytest

import ppl_topics as pt
from ppl_topics.corpus.stores import store as store_module


@pytest.fixture
def store(run, posts, monkeypatch):
    monkeypatch.setattr(store_module, "_PIECE_DOCUMENTS", 8)
    assert run("corpus", posts, "--out", "a.h5ad", "--json").json == (
        run("corpus", posts, "--json").json
    )
    return "a.h5ad"


def test_commands_give_for_a_store_what_they_give_for_its_source(
    run, posts, store, fit_file, monkeypatch
):
    monkeypatch.setattr(pt.CorpusStore, "load", None)
    assert run("corpus", store, "--json").json["tokens"] == 400
    for flags in ([], ["--json"]):
        from_store, from_file = (run("transform", fit_file, x, *flags) for x in (store, posts))
        assert (from_store.status, from_store.out) == (0, from_file.out)
    expected = run("score", fit_file, posts, "--scored", posts, "--json").json
    for scored in (store, posts):
        found = run("score", fit_file, store, "--scored", scored, "--json").json
        assert found == pytest.approx(expected)
    split = run("score", fit_file, store, "--json", "--min-df", 2)
    assert (split.json["documents"], split.json["tokens"]) == (20, 80)
    assert "Ignoring --min-df" in split.err


def test_fitting_a_store(run, store, fit_file):
    flags = "--model lda --topics 2 --chains 2 --warmup 40 --samples 10 --seed 3 --no-progress"
    assert run("fit", store, "--out", "a.nc", "--no-text", *flags.split()).status == 0
    fit, earlier = pt.load("a.nc"), pt.load(fit_file)
    assert fit.word_probabilities().equals(earlier.word_probabilities())
    assert set(earlier.idata.children) - set(fit.idata.children) == {"document_text"}
    assert "--log-counts --out" in run("fit", store, "--out", "b.nc", "--log-counts").mistake
    assert run("corpus", store, "--log-counts", "--out", "b.h5ad", "--json").json["tokens"] == 160
    assert not Path("b.nc").exists()
