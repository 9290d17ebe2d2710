"""What the studies share: finished work is kept, and pages and errors are right."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import ppl_topics as pt
from reports.harness.data import digest, read_split, toy_split
from reports.harness.page import markdown
from reports.harness.perplexities import change, perplexity
from reports.harness.study import main
from reports.harness.work import Task
from reports.large_corpus import prepare

PAGE = "Before\n<!-- table: sums -->\nold\n<!-- end -->\nAfter\n"


@pytest.fixture
def small(tmp_path):
    """A study of two sums, as (run, the sums computed so far, its page)."""
    page, computed = tmp_path / "README.md", []
    page.write_text(PAGE)

    def task(number):
        return Task({"number": number}, lambda: computed.append(number) or 10 / number)

    def publish(study, page, results):
        page.table("sums", pd.DataFrame(results.items(), columns=["n", "x"]), {"x": "{:.1f}"})

    def run(*flags, numbers=(1, 2)):
        def tasks(study):
            return {f"task {number}": task(number) for number in numbers}

        main(page, tasks, publish, ["--work", str(tmp_path / "work"), *flags])

    return run, computed, page


def test_a_study_publishes_once_all_is_done_and_repeats_nothing(small):
    run, computed, page = small
    run("--only", "* 2")
    assert page.read_text() == PAGE
    run()
    run()
    assert computed == [2, 1]
    assert "| task 2 | 5.0 |\n\n<!-- end -->\nAfter" in page.read_text()
    assert "old" not in page.read_text()
    manifest = json.loads(page.with_name("manifest.json").read_text())
    assert manifest["tasks"]["task 2"]["settings"] == {"number": 2}
    assert manifest["versions"]["ppl-topics"] == [pt.__version__]


def test_a_failed_task_keeps_the_finished_ones_and_the_page(small):
    run, computed, page = small
    with pytest.raises(ZeroDivisionError):
        run(numbers=(1, 0))
    assert page.read_text() == PAGE
    run()
    assert computed == [1, 0, 2]


@pytest.mark.parametrize(
    ("flags", "advice"), [(["--only", "x"], "task 1; task 2"), (["--toy"], "needs --out")]
)
def test_a_mistake_on_the_command_line_is_named(small, capsys, flags, advice):
    with pytest.raises(SystemExit, match="2"):
        small[0](*flags)
    assert advice in capsys.readouterr().err


@given(st.text("ab|*_`<>[]()\\&#;!~$", min_size=1))
def test_a_word_in_a_table_stays_text(word):
    parser = MarkdownIt().enable(["table", "strikethrough"])
    tokens = parser.parse(markdown(pd.DataFrame({"word": [word], "n": [1]}), {"n": "{:d}"}))
    cells = [token.children for token in tokens if token.type == "inline"]
    assert [[(x.type, x.content) for x in cell] for cell in cells[2:]] == [
        [("text", word)],
        [("text", "1")],
    ]


def predictions(rng, scored):
    return {"probability": rng.uniform(0.01, 0.2, scored.counts.nnz)}


def test_errors_match_a_bootstrap_of_the_documents():
    rng = np.random.default_rng(0)
    scored = pt.Corpus(rng.poisson(rng.gamma(2, 0.3, (400, 1)), (400, 12)))
    first = predictions(rng, scored)
    second = {"probability": first["probability"] * rng.uniform(0.9, 1.3, scored.counts.nnz)}
    picks = rng.multinomial(400, np.full(400, 1 / 400), size=4000)
    weights = picks[:, scored.counts.tocoo().coords[0]] * scored.counts.data
    before, after = (
        np.exp(-weights @ np.log(x["probability"]) / weights.sum(1)) for x in (first, second)
    )
    changes = 100 * (after / before - 1)
    assert perplexity(scored, first) == pytest.approx((before.mean(), before.std()), rel=0.05)
    assert change(scored, [first], [second]) == pytest.approx(
        (changes.mean(), changes.std()), rel=0.05
    )


def test_pooling_averages_probabilities():
    scored, chains = pt.Corpus(np.array([[2]])), [{"probability": [p]} for p in (0.1, 0.4)]
    assert perplexity(scored, *chains).value == pytest.approx(4)


def test_validation_uses_training_documents_only():
    split = toy_split()
    parts = split.validation.train, split.validation.observed, split.validation.scored
    np.testing.assert_array_equal(sum(x.word_totals for x in parts), split.train.word_totals)
    assert digest(split.without_validation.train) == digest(parts[0]) != digest(split.train)


def test_articles_become_a_split(tmp_path):
    (tmp_path / "AA").mkdir()
    bodies = ["River, river's 9banks. " * 3 * n for n in (1, 2, 3, 4)]
    text = "".join(f'<doc id="1" title="river">\n{body}\n</doc>\n' for body in bodies)
    (tmp_path / "AA" / "wiki_00").write_text(text)
    (tmp_path / "words.txt").write_text("river\nbanks\nunused\n")
    prepare.main([str(tmp_path), str(tmp_path / "words.txt"), str(tmp_path / "out"), "--test", "1"])
    split = read_split(tmp_path / "out")
    assert (len(split.train), len(split.scored)) == (2, 1)  # the first article is too short
    totals = split.train.word_totals + split.observed.word_totals + split.scored.word_totals
    assert totals.tolist() == [54, 27, 0]
