"""The statistics of the Replicated Softmax's study, and the study at toy size."""

import json

import numpy as np
import pytest
from scipy import io

import ppl_topics as pt
from reports.harness.data import toy_split
from reports.harness.study import main
from reports.replicated_softmax import corpora, plan, study, tables


def test_perplexity_weighs_documents_alike_and_its_errors_match_the_bootstrap():
    rng = np.random.default_rng(0)
    tokens, losses = rng.integers(1, 100, 400), rng.normal(7, 0.4, 400)
    gaps = rng.normal(0.05, 0.02, 400)
    before, after = ({"log_prob": -x * tokens, "tokens": tokens} for x in (losses, losses + gaps))
    resampled = rng.integers(400, size=(2000, 400))
    for found, values in [
        (tables.perplexity(before), losses),
        (tables.change(before, after), gaps),
    ]:
        assert found.error == pytest.approx(np.exp(values[resampled].mean(1)).std(), rel=0.06)
    assert tables.perplexity(before).value == pytest.approx(np.exp(losses.mean()))
    assert tables.change(before, after).value == pytest.approx(np.expm1(gaps.mean()))


def test_nips_is_read_from_the_toolboxs_files(tmp_path):
    with pytest.raises(pt.InputError, match=r"bagofwords_nips\.mat is missing"):
        corpora.read_nips(tmp_path)
    io.savemat(tmp_path / "bagofwords_nips.mat", {"WS": [3.0, 1, 3, 2], "DS": [1.0, 1, 1, 2]})
    (tmp_path / "words_nips.mat").write_text("<html>Not found</html>" * 10)
    with pytest.raises(pt.InputError, match="no Matlab variable WO"):
        corpora.read_nips(tmp_path)
    io.savemat(tmp_path / "words_nips.mat", {"WO": np.array([["net"], ["unit"], ["of"]], object)})
    corpus = corpora.read_nips(tmp_path)
    assert corpus.vocabulary == ("net", "unit", "of")
    np.testing.assert_array_equal(corpus.counts.toarray(), [[1, 0, 2], [0, 1, 0]])


def test_a_smaller_sample_of_whole_documents_starts_a_larger_one():
    split = toy_split()
    few, every = (corpora.whole_documents(split, most) for most in (5, 100))
    assert every.num_tokens == split.observed.num_tokens + split.scored.num_tokens
    assert list(few.ids) == list(every.ids[:5])
    assert every.metadata["label"].sort_index().equals(split.observed.metadata["label"])


@pytest.mark.slow
def test_the_toy_study_fills_its_page_and_repeats_nothing(tmp_path, capsys):
    flags = ["--toy", "--out", str(tmp_path), "--work", str(tmp_path / "work")]
    main(study.__file__, study.tasks, study.publish, flags)
    results = json.loads((tmp_path / "results.json").read_text())
    published = [row.published for row in plan.ROWS if row.published]
    assert [row["Published"] for row in results["perplexity"]] == published
    assert all(1 < row["Ours"] < 30 for row in results["perplexity"])  # there are 24 words
    assert all(
        abs(row["Ours"]) < 0.01 for row in results["normaliser"] if row["Against"] == "exact"
    )
    assert results["retrieval"][-1]["10%"] > 0.6  # by tf-idf, where chance is a third
    assert all((tmp_path / f"{x}.png").stat().st_size > 10_000 for x in ("documents", "retrieval"))
    tasks = json.loads((tmp_path / "manifest.json").read_text())["tasks"]
    assert tasks[f"{plan.NEWSGROUPS}: RSM-50, input 1"]["settings"]["model"]["name"] == "rsm"

    assert "Running" in capsys.readouterr().err
    main(study.__file__, study.tasks, lambda *_: None, flags)
    assert "Running" not in capsys.readouterr().err
