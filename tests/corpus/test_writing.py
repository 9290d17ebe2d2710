import pytest
import scipy.io

import ppl_topics as pt
from tests.corpus.samples import COUNTS, VOCABULARY, WORDS


@pytest.mark.parametrize(
    ("name", "words", "content"),
    [
        ("docword.a.txt", "vocab.a.txt", "3\n4\n4\n1 1 1\n1 4 2\n3 2 3\n3 3 5\n"),
        ("a.ldac", "a.ldac.vocab", "2 0:1 3:2\n0\n2 1:3 2:5\n"),
    ],
)
def test_the_files_are_as_other_tools_expect(tmp_path, name, words, content):
    assert pt.write_corpus(pt.Corpus(COUNTS, WORDS), tmp_path / name) == tmp_path / words
    assert (tmp_path / name).read_text() == content
    assert (tmp_path / words).read_text() == VOCABULARY


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_scipy_reads_our_matrix_market(tmp_path):
    pt.write_corpus(pt.Corpus(COUNTS, WORDS), tmp_path / "a.mtx")
    assert scipy.io.mmread(tmp_path / "a.mtx").toarray().tolist() == COUNTS.tolist()


def test_neither_file_is_replaced_unasked(saved, tmp_path):
    words = saved("a.mtx.vocab", "precious")
    with pytest.raises(pt.InputError, match="already exists"):
        pt.write_corpus(pt.Corpus(COUNTS, WORDS), tmp_path / "a.mtx")
    assert list(tmp_path.iterdir()) == [words]
    pt.write_corpus(pt.Corpus(COUNTS, WORDS), tmp_path / "a.mtx", overwrite=True)
    assert words.read_text() == VOCABULARY


@pytest.mark.parametrize(
    ("word", "name", "cause"),
    [
        ("a\nb", "a.mtx", "would not survive"),
        ("a", "a.csv", r"\.mtx"),
        ("a", "a.mtx.gz", "unpacked"),
    ],
)
def test_what_cannot_be_written(tmp_path, word, name, cause):
    with pytest.raises(pt.InputError, match=cause):
        pt.write_corpus(pt.Corpus([[1]], [word]), tmp_path / name)
