import gzip

import numpy as np
import pytest
import scipy.io
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

import ppl_topics as pt
from tests.corpus import samples
from tests.corpus.samples import COUNT_BAGS, COUNTS, VOCABULARY, WORDS, bags

SPARSE_TEXT = ["MATRIX_MARKET", "UCI", "LDAC", "SVMLIGHT"]


@pytest.mark.parametrize(
    "encode",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n\r\n").encode("utf-16"),
        lambda text: text.strip().replace("\n", " \r").encode(),
        lambda text: gzip.compress(text.encode()),
    ],
)
@pytest.mark.parametrize("form", [*SPARSE_TEXT, "WIDE", "LONG"])
def test_counts_are_recognised_by_content(saved, form, encode):
    saved("vocab.txt", VOCABULARY)
    assert bags(pt.read_corpus(saved("data", encode(getattr(samples, form))))) == COUNT_BAGS


@pytest.mark.parametrize(
    ("counts", "words", "content"),
    [
        ("docword.kos.txt.gz", "vocab.kos.txt", VOCABULARY),
        ("corpus.uci", "corpus.uci.vocab", VOCABULARY.encode("utf-8-sig")),
        ("corpus.uci", "corpus.vocab.gz", gzip.compress(VOCABULARY.encode())),
        ("wiki_bow.uci", "wiki_wordids.txt", "3\n1\tNA\t1\n0\tapple\t1\n2\tnull\t1\n3\tpear\t1\n"),
    ],
    ids=["uci", "gensim", "packed", "gensim dictionary"],
)
def test_the_vocabulary_is_found_beside_the_counts(saved, counts, words, content):
    saved(words, content)
    saved("vocab.txt", "another\ncorpus\n")
    assert pt.read_corpus(saved(counts, samples.UCI)).vocabulary == WORDS


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", '["apple", "NA", "null", "pear"]'),
        ("a.json", '{"pear": 3, "apple": 0, "NA": 1, "null": 2}'),
        ("a.csv", "word\n" + VOCABULARY),
        ("a.csv", VOCABULARY),
        ("a.csv", "id,word\n4,pear\n1,apple\n2,NA\n3,null\n"),
        ("a.txt", "apple\t10\nNA\t7\nnull\t7\npear\t1\n"),
        ("a.txt", "1 NA\n0 apple\n2 null\n3 pear\n"),
    ],
)
def test_forms_of_vocabulary(saved, name, content):
    path = saved("data", samples.LDAC)
    assert pt.read_corpus(path, vocabulary=saved(name, content)).vocabulary == WORDS


@pytest.mark.parametrize("matrix", [COUNTS, COUNTS.T], ids=["rows", "columns"])
@pytest.mark.parametrize(
    "write",
    [
        lambda stream, matrix: sparse.save_npz(stream, sparse.csc_array(matrix)),
        lambda stream, matrix: np.savez(stream, counts=matrix),
        lambda stream, matrix: scipy.io.mmwrite(stream, sparse.coo_array(matrix)),
        lambda stream, matrix: scipy.io.savemat(stream, {"X": sparse.csc_array(1.0 * matrix)}),
        scipy.io.mmwrite,
        np.savetxt,
    ],
)
def test_the_vocabulary_settles_orientation(tmp_path, write, matrix):
    with (tmp_path / "data").open("wb") as stream:
        write(stream, matrix)
    assert bags(pt.read_corpus(tmp_path / "data", vocabulary=WORDS)) == COUNT_BAGS


def test_without_a_vocabulary_rows_are_documents_and_it_says_so(saved):
    path = saved("a.mtx", samples.MATRIX_MARKET)
    with pytest.warns(pt.TopicsWarning, match="--transpose"):
        assert pt.read_corpus(path).vocabulary == ("0", "1", "2", "3")
    assert pt.read_corpus(path, transpose=True).counts.toarray().tolist() == COUNTS.T.tolist()


@pytest.mark.parametrize("convert", [np.array, sparse.coo_array])
def test_a_symmetric_matrix_market_file_is_filled_in(tmp_path, convert):
    matrix = [[1, 2, 0], [2, 0, 4], [0, 4, 5]]
    scipy.io.mmwrite(tmp_path / "a.mtx", convert(matrix), symmetry="symmetric")
    assert pt.read_corpus(tmp_path / "a.mtx", transpose=False).counts.toarray().tolist() == matrix


def test_matlab_variables(tmp_path):
    path = tmp_path / "a.mat"
    variables = {"train": COUNTS.T, "test": COUNTS.T[:, :2], "labels": np.ones((3, 1))}
    scipy.io.savemat(path, variables | {"vocabulary": np.array(WORDS, object)})
    with pytest.raises(pt.InputError, match="one of 'train', 'test' with variable="):
        pt.read_corpus(path)
    assert bags(pt.read_corpus(path, variable="train")) == COUNT_BAGS


@pytest.mark.parametrize("zero_based", [True, False])
def test_svmlight_numbering_is_worked_out(tmp_path, zero_based):
    dump_svmlight_file(COUNTS, [7, 8, 9], str(tmp_path / "a"), zero_based=zero_based)
    corpus = pt.read_corpus(tmp_path / "a", vocabulary=WORDS)
    assert bags(corpus) == COUNT_BAGS
    assert corpus.metadata["label"].tolist() == [7, 8, 9]


def test_svmlight_numbering_that_could_be_either_is_reported(saved):
    path = saved("a.svm", "1 1:3 2:5\n")
    with pytest.warns(pt.TopicsWarning, match="--first-index 0"):
        assert bags(pt.read_corpus(path, vocabulary=WORDS)) == [{"apple": 3, "NA": 5}]
    assert bags(pt.read_corpus(path, vocabulary=WORDS, first_index=0)) == [{"NA": 3, "null": 5}]


def test_wide_tables_with_an_index_metadata_or_words_as_rows(saved):
    indexed = pt.read_corpus(
        saved("a.csv", ",text,id,party\n0,1,2,red\n1,0,3,red\n"), format="wide", not_words=[]
    )
    assert bags(indexed) == [{"text": 1, "id": 2}, {"id": 3}]
    assert indexed.metadata["party"].tolist() == ["red", "red"]
    turned = pt.read_corpus(saved("b.csv", "term;d1;d2\nrain;1;0\nsnow;2,0;3\n"))
    assert bags(turned) == [{"rain": 1, "snow": 2}, {"snow": 3}]
    assert list(turned.ids) == ["d1", "d2"]


@pytest.mark.parametrize(
    "content",
    [
        '"rain" "snow"\n"Ann Lee Jones" 0 2\n"Bo van Dyke" 3 0\n',
        '"rain","snow"\n"Ann Lee Jones",0,2\n"Bo van Dyke",3,0\n',
        "name,rain,snow\nAnn Lee Jones,0,2\nBo van Dyke,3,0\n",
    ],
)
def test_row_names_are_ids_and_not_text(saved, content):
    corpus = pt.read_corpus(saved("a.txt", content))
    assert bags(corpus) == [{"snow": 2}, {"rain": 3}]
    assert list(corpus.ids) == ["Ann Lee Jones", "Bo van Dyke"]


def test_a_numeric_column_that_is_no_word_is_reported(saved):
    path = saved("a.csv", "doc,year,rain,snow\na,1990,1,0\nb,1991,0,2\n")
    with pytest.warns(pt.TopicsWarning, match="'year'.*--not-words"):
        assert pt.read_corpus(path).vocabulary == ("rain", "snow")
    corpus = pt.read_corpus(path, not_words=["year"])
    assert bags(corpus) == [{"rain": 1}, {"snow": 2}]
    assert corpus.metadata["year"].tolist() == [1990, 1991]


def test_a_long_table_of_numbers(saved):
    path = saved("a.csv", "7,1,1\n7,4,2\n9,2,3\n9,3,5\n")
    with pytest.raises(pt.InputError, match="--format long"):
        pt.read_corpus(path)
    corpus = pt.read_corpus(path, format="long", vocabulary=WORDS)
    assert (list(corpus.ids), bags(corpus)) == ([7, 9], COUNT_BAGS[::2])


def test_counts_are_pruned_only_on_request(saved):
    path = saved("a.csv", "doc,the,rain,snow\na,1,1,0\nb,4,2,0\n")
    assert pt.read_corpus(path).vocabulary == ("the", "rain", "snow")
    assert pt.read_corpus(path, stop_words="english", min_df=1).vocabulary == ("rain",)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (samples.UCI[:-6], "declares 4 entries but has 3"),
        (samples.UCI.replace("3 3 5", "4 3 5"), "row 4, column 3 is outside"),
        (samples.UCI.replace("3 2 3", "3 2 3,5"), "Line 6 should have 3"),
        (samples.MATRIX_MARKET.replace("real", "integer").replace("2.0", "2.5"), "fractional"),
        (samples.MATRIX_MARKET.replace("3 4 4", "3 5 4"), "4 words but the counts are 3 x 5"),
        (samples.LDAC[:-5], "Document 3 declares '2' words but has 1"),
        (samples.LDAC.replace("2:5", "9:5"), "word number 9"),
        (samples.LDAC + "1 2:x\n", "Document 4 has '2:x'"),
        (samples.SVMLIGHT.replace("2.0", "-2"), "negative"),
        (samples.WIDE.replace("2.0", "0.25"), "row 1 has '0.25' under 'pear'"),
        (samples.WIDE.replace("2.0", "n/a"), "row 1 has 'n/a' under 'pear'"),
        (samples.WIDE.replace("null", "pear"), "duplicate words"),
    ],
)
def test_faulty_counts_are_located(saved, content, cause):
    saved("vocab.txt", VOCABULARY)
    with pytest.raises(pt.InputError, match=cause):
        pt.read_corpus(saved("data", content))


def test_a_pickle_inside_npz_is_not_loaded(tmp_path):
    np.savez(tmp_path / "a.npz", counts=np.array([{}], object))
    with pytest.raises(pt.InputError, match="allow_pickle"):
        pt.read_corpus(tmp_path / "a.npz")


@pytest.mark.parametrize("name", ["a.svmlight", "a.txt"])
def test_svmlight_with_words_as_mallet_writes_it(saved, name):
    path = saved(name, "fruit\tpear:1 apple:2 # ripe\ncode c#:3 1990:1 #tag:2 apple:1.0\n")
    corpus = pt.read_corpus(path)
    assert bags(corpus) == [{"apple": 2, "pear": 1}, {"#tag": 2, "1990": 1, "apple": 1, "c#": 3}]
    assert list(corpus.metadata["label"]) == ["fruit", "code"]
    assert bags(pt.read_corpus(path, vocabulary=["pear", "fig"])) == [{"pear": 1}, {}]


def test_gensim_leaves_unused_last_words_out_of_its_header(saved):
    saved("vocab.txt", "rain\nsnow\nfog\n")
    uci = "".join(f"{size:<20}\n" for size in (1, 2, 1))
    market = f"%%MatrixMarket matrix coordinate real general\n{'1 2 1':<50}\n"
    for header in (uci, market):
        corpus = pt.read_corpus(saved("counts", header + "1 2 4\n"))
        assert corpus.counts.toarray().tolist() == [[0, 4, 0]]
    with pytest.warns(pt.TopicsWarning, match="taken to be unused"):
        pt.read_corpus(saved("counts", "1\n2\n1\n1 2 4\n"))
