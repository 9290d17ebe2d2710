from pathlib import Path

import pytest


def test_json_says_what_was_read_and_removed(run, posts):
    summary = run("corpus", posts, "--json").json
    sizes = [summary[name] for name in ("documents", "words", "tokens", "empty_documents")]
    assert sizes == [20, 8, 400, 0]
    assert summary["choices"]["text column"] == "body"
    assert summary["removed"] == [
        {"rule": "stop_words", "words": 1, "tokens": 20, "examples": ["the"]}
    ]


def test_the_plain_report(run, posts):
    lines = run("corpus", posts).out.splitlines()
    assert {"documents: 20", "text column: body"} <= set(lines)
    assert "removed by stop_words: 1 words, 20 tokens (the)" in lines


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--stop-words none", 9),
        ("--stop-words none --max-df 0.5", 8),
        ("--stop-words none --min-df 11", 1),
        ("--stop-words none --min-df 1.0", 1),
        ("--max-words 3", 3),
        ("--ngrams 2", 16),
        ("--no-header --text 2", 9),
    ],
)
def test_flags_reach_the_reader(run, posts, flags, words):
    assert run("corpus", posts, "--json", *flags.split()).json["words"] == words


def test_a_guess_goes_to_standard_error(run):
    Path("a.txt").write_bytes("café\n\ncrème\n".encode())
    outcome = run("corpus", "a.txt", "--json")
    assert outcome.json["top_words"] == ["café", "crème"]
    assert outcome.err.startswith("Warning: 1 blank line(s)")


def test_markup_and_control_characters_stay_text(run):
    Path("a.csv").write_text("doc,[/red],\x1b[2Jwiped\na,2,1\nb,3,0\n")
    assert r"top words: [/red], \x1b[2Jwiped" in run("corpus", "a.csv").out


def test_converting(run, posts):
    assert run("corpus", posts, "--out", "a.ldac").status == 0
    assert run("corpus", "a.ldac", "--json").json["tokens"] == 400
    assert "--overwrite" in run("corpus", posts, "--out", "a.ldac").mistake
    assert run("corpus", posts, "--out", "a.ldac", "--overwrite").status == 0


def test_stems_phrases_and_what_was_removed(run):
    Path("a.txt").write_text("The tax cuts tonight\nA tax cut for schools, a school\n")
    flags = ["--stem", "english", "--phrase", "tax cuts", "--extra-stop-words", "tonight,ago"]
    shown = run("corpus", "a.txt", *flags, "--out", "a.h5ad", "--json").json
    assert shown["top_words"] == ["school", "tax cuts"]
    assert run("corpus", "a.h5ad", "--removed", "gone.csv").status == 0
    rows = Path("gone.csv").read_text(encoding="utf-8-sig").replace('"', "").splitlines()
    assert {"schools,stem,1,school", "tonight,extra_stop_words,1,"} < set(rows)
    assert "No phrases were found" in run("corpus", "a.txt", "--phrases").err
    assert "choose one" in run("corpus", "a.txt", "--phrases", *flags).mistake
