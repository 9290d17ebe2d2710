"""The download, from a server on this machine, of a small file laid out like the published one."""

import contextlib
import hashlib
import http.server
import io
import socket
import threading

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.io import savemat

import ppl_topics as pt
from ppl_topics.corpus.matching import match_vocabulary

NAME = "20news_data.mat"
TRAIN = [[1, 0, 2, 0], [0, 3, 0, 1], [1, 1, 0, 0]]
OBSERVED = [[2, 0, 0, 1], [0, 1, 1, 0]]
SCORED = [[0, 1, 0, 0], [0, 0, 0, 0]]


def matlab_file():
    counts = {"wordsTrain": TRAIN, "wordsHeldout": OBSERVED, "wordsTest": SCORED}
    columns = {
        "vocabulary": np.array(["orbit", "null", "key", "goal"], object),
        "labelsToGroup": np.array(["sci.space", "sci.crypt"], object),
        "labelsTrain": np.array([2, 1, 2], np.uint8),
        "labelsTest": np.array([1, 2], np.uint8),
    }
    matrices = {name: sparse.csc_array(np.array(rows, float).T) for name, rows in counts.items()}
    file = io.BytesIO()
    savemat(file, matrices | columns, oned_as="column")
    return file.getvalue()


CONTENT = matlab_file()


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        self.send_response(self.server.status)
        if self.server.declared is not None:
            self.send_header("Content-Length", self.server.declared)
        self.end_headers()
        self.wfile.write(self.server.body)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    """Also takes the place of the published address and the user's cache folder."""
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.paths, server.status, server.body, server.declared = [], 200, CONTENT, len(CONTENT)
        server.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(pt.datasets, "_SHA256", hashlib.sha256(CONTENT).hexdigest())
        monkeypatch.setattr(pt.datasets, "_ADDRESS", f"{server.url}/published")
        monkeypatch.setattr(pt.datasets, "user_cache_path", lambda *_, **__: tmp_path)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@contextlib.contextmanager
def unanswered_address(*, listening):
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        if listening:
            held.listen()
        yield f"http://127.0.0.1:{held.getsockname()[1]}/{NAME}"


def files_under(folder):
    return [str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()]


def test_the_split_is_downloaded_once(server, tmp_path):
    pt.datasets.twenty_newsgroups()
    split = pt.datasets.twenty_newsgroups()
    assert (server.paths, files_under(tmp_path)) == (["/published"], [f"datasets/{NAME}"])
    assert [part.counts.toarray().tolist() for part in split] == [TRAIN, OBSERVED, SCORED]
    assert split.observed.vocabulary == ("orbit", "null", "key", "goal")
    assert list(split.train.metadata["label"]) == ["sci.crypt", "sci.space", "sci.crypt"]
    assert list(split.scored.metadata["label"]) == ["sci.space", "sci.crypt"]


def test_new_text_is_put_on_the_scale_of_the_published_counts():
    train, observed, _ = pt.datasets.twenty_newsgroups()
    fitted = train.vocabulary, train.text_settings
    assert match_vocabulary(["orbit " * 7], *fitted).counts.toarray().tolist() == [[2, 0, 0, 0]]
    assert match_vocabulary(observed, *fitted).counts.toarray().tolist() == OBSERVED


def test_a_mirror_and_a_cache_folder(server, tmp_path):
    pt.datasets.twenty_newsgroups(f"{server.url}/mirror", cache=tmp_path / "a" / "b")
    assert (server.paths, files_under(tmp_path)) == (["/mirror"], [f"a/b/{NAME}"])


def test_a_local_copy_is_checked_and_read_in_place(server, tmp_path):
    (tmp_path / NAME).write_bytes(CONTENT)
    for source in (tmp_path, str(tmp_path / NAME)):
        assert pt.datasets.twenty_newsgroups(source).train.counts.toarray().tolist() == TRAIN
    (tmp_path / NAME).write_bytes(CONTENT[:-1])
    with pytest.raises(pt.InputError, match="is not the published"):
        pt.datasets.twenty_newsgroups(tmp_path)
    assert (server.paths, files_under(tmp_path)) == ([], [NAME])


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"body": CONTENT[::-1]}, "hash"),
        ({"body": CONTENT[:100]}, "IncompleteRead"),
        ({"status": 404}, "404.*Not Found.*source="),
    ],
)
def test_a_failed_download_says_why_and_leaves_nothing(server, tmp_path, fault, message):
    vars(server).update(fault)
    with pytest.raises(pt.InputError, match=message):
        pt.datasets.twenty_newsgroups()
    assert files_under(tmp_path) == []


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(sent=st.integers(0, len(CONTENT) - 1), declared=st.sampled_from([None, len(CONTENT)]))
def test_no_part_of_the_file_is_taken_for_the_whole(server, tmp_path, sent, declared):
    server.body, server.declared = CONTENT[:sent], declared
    with pytest.raises(pt.InputError, match="IncompleteRead" if declared else "hash"):
        pt.datasets.twenty_newsgroups()
    assert files_under(tmp_path) == []


@pytest.mark.parametrize("listening", [False, True], ids=["refusing", "silent"])
def test_without_a_network_only_a_cached_copy_works(tmp_path, monkeypatch, listening):
    with unanswered_address(listening=listening) as url:
        with monkeypatch.context() as patch:
            patch.setattr(pt.datasets, "_SILENCE_SECONDS", 0.05)
            with pytest.raises(pt.InputError, match="timed out" if listening else "refused"):
                pt.datasets.twenty_newsgroups(url)
        assert files_under(tmp_path) == []
        pt.datasets.twenty_newsgroups()
        assert len(pt.datasets.twenty_newsgroups(url).train) == 3


def test_a_damaged_cached_copy_is_replaced(server, tmp_path):
    (tmp_path / NAME).write_bytes(CONTENT[:100])
    server.status = 503
    with pytest.raises(pt.InputError, match="503"):
        pt.datasets.twenty_newsgroups(cache=tmp_path)
    server.status = 200
    pt.datasets.twenty_newsgroups(cache=tmp_path)
    assert (files_under(tmp_path), (tmp_path / NAME).read_bytes()) == ([NAME], CONTENT)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"source": "missing.mat"}, "missing.mat.*No such file"),
        ({"source": "ftp://127.0.0.1/x"}, "No connection adapters"),
        ({"source": "http://"}, "Invalid URL"),
        ({"source": 3}, "not int.*source="),
        ({"cache": "a-file"}, "a-file.*cache="),
    ],
)
def test_bad_arguments_are_named(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a-file").touch()
    with pytest.raises(pt.InputError, match=message):
        pt.datasets.twenty_newsgroups(**arguments)
