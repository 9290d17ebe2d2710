from pathlib import Path

import ppl_topics as pt
from ppl_topics.api import selecting


def test_sizes_are_searched_as_the_flags_say(run, posts, fit_file, monkeypatch):
    calls = []

    def fit(model, corpus, **options):
        calls.append((model.settings(), options["seed"], len(corpus)))
        return pt.load(fit_file)

    monkeypatch.setattr(selecting, "fit", fit)
    found = run("sizes", posts, "6-2,4", "--seed", 7, "--json", "--out", "sizes.html").json
    assert calls == [(pt.models.dpfa(size).settings(), 7, 16) for size in ((6, 2), (4, 2))]
    assert found["recommended"] == "4"
    assert Path("sizes.html").exists()
    assert "recommended" in run("sizes", posts, 2, 3, "--model", "lda", "--seed", 0).out
    assert "10 20 40" in run("sizes", posts, "ten").mistake
