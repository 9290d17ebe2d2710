import gzip
import io
import tracemalloc
import zipfile

import numpy as np
import pytest

import ppl_topics as pt
from ppl_topics.corpus import limits


def npz_declaring(shape):
    buffer = io.BytesIO()
    np.savez(buffer, format=b"coo", shape=shape, data=[1], row=[0], col=[0])
    return buffer.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        "%%MatrixMarket matrix coordinate real general\n9000000000 5 1\n1 1 1\n",
        "%%MatrixMarket matrix coordinate real general\n5 6 9000000000\n1 1 1\n",
        "%%MatrixMarket matrix array real general\n1000000 1000000\n1\n",
        "5\n9000000000\n1\n1 1 1\n",
        "1 9000000000:1\n",
        "1 0:9000000000\n",
        npz_declaring((9_000_000_000, 5)),
        '{"text": ' + "[" * 70 + "]" * 70 + "}",
        "[" * 100_000,
    ],
    ids=lambda content: repr(content[:60]),
)
def test_an_excess_is_refused_without_allocating(saved, content):
    path = saved("data", content)
    tracemalloc.start()
    try:
        with pytest.raises(pt.InputError, match=r"limit|nested more than 64"):
            pt.read_corpus(path)
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


def test_a_decompression_bomb_is_refused(saved, monkeypatch):
    monkeypatch.setattr(limits, "PACKING_RATIO_FROM_BYTES", 2**20)
    content = b"a" * 2**22
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as writer:
        writer.writestr("a.txt", content)
    for packed in (gzip.compress(content), archive.getvalue()):
        with pytest.raises(pt.InputError, match="unpack to more than the limit"):
            pt.read_corpus(saved("data", packed))


@pytest.mark.parametrize(
    ("limit", "cause"),
    [
        ("DOCUMENT_CHARACTERS", "length in characters"),
        ("DOCUMENT_TOKENS", "document's length"),
        ("WORDS", "number of words"),
        ("CELLS", "number of cells"),
    ],
)
def test_limits_on_text(saved, monkeypatch, limit, cause):
    monkeypatch.setattr(limits, limit, 3)
    with pytest.raises(pt.InputError, match=cause):
        pt.read_corpus(saved("a.csv", "id,text\n1,rain snow fog hail\n2,sun\n"))
