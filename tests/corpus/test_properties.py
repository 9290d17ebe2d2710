"""Round trips through every format, and seeded damage to every parser written here."""

import json
import random
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from sklearn.datasets import dump_svmlight_file

import ppl_topics as pt
from ppl_topics.corpus import TextSettings
from tests.corpus import samples
from tests.corpus.samples import bags

quickly = settings(derandomize=True, deadline=None, max_examples=25)
matrices = arrays(int, array_shapes(min_dims=2, max_dims=2), elements=st.integers(0, 1200))
words = st.text(st.characters(categories=["L", "P", "Nd"]), min_size=1, max_size=5)
pieces = st.sampled_from(["rain", "NA", "null", "été", "雨天", "1", *" ,;\t|\"'\\\n#="])
texts = st.lists(st.lists(pieces, max_size=10).map("".join), max_size=5)


@pytest.mark.parametrize("name", ["a.mtx", "docword.a.txt", "a.ldac", "a.npz"])
@quickly
@given(counts=matrices, data=st.data())
def test_written_counts_read_back(name, counts, data):
    size = counts.shape[1]
    vocabulary = data.draw(st.lists(words, min_size=size, max_size=size, unique=True))
    with tempfile.TemporaryDirectory() as folder:
        pt.write_corpus(pt.Corpus(counts, vocabulary), Path(folder, name))
        is_square = len(counts) == size and name in ("a.mtx", "a.npz")
        corpus = pt.read_corpus(Path(folder, name), transpose=False if is_square else None)
    assert corpus.vocabulary == tuple(vocabulary)
    assert corpus.counts.toarray().tolist() == counts.tolist()


def write_long(path, frame):
    frame.rename_axis(index="doc", columns="word").stack().rename("count").to_csv(path)


COUNT_WRITERS = {
    "wide.csv": (lambda path, frame: frame.to_csv(path), {"not_words": []}),
    "long.csv": (write_long, {}),
    "a.mat": (
        lambda path, frame: scipy.io.savemat(path, {"X": frame.values}),
        {"transpose": False},
    ),
    "a.svm": (
        lambda path, frame: dump_svmlight_file(frame.values.copy(), np.ones(len(frame)), str(path)),
        {"first_index": 0},
    ),
}


@pytest.mark.parametrize("name", COUNT_WRITERS)
@quickly
@given(counts=matrices)
def test_counts_written_by_other_libraries_read_back(name, counts):
    write, options = COUNT_WRITERS[name]
    frame = pd.DataFrame(counts).add_prefix("w")
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder, name), frame)
        corpus = pt.read_corpus(Path(folder, name), vocabulary=list(frame), **options)
    assert corpus.counts.toarray().tolist() == counts.tolist()


def write_lines(path, frame, template):
    rows = frame.assign(text=frame["text"].str.replace("\n", " ")).to_dict("records")
    path.write_text("".join(template.format(**row) for row in rows), "utf-8")


def write_folder(path, frame):
    path.mkdir()
    for name, text in zip(frame["id"], frame["text"], strict=True):
        (path / f"{name}.txt").write_text(text, "utf-8")


TEXT_WRITERS = {
    "commas.csv": lambda path, frame: frame.to_csv(path, index=False),
    "semicolons.csv": lambda path, frame: frame.to_csv(path, sep=";", encoding="utf-16"),
    "a.tsv.gz": lambda path, frame: frame.to_csv(path, sep="\t", index=False),
    "a.xlsx": lambda path, frame: frame.assign(text=" " + frame["text"]).to_excel(path),
    "a.parquet": lambda path, frame: frame.to_parquet(path),
    "a.json": lambda path, frame: frame.to_json(path),
    "a.jsonl": lambda path, frame: frame.to_json(path, orient="records", lines=True),
    "a.mallet": lambda path, frame: write_lines(path, frame, "{id}\tx\t{text}\n"),
    "lines.txt": lambda path, frame: write_lines(path, frame, "! {text}\n"),
    "folder": write_folder,
}


@pytest.mark.parametrize("name", TEXT_WRITERS)
@quickly
@given(texts=texts)
@example(texts=["1", "1"])
def test_texts_read_back(name, texts):
    texts = ["first words", *texts]
    # A tab-separated cell that looks exactly like further rows is read as those, with a warning.
    assume("tsv" not in name or not any("\n" in text and "\t" in text for text in texts))
    # Lines that all have the same separators are a table, and many tabs get a warning.
    assume(name != "lines.txt" or sum("\t" in text for text in texts) < 2)
    assume(name != "lines.txt" or not all(set(text) & set(",;|\t") for text in texts[1:]))
    frame = pd.DataFrame({"id": [f"{n:03}" for n in range(len(texts))], "text": texts})
    with tempfile.TemporaryDirectory() as folder:
        TEXT_WRITERS[name](Path(folder, name), frame)
        corpus = pt.read_corpus(Path(folder, name), stop_words=None)
    assert bags(corpus) == [Counter(TextSettings(edition=3).words(text)) for text in texts]


TRIALS = 100
UNDAMAGED = {
    "a.mtx": samples.MATRIX_MARKET,
    "dense.mtx": "%%MatrixMarket matrix array real symmetric\n2 2\n1\n2\n3\n",
    "uci": samples.UCI,
    "ldac": samples.LDAC,
    "a.svm": samples.SVMLIGHT,
    "wide.csv": samples.WIDE,
    "long.csv": samples.LONG,
    "a.csv": samples.CSV,
    "dates.csv": "Title\n\ntext;on;n\nrain;31/01/2024;1,5\nsnow;01/02/2024;2\nTotal;;3,5\n",
    "a.mallet": "1 x rain falls\n2 x snow lies\n3 x fog lifts\n",
    "a.jsonl": '{"id": 1, "text": "rain", "by": {"n": [1]}}\n{"id": 2, "text": "snow"}\n',
    "a.json": json.dumps({"columns": ["id", "text"], "index": [1], "data": [[1, "rain"]]}),
    "vocab.txt": "3\n1\tNA\t1\n0\tapple\t1\n2\tnull\t1\n3\tpear\t1\n",
    "metadata.csv": "id,on\n001,2024-01-31\n002,2024-02-01\n003,\n",
}
DEBRIS = [bytes([byte]) for byte in b"\0\xff\n\r\t \"',;:.-#%[]{}\\09e"]
DEBRIS += [b"", b"9" * 25, b"nan", b"1e999", b"null", b"text", "²é".encode(), rb"\ud800"]


def damaged(content, rng):
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(len(content) + 1)
        removed = rng.choice([0, 0, 1, 1, 5, len(content)])
        inserted = rng.choice([*DEBRIS, content[rng.randrange(len(content) + 1) :][:12]])
        content = content[:start] + inserted + content[start + removed :]
    return content


@pytest.mark.parametrize("name", UNDAMAGED)
def test_damage_gives_a_corpus_or_our_own_error(saved, name):
    warnings.simplefilter("ignore", pt.TopicsWarning)
    rng = random.Random(name)
    outcomes = Counter()
    for _ in range(TRIALS):
        path = saved(name, damaged(UNDAMAGED[name].encode(), rng))
        try:
            if name == "vocab.txt":
                corpus = pt.read_corpus(saved("counts", samples.UCI))
            elif name == "metadata.csv":
                corpus = pt.read_corpus(saved("a.csv", samples.CSV), metadata=path, stop_words=None)
            else:
                corpus = pt.read_corpus(path, stop_words=None)
        except pt.InputError:
            outcomes["refused"] += 1
        else:
            outcomes["read"] += 1
            assert (corpus.counts.data > 0).all()
            assert len(corpus.metadata) == len(corpus)
    assert outcomes["read"] > 0
    assert outcomes["refused"] > 0
