"""The four studies of completion perplexity, at toy size."""

import json
import re
from importlib import import_module
from pathlib import Path

import pytest

from reports.harness.fits import completion_task, load_fit, spec
from reports.harness.perplexities import perplexity
from reports.harness.study import Study, main
from reports.harness.work import Work

ROWS = {
    "newsgroups": ("perplexity", 13),
    "large_corpus": ("ours", 9),
    "what_helps": ("switches", 8),
    "new_best": ("test", 7),
}


def run(name, folder, *flags):
    study, out = import_module(f"reports.{name}.study"), folder / name
    flags = ["--toy", "--work", str(folder / "work"), "--out", str(out), *flags]
    main(study.__file__, study.tasks, study.publish, flags)
    return Path(study.__file__).parent, out, json.loads((out / "results.json").read_text())


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::ppl_topics.TopicsWarning")
def test_each_study_runs_at_toy_size(tmp_path):
    """One test, so that one process compiles the fits that they share."""
    for name, (table, rows) in ROWS.items():
        source, out, results = run(name, tmp_path)
        published = json.loads((source / "results.json").read_text())
        assert len(results[table]) == len(published[table]) == rows
        assert {x: list(results[x][0]) for x in results} == {
            x: list(published[x][0]) for x in published
        }
        page = (out / "README.md").read_text()
        assert set(re.findall(r"<!-- table: (\S+) -->", page)) == set(results)
        assert {x.name for x in out.glob("*.png")} == {x.name for x in source.glob("*.png")}

    work = sorted((tmp_path / "work").glob("*.json"))
    assert run("large_corpus", tmp_path)[2]["published"][0]["RCV1-v2, ours"] == "not measured"
    (tmp_path / "rcv1").mkdir()
    with_rcv1 = run("large_corpus", tmp_path, "--data", str(tmp_path))[2]
    assert with_rcv1["published"][0]["RCV1-v2, ours"] == with_rcv1["ours"][0]["Perplexity"]
    assert sorted((tmp_path / "work").glob("*.json")) == work

    study = Study(None, Work(tmp_path / "work"), toy=True)
    split = study.newsgroups
    task = completion_task(study, split, spec("dpfa-20news"))
    scored = load_fit(study, task.needs[0]).score(split.observed, split.scored, sweeps=4)
    ours = perplexity(split.scored, study.work.result(task))
    assert ours.value == pytest.approx(scored.perplexity)
